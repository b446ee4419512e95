"""Does the fitted model fit? Every statistic's histogram, observed against predicted."""

from collections.abc import Iterable, Iterator

import numpy as np
from astropy.table import Table, vstack
from numpy.typing import NDArray
from scipy import sparse

from ..inference.posterior import LEVEL, Check, effective_size
from ..survey.targets import STATISTICS
from .likelihood import BankLikelihood
from .space import quantile_edges

CHECKED = (
    *STATISTICS,
    *("rpetro_circ", "r50", "size", "ellipticity"),
    *("sn_per_pixel", "peak_dip", "companion_ratio", "neighbours"),
)

_AT_FAULT = 0.01  # stricter, since there are many statistics
_PER_BIN, _BINS = 15, (3, 8)  # targets, so that a count is near normal; and the fewest and most bins
_SURVEYS = 999
_LARGEST_SURVEY = 2000  # larger ones scatter as this one does, scaled down
_PRIOR_WIDTHS = 2.0  # by which a parameter is free to move
_STEP = 0.05  # in prior widths
_PLOTTED_BINS = 14


class _Binning:
    """Each checked statistic in bins, the last of which holds NaN. All bins are numbered in one sequence."""

    def __init__(self, edges: list[NDArray], targets: NDArray, mocks: NDArray) -> None:
        self.starts, self._edges = np.cumsum([0] + [len(inner) + 2 for inner in edges]), edges
        self._mocks, self._size = self._bins(mocks), min(len(targets), _LARGEST_SURVEY)
        self._shrink = np.sqrt(self._size / len(targets))
        self.observed = self._shares(self._bins(targets))

    def _bins(self, targets: NDArray) -> NDArray:
        bins = np.empty((len(targets), len(CHECKED)), np.uint16)
        for i, (name, inner) in enumerate(zip(CHECKED, self._edges, strict=True)):
            within = np.where(np.isnan(targets[name]), len(inner) + 1, np.searchsorted(inner, targets[name]))
            bins[:, i] = self.starts[i] + within
        return bins

    def _shares(self, bins: NDArray) -> NDArray:
        return np.bincount(bins.ravel(), minlength=self.starts[-1]) / len(bins)

    def expect(self, weights: NDArray) -> NDArray:
        return np.sum([np.bincount(bins, weights, self.starts[-1]) for bins in self._mocks.T], axis=0)

    def scatter(self, weights: NDArray, mean: NDArray) -> NDArray:
        """The weighted sum of the outer products of each mock's bins, about ``mean``."""
        total = np.zeros((len(mean), len(mean)))
        for rows in np.array_split(np.arange(len(weights)), 1 + len(weights) // 100_000):
            bins = self._mocks[rows].ravel()
            roots = np.repeat(np.sqrt(weights[rows]), len(CHECKED))
            starts = np.arange(len(rows) + 1) * len(CHECKED)
            ones = sparse.csr_array((roots, bins, starts), (len(rows), len(mean)))
            total += (ones.T @ ones).toarray()
        cross = np.outer(self.expect(weights), mean)
        return total - cross - cross.T + weights.sum() * np.outer(mean, mean)

    def deviations(self, weights: NDArray, count: int, rng: np.random.Generator) -> NDArray:
        """How far the shares of ``count`` surveys drawn from the weighted mocks lie from their mean."""
        cumulative = np.cumsum(weights)
        draws = (np.sort(rng.random(self._size)) * cumulative[-1] for _ in range(count))
        shares = [self._shares(self._mocks[np.searchsorted(cumulative, one)]) for one in draws]
        return self._shrink * (np.array(shares) - self.expect(weights))


def _columns(mocks: NDArray) -> Iterator[NDArray]:
    for name in CHECKED:
        values = mocks[name][:: 1 + len(mocks) // 100_000]
        yield values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)


def check(
    targets: NDArray, mocks: NDArray, weights: NDArray, changes: Iterable[NDArray], rng: np.random.Generator
) -> Check:
    """How often would a survey drawn from the weighted mocks differ from them more than ``targets`` do?

    The difference is a chi-square over quantile bins of all of `CHECKED`, with the full covariance of the
    survey and of the finite set of mocks. Fitting makes a sample look better than chance, so the
    directions that the fit could move in, given as ``changes`` to the weights, do not count.
    """
    n, bins = len(targets), int(np.clip(len(targets) // _PER_BIN, *_BINS))
    binning = _Binning([quantile_edges(column, bins) for column in _columns(mocks)], targets, mocks)
    expected = binning.expect(weights)
    of_mocks = binning.scatter(weights**2, expected)
    # Half a count's grace keeps a nearly empty bin from deciding the test.
    noise = binning.scatter(weights, expected) / n + of_mocks + np.eye(len(expected)) * 0.5 / n**2
    free = np.reshape([binning.expect(change) for change in changes], (-1, len(expected)))
    theirs = binning.deviations(weights, _SURVEYS, rng)
    theirs += rng.multivariate_normal(0 * expected, of_mocks, _SURVEYS, method="eigh", check_valid="ignore")
    deviations = np.vstack([binning.observed - expected, theirs])
    together = np.sum(deviations * np.linalg.solve(noise + free.T @ free, deviations.T).T, axis=1)
    # A covariance taken from the mocks flatters surveys drawn from them (Hartlap et al. 2007).
    together[0] *= max(1 - together[1:].mean() / effective_size(weights), 0.5)
    each = np.add.reduceat(deviations**2 / np.diag(noise), binning.starts[:-1], axis=1)
    p_values = np.mean(each >= each[0], axis=0)
    by_name = {CHECKED[i]: float(p_values[i]) for i in np.lexsort([-each[0], p_values])}
    failing = [name for name, p_value in by_name.items() if p_value < _AT_FAULT] or list(by_name)[:1]
    adequate = (p_value := float(np.mean(together >= together[0]))) >= LEVEL
    return Check(p_value, adequate, [] if adequate else failing, by_name)


def check_fit(likelihood: BankLikelihood, rng: np.random.Generator) -> Check:
    """`check` at the best fit. It does not depend on the sampler."""
    parameters, mocks = likelihood.parameters, likelihood.mocks
    priors, weights = parameters.priors, likelihood.weights(likelihood.centre)

    def changes() -> Iterator[NDArray]:
        for theta in priors.values(likelihood.centre_scores + _STEP * np.eye(len(priors))):
            yield (likelihood.weights(parameters.named(theta)) - weights) * (_PRIOR_WIDTHS / _STEP)
        # Magnitudes and redshifts are copied from the targets, which is as good as fitting them.
        magnitudes = mocks.targets["magnitude"] - weights @ mocks.targets["magnitude"]
        for values in (magnitudes, magnitudes**2, np.log1p(mocks.redshifts)):
            yield weights * (values - weights @ values)

    return check(likelihood.observed.targets, mocks.targets, weights, changes(), rng)


def _even_edges(values: NDArray) -> NDArray:
    low, high = np.quantile(values, [0.005, 0.985]).astype(float)
    if np.array_equal(values, np.rint(values)) and high - low < 3 * _PLOTTED_BINS:
        return np.arange(low - 0.5, high + 1.0)
    return np.linspace(low, high, _PLOTTED_BINS + 1)


def histograms(
    targets: NDArray, mocks: NDArray, weights: Iterable[NDArray], rng: np.random.Generator
) -> Table:
    """Each statistic's counts, observed and in surveys drawn with each set of ``weights``."""
    edges = [_even_edges(column) for column in _columns(mocks)]
    binning = _Binning([its_edges[1:-1] for its_edges in edges], targets, mocks)
    predicted = np.vstack([binning.expect(one) + binning.deviations(one, 20, rng) for one in weights])
    predicted, observed = np.maximum(len(targets) * predicted, 0), np.rint(len(targets) * binning.observed)
    tables = []
    for name, its_edges, first in zip(CHECKED, edges, binning.starts, strict=False):
        bins = slice(first, first + len(its_edges) - 1)
        low, high = np.quantile(predicted[:, bins], [0.025, 0.975], axis=0)
        columns = {"low": its_edges[:-1], "high": its_edges[1:], "observed": observed[bins].astype(int)}
        bands = {"predicted": predicted[:, bins].mean(axis=0), "lo95": low, "hi95": high}
        tables.append(Table({"statistic": [name] * len(low), **columns, **bands}))
    table = vstack(tables)
    table.meta["note"] = "The first and last bin of each statistic include the values beyond them."
    return table
