"""Whether small, faint galaxies are labelled as large, bright ones are (Freeman et al. 2013, section 5.1)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.stats import norm
from statsmodels.genmod.families import Binomial
from statsmodels.genmod.generalized_linear_model import GLM

from ..density.reduction import NormalScores
from .schema import Consistency

GROUPS = ("small and faint", "large and bright")
VERDICTS = ("against", "split", "in favour")
QUANTILES = {"lo95": 0.025, "lower": 0.25, "median": 0.5, "upper": 0.75, "hi95": 0.975}
_FEWEST = 10


def check_labels(columns: NDArray, fractions: NDArray, given: Consistency) -> dict[str, Any] | None:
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
    log_odds, error = fit.params[0], fit.bse[0]
    if not 0 < error < 100:  # the statistic alone separates the groups, or the votes
        return None
    return {
        "size_cut": size_cut,
        "signal_cut": signal_cut,
        "groups": {
            name: _describe(statistic[group], fractions[group])
            for name, group in zip(GROUPS, (low, high), strict=True)
        },
        "odds_ratio": {
            name: float(np.exp(log_odds + sigmas * error))
            for name, sigmas in {"value": 0, "lo95": -1.96, "hi95": 1.96}.items()
        },
        "p_value": float(2 * norm.sf(abs(log_odds / error))),
    }


def _describe(statistic: NDArray, fractions: NDArray) -> dict[str, Any]:
    verdicts = np.sign(np.round(fractions - 0.5, 9)) + 1
    boxes = {
        name: {"n": len(values), **{key: float(np.quantile(values, q)) for key, q in QUANTILES.items()}}
        for i, name in enumerate(VERDICTS)
        if len(values := statistic[verdicts == i])
    }
    return {"n": len(fractions), "mean_vote": float(fractions.mean()), "statistic": boxes}
