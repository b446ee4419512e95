"""Tables of statistics as kernel densities in one reduced space, step by step."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike, NDArray

from ..density.divergences import DIVERGENCES, with_floor
from ..density.kde import KernelDensity
from ..density.reduction import Reduction, principal_axes
from ..errors import InputError
from ..survey.columns import column_values, required_column, spellings, usual_columns
from ..survey.tables import as_table


def _rows(table: Table, columns: Sequence[str]) -> NDArray:
    return np.column_stack(
        [column_values(table, required_column(table, *spellings(name))) for name in columns]
    )


@dataclass(frozen=True)
class ReducedSpace:
    """What `simfit.reduce` gives. Its densities all lie on ``kde.nodes``, of shape (nodes, components)."""

    columns: tuple[str, ...]
    axes: Reduction
    kde: KernelDensity

    def points(self, table: Any) -> NDArray:
        """Each galaxy's place, shape (galaxies, components); NaN for one with none of the statistics."""
        rows = _rows(as_table(table, "the table"), self.columns)
        return np.where(np.isfinite(rows).any(axis=1, keepdims=True), self.axes(rows), np.nan)

    def density(self, table: Any, weights: ArrayLike | None = None) -> NDArray:
        """The share of the galaxies at each node. Half a galaxy is added to each, so that none is empty."""
        points = self.points(table)
        shares = np.ones(len(points)) if weights is None else np.asarray(weights, float)
        if shares.shape != (len(points),) or not np.all((shares >= 0) & np.isfinite(shares)):
            raise InputError(f"weights must be {len(points):,} finite numbers, none negative")
        if not (used := np.isfinite(points[:, 0]) & (shares > 0)).any():
            raise InputError("no galaxy has both a statistic and a weight")
        return with_floor(self.kde(points[used], shares[used]), int(used.sum()))


def reduce(*tables: Any, columns: Sequence[str] = (), components: int = 3) -> ReducedSpace:
    """Find a few axes on which to compare tables: the principal components of their statistics' normal scores.

    Parameters
    ----------
    *tables
        Files, astropy tables, data frames or dicts of columns, with a row per galaxy. They are pooled.
    columns
        Names or letters; by default those of the eight statistics that every table has.
    components
        The most axes to keep.

    Returns
    -------
    ReducedSpace
        Its ``points(table)`` and ``density(table)`` take any table that has those columns.

    Examples
    --------
    >>> table = simfit.measure(stamps)
    >>> space = reduce(table, columns=["G", "M20", "A"], components=2)
    >>> space.points(table).shape == (len(table), 2), round(float(space.density(table).sum()), 6)
    (True, 1.0)
    """
    read = [as_table(table, f"table {place + 1}") for place, table in enumerate(tables)]
    usual = [usual_columns(table) for table in read]
    names = [columns] if isinstance(columns, str) else columns
    names = names or [name for name in (usual[0] if usual else ()) if all(name in its for its in usual)]
    if not (read and names and components > 0):
        raise InputError("reduce needs tables that share some statistics, and at least one component")
    parts = [rows[np.isfinite(rows).any(axis=1)] for rows in (_rows(table, names) for table in read)]
    if len(np.unique(np.nan_to_num(rows := np.vstack(parts)), axis=0)) <= components:
        raise InputError(f"reduce needs more than {components} galaxies whose statistics differ")
    axes = principal_axes(rows, list(range(len(names))), min(components, len(names)))
    return ReducedSpace(tuple(names), axes, KernelDensity.for_samples(axes(rows), min(map(len, parts))))


def divergence(p: ArrayLike, q: ArrayLike, kind: str = "kl") -> float:
    """How far one density is from another.

    Parameters
    ----------
    p, q
        Masses on the same nodes, as `ReducedSpace.density` gives them. Each is scaled to sum to 1.
    kind
        ``"kl"`` for Kullback-Leibler, sum p ln(p / q), and ``"js"`` for Jensen-Shannon, both in nats;
        ``"hellinger"``, 1 - sum sqrt(p q); ``"tv"``, sum abs(p - q) / 2; ``"chi2"``, sum (p - q)^2 / q; or
        ``"l2"``, sum (p - q)^2.

    Returns
    -------
    float
        0 for equal densities.

    Examples
    --------
    >>> divergence([0.5, 0.5], [0.25, 0.75], "tv")
    0.25
    """
    if kind not in DIVERGENCES:
        raise InputError(f"{kind!r} is not one of {', '.join(DIVERGENCES)}")
    first, second = (np.asarray(masses, float) for masses in (p, q))
    if first.shape != second.shape or not all(
        (one >= 0).all() and 0 < one.sum() < np.inf for one in (first, second)
    ):
        raise InputError("p and q must be masses of one shape, none negative and not all 0")
    return float(DIVERGENCES[kind](first.ravel() / first.sum(), second.ravel() / second.sum()))
