"""A fit as a problem for ABC, whether its surveys are drawn from the bank or rendered afresh."""

from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..density.divergences import DIVERGENCES, with_floor
from ..inference.any_simulator import Simulate
from .likelihood import BankLikelihood
from .space import ObservedDensity

_REDSHIFTS = 12  # quantiles of the targets' that stand for them all
_STEP = 0.02  # in prior widths, for a gradient


class DensityProblem:
    """A data set is a survey's masses, shape (slices, nodes).

    A ``guide`` knows how those change with the parameters, which reduces them to a number for each.
    """

    def __init__(
        self, density: ObservedDensity, divergence: str, simulate: Simulate, guide: BankLikelihood | None
    ) -> None:
        self.observed, self.simulate, self._shares = density.masses, simulate, density.slice_shares
        self._divergence, self._guide = DIVERGENCES[divergence], guide
        self._rows = len(density.targets) * self._shares[:, None]
        self._redshifts = np.quantile(density.redshifts, (np.arange(_REDSHIFTS) + 0.5) / _REDSHIFTS)[:, None]

    def distance(self, data: NDArray) -> NDArray:
        return (
            self._divergence(*(with_floor(one, self._rows) for one in (self.observed, data))) @ self._shares
        )

    def regressors(self, theta: NDArray) -> NDArray:
        """Swaps the law's parameters for the mean f(z) in as many ranges of redshift, which the data follow."""
        if not self._guide:
            return theta
        population, parameters, out = self._guide.mocks.population, self._guide.parameters, theta.copy()
        columns = np.isin(parameters.priors.names, list(population.law.parameters))
        # A stepped law's parameters are such means already.
        if not population.law.edges and 0 < (count := columns.sum()) <= _REDSHIFTS:
            fractions = population.merger_fraction(parameters.named(theta), self._redshifts)
            out[:, columns] = np.transpose([part.mean(axis=0) for part in np.array_split(fractions, count)])
        return out

    def summariser(self, theta: NDArray) -> Callable[[NDArray], NDArray]:
        """The gradient in the parameters, at ``theta``, of a data set's divergence from the model."""
        if not self._guide:
            return lambda data: data.reshape(len(data), -1)
        priors, model = self._guide.parameters.priors, self._guide.expected(theta[None])
        steps = priors.scores(theta[None]) + _STEP * np.vstack([np.eye(len(theta)), -np.eye(len(theta))])
        ahead, behind = np.split(self._guide.expected(priors.values(steps)), 2)
        jacobian = ((ahead - behind) * self._shares[:, None]).reshape(len(theta), -1)
        return lambda data: self._divergence.slope(data, model).reshape(len(data), -1) @ jacobian.T
