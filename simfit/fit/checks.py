"""Does the fitted model fit? Surveys predicted from the posterior, against the observed one."""

from dataclasses import dataclass

import numpy as np
from astropy.table import Table, vstack
from numpy.typing import NDArray

from ..survey.targets import STATISTICS
from .comparison import Comparison, quantile_edges

CHECKED = (*STATISTICS, "rpetro_circ", "ellipticity", "companion_ratio", "neighbours")
LEVEL = 0.05

_DRAWS, _SURVEYS_EACH = 100, 10
_PLOTTED_BINS = 14


@dataclass(frozen=True)
class Check:
    """The p-value over all statistics, each statistic's own, and the histograms to plot."""

    p_value: float
    by_statistic: dict[str, float]
    histograms: Table

    @property
    def adequate(self) -> bool:
        return self.p_value >= LEVEL

    @property
    def at_fault(self) -> list[str]:
        """The statistics that fail, worst first; none if the model is adequate."""
        ranked = sorted(self.by_statistic, key=self.by_statistic.__getitem__)
        return (
            [] if self.adequate else [name for name in ranked if self.by_statistic[name] < 0.01] or ranked[:1]
        )


class _Binning:
    """Each checked statistic in bins, the last of which holds NaN. All bins are numbered in one sequence."""

    def __init__(self, edges: list[NDArray], comparison: Comparison) -> None:
        self.starts = np.cumsum([0] + [len(inner) + 2 for inner in edges])

        def bins(targets: NDArray) -> NDArray:
            parts = zip(CHECKED, edges, self.starts, strict=False)
            return np.column_stack(
                [
                    first
                    + np.where(np.isnan(targets[name]), len(inner) + 1, np.searchsorted(inner, targets[name]))
                    for name, inner, first in parts
                ]
            )

        self.mocks = bins(comparison.mocks.targets)
        self.observed = np.bincount(bins(comparison.targets).ravel(), minlength=self.starts[-1])

    def count(self, rows: NDArray) -> NDArray:
        return np.bincount(self.mocks[rows].ravel(), minlength=self.starts[-1])

    def expect(self, weights: NDArray) -> NDArray:
        return np.bincount(self.mocks.ravel(), np.repeat(weights, len(CHECKED)), self.starts[-1])

    def chi_square(self, counts: NDArray, shares: NDArray) -> NDArray:
        """Pearson's chi-square for each statistic, with half a count's grace in bins that are nearly empty."""
        expected = shares * counts.sum() / len(CHECKED)
        return np.add.reduceat((counts - expected) ** 2 / (expected + 0.5), self.starts[:-1])


def check_fit(comparison: Comparison, draws: NDArray, rng: np.random.Generator) -> Check:
    """The posterior-predictive test: how often does a survey drawn from the fit differ from it more than ours?

    The discrepancy is chi-square in quantile bins, summed over `CHECKED`. It covers the statistics
    themselves, so it sees faults that the fitted axes hide.
    """
    n = len(comparison.targets)
    values = [column[np.isfinite(column)] for column in (comparison.mocks.targets[name] for name in CHECKED)]
    values = [column if column.size else np.zeros(1) for column in values]
    tested = _Binning([quantile_edges(column, int(np.clip(n // 15, 3, 10))) for column in values], comparison)
    plotted_edges = [_even_edges(column) for column in values]
    plotted = _Binning([edges[1:-1] for edges in plotted_edges], comparison)
    ours, theirs, histograms = [], [], []
    for theta in rng.choice(draws, _DRAWS):
        weights = comparison.weights(comparison.parameters.named(theta))
        shares, cumulative = tested.expect(weights), np.cumsum(weights)
        for _ in range(_SURVEYS_EACH):
            rows = np.searchsorted(cumulative, np.sort(rng.random(n)) * cumulative[-1])
            ours.append(tested.chi_square(tested.observed, shares) * comparison.effective_targets / n)
            theirs.append(tested.chi_square(tested.count(rows), shares))
            histograms.append(plotted.count(rows))
    excess = np.array(theirs) - np.array(ours)
    p_values = (1 + np.sum(np.column_stack([excess.sum(axis=1), excess]) >= 0, axis=0)) / (1 + len(excess))
    by_statistic = dict(zip(CHECKED, p_values[1:].tolist(), strict=True))
    return Check(float(p_values[0]), by_statistic, _histograms(plotted, plotted_edges, np.array(histograms)))


def _even_edges(values: NDArray) -> NDArray:
    low, high = np.quantile(values, [0.005, 0.985]).astype(float)
    if np.array_equal(values, np.rint(values)):
        return np.arange(low - 0.5, high + 1.0)
    return np.linspace(low, high, _PLOTTED_BINS + 1)


def _histograms(binning: _Binning, edges: list[NDArray], predicted: NDArray) -> Table:
    tables = []
    for name, its_edges, first in zip(CHECKED, edges, binning.starts, strict=False):
        bins = slice(first, first + len(its_edges) - 1)
        low, high = np.quantile(predicted[:, bins], [0.025, 0.975], axis=0)
        columns = {"low": its_edges[:-1], "high": its_edges[1:], "observed": binning.observed[bins]}
        tables.append(
            Table(
                {
                    "statistic": [name] * len(low),
                    **columns,
                    "predicted": predicted[:, bins].mean(axis=0),
                    "lo95": low,
                    "hi95": high,
                }
            )
        )
    table = vstack(tables)
    table.meta["note"] = "The first and last bin of each statistic include the values beyond them."
    return table
