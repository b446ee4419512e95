"""A bias study in words and pictures."""

from collections.abc import Callable

import numpy as np
from astropy.table import Row, Table

from ..morphology.columns import LETTERS
from ..report import study_figures
from ..report.page import Page, Section
from ..report.style import evenly, sheet
from ..report.text import number, p_value
from .changes import Limit
from .corrections import Correction
from .experiment import METHODS
from .products import AXES, cautions, overall_limits, select
from .study import BiasStudy
from .views import View

_PAPER = {"multimode_area": "1.7", "intensity": "3.2", "deviation": "1.7"}  # Freeman et al. 2013, section 4.4
_NAMES = {
    "statistic": {name: letter for letter, name in LETTERS.items()},
    "method": METHODS | {"truth": "Truth"},
}
_AGAINST = {"sn_median": "S/N", "size_arcsec": "size", "ellipticity": "ellipticity"}
_SHOWN = 8  # galaxies in a row


def _range(limit: Limit) -> str:
    verdict, *ends = limit
    low, high, lowest = (number(end, ".1f") for end in ends)
    if verdict != "reliable":
        return "never" if verdict == "never" else "-"
    if high == "-":
        return f"all (to {lowest})" if low == "-" else f"above {low}"
    return f"below {high}" if low == "-" else f"{low} to {high}"


def _limits(study: BiasStudy, limits: Table) -> list[list[str]]:
    return [
        ["Statistic", "Tolerance", "Reliable S/N", "Reliable r50/FWHM", "Freeman et al.'s S/N"],
        *(
            [
                name,
                f"{tolerance:g}",
                *map(_range, overall_limits(study, limits, name).values()),
                _PAPER.get(name, ""),
            ]
            for name, tolerance in study.bias.tolerances.items()
        ),
    ]


def _grid(
    table: Table, cell: Callable[[Row], str], down: str = "statistic", across: str = "condition"
) -> list[list[str]]:
    """A row for each value of one column and a column for each of another; nothing for an empty table."""
    cells = {(row[down], row[across]): cell(row) for row in table}
    rows, columns = (list(dict.fromkeys(key[i] for key in cells)) for i in (0, 1))
    header = ["", *(_NAMES.get(across, {}).get(key, key) for key in columns)]
    body = [
        [_NAMES.get(down, {}).get(row, row), *(cells.get((row, column), "-") for column in columns)]
        for row in rows
    ]
    return [header, *body] if cells else []


def _mean_change(row: Row) -> str:
    return (
        f"{number(row['mean_change'], '+.4f')} ± {number(row['error'], '.4f')} ({number(row['lost'], '.0%')})"
    )


def _fraction(row: Row) -> str:
    return f"{row['fraction']:.3f}" + f" ± {(row['hi68'] - row['lo68']) / 2:.3f}" * (row["method"] != "truth")


def _corrected(row: Row) -> str:
    return f"{row['median_before']:+.4f} → {row['median_after']:+.4f} ({row['covered']:.0%})"


