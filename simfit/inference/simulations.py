"""The simulations of an ABC run, and the sample that a tolerance accepts from them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..density.reduction import GuessedAxes
from .priors import Priors

_TRAINING = 30_000  # simulations, at most, that teach the summaries
_TELLING = 0.25  # of the largest spread


class Accepted(NamedTuple):
    """Simulations, nearest first: parameters, data less the observed data, and importance weights."""

    z: NDArray
    offsets: NDArray
    weights: NDArray

    @property
    def matched(self) -> NDArray:
        """The entries of the data that every simulation gives exactly."""
        return np.count_nonzero(self.offsets, axis=0) == 0

    def take(self, rows: NDArray) -> Accepted:
        return Accepted(*(part[rows] for part in self))


class Simulations:
    """Every simulation so far, nearest first, weighted as one sample from the mixture of all the proposals."""

    def __init__(self, parameters: int, kept: int) -> None:
        self._z = np.empty((0, parameters))
        self._rows = np.empty((0, 1 + kept))
        self._log_proposed = np.empty(0)
        self._proposals: list[tuple[Callable[[NDArray], NDArray], int]] = []
        self._summarised: Callable[[NDArray], NDArray] = lambda rows: rows
        self.are_summarised = False

    def add(self, z: NDArray, rows: NDArray, log_density: Callable[[NDArray], NDArray]) -> None:
        """Each row is a distance, followed by any data that are kept, less the observed data."""
        self._proposals.append((log_density, len(z)))
        old = np.logaddexp(self._log_proposed, log_density(self._z) + np.log(len(z)))
        new = np.logaddexp.reduce([density(z) + np.log(n) for density, n in self._proposals])
        rows = np.vstack([self._rows, self._summarised(rows)])
        self._keep(np.vstack([self._z, z]), rows, np.concatenate([old, new]))

    def _keep(self, z: NDArray, rows: NDArray, log_proposed: NDArray) -> None:
        order = np.argsort(rows[:, 0])[: np.isfinite(rows[:, 0]).sum()]
        self._z, self._rows, self._log_proposed = z[order], rows[order], log_proposed[order]

    def learn_summaries(self) -> None:
        """From now on, replace data by a network's guesses at the parameters and their sizes.

        These are the summaries of Fearnhead and Prangle (2012). Guesses that barely vary are dropped.
        """
        data, few = self._rows[:, 1:], np.s_[:: 1 + len(self) // _TRAINING]
        axes = GuessedAxes(data[few], np.hstack([self._z, np.abs(self._z)])[few])
        spread, observed = axes(data[few]).std(axis=0), axes(np.zeros_like(data[:1]))
        telling = spread > _TELLING * spread.max()

        def summarised(rows: NDArray) -> NDArray:
            offsets = (axes(rows[:, 1:]) - observed)[:, telling]
            return np.column_stack([np.linalg.norm(offsets, axis=1) + 0 * rows[:, 0], offsets])

        self._summarised, self.are_summarised = summarised, True
        self._keep(self._z, summarised(self._rows), self._log_proposed)

    def __len__(self) -> int:
        return len(self._z)

    def accept(self, size: float) -> tuple[Accepted, float]:
        """The sample under the least tolerance from which on ``size`` effective draws are left, and that tolerance."""
        log_weights, distances = Priors.log_density(self._z) - self._log_proposed, self._rows[:, 0]
        weights = np.exp(log_weights - log_weights.max())
        worth = np.cumsum(weights) ** 2 / np.maximum(np.cumsum(weights**2), 1e-300)
        # The first to reach that size would be one that just leaves out a heavy draw, from the posterior's wings.
        short = np.flatnonzero(worth[: np.argmax(worth)] < size)
        tolerance = distances[short[-1] + 1 if short.size else 0]
        count = np.searchsorted(distances, tolerance, side="right")
        accepted = Accepted(self._z[:count], self._rows[:count, 1:], weights[:count] / weights[:count].sum())
        return accepted, float(tolerance)
