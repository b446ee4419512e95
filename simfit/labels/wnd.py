"""Classifiers for image features, as scikit-learn estimators: Wndchrm's, and the default."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import cholesky, solve_triangular
from scipy.spatial.distance import cdist
from scipy.special import log_softmax, logsumexp
from sklearn.base import BaseEstimator, ClassifierMixin, TransformerMixin
from sklearn.feature_selection import SelectorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.utils import gen_batches
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from ..errors import InputError
from .wndchrm.bank import NAMES

_FLOATS = [np.float64, np.float32]
_FLOOR = 1e-3  # of a feature's whole variance
_SCALED_ON, _BLOCK = 4000, 2000  # rows


def fisher_scores(X: NDArray, y: NDArray) -> NDArray:
    """[sum_c (mean_c - mean)^2 / (C - 1)] / [sum_c variance_c / C] for each column, over the C classes.

    A constant column scores 0. The divisor is at least a thousandth of the column's variance, so that one that
    happens to be constant within each class cannot outweigh all the rest.
    """
    classes, scores = np.unique(y), np.zeros(X.shape[1])
    for columns in gen_batches(X.shape[1], 256):  # to bound memory
        values = X[:, columns].astype(float)
        values -= values.min(axis=0)
        parts = [values[y == label] for label in classes]
        between = sum((part.mean(axis=0) - values.mean(axis=0)) ** 2 for part in parts) / max(
            len(parts) - 1, 1
        )
        within = sum(part.var(axis=0, ddof=int(len(part) > 1)) for part in parts) / len(parts)
        within = np.maximum(within, _FLOOR * values.var(axis=0))
        np.divide(between, within, out=scores[columns], where=within > 0)
    return scores


class FisherSelector(SelectorMixin, BaseEstimator):
    """Keep the ``fraction`` of the features, and at least one, with the highest `fisher_scores`.

    Attributes
    ----------
    scores_
        Every feature's score.
    """

    def __init__(self, fraction: float = 0.05) -> None:
        self.fraction = fraction

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if not 0 < self.fraction <= 1:
            raise InputError(f"fraction must be above 0 and at most 1, not {self.fraction}")
        values, labels = validate_data(self, X, y, dtype=_FLOATS)
        check_classification_targets(labels)
        self.scores_ = fisher_scores(values, labels)
        return self

    def _get_support_mask(self) -> NDArray:
        check_is_fitted(self)
        kept = np.zeros(len(self.scores_), bool)
        kept[np.argsort(-self.scores_, kind="stable")[: max(round(self.fraction * len(kept)), 1)]] = True
        return kept

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = True
        return tags


class WNDClassifier(ClassifierMixin, BaseEstimator):
    """Weighted neighbour distances (Kuminski et al. 2014, equation 1), computed in logarithms.

    Features are scaled to the training range and clipped to it. With W their `fisher_scores`, the similarity
    of x to a class is the mean over the class's samples t of [sum_f W_f^2 (x_f - t_f)^2]^-power. Probabilities
    are similarities over their sum: classes have equal priors, and nothing is calibrated. An exact match decides.

    Attributes
    ----------
    low_, high_, weights_
        Each feature's training range, and its score over that range.
    samples_, labels_
        The weighted training samples, and their places in ``classes_``.
    """

    def __init__(self, power: float = 5.0) -> None:
        self.power = power

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        if not self.power > 0:
            raise InputError(f"power must be positive, not {self.power}")
        values, labels = validate_data(self, X, y, dtype=float)
        check_classification_targets(labels)
        self.classes_, self.labels_ = np.unique(labels, return_inverse=True)
        self.low_, self.high_ = values.min(axis=0), values.max(axis=0)
        self.weights_ = fisher_scores(values, labels) / np.where(
            self.high_ > self.low_, self.high_ - self.low_, 1
        )
        self.samples_ = self._weighted(values)
        return self

    def _weighted(self, values: NDArray) -> NDArray:
        return (values.clip(self.low_, self.high_) - self.low_) * self.weights_

    def predict_log_proba(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        values = self._weighted(validate_data(self, X, dtype=float, reset=False))
        closest = 1e-20 * (np.sum(self._weighted(self.high_) ** 2) or 1.0)  # keeps an exact match finite
        similarities = np.empty((len(values), len(self.classes_)))
        for label in range(len(self.classes_)):
            samples = self.samples_[self.labels_ == label]
            for rows in gen_batches(len(values), max(2**22 // len(samples), 1)):
                squares = np.maximum(cdist(values[rows], samples, "sqeuclidean"), closest)
                similarities[rows, label] = logsumexp(-self.power * np.log(squares), axis=1) - np.log(
                    len(samples)
                )
        return log_softmax(similarities, axis=1)

    def predict_proba(self, X: ArrayLike) -> NDArray:
        return np.exp(self.predict_log_proba(X))

    def predict(self, X: ArrayLike) -> NDArray:
        best = self.predict_log_proba(X).argmax(axis=1)
        return self.classes_[best]


def wndchrm_classifier(fraction: float = 0.05) -> Pipeline:
    """The method of Kuminski et al. (2014)."""
    return make_pipeline(FisherSelector(fraction), WNDClassifier())


class SoftScaler(TransformerMixin, BaseEstimator):
    """Squashes each column's tails with tanh, then scales the columns so that their variances sum to 1.

    Where other columns follow the first ``leading``, those get only ``share`` of the sum between them.
    """

    def __init__(self, leading: int = 0, share: float = 0.15) -> None:
        self.leading, self.share = leading, share

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        values = _some(validate_data(self, X, dtype=_FLOATS), _SCALED_ON).astype(float)
        ranks = np.rint(np.multiply([0, 0.16, 0.5, 0.84, 1], len(values) - 1)).astype(int)
        least, low, self.middles_, high, most = np.sort(values, axis=0)[ranks]
        self.widths_ = np.select([high > low, most > least], [high - low, 2 * values.std(axis=0)], np.inf)
        self.scales_ = np.ones(values.shape[1])
        spreads = self._scaled(values).std(axis=0)
        shares, split = np.full(len(spreads), 1 / len(spreads)), self.leading
        if 0 < split < len(spreads):
            shares[:split], shares[split:] = self.share / split, (1 - self.share) / (len(spreads) - split)
        self.scales_ = np.sqrt(shares) / np.where(spreads > 0, spreads, np.inf)
        return self

    def _scaled(self, values: NDArray) -> NDArray:
        out = np.empty(values.shape, values.dtype)
        for rows in gen_batches(len(values), _BLOCK):
            out[rows] = np.tanh((values[rows] - self.middles_) / self.widths_) * self.scales_
        return out

    def transform(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        return self._scaled(validate_data(self, X, dtype=_FLOATS, reset=False))


class KernelMap(TransformerMixin, BaseEstimator):
    """Nystroem's map for the kernel exp(-gamma |x - t|^2), on all the training samples or ``size`` of them.

    A linear model after it is a kernel machine whose cost grows only in proportion to the samples.
    """

    def __init__(self, gamma: float = 0.3, size: int = 2000) -> None:
        self.gamma, self.size = gamma, size

    def fit(self, X: ArrayLike, y: Any = None) -> Self:
        self.centres_ = _some(validate_data(self, X, dtype=_FLOATS), self.size)
        kernel = self._kernel(self.centres_)
        self.root_ = cholesky(kernel + 1e-6 * np.eye(len(kernel)), lower=True)  # the samples may repeat
        return self

    def _kernel(self, values: NDArray) -> NDArray:
        return rbf_kernel(values.astype(float), self.centres_.astype(float), self.gamma)

    def transform(self, X: ArrayLike) -> NDArray:
        check_is_fitted(self)
        values = validate_data(self, X, dtype=_FLOATS, reset=False)
        out = np.empty((len(values), len(self.centres_)))
        for rows in gen_batches(len(values), _BLOCK):
            out[rows] = solve_triangular(self.root_, self._kernel(values[rows]).T, lower=True).T
        return out


def _some(values: NDArray, count: int) -> NDArray:
    """At most ``count`` rows, the same ones each time."""
    return values[np.sort(np.random.default_rng(0).permutation(len(values))[:count])]


def image_classifier() -> Pipeline:
    """The default for image features: kernel logistic regression, which leans on the polar family after the bank."""
    return make_pipeline(SoftScaler(len(NAMES)), KernelMap(), LogisticRegression(alpha=1 / 30, max_iter=1000))
