"""One source from pixels to a row of results: the order of the stages, and the flags they raise."""

import math
from typing import Any

import numpy as np

from . import columns as c
from .apertures import EXTENT, Aperture, circle, petrosian_radius, row_sums
from .asymmetry import asymmetry, least_asymmetric_centre, rotation_residual
from .jit import Bools, Box, Floats, Labels, at_run_time, entry_point
from .moments import centroid, ellipse
from .pixels import crop, paste, peak, total, whole
from .sky import Noise, blank, is_noise_free, measure_level, measure_noise, missing_pixels
from .stages import (
    Options,
    circular_statistics,
    flux_beyond,
    gini_statistics,
    median_signal,
    mid_statistics,
    outer_statistics,
)
from .surroundings import coverage_flags, separate, source_noise, subtract


@entry_point
def measure_window(
    pixels: tuple[Floats, Labels, Bools, Floats],
    label: int,
    bounds: Box,
    half: float,
    settings: tuple[int, int, float, float, float, float, float],
    out: Any,
    maps: Floats,
) -> None:
    """Measure the segment ``label``, which lies in ``bounds``, and fill ``out[0]``.

    ``pixels`` are the image, segmap, mask and noise map in a window of half-width ``half``; the last two
    may be empty. ``maps`` receives the planes named in `MAPS` unless it is empty. Values that cannot be
    measured are left as they were.
    """
    raw, segmap, mask, noise_map = pixels
    options, row = Options(*settings), out[0]
    missing = missing_pixels(raw)
    for i in range(noise_map.size):
        missing.ravel()[i] |= not 0.0 <= noise_map.ravel()[i] < np.inf
    image, segment, sky = separate(blank(raw, missing), segmap, mask, label)
    mid_x, mid_y = 0.5 * (bounds[2] + bounds[3] - 1), 0.5 * (bounds[0] + bounds[1] - 1)
    noise = measure_noise(sky)
    if noise.sigma != noise.sigma and is_noise_free(image):
        noise = Noise(0.0, noise.along_x, noise.along_y)
    level, pedestal = measure_level(sky, mid_x, mid_y, half, noise.sigma)
    row.sky_level = options.sky if options.sky == options.sky else (level if pedestal else 0.0)
    level = level - row.sky_level if level == level else 0.0
    if row.sky_level != 0.0:
        subtract(image, row.sky_level)
        subtract(segment, row.sky_level)
    noise = source_noise(noise, options.sigma, noise_map, sky, segment, row)
    if maps.size:
        paste(maps[0], image, whole(image))

    own = crop(segment, bounds, np.nan)
    row.flux_segment, area = total(own)
    if area == 0 or not row.flux_segment > 0.0:
        row.flag |= c.NO_FLUX if area else c.MASKED_CORE
        return
    x, y = centroid(own)
    _, peak_x, peak_y = peak(own)
    if not (0.0 <= x <= own.shape[1] - 1 and 0.0 <= y <= own.shape[0] - 1):  # negative pixels outweigh it
        row.flag |= c.NO_FLUX
        return
    axis_ratio, row.orientation = ellipse(own, x, y)
    x, y, peak_x, peak_y = x + bounds[2], y + bounds[0], peak_x + bounds[2], peak_y + bounds[0]
    row.xc_centroid, row.yc_centroid = x, y
    row.size, row.ellipticity = math.sqrt(area / math.pi), 1.0 - axis_ratio
    if bounds[0] == 0 or bounds[2] == 0 or bounds[1] == raw.shape[0] or bounds[3] == raw.shape[1]:
        row.flag |= c.EDGE

    sums = row_sums(image)
    rp = petrosian_radius(sums, circle(x, y))
    row.reach = math.hypot(x - mid_x, y - mid_y) + EXTENT * rp
    row.flag |= coverage_flags(missing, mask, (x, y), (peak_x, peak_y), rp if rp == rp else row.size)
    if row.flag & (c.MASKED_CORE | c.CUT_OFF):
        return
    row.flux = row.flux_segment + (flux_beyond(image, segment, x, y, EXTENT * rp) if rp == rp else 0.0)
    if options.stages & c.SIGNAL:
        row.sn_median = median_signal(image, x, y, 0.5 * row.size, level) / row.sky_sigma
    if options.stages & (c.MULTIMODE | c.BASINS):
        mid_statistics(image, segment, bounds, options, row, maps)
    if not options.stages & c.CENTRE:
        return
    if rp != rp:
        row.flag |= c.NO_PETROSIAN
        return

    search = Noise(noise.sigma if noise.sigma == noise.sigma else 0.0, noise.along_x, noise.along_y)
    x, y = least_asymmetric_centre(image, (x, y), (peak_x, peak_y), EXTENT * rp, search)
    row.xc_asymmetry, row.yc_asymmetry = x, y
    row.asymmetry = asymmetry(image, circle(x, y), 0.0, EXTENT * rp, noise, at_run_time(1))
    if options.stages & c.SQUARES:
        row.rms_asymmetry2 = asymmetry(image, circle(x, y), 0.0, EXTENT * rp, noise, at_run_time(2))
    if maps.size:
        _, residual, box = rotation_residual(image, x, y, EXTENT * rp)
        paste(maps[4], residual, box)
    axis_ratio, row.orientation_asymmetry = ellipse(own, x - bounds[2], y - bounds[0])
    row.elongation_asymmetry = 1.0 / axis_ratio
    oval = Aperture(x, y, axis_ratio, row.orientation_asymmetry)
    reach = max(EXTENT * rp, circular_statistics(image, sums, circle(x, y), noise, options, row))
    if options.stages & c.ELLIPSE:
        row.rpetro_ellip = petrosian_radius(sums, oval)
        if row.rpetro_ellip != row.rpetro_ellip:
            row.flag |= c.NO_PETROSIAN
        elif options.stages & c.GINI:
            gini_statistics(image, segment, bounds, oval, noise_map, row, maps)
    if options.stages & c.OUTSKIRTS:
        outer_statistics(image, segment, sums, oval, level + row.sky_sigma, noise, row, maps)
    row.reach = math.hypot(x - mid_x, y - mid_y) + reach
