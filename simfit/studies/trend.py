"""`simfit trend`: from a table of statistics to a folder of results."""

import math
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table, vstack
from numpy.typing import NDArray
from pydantic import Field
from scipy import special

from ..config.settings import ColumnNames, File, Positive, Range, Schema, validate
from ..errors import InputError
from ..io.results import Folder, Outcome, Results, flat
from ..morphology.columns import COLUMNS, LETTERS
from ..report import page, study_figures
from ..report.text import number, p_value
from ..survey.catalogues import read_catalogue
from ..survey.columns import column_values, required_column, spellings, statistic_of, usual_columns
from ..survey.redshifts import SPECTROSCOPIC, read_redshifts
from ..survey.tables import find_column, read_table
from .redshift_bins import FEWEST, Shares, Slope, binned_trend

MAX_BINS = 200
PAPER_CUTS = {"multimode_area": (1.7, None), "intensity": (3.2, None), "deviation": (1.7, 0.48)}
"""The least S/N and the greatest ellipticity in Freeman et al. (2013), section 4.5."""

_INTERVALS = (
    *(
        (f"z{joint}{low}", f"z{joint}{high}", 95)
        for joint in ("_", "", ".")
        for low, high in (("lo", "hi"), ("low", "high"))
    ),
    *((f"{start}l{level}", f"{start}u{level}", level) for level in (95, 68) for start in ("", "z_")),
    ("redshift_lo", "redshift_hi", 95),
    ("redshift_low", "redshift_high", 95),
)
_ERRORS = ("z_err", "zerr", "redshift_err", "z_error", "redshift_error", "z_sigma", "sigma_z")


class Trend(Schema, frozen=True):
    table: File = Field(description="Statistics, a row per galaxy")
    catalog: File | None = Field(default=None, description="Redshifts by id, if the table lacks them")
    columns: ColumnNames = Field(default=(), description="Names or letters; by default the eight statistics")
    redshift: str | None = Field(default=None, description="The column of redshifts")
    interval: tuple[str, str] | None = Field(default=None, description="The columns that bound each redshift")
    level: float | None = Field(
        default=None, gt=1, lt=100, description="Per cent of the probability between them"
    )
    error: str | None = Field(default=None, description="A column of standard deviations, in their place")
    scatter: float | None = Field(
        default=None, ge=0, description="sigma / (1 + z) where a galaxy has neither"
    )
    bin_width: Positive = Field(default=0.2, description="In redshift")
    range: Range | None = Field(default=None, description="The redshifts that the bins span")
    paper_cuts: bool = Field(default=False, description="Whether M, I and D take the cuts of Freeman et al.")
    min_sn: float | None = Field(default=None, description="The least sn_median")
    max_ellipticity: float | None = Field(default=None, ge=0, le=1, description="The greatest ellipticity")


def _chosen(table: Table, given: tuple[str, ...]) -> list[str]:
    found = [required_column(table, *spellings(name)) for name in given] or list(
        usual_columns(table).values()
    )
    if not found:
        raise InputError(
            f"{table.meta['path']} has none of the eight statistics; "
            f"choose from {', '.join(table.colnames)} with --columns"
        )
    return list(dict.fromkeys(found))


def _widths(table: Table, given: Trend) -> tuple[NDArray, NDArray, str]:
    """The centres of the galaxies' intervals, their standard deviations, and where they came from."""
    nothing, path = np.full(len(table), np.nan), table.meta["path"]
    usual = next((names for names in _INTERVALS if set(names[:2]) <= set(table.colnames)), None)
    if given.interval and given.error:
        raise InputError("give --interval or --error, not both")
    if "spec" in (given.redshift or "").lower() and not (given.interval or given.error):
        return nothing, nothing, ""  # those found by name belong to the photometric redshifts
    if given.interval or (usual and not given.error):
        names = [required_column(table, name) for name in given.interval or usual[:2]]  # type: ignore[index]
        level = given.level or next((known[2] for known in _INTERVALS if known[0] == names[0]), 95)
        low, high = (column_values(table, name) for name in names)
        centres = np.where((high < 0) | (high >= 99), np.nan, (low + high) / 2)
        sigmas = np.where(np.isnan(centres), np.nan, high - low) / (2 * special.ndtri(0.5 + level / 200))
        if (sigmas < 0).any():
            raise InputError(f"{path}, row {np.argmax(sigmas < 0) + 1}: {names[0]} is above {names[1]}")
        return centres, sigmas, f"its {level:g}% interval, {names[0]} to {names[1]}"
    if name := required_column(table, given.error) if given.error else find_column(table, *_ERRORS):
        sigmas = column_values(table, name)
        return nothing, np.where((sigmas < 0) | (sigmas >= 99), np.nan, sigmas), f"its error, {name}"
    return nothing, nothing, ""


