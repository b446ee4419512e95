"""Divergences between two distributions, given as masses on the same nodes along the last axis.

All are in nats or plain numbers, and are 0 for equal distributions.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

_TINY = 1e-300


class Divergence(NamedTuple):
    """A sum over nodes of ``term(p, q)``. ``slope`` is that term's derivative in q."""

    term: Callable[[NDArray, NDArray], NDArray]
    slope: Callable[[NDArray, NDArray], NDArray]

    def __call__(self, p: NDArray, q: NDArray) -> NDArray:
        return self.term(p, q).sum(axis=-1)


def with_floor(masses: NDArray, rows: NDArray | float) -> NDArray:
    """The masses of a sample of ``rows`` with half a row added at each node, which keeps divergences finite."""
    return (masses + 0.5 / rows) / (1 + 0.5 / rows * masses.shape[-1])


def _log_ratio(p: NDArray, q: NDArray) -> NDArray:
    return np.log((p + _TINY) / (q + _TINY))


DIVERGENCES = {
    # sum p ln(p / q)
    "kl": Divergence(lambda p, q: p * _log_ratio(p, q), lambda p, q: -p / q),
    # the mean of KL(p, m) and KL(q, m), where m = (p + q) / 2; at most ln 2
    "js": Divergence(
        lambda p, q: 0.5 * (p * _log_ratio(2 * p, p + q) + q * _log_ratio(2 * q, p + q)),
        lambda p, q: 0.5 * _log_ratio(2 * q, p + q),
    ),
    # the squared Hellinger distance, 1 - sum sqrt(p q)
    "hellinger": Divergence(
        lambda p, q: 0.5 * (np.sqrt(p) - np.sqrt(q)) ** 2, lambda p, q: 0.5 * (1 - np.sqrt(p / q))
    ),
    # total variation, sum |p - q| / 2
    "tv": Divergence(lambda p, q: 0.5 * np.abs(p - q), lambda p, q: 0.5 * np.sign(q - p)),
    # Pearson's sum (p - q)^2 / q
    "chi2": Divergence(lambda p, q: (p - q) ** 2 / (q + _TINY), lambda p, q: 1 - (p / q) ** 2),
    # sum (p - q)^2: the integrated squared difference of the densities, times the volume of a node
    "l2": Divergence(lambda p, q: (p - q) ** 2, lambda p, q: 2 * (q - p)),
}
