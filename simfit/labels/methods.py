"""The methods that an experiment can name. Each is a scikit-learn estimator."""

from collections.abc import Callable
from typing import NamedTuple

from sklearn.base import BaseEstimator

from ..learning.regressions import Lasso, PrincipalComponents, SupportVectors
from ..learning.trees import Boosting, Forest
from .wnd import image_classifier, wndchrm_classifier


class Method(NamedTuple):
    """A regressor learns vote fractions, and a classifier the majority's class.

    ``on_features`` marks those that take the Wndchrm bank from images, where others take statistics.
    """

    estimator: Callable[[], BaseEstimator]
    title: str
    on_features: bool = False

    def make(self, seed: int) -> BaseEstimator:
        estimator = self.estimator()
        return estimator.set_params(random_state=seed) if hasattr(estimator, "random_state") else estimator


METHODS = {
    "forest": Method(Forest, "Random forest"),
    "lasso": Method(Lasso, "Lasso"),
    "svm": Method(SupportVectors, "Support vectors"),
    "pcr": Method(PrincipalComponents, "Principal components"),
    "boosting": Method(Boosting, "Gradient boosting"),
    "image": Method(image_classifier, "Image classifier", on_features=True),
    "wndchrm": Method(wndchrm_classifier, "Wndchrm", on_features=True),
}
