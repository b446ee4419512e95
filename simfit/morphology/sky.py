"""The sky around a source: its level, its noise, and which pixels are no data at all."""

import math
from typing import NamedTuple

import numpy as np

from .jit import Bools, Floats, at_run_time, entry_point, kernel
from .pixels import crop, median, peak, total

MEAN_ABS = math.sqrt(2.0 / math.pi)
"""Mean absolute value of a unit normal."""
LAGS = 4
"""Noise is taken to be uncorrelated from this many pixels on."""

_MIN_SKY = 100
_CLIP = 4.5  # times the mean absolute value: 3.6 sigma
_CLIP_LOSS = 0.99875  # the share of the mean absolute value that survives that clip
_ZERO_RUN = 8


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
    return noise.sigma < 1e-4 * peak(image)[0] or min(noise.along_x[1], noise.along_y[1]) > 0.91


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
            flux, n = total(crop(sky, box, np.nan))
            if n >= max(4.0, 0.25 * (box[1] - box[0]) * (box[3] - box[2])):
                means[j, i] = flux / n
    outer = means.copy()
    for k in range(9):
        outer[1 + k // 3, 1 + k % 3] = np.nan
    level = median(outer if total(outer)[1] >= 6 else means)
    for k in range(25):
        means[k // 5, k % 5] = abs(means[k // 5, k % 5] - level)
    return level, total(means)[1] >= 4 and abs(level) > max(0.25 * sigma, 5.0 * median(means))


@kernel
def _mark_zero_runs(image: Floats, runs: Bools, step: int, stride: int, length: int) -> None:
    values, marks = image.ravel(), runs.ravel()
    for line in range(values.size // length):
        run = 0
        for k in range(length):
            run = run + 1 if values[line * stride + k * step] == 0.0 else 0
            if run >= _ZERO_RUN:
                for back in range(_ZERO_RUN if run == _ZERO_RUN else 1):
                    marks[line * stride + (k - back) * step] = True


@kernel
def missing_pixels(image: Floats) -> Bools:
    """Pixels that hold no data: those not finite, and runs of exact zeros beside a real sky.

    Where nothing else looks like sky, as in a noise-free model or a galaxy cut to its footprint, the
    zeros are the sky.
    """
    ny, nx = image.shape
    missing = np.empty((ny, nx), np.bool_)
    values, marks = image.ravel(), missing.ravel()
    zeros = 0
    for i in range(values.size):
        marks[i] = not abs(values[i]) < np.inf
        zeros += values[i] == 0.0
    if zeros < _ZERO_RUN:
        return missing
    padded, one = missing.copy(), at_run_time(1)
    _mark_zero_runs(image, padded, one, nx, nx)
    _mark_zero_runs(image, padded, nx, one, ny)
    rest = blank(image, padded)
    negative, on_border = 0, 0
    for y in range(ny):
        for x in range(nx):
            negative += rest[y, x] < 0.0
            on_border += rest[y, x] == rest[y, x] and (y == 0 or x == 0 or y == ny - 1 or x == nx - 1)
    if negative > 0.3 * total(rest)[1] or (on_border >= _ZERO_RUN and not is_noise_free(rest)):
        return padded
    noise, level, _ = _survey(rest)
    flat = 0
    for value in rest.ravel():
        flat += int(abs(value - level) < 2.0 * noise.sigma)
    return padded if abs(level) > 5.0 * noise.sigma and flat > 0.6 * total(rest)[1] else missing


@kernel
def blank(image: Floats, where: Bools) -> Floats:
    """The image, with NaN on the marked pixels."""
    out = np.empty(image.shape)
    source, marks, target = image.ravel(), where.ravel(), out.ravel()
    for i in range(source.size):
        target[i] = np.nan if marks[i] else source[i]
    return out


@kernel
def _survey(sky: Floats) -> tuple[Noise, float, bool]:
    ny, nx = sky.shape
    noise = measure_noise(sky)
    level, pedestal = measure_level(sky, 0.5 * (nx - 1), 0.5 * (ny - 1), 0.5 * max(nx, ny), noise.sigma)
    return noise, level, pedestal


@entry_point
def inspect_image(image: Floats) -> tuple[Floats, float, float, float]:
    """A first look at an image whose sources are not yet known.

    Returns the image with NaN for missing data, the sky level to subtract, the pixel noise, and the
    correlation of adjacent pixels.
    """
    data = blank(image, missing_pixels(image))
    noise, level, pedestal = _survey(data)
    return data, level if pedestal else 0.0, noise.sigma, 0.5 * (noise.along_x[1] + noise.along_y[1])