def _redshifts(table: Table, given: Trend) -> tuple[NDArray, NDArray, str]:
    """The mean and the standard deviation of each galaxy's redshift, and a line on them."""
    best = read_redshifts(table, required_column(table, given.redshift) if given.redshift else None)
    centres, sigmas, source = _widths(table, given)
    if best and not given.redshift:  # intervals and errors belong to the photometric redshifts
        exact = np.isin(best.columns, SPECTROSCOPIC) & bool(set(best.columns) - {*SPECTROSCOPIC, ""})
        centres, sigmas = np.where(exact, np.nan, centres), np.where(exact, 0.0, sigmas)
    means = np.where(np.isnan(centres), best.values, centres) if best else centres
    if np.isnan(means).all():
        raise InputError(
            f"{table.meta['path']} has no redshifts; name their column with --redshift, or give a --catalog. "
            f"Its columns are {', '.join(table.colnames)}"
        )
    sigmas = np.where(np.isnan(sigmas), (given.scatter or 0.0) * (1 + means), sigmas)
    rest = f"a scatter of {given.scatter:g} (1 + z)" if given.scatter else ""
    read = f"Read {best.describe()}. " if best else ""
    if not source and not rest:
        return means, sigmas, f"{read}There are no redshift intervals, so each galaxy lies in one bin."
    return (
        means,
        sigmas,
        f"{read}Each galaxy is shared among the bins by {', or else by '.join(filter(None, [source, rest]))}.",
    )


def _read(given: Trend) -> tuple[Table, NDArray, NDArray, str]:
    """The table, and `_redshifts` for its rows."""
    if not given.catalog:
        if not len(table := read_table(given.table)):
            raise InputError(f"{given.table} lists no galaxies")
        return table, *_redshifts(table, given)
    ours, theirs = read_catalogue(given.table), read_catalogue(given.catalog)
    places = {name: row for row, name in enumerate(theirs.ids)}
    if (rows := np.array([places.get(name, -1) for name in ours.ids])).max() < 0:
        raise InputError(f"no id in {ours.path}, such as {ours.ids[0]!r}, is in {theirs.path}")
    means, sigmas, note = _redshifts(theirs.table, given)
    return ours.table, np.append(means, np.nan)[rows], sigmas[rows], note


def _edges(redshifts: NDArray, given: Trend) -> NDArray:
    """Multiples of the width that span the redshifts, or steps across the range."""
    width = given.bin_width
    low, high = given.range or (width * math.floor(round(redshifts.min() / width, 9)), redshifts.max())
    if (count := max(math.ceil(round((high - low) / width, 9)), 1)) > MAX_BINS:
        raise InputError(f"--bin-width {width:g} makes {count:,} bins; the limit is {MAX_BINS}")
    edges = np.round(low + width * np.arange(count + 1), 9)
    return np.minimum(edges, high) if given.range else edges


def _passing(table: Table, name: str, given: Trend) -> NDArray:
    """The galaxies that pass a column's quality cuts. One that lacks what is cut on does not."""
    passing = np.ones(len(table), bool)
    paper = PAPER_CUTS.get(statistic_of(name) or name, (None, None)) if given.paper_cuts else (None, None)
    for least, most in (paper, (given.min_sn, given.max_ellipticity)):
        if least is not None:
            signal = required_column(table, "sn_median", "sn", "snr", "s/n", key="a cut on S/N")
            passing &= column_values(table, signal) >= least
        if most is not None:
            passing &= (
                column_values(table, required_column(table, "ellipticity", "e", key="a cut on ellipticity"))
                <= most
            )
    return passing


class ColumnTrend(NamedTuple):
    """Of the galaxies within the bins, ``n`` were used, and the rest were ``missing`` or ``cut``."""

    statistic: str | None
    n: int
    missing: int
    cut: int
    line: Slope
    bins: Table


