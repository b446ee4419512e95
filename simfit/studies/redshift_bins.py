"""Means in redshift bins for galaxies with uncertain redshifts (Freeman et al. 2013, section 4.5), and their slope."""

import math
from typing import NamedTuple, Self

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray
from scipy import special, stats
from statsmodels.regression.linear_model import WLS

FEWEST = 5
"""Galaxies' worth of weight below which a bin is left out."""


class Shares(NamedTuple):
    """Each galaxy's probability of lying in each bin, and that times its mean redshift there."""

    edges: NDArray
    weights: NDArray
    moments: NDArray

    @classmethod
    def of(cls, mean: NDArray, sigma: NDArray, edges: NDArray) -> Self:
        """For normal distributions. With no width, a galaxy on an edge is in the bin above, or in the last."""
        exact = sigma[:, None] == 0
        scores = np.clip((edges - mean[:, None]) / np.where(exact, 1.0, sigma[:, None]), -40, 40)
        below = mean[:, None] < np.append(edges[:-1], np.nextafter(edges[-1], np.inf))
        weights = np.diff(np.where(exact, below, special.ndtr(scores)))
        return cls(edges, weights, mean[:, None] * weights - sigma[:, None] * np.diff(stats.norm.pdf(scores)))


class Slope(NamedTuple):
    slope: float = math.nan
    slope_error: float = math.nan
    intercept: float = math.nan
    p_value: float = math.nan


def binned_trend(values: NDArray, shares: Shares) -> tuple[Table, Slope]:
    """Each bin's weighted mean and its standard error, and the line through them, for the values that are finite.

    The regression weights each bin by the galaxies in it. A galaxy's shares of several bins are one
    observation, so the slope's error is clustered by galaxy.
    """
    known = np.isfinite(values)
    kept = np.flatnonzero(shares.weights[known].sum(axis=0) >= FEWEST)
    values, weights = values[known], shares.weights[known][:, kept]
    totals, squares = weights.sum(axis=0), np.sum(weights**2, axis=0)
    means, redshifts = values @ weights / totals, shares.moments[known][:, kept].sum(axis=0) / totals
    errors = np.sqrt(np.sum((weights * (values[:, None] - means)) ** 2, axis=0) / (totals**2 - squares))
    bins = Table(
        [shares.edges[kept], shares.edges[kept + 1], redshifts, totals, means, errors],
        names=("low", "high", "redshift", "n", "mean", "error"),
    )
    galaxy, place = np.nonzero(weights > 1e-9)
    if len(kept) < 2 or not np.ptp(values[galaxy]):
        return bins, Slope()
    design = np.vander(redshifts[place], 2, increasing=True)
    fit = WLS(values[galaxy], design, weights[galaxy, place]).fit(
        cov_type="cluster", cov_kwds={"groups": galaxy}, use_t=True
    )
    return bins, Slope(*map(float, (fit.params[1], fit.bse[1], fit.params[0], fit.pvalues[1])))
