"""The random forest of Freeman et al. (2013) and gradient boosting, both grown by LightGBM."""

from typing import Any, Self

import lightgbm
import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.utils import check_random_state

from .base import TakesNaN
from .scores import folds

_COMMON = {
    "objective": "l2",
    "metric": "None",
    "max_bin": 40,
    "min_data_in_bin": 1,
    "feature_pre_filter": False,
    "bagging_freq": 1,
    "force_row_wise": True,
    "num_threads": 1,
    "verbose": -1,
}
_GROVES = 5
_IN_BAG = 1 - np.exp(-1)  # the share of a sample that a bootstrap draws


def _grow(x: NDArray, y: NDArray, trees: int, settings: dict[str, Any]) -> lightgbm.Booster:
    settings = {**_COMMON, **settings}
    if len(y) < 4:  # a bag could be empty
        settings |= {"boosting": "gbdt", "bagging_freq": 0}
    booster = lightgbm.Booster(settings, lightgbm.Dataset(x, y, params=settings))
    for _ in range(trees):
        booster.update()
    return booster


class _Trees(RegressorMixin, TakesNaN):
    """Predicts the mean of its boosters. Missing values are allowed."""

    boosters_: list[lightgbm.Booster]

    def predict(self, X: ArrayLike) -> NDArray:
        x = self._checked(X)
        return np.mean([booster.predict(x, num_threads=1) for booster in self.boosters_], axis=0)

    @property
    def feature_importances_(self) -> NDArray:
        """Each column's share of the fall in squared error over all splits."""
        gains = np.sum([booster.feature_importance("gain") for booster in self.boosters_], axis=0)
        return gains / (gains.sum() or 1.0)


class Forest(_Trees):
    """A regression forest that tries a third of the columns at each node.

    LightGBM does not say which rows a tree saw. So the trees grow in five groves, each barred from a
    fifth of the rows, and ``oob_prediction_`` has each row's prediction by the grove that never saw it.
    A tree still sees 63% of all rows, as under the bootstrap.
    """

    def __init__(self, trees: int = 500, leaves: int = 8, random_state: Any = None) -> None:
        self.trees, self.leaves, self.random_state = trees, leaves, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, target = self._checked(X, y, y_numeric=True, ensure_min_samples=2)
        rng, groves = check_random_state(self.random_state), min(_GROVES, len(x))
        settings = {
            "boosting": "rf",
            "num_leaves": self.leaves,
            "max_depth": (self.leaves - 1).bit_length(),  # as good as lopsided trees, and faster
            "min_data_in_leaf": 2,
            "bagging_fraction": _IN_BAG * _GROVES / (_GROVES - 1),
            "feature_fraction_bynode": max(x.shape[1] // 3, 1) / x.shape[1],
        }
        grove = folds(target, groves, rng)
        self.boosters_, self.oob_prediction_ = [], np.empty(len(x))
        for i in range(groves):
            out, seed = grove == i, {"seed": rng.randint(2**30)}
            booster = _grow(x[~out], target[~out], -(-self.trees // groves), settings | seed)
            self.oob_prediction_[out] = booster.predict(x[out], num_threads=1)
            self.boosters_.append(booster)
        return self


class Boosting(_Trees):
    """Gradient-boosted regression trees, kept small since votes are noisy."""

    def __init__(
        self, trees: int = 60, leaves: int = 6, rate: float = 0.08, random_state: Any = None
    ) -> None:
        self.trees, self.leaves, self.rate, self.random_state = trees, leaves, rate, random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, target = self._checked(X, y, y_numeric=True)
        settings = {
            "num_leaves": self.leaves,
            "learning_rate": self.rate,
            "min_data_in_leaf": int(np.clip(len(x) // 20, 2, 20)),
            "bagging_fraction": 0.7,
            "seed": check_random_state(self.random_state).randint(2**30),
        }
        self.boosters_ = [_grow(x, target, self.trees, settings)]
        return self
