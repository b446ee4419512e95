"""Smoothness, or clumpiness (Conselice 2003; Lotz et al. 2004)."""

import math

import numpy as np

from .apertures import EXTENT, annulus, circle, row_sums
from .jit import Floats, kernel
from .pixels import boxcar_taps, crop, smooth, square, total, whole
from .sky import LAGS, MEAN_ABS, Noise

SCALE = 0.25
"""Width of the boxcar, and radius of the core left out, in Petrosian radii."""
RESOLVED = 8.0
"""Below this Petrosian radius the boxcar spans under two pixels, and S means nothing."""


@kernel
def _noise_overlap(taps: Floats, rho: Floats) -> tuple[float, float]:
    """Along one axis: the covariance of unit noise with its smoothed self, and the latter's variance."""
    cross, own = 0.0, 0.0
    for i in range(taps.size):
        for j in range(max(0, i - LAGS + 1), min(taps.size, i + LAGS)):
            own += taps[i] * taps[j] * rho[abs(i - j)]
            cross += taps[j] * rho[abs(i - j)] if i == taps.size // 2 else 0.0
    return cross, own


@kernel
def smoothness(image: Floats, x: float, y: float, rp: float, noise: Noise) -> float:
    """S = (sum max(I - I_boxcar, 0) - sky term) / sum I, from 0.25 to 1.5 ``rp``.

    The boxcar averages the usable pixels only, so the edge of a mask is not a clump.
    """
    taps = boxcar_taps(SCALE * rp)
    box = square(x, y, EXTENT * rp + taps.size // 2)
    patch = crop(image, box, np.nan)
    excess, cover = smooth(patch, whole(patch), taps), np.ones(patch.shape)
    values = patch.ravel()
    if total(patch)[1] < patch.size:
        for i in range(values.size):
            cover.ravel()[i] = values[i] == values[i]
        cover = smooth(cover, whole(patch), taps)
    gaps, shares = excess.ravel(), cover.ravel()
    for i in range(values.size):
        gap = values[i] - gaps[i] / shares[i]
        gaps[i] = 0.0 if gap < 0.0 else gap
    ring = circle(x - box[2], y - box[0])
    summed, area = annulus(row_sums(excess), ring, SCALE * rp, EXTENT * rp)
    flux = annulus(row_sums(patch), ring, SCALE * rp, EXTENT * rp)[0]
    (cross_x, own_x), (cross_y, own_y) = (
        _noise_overlap(taps, noise.along_x),
        _noise_overlap(taps, noise.along_y),
    )
    scatter = noise.sigma * math.sqrt(max(1.0 - 2.0 * cross_x * cross_y + own_x * own_y, 0.0))
    return (summed - area * 0.5 * MEAN_ABS * scatter) / flux if flux > 0.0 else np.nan
