"""Families that find what stands out in the picture itself: edges, objects and Gabor energy."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from ...morphology.jit import Bools, Floats
from .distributions import ascending, median
from .family import FeatureFamily, labels
from .histograms import histogram, otsu
from .textures import prewitt

FREQUENCIES = (0.1, *(0.4 * np.arange(1, 8)))
"""Of the Gabor filters, in radians per pixel. The first gives the area that the others are compared with."""


def edges(plane: Floats) -> Floats:
    """Statistics of the Prewitt gradient's direction and magnitude, with zero padding.

    Directions are in eight bins centred on the axes and diagonals from -pi, and their statistics are circular.
    Homogeneity is the largest share in two adjoining bins.
    """
    across, down = (part.ravel() for part in prewitt(np.pad(plane, 1)))
    magnitude = np.sqrt(across**2 + down**2)
    sloping = magnitude > 1e-12 * magnitude.max()
    across, down, lengths = across[sloping], down[sloping], magnitude[sloping]
    direction = np.arctan2(down, across)
    counts = np.bincount((direction * (4 / np.pi) + 4.5).astype(int) & 7, minlength=8)
    homogeneity = mean = middle = variance = 0.0
    if direction.size:
        homogeneity = (counts + np.roll(counts, 1)).max() / direction.size
        resultant = complex((across / lengths).mean(), (down / lengths).mean())
        mean, variance = float(np.angle(resultant)), 1 - abs(resultant)
        turns = direction - mean
        middle = math.remainder(
            mean + median(ascending(turns - 2 * np.pi * np.rint(turns / (2 * np.pi)))), 2 * np.pi
        )
    return np.hstack(
        [
            np.count_nonzero(magnitude > magnitude.mean()),
            abs(counts[:4] - counts[4:]) / np.maximum(counts[:4] + counts[4:], 1),
            counts,
            (homogeneity, mean, middle, variance),
            histogram(magnitude, 8),
            (magnitude.mean(), median(ascending(magnitude)), magnitude.var(ddof=1)),
        ]
    )


def _euler_number(mask: Bools) -> int:
    """Objects less holes: the corners, less the sides, plus the squares that the pixels cover."""
    padded = np.pad(mask, 1)
    lying, standing = padded[1:] | padded[:-1], padded[:, 1:] | padded[:, :-1]
    corners, *sides, squares = map(np.count_nonzero, (lying[:, 1:] | lying[:, :-1], lying, standing, mask))
    return int(corners - sum(sides) + squares)


def _spread(values: NDArray) -> Floats:
    variance = values.var(ddof=1) if values.size > 1 else 0.0
    return np.hstack(
        [
            histogram(values, 10),
            (values.max(), values.mean(), median(np.sort(values)), values.min(), variance),
        ]
    )


def objects(plane: Floats) -> Floats:
    """The areas of the 8-connected pieces above Otsu's threshold, and their distances from the centroid of all."""
    mask = plane > otsu(plane)
    pieces, count = ndimage.label(mask, np.ones((3, 3)))
    if not count:
        return np.zeros(len(OBJECTS.labels))
    places = np.flatnonzero(mask)
    piece, y = pieces.take(places) - 1, places // len(plane)
    areas = np.bincount(piece)
    sums = np.array([np.bincount(piece, axis) for axis in (places - y * len(plane), y)])
    centroid = sums.sum(axis=1) / places.size
    distances = np.hypot(*(sums / areas - centroid[:, None]))
    return np.hstack([_spread(areas), centroid + 1, count, _spread(distances), _euler_number(mask)])


def inverse_objects(plane: Floats) -> Floats:
    return objects(-plane)


@cache
def _gabor_responses(side: int) -> NDArray:
    """Each filter's Fourier transform, by frequency and then orientation."""
    u = 2 * np.pi * fft.fftfreq(side)
    turned = (u + 1j * u[:, None]) * np.exp(-0.25j * np.pi * np.arange(4))[:, None, None]
    relative = turned / np.reshape(FREQUENCIES, (-1, 1, 1, 1))
    exponent = -0.5 * (0.56 * 2 * np.pi) ** 2 * ((relative.real - 1) ** 2 + 4 * relative.imag**2)
    return np.where(exponent > -20, np.exp(exponent.clip(-20)), 0).astype(np.float32)  # denormals are slow


def gabor_energies(plane: Floats) -> Floats:
    """For each frequency, the root of the summed squared responses in four orientations. The plane wraps round."""
    spectrum = fft.fft2(((plane - plane.mean()) / (np.ptp(plane) or 1.0)).astype(np.float32))
    energies = np.empty((len(FREQUENCIES), *plane.shape))
    for energy, responses in zip(energies, _gabor_responses(len(plane)), strict=True):
        power = np.square(fft.ifft2(responses * spectrum, overwrite_x=True).view(np.float32)).sum(axis=0)
        energy[:] = np.sqrt(power[:, ::2] + power[:, 1::2])
    return energies


def gabor(plane: Floats) -> Floats:
    """The area above Otsu's threshold at each frequency, over that above 0.4 of the peak at the lowest."""
    base, *energies = gabor_energies(plane)
    areas = [np.count_nonzero(energy > otsu(energy)) for energy in energies]
    return np.array(areas) / (np.count_nonzero(base > 0.4 * base.max()) or 1)


_SPREAD = [*labels(range(10)), *labels("max mean median min variance")]

EDGES = FeatureFamily(
    "edges",
    edges,
    [
        "area",
        *labels("difference", range(4)),
        *labels("direction", [*range(8), "homogeneity", "mean", "median", "variance"]),
        *labels("magnitude", [*range(8), "mean", "median", "variance"]),
    ],
)
OBJECTS = FeatureFamily(
    "objects", objects, [*labels("area", _SPREAD), "x", "y", "count", *labels("distance", _SPREAD), "euler"]
)
INVERSE_OBJECTS = FeatureFamily("inverse_objects", inverse_objects, OBJECTS.labels)
GABOR = FeatureFamily("gabor", gabor, labels(range(1, 8)))
