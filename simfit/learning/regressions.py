"""The other three methods of Freeman et al. (2013): the lasso, principal components and support vectors."""

import warnings
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoLarsIC, LinearRegression
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.svm import SVR

from ..density.reduction import NormalScores
from .base import TakesNaN

_BLOCK = 2000  # rows of a kernel matrix at a time


class _Scaled(RegressorMixin, TakesNaN):
    """A regression on `NormalScores`; linear, unless ``_predict`` is replaced."""

    coef_: NDArray
    intercept_: float

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, target = self._checked(X, y, y_numeric=True)
        self.scores_ = NormalScores().fit(x)
        self._fit(self.scores_.transform(x), target.astype(float))
        return self

    def predict(self, X: ArrayLike) -> NDArray:
        x = self._checked(X)
        return self._predict(self.scores_.transform(x)) + self.intercept_

    def _fit(self, z: NDArray, y: NDArray) -> None:
        raise NotImplementedError

    def _predict(self, z: NDArray) -> NDArray:
        return z @ self.coef_


class Lasso(_Scaled):
    """The lasso, with its penalty chosen by Akaike's criterion."""

    def _fit(self, z: NDArray, y: NDArray) -> None:
        # With few rows, least squares leaves no residuals to estimate the noise from.
        noise = None if len(y) > 2 * z.shape[1] + 2 and np.ptp(y) else y.var() or 1.0
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # of collinear columns
            fitted = LassoLarsIC(noise_variance=noise).fit(z, y)
        self.coef_, self.intercept_ = fitted.coef_, float(fitted.intercept_)


class PrincipalComponents(_Scaled):
    """Least squares on the leading components, which hold the share ``variance`` of the columns' variance."""

    def __init__(self, variance: float = 0.95) -> None:
        self.variance = variance

    def _fit(self, z: NDArray, y: NDArray) -> None:
        axes = np.zeros((1, z.shape[1]))
        if np.ptp(z, axis=0).any():
            axes = PCA(self.variance).fit(z).components_[: max(len(y) // 4, 1)]
        fitted = LinearRegression().fit(z @ axes.T, y)
        self.coef_, self.intercept_ = fitted.coef_ @ axes, float(fitted.intercept_)


class SupportVectors(_Scaled):
    """Support-vector regression with a Gaussian kernel. ``cost`` and ``margin`` scale with the votes' scatter."""

    def __init__(self, cost: float = 1.0, margin: float = 0.5) -> None:
        self.cost, self.margin = cost, margin

    def _fit(self, z: NDArray, y: NDArray) -> None:
        scatter, self.gamma_ = y.std() or 1.0, 0.5 / z.shape[1]
        fitted = SVR(C=self.cost * scatter, epsilon=self.margin * scatter, gamma=self.gamma_).fit(z, y)
        self.vectors_, self.weights_ = fitted.support_vectors_, fitted.dual_coef_[0]
        self.intercept_ = float(fitted.intercept_[0])

    def _predict(self, z: NDArray) -> NDArray:
        if not len(self.vectors_):
            return np.zeros(len(z))
        blocks = (z[i : i + _BLOCK] for i in range(0, len(z), _BLOCK))
        return np.concatenate(
            [rbf_kernel(rows, self.vectors_, self.gamma_) @ self.weights_ for rows in blocks]
        )
