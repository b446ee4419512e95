"""Measured mocks, with the weights that make them stand for any parameters."""

from collections.abc import Sequence
from copy import copy
from typing import Self

import numpy as np
from numpy.typing import NDArray

from simulators.population.model import Population

from ..inference.bank import Bank, Probability
from ..samples.mocks import Batch
from .space import quantile_edges

_MAGNITUDE_BINS, _PER_BIN = 8, 30  # at most; and targets in each, so that their noise is not copied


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
        self.population = batches[0].model.population
        proposals = [(batch.theta, batch.size) for batch in batches]
        self.bank = Bank(_probabilities(self.population), self.records["latents"], proposals)
        self._unmatched, self._magnitude_edges, self._factors = self.bank, np.empty(0), np.ones(1)

    @property
    def targets(self) -> NDArray:
        return self.records["target"]

    @property
    def truth(self) -> NDArray:
        return self.records["truth"]

    @property
    def redshifts(self) -> NDArray:
        return self.truth["redshift"]

    def matched(self, magnitudes: NDArray) -> Self:
        """A copy weighted so that, at the last proposal, its measured magnitudes are distributed as these."""
        edges = quantile_edges(magnitudes, min(_MAGNITUDE_BINS, 1 + len(magnitudes) // _PER_BIN))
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
