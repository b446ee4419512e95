"""The level at the rim of a window: the sky and whatever light of a galaxy reaches that far."""

import math

import numpy as np

from .jit import Box, Floats, kernel
from .pixels import median, total

_LEAST, _STEADY = 0.25, 5.0  # times sigma and its own variation, which a galaxy's wings do not reach


@kernel
def _total_in(image: Floats, box: Box) -> tuple[float, int]:
    flux, n = 0.0, 0
    for y in range(box[0], box[1]):
        for x in range(box[2], box[3]):  # slicing so short a row would cost more than summing it
            usable = image[y, x] == image[y, x]
            flux, n = flux + (image[y, x] if usable else 0.0), n + usable
    return flux, n


@kernel
def _tile_edges(centre: float, half: float, size: int) -> Floats:
    edges = np.empty(6)
    for k in range(3):
        reach = half * (2 * k + 1) / 5.0 + 0.25
        edges[2 - k] = min(max(math.ceil(centre - reach), 0), size)
        edges[3 + k] = min(max(math.floor(centre + reach) + 1, 0), size)
    return edges


@kernel
def measure_level(sky: Floats, x: float, y: float, half: float, sigma: float) -> tuple[float, bool]:
    """The sky level in a square about (x, y), and whether it is a pedestal that should be subtracted.

    The level is the median of the outer of 5 x 5 tiles' means. It is a pedestal if it stands clear of both
    the noise and the differences between tiles, which a galaxy's wings do not.
    """
    rows, columns = _tile_edges(y, half, sky.shape[0]), _tile_edges(x, half, sky.shape[1])
    means = np.full((5, 5), np.nan)
    for j in range(5):
        for i in range(5):
            box = int(rows[j]), int(rows[j + 1]), int(columns[i]), int(columns[i + 1])
            flux, n = _total_in(sky, box)
            if n >= max(4.0, 0.25 * (box[1] - box[0]) * (box[3] - box[2])):
                means[j, i] = flux / n
    outer = means.copy()
    for k in range(9):
        outer[1 + k // 3, 1 + k % 3] = np.nan
    level = median(outer if total(outer)[1] >= 6 else means)
    for k in range(25):
        means[k // 5, k % 5] = abs(means[k // 5, k % 5] - level)
    return level, total(means)[1] >= 4 and abs(level) > max(_LEAST * sigma, _STEADY * median(means))


@kernel
def overall_level(sky: Floats, sigma: float) -> tuple[float, bool]:
    """`measure_level` over the whole image."""
    ny, nx = sky.shape
    return measure_level(sky, 0.5 * (nx - 1), 0.5 * (ny - 1), 0.5 * max(nx, ny), sigma)
