"""`simfit compare`: do two samples of galaxies have the same morphologies?"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure
from numpy.typing import NDArray
from pydantic import Field
from threadpoolctl import threadpool_limits

from ..config.settings import ColumnNames, Schema, validate
from ..density.permutation import Strata, two_sample_test
from ..density.reduction import principal_axes
from ..errors import InputError
from ..progress import progress
from ..report import compare_figures
from ..survey.columns import column_values, required_column, spellings, statistic_of, usual_columns
from ..survey.redshifts import read_redshifts
from ..survey.tables import as_table, column_name

Pairs = str | Sequence[str] | Mapping[str, str]

FEWEST, MOST = 10, 1_000_000
"""Galaxies in a sample."""
_COMPONENTS = 3  # the paper's number; a kernel density in more would need far larger samples
_USUAL = {
    "mass": ("log_mass", "logmass", "lmass", "logm", "mstar", "stellar_mass"),
    "magnitude": ("mag",),
}


class CompareOptions(Schema, frozen=True):
    columns: ColumnNames = Field(default=(), description="NAME, or NAME_IN_A=NAME_IN_B")
    match: ColumnNames = Field(default=(), max_length=5, description="Likewise")
    permutations: int = Field(default=999, ge=99, le=100_000, description="Shuffles behind the p-values")
    seed: int = Field(default=0, ge=0, description="Fixes the shuffles")


class Size(NamedTuple):
    """A sample's ``rows``, those ``used``, and the ``effective`` number that their weights leave."""

    rows: int
    used: int
    effective: int


class _Columns(NamedTuple):
    """Both samples' values, shape (rows, columns) with the first sample's on top, and their names in each."""

    values: NDArray
    sources: list[tuple[str, str]]


@dataclass(frozen=True, kw_only=True)
class SampleComparison:
    """What `simfit.compare` found.

    Attributes
    ----------
    p_value
        The chance of so large a difference, if both samples had the same morphologies.
    divergences
        Each divergence of the first sample's density from the second's, by name: ``kl`` and ``js`` in nats,
        ``hellinger``, ``tv``, ``chi2`` and ``l2``.
    divergence_p_values, divergences_by_chance
        Each one's own p-value, and its median among shuffled samples.
    statistics, matched_in
        A row per column: its names, each sample's median in its own unit, the shares missing, and the largest
        gap between the cumulative distributions. Those of ``statistics`` also have a ``p_value``.
    sizes
        A `Size` for each sample.
    """

    p_value: float
    divergences: dict[str, float]
    divergence_p_values: dict[str, float]
    divergences_by_chance: dict[str, float]
    statistics: Table
    matched_in: Table
    sizes: list[Size]
    samples: compare_figures.PairedSamples = field(repr=False)

    def plot_statistics(self) -> Figure:
        """Both samples' histograms of each statistic."""
        return compare_figures.histograms(self.samples, self.samples.statistics, self.statistics)

    def plot_matching(self) -> Figure:
        """The same for what they were matched in, before and after."""
        return compare_figures.histograms(self.samples, self.samples.covariates, self.matched_in)

    def plot_densities(self) -> Figure:
        """Both densities, on the two leading principal components."""
        return compare_figures.densities(self.samples, list(self.statistics["name"]))


