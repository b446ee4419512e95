"""Exact photometry in circles and ellipses, and the radii that follow from it.

By Green's theorem the flux inside a curve is the integral of P dy along it, where P is the running sum
of each row. So an aperture costs its perimeter, not its area, and partial pixels are exact.
"""

import math
from typing import NamedTuple

import numpy as np

from .jit import Floats, kernel

ETA = 0.2
"""Petrosian ratio: the mean in the annulus over the mean inside."""
EXTENT = 1.5
"""Radius of the aperture of C, A and S, in Petrosian radii."""

_CLEARLY = 1.5  # times ETA, above which a rough ratio settles that the Petrosian radius lies farther out

type _Point = tuple[float, float]
"""A radius and `_excess` there, which is NaN if it is not yet known."""


class Aperture(NamedTuple):
    """A family of concentric ellipses."""

    x: float
    y: float
    axis_ratio: float
    angle: float


@kernel
def circle(x: float, y: float) -> Aperture:
    return Aperture(x, y, 1.0, 0.0)


@kernel
def row_sums(image: Floats) -> Floats:
    """Running sums along each row, shape (ny, nx + 1, 2): of the values, and of the pixels not NaN."""
    ny, nx = image.shape
    sums = np.empty((ny, nx + 1, 2))
    for y in range(ny):
        flux, area = 0.0, 0.0
        sums[y, 0, 0] = sums[y, 0, 1] = 0.0
        for x in range(nx):
            usable = image[y, x] == image[y, x]
            flux += image[y, x] if usable else 0.0
            area += 1.0 if usable else 0.0
            sums[y, x + 1, 0], sums[y, x + 1, 1] = flux, area
    return sums


@kernel
def enclosed(sums: Floats, aperture: Aperture, a: float) -> tuple[float, float]:
    """Flux and usable area inside the ellipse of semi-major axis ``a``, from `row_sums`."""
    if not a > 0.0:
        return 0.0, 0.0
    ny, nx = sums.shape[0], sums.shape[1] - 1
    b = a * aperture.axis_ratio
    cos, sin = math.cos(aperture.angle), math.sin(aperture.angle)
    xx, yy, xy = (a * cos) ** 2 + (b * sin) ** 2, (a * sin) ** 2 + (b * cos) ** 2, (a * a - b * b) * cos * sin
    half_x, half_y, ab = math.sqrt(xx), math.sqrt(yy), a * b
    per_xx, per_yy, per_ab2 = 1.0 / xx, 1.0 / yy, 1.0 / (ab * ab)
    # The bottom, right, top and left extremes cut the outline into arcs monotonic in both x and y.
    corners_x = (-xy / half_y, half_x, xy / half_y, -half_x)
    corners_y = (-half_y, xy / half_x, half_y, -xy / half_x)
    xc, yc = aperture.x + 0.5, aperture.y + 0.5  # pixel i now spans i to i + 1
    flux, area = 0.0, 0.0
    for arc in range(4):
        x, y = corners_x[arc], corners_y[arc]
        end_x, end_y = corners_x[(arc + 1) % 4], corners_y[(arc + 1) % 4]
        step_x, step_y = (1 if arc == 0 or arc == 3 else -1), (1 if arc < 2 else -1)
        i, j = math.floor(xc + x), math.floor(yc + y)
        last = False
        while not last:
            line_x, line_y = i + (step_x > 0) - xc, j + (step_y > 0) - yc
            crosses_x, crosses_y = (end_x - line_x) * step_x > 0.0, (end_y - line_y) * step_y > 0.0
            at_x = (xy * line_x - step_x * ab * math.sqrt(max(xx - line_x**2, 0.0))) * per_xx
            next_i, next_j = i, j
            if crosses_x and (not crosses_y or (line_y - at_x) * step_y > 0.0):
                next_x, next_y, next_i = line_x, at_x, i + step_x
            elif crosses_y:
                at_y = (xy * line_y + step_y * ab * math.sqrt(max(yy - line_y**2, 0.0))) * per_yy
                next_x, next_y, next_j = at_y, line_y, j + step_y
            else:
                next_x, next_y, last = end_x, end_y, True
            if 0 <= j < ny and i >= 0:
                dx, dy = next_x - x, next_y - y
                chord2 = max(yy * dx * dx - 2.0 * xy * dx * dy + xx * dy * dy, 0.0) * per_ab2
                inside = (xc + 0.5 * (x + next_x) - i) * dy + ab * _segment_area(chord2)
                left, right = min(i, nx), min(i + 1, nx)
                flux += sums[j, left, 0] * dy + (sums[j, right, 0] - sums[j, left, 0]) * inside
                area += sums[j, left, 1] * dy + (sums[j, right, 1] - sums[j, left, 1]) * inside
            x, y, i, j = next_x, next_y, next_i, next_j
    return flux, area


