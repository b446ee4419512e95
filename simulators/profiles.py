"""The smooth light profiles that galaxies are built from, and their Fourier transforms by GalSim.

GalSim tabulates each Sersic index afresh, so indices come from a grid, and each transform is taken once.
"""

import math
from functools import cache

import galsim
import numpy as np
from numpy.typing import NDArray

_INDICES = np.geomspace(0.35, 6.0, 30)
_TRUNCATIONS = (1.7, 2.0, 2.4)  # half-light radii at which an exponential disc ends
_EDGE = 0.16  # half-light radii over which it does so

SAMPLES, KNEE = 1024, 4.0
"""`transforms` are sampled evenly in t / (t + KNEE), where t is wavenumber times half-light radius."""

TRUNCATED = range(len(_INDICES), len(_INDICES) + len(_TRUNCATIONS))
"""The profiles that are exponential discs with an edge."""


def sersic(index: float) -> int:
    """The profile whose Sersic index is nearest to ``index``."""
    step = math.log(index / _INDICES[0]) / math.log(_INDICES[1] / _INDICES[0])
    return min(max(round(step), 0), len(_INDICES) - 1)


@cache
def shape(profile: int) -> galsim.GSObject:
    """A profile with unit flux and half-light radius."""
    if profile in TRUNCATED:
        disc = galsim.Sersic(1.0, half_light_radius=0.98, trunc=_TRUNCATIONS[profile - TRUNCATED.start])
        return galsim.Convolve(disc, galsim.Gaussian(sigma=_EDGE))
    return galsim.Sersic(_INDICES[profile], half_light_radius=1.0)


@cache
def transforms() -> NDArray[np.float32]:
    """Every profile's radial Fourier transform, shape (profiles, SAMPLES + 2), falling to 0 at the end."""
    steps = np.arange(SAMPLES) / SAMPLES
    wavenumbers = KNEE * steps / (1 - steps)
    table = [[shape(profile).kValue(k, 0.0).real for k in wavenumbers] for profile in range(TRUNCATED.stop)]
    return np.pad(np.array(table, np.float32), ((0, 0), (0, 2)))
