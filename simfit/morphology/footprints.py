"""Footprints drawn from a source's own light, rather than from a detection threshold.

``image`` has NaN for unusable pixels, and ``segment`` is the image with NaN outside the source's segment.
"""

import math

import numpy as np

from .apertures import Aperture, annulus, row_sums
from .jit import Box, Floats, kernel
from .pixels import (
    boxcar_taps,
    crop,
    descending,
    flood,
    gaussian_taps,
    keep,
    peak,
    smooth,
    square,
    total,
    whole,
)


@kernel
def _overlay(smoothed: Floats, like: Floats) -> Floats:
    """``smoothed``, with NaN wherever ``like`` has it."""
    out = np.empty(smoothed.shape)
    source, pattern, target = smoothed.ravel(), like.ravel(), out.ravel()
    for i in range(source.size):
        target[i] = source[i] if pattern[i] == pattern[i] else np.nan
    return out


@kernel
def _piece_with_peak(smoothed: Floats, threshold: float, segment: Floats) -> Floats:
    seeds = _overlay(smoothed, segment)
    return flood(smoothed, threshold, seeds, peak(seeds)[0])


@kernel
def gini_footprint(
    image: Floats, segment: Floats, bounds: Box, aperture: Aperture, rp: float
) -> tuple[Floats, Box]:
    """The image within the Gini footprint (NaN elsewhere), in a box, and that box.

    The image is smoothed with sigma = 0.2 ``rp`` and cut at its mean on the Petrosian ellipse.
    """
    y0, y1, x0, x1 = square(aperture.x, aperture.y, 1.3 * rp + 1.0)
    box = (
        max(min(y0, bounds[0]), 0),
        min(max(y1, bounds[1]), image.shape[0]),
        max(min(x0, bounds[2]), 0),
        min(max(x1, bounds[3]), image.shape[1]),
    )
    patch = crop(image, box, np.nan)
    smoothed = smooth(image, box, gaussian_taps(0.2 * rp))
    local = Aperture(aperture.x - box[2], aperture.y - box[0], aperture.axis_ratio, aperture.angle)
    flux, area = annulus(row_sums(_overlay(smoothed, patch)), local, rp - 0.5, rp + 0.5)
    return keep(patch, _piece_with_peak(smoothed, flux / area, crop(segment, box, np.nan))), box


@kernel
def outline(image: Floats, segment: Floats, threshold: float) -> Floats:
    """1 where a 3 x 3 mean exceeds ``threshold`` in the piece with the peak, 0 elsewhere, NaN if unusable."""
    smoothed = smooth(image, whole(image), boxcar_taps(3.0))
    return _overlay(_piece_with_peak(smoothed, threshold, segment), image)


@kernel
def largest_radius(shape: Floats, aperture: Aperture) -> float:
    """The semi-major axis of the smallest ellipse around the centres of the positive pixels."""
    cos, sin = math.cos(aperture.angle), math.sin(aperture.angle)
    largest = 0.0
    for y in range(shape.shape[0]):
        for x in range(shape.shape[1]):
            if shape[y, x] > 0.0:
                dx, dy = x - aperture.x, y - aperture.y
                across = (dy * cos - dx * sin) / aperture.axis_ratio
                largest = max(largest, (dx * cos + dy * sin) ** 2 + across**2)
    return math.sqrt(largest)


@kernel
def quantile_footprint(image: Floats, segment: Floats, eta: float, blend: float, majority: bool) -> Floats:
    """The image within the quantile footprint (Freeman et al. 2013, section 4.3), NaN elsewhere.

    The threshold falls until it is ``eta`` of the mean above it. Clumps count if they reach the
    ``blend`` quantile of the segment's pixels, so 1 keeps the peak's clump alone. With ``majority``
    the result is tidied by a 3 x 3 vote and negative pixels are zeroed, as in statmorph.
    """
    ranked = descending(segment)[0]
    seed_level = ranked[int((1.0 - blend) * (ranked.size - 1))]
    low, high = 0.0, eta * ranked[0]
    for _ in range(16):
        middle = 0.5 * (low + high)
        flux, n = total(keep(image, flood(image, middle, segment, seed_level)))
        low, high = (low, middle) if middle * n > eta * flux else (middle, high)
    inside = flood(image, high, segment, seed_level)
    if not majority:
        return keep(image, inside)
    votes = smooth(inside, whole(image), boxcar_taps(3.0))
    out = keep(image, flood(votes, 0.5, segment, seed_level))
    values = out.ravel()
    for i in range(values.size):
        values[i] = 0.0 if values[i] < 0.0 else values[i]
    return out
