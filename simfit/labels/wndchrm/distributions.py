"""Families that need only a plane's values in order: multiscale histograms, pixel statistics and Gini."""

import numpy as np
from numpy.typing import NDArray

from ...morphology.gini import gini
from ...morphology.jit import Floats, entry_point
from .family import FeatureFamily, labels

_SCALES = (3, 5, 7, 9)
_BIN, _BINS = np.array([(i, n) for n in _SCALES for i in range(n)]).T
_EDGES = np.array([_BIN, _BIN + 1]) / _BINS
_DIGIT = 11  # bits
_RADIX = 1 << _DIGIT


@entry_point
def _radix_sort(bits: NDArray[np.uint32]) -> NDArray[np.uint32]:
    """Sorts single-precision floats by their bits, which takes half the time that comparing them does."""
    keys, moved = np.empty(bits.size, np.uint32), np.empty(bits.size, np.uint32)
    places = np.zeros((3, _RADIX), np.uint32)
    for i in range(bits.size):
        key = keys[i] = np.uint32(bits[i] ^ (0x80000000 | -(bits[i] >> 31)))  # these rise as the floats do
        for digit in range(3):
            places[digit, (key >> digit * _DIGIT) & (_RADIX - 1)] += 1
    for digit in range(3):
        place, start = places[digit], np.uint32(0)
        for value in range(_RADIX):
            place[value], start = start, start + place[value]
        for key in keys:
            bucket = (key >> digit * _DIGIT) & (_RADIX - 1)
            moved[place[bucket]] = key
            place[bucket] += 1
        keys, moved = moved, keys
    for i in range(keys.size):
        keys[i] ^= 0x80000000 | ((keys[i] >> 31) - 1)
    return keys


def ascending(values: Floats) -> Floats:
    """All the values in order, rounded to single precision."""
    return _radix_sort(values.astype(np.float32).ravel().view(np.uint32)).view(np.float32).astype(float)


def median(ordered: Floats) -> float:
    return (ordered[ordered.size // 2] + ordered[(ordered.size - 1) // 2]) / 2


def multiscale_histograms(ordered: Floats) -> Floats:
    """Histograms of 3, 5, 7 and 9 bins, over the largest of their counts."""
    below = ordered.searchsorted(ordered[0] + (ordered[-1] - ordered[0]) * _EDGES)
    below[(_EDGES == 1) | ((_EDGES > 0) & (ordered[0] == ordered[-1]))] = ordered.size
    counts = below[1] - below[0]
    return counts / counts.max()


def pixel_statistics(ordered: Floats) -> Floats:
    return np.array([ordered.mean(), median(ordered), ordered.std(ddof=1), ordered[0], ordered[-1]])


@entry_point
def _gini(ordered: Floats) -> float:
    return gini(ordered[::-1])


def positive_gini(ordered: Floats) -> Floats:
    """The Gini coefficient of the positive values; 0 for fewer than two."""
    positive = ordered[ordered.searchsorted(0, "right") :]
    return np.array([_gini(positive) if positive.size > 1 else 0.0])


MULTISCALE = FeatureFamily(
    "multiscale", multiscale_histograms, list(map("{}_of_{}".format, _BIN, _BINS, strict=True)), ordered=True
)
PIXELS = FeatureFamily("pixels", pixel_statistics, labels("mean median std min max"), ordered=True)
GINI = FeatureFamily("gini", positive_gini, ["coefficient"], ordered=True)
