"""The sky under a source, as a plane that is told apart from the source's own wings.

Light is averaged in sectors of elliptical rings about the source. A slope shows in how the sectors of a
ring differ, and a pedestal as light in the outer rings that no Sersic profile accounts for. Each is kept
only if it is significant, so a sky-subtracted image is left exactly as it is.
"""

import math
from typing import NamedTuple

import numpy as np

from .apertures import Aperture, circle
from .jit import Box, Floats, Ints, kernel
from .moments import centroid, ellipse
from .noise import Noise
from .pixels import crop, median

_BLOCKS = 21  # along each side; an odd number of them can be laid out symmetrically on any image
_RINGS, _SECTORS = 9, 8
_INNERMOST = 0.24  # the first ring's radius over the window's
_RING_RATIO = 1.27  # each ring's radius over the last one's
_FLATTEST = 0.4  # axis ratio of the rings: seeing rounds a thinner galaxy's outskirts
_TAILS = 4.0  # degrees of freedom of the Student's t that discounts sectors with stray light
_INDICES = 0.5, 0.75, 1.0, 1.4, 2.0, 2.8, 4.0, 7.0
_SHALLOWEST = 1.7  # least -dlnI/dlnr at a source's own radius; it is 1.92 (r / re)^(1/4) for index 4
_MISFIT = 0.06  # of a ring's brightness, by which a galaxy may depart from a Sersic profile
# Shares of a source's flux that a halo, its own or the PSF's, may spread over the window: usually, and at most.
_HALO, _LARGEST_HALO = 0.12, 0.35
_HALO_RADIUS = 0.63  # of the window's: a halo is at least 5/3 as bright there as at the rim, and a sky is not
_LEAST = 0.06  # sigma; sources too faint to detect raise a subtracted sky by up to this
_FAINT = 0.15  # sigma; noise can make a level this low out of a spheroid's wings
_PEDESTAL, _SLOPE, _HINT = 10.0, 30.0, 3.0  # chi-square for each to be real, and for a wider look
_FILLED = 0.6  # of a block must be valid, or its mean does not lie at its centre
_STEEPENING = 0.22  # the power of the radius by which that least slope grows: a little under index 4's


class Background(NamedTuple):
    """The plane ``level + along_x * (x - self.x) + along_y * (y - self.y)``.

    ``doubt`` is the light in the outer rings that could be the source's or the sky's. With
    ``hint``, there are signs of a pedestal that more sky could confirm.
    """

    x: float
    y: float
    level: float
    along_x: float
    along_y: float
    doubt: float
    hint: bool


@kernel
def flat_background(level: float) -> Background:
    return Background(0.0, 0.0, level, 0.0, 0.0, 0.0, False)


@kernel
def subtract(image: Floats, sky: Background) -> None:
    if sky.level != 0.0 or sky.along_x != 0.0 or sky.along_y != 0.0:
        for y in range(image.shape[0]):
            for x in range(image.shape[1]):
                image[y, x] -= sky.level + sky.along_x * (x - sky.x) + sky.along_y * (y - sky.y)


@kernel
def source_shape(segment: Floats, bounds: Box, level: float) -> tuple[Aperture, float]:
    """The centre, shape and rms radius of a segment's light above ``level``; a circle if it has none."""
    own = crop(segment, bounds, np.nan)
    values = own.ravel()
    level = level if level == level else median(own)  # the segment leaves no sky
    for i in range(values.size):
        values[i] = values[i] - level if values[i] > level else 0.0
    x, y = centroid(own)
    if x != x:
        return circle(0.5 * (bounds[2] + bounds[3] - 1), 0.5 * (bounds[0] + bounds[1] - 1)), np.inf
    axis_ratio, angle = ellipse(own, x, y)
    flux, moment = 0.0, 0.0
    for j in range(own.shape[0]):
        for i in range(own.shape[1]):
            flux, moment = flux + own[j, i], moment + own[j, i] * ((i - x) ** 2 + (j - y) ** 2)
    return Aperture(x + bounds[2], y + bounds[0], axis_ratio, angle), math.sqrt(moment / flux + 1.0)


