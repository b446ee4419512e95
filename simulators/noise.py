"""Sky noise, white or correlated as in a drizzled image.

Pixels ``k`` apart along an axis have correlation ``rho ** (k ** 2)``, which is what a Gaussian
resampling kernel leaves; the two axes are independent.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray


def _correlation_matrix(size: int, rho: float) -> NDArray:
    lags = np.subtract.outer(np.arange(size), np.arange(size))
    return float(rho) ** (lags**2)


@lru_cache(maxsize=256)
def _mixing(size: int, rho: float) -> NDArray:
    """The matrix that turns white noise along one axis into correlated noise."""
    values, vectors = np.linalg.eigh(_correlation_matrix(size, rho))
    return ((vectors * np.sqrt(np.maximum(values, 0.0))) @ vectors.T).astype(np.float32)


def unit_noise(shape: tuple[int, int], rho: float, rng: np.random.Generator) -> NDArray:
    """Gaussian noise of unit variance, with correlation ``rho`` between adjacent pixels."""
    noise = rng.standard_normal(shape, np.float32)
    return _mixing(shape[0], rho) @ noise @ _mixing(shape[1], rho) if rho else noise


def aperture_noise(radius: float, rho: float) -> float:
    """Scatter of the sum of `unit_noise` over a circle: sqrt(area), raised by the correlation."""
    offsets = np.arange(-math.ceil(radius), math.ceil(radius) + 1)
    weights = np.clip(radius + 0.5 - np.hypot(*np.meshgrid(offsets, offsets)), 0.0, 1.0)
    correlation = _correlation_matrix(offsets.size, rho)
    boost = np.sum(weights * (correlation @ weights @ correlation)) / np.sum(weights**2)
    return math.sqrt(math.pi * radius**2 * boost)
