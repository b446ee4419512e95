"""Rotational asymmetry (Conselice 2003) and the search for its centre.

    A = (sum |I - I180| - sky term) / sum |I|

Rotation about a point between pixels interpolates, which smooths the noise. The sky term is the
expected residual of noise under that same interpolation, so a symmetric galaxy has A near 0.
"""

import math

import numpy as np

from .apertures import Aperture, annulus, row_sums
from .jit import Box, Floats, kernel
from .noise import MEAN_ABS, Noise
from .pixels import crop, square

_COARSE, _FINEST = 0.25, 1.0 / 32.0
_FIRST_STEPS = 24.0  # across the aperture's radius, so that a large galaxy's search takes no more of them


@kernel
def residual_variance(noise: Noise, x: float, y: float) -> float:
    """Variance of I - I180 in pure noise, for a rotation about (x, y)."""
    fx, fy = (2.0 * x) % 1.0, (2.0 * y) % 1.0
    kept_x = 1.0 - 2.0 * fx * (1.0 - fx) * (1.0 - noise.along_x[1])
    kept_y = 1.0 - 2.0 * fy * (1.0 - fy) * (1.0 - noise.along_y[1])
    return noise.sigma**2 * (1.0 + kept_x * kept_y)


@kernel
def _reverse(patch: Floats) -> Floats:
    """The flattened patch backwards, which is its half turn, so that rotated reads run forwards."""
    flat = patch.ravel()
    out = np.empty(flat.size)
    for i in range(flat.size):
        out[i] = flat[flat.size - 1 - i]
    return out


@kernel
def _half_turn(patch: Floats, reverse: Floats, x: float, y: float, first: int) -> tuple:
    """The four bilinear sources of I180 from flat index ``first`` on, and their weights.

    A source with no weight repeats another, so that only pixels which are really used can mask.
    """
    width = patch.shape[1]
    ix, iy = math.floor(2.0 * x), math.floor(2.0 * y)
    fx, fy = 2.0 * x - ix, 2.0 * y - iy
    start = reverse.size - 1 - (iy * width + ix) + first
    dx, dy = (1 if fx > 0.0 else 0), (width if fy > 0.0 else 0)
    sources = reverse[start:], reverse[start - dx :], reverse[start - dy :], reverse[start - dx - dy :]
    return sources, ((1.0 - fx) * (1.0 - fy), fx * (1.0 - fy), (1.0 - fx) * fy, fx * fy)


@kernel
def _trial(grid: tuple, x: float, y: float, radius: float, noise: Noise) -> float:
    """A about (x, y), with the aperture's edge softened over a pixel so that the loop vectorises."""
    patch, reverse, all_xs, all_ys = grid
    width = patch.shape[1]
    first = math.ceil(y - radius - 0.5) * width
    n = (math.floor(y + radius + 0.5) + 1) * width - first
    (p, q, r, s), (wp, wq, wr, ws) = _half_turn(patch, reverse, x, y, first)
    values, xs, ys = patch.ravel()[first:], all_xs[first:], all_ys[first:]
    slope = 0.5 / radius
    residual, flux, area = 0.0, 0.0, 0.0
    for i in range(n):
        gap = abs(values[i] - (wp * p[i] + wq * q[i] + wr * r[i] + ws * s[i]))
        weight = 0.5 + (radius * radius - (xs[i] - x) * (xs[i] - x) - (ys[i] - y) * (ys[i] - y)) * slope
        weight = weight if weight < 1.0 else 1.0
        used = (weight > 0.0) & (gap == gap)
        residual += weight * gap if used else 0.0
        flux += weight * abs(values[i]) if used else 0.0
        area += weight if used else 0.0
    return (residual - area * MEAN_ABS * math.sqrt(residual_variance(noise, x, y))) / flux


