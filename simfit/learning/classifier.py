"""Any scikit-learn estimator as a classifier of galaxies, with a threshold and calibrated probabilities."""

from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, clone, is_classifier
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.multiclass import check_classification_targets

from .base import TakesNaN
from .scores import best_threshold, confusion, folds
from .trees import Forest

_FOLDS = 5
_CLIPPED = 0.02  # added to a regressor's scores, which pile up at 0 and 1 where they were clipped


def means(x: NDArray) -> NDArray:
    """Each column's mean without its NaN; 0 if it has nothing else."""
    known = ~np.isnan(x)
    return (np.sum(x, axis=0, where=known, dtype=float) / np.maximum(known.sum(axis=0), 1)).astype(x.dtype)


def filled(x: NDArray, fill: NDArray | None) -> NDArray:
    return x if fill is None or not np.isnan(x).any() else np.where(np.isnan(x), fill, x)


class Scorer(BaseEstimator):
    """Gives a galaxy a score for each class: a classifier's probability, or a regressor's vote fraction.

    ``classes`` count from 0, and ``fractions`` has a column for each.
    """

    def __init__(self, estimator: Any) -> None:
        self.estimator = estimator

    def fit(self, x: NDArray, classes: NDArray, fractions: NDArray) -> Self:
        self.fill_ = None if get_tags(self.estimator).input_tags.allow_nan else means(x)
        x = filled(x, self.fill_)
        if is_classifier(self.estimator):
            targets = [classes]
        else:  # of two fractions, one settles the other
            targets = list(fractions.T[1:] if fractions.shape[1] == 2 else fractions.T)
        self.fitted_ = [clone(self.estimator).fit(x, target) for target in targets]
        return self

    def scores(self, x: NDArray) -> NDArray:
        x = filled(x, self.fill_)
        if is_classifier(self.estimator):
            return self.fitted_[0].predict_proba(x)
        return _as_scores([one.predict(x) for one in self.fitted_])

    def held_out(self, x: NDArray, classes: NDArray, fractions: NDArray, rng: Any) -> NDArray:
        """Scores of the training rows by fits that did not see them: out of bag, or cross-validated."""
        if hasattr(self.fitted_[0], "oob_prediction_"):
            return _as_scores([one.oob_prediction_ for one in self.fitted_])
        scores, fold = np.empty(fractions.shape), folds(classes, _FOLDS, rng)
        for out in (fold == i for i in np.unique(fold)):
            scores[out] = clone(self).fit(x[~out], classes[~out], fractions[~out]).scores(x[out])
        return scores

    def importances(self) -> NDArray | None:
        """How much each column counts, for trees and for linear regressions."""
        first = self.fitted_[0]
        if is_classifier(first):
            return None
        return (
            np.abs(first.coef_) if hasattr(first, "coef_") else getattr(first, "feature_importances_", None)
        )


def _as_scores(predictions: list[NDArray]) -> NDArray:
    columns = [1 - predictions[0], *predictions] if len(predictions) == 1 else predictions
    return np.clip(np.column_stack(columns), 0, 1)


class VoteClassifier(ClassifierMixin, TakesNaN):
    """An estimator whose threshold and probabilities are set on held-out scores of its training galaxies.

    Parameters
    ----------
    estimator
        A regressor or a classifier; by default the paper's `Forest`.
    least_risk
        Between two classes, cut the scores where the smoothed risk is least, so that a rare class counts
        as much as a common one. Otherwise the most probable class is predicted.

    Attributes
    ----------
    threshold_
        The cut, or None.
    held_out_
        The training galaxies' held-out scores, shape (n, classes).
    confusion_
        The confusion matrix of those scores.
    """

    def __init__(self, estimator: Any = None, least_risk: bool = True, random_state: Any = None) -> None:
        self.estimator, self.least_risk, self.random_state = estimator, least_risk, random_state

    def fit(self, X: ArrayLike, y: ArrayLike, fractions: NDArray | None = None) -> Self:
        """``fractions`` are the votes for each class, shape (n, classes); by default they are unanimous."""
        x, labels = self._checked(X, y, dtype=(np.float64, np.float32))
        check_classification_targets(labels)
        self.classes_, classes = np.unique(labels, return_inverse=True)
        if (count := len(self.classes_)) < 2:
            raise ValueError("the galaxies are all of one class")
        fractions, rng = np.eye(count)[classes] if fractions is None else fractions, self.random_state
        estimator = Forest(random_state=rng) if self.estimator is None else self.estimator
        self.scorer_ = Scorer(estimator).fit(x, classes, fractions)
        self.held_out_ = self.scorer_.held_out(x, classes, fractions, check_random_state(rng))
        self._calibrate(classes)
        self.threshold_ = (
            best_threshold(self.held_out_[:, 1], classes) if self.least_risk and count == 2 else None
        )
        self.confusion_ = confusion(classes, self.calls(self.held_out_), count)
        return self

    def _evidence(self, scores: NDArray) -> NDArray:
        logs = np.log(scores + (1e-30 if is_classifier(self.scorer_.estimator) else _CLIPPED))
        return np.hstack([logs - logs.mean(axis=1, keepdims=True), scores])

    def _calibrate(self, classes: NDArray) -> None:
        """A logistic regression of the classes on the scores and their logarithms."""
        evidence = self._evidence(self.held_out_)
        centre, scale = evidence.mean(axis=0), np.maximum(evidence.std(axis=0), 1e-6)
        fitted = LogisticRegression(max_iter=500).fit((evidence - centre) / scale, classes)
        self.slopes_ = fitted.coef_ / scale
        self.offsets_ = fitted.intercept_ - self.slopes_ @ centre

    def scores(self, X: ArrayLike) -> NDArray:
        x = self._checked(X, dtype=(np.float64, np.float32))
        return self.scorer_.scores(x)

    def probabilities(self, scores: NDArray) -> NDArray:
        odds = self._evidence(scores) @ self.slopes_.T + self.offsets_
        return softmax(np.pad(odds, ((0, 0), (scores.shape[1] - odds.shape[1], 0))), axis=1)

    def calls(self, scores: NDArray) -> NDArray:
        """Places in ``classes_``."""
        if self.threshold_ is None:
            return self.probabilities(scores).argmax(axis=1)
        return (scores[:, 1] > self.threshold_).astype(int)

    def predict_proba(self, X: ArrayLike) -> NDArray:
        return self.probabilities(self.scores(X))

    def predict(self, X: ArrayLike) -> NDArray:
        calls = self.calls(self.scores(X))
        return self.classes_[calls]
