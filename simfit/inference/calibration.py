"""Simulation-based calibration: where the truth falls in many posteriors (Talts et al. 2018)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

LEVELS = (68, 95)
PLACING = ("truth", "median", "sigma", "rank")


def place(truths: NDArray, draws: NDArray) -> NDArray:
    """`PLACING` for each column of ``draws``, shape (columns, 4). The rank is the share of draws below."""
    low, median, high = np.quantile(draws, [0.16, 0.5, 0.84], axis=0)
    ranks = np.mean(draws < truths, axis=0) + 0.5 * np.mean(draws == truths, axis=0)
    return np.column_stack([truths, median, 0.5 * (high - low), ranks])


class Coverage(NamedTuple):
    """How often one quantity's intervals hold the truth, with the errors that chance gives, and its bias.

    Ranks are uniform if the posteriors are right, which ``rank_p_value`` tests (Kolmogorov-Smirnov).
    """

    coverage68: float
    coverage68_error: float
    coverage95: float
    coverage95_error: float
    bias: float
    bias_error: float
    typical_sigma: float
    rank_p_value: float

    def at(self, level: int) -> tuple[float, float]:
        return getattr(self, f"coverage{level}"), getattr(self, f"coverage{level}_error")


def assess(placings: NDArray) -> Coverage:
    """From a quantity's `PLACING` in each fit, shape (fits, 4)."""
    (truth, median, sigma, ranks), held = placings.T, []
    for level in np.divide(LEVELS, 100):
        held += [np.mean(np.abs(ranks - 0.5) <= level / 2), np.sqrt(level * (1 - level) / len(ranks))]
    errors, uniform = median - truth, stats.kstest(ranks, "uniform").pvalue
    return Coverage._make([*held, errors.mean(), stats.sem(errors), np.median(sigma), uniform])