@kernel
def _segment_area(chord2: float) -> float:
    """Area between the unit circle and a chord, given the chord's squared length."""
    chord = math.sqrt(chord2)
    if chord2 < 0.25:
        series = 1 / 12 + chord2 * (1 / 160 + chord2 * (3 / 3584 + chord2 * (5 / 36864)))
        return chord * chord2 * series
    half = min(0.5 * chord, 1.0)
    return math.asin(half) - half * math.sqrt(1.0 - half * half)


@kernel
def annulus(sums: Floats, aperture: Aperture, inner: float, outer: float) -> tuple[float, float]:
    """Flux and usable area between two ellipses."""
    flux_in, area_in = enclosed(sums, aperture, inner)
    flux_out, area_out = enclosed(sums, aperture, outer)
    return flux_out - flux_in, area_out - area_in


@kernel
def _over_eta(inside: tuple[float, float], ring: tuple[float, float]) -> float:
    """The mean in a ring less `ETA` of the mean inside it, from the flux and area of each."""
    return ring[0] / ring[1] - ETA * inside[0] / inside[1] if ring[1] > 1e-6 else np.nan


@kernel
def _excess(sums: Floats, aperture: Aperture, a: float, target: float) -> float:
    """Positive inside the radius sought: the one that holds flux ``target``, or for NaN the Petrosian."""
    inside = enclosed(sums, aperture, a)
    if target == target:
        return target - inside[0]
    return _over_eta(inside, annulus(sums, aperture, a - 0.5, a + 0.5))


@kernel
def _root(sums: Floats, aperture: Aperture, inner: _Point, outer: _Point, target: float) -> float:
    """The zero of `_excess` in a bracket, by the Illinois method; NaN if it is no bracket."""
    (low, at_low), (high, at_high) = inner, outer
    if at_low != at_low:
        at_low = _excess(sums, aperture, low, target)
    if not at_low > 0.0 >= at_high:
        return np.nan
    for _ in range(40):
        a = high - at_high * (high - low) / (at_high - at_low)
        if not abs(a - high) > 1e-4:
            return a
        value = _excess(sums, aperture, a, target)
        if value * at_high < 0.0:
            low, at_low = high, at_high
        else:
            at_low *= 0.5
        high, at_high = a, value
    return high


@kernel
def petrosian_radius(sums: Floats, aperture: Aperture) -> float:
    """The first semi-major axis at which the mean in a 1 px annulus is `ETA` of the mean inside.

    Masked pixels leave the areas. NaN if the profile never falls that far on the image.
    """
    flux, area = enclosed(sums, aperture, 0.5)
    above = 0.0, np.nan
    for step in range(1, sums.shape[0] + sums.shape[1]):
        a = float(step)
        flux_out, area_out = enclosed(sums, aperture, a + 0.5)
        ring = flux_out - flux, area_out - area
        if ring[1] > 1e-6:
            # The mean inside ``a`` is near that of the annulus' two edges, so most steps need no more.
            clear = flux_out > 0.0 and ring[0] / ring[1] > _CLEARLY * ETA * (flux + flux_out) / (
                area + area_out
            )
            excess = np.nan if clear else _over_eta(enclosed(sums, aperture, a), ring)
            if clear or (flux_out > 0.0 and excess > 0.0):
                above = a, excess
            elif above[0] > 0.0:
                return _root(sums, aperture, above, (a, excess), np.nan)
        flux, area = flux_out, area_out
    return np.nan


@kernel
def radius_holding(sums: Floats, aperture: Aperture, flux: float, start: float, limit: float) -> float:
    """The first semi-major axis past ``start`` that encloses ``flux``; NaN if none does by ``limit``."""
    if not flux > 0.0:
        return np.nan
    step = max(1.0, limit / 16.0)
    low = start, np.nan
    while low[0] < limit:
        a = min(low[0] + step, limit)
        high = a, _excess(sums, aperture, a, flux)
        if high[1] <= 0.0:
            return _root(sums, aperture, low, high, flux)
        low = high
    return np.nan
