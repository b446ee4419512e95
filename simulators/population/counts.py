"""How many galaxies there are, how far and how large, by H-band magnitude.

The figures are those of the 3D-HST v4.1 COSMOS catalogues (H < 25), extended by power laws.
"""

import math
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

_MAGNITUDES = np.array([8.0, 19.0, 20.0, 21.0, 22.0, 23.0, 24.0, 25.0, 35.0])
_PER_DEG2 = np.cumsum([2200, 3966, 10131, 19760, 35710, 66484, 106766])  # brighter than 19, ..., 25
_LOG_DENSITY = np.log10([_PER_DEG2[0] * 10 ** (-11 * 0.45), *_PER_DEG2, _PER_DEG2[-1] * 10 ** (10 * 0.25)])
_LOG_DENSITY -= 2 * math.log10(3600)

_MEDIAN_REDSHIFT = (
    [12.0, 16.0, 19.5, 20.5, 21.5, 22.5, 23.5, 24.5, 30.0],
    [0.02, 0.15, 0.6, 0.73, 0.87, 0.98, 1.18, 1.29, 2.1],
)
_POWER, _CUTOFF = 0.95, 1.17  # n(z) ~ z^0.95 exp(-(z / z0)^1.17)
_SHAPE = (_POWER + 1) / _CUTOFF
_MEDIAN_GAMMA = special.gammaincinv(_SHAPE, 0.5)

PIVOT_MAGNITUDE, PIVOT_REDSHIFT = 22.5, 1.0


@lru_cache(maxsize=16)
def density(magnitude: float) -> float:
    """Galaxies per square arcsecond brighter than ``magnitude``."""
    return 10 ** float(np.interp(magnitude, _MAGNITUDES, _LOG_DENSITY))


def draw_magnitude(brightest: float, faintest: float, rng: np.random.Generator) -> float:
    cumulative = rng.uniform(density(brightest), density(faintest))
    return float(np.interp(math.log10(cumulative), _LOG_DENSITY, _MAGNITUDES))


def median_redshift(magnitude: NDArray | float) -> NDArray:
    return np.asarray(np.interp(magnitude, *_MEDIAN_REDSHIFT))


def draw_redshift(magnitude: float, rng: np.random.Generator) -> float:
    return float(median_redshift(magnitude)) * (rng.gamma(_SHAPE) / _MEDIAN_GAMMA) ** (1 / _CUTOFF)


def median_radius(magnitude: float) -> float:
    """Median half-light semi-major axis, in arcseconds."""
    return 0.39 * 10 ** (-0.075 * (magnitude - PIVOT_MAGNITUDE))
