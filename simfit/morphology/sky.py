"""A look at a whole image's sky, for detection and for others who have no source to measure yet."""

import math

import numpy as np

from .background import fit_background, source_shape, subtract
from .jit import Bools, Floats, Labels, entry_point
from .level import overall_level
from .noise import LAGS, Noise, measure_noise
from .padding import mark_map_gaps, missing_pixels
from .pixels import blank, bounds_of
from .repair import repair_spikes
from .surroundings import separate


@entry_point
def inspect_image(image: Floats) -> tuple[Floats, float, float, float]:
    """A first look at an image whose sources are not yet known.

    Returns the image with NaN for missing data and its spikes repaired, the level of a sky that plainly
    was not subtracted (else 0), the pixel noise, and the correlation of adjacent pixels.
    """
    data = blank(image, missing_pixels(image))
    noise = measure_noise(data)
    repair_spikes(data, noise)
    level, pedestal = overall_level(data, noise.sigma)
    return data, level if pedestal else 0.0, noise.sigma, 0.5 * (noise.along_x[1] + noise.along_y[1])


@entry_point
def map_gaps(noise_map: Floats) -> Bools:
    """Where a noise map says that there are no data."""
    gaps = np.zeros(noise_map.shape, np.bool_)
    mark_map_gaps(noise_map, gaps)
    return gaps


@entry_point
def refit_sky(image: Floats, signal: Floats, segmap: Labels, label: int, sigma: float, rho: float) -> float:
    """Overwrite ``signal`` with the image less the plane of its sky, and give the most that a pixel changed.

    The plane is fitted about the segment ``label``, which is 0 if there is none. ``sigma`` and ``rho`` are
    the noise and the correlation of adjacent pixels.
    """
    along = np.empty(LAGS)
    for lag in range(LAGS):
        along[lag] = math.pow(rho, lag * lag)
    light, segment, sky = separate(image, segmap, label)
    shape, radius = source_shape(segment, bounds_of(segmap, label), overall_level(sky, sigma)[0])
    better = image.copy()
    subtract(better, fit_background(light, shape, radius, Noise(sigma, along, along)))
    old, new, change = signal.ravel(), better.ravel(), 0.0
    for i in range(new.size):
        if new[i] != old[i]:
            change, old[i] = max(change, abs(new[i] - old[i])) if new[i] == new[i] else change, new[i]
    return change
