"""Whether two samples of rows come from one distribution, by shuffling which sample each row is in."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .divergences import DIVERGENCES, with_floor
from .kde import KernelDensity

_BINS = 20  # quantiles at which the cumulative distributions of a column are compared
_STRATUM = 12  # rows that are not parted further, since a smaller group seldom holds both samples
# A group is narrow at this many standard deviations over the fourth root of the rows. What it leaves unmatched
# goes as its width squared, and so stays a fixed, small share of the sampling error.
_NARROW = 1.5
_CALIPER = 0.25  # standard deviations by which a stratum's two samples may differ in that, on average


@dataclass(frozen=True)
class Strata:
    """Groups of rows that are alike in some covariates, and hold both samples.

    Attributes
    ----------
    groups
        Each row's group; -1 for a row with no match.
    second
        Whether each row is in the second sample.
    """

    groups: NDArray
    second: NDArray

    @classmethod
    def matching(cls, covariates: NDArray, second: NDArray) -> Strata:
        """Halve the rows, along whichever column of ``covariates`` is widest, until the groups are small or narrow."""
        if second.all() or not second.any():
            return cls(np.full(len(second), -1), second)
        # The narrower sample sets the scale, or one in another unit would seem to match at the boundary.
        parts = covariates[second], covariates[~second], covariates
        scaled = covariates / np.min(
            [np.where(np.ptp(one, axis=0), one.std(axis=0), np.inf) for one in parts], axis=0
        )
        narrow = _NARROW * len(second) ** -0.25
        groups, waiting, count = np.full(len(second), -1), [np.arange(len(second))], 0
        while waiting:
            its, theirs = scaled[rows := waiting.pop()], second[rows]
            if theirs.all() or not theirs.any():
                continue
            widths = np.ptp(its, axis=0)
            if len(rows) > _STRATUM and (widths > narrow).any():
                column = its[:, widths.argmax()]
                low = column < (middle := np.median(column))
                low = low if low.any() else column == middle  # ties stay together
                waiting += [rows[low], rows[~low]]
            elif np.all(abs(its[theirs].mean(axis=0) - its[~theirs].mean(axis=0)) <= _CALIPER):
                groups[rows], count = count, count + 1
        return cls(groups, second)

    def weights(self) -> NDArray:
        """Each row's weight, if it were in the first sample and in the second, shape (2, rows).

        Both samples give a group the same share, which goes as n1 n2 / (n1 + n2) (Mantel and Haenszel 1959).
        """
        matched = self.groups >= 0
        sizes = np.array([np.bincount(self.groups[matched], self.second[matched] == k) for k in (0, 1)])
        shares = sizes.prod(axis=0) / sizes.sum(axis=0)
        return np.where(matched, (shares / shares.sum() / sizes)[:, self.groups], 0.0)


class TwoSampleTest(NamedTuple):
    """``p_value`` is for any difference, and ``by_column`` allows for having looked at every column."""

    p_value: float
    by_column: NDArray
    divergences: dict[str, float]
    by_divergence: dict[str, float]
    by_chance: dict[str, float]


def _quantile_bins(column: NDArray) -> NDArray:
    """From 1; missing values are in bin 0."""
    known = np.isfinite(column)
    edges = np.unique(np.quantile(column[known], np.arange(1, _BINS) / _BINS, method="lower"))
    return np.where(known, 1 + np.searchsorted(edges, column), 0)


def _anderson_darling(shares: NDArray) -> float:
    """The gap between two binned distributions, shape (2, bins), counting the tails most."""
    below = np.cumsum(shares, axis=1)
    pooled = below.mean(axis=0)
    return float(
        np.sqrt(np.sum(np.diff(below, axis=0) ** 2 * shares.mean(axis=0) / (pooled * (1 - pooled) + 1e-9)))
    )


def two_sample_test(
    rows: NDArray,
    points: NDArray,
    strata: Strata,
    permutations: int,
    rng: np.random.Generator,
    advance: Callable[[int], None] = lambda steps: None,
) -> TwoSampleTest:
    """Test each column of ``rows``, and the kernel densities of ``points``, which are the same rows reduced.

    Rows are shuffled within their groups. The p-values come from the largest of the tests' scores in each
    shuffle (Westfall and Young 1993), so running many tests raises no more false alarms than one would.
    """
    order = np.argsort(strata.groups, kind="stable")[np.sum(strata.groups < 0) :]
    groups, second, weights = strata.groups[order], strata.second[order], strata.weights()[:, order]
    fewer = min(second.sum(), (~second).sum())
    kde = KernelDensity.for_samples(points[order], fewer)
    nodes, bins = kde.nearest(points[order]), [_quantile_bins(column) for column in rows[order].T]

    def gaps(second: NDArray) -> list[float]:
        weight = np.where(second, weights[1], weights[0])

        def shares(cells: NDArray, size: int) -> NDArray:
            return np.bincount(cells + size * second, weight, 2 * size).reshape(2, size)

        masses = with_floor(kde.smooth(shares(nodes, len(kde.nodes))), fewer)
        advance(1)
        by_column = [_anderson_darling(shares(cells, _BINS + 1)) for cells in bins]
        return [*by_column, *(float(divergence(*masses)) for divergence in DIVERGENCES.values())]

    shuffles = (second[np.argsort(groups + rng.random(len(groups)))] for _ in range(permutations))
    found = np.array([gaps(second), *map(gaps, shuffles)])
    columns, divergences = found[:, : len(bins)], dict(zip(DIVERGENCES, found[:, len(bins) :].T, strict=True))
    tests = np.column_stack([columns, np.sqrt(np.abs(divergences["js"]))])
    centre = np.median(tests, axis=0)  # which the observed gap, however large, hardly moves
    scores = (tests - centre) / np.maximum(np.quantile(tests, 0.9, axis=0) - centre, 1e-6)
    adjusted = np.mean(scores.max(axis=1)[:, None] >= scores[0] - 1e-9, axis=0)
    return TwoSampleTest(
        float(adjusted.min()),
        adjusted[:-1],
        {name: float(values[0]) for name, values in divergences.items()},
        {name: float(np.mean(values >= values[0] - 1e-12)) for name, values in divergences.items()},
        {name: float(np.median(values[1:])) for name, values in divergences.items()},
    )