@kernel
def _descend(
    grid: tuple, start: tuple, step: float, finest: float, roam: tuple, radius: float, noise: Noise
) -> tuple[float, float, float]:
    """Move to the best of eight neighbours until none is better, then halve the step."""
    best, x, y = start
    while step >= finest:
        from_x, from_y = np.inf, np.inf
        while from_x != x or from_y != y:
            seen_x, seen_y, from_x, from_y = from_x, from_y, x, y
            for k in range(9):
                tx, ty = from_x + (k % 3 - 1) * step, from_y + (k // 3 - 1) * step
                seen = k == 4 or (abs(tx - seen_x) <= step and abs(ty - seen_y) <= step)
                if not seen and math.hypot(tx - roam[0], ty - roam[1]) <= roam[2]:
                    value = _trial(grid, tx, ty, radius, noise)
                    if value < best - 1e-12:
                        best, x, y = value, tx, ty
        step *= 0.5
    return best, x, y


@kernel
def least_asymmetric_centre(
    image: Floats, centroid: tuple[float, float], peak: tuple[float, float], radius: float, noise: Noise
) -> tuple[float, float]:
    """The centre that minimises A, searched from both the centroid and the peak.

    The search stays within a third of the aperture of the circle through those two points, since
    blank sky is symmetric too. Its steps lie on a lattice that flips and quarter turns preserve.
    """
    mid_x, mid_y = 0.5 * (centroid[0] + peak[0]), 0.5 * (centroid[1] + peak[1])
    apart = math.hypot(centroid[0] - peak[0], centroid[1] - peak[1])
    reach = 0.5 * apart + max(2.0, radius / 3.0)
    box = square(mid_x, mid_y, radius + reach + 2.0)
    patch = crop(image, box, np.nan)
    xs, ys = np.empty(patch.shape), np.empty(patch.shape)
    for j in range(patch.shape[0]):
        for i in range(patch.shape[1]):
            xs[j, i], ys[j, i] = i, j
    grid = patch, _reverse(patch), xs.ravel(), ys.ravel()
    roam = mid_x - box[2], mid_y - box[0], reach
    step = 0.5
    while step < radius / _FIRST_STEPS:
        step *= 2.0
    best = np.inf, roam[0], roam[1]
    for start_x, start_y in (centroid, peak):
        x, y = np.rint(2.0 * start_x) / 2.0 - box[2], np.rint(2.0 * start_y) / 2.0 - box[0]
        if best[0] == np.inf or math.hypot(x - best[1], y - best[2]) > step:
            start = _trial(grid, x, y, radius, noise), x, y
            found = _descend(grid, start, step, _COARSE, roam, radius, noise)
            if found[0] < best[0]:
                best = found
    best = _descend(grid, best, 0.5 * _COARSE, _FINEST, roam, radius, noise)
    return best[1] + box[2], best[2] + box[0]


@kernel
def rotation_residual(image: Floats, x: float, y: float, radius: float) -> tuple[Floats, Floats, Box]:
    """I and I - I180 in a box around the circle, both NaN where either is unusable, and that box."""
    box = square(x, y, radius + 3.0)
    patch = crop(image, box, np.nan)
    residual = np.full(patch.shape, np.nan)
    first = 3 * patch.shape[1]
    (p, q, r, s), (wp, wq, wr, ws) = _half_turn(patch, _reverse(patch), x - box[2], y - box[0], first)
    values, gaps = patch.ravel()[first:], residual.ravel()[first:]
    for i in range(patch.size - 2 * first):
        gaps[i] = values[i] - (wp * p[i] + wq * q[i] + wr * r[i] + ws * s[i])
        values[i] = values[i] if gaps[i] == gaps[i] else np.nan
    return patch, residual, box


@kernel
def _power_sum(patch: Floats, power: int, aperture: Aperture, inner: float, outer: float) -> tuple:
    powers = np.empty(patch.shape)
    source, target = patch.ravel(), powers.ravel()
    for i in range(source.size):
        target[i] = source[i] * source[i] if power == 2 else abs(source[i])
    return annulus(row_sums(powers), aperture, inner, outer)


@kernel
def asymmetry(
    image: Floats, aperture: Aperture, inner: float, outer: float, noise: Noise, power: int
) -> float:
    """A between two ellipses, with exact pixel overlap.

    With ``power`` 2 rather than 1, the RMS asymmetry (sum (I - I180)^2 - noise) / (sum I^2 - N sigma^2).
    """
    patch, residual, box = rotation_residual(image, aperture.x, aperture.y, outer)
    local = Aperture(aperture.x - box[2], aperture.y - box[0], aperture.axis_ratio, aperture.angle)
    gap, area = _power_sum(residual, power, local, inner, outer)
    flux = _power_sum(patch, power, local, inner, outer)[0]
    variance = residual_variance(noise, aperture.x, aperture.y)
    if power == 2:
        gap, flux = gap - area * variance, flux - area * noise.sigma**2
    else:
        gap -= area * MEAN_ABS * math.sqrt(variance)
    return gap / flux if flux > 0.0 else np.nan