def page(
    name: str,
    study: BiasStudy,
    views: list[View],
    files: dict[str, Correction],
    tables: dict[str, Table],
    warnings: list[str],
) -> Page:
    mock, conditions = study.galaxies.truth is not None, tables["conditions.ecsv"]
    biases, merging = tables["biases.ecsv"], tables["merger_fractions.ecsv"]
    sections = [
        Section(
            "Where each statistic is reliable",
            "A statistic is reliable where its 5% trimmed mean change stays within the tolerance, in the strictest "
            "of the conditions that test it. S/N is sn_median, and r50 the half-light radius, "
            "both as measured in the degraded image. "
            '"All (to x)" means in every bin, of which the lowest lies at x.',
            rows=_limits(study, tables["limits.ecsv"]),
            printed=True,
        ),
        _conditions(views, tables),
        Section(
            "Merger fraction",
            "Among the targets that can be measured under each condition, with 68% intervals. The classifier is a "
            f"random forest trained on other mocks at {views[0].name}, and its count is corrected for the errors "
            "that it makes there; the fit simulates each condition afresh (merger_fractions.ecsv).",
            [study_figures.fraction_plot(merging, conditions, METHODS)] if len(merging) else [],
            _grid(merging, _fraction, "condition", "method"),
            printed=True,
        ),
        Section(
            "Mean change",
            f"Each statistic less its value at {views[0].name}: the 5% trimmed mean and its standard error, and in "
            "brackets the share of galaxies that lose the statistic (biases.ecsv).",
            rows=_grid(biases, _mean_change),
            printed=True,
        ),
        *(_dependence(axis, study, tables) for axis in AXES if len(tables["changes.ecsv"])),
        *(
            Section(
                f"Reliable {words} by condition",
                f"{text} (limits.ecsv).",
                rows=_grid(
                    select(tables["limits.ecsv"], against=axis),
                    lambda row: _range(Limit(*row[Limit._fields])),
                ),
            )
            for axis, words, text in (
                ("sn_median", "S/N", "Where a condition blurs, among galaxies above the resolution limit"),
                (
                    "resolution",
                    "r50/FWHM",
                    "Among galaxies above the S/N limit; where a condition blurs, above the median S/N",
                ),
            )
        ),
        Section(
            "Corrections",
            "The median change before and after correction, on galaxies held out of the fit, and in brackets the "
            "share that the correction covers (biases.ecsv). Apply one with simfit measure --correction: "
            + "; ".join(f"{file} ({', '.join(one.conditions)})" for file, one in files.items())
            + ". The figure shows the size of that median, averaged over five quantiles of S/N "
            "so that signs cannot cancel.",
            [study_figures.correction_plot(biases, conditions)] if files else [],
            _grid(biases[np.isfinite(biases["median_after"])], _corrected),
        ),
        _stamps(study, views),
    ]
    note = (
        f"{len(study.galaxies):,} {'MOCK galaxies with known truth' if mock else 'galaxies'} were selected at "
        f"{views[0].name}, and measured again at: {'; '.join(view.name for view in views[1:])}."
    )
    return Page(
        f"Bias study: {name}{' (mock survey)' * mock}",
        [section for section in sections if section.rows or section.figures],
        [note, *study.galaxies.notes],
        cautions(conditions, bool(files)) + warnings,
    )


def _conditions(views: list[View], tables: dict[str, Table]) -> Section:
    forms = {
        "depth": ("Depth (AB)", ".2f"),
        "fwhm": ('FWHM (")', ".3g"),
        "pixel_scale": ('Pixel (")', ".3g"),
        "redshift": ("Median z", ".2f"),
        "n": ("Galaxies", ","),
        "lost": ("Lost", ".1%"),
        "flagged": ("Flagged", ".1%"),
    }
    rows = [
        [row["condition"], *(number(row[key], form) for key, (_, form) in forms.items())]
        for row in tables["conditions.ecsv"]
    ]
    return Section(
        "Conditions, and the galaxies that they lose",
        "Depth is 5 sigma within a radius of one FWHM, from the measured noise. A galaxy is lost if nothing can be "
        f"measured at its place, and flagged if it gains a flag that it lacked at {views[0].name} "
        "(conditions.ecsv, losses.ecsv).",
        [study_figures.loss_plot(tables["losses.ecsv"])] if len(tables["losses.ecsv"]) else [],
        [["", *(heading for heading, _ in forms.values())], *rows],
    )


def _dependence(axis: str, study: BiasStudy, tables: dict[str, Table]) -> Section:
    bins = select(tables["changes.ecsv"], against=axis)
    return Section(
        f"Change against {_AGAINST[axis]}",
        "The table gives p-values for a slope / for an offset, from weighted regressions of the bins "
        "(regressions.ecsv). Lines are 5% trimmed means in five quantiles, with standard errors (changes.ecsv). "
        "Dots are galaxies under the last condition (galaxies.ecsv), and the band is the tolerance.",
        [study_figures.change_plot(bins, tables["galaxies.ecsv"], axis, study.bias.tolerances)]
        if len(bins)
        else [],
        _grid(
            select(tables["regressions.ecsv"], against=axis),
            lambda row: f"{p_value(row['slope_p_value'])} / {p_value(row['offset_p_value'])}",
        ),
    )


def _stamps(study: BiasStudy, views: list[View]) -> Section:
    everywhere = np.flatnonzero(np.all([view.tried for view in views], axis=0))
    ranked = everywhere[np.argsort(views[0].magnitudes[everywhere])]
    count = min(_SHOWN, len(ranked))
    rows = evenly(ranked, count)
    images = [view.galaxies.pixels[row].image for view in views for row in rows]
    captions = [
        (view.name if view.condition else f"{study.galaxies.ids[row]}: {view.magnitudes[row]:.1f} mag")
        + ", lost" * (not view.found[row])
        for view in views
        for row in rows
    ]
    return Section(
        "The same galaxies",
        f"From bright to faint, at {views[0].name} and under each condition.",
        [sheet(images, captions, count)] if count else [],
    )
