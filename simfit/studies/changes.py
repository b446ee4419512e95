"""How a change in a statistic depends on another quantity: trimmed means in bins, their tests, and a limit."""

import itertools
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats
from statsmodels.regression.linear_model import WLS

_TRIM, _BINS, _PER_BIN = 0.05, 5, 5
_LIMIT_BINS, _PER_LIMIT_BIN = 15, 30
FEWEST, FEWEST_FOR_LIMIT = _BINS * _PER_BIN, 2 * _PER_LIMIT_BIN

BIN = np.dtype(
    [("low", "f8"), ("high", "f8"), ("median", "f8"), ("n", "i8"), ("mean", "f8"), ("error", "f8")]
)


def trimmed_mean(values: NDArray) -> tuple[float, float]:
    """The mean without 5% at each end, and its standard error from the winsorised values (Tukey and McLaughlin)."""
    n, cut = len(values), int(_TRIM * len(values))
    kept = np.sort(values)[cut : n - cut]
    if len(kept) < 2:
        return float(kept[0]) if n else math.nan, math.nan
    squares = n * np.clip(values, kept[0], kept[-1]).var()
    return float(kept.mean()), math.sqrt(squares / (len(kept) * (len(kept) - 1)))


def quantiles(x: NDArray, chosen: NDArray, bins: int = _BINS) -> list[NDArray]:
    """The chosen rows in groups of equal size, by rising x; none if they are too few."""
    rows = np.flatnonzero(chosen & np.isfinite(x))
    return (
        np.array_split(rows[np.argsort(x[rows], kind="stable")], bins) if len(rows) >= _PER_BIN * bins else []
    )


def binned(x: NDArray, change: NDArray, bins: int = _BINS) -> NDArray:
    """A `BIN` for each of the `quantiles` of x."""
    groups = quantiles(x, np.isfinite(change), bins)
    return np.array(
        [(*x[rows[[0, -1]]], np.median(x[rows]), len(rows), *trimmed_mean(change[rows])) for rows in groups],
        BIN,
    )


class SlopeAndOffset(NamedTuple):
    """The slope of the bins' means, and the constant that fits them best, each tested against zero."""

    slope: float = math.nan
    slope_error: float = math.nan
    slope_p_value: float = math.nan
    offset: float = math.nan
    offset_error: float = math.nan
    offset_p_value: float = math.nan


def regress(bins: NDArray) -> SlopeAndOffset:
    """Weighted least squares with the bins' own errors, whose degrees of freedom the t tests use."""
    errors = bins["error"]
    if not (errors > 0).any() or not np.ptp(bins["median"]):
        return SlopeAndOffset()
    # A bin whose galaxies all share one value, such as M = 0, is not known infinitely well.
    weights = np.where(errors > 0, errors, errors[errors > 0].min()) ** -2.0

    def last_term(terms: int) -> tuple[float, float, float]:
        design = np.vander(bins["median"], terms, increasing=True)
        fit = WLS(bins["mean"], design, weights).fit(cov_type="fixed scale")
        value, error = float(fit.params[-1]), float(fit.bse[-1])
        return value, error, float(2 * stats.t.sf(abs(value) / error, bins["n"].min() - 1))

    return SlopeAndOffset(*last_term(2), *last_term(1))


class Limit(NamedTuple):
    """The range of x in which a statistic is reliable, which is open where an end is NaN.

    ``verdict`` is ``"reliable"`` if there is such a range, ``"never"`` if not, and ``"unknown"`` for too few
    galaxies. ``lowest`` is the middle of the lowest bin, below which nothing was tested.
    """

    verdict: str
    low: float = math.nan
    high: float = math.nan
    lowest: float = math.nan


def limit(x: NDArray, change: NDArray, tolerance: float) -> Limit:
    """The longest run of quantile bins in which the trimmed mean change stays within the tolerance.

    A bin counts against the statistic only if its mean is also two standard errors from zero.
    """
    count = min(int(np.sum(np.isfinite(x) & np.isfinite(change))) // _PER_LIMIT_BIN, _LIMIT_BINS)
    if count < 2:
        return Limit("unknown")
    bins = binned(x, change, count)
    middles, excess = bins["median"], np.abs(bins["mean"]) - np.maximum(tolerance, 2 * bins["error"])
    if (excess > 0).all():
        return Limit("never", lowest=float(middles[0]))
    runs = itertools.pairwise([-1, *np.flatnonzero(excess > 0), count])
    below, above = max(runs, key=lambda run: (run[1] - run[0], run[1]))

    def crossing(good: int, bad: int) -> float:
        return (
            float(np.interp(0, excess[[good, bad]], middles[[good, bad]])) if 0 <= bad < count else math.nan
        )

    return Limit("reliable", crossing(below + 1, below), crossing(above - 1, above), float(middles[0]))


def strictest(limits: Sequence[Limit]) -> Limit:
    """The range that all of ``limits`` allow."""
    if not (known := [one for one in limits if one.verdict != "unknown"]):
        return Limit("unknown")
    _, lows, highs, lowest = zip(*known, strict=True)
    low, high = float(np.fmax.reduce(lows)), float(np.fmin.reduce(highs))
    if low >= high or any(one.verdict == "never" for one in known):
        return Limit("never", lowest=min(lowest))
    return Limit("reliable", low, high, min(lowest))
