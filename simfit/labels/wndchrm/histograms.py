"""Histograms that span their values, and Otsu's threshold."""

import numpy as np
from numpy.typing import NDArray

from ...morphology.jit import Floats, entry_point


@entry_point
def _count(rows: Floats, low: Floats, high: Floats, bins: int) -> Floats:
    counts = np.zeros((rows.shape[0], bins))
    places = np.empty(rows.shape[1], np.uint32)
    for row in range(rows.shape[0]):
        values, target, start, span = rows[row], counts[row], low[row], high[row] - low[row]
        if not span > 0.0:
            span = 1.0
        for i in range(values.size):
            places[i] = np.int32(min((values[i] - start) * bins / span, bins - 1))
        for place in places:
            target[place] += 1.0
    return counts


def histograms(rows: NDArray, bins: int) -> Floats:
    """Each row's counts in equal bins from its least value to its greatest. Equal values all go in the first."""
    rows = np.ascontiguousarray(rows, float)
    return _count(rows, rows.min(axis=1), rows.max(axis=1), bins)


def histogram(values: NDArray, bins: int) -> Floats:
    """`histograms` of all the values together."""
    return histograms(values.reshape(1, -1), bins)[0]


def otsu(values: NDArray, bins: int = 1024) -> float:
    """The bin edge that maximises the variance between the values below it and above (Otsu 1979)."""
    counts, low, high = histogram(values, bins), values.min(), values.max()
    below, moment = np.cumsum(counts), np.cumsum(counts * np.arange(bins))
    between = (moment[-1] * below - moment * below[-1]) ** 2 / np.maximum(below * (below[-1] - below), 1)
    return low + (high - low) * (between.argmax() + 1) / bins
