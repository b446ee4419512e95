"""Families that follow straight lines across the plane: comb moments and the Radon transform."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...morphology.jit import Floats, entry_point
from .family import FeatureFamily, labels
from .histograms import histograms

_TEETH = 20


@cache
def _combs(side: int) -> tuple[NDArray, ...]:
    """Where each line starts in the flattened plane, its step, and its length."""
    across = (2 * np.arange(_TEETH) + 1) * side // (2 * _TEETH)
    offset = np.rint((2 * np.arange(_TEETH) + 1 - _TEETH) * side / _TEETH).astype(int)
    right, down = np.maximum(offset, 0), np.maximum(-offset, 0)
    starts = np.r_[across * side, across, down * side + right, down * side + side - 1 - right]
    lengths = np.r_[np.full(2 * _TEETH, side), np.tile(side - abs(offset), 2)]
    return starts, np.repeat([1, side, side + 1, side - 1], _TEETH), lengths


@entry_point
def _line_moments(values: Floats, starts: NDArray, steps: NDArray, lengths: NDArray) -> Floats:
    out = np.zeros((4, starts.size))
    for line in range(starts.size):
        n, pixels, mean = lengths[line], values[starts[line] :: steps[line]], 0.0
        for i in range(n):
            mean += pixels[i]
        mean /= n
        m2 = m3 = m4 = 0.0
        for i in range(n):
            deviation = pixels[i] - mean
            m2, m3, m4 = m2 + deviation**2, m3 + deviation**3, m4 + deviation**4
        out[1, line] = mean
        if m2 > 1e-24 * mean**2 and m4 > 0.0:  # more than rounding
            out[0, line], out[2, line] = n * m4 / m2**2, m3 / m2 * math.sqrt(n / m2)
            out[3, line] = math.sqrt(m2 / (n - 1))
    return out


def comb_moments(plane: Floats) -> Floats:
    """For 20 parallel lines spread over the plane, a histogram of each of their four moments; in 4 directions."""
    moments = _line_moments(plane.ravel(), *_combs(len(plane)))
    return histograms(moments.reshape(4, 4, _TEETH).swapaxes(0, 1).reshape(-1, _TEETH), 3).ravel()


@entry_point
def _line_sums(plane: Floats) -> Floats:
    """Sums over the pixels that share x, -x - y, x - y and -y, each from its least value."""
    n = len(plane)
    sums = np.zeros((4, 2 * n - 1))
    for y in range(n):
        row, columns, falling, rising = plane[y], sums[0], sums[1, n - 1 - y :], sums[2, n - 1 - y :]
        total = 0.0
        for x in range(n):
            columns[x] += row[x]
            falling[x] += row[n - 1 - x]
            rising[x] += row[x]
            total += row[x]
        sums[3, n - 1 - y] = total
    return sums


@cache
def _projector(side: int) -> sparse.csr_array:
    """For each angle, the share of each of `_line_sums` that falls in each bin."""
    origin, root = (side - 1) // 2, math.sqrt(0.5)
    far, line = side - 1 - origin, np.arange(2 * side - 1)
    reach = math.ceil(far / root) + 1
    places = np.array([line - origin, (line - 2 * far) * root, (line - side + 1) * root, line - far])
    straight, slanted = [-0.25, -0.25, 0.25, 0.25], [-root / 2, 0, 0, root / 2]
    points = places[:, None, :] + np.array([straight, slanted, slanted, straight])[..., None]
    shares = (1 - abs(points[:, :, None, :] - np.arange(-reach, reach + 1)[:, None])).clip(0).mean(axis=1)
    return sparse.block_diag(list(map(sparse.csr_array, shares)), "csr")


def projections(plane: Floats) -> Floats:
    """The Radon transform at 0, 135, 45 and 90 degrees, with each pixel split in four."""
    return (_projector(len(plane)) @ _line_sums(plane).ravel()).reshape(4, -1)


def radon(plane: Floats) -> Floats:
    return histograms(projections(plane), 3).ravel()


COMB = FeatureFamily(
    "comb",
    comb_moments,
    labels("rows columns diagonals antidiagonals", "kurtosis mean skewness std", range(3)),
)
RADON = FeatureFamily("radon", radon, labels((0, 135, 45, 90), range(3)))
