"""The observed sample against the reweighted bank: densities by redshift slice, and their divergence."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray
from scipy import special

from simulators.population.model import Population

from ..config.priors import Parameters
from ..density.divergences import DIVERGENCES, Divergence, with_floor
from ..density.kde import KernelDensity
from ..density.reduction import Reduction
from ..inference.bank import Bank, Probability
from ..inference.mcmc import find_mode
from ..inference.posterior import effective_size
from ..survey.targets import FEATURES
from .mocks import Batch

_MAGNITUDE_BINS = 8
_MOCKS_PER_VALUE = 40  # effective mocks behind each independent value of the density
_WIDENINGS = np.linspace(1, 1.6, 7).tolist()
_FLOOR = 2e-3  # of the model's mass is spread over all nodes, so that no one galaxy can veto it


def features(targets: NDArray) -> NDArray:
    """`TARGET` records as an array with a column for each of `FEATURES`."""
    return structured_to_unstructured(targets[list(FEATURES)], float)


def quantile_edges(values: NDArray, bins: int) -> NDArray:
    """Inner edges of up to ``bins`` bins of equal counts, none empty under ``np.searchsorted(edges, values)``."""
    edges = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="lower"))
    return edges[edges < values.max()]


def by_blocks(function: Callable[[NDArray], NDArray], targets: NDArray) -> NDArray:
    """``function`` of the targets' `features`, a block at a time so that a large bank needs little memory."""
    return np.concatenate(
        [function(features(block)) for block in np.array_split(targets, 1 + len(targets) // 20_000)]
    )


def _probabilities(population: Population) -> list[Probability]:
    return [latent.probability for latent in population.latents.values()]


class MockSet:
    """The mocks of some batches that pass the selection, with the bank that reweights them.

    The bank stands for ``population``, which at first is the one that they were drawn from.
    """

    def __init__(self, batches: Sequence[Batch], records: Sequence[NDArray]) -> None:
        self.batches, self._ends = batches, np.cumsum([len(part) for part in records])
        self.records = records[0] if len(records) == 1 else np.concatenate(records)
        self.selected_share = len(self.records) / sum(batch.size for batch in batches)
        self.population = batches[0].simulator.population
        proposals = [(batch.theta, batch.size) for batch in batches]
        self.bank = Bank(_probabilities(self.population), self.records["latents"], proposals)
        self._unmatched, self._magnitude_edges, self._factors = self.bank, np.empty(0), np.ones(1)

    @property
    def targets(self) -> NDArray:
        return self.records["target"]

    @property
    def truth(self) -> NDArray:
        return self.records["truth"]

    def matched(self, magnitudes: NDArray) -> Self:
        """A copy weighted so that, at the last proposal, its measured magnitudes are distributed as these."""
        edges = quantile_edges(magnitudes, min(_MAGNITUDE_BINS, 1 + len(magnitudes) // 30))
        wanted = np.bincount(np.searchsorted(edges, magnitudes)) / len(magnitudes)
        weights = self._unmatched.weights(self.batches[-1].theta)
        present = np.bincount(np.searchsorted(edges, self.targets["magnitude"]), weights, len(wanted))
        other = copy(self)
        other._magnitude_edges, other._factors = edges, wanted * present.sum() / np.maximum(present, 1e-300)
        other.bank = copy(self.bank)
        other.bank.base = self._unmatched.base * other.magnitude_weights(self.targets["magnitude"])
        return other

    def under(self, population: Population) -> Self:
        """A copy that stands for a population with the same latents, such as one with another merger law."""
        other = copy(self)
        other.population, other.bank = population, self.bank.under(_probabilities(population))
        return other

    def magnitude_weights(self, magnitudes: NDArray) -> NDArray:
        return self._factors[np.searchsorted(self._magnitude_edges, magnitudes)]

    def image(self, row: int) -> NDArray:
        batch = self.batches[int(np.searchsorted(self._ends, row, side="right"))]
        return next(batch.mocks([self.records["index"][row]])).image


@dataclass(frozen=True, kw_only=True)
class Space:
    """Where samples are compared: reduced axes, and a kernel density on them in each redshift slice."""

    reduce: Reduction
    kde: KernelDensity
    redshift_edges: NDArray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.redshift_edges) + 1, len(self.kde.nodes)

    def slices(self, redshifts: NDArray) -> NDArray:
        return np.searchsorted(self.redshift_edges, redshifts)

    def nodes(self, targets: NDArray) -> NDArray:
        if not len(targets):
            return np.empty(0, int)
        return by_blocks(lambda rows: self.kde.nearest(self.reduce(rows)), targets)

    def cells(self, targets: NDArray, redshifts: NDArray) -> NDArray:
        """Each target's flat index into `shape`."""
        return self.slices(redshifts) * self.shape[1] + self.nodes(targets)


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A likelihood for emcee and a problem for ABC. A data set is its masses, shape (slices, nodes).

    The bank's own sampling noise adds to that of the n targets. Both samplers allow for it by treating
    them as n / (1 + n / e) targets, where e is the bank's effective size at ``centre``, or is given as
    ``worth`` so that rival models have the same.
    """

    space: Space
    mocks: MockSet
    mock_nodes: NDArray
    targets: NDArray
    redshifts: NDArray
    parameters: Parameters
    centre: dict[str, float]
    divergence: Divergence = DIVERGENCES["kl"]
    worth: float | None = None

    @cached_property
    def _observed_counts(self) -> NDArray:
        cells = self.space.cells(self.targets, self.redshifts)
        return np.bincount(cells, minlength=np.prod(self.space.shape)).reshape(self.space.shape)

    @cached_property
    def slice_shares(self) -> NDArray:
        return self._observed_counts.sum(axis=1) / len(self.targets)

    @cached_property
    def observed(self) -> NDArray:
        return self.space.kde.smooth(self._observed_counts)

    @cached_property
    def bank_worth(self) -> float:
        return self.worth or effective_size(self.mocks.bank.weights(self.centre))

    @cached_property
    def effective_targets(self) -> float:
        return len(self.targets) / (1 + len(self.targets) / max(self.bank_worth, 1.0))

    def slice_counter(self, bins: NDArray, size: int) -> Callable[[NDArray], NDArray]:
        """A function from free parameters to each slice's shares in the mocks' bins, shape (k, slices, size)."""
        slices = self.space.shape[0]
        count = self.mocks.bank.counter(self._mock_slices * size + bins, slices * size)

        def shares(theta: NDArray) -> NDArray:
            weights = count(self.parameters.named(theta)).reshape(-1, slices, size) + 1e-30
            return weights / weights.sum(axis=-1, keepdims=True)

        return shares

    @cached_property
    def _node_shares(self) -> Callable[[NDArray], NDArray]:
        return self.slice_counter(self.mock_nodes, self.space.shape[1])

    def _masses(self, counts: NDArray) -> NDArray:
        floor = min(_FLOOR, 3 / len(self.targets))  # more would bias a large survey
        return (1 - floor) * self.space.kde.smooth(counts) + floor / self.space.shape[1]

    def expected(self, theta: NDArray) -> NDArray:
        """The model's masses, shape (k, slices, nodes)."""
        return self._masses(self._node_shares(theta))

    def log_likelihood(self, theta: NDArray) -> NDArray:
        """-n KL(observed, model)."""
        return (
            -self.effective_targets
            * DIVERGENCES["kl"](self.observed, self.expected(theta))
            @ self.slice_shares
        )

    def residuals(self, theta: NDArray) -> NDArray:
        """A row for each of ``theta``'s, whose squares sum to -2 `log_likelihood`."""
        p, q = self.observed, self.expected(theta)
        deviance = 2 * self.effective_targets * self.slice_shares[:, None] * special.kl_div(p, q)
        return (np.sign(p - q) * np.sqrt(np.maximum(deviance, 0))).reshape(len(theta), -1)

    @property
    def centre_scores(self) -> NDArray:
        return self.parameters.priors.scores(self.parameters.free(self.centre)[None])[0]

    def at_best_fit(self) -> Self:
        """`at_mode`, smoothed more if the bank is thin there.

        The bank's noise moves with the parameters, and where cells hold few mocks a fit reads it as signal.
        """
        fitted, kde = self.at_mode(), self.space.kde
        most = effective_size(self.mocks.bank.weights(fitted.centre)) / (
            _MOCKS_PER_VALUE * self.space.shape[0]
        )
        for widening in _WIDENINGS:
            if (wider := replace(kde, bandwidth=widening * kde.bandwidth)).freedom <= most:
                break
        if widening == 1:
            return fitted
        return replace(fitted, space=replace(self.space, kde=wider)).at_mode(fitted.centre_scores)

    def at_mode(self, start: NDArray | None = None) -> Self:
        """A copy whose ``centre`` is the posterior's mode."""
        priors = self.parameters.priors
        theta = priors.values(find_mode(self.residuals, priors, start)[None])[0]
        return replace(self, centre=self.parameters.named(theta))

    def simulate(self, theta: NDArray, rng: np.random.Generator) -> NDArray:
        sizes = np.maximum(np.rint(self.effective_targets * self.slice_shares).astype(int), 1)
        return self.space.kde.smooth(rng.multinomial(sizes, self._node_shares(theta)))

    def distance(self, data: NDArray) -> NDArray:
        rows = len(self.targets) * self.slice_shares[:, None]
        return self.divergence(with_floor(self.observed, rows), with_floor(data, rows)) @ self.slice_shares

    def regressors(self, theta: NDArray) -> NDArray:
        """Swaps the law's parameters for the mean f(z) in as many ranges of redshift, which the data follow."""
        population, out = self.mocks.population, theta.copy()
        columns = np.isin(self.parameters.priors.names, list(population.law.parameters))
        # A stepped law's parameters are such means already.
        if not population.law.edges and 0 < (count := columns.sum()) <= len(self._redshift_quantiles):
            fractions = population.merger_fraction(self.parameters.named(theta), self._redshift_quantiles)
            out[:, columns] = np.transpose([part.mean(axis=0) for part in np.array_split(fractions, count)])
        return out

    @cached_property
    def _redshift_quantiles(self) -> NDArray:
        return np.quantile(self.redshifts, (np.arange(12) + 0.5) / 12)[:, None]

    def summariser(self, theta: NDArray) -> Callable[[NDArray], NDArray]:
        """The gradient in the parameters, at ``theta``, of a data set's divergence from the model."""
        priors = self.parameters.priors
        steps = priors.scores(theta[None]) + 0.02 * np.vstack([np.eye(len(theta)), -np.eye(len(theta))])
        ahead, behind = np.split(self.expected(priors.values(steps)), 2)
        jacobian = ((ahead - behind) * self.slice_shares[:, None]).reshape(len(theta), -1)
        model = self.expected(theta[None])
        return lambda data: self.divergence.slope(data, model).reshape(len(data), -1) @ jacobian.T

    @cached_property
    def _merger_shares(self) -> Callable[[NDArray], NDArray]:
        return self.slice_counter(self.mocks.truth["merger"].astype(int), 2)

    def merger_fraction(self, theta: NDArray) -> NDArray:
        """The expected share of mergers among targets selected as the observed ones were."""
        return self._merger_shares(theta)[..., 1] @ self.slice_shares

    @cached_property
    def _mock_slices(self) -> NDArray:
        return self.space.slices(self.mocks.truth["redshift"])

    def weights(self, theta: dict[str, Any]) -> NDArray:
        """Each mock's weight, summing in each slice to the observed share."""
        weights, slices = self.mocks.bank.weights(theta), self._mock_slices
        totals = np.bincount(slices, weights, len(self.slice_shares))
        return weights * (self.slice_shares / np.maximum(totals, 1e-300))[slices]
