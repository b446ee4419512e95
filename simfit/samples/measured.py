"""A survey's measured catalogue, which can stand in for its images in a later fit."""

from typing import Any

import numpy as np
from astropy.table import Column
from numpy.typing import NDArray

from ..errors import InputError
from ..io.files import check_measurement
from ..measuring.measurement import flag_columns
from ..morphology.columns import COLUMNS
from ..morphology.jit import ENGINE
from ..survey import targets as rules
from ..survey.catalogues import Catalogue
from ..survey.tables import numbers, texts
from .forward import ForwardModel
from .galaxies import Galaxies

_STORED = (*rules.FEATURES, "sky_sigma", "sky_correlation")
_PRESETS_MOVED = 0.05  # arcsec of FWHM since version 1, which moves a footprint's reach by 2% at most


def measured_with(model: ForwardModel, measurement: int) -> dict[str, Any]:
    """Everything that decides a target's statistics, but for its pixels."""
    mergers = model.population.mergers
    return {
        "engine": ENGINE,
        "measurement": measurement,
        "zero_point": model.instrument.zero_point,
        "pixel_scale": model.instrument.pixel_scale,
        "psf_fwhm": round(float(model.instrument.psf.fwhm), 4),
        "widest_separation": f"{mergers.separation[1]:g} {'kpc' if mergers.physical else 'arcsec'}",
    }


def target_columns(targets: NDArray) -> list[Column]:
    """`TARGET` records, with units and descriptions."""
    columns = [
        Column(targets["outcome"] == rules.USED, "used", description="Whether the target entered the fit"),
        Column(np.array(rules.OUTCOMES)[targets["outcome"]], "outcome", description="Why, if it did not"),
    ]
    for name in _STORED:
        unit, description = rules.DESCRIPTIONS.get(name) or (COLUMNS[name].unit, COLUMNS[name].description)
        columns.append(Column(targets[name], name, unit=unit.replace("flux", ""), description=description))
    for name in rules.SIDES:
        columns.append(
            Column(targets[name], name, unit="pix", description="Side of the stamp that was measured")
        )
    return columns + flag_columns(targets["flag"])


def read_targets(catalogue: Catalogue, model: ForwardModel) -> Galaxies:
    """The inverse of `target_columns`, with the selection made afresh.

    Statistics from other settings differ from the mocks' in ways that a fit would read as mergers.
    """
    table, version = catalogue.table, catalogue.table.meta.get("measurement", 1)
    wanted = measured_with(model, version)
    del wanted["engine"], wanted["measurement"]
    problem = f"observed.catalog: {catalogue.path} cannot stand in for images"
    stored = *_STORED, *rules.SIDES, "flag"
    if not (wanted.keys() <= table.meta.keys() and {*stored, "outcome"} <= set(table.colnames)):
        raise InputError(
            f"{problem}: only the catalog.ecsv that simfit abc writes records the settings that mocks "
            "are measured with. Give observed.images"
        )
    check_measurement(version, catalogue.path)
    if version == 1 and abs(table.meta["psf_fwhm"] - wanted["psf_fwhm"]) < _PRESETS_MOVED:
        del wanted["psf_fwhm"]
    for key, value in wanted.items():
        if table.meta[key] != value:
            raise InputError(
                f"{problem}: it was measured with {key} {table.meta[key]}, and this fit uses {value}. "
                "Give observed.images"
            )
    records = np.zeros(len(table), rules.TARGET)
    for name in stored:
        records[name] = numbers(table, name)
    outcomes = texts(table, "outcome")
    if odd := set(outcomes) - set(rules.OUTCOMES):
        raise InputError(f"{problem}: {odd.pop()!r} is not an outcome")
    records["outcome"] = [rules.OUTCOMES.index(outcome) for outcome in outcomes]
    sound = np.isin(records["outcome"], (rules.USED, rules.OUT_OF_RANGE, rules.NO_REDSHIFT))
    records["outcome"][sound] = [model.rule.select(row, row["magnitude"]) for row in records[sound]]
    return Galaxies(name=catalogue.path, ids=catalogue.ids, targets=records, measurement=version)