def compare(
    first: Any,
    second: Any,
    *,
    columns: Pairs = (),
    match: Pairs = (),
    permutations: int = 999,
    seed: int = 0,
) -> SampleComparison:
    """Test whether two samples of galaxies have the same morphologies. No file is written.

    Parameters
    ----------
    first, second
        Tables of statistics with a row per galaxy: files, astropy tables, data frames or dicts of columns.
    columns
        The statistics to compare; by default those of the eight that both tables have. Where the tables name
        one differently, give ``"NAME_IN_FIRST=NAME_IN_SECOND"``, or a dict of such names.
    match
        Columns, given likewise, in which the samples are first made alike, such as ``"redshift"``, ``"mass"``
        or ``"magnitude"``. Both tables must use one unit.
    permutations
        Shuffles behind the p-values, of which the least is 1 / (``permutations`` + 1).
    seed
        Fixes the shuffles.

    Returns
    -------
    SampleComparison

    Examples
    --------
    >>> import numpy as np
    >>> rng = np.random.default_rng(0)
    >>> calm = {"A": rng.normal(0.1, 0.05, 300), "G": rng.normal(0.5, 0.05, 300)}
    >>> rough = {"A": rng.normal(0.2, 0.05, 300), "G": rng.normal(0.5, 0.05, 300)}
    >>> compare(calm, rough).p_value
    0.001
    """
    options = {"columns": columns, "match": match, "permutations": permutations, "seed": seed}
    given = validate(options, CompareOptions, Path.cwd(), "the option ")
    tables = as_table(first, "the first table"), as_table(second, "the second table")
    for table in tables:
        if not FEWEST <= len(table) <= MOST:
            raise InputError(
                f"{table.meta['path']} has {len(table):,} galaxies; it needs {FEWEST} to {MOST:,}"
            )
    statistics, covariates = _read(tables, given.columns or _shared(tables)), _read(tables, given.match)
    in_second = np.repeat([False, True], [len(table) for table in tables])
    usable = np.isfinite(statistics.values).any(axis=1) & np.isfinite(covariates.values).all(axis=1)
    rows, known, in_second = statistics.values[usable], covariates.values[usable], in_second[usable]
    strata = Strata.matching(known, in_second)
    used = [int(np.sum((strata.groups >= 0) & (in_second == k))) for k in (0, 1)]
    _check_enough(tables, used, statistics, covariates)
    with threadpool_limits(1), progress("Shuffling", given.permutations + 1) as advance:
        reduce = principal_axes(
            rows[strata.groups >= 0], list(range(rows.shape[1])), min(_COMPONENTS, rows.shape[1])
        )
        points, rng = reduce(rows), np.random.default_rng(given.seed)
        test = two_sample_test(rows, points, strata, given.permutations, rng, advance)
    weights = np.where(in_second, *strata.weights()[::-1])
    names = [Path(table.meta["path"]).name for table in tables]
    names = names if names[0] != names[1] else [table.meta["path"] for table in tables]
    samples = compare_figures.PairedSamples(names, in_second, weights, rows, known, points)
    described = _describe(samples, rows, statistics.sources)
    described["p_value"] = test.by_column
    return SampleComparison(
        p_value=test.p_value,
        divergences=test.divergences,
        divergence_p_values=test.by_divergence,
        divergences_by_chance=test.by_chance,
        statistics=described,
        matched_in=_describe(samples, known, covariates.sources),
        sizes=[
            Size(len(tables[k]), used[k], round(1 / np.sum(weights[in_second == k] ** 2))) for k in (0, 1)
        ],
        samples=samples,
    )


def _shared(tables: Sequence[Table]) -> list[str]:
    first, second = map(usual_columns, tables)
    if not (names := [name for name in first if name in second]):
        raise InputError(
            "the tables share none of the eight statistics by name; pair their columns, as in "
            "--columns gini=sm_gini,m20=sm_m20. "
            + "; ".join(f"{table.meta['path']} has {', '.join(table.colnames)}" for table in tables)
        )
    return names


def _column(table: Table, name: str) -> tuple[str, NDArray]:
    """The column that a name stands for. ``redshift`` is each row's best."""
    if column_name(name) == "redshift" and (best := read_redshifts(table)):
        return "+".join(sorted(set(best.columns) - {""})), best.values
    column = required_column(table, *spellings(name), *_USUAL.get(column_name(name), ()))
    return column, column_values(table, column)


def _read(tables: Sequence[Table], pairs: Sequence[str]) -> _Columns:
    found = {}
    for pair in pairs:
        first, _, second = pair.partition("=")
        (one, ours), (other, theirs) = _column(tables[0], first), _column(tables[1], second or first)
        for table, name, values in zip(tables, (one, other), (ours, theirs), strict=True):
            if np.isnan(values).all():
                raise InputError(f"{table.meta['path']}, column {name or first!r} has no values")
        found[one, other] = np.concatenate([ours, theirs])
    return _Columns(np.reshape(list(found.values()), (len(found), sum(map(len, tables)))).T, list(found))


def _check_enough(
    tables: Sequence[Table], used: list[int], statistics: _Columns, covariates: _Columns
) -> None:
    if min(used) < FEWEST:
        spans = [
            f"{name} runs from {np.nanmin(part):.3g} to {np.nanmax(part):.3g} in {table.meta['path']}"
            for names, column in zip(covariates.sources, covariates.values.T, strict=True)
            for name, part, table in zip(names, np.split(column, [len(tables[0])]), tables, strict=True)
        ]
        raise InputError(
            f"only {used[0]} and {used[1]} galaxies have statistics{' and a match' * bool(spans)}, and each sample "
            f"needs {FEWEST}" + "".join(f"; {span}" for span in spans)
        )
    if not (np.nanmax(statistics.values, axis=0) > np.nanmin(statistics.values, axis=0)).any():
        raise InputError("every galaxy has the same statistics, so there is nothing to compare")


def _describe(samples: compare_figures.PairedSamples, rows: NDArray, sources: list[tuple[str, str]]) -> Table:
    described = []
    for column, (first, second) in zip(rows.T, sources, strict=True):
        row: dict[str, Any] = {"name": statistic_of(first) or first, "first": first, "second": second}
        known, curves = np.isfinite(column), []
        values, places = np.unique(column[known], return_inverse=True)
        for key, weights in zip(("first", "second"), samples.each_weights(), strict=True):
            below = np.cumsum(np.bincount(places, weights[known]))
            curves.append(below / max(below[-1], 1e-300))
            row[f"median_{key}"] = values[np.searchsorted(below, 0.5 * below[-1])] if below[-1] else np.nan
            row[f"missing_{key}"] = weights[~known].sum()
        described.append({**row, "gap": np.abs(curves[0] - curves[1]).max()})
    return Table(described)
