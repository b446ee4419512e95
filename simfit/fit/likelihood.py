"""The likelihood of the observed densities, under the model that a reweighted bank stands for."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from simulators.population.parameters import Theta

from ..config.priors import Parameters
from ..density.divergences import DIVERGENCES
from ..inference.mcmc import find_mode
from ..inference.posterior import effective_size
from .bank import MockSet
from .space import ObservedDensity

_MOCKS_PER_VALUE = 40  # effective mocks behind each independent value of the density
_WIDENINGS = np.linspace(1, 1.6, 7).tolist()  # of the bandwidth; beyond these it would blur pairs away
_FLOOR = 2e-3  # of the model's mass is spread over all nodes, so that no one galaxy can veto it
_FLOOR_TARGETS = 3  # but no more than so many galaxies' worth, which would bias a large survey


@dataclass(frozen=True, kw_only=True)
class BankLikelihood:
    """Parameters are the free ones, of shape (k, parameters).

    The bank's own sampling noise adds to that of the n targets. Both samplers allow for it by treating
    them as n / (1 + n / e) targets, where e is the bank's effective size at ``centre``, or is given as
    ``worth`` so that rival models have the same.
    """

    observed: ObservedDensity
    mocks: MockSet
    mock_nodes: NDArray
    parameters: Parameters
    centre: dict[str, float]
    worth: float | None = None

    @cached_property
    def bank_worth(self) -> float:
        return self.worth or effective_size(self.mocks.bank.weights(self.centre))

    @cached_property
    def _slice_sizes(self) -> NDArray:
        """The effective number of targets in each."""
        n = len(self.observed.targets)
        return self.observed.slice_shares * n / (1 + n / max(self.bank_worth, 1.0))

    @cached_property
    def _mock_slices(self) -> NDArray:
        return self.observed.space.slices(self.mocks.redshifts)

    def _slice_counter(self, bins: NDArray, size: int) -> Callable[[NDArray], NDArray]:
        """A function from parameters to each slice's shares in the mocks' bins, shape (k, slices, size)."""
        slices = self.observed.space.shape[0]
        count = self.mocks.bank.counter(self._mock_slices * size + bins, slices * size)

        def shares(theta: NDArray) -> NDArray:
            weights = count(self.parameters.named(theta)).reshape(-1, slices, size) + 1e-30
            return weights / weights.sum(axis=-1, keepdims=True)

        return shares

    @cached_property
    def _node_shares(self) -> Callable[[NDArray], NDArray]:
        return self._slice_counter(self.mock_nodes, self.observed.space.shape[1])

    @cached_property
    def _merger_shares(self) -> Callable[[NDArray], NDArray]:
        return self._slice_counter(self.mocks.truth["merger"].astype(int), 2)

    def merger_fraction(self, theta: NDArray) -> NDArray:
        """The expected share of mergers among targets selected as the observed ones were."""
        return self._merger_shares(theta)[..., 1] @ self.observed.slice_shares

    def weights(self, theta: Theta) -> NDArray:
        """Each mock's weight at named parameters, summing in each slice to the observed share."""
        weights = self.mocks.bank.weights(theta)
        slices = self._mock_slices
        shares = self.observed.slice_shares
        return weights * (shares / np.maximum(np.bincount(slices, weights, len(shares)), 1e-300))[slices]

    def expected(self, theta: NDArray) -> NDArray:
        """The model's masses, shape (k, slices, nodes)."""
        space, floor = self.observed.space, min(_FLOOR, _FLOOR_TARGETS / len(self.observed.targets))
        return (1 - floor) * space.kde.smooth(self._node_shares(theta)) + floor / space.shape[1]

    def simulate(self, theta: NDArray, rng: np.random.Generator) -> NDArray:
        """The masses of a survey drawn at each row."""
        sizes = np.maximum(np.rint(self._slice_sizes).astype(int), 1)
        return self.observed.space.kde.smooth(rng.multinomial(sizes, self._node_shares(theta)))

    def __call__(self, theta: NDArray) -> NDArray:
        """The log likelihood, -n KL(observed, model)."""
        return -DIVERGENCES["kl"](self.observed.masses, self.expected(theta)) @ self._slice_sizes

    def residuals(self, theta: NDArray) -> NDArray:
        """A row for each of ``theta``'s, whose squares sum to -2 times the log likelihood."""
        p, q = self.observed.masses, self.expected(theta)
        deviance = 2 * self._slice_sizes[:, None] * special.kl_div(p, q)
        return (np.sign(p - q) * np.sqrt(np.maximum(deviance, 0))).reshape(len(theta), -1)

    @property
    def centre_scores(self) -> NDArray:
        return self.parameters.priors.scores(self.parameters.free(self.centre)[None])[0]

    def at_best_fit(self) -> Self:
        """`at_mode`, smoothed more if the bank is thin there.

        The bank's noise moves with the parameters, and where cells hold few mocks a fit reads it as signal.
        """
        fitted, space = self.at_mode(), self.observed.space
        most = effective_size(self.mocks.bank.weights(fitted.centre)) / (_MOCKS_PER_VALUE * space.shape[0])
        for widening in _WIDENINGS:
            if (wider := replace(space.kde, bandwidth=widening * space.kde.bandwidth)).freedom <= most:
                break
        if widening == 1:
            return fitted
        smoother = replace(self.observed, space=replace(space, kde=wider))
        return replace(fitted, observed=smoother).at_mode(fitted.centre_scores)

    def at_mode(self, start: NDArray | None = None) -> Self:
        """A copy whose ``centre`` is the posterior's mode."""
        priors = self.parameters.priors
        theta = priors.values(find_mode(self.residuals, priors, start)[None])[0]
        return replace(self, centre=self.parameters.named(theta))
