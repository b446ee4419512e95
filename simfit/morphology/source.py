"""One source from pixels to a row of results: the order of the stages, and the flags they raise."""

import math
from typing import Any

import numpy as np

from . import columns as c
from .apertures import EXTENT, Aperture, circle, petrosian_radius, row_sums
from .asymmetry import asymmetry, least_asymmetric_centre, rotation_residual
from .background import fit_background, flat_background, source_shape, subtract
from .edges import has_sharp_feature
from .jit import Bools, Box, Floats, Labels, at_run_time, entry_point
from .level import measure_level
from .moments import centroid, ellipse
from .noise import Noise, is_noise_free, measure_noise
from .padding import mark_map_gaps, missing_pixels
from .pixels import blank, crop, paste, peak, square, total, whole
from .repair import repair_spikes
from .stages import (
    Options,
    circular_statistics,
    flux_beyond,
    gini_statistics,
    median_signal,
    mid_statistics,
    outer_statistics,
)
from .surroundings import coverage_flags, neighbour_flags, repair_flags, separate, source_noise

_MOST_DOUBT = 0.06  # share of a source's flux that may hang on telling its wings from a sky left in
_SHARP = 1.7  # px; a feature narrower than this may be a hit, or a star in an undersampled image


@entry_point
def measure_window(
    pixels: tuple[Floats, Labels, Bools, Floats],
    label: int,
    bounds: Box,
    half: float,
    settings: tuple[int, int, float, float, float, float, float, int],
    out: Any,
    maps: Floats,
) -> bool:
    """Measure the segment ``label``, which lies in ``bounds``, and fill ``out[0]``.

    ``pixels`` are the image, segmap, mask and noise map in a window of half-width ``half``; the last two
    may be empty. ``maps`` receives the planes named in `MAPS` unless it is empty. Values that cannot be
    measured are left as they were. Returns whether a wider window might find another sky.
    """
    raw, segmap, mask, noise_map = pixels
    options, row = Options(*settings), out[0]
    missing = missing_pixels(raw)
    mark_map_gaps(noise_map, missing)
    data = blank(blank(raw, missing), mask) if mask.size else blank(raw, missing)
    image, segment, sky = separate(data, segmap, label)
    noise = measure_noise(sky)
    if noise.sigma != noise.sigma and is_noise_free(image):
        noise = Noise(0.0, noise.along_x, noise.along_y)
    scatter = noise if noise.sigma == noise.sigma else measure_noise(data)
    repaired = repair_spikes(data, scatter)
    if repaired.size:
        image, segment, sky = separate(data, segmap, label)
        row.flag |= repair_flags(repaired, segment, 0.0, 0.0, -1.0)

    mid_x, mid_y = 0.5 * (bounds[2] + bounds[3] - 1), 0.5 * (bounds[0] + bounds[1] - 1)
    level, pedestal = measure_level(sky, mid_x, mid_y, half, noise.sigma)
    plane = flat_background(options.sky if options.sky == options.sky else (level if pedestal else 0.0))
    if options.sky != options.sky and options.measurement > 1:
        shape, spread = source_shape(segment, bounds, level)
        plane = fit_background(image, shape, spread, scatter)
    row.sky_level, level = plane.level, level - plane.level
    subtract(image, plane)
    subtract(segment, plane)
    if plane.along_x != 0.0 or plane.along_y != 0.0:
        subtract(sky, plane)
        level = measure_level(sky, mid_x, mid_y, half, noise.sigma)[0]
    level = level if level == level else 0.0
    noise = source_noise(noise, options.sigma, noise_map, sky, segment, row)
    if maps.size:
        paste(maps[0], image, whole(image))

    own = crop(segment, bounds, np.nan)
    row.flux_segment, area = total(own)
    if area == 0 or not row.flux_segment > 0.0:
        row.flag |= c.NO_FLUX if area else c.MASKED_CORE
        return plane.hint
    x, y = centroid(own)
    _, peak_x, peak_y = peak(own)
    if not (0.0 <= x <= own.shape[1] - 1 and 0.0 <= y <= own.shape[0] - 1):  # negative pixels outweigh it
        row.flag |= c.NO_FLUX
        return plane.hint
    axis_ratio, row.orientation = ellipse(own, x, y)
    x, y, peak_x, peak_y = x + bounds[2], y + bounds[0], peak_x + bounds[2], peak_y + bounds[0]
    row.xc_centroid, row.yc_centroid = x, y
    row.sky_level += plane.along_x * (x - plane.x) + plane.along_y * (y - plane.y)
    row.size, row.ellipticity = math.sqrt(area / math.pi), 1.0 - axis_ratio
    if bounds[0] == 0 or bounds[2] == 0 or bounds[1] == raw.shape[0] or bounds[3] == raw.shape[1]:
        row.flag |= c.EDGE

    sums = row_sums(image)
    rp = petrosian_radius(sums, circle(x, y))
    row.reach = math.hypot(x - mid_x, y - mid_y) + EXTENT * rp
    radius = rp if rp == rp else row.size
    row.flag |= coverage_flags(missing, mask, (x, y), (peak_x, peak_y), radius)
    for at_x, at_y in ((x, y), (peak_x, peak_y)):  # the centroid shies away from what is hidden
        row.flag |= neighbour_flags(segmap, label, at_x, at_y, radius)
    row.flag |= repair_flags(repaired, segment, peak_x, peak_y, 2.0 * radius)
    y0, y1, x0, x1 = square(x, y, EXTENT * radius)
    used = min(y0, bounds[0]), max(y1, bounds[1]), min(x0, bounds[2]), max(x1, bounds[3])
    if scatter.sigma > 0.0 and has_sharp_feature(image, used, scatter.sigma, _SHARP):
        row.flag |= c.SHARP
    if row.flag & (c.MASKED_CORE | c.CUT_OFF):
        return plane.hint
    row.flux = row.flux_segment + (flux_beyond(image, segment, x, y, EXTENT * rp) if rp == rp else 0.0)
    if plane.doubt * max(math.pi * (EXTENT * radius) ** 2, area) > _MOST_DOUBT * row.flux:
        row.flag |= c.UNCERTAIN_SKY
    if options.stages & c.SIGNAL:
        row.sn_median = median_signal(image, x, y, 0.5 * row.size, level) / row.sky_sigma
    if options.stages & (c.MULTIMODE | c.BASINS):
        mid_statistics(image, segment, bounds, options, row, maps)
    if not options.stages & c.CENTRE or row.flag & c.HIDDEN:
        return plane.hint
    if rp != rp:
        row.flag |= c.NO_PETROSIAN
        return plane.hint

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
    return plane.hint
