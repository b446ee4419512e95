"""What a bias study leaves behind: its tables, its corrections and its summary."""

import math
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from astropy.table import Column, Table, vstack
from numpy.typing import NDArray

from ..io.results import Json, rows_table
from ..measuring.measurement import flag_columns
from ..morphology.columns import COLUMNS
from . import changes, corrections
from .corrections import Correction
from .study import BiasStudy
from .views import View

AXES = ("sn_median", "size_arcsec", "ellipticity")
"""What changes are shown against, as measured in the degraded image."""

_MANY = 0.1  # of the galaxies


def _table(rows: Iterable[Mapping[str, Any]], *keys: str) -> Table:
    """``keys`` name the columns of a table that has no rows."""
    return Table(listed) if (listed := list(rows)) else Table(names=keys, dtype=[str] * len(keys))


def _cases(study: BiasStudy, views: list[View]) -> Iterator[tuple[dict[str, str], View, str]]:
    for view in views[1:]:
        for name in study.bias.statistics:
            yield {"condition": view.name, "statistic": name}, view, name


def galaxies(study: BiasStudy, views: list[View]) -> Table:
    """A row for each galaxy under each condition that it could be taken to."""
    parts = []
    for view in views:
        columns = [
            Column(study.galaxies.ids, "id", description="The galaxy's id"),
            Column([view.name] * len(view.records), "condition", description="How it was seen"),
            Column(view.galaxies.redshifts, "redshift", description="Its redshift there; NaN if unknown"),
            Column(view.magnitudes, "magnitude", unit="mag", description="AB magnitude at full depth"),
            Column(view.found, "found", description="Whether it was detected and measured there"),
            Column(view["sn_median"], "sn_median", description=COLUMNS["sn_median"].description),
            Column(
                view["size_arcsec"], "size_arcsec", unit="arcsec", description=COLUMNS["size"].description
            ),
            Column(view["resolution"], "resolution", description="r50 over the PSF's FWHM"),
        ]
        if study.galaxies.mergers is not None:
            columns.append(
                Column(study.galaxies.mergers, "merger", description="Whether the mock is a merger")
            )
        for name in dict.fromkeys(["ellipticity", *study.bias.statistics]):
            unit, _, about = COLUMNS[name]
            columns += [
                Column(view[name], name, unit=unit, description=about),
                Column(
                    view.change(name), f"{name}_change", unit=unit, description="Less its value at full depth"
                ),
            ]
        parts.append(Table([*columns, *flag_columns(view.records["row"]["flag"])])[view.tried])
    return vstack([part for part in parts if len(part)])


def conditions(views: list[View]) -> Table:
    return Table(
        [
            {
                "condition": view.name,
                "depth": view.depth,
                "fwhm": view.model.instrument.psf.fwhm,
                "pixel_scale": view.model.instrument.pixel_scale,
                "redshift": _median(view.galaxies.redshifts[view.tried]),
                "n": view.tried.sum(),
                "lost": _share(~view.found[view.tried]),
                "flagged": _share(view.flagged[view.tried]),
            }
            for view in views
        ]
    )


def _median(values: NDArray) -> float:
    return float(np.median(known)) if (known := values[np.isfinite(values)]).size else math.nan


def _share(marks: NDArray) -> float:
    return float(marks.mean()) if marks.size else math.nan


def losses(views: list[View]) -> Table:
    """The shares lost and flagged, in quantiles of the magnitude at full depth."""
    rows = (
        (
            view.name,
            _median(view.magnitudes[its]),
            len(its),
            _share(~view.found[its]),
            _share(view.flagged[its]),
        )
        for view in views[1:]
        for its in changes.quantiles(view.magnitudes, view.tried)
    )
    return rows_table(rows, ("condition", "magnitude", "n", "lost", "flagged"))


def dependence(study: BiasStudy, views: list[View]) -> tuple[Table, Table]:
    """The binned changes, and their regressions."""
    bins, tests = [], []
    for case, view, name in _cases(study, views):
        for axis in AXES:
            if (binned := changes.binned(view[axis], view.change(name))).size:
                bins += [{**case, "against": axis, **dict(row)} for row in Table(binned)]
                tests.append({**case, "against": axis, **changes.regress(binned)._asdict()})
    keys = "condition", "statistic", "against"
    return _table(bins, *keys), _table(tests, *keys)


def _limits(view: View, name: str, tolerance: float) -> dict[str, changes.Limit]:
    """Each limit is found where the other quantity is not to blame.

    Noise alone acts through S/N, so that limit comes first and uses every galaxy. A condition that blurs
    has its resolution limit found first, in the half with the higher S/N if that has enough galaxies.
    """
    change, signal = view.change(name), view["sn_median"]
    if view.condition and view.condition.resolution:
        first, second, chosen = "resolution", "sn_median", signal >= _median(signal)
        chosen = chosen if np.isfinite(change[chosen]).sum() >= changes.FEWEST_FOR_LIMIT else view.found
    else:
        first, second, chosen = "sn_median", "resolution", view.found
    found = changes.limit(view[first][chosen], change[chosen], tolerance)
    chosen = ~(view[first] < found.low)
    return {first: found, second: changes.limit(view[second][chosen], change[chosen], tolerance)}


