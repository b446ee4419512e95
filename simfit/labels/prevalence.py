"""The share of a class in a sample, corrected for the classifier's errors."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inference.posterior import interval

_DRAWS = 100_000


def corrected_fraction(calls: NDArray, matrix: NDArray) -> dict[str, Any]:
    """The share of ``calls`` that are 1, and the share of galaxies that annotators would put in class 1.

    The second is (flagged + specificity - 1) / (sensitivity + specificity - 1), held within 0 and 1.
    Its interval comes from the Jeffreys posteriors of all three shares, with ``matrix`` the confusion
    matrix of held-out galaxies. It is None for a classifier that may be no better than guessing.
    """
    rng, ((tn, fp), (fn, tp)) = np.random.default_rng(0), matrix
    flagged, hits, false_alarms = (
        rng.beta(yes + 0.5, no + 0.5, _DRAWS)
        for yes, no in ((calls.sum(), len(calls) - calls.sum()), (tp, fn), (fp, tn))
    )
    skill = hits - false_alarms
    corrected = interval(np.clip((flagged - false_alarms) / np.maximum(skill, 1e-9), 0, 1))
    return {
        "n": len(calls),
        "flagged": float(calls.mean()),
        "corrected": corrected if np.quantile(skill, 0.001) > 0 else None,
    }


def in_words(name: str, fraction: dict[str, Any]) -> str:
    start = f"{name}: {fraction['flagged']:.3f} of {fraction['n']:,} galaxies are flagged"
    if not (found := fraction["corrected"]):
        return f"{start}; the classifier is too near chance for that share to be corrected."
    return (
        f"{start}; corrected for the classifier's errors the fraction is {found['median']:.3f} "
        f"(68%: {found['lo68']:.3f} to {found['hi68']:.3f})."
    )
