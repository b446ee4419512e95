"""Classes from votes, the class threshold, and the measures of Freeman et al. (2013, sections 3.2 and 3.3)."""

import math
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter1d

MEASURES = {
    "sensitivity": "Sensitivity",
    "specificity": "Specificity",
    "risk": "Risk",
    "total_error": "Total error",
    "ppv": "PPV",
    "npv": "NPV",
}
CUTS = np.linspace(0.0, 1.0, 1001)
_WIDTH = 0.05  # of the smoothing, as in the paper


def majority(fractions: NDArray, rng: np.random.Generator) -> NDArray:
    """1 where most votes are in favour, else 0. Ties are broken at random."""
    tied = np.abs(fractions - 0.5) < 1e-9
    return np.where(tied, rng.random(len(fractions)) < 0.5, fractions > 0.5).astype(int)


def folds(values: NDArray, count: int, rng: np.random.Generator | np.random.RandomState) -> NDArray:
    """A random fold for each row. Rows are dealt in order of their values, so that the folds are alike."""
    order, dealt = rng.permutation(len(values)), np.empty(len(values), int)
    dealt[order[np.argsort(values[order], kind="stable")]] = np.arange(len(values)) % count
    return dealt


def halves(classes: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Rows for training, in random order, and rows for testing. Each has half of each class."""
    training = folds(classes, 2, rng) == 0
    return rng.permutation(np.flatnonzero(training)), np.flatnonzero(~training)


def risk_curve(scores: NDArray, classes: NDArray) -> NDArray:
    """The risk of calling scores above each of `CUTS` class 1, smoothed by a Gaussian of width 0.05.

    Beyond 0 and 1 every galaxy falls in one class, so the risk there is 1.
    """
    missed, rejected = (
        np.searchsorted(np.sort(scores[classes == which]), CUTS, side="right") / np.sum(classes == which)
        for which in (1, 0)
    )
    return gaussian_filter1d(missed + 1 - rejected, _WIDTH / CUTS[1], mode="constant", cval=1.0)


def best_threshold(scores: NDArray, classes: NDArray) -> float:
    return float(CUTS[np.argmin(risk_curve(scores, classes))])


def confusion(classes: NDArray, calls: NDArray, count: int = 2) -> NDArray:
    """Galaxies by voted class (rows) and by predicted class (columns)."""
    return np.bincount(classes * count + calls, minlength=count**2).reshape(count, count)


def measures(matrix: NDArray) -> NDArray:
    """`MEASURES` of a confusion matrix; NaN for a share of nothing.

    The risk is the false-negative rate plus the false-positive rate, so guessing gives 1.
    """
    (tn, fp), (fn, tp) = matrix.astype(float)
    with np.errstate(invalid="ignore"):
        sensitivity, specificity = tp / (tp + fn), tn / (tn + fp)
        error, ppv, npv = (fp + fn) / matrix.sum(), tp / (tp + fp), tn / (tn + fn)
    return np.array([sensitivity, specificity, 2 - sensitivity - specificity, error, ppv, npv])


def risk(classes: NDArray, calls: NDArray) -> float:
    return float(measures(confusion(classes, calls))[list(MEASURES).index("risk")])


class Spread(NamedTuple):
    """The mean over splits, the scatter between them, and the mean's standard error."""

    mean: float
    sd: float = math.nan
    se: float = math.nan

    @classmethod
    def of(cls, values: NDArray) -> Self:
        """NaN is left out."""
        if len(values := values[np.isfinite(values)]) < 2:
            return cls(values[0] if len(values) else math.nan)
        return cls(values.mean(), values.std(ddof=1), values.std(ddof=1) / len(values) ** 0.5)

    def text(self, error: str = "sd") -> str:
        return (
            "undefined"
            if math.isnan(self.mean)
            else f"{self.mean:.3f} ± {getattr(self, error):.3f}".removesuffix(" ± nan")
        )
