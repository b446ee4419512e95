"""One source from pixels to a row of results: the order of the stages, and the flags they raise."""

import math
from typing import Any, NamedTuple

import numpy as np

from . import columns as c
from .apertures import EXTENT, Aperture, circle, enclosed, petrosian_radius, radius_holding, row_sums
from .asymmetry import asymmetry, least_asymmetric_centre, rotation_residual
from .footprints import gini_footprint, largest_radius, outline, quantile_footprint
from .gini import gini, m20
from .jit import Bools, Box, Floats, Labels, entry_point, kernel
from .mid import intensity_deviation, multimode
from .moments import centroid, ellipse
from .pixels import any_within, crop, descending, median, paste, peak, square, total, widen
from .sky import Noise, blank, is_noise_free, measure_level, measure_noise, missing_pixels
from .smoothness import RESOLVED, smoothness

FOOTPRINTS = ("segment", "quantile", "statmorph")
MAPS = ("image", "mid_footprint", "multimode_groups", "basins", "residual", "gini_footprint", "outline")

_MISMATCH = 4.0  # factor between a noise map and the sky's scatter that drizzling cannot explain
_CORE = 3.0  # px around the peak that must be usable
_MOST_LOST = 0.15  # share of the Petrosian circle that may be off the image or missing


class Options(NamedTuple):
    """Settings as the kernels take them. NaN asks for the sky's level or noise to be measured."""

    stages: int
    footprint: int
    eta: float
    blend: float
    smoothing: float
    sky: float
    sigma: float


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
    image, segment, sky = _separate(blank(raw, missing), segmap, mask, label)
    mid_x, mid_y = 0.5 * (bounds[2] + bounds[3] - 1), 0.5 * (bounds[0] + bounds[1] - 1)
    noise = measure_noise(sky)
    if noise.sigma != noise.sigma and is_noise_free(image):
        noise = Noise(0.0, noise.along_x, noise.along_y)
    level, pedestal = measure_level(sky, mid_x, mid_y, half, noise.sigma)
    row.sky_level = options.sky if options.sky == options.sky else (level if pedestal else 0.0)
    level = level - row.sky_level if level == level else 0.0
    if row.sky_level != 0.0:
        _subtract(image, row.sky_level)
        _subtract(segment, row.sky_level)
    noise = _source_noise(noise, options.sigma, noise_map, sky, segment, row)
    if maps.size:
        paste(maps[0], image, _whole(image))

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
    row.flag |= _coverage_flags(missing, mask, (x, y), (peak_x, peak_y), rp if rp == rp else row.size)
    if row.flag & (c.MASKED_CORE | c.CUT_OFF):
        return
    row.flux = row.flux_segment + (_flux_beyond(image, segment, x, y, EXTENT * rp) if rp == rp else 0.0)
    if options.stages & c.SIGNAL:
        row.sn_median = _median_signal(image, x, y, 0.5 * row.size, level) / row.sky_sigma
    if options.stages & (c.MULTIMODE | c.BASINS):
        _mid_statistics(image, segment, bounds, options, row, maps)
    if not options.stages & c.CENTRE:
        return
    if rp != rp:
        row.flag |= c.NO_PETROSIAN
        return

    search = Noise(noise.sigma if noise.sigma == noise.sigma else 0.0, noise.along_x, noise.along_y)
    x, y = least_asymmetric_centre(image, (x, y), (peak_x, peak_y), EXTENT * rp, search)
    row.xc_asymmetry, row.yc_asymmetry = x, y
    row.asymmetry = asymmetry(image, circle(x, y), 0.0, EXTENT * rp, noise, np.bool_(False))
    if options.stages & c.SQUARES:
        row.rms_asymmetry2 = asymmetry(image, circle(x, y), 0.0, EXTENT * rp, noise, np.bool_(True))
    if maps.size:
        _, residual, box = rotation_residual(image, x, y, EXTENT * rp)
        paste(maps[4], residual, box)
    axis_ratio, row.orientation_asymmetry = ellipse(own, x - bounds[2], y - bounds[0])
    row.elongation_asymmetry = 1.0 / axis_ratio
    oval = Aperture(x, y, axis_ratio, row.orientation_asymmetry)
    reach = max(EXTENT * rp, _circular_statistics(image, sums, circle(x, y), noise, options, row))
    if options.stages & c.ELLIPSE:
        row.rpetro_ellip = petrosian_radius(sums, oval)
        if row.rpetro_ellip != row.rpetro_ellip:
            row.flag |= c.NO_PETROSIAN
        elif options.stages & c.GINI:
            _gini_statistics(image, segment, bounds, oval, noise_map, row, maps)
    if options.stages & c.OUTSKIRTS:
        _outer_statistics(image, segment, sums, oval, level + row.sky_sigma, noise, row, maps)
    row.reach = math.hypot(x - mid_x, y - mid_y) + reach


