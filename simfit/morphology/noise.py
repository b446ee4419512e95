"""The sky's noise: its level, and its correlation between pixels."""

import math
from typing import NamedTuple

import numpy as np

from .jit import Floats, at_run_time, kernel
from .pixels import crop, peak

MEAN_ABS = math.sqrt(2.0 / math.pi)
"""Mean absolute value of a unit normal."""
LAGS = 4
"""Noise is taken to be uncorrelated from this many pixels on."""

_MIN_SKY = 100
_CLIP = 4.5  # times the mean absolute value: 3.6 sigma
_CLIP_LOSS = 0.99875  # the share of the mean absolute value that survives that clip
_SMOOTH = 0.91  # correlation of adjacent pixels, beyond any that resampling gives to noise


class Noise(NamedTuple):
    """Pixel noise, and its correlation at lags 0 to 3 along each axis."""

    sigma: float
    along_x: Floats
    along_y: Floats


@kernel
def _curvature(sky: Floats, step: int, limit: float) -> tuple[float, int]:
    """Mean and number of the absolute second differences under ``limit`` in a flattened image."""
    middle, after = sky[step:], sky[2 * step :]
    summed, n = 0.0, 0
    for i in range(after.size):
        value = abs(sky[i] - 2.0 * middle[i] + after[i])
        summed += value if value <= limit else 0.0
        n += value <= limit
    return summed / max(n, 1), n


@kernel
def measure_noise(sky: Floats) -> Noise:
    """The noise in the pixels that are not NaN; its sigma is NaN if they are too few.

    Second differences at lag L have variance sigma^2 (6 - 8 rho_L + 2 rho_2L). Unlike the pixels' own
    scatter they ignore gradients and galaxies' wings, and clipping them removes stray sources.
    """
    ny, nx = sky.shape
    width, zero = nx + LAGS, at_run_time(0)
    flat = crop(sky, (zero, ny, zero, width), np.nan).ravel()  # NaN between rows stops wrapping
    along_x, along_y = np.zeros(LAGS), np.zeros(LAGS)
    along_x[0] = along_y[0] = 1.0
    scale = np.inf
    for _ in range(30):
        mean_x, n_x = _curvature(flat, at_run_time(LAGS), _CLIP * scale)
        mean_y, n_y = _curvature(flat, LAGS * width, _CLIP * scale)
        if n_x + n_y < _MIN_SKY:
            if scale == np.inf:
                return Noise(np.nan, along_x, along_y)
            break
        previous, scale = scale, (mean_x * n_x + mean_y * n_y) / (n_x + n_y)
        if scale >= 0.99 * previous:
            break
    if scale > 0.0:
        for rho, stride in ((along_x, at_run_time(1)), (along_y, width)):
            for lag in range(LAGS - 1, 0, -1):
                ratio = (_curvature(flat, lag * stride, _CLIP * scale)[0] / scale) ** 2
                far = rho[2] if lag == 1 else 0.0
                rho[lag] = min(max((6.0 + 2.0 * far - 6.0 * ratio) / 8.0, -0.5), 0.99)
    return Noise(scale / (_CLIP_LOSS * MEAN_ABS * math.sqrt(6.0)), along_x, along_y)


@kernel
def is_noise_free(image: Floats) -> bool:
    """Whether second differences are negligible, or grow with the lag as only a smooth image's do."""
    noise = measure_noise(image)
    return noise.sigma < 1e-4 * peak(image)[0] or min(noise.along_x[1], noise.along_y[1]) > _SMOOTH


@kernel
def covariance(first: Floats, second: Floats, noise: Noise) -> float:
    """The covariance, over sigma^2, of the noise under two centred filters, each applied along both axes."""
    offset, along_x, along_y = second.size // 2 - first.size // 2, 0.0, 0.0
    for i in range(first.size):
        for j in range(max(0, i + offset - LAGS + 1), min(second.size, i + offset + LAGS)):
            along_x += first[i] * second[j] * noise.along_x[abs(i + offset - j)]
            along_y += first[i] * second[j] * noise.along_y[abs(i + offset - j)]
    return along_x * along_y