def limits(study: BiasStudy, views: list[View]) -> Table:
    return Table(
        [
            {**case, "against": axis, "tolerance": study.bias.tolerances[name], **found._asdict()}
            for case, view, name in _cases(study, views)
            for axis, found in _limits(view, name, study.bias.tolerances[name]).items()
        ]
    )


def _groups(views: list[View]) -> list[list[View]]:
    """The views that differ only in depth, and so share a correction."""
    groups: dict[tuple | None, list[View]] = {}
    for view in views:
        groups.setdefault(view.condition.resolution if view.condition else None, []).append(view)
    return [group for group in groups.values() if group[-1].condition]


def correction_files(
    study: BiasStudy, views: list[View]
) -> tuple[dict[str, Correction], dict[tuple[str, str], NDArray]]:
    """The corrections by file name, and by condition and statistic the changes that remain in held-out galaxies."""
    files: dict[str, Correction] = {}
    remaining: dict[tuple[str, str], NDArray] = {}
    for group in (groups := _groups(views)):
        models = {}
        for name in study.bias.statistics:
            truth = np.array([view.before(name) for view in group])
            rows = np.array([corrections.features(view, name) for view in group])
            model, held_out = corrections.fit_and_hold_out(rows, truth)
            remaining |= {(view.name, name): left for view, left in zip(group, held_out - truth, strict=True)}
            if model:
                models[name] = model
        words = re.findall(r"[a-z0-9]+(?:\.\d+)?", group[0].name.lower() if group[0].condition else "depth")
        stem = "-".join(["correction", *words * (len(groups) > 1)])[:80]
        if models:
            files[f"{stem}-{len(files)}.json" if f"{stem}.json" in files else f"{stem}.json"] = Correction(
                conditions=[view.name for view in group],
                reference=views[0].name,
                pixel_scale=group[0].model.instrument.pixel_scale,
                fwhm=group[0].model.instrument.psf.fwhm,
                zero_point=group[0].model.instrument.zero_point,
                options=corrections.measuring_options(study.measurer),
                models=models,
            )
    return files, remaining


def biases(study: BiasStudy, views: list[View], remaining: dict[tuple[str, str], NDArray]) -> Table:
    """Each statistic's change over all galaxies, and the score of its correction on those that it covers."""
    rows = []
    for case, view, name in _cases(study, views):
        change, left = view.change(name), remaining[view.name, name]
        mean, error = changes.trimmed_mean(change[np.isfinite(change)])
        row = {
            **case,
            "n": np.isfinite(change).sum(),
            "lost": _share(np.isnan(change[np.isfinite(view.before(name))])),
            "mean_change": mean,
            "error": error,
            "covered": _share(np.isfinite(left[np.isfinite(change)])),
        }
        covered = np.isfinite(left)
        fifths = changes.quantiles(view["sn_median"], covered)
        for when, values in (("before", change), ("after", left)):
            by_signal = [abs(_median(values[fifth])) for fifth in fifths]
            row |= {
                f"median_{when}": _median(values[covered]),
                f"binned_{when}": _share(np.array(by_signal)),
                f"scatter_{when}": _share(np.abs(values[covered])),
            }
        rows.append(row)
    return Table(rows)


def overall_limits(study: BiasStudy, limits: Table, name: str) -> dict[str, changes.Limit]:
    """Conditions that blur speak for the resolution, and the others for S/N, where there are both."""
    found, blurs = {}, np.array([bool(one.resolution) for one in study.bias.conditions])
    for axis, telling in {"sn_median": ~blurs, "resolution": blurs}.items():
        rows = select(limits, statistic=name, against=axis)[telling | ~telling.any()]
        found[axis] = changes.strictest([changes.Limit(*row) for row in rows[changes.Limit._fields]])
    return found


def summarise(study: BiasStudy, tables: dict[str, Table], files: dict[str, Correction]) -> Json:
    return {
        "mock": study.galaxies.mergers is not None,
        "n": len(study.galaxies),
        "read": study.galaxies.notes,
        "conditions": tables["conditions.ecsv"],
        "statistics": {
            name: {
                "tolerance": tolerance,
                "limits": overall_limits(study, tables["limits.ecsv"], name),
                "conditions": select(tables["biases.ecsv"], statistic=name),
            }
            for name, tolerance in study.bias.tolerances.items()
        },
        "corrections": {name: correction.conditions for name, correction in files.items()},
        "merger_fractions": tables["merger_fractions.ecsv"],
    }


def select(table: Table, **wanted: str) -> Table:
    """The rows that have these values."""
    return (
        table[np.all([table[key] == value for key, value in wanted.items()], axis=0)] if len(table) else table
    )


def cautions(conditions: Table, corrected: bool) -> list[str]:
    warnings, total = [], conditions["n"][0]
    for row in conditions:
        if row["n"] < (1 - _MANY) * total:
            warnings.append(
                f"{total - row['n']:,} galaxies are left out at {row['condition']}: "
                "they are seen less well than that already, or have no redshift."
            )
        if row["lost"] > _MANY:
            warnings.append(
                f"{row['lost']:.0%} of the galaxies are lost at {row['condition']}, "
                "so the survivors may understate the bias."
            )
    if not corrected:
        warnings.append(
            f"There are too few galaxies for a correction, which needs {corrections.FEWEST}. "
            f"Limits need {changes.FEWEST_FOR_LIMIT}, and bins {changes.FEWEST}."
        )
    return warnings
