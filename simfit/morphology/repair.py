"""Interpolating over hot and cold pixels and cosmic rays."""

import math

import numpy as np

from .jit import Floats, Ints, at_run_time, kernel
from .noise import Noise
from .pixels import crop, whole, widen
from .spikes import FAINTEST, MARGIN, cut, mark_spikes

_DEEP = 15.0  # sigma; beyond a pixel with this much spilt charge in it, the next holds some under the noise


@kernel
def _holds_spill(values: Floats, bad: Ints, at: int, step: int, sigma: float) -> bool:
    """Whether some of a hit's charge has spread one ``step`` past its pixel ``at``."""
    beside, near, far = values[at + step], values[at + 2 * step], values[at + 3 * step]
    spill = beside - 2.0 * near + far
    bend = near - 2.0 * far + values[at + 4 * step]
    drop = values[at] - beside
    if max(FAINTEST * sigma, 4.0 * abs(bend)) < spill < drop:
        return True
    return bad[at - step] > 0 and _DEEP * sigma < drop < 0.2 * (values[at - step] - beside)


@kernel
def _mark_spill(image: Floats, bad: Ints, sigma: float) -> None:
    """Add up to two rings of pixels to the hits."""
    values, width = image.ravel(), image.shape[1]
    for ring in range(1, 3):
        for at in range(values.size):
            for step in (at_run_time(1), at_run_time(-1), width, -width):
                if bad[at] == ring and not bad[at + step] and _holds_spill(values, bad, at, step, sigma):
                    bad[at + step] = ring + 1


@kernel
def _interpolate(image: Floats, at: int, bad: Ints, sigma: float) -> float:
    """A marked pixel's value from the cubics along its row and its column; the shorter gap counts more."""
    values, summed, weights = image.ravel(), 0.0, 0.0
    for step in (at_run_time(1), image.shape[1]):
        before, after = cut(bad, at, step)
        left, right = (at - before) // step, (after - at) // step
        value = (right * values[before] + left * values[after]) / (left + right)
        if bad[before] or bad[after] or value != value:
            continue
        bend = values[before] + values[after] - values[before - step] - values[after + step]
        if bend == bend and not (bad[before - step] or bad[after + step]):
            if left + right > 3:  # a wide gap would magnify the bend's noise
                bend = math.copysign(max(abs(bend) - 3.0 * sigma, 0.0), bend)
            value += 0.5 * bend * left * right / (left + right + 1)
        summed, weights = summed + value / (left + right) ** 4, weights + 1.0 / (left + right) ** 4
    return summed / weights


@kernel
def repair_spikes(image: Floats, noise: Noise) -> Ints:
    """Interpolate over the spikes in place, and give their pixels' flat indices.

    Nothing is repaired where the sky has no noise, since single photons are spikes too.
    """
    # Differences of adjacent pixels are all that is used, and correlation makes them quieter.
    sigma = noise.sigma * math.sqrt(1.0 - min(max(0.5 * (noise.along_x[1] + noise.along_y[1]), 0.0), 0.5))
    repaired, n = np.empty(image.size, np.int32), 0
    for _ in range(3 if sigma > 0.0 else 0):  # a spike can hide a fainter one beside it
        wide = crop(image, widen(whole(image), at_run_time(MARGIN)), np.nan)
        bad, excess = mark_spikes(wide, sigma)
        if bad.size == 0:
            break
        _mark_spill(wide, bad, sigma)
        for at in range(wide.size):
            if bad[at] and n < repaired.size:
                y, x = at // wide.shape[1] - MARGIN, at % wide.shape[1] - MARGIN
                value = _interpolate(wide, at, bad, sigma)
                if value == value or excess[at] == excess[at]:
                    image[y, x] = value if value == value else image[y, x] - excess[at]
                    repaired[n], n = y * image.shape[1] + x, n + 1
    return repaired[:n]
