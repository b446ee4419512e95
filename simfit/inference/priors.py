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
        self._quantiles = [prior.ppf(special.ndtr(_GRID)) for prior in distributions.values()]

    def __len__(self) -> int:
        return len(self.names)

    def values(self, z: NDArray) -> NDArray:
        """Parameters from normal scores, both of shape (k, parameters)."""
        return np.column_stack(
            [np.interp(column, _GRID, table) for column, table in zip(z.T, self._quantiles, strict=True)]
        )

    def scores(self, theta: NDArray) -> NDArray:
        """The inverse of `values`."""
        return np.column_stack(
            [np.interp(column, table, _GRID) for column, table in zip(theta.T, self._quantiles, strict=True)]
        )

    @staticmethod
    def log_density(z: NDArray) -> NDArray:
        """The prior's log density in z, but for a constant."""
        return -0.5 * np.einsum("ij,ij->i", z, z)
