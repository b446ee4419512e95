"""The observed sample against the reweighted bank: densities by redshift slice, and their divergence."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from ..density.divergences import DIVERGENCES, Divergence
from ..density.kde import KernelDensity
from ..density.reduction import Reduction
from ..inference.bank import Bank
from ..inference.posterior import effective_size
from ..survey.targets import FEATURES, USED
from .mocks import Batch
from .setup import Parameters

_MAGNITUDE_BINS = 8
_FLOOR = 2e-3  # of the model's mass is spread over all nodes, so that no one galaxy can veto it


def features(targets: NDArray) -> NDArray:
    """`TARGET` records as an array with a column for each of `FEATURES`."""
    return structured_to_unstructured(targets[list(FEATURES)], float)


def quantile_edges(values: NDArray, bins: int) -> NDArray:
    """Inner edges of up to ``bins`` bins of equal counts, none empty under ``np.searchsorted(edges, values)``."""
    edges = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="lower"))
    return edges[edges < values.max()]


class MockSet:
    """The mocks of some batches that pass the selection, with the bank that reweights them."""

    def __init__(self, batches: Sequence[Batch], records: Sequence[NDArray]) -> None:
        self.batches = batches
        everything = np.concatenate(records)
        used = everything["target"]["outcome"] == USED
        self.records = everything[used]
        self.batch_of = np.repeat(np.arange(len(batches)), [len(part) for part in records])[used]
        self.targets, self.truth = self.records["target"], self.records["truth"]
        choices = [choice.probability for choice in batches[0].simulator.population.choices.values()]
        self.bank = Bank(choices, self.records["choices"], [(batch.theta, batch.size) for batch in batches])

    def match_magnitudes(self, observed: NDArray, theta: dict[str, float]) -> None:
        """Reweight so that, at ``theta``, the measured magnitudes are distributed as the observed ones."""
        edges = quantile_edges(observed, min(_MAGNITUDE_BINS, 1 + len(observed) // 30))
        bins = np.searchsorted(edges, self.targets["magnitude"])
        wanted = np.bincount(np.searchsorted(edges, observed)) / len(observed)
        present = np.bincount(bins, self.bank.weights(theta), len(wanted))
        self.bank.base *= (wanted * present.sum() / np.maximum(present, 1e-300))[bins]

    def image(self, row: int) -> NDArray:
        return next(self.batches[self.batch_of[row]].mocks([self.records["index"][row]])).image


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

    def cells(self, targets: NDArray, redshifts: NDArray) -> NDArray:
        """Each target's flat index into `shape`."""
        return self.slices(redshifts) * self.shape[1] + self.kde.nearest(self.reduce(features(targets)))


@dataclass(frozen=True, kw_only=True)
class Comparison:
    """A likelihood for emcee and a problem for ABC. A data set is its masses, shape (slices, nodes).

    The bank's own sampling noise adds to that of the n targets. Both samplers allow for it by treating
    them as n / (1 + n / e) targets, where e is the bank's effective size at ``centre``.
    """

    space: Space
    mocks: MockSet
    targets: NDArray
    redshifts: NDArray
    parameters: Parameters
    centre: dict[str, float]
    divergence: Divergence = DIVERGENCES["kl"]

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
    def effective_targets(self) -> float:
        bank = effective_size(self.mocks.bank.weights(self.centre))
        return len(self.targets) / (1 + len(self.targets) / max(bank, 1.0))

    def slice_counter(self, bins: NDArray, size: int) -> Callable[[NDArray], NDArray]:
        """A function from free parameters to each slice's shares in the mocks' bins, shape (k, slices, size)."""
        slices = self.space.shape[0]
        count = self.mocks.bank.counter(
            self.space.slices(self.mocks.truth["redshift"]) * size + bins, slices * size
        )

        def shares(theta: NDArray) -> NDArray:
            weights = count(self.parameters.named(theta)).reshape(-1, slices, size) + 1e-30
            return weights / weights.sum(axis=-1, keepdims=True)

        return shares

    @cached_property
    def _node_shares(self) -> Callable[[NDArray], NDArray]:
        nodes = self.space.kde.nearest(self.space.reduce(features(self.mocks.targets)))
        return self.slice_counter(nodes, self.space.shape[1])

    def _masses(self, counts: NDArray) -> NDArray:
        return (1 - _FLOOR) * self.space.kde.smooth(counts) + _FLOOR / self.space.shape[1]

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

    def simulate(self, theta: NDArray, rng: np.random.Generator) -> NDArray:
        sizes = np.maximum(np.rint(self.effective_targets * self.slice_shares).astype(int), 1)
        return self.space.kde.smooth(rng.multinomial(sizes, self._node_shares(theta)))

    def distance(self, data: NDArray) -> NDArray:
        # Half a galaxy at every node keeps the divergences finite where one sample is empty.
        prior = 0.5 / (len(self.targets) * self.slice_shares[:, None])
        scale = 1 + prior * self.space.shape[1]
        return self.divergence((self.observed + prior) / scale, (data + prior) / scale) @ self.slice_shares

    def regressors(self, theta: NDArray) -> NDArray:
        """Swaps f0 for f at the median redshift, which straightens the curve between f0 and m."""
        names, out = self.parameters.priors.names, theta.copy()
        if "f0" in names:
            population = self.mocks.batches[0].simulator.population
            out[:, names.index("f0")] = population.merger_fraction(
                self.parameters.named(theta), self._median_redshift
            )
        return out

    @cached_property
    def _median_redshift(self) -> float:
        return float(np.median(self.redshifts))

    def summariser(self, theta: NDArray) -> Callable[[NDArray], NDArray]:
        """The gradient in the parameters, at ``theta``, of a data set's divergence from the model."""
        priors = self.parameters.priors
        steps = priors.scores(theta[None]) + 0.02 * np.vstack([np.eye(len(theta)), -np.eye(len(theta))])
        ahead, behind = np.split(self.expected(priors.values(steps)), 2)
        jacobian = ((ahead - behind) * self.slice_shares[:, None]).reshape(len(theta), -1)
        model = self.expected(theta[None])
        return lambda data: self.divergence.slope(data, model).reshape(len(data), -1) @ jacobian.T

    def merger_fraction(self, theta: NDArray) -> NDArray:
        """The expected share of mergers among targets selected as the observed ones were."""
        return (
            self.slice_counter(self.mocks.truth["merger"].astype(int), 2)(theta)[..., 1] @ self.slice_shares
        )

    def weights(self, theta: dict[str, Any]) -> NDArray:
        """Each mock's weight, summing in each slice to the observed share."""
        weights, slices = self.mocks.bank.weights(theta), self.space.slices(self.mocks.truth["redshift"])
        totals = np.bincount(slices, weights, len(self.slice_shares))
        return weights * (self.slice_shares / np.maximum(totals, 1e-300))[slices]