def trend(
    table: str | PathLike, output: Folder = None, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Bin a table's statistics by redshift and test their slopes, as ``simfit trend`` does.

    Parameters
    ----------
    table
        A file of statistics with a row per galaxy.
    output, overwrite
        As for `simfit.run`.
    **options
        Those of ``simfit trend``, such as ``columns``, and ``bin_width`` in redshift.

    Returns
    -------
    Outcome
        The ``folder`` and the ``summary``.

    Examples
    --------
    >>> redshift = np.linspace(0.1, 2, 200)
    >>> Table({"redshift": redshift, "gini": 0.6 - 0.05 * redshift}).write("table.csv")
    >>> round(trend("table.csv", "trends").summary["columns"]["gini"]["slope"], 3)
    -0.05
    """
    given = validate({"table": table, **options}, Trend, Path.cwd(), "the option ")
    results = Results.claim(output, f"{given.table.stem}-trend", "trend", given, overwrite, ("trend.ecsv",))
    rows, means, sigmas, note = _read(given)
    if not (known := np.isfinite(means)).any():
        raise InputError(f"no galaxy in {given.table} has a redshift")
    shares = Shares.of(means[known], sigmas[known], _edges(means[known], given))
    inside = shares.weights.sum(axis=1) > 1e-3
    columns = {}
    for column in _chosen(rows, given.columns):
        name = column.upper() if column.upper() in LETTERS and column not in COLUMNS else column
        values, passing = column_values(rows, column)[known], _passing(rows, column, given)[known]
        bins, line = binned_trend(np.where(passing, values, np.nan), shares)
        fates = passing & np.isfinite(values), np.isnan(values), ~passing & np.isfinite(values)
        n, missing, cut = np.sum(inside & fates, axis=1)
        columns[name] = ColumnTrend(column if column in COLUMNS else None, n, missing, cut, line, bins)
    if not any(len(one.bins) for one in columns.values()):
        raise InputError(f"no bin holds {FEWEST} galaxies; check the cuts and --range, or raise --bin-width")
    binned = vstack(
        [
            Table({"column": [name] * len(one.bins), **one.bins.columns})
            for name, one in columns.items()
            if len(one.bins)
        ]
    )
    summary = {
        "n": len(rows),
        "without_redshift": (lacking := np.sum(~known)),
        "redshifts": note,
        "columns": {name: flat(one, "line") for name, one in columns.items()},
    }
    without = f", of which {lacking:,} have no redshift" * bool(lacking)
    note = f"The table has {len(rows):,} galaxies{without}. {note}"
    return results.write(summary, {"trend.ecsv": binned}, _page(given, columns, binned, note))


def _page(given: Trend, columns: dict[str, ColumnTrend], bins: Table, note: str) -> page.Page:
    rows, warnings = [["", "Galaxies", "Missing", "Cut", "Slope per unit z", "p-value"]], []
    for name, (_, *counts, line, its) in columns.items():
        slope = f"{line.slope:+.3g} ± {number(line.slope_error, '.2g')}"
        if math.isnan(line.slope):
            slope = "-"
            needs = f"two bins of {FEWEST} galaxies or more" if len(its) < 2 else "values that differ"
            warnings.append(f"{name} has no slope, which needs {needs}.")
        rows.append([name, *(f"{count:,}" for count in counts), slope, p_value(line.p_value)])
    shown = {
        name: (
            one.statistic,
            one.line.intercept,
            one.line.slope,
            f"p = {p_value(one.line.p_value)}".replace("= <", "<"),
        )
        for name, one in columns.items()
        if len(one.bins)
    }
    cuts = [
        *["S/N of 1.7 or more for M and D, 3.2 for I, and ellipticity up to 0.48 for D"] * given.paper_cuts,
        *[f"S/N of {given.min_sn} or more"] * (given.min_sn is not None),
        *[f"ellipticity up to {given.max_ellipticity}"] * (given.max_ellipticity is not None),
    ]
    sections = [
        page.Section(
            "Slopes",
            "From a regression of the bins' means, weighted by the galaxies in each. Its errors count a galaxy once, "
            "however many bins it falls in. The p-value is for a slope of zero. "
            + (f"Cuts: {'; '.join(cuts)}." if cuts else "No quality cuts were made."),
            rows=rows,
            printed=True,
        ),
        page.Section(
            "Means against redshift",
            f"Means and standard errors in bins of {given.bin_width:g}, at each bin's mean redshift. "
            f"Bins with fewer than {FEWEST} galaxies are left out (trend.ecsv).",
            [study_figures.trend_plot(bins, shown)],
        ),
    ]
    return page.Page(f"Redshift trends: {given.table.stem}", sections, [note], warnings)
