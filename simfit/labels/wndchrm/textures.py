"""Tamura's coarseness, contrast and directionality (Tamura, Mori & Yamawaki 1978), and the fractal signature."""

import math

import numpy as np
from numpy.typing import NDArray

from ...morphology.jit import Floats, entry_point
from .family import FeatureFamily, labels

OCTAVES = 6
DIRECTIONS = 16
LAGS = 20


@entry_point
def best_octaves(plane: NDArray[np.float32]) -> Floats:
    """How many pixels have their greatest contrast between adjoining windows of side 1, 2, 4 and so on.

    The windows meet at the pixel's top left corner, side by side or one above the other. Those that leave the
    plane do not count, and ties go to the larger.
    """
    n = len(plane)
    means, strongest, best = plane, np.zeros((n, n), plane.dtype), np.zeros((n, n), np.int32)
    for octave in range(OCTAVES):
        side = 1 << octave
        half = side // 2
        for y in range(n - side + 1):  # means[y, x] is over the window that starts there
            for turn in range(2):
                if turn and y + 2 * side > n:
                    continue
                row, column = (y + side, half) if turn else (y + half, side)
                one, other = means[y], means[y + turn * side, (1 - turn) * side :]
                top, choice = strongest[row, column:], best[row, column:]
                for x in range(n + 1 - (2 - turn) * side):
                    contrast = abs(one[x] - other[x])
                    choice[x] = octave if contrast >= top[x] else choice[x]
                    top[x] = contrast if contrast >= top[x] else top[x]
        wider = np.empty((n, n), plane.dtype)
        for y in range(n - 2 * side + 1):
            a, b, c, d, target = means[y], means[y, side:], means[y + side], means[y + side, side:], wider[y]
            for x in range(n - 2 * side + 1):
                target[x] = np.float32(0.25) * (a[x] + b[x] + c[x] + d[x])
        means = wider
    counts, chosen = np.zeros(OCTAVES), best.ravel()
    for octave in range(OCTAVES):
        count = 0
        for i in range(chosen.size):
            count += chosen[i] == octave
        counts[octave] = count
    return counts


@entry_point
def prewitt(plane: Floats) -> tuple[Floats, Floats]:
    """Left minus right and top minus bottom, summed over three pixels, for all but the outermost pixels."""
    n = len(plane) - 2
    across, down = np.empty((n, n)), np.empty((n, n))
    for y in range(n):
        a, b, c, gx, gy = plane[y], plane[y + 1], plane[y + 2], across[y], down[y]
        for x in range(n):
            gx[x] = a[x] + b[x] + c[x] - a[x + 2] - b[x + 2] - c[x + 2]
        for x in range(n):
            gy[x] = a[x] + a[x + 1] + a[x + 2] - c[x] - c[x + 1] - c[x + 2]
    return across, down


@entry_point
def direction_counts(across: Floats, down: Floats) -> Floats:
    """A histogram of the stronger gradients' directions, in bins centred on multiples of pi / `DIRECTIONS`."""
    mean = 0.0
    for i in range(across.size):
        mean += abs(across[i]) + abs(down[i])
    mean /= across.size
    # Directions are compared through 1 - x / (|x| + y), which rises with the angle and needs no arctangent.
    keys = np.empty(across.size, np.float32)
    for i in range(across.size):
        strength = abs(across[i]) + abs(down[i])
        key = 1.0 - (across[i] if down[i] >= 0.0 else -across[i]) / strength
        keys[i] = key if strength > 0.999 * mean else -1.0
    counts = np.zeros(DIRECTIONS)
    for k in range(DIRECTIONS + 1):
        angle = (k - 0.5) * math.pi / DIRECTIONS
        edge = np.float32(1.0 - math.cos(angle) / (abs(math.cos(angle)) + math.sin(angle)) if k else -0.5)
        beyond = 0
        for i in range(keys.size):
            beyond += keys[i] > edge
        counts[k % DIRECTIONS] += beyond
        if k:
            counts[k - 1] -= beyond
    return counts


def tamura(plane: Floats) -> Floats:
    """Three bins of coarseness over the largest, contrast, directionality, and the mean best window's side.

    Contrast is sigma / kurtosis^(1/4) of the plane scaled to [0, 1]. Directionality is 1 less the variance of
    directions about the commonest, over that of random ones: 1 for stripes, and near 0 for noise.
    """
    span = np.ptp(plane)
    scaled = ((plane - plane.mean()) * (1 / span if span else 0)).astype(np.float32)
    octaves = best_octaves(scaled)
    bins = octaves.reshape(3, -1).sum(axis=1)
    coarseness = octaves @ 2.0 ** np.arange(OCTAVES) / octaves.sum()
    contrast = directionality = 0.0
    if span:
        squares = np.square(scaled, dtype=float).ravel()
        contrast = squares.mean() / (squares @ squares / squares.size) ** 0.25
    if (counts := direction_counts(*map(np.ravel, prewitt(plane)))).any():
        turns = (np.arange(DIRECTIONS) - counts.argmax() + DIRECTIONS // 2) % DIRECTIONS - DIRECTIONS // 2
        directionality = 1 - counts @ turns**2 / counts.sum() / np.mean(turns**2)
    return np.array([*bins / bins.max(), contrast, directionality, coarseness])


@entry_point
def fractal(plane: Floats) -> Floats:
    """The mean absolute difference between pixels 1 to `LAGS` apart along rows and columns."""
    n, values, out = len(plane), plane.ravel(), np.empty(LAGS)
    for lag in range(1, LAGS + 1):
        total, below = 0.0, values[lag * n :]
        for i in range(below.size):
            total += abs(values[i] - below[i])
        for y in range(n):
            row, right = plane[y], plane[y, lag:]
            for x in range(n - lag):
                total += abs(row[x] - right[x])
        out[lag - 1] = total / (2 * n * (n - lag))
    return out


TAMURA = FeatureFamily("tamura", tamura, labels("fine medium coarse contrast directionality coarseness"))
FRACTAL = FeatureFamily("fractal", fractal, labels("lag", range(1, LAGS + 1)))
