"""Independent priors, and the space in which the samplers move."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special

_GRID = np.linspace(-7.0, 7.0, 5601)


class Priors:
    """Frozen `scipy.stats` distributions by name.

    Samplers work on normal scores z, where a parameter is its prior's quantile at Phi(z). There every
    prior is a standard normal, with no bounds to step over.
    """

    def __init__(self, distributions: Mapping[str, Any]) -> None:
        if not distributions:
            raise ValueError("at least one parameter must be free")
        self.distributions = dict(distributions)
        self.names = tuple(distributions)
        self._quantiles = np.array([prior.ppf(special.ndtr(_GRID)) for prior in distributions.values()])

    def __len__(self) -> int:
        return len(self.names)

    def values(self, z: NDArray) -> NDArray:
        """Parameters from normal scores, both of shape (k, parameters)."""
        places = np.clip((z - _GRID[0]) / (_GRID[1] - _GRID[0]), 0, len(_GRID) - 1.001)
        below = places.astype(int)
        low, high = (
            self._quantiles.take(below + len(_GRID) * np.arange(len(self)) + step) for step in (0, 1)
        )
        return low + (places - below) * (high - low)

    def scores(self, theta: NDArray) -> NDArray:
        """The inverse of `values`."""
        return np.column_stack(
            [np.interp(column, table, _GRID) for column, table in zip(theta.T, self._quantiles, strict=True)]
        )

    @staticmethod
    def log_density(z: NDArray) -> NDArray:
        """The prior's log density in z, but for a constant."""
        return -0.5 * np.einsum("ij,ij->i", z, z)
