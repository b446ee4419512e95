"""Simulation-based calibration: where the truth falls in many posteriors (Talts et al. 2018)."""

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


def assess(placings: NDArray) -> dict[str, float]:
    """Coverage and bias of one quantity, from its `PLACING` in each fit, shape (fits, 4).

    Ranks are uniform if the posteriors are right, which ``rank_p_value`` tests (Kolmogorov-Smirnov).
    """
    truth, median, sigma, ranks = placings.T
    found, errors = {}, median - truth
    for level in LEVELS:
        found[f"coverage{level}"] = np.mean(np.abs(ranks - 0.5) <= level / 200)
        found[f"coverage{level}_error"] = np.sqrt(level * (100 - level) / len(ranks)) / 100
    found["bias"], found["bias_error"] = errors.mean(), errors.std(ddof=1) / np.sqrt(len(errors))
    found["typical_sigma"], found["rank_p_value"] = np.median(sigma), stats.kstest(ranks, "uniform").pvalue
    return {name: float(value) for name, value in found.items()}
