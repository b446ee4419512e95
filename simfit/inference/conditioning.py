"""Adjusting an ABC sample that one regression cannot describe, such as one with several modes.

A Gaussian mixture is fitted to the accepted parameters and data together, and read off at the observed
data. Each component is a linear regression of its own.
"""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .posterior import effective_size
from .proposals import gaussian_mixture

_MOST_COMPONENTS = 24
_HELD_OUT = 4  # one simulation in this many


class Accepted(NamedTuple):
    """Simulations, nearest first: parameters, data less the observed data, and importance weights."""

    z: NDArray
    offsets: NDArray
    weights: NDArray

    def take(self, rows: NDArray) -> "Accepted":
        return Accepted(*(part[rows] for part in self))


def _log_normal(deviations: NDArray, covariances: NDArray) -> NDArray:
    """For shapes (components, n, d) and (components, d, d), less a constant."""
    roots = np.linalg.cholesky(covariances)
    white = deviations @ np.linalg.inv(roots).transpose(0, 2, 1)
    return -0.5 * np.sum(white**2, axis=-1) - np.linalg.slogdet(roots)[1][:, None]


class ConditionalMixture:
    """The density of the parameters given the data."""

    def __init__(self, accepted: Accepted, rng: np.random.Generator) -> None:
        joint, worth = np.hstack([accepted.z, accepted.offsets]), effective_size(accepted.weights)
        terms = (joint.shape[1] + 1) * (joint.shape[1] + 2)
        draws = rng.choice(joint, int(min(3 * worth, 20_000)), p=accepted.weights / accepted.weights.sum())
        components = int(np.clip(worth / (2 * terms), 1, _MOST_COMPONENTS))
        self._shares, means, covariances = gaussian_mixture(draws, components, steps=60)
        p = accepted.z.shape[1]
        self._centres, self._data_centres = means[:, None, :p], means[:, None, p:]
        self._data_covariances = covariances[:, p:, p:]
        self._slopes = np.linalg.solve(self._data_covariances, covariances[:, p:, :p])
        self._covariances = covariances[:, :p, :p] - covariances[:, :p, p:] @ self._slopes

    def _given(self, offsets: NDArray) -> tuple[NDArray, NDArray]:
        """Each component's log share and mean, for each row of data."""
        deviations = offsets - self._data_centres
        log_shares = np.log(self._shares)[:, None] + _log_normal(deviations, self._data_covariances)
        return special.log_softmax(log_shares, axis=0), self._centres + deviations @ self._slopes

    def score(self, accepted: Accepted) -> float:
        """The mean log density of some simulations' parameters."""
        log_shares, means = self._given(accepted.offsets)
        terms = log_shares + _log_normal(accepted.z - means, self._covariances)
        return float(np.average(special.logsumexp(terms, axis=0), weights=accepted.weights))

    def sample(self, n: int, rng: np.random.Generator) -> NDArray:
        """Draws given the observed data."""
        log_shares, means = self._given(np.zeros((1, self._data_centres.shape[-1])))
        which = rng.choice(len(means), n, p=np.exp(log_shares[:, 0]))
        steps = rng.standard_normal((n, means.shape[-1]))
        return means[which, 0] + np.einsum("nij,nj->ni", np.linalg.cholesky(self._covariances)[which], steps)


def condition(samples: Iterable[Accepted], rng: np.random.Generator) -> ConditionalMixture | None:
    """The mixture, from one of these ever wider samples, that best predicts held-out rows of the narrowest.

    None if ignoring the data does as well, as it does when the tolerance is already small enough.
    """
    narrowest, *wider = samples

    def held(sample: Accepted) -> NDArray:
        return np.arange(len(sample.z)) % _HELD_OUT == 0

    blind = narrowest._replace(offsets=narrowest.offsets[:, :0])
    best, least = None, ConditionalMixture(blind.take(~held(blind)), rng).score(blind.take(held(blind)))
    for sample in (narrowest, *wider):
        training = ~held(sample) | (np.arange(len(sample.z)) >= len(narrowest.z))
        mixture = ConditionalMixture(sample.take(training), rng)
        if (score := mixture.score(narrowest.take(held(narrowest)))) > least:
            best, least = mixture, score
    return best