@kernel
def _edges(size: int) -> Ints:
    edges = np.empty(_BLOCKS + 1, np.int32)
    for k in range(_BLOCKS // 2 + 1):
        edges[k] = k * size // _BLOCKS
        edges[_BLOCKS - k] = size - edges[k]
    return edges


@kernel
def _blocks(image: Floats, x: float, y: float) -> Floats:
    """A row for each block that is mostly usable: its pixels, their mean, and its offset from (x, y)."""
    ny, nx = image.shape
    rows, columns = _edges(ny), _edges(nx)
    blocks, n = np.empty((_BLOCKS * _BLOCKS, 4)), 0
    sums, counts = np.empty(nx), np.empty(nx)
    for j in range(_BLOCKS):
        for i in range(nx):
            sums[i] = counts[i] = 0.0
        for row in range(rows[j], rows[j + 1]):
            values = image[row]
            for i in range(nx):
                sums[i] += values[i] if values[i] == values[i] else 0.0
                counts[i] += 1.0 if values[i] == values[i] else 0.0
        for k in range(_BLOCKS):
            flux, area = 0.0, 0.0
            for i in range(columns[k], columns[k + 1]):
                flux, area = flux + sums[i], area + counts[i]
            if area > _FILLED * (rows[j + 1] - rows[j]) * (columns[k + 1] - columns[k]):
                blocks[n, 0], blocks[n, 1] = area, flux / area
                blocks[n, 2] = 0.5 * (columns[k] + columns[k + 1] - 1) - x
                blocks[n, 3] = 0.5 * (rows[j] + rows[j + 1] - 1) - y
                n += 1
    return blocks[:n]


@kernel
def _sectors(blocks: Floats, shape: Aperture) -> tuple[Floats, float]:
    """For each ring and sector, its pixels and their mean value, x, y and radius; and the window's radius."""
    cos, sin, squash = math.cos(shape.angle), math.sin(shape.angle), max(shape.axis_ratio, _FLATTEST)
    rim = 1.0
    for k in range(blocks.shape[0]):
        rim = max(rim, abs(blocks[k, 2]), abs(blocks[k, 3]))
    cells = np.zeros((_RINGS, _SECTORS, 5))
    for k in range(blocks.shape[0]):
        area, x, y = blocks[k, 0], blocks[k, 2], blocks[k, 3]
        along, across = x * cos + y * sin, (y * cos - x * sin) / squash
        radius, ring, edge = math.sqrt(along * along + across * across) / rim, -1, _INNERMOST
        for _ in range(_RINGS):
            ring, edge = ring + (radius >= edge), edge * _RING_RATIO
        if ring >= 0:
            sector = 4 * (along > 0.0) + 2 * (across > 0.0) + (abs(along) > abs(across))
            for i, value in enumerate((1.0, blocks[k, 1], x, y, radius)):
                cells[ring, sector, i] += area * value
    for ring in range(_RINGS):
        for sector in range(_SECTORS):
            for i in range(1, 5):
                cells[ring, sector, i] /= max(cells[ring, sector, 0], 1.0)
    return cells, rim


@kernel
def _rings(cells: Floats, variance: float, tilted: bool) -> tuple[Floats, float, float, float]:
    """Each ring's radius, level and variance; and if ``tilted``, the slope in x and y and its chi-square.

    ``variance`` is that of the noise, over a sector's pixels. A ring whose sectors differ by more counts less.
    """
    weights, rings = np.empty((_RINGS, _SECTORS)), np.empty((_RINGS, 3))
    for ring in range(_RINGS):
        for sector in range(_SECTORS):
            weights[ring, sector] = cells[ring, sector, 0] / variance
    along_x, along_y, evidence, n = 0.0, 0.0, 0.0, 0
    for _ in range(6):
        xx, xy, yy, xv, yv, n = 0.0, 0.0, 0.0, 0.0, 0.0, 0
        for ring in range(_RINGS):
            cell, weight = cells[ring], weights[ring]
            summed, value, x, y, radius, used = 0.0, 0.0, 0.0, 0.0, 0.0, 0
            for k in range(_SECTORS):
                summed, used = summed + weight[k], used + (weight[k] > 0.0)
                value, radius = value + weight[k] * cell[k, 1], radius + weight[k] * cell[k, 4]
                x, y = x + weight[k] * cell[k, 2], y + weight[k] * cell[k, 3]
            if used < 2:
                continue
            value, x, y = value / summed, x / summed, y / summed
            level, scatter = value - along_x * x - along_y * y, 0.0
            for k in range(_SECTORS):
                scatter += weight[k] * (cell[k, 1] - along_x * cell[k, 2] - along_y * cell[k, 3] - level) ** 2
            scale = max(1.0, scatter / (used - 1))
            rings[n, 0], rings[n, 1], rings[n, 2] = radius / summed, level, scale / summed
            n += 1
            for k in range(_SECTORS):
                dv, dx, dy = cell[k, 1] - value, cell[k, 2] - x, cell[k, 3] - y
                share = weight[k] / scale
                xx, xy, yy = xx + share * dx * dx, xy + share * dx * dy, yy + share * dy * dy
                xv, yv = xv + share * dx * dv, yv + share * dy * dv
                miss = cell[k, 0] * (dv - along_x * dx - along_y * dy) ** 2 / (variance * scale)
                weight[k] = cell[k, 0] / variance * min(1.0, (_TAILS + 1.0) / (_TAILS + miss))
        if tilted and xx * yy - xy * xy > 1e-6 * xx * yy:
            along_x = (yy * xv - xy * yv) / (xx * yy - xy * xy)
            along_y = (xx * yv - xy * xv) / (xx * yy - xy * xy)
            evidence = along_x * xv + along_y * yv
    return rings[:n], along_x, along_y, evidence


@kernel
def _pedestal(rings: Floats, least_slope: float) -> tuple[float, float, float]:
    """Fit wings and a constant: the constant, the fall in chi-square that it brings, and the outer wings.

    The wings fall at least as fast as r^-``least_slope`` at the rim, or they could pass for a constant.
    """
    n = rings.shape[0]
    weights, profile, steps = np.empty(n), np.empty(n), np.empty(n)
    base, summed, v, vv, plain = rings[n - 1, 1], 0.0, 0.0, 0.0, 0.0
    for j in range(n):  # levels are taken from the last, so that a high sky costs no precision
        weights[j] = 1.0 / (rings[j, 2] + (_MISFIT * (rings[min(j, n - 2), 1] - base)) ** 2)
        value = rings[j, 1] - base
        summed, v, vv = summed + weights[j], v + weights[j] * value, vv + weights[j] * value**2
        plain += weights[j] * rings[j, 1] ** 2
    flat = vv - v * v / summed
    without, best, level, wings = plain, flat, v / summed, 0.0
    for index in _INDICES:
        for j in range(n):
            fall = index * (rings[j, 0] ** (1.0 / index) - rings[0, 0] ** (1.0 / index))
            profile[j], steps[j] = math.exp(-least_slope * fall), math.exp(-0.1 * fall)
        for trial in range(48):  # ever steeper, in steps that double
            p, pp, pv = 0.0, 0.0, 0.0
            for j in range(n):
                share = weights[j] * profile[j]
                p, pp, pv = p + share, pp + share * profile[j], pv + share * (rings[j, 1] - base)
            without = min(without, plain - max(pv + p * base, 0.0) ** 2 / pp)
            height = max(pv - p * v / summed, 0.0) / (pp - p * p / summed)
            if flat - height * (pv - p * v / summed) < best:
                best, level = flat - height * (pv - p * v / summed), (v - height * p) / summed
                wings = height * profile[n - 2]
            for j in range(n):
                profile[j] = max(profile[j] * steps[j], 1e-30)
                steps[j] *= steps[j] if trial % 12 == 11 else 1.0
    # Where no profile fits, the errors were too small.
    return base + level, (without - best) / max(1.0, best / (n - 1)), wings


@kernel
def _may_be_halo(level: float, rings: Floats, blocks: Floats, share: float) -> bool:
    """Whether a pedestal could be a halo, which no Sersic profile has: it is faint, and under falling light."""
    flux, area = 0.0, 0.0
    for k in range(blocks.shape[0]):
        flux, area = flux + blocks[k, 0] * (blocks[k, 1] - level), area + blocks[k, 0]
    midway = 0
    while midway < rings.shape[0] - 1 and rings[midway, 0] < _HALO_RADIUS:
        midway += 1
    return 0.0 < level < min(0.6 * rings[midway, 1], share * flux / area)


@kernel
def fit_background(image: Floats, shape: Aperture, radius: float, noise: Noise) -> Background:
    """The sky about a source of this ``shape`` and ``radius``, in an image whose other sources are NaN."""
    blocks = _blocks(image, shape.x, shape.y)
    low, high = np.inf, -np.inf
    for k in range(blocks.shape[0]):
        low, high = min(low, blocks[k, 1]), max(high, blocks[k, 1])
    sigma = 1e-4 * (high - low)  # for images without noise
    sigma = noise.sigma if noise.sigma > sigma else sigma
    if not sigma > 0.0:
        return flat_background(low if low == high else 0.0)
    for k in range(blocks.shape[0]):
        blocks[k, 1] /= sigma
    variance = 1.0
    for rho in (noise.along_x, noise.along_y):
        variance *= max(1.0 + 2.0 * (rho[1] + min(rho[2], rho[1] ** 2)), 1.0)
    cells, rim = _sectors(blocks, shape)
    for tilted in (True, False):
        rings, along_x, along_y, tilt = _rings(cells, variance, tilted)
        if tilt >= _SLOPE:
            break
    if rings.shape[0] < 4:
        return flat_background(0.0)
    level, evidence, wings = _pedestal(rings, _SHALLOWEST * max(rim / radius, 1.0) ** _STEEPENING)
    hint = abs(level) > _LEAST and (_HINT < evidence <= _PEDESTAL or wings > _LEAST)
    doubt = wings
    if not (evidence > _PEDESTAL and abs(level) > _LEAST):
        level, doubt = 0.0, abs(level) if evidence > _HINT else 0.0
    elif _may_be_halo(level, rings, blocks, _HALO if level > _FAINT else _LARGEST_HALO):
        level, doubt, wings, hint = 0.0, level, wings + level, True
    elif _may_be_halo(level, rings, blocks, _LARGEST_HALO):
        doubt, hint = max(doubt, level), True
    if rim * math.hypot(along_x, along_y) < _LEAST + wings:  # a lopsided galaxy could tilt it as much
        along_x = along_y = 0.0
    return Background(shape.x, shape.y, sigma * level, sigma * along_x, sigma * along_y, sigma * doubt, hint)
