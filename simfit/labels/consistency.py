"""Whether small, faint galaxies are labelled as large, bright ones are (Freeman et al. 2013, section 5.1)."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from ..density.reduction import NormalScores
from .schema import Consistency

GROUPS = ("small and faint", "large and bright")
VERDICTS = ("against", "split", "in favour")
QUANTILES = {"lo95": 0.025, "lower": 0.25, "median": 0.5, "upper": 0.75, "hi95": 0.975}
_FEWEST = 10


class Group(NamedTuple):
    """``statistic`` has, for each verdict, the number of galaxies and the statistic's `QUANTILES` among them."""

    n: int
    mean_vote: float
    statistic: dict[str, dict[str, float]]


class LabelCheck(NamedTuple):
    size_cut: float
    signal_cut: float
    groups: dict[str, Group]
    odds_ratio: dict[str, float]
    p_value: float


def check_labels(columns: NDArray, fractions: NDArray, given: Consistency) -> LabelCheck | None:
    """Compare the votes of the two groups; None if either is too small, or unanimous.

    ``columns`` has each galaxy's statistic, size and signal-to-noise. The paper compares box plots by eye.
    Here the votes are also regressed on the statistic and the group, which gives the odds of a vote in favour
    for a small, faint galaxy over those for a large, bright one with the same statistic.
    """
    known = np.isfinite(columns).all(axis=1)
    if known.sum() < 2 * _FEWEST:
        return None
    (statistic, size, signal), fractions = columns[known].T, fractions[known]
    size_cut = float(np.median(size)) if given.size_cut is None else given.size_cut
    signal_cut = float(np.median(signal)) if given.signal_cut is None else given.signal_cut
    low, high = (size <= size_cut) & (signal <= signal_cut), (size > size_cut) & (signal > signal_cut)
    if any(group.sum() < _FEWEST or not np.ptp(fractions[group]) for group in (low, high)):
        return None
    either = low | high
    scores = NormalScores().fit_transform(statistic[either, None])
    design = np.column_stack([low[either], np.ones(either.sum()), *scores.T[np.ptp(scores, axis=0) > 0]])
    fit = GLM(fractions[either], design, family=Binomial()).fit(cov_type="HC0")
    if not 0 < fit.bse[0] < 100:  # the statistic alone separates the groups, or the votes
        return None
    groups = {
        name: _describe(statistic[its], fractions[its]) for name, its in zip(GROUPS, (low, high), strict=True)
    }
    odds = dict(zip(("value", "lo95", "hi95"), np.exp([fit.params[0], *fit.conf_int()[0]]), strict=True))
    return LabelCheck(size_cut, signal_cut, groups, odds, fit.pvalues[0])


def _describe(statistic: NDArray, fractions: NDArray) -> Group:
    verdicts = np.sign(np.round(fractions - 0.5, 9)) + 1
    boxes = {
        name: {"n": len(values), **{key: float(np.quantile(values, q)) for key, q in QUANTILES.items()}}
        for i, name in enumerate(VERDICTS)
        if len(values := statistic[verdicts == i])
    }
    return Group(len(fractions), fractions.mean(), boxes)
