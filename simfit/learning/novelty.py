"""How unlike the others a galaxy is, judged without labels."""

from typing import Self

import numpy as np
from numpy.typing import NDArray
from sklearn.base import BaseEstimator
from sklearn.decomposition import PCA
from sklearn.neighbors import NearestNeighbors

from ..density.reduction import NormalScores

_REFERENCE, _AXES, _BLOCK = 4000, 40, 4096


class Novelty(BaseEstimator):
    """The mean distance to the nearest galaxies of a reference sample, over the sample's median of the same.

    Distances are along the leading principal components of the columns' `NormalScores`. A typical galaxy
    scores 1, and peculiar ones more.
    """

    def __init__(self, neighbours: int = 10) -> None:
        self.neighbours = neighbours

    def fit(self, X: NDArray, y: None = None) -> Self:
        x = X[np.sort(np.random.default_rng(0).permutation(len(X))[:_REFERENCE])]
        self.scores_ = NormalScores().fit(x)
        z = self.scores_.transform(x)
        self.axes_ = (
            np.eye(z.shape[1])
            if z.shape[1] <= _AXES
            else PCA(min(_AXES, len(z)), random_state=0).fit(z).components_
        )
        self.reference_ = z @ self.axes_.T
        self.typical_ = float(np.median(self._distances(self.reference_))) or 1.0
        return self

    def _distances(self, points: NDArray) -> NDArray:
        count = min(self.neighbours + 1, len(self.reference_))
        distances = NearestNeighbors(n_neighbors=count).fit(self.reference_).kneighbors(points)[0]
        # A galaxy of the reference sample is not its own neighbour.
        return np.where(distances[:, :1] < 1e-5, distances[:, 1:], distances[:, :-1]).mean(axis=1)

    def score_samples(self, X: NDArray) -> NDArray:
        points = [self.scores_.transform(X[i : i + _BLOCK]) @ self.axes_.T for i in range(0, len(X), _BLOCK)]
        return self._distances(np.concatenate(points)) / self.typical_
