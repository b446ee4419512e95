"""The share of a class in a sample, corrected for the classifier's errors."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inference.posterior import Estimate

_DRAWS = 100_000
_DOUBT = 0.001  # chance of being no better than guessing, from which no share is corrected


class Prevalence(NamedTuple):
    """Of ``n`` galaxies, the share that is ``flagged``, and the share that annotators would put in that class."""

    n: int
    flagged: float
    corrected: Estimate | None

    def in_words(self, name: str) -> str:
        start = f"{name}: {self.flagged:.3f} of {self.n:,} galaxies are flagged"
        if not self.corrected:
            return f"{start}; the classifier is too near chance for that share to be corrected."
        return "{}; corrected for the classifier's errors the fraction is {} (68%: {}).".format(
            start, *self.corrected.cells()
        )


def corrected_fraction(calls: NDArray, matrix: NDArray) -> Prevalence:
    """For the ``calls`` that are 1.

    The corrected share is (flagged + specificity - 1) / (sensitivity + specificity - 1), held within 0 and 1.
    Its interval comes from the Jeffreys posteriors of all three shares, with ``matrix`` the confusion
    matrix of held-out galaxies. It is None for a classifier that may be no better than guessing.
    """
    rng, ((tn, fp), (fn, tp)) = np.random.default_rng(0), matrix
    flagged, hits, false_alarms = (
        rng.beta(yes + 0.5, no + 0.5, _DRAWS)
        for yes, no in ((calls.sum(), len(calls) - calls.sum()), (tp, fn), (fp, tn))
    )
    skill = hits - false_alarms
    corrected = Estimate.of(np.clip((flagged - false_alarms) / np.maximum(skill, 1e-9), 0, 1))
    return Prevalence(len(calls), float(calls.mean()), corrected if np.quantile(skill, _DOUBT) > 0 else None)