@kernel
def _whole(image: Floats) -> Box:
    return np.int64(0), image.shape[0], np.int64(0), image.shape[1]


@kernel
def _separate(image: Floats, segmap: Labels, mask: Bools, label: int) -> tuple[Floats, Floats, Floats]:
    """The image without its neighbours and masked pixels, the segment alone, and the sky alone."""
    if mask.size:
        image = blank(image, mask)
    segment, sky = np.empty(image.shape), np.empty(image.shape)
    values, labels, own, empty = image.ravel(), segmap.ravel(), segment.ravel(), sky.ravel()
    for i in range(values.size):
        own[i] = values[i] if labels[i] == label else np.nan
    for i in range(values.size):
        empty[i] = values[i] if labels[i] == 0 else np.nan
    for i in range(values.size):
        values[i] = values[i] if (labels[i] == 0) | (labels[i] == label) else np.nan
    return image, segment, sky


@kernel
def _subtract(image: Floats, level: float) -> None:
    values = image.ravel()
    for i in range(values.size):
        values[i] -= level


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
def _source_noise(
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
            if not 1.0 / _MISMATCH < scale < _MISMATCH:
                row.flag |= c.NOISE_MISMATCH
        else:
            row.sky_sigma = sigma
    if sigma != sigma:
        row.flag |= c.NO_SKY
    return Noise(sigma, noise.along_x, noise.along_y)


@kernel
def _coverage_flags(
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
def _flux_beyond(image: Floats, segment: Floats, x: float, y: float, radius: float) -> float:
    """The flux in a circle that lies outside the segment."""
    y0, y1, x0, x1 = square(x, y, radius)
    flux = 0.0
    for j in range(max(y0, 0), min(y1, image.shape[0])):
        for i in range(max(x0, 0), min(x1, image.shape[1])):
            outside = segment[j, i] != segment[j, i] and image[j, i] == image[j, i]
            flux += image[j, i] if outside and (i - x) ** 2 + (j - y) ** 2 <= radius**2 else 0.0
    return flux


@kernel
def _median_signal(image: Floats, x: float, y: float, radius: float, level: float) -> float:
    box = square(x, y, max(radius, 1.0))
    patch = crop(image, box, np.nan)
    for j in range(patch.shape[0]):
        for i in range(patch.shape[1]):
            if (i + box[2] - x) ** 2 + (j + box[0] - y) ** 2 > max(radius, 1.0) ** 2:
                patch[j, i] = np.nan
    return median(patch) - level


@kernel
def _mid_statistics(
    image: Floats, segment: Floats, bounds: Box, options: Options, row: Any, maps: Floats
) -> None:
    if options.footprint:
        statmorph = options.footprint == 2
        segment = quantile_footprint(
            image, segment, options.eta, 1.0 if statmorph else options.blend, statmorph
        )
        bounds = _whole(image)
    box = widen(bounds, int(4.0 * options.smoothing + 0.5) + 1)
    own = crop(segment, box, np.nan)
    if not total(own)[0] > 0.0:
        row.flag |= c.NO_FOOTPRINT
        return
    threshold = np.nan
    if options.stages & c.MULTIMODE:
        row.multimode_area, row.multimode_ratio, threshold = multimode(own)
    if options.stages & c.BASINS:
        values, basin = intensity_deviation(own, options.smoothing)
        row.intensity, row.deviation, row.peak_separation, row.peak_ratio, row.peak_dip = values
        if maps.size:
            paste(maps[1], own, box)
            groups, peaks = np.empty(own.shape), np.empty(own.shape)
            for i in range(own.size):
                value = own.ravel()[i]
                groups.ravel()[i] = value if value >= threshold else np.nan
                peaks.ravel()[i] = basin[i] if value == value and basin[i] else np.nan
            paste(maps[2], groups, box)
            paste(maps[3], peaks, box)


@kernel
def _circular_statistics(
    image: Floats, sums: Floats, ring: Aperture, noise: Noise, options: Options, row: Any
) -> float:
    """The Petrosian radius about the asymmetry centre, C and S. Returns the largest radius used."""
    rp = row.rpetro_circ = petrosian_radius(sums, ring)
    if rp != rp:
        row.flag |= c.NO_PETROSIAN
        return 0.0
    if options.stages & c.GROWTH:
        flux = enclosed(sums, ring, EXTENT * rp)[0]
        row.r20 = radius_holding(sums, ring, 0.2 * flux, 0.0, EXTENT * rp)
        row.r50 = radius_holding(sums, ring, 0.5 * flux, row.r20, EXTENT * rp)
        row.r80 = radius_holding(sums, ring, 0.8 * flux, row.r50, EXTENT * rp)
        row.concentration = 5.0 * math.log10(row.r80 / row.r20)
        row.flux_circ = enclosed(sums, ring, 2.0 * rp)[0]
        if row.concentration != row.concentration:
            row.flag |= c.NO_FLUX
    if options.stages & c.SMOOTHNESS:
        if rp < RESOLVED:
            row.flag |= c.UNRESOLVED
        else:
            row.smoothness = smoothness(image, ring.x, ring.y, rp, noise)
            if row.smoothness != row.smoothness and not row.flag & c.NO_SKY:
                row.flag |= c.NO_FLUX
    return 2.0 * rp


@kernel
def _gini_statistics(
    image: Floats, segment: Floats, bounds: Box, oval: Aperture, noise_map: Floats, row: Any, maps: Floats
) -> None:
    own, box = gini_footprint(image, segment, bounds, oval, row.rpetro_ellip)
    values, places = descending(own)
    if values.size < 2:
        row.flag |= c.NO_FOOTPRINT
        return
    row.gini, row.m20 = gini(values), m20(own, values, places)
    if row.m20 != row.m20:
        row.flag |= c.UNRESOLVED
    row.gini_m20_bulge = -0.693 * row.m20 + 4.95 * row.gini - 3.96
    row.gini_m20_merger = 0.139 * row.m20 + 0.990 * row.gini - 0.327
    sigmas = crop(noise_map, box, row.sky_sigma).ravel()
    signal, n = 0.0, 0
    while n < values.size and values[n] >= 0.0:
        signal, n = signal + values[n] / sigmas[places[n]], n + 1
    row.sn_per_pixel = signal / n
    if maps.size:
        paste(maps[5], own, box)


@kernel
def _outer_statistics(
    image: Floats,
    segment: Floats,
    sums: Floats,
    oval: Aperture,
    threshold: float,
    noise: Noise,
    row: Any,
    maps: Floats,
) -> None:
    if threshold != threshold:
        return
    # Without noise the outline would be the whole image, so it stops at 1e-4 of the peak.
    shape = outline(image, segment, max(threshold, 1e-4 * peak(segment)[0]))
    ring = circle(oval.x, oval.y)
    rmax = largest_radius(shape, ring)
    if not rmax > 0.0:
        row.flag |= c.NO_FOOTPRINT
        return
    row.rmax_circ, row.rmax_ellip = rmax, largest_radius(shape, oval)
    silent = Noise(0.0, noise.along_x, noise.along_y)
    row.shape_asymmetry = asymmetry(shape, ring, 0.0, rmax, silent, np.bool_(False))
    flux = enclosed(sums, oval, row.rmax_ellip)[0]
    row.rhalf_ellip = radius_holding(sums, oval, 0.5 * flux, 0.0, row.rmax_ellip)
    if row.rhalf_ellip == row.rhalf_ellip:
        row.outer_asymmetry = asymmetry(image, oval, row.rhalf_ellip, row.rmax_ellip, noise, np.bool_(False))
    else:
        row.flag |= c.NO_FLUX
    if maps.size:
        paste(maps[6], shape, _whole(image))
