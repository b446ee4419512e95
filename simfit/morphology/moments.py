"""Centroids and second moments. NaN marks the pixels that take no part."""

import math

from .jit import Floats, kernel


@kernel
def centroid(image: Floats) -> tuple[float, float]:
    """The flux-weighted mean x and y."""
    flux, sum_x, sum_y = 0.0, 0.0, 0.0
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            value = image[y, x] if image[y, x] == image[y, x] else 0.0
            flux, sum_x, sum_y = flux + value, sum_x + value * x, sum_y + value * y
    return sum_x / flux, sum_y / flux


@kernel
def ellipse(image: Floats, xc: float, yc: float) -> tuple[float, float]:
    """Axis ratio b/a and position angle from the positive pixels' second moments about a point.

    A source thinner than a pixel is given a pixel's own variance, 1/12, as in SExtractor.
    """
    flux, xx, yy, xy = 0.0, 0.0, 0.0, 0.0
    for y in range(image.shape[0]):
        for x in range(image.shape[1]):
            value = image[y, x] if image[y, x] > 0.0 else 0.0
            flux += value
            xx += value * (x - xc) ** 2
            yy += value * (y - yc) ** 2
            xy += value * (x - xc) * (y - yc)
    xx, yy, xy = xx / flux, yy / flux, xy / flux
    if xx * yy - xy**2 < 1.0 / 144.0:
        xx, yy = xx + 1.0 / 12.0, yy + 1.0 / 12.0
    mean, spread = 0.5 * (xx + yy), math.hypot(0.5 * (xx - yy), xy)
    return math.sqrt((mean - spread) / (mean + spread)), 0.5 * math.atan2(2.0 * xy, xx - yy)
