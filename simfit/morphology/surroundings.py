"""What is around a source: its neighbours, its noise, and the gaps in the image."""

import math
from typing import Any

import numpy as np

from . import columns as c
from .apertures import EXTENT, circle, enclosed, row_sums
from .jit import Bools, Floats, Ints, Labels, kernel
from .noise import Noise
from .pixels import any_within, blank, square, total

MISMATCH = 4.0  # factor between a noise map and the sky's scatter that drizzling cannot explain
_CORE = 3.0  # px around the peak that must be usable
_MOST_REPAIRED = 11  # of those 28 pixels; a line one pixel wide leaves enough to interpolate from
_MOST_GUESSED = 0.1  # share of the flux under a wider repair, which may have taken a second nucleus with it
_MOST_LOST = 0.15  # share of the Petrosian circle that may be off the image, missing or under neighbours
_CROWDED = 0.05  # share of the circle of 1.5 rp under neighbours at which C begins to move, by 0.03


@kernel
def separate(data: Floats, segmap: Labels, label: int) -> tuple[Floats, Floats, Floats]:
    """The image without its neighbours, the segment alone, and the sky alone."""
    image, segment, sky = np.empty(data.shape), np.empty(data.shape), np.empty(data.shape)
    values = data.ravel()
    labels = segmap.ravel()
    seen = image.ravel()
    own = segment.ravel()
    empty = sky.ravel()
    for i in range(values.size):
        own[i] = values[i] if labels[i] == label else np.nan
    for i in range(values.size):
        empty[i] = values[i] if labels[i] == 0 else np.nan
    for i in range(values.size):
        seen[i] = values[i] if (labels[i] == 0) | (labels[i] == label) else np.nan
    return image, segment, sky


@kernel
def _mean_where(values: Floats, like: Floats) -> float:
    """The harmonic mean, which the huge values that mark gaps in a noise map hardly move."""
    summed, n = 0.0, 0.0
    source, pattern = values.ravel(), like.ravel()
    for i in range(source.size):
        if pattern[i] == pattern[i]:
            summed, n = summed + 1.0 / source[i], n + 1.0
    return n / summed


@kernel
def source_noise(
    noise: Noise, given: float, noise_map: Floats, sky: Floats, segment: Floats, row: Any
) -> Noise:
    """The noise for the sky terms. Also records the sky's own.

    A map is scaled to the sky's measured scatter, since drizzled rms maps overstate the pixel noise.
    """
    row.sky_sigma = given if given == given else noise.sigma
    sigma = row.sky_sigma
    if noise.sigma == noise.sigma:
        row.sky_correlation = 0.5 * (noise.along_x[1] + noise.along_y[1])
    if noise_map.size:
        sigma = _mean_where(noise_map, segment)
        if sigma > 0.0 and noise.sigma > 0.0:
            scale = noise.sigma / _mean_where(noise_map, sky)
            sigma *= scale
            if not 1.0 / MISMATCH < scale < MISMATCH:
                row.flag |= c.NOISE_MISMATCH
        else:
            row.sky_sigma = sigma
    if sigma != sigma:
        row.flag |= c.NO_SKY
    return Noise(sigma, noise.along_x, noise.along_y)


@kernel
def coverage_flags(
    missing: Bools, mask: Bools, centre: tuple[float, float], top: tuple[float, float], rp: float
) -> int:
    """Flags for the parts of a source that the image does not show."""
    (x, y), (ny, nx) = centre, missing.shape
    flags = 0
    to_edge = min(x + 0.5, y + 0.5, nx - 0.5 - x, ny - 0.5 - y)
    if to_edge < EXTENT * rp:
        flags |= c.TRUNCATED_APERTURE
    if any_within(missing, x, y, EXTENT * rp):
        flags |= c.PADDING
    if any_within(mask, x, y, EXTENT * rp):
        flags |= c.MASKED
    if any_within(missing, top[0], top[1], _CORE) or any_within(mask, top[0], top[1], _CORE):
        flags |= c.MASKED_CORE
    if to_edge < rp or flags & c.PADDING:
        seen = enclosed(row_sums(blank(np.zeros((ny, nx)), missing)), circle(x, y), rp)[1]
        if seen < (1.0 - _MOST_LOST) * math.pi * rp * rp:
            flags |= c.CUT_OFF
    return flags


@kernel
def neighbour_flags(segmap: Labels, label: int, x: float, y: float, rp: float) -> int:
    """Flags for the parts of a source's apertures that other segments cover."""
    y0, y1, x0, x1 = square(x, y, EXTENT * rp)
    inner, outer = 0, 0
    for j in range(max(y0, 0), min(y1, segmap.shape[0])):
        for i in range(max(x0, 0), min(x1, segmap.shape[1])):
            if segmap[j, i] != 0 and segmap[j, i] != label:
                inner += (i - x) ** 2 + (j - y) ** 2 <= rp**2
                outer += (i - x) ** 2 + (j - y) ** 2 <= (EXTENT * rp) ** 2
    if inner > _MOST_LOST * math.pi * rp**2:
        return c.CROWDED | c.HIDDEN
    return c.CROWDED if outer > _CROWDED * math.pi * (EXTENT * rp) ** 2 else 0


@kernel
def repair_flags(repaired: Ints, segment: Floats, x: float, y: float, radius: float) -> int:
    """Flags for repaired pixels in the segment, or within ``radius`` of its peak at (x, y)."""
    count, in_core, light = 0, 0, 0.0
    for at in repaired:
        j, i = divmod(at, segment.shape[1])
        own, distance = segment[j, i] == segment[j, i], math.hypot(i - x, j - y)
        count, in_core = count + (own or distance <= radius), in_core + (distance <= min(radius, _CORE))
        light += segment[j, i] if own else 0.0
    lost = in_core > _MOST_REPAIRED or (
        count > 2 * _MOST_REPAIRED and light > _MOST_GUESSED * total(segment)[0]
    )
    return (c.REPAIRED if count else 0) | (c.MASKED_CORE if lost and radius > 0.0 else 0)
