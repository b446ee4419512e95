"""Families that expand a plane in polynomials: Chebyshev-Fourier, Chebyshev and Zernike."""

import math
from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from numpy.polynomial.polynomial import polypow
from numpy.typing import NDArray

from ...morphology.jit import Floats
from .family import FeatureFamily, labels
from .histograms import histogram
from .transforms import chebyshev

BINS = 32
RADIAL, ANGULAR = 23, 12
DEGREES = 16
ZERNIKE_ORDERS = [(n, m) for n in range(DEGREES) for m in range(n % 2, n + 1, 2)]

_PARITIES = np.array([[1.0, 1, 1, 1], [1, -1, 1, -1], [1, -1, -1, 1], [1, 1, -1, -1]])


@cache
def _quadrant(side: int) -> tuple[NDArray, NDArray, NDArray]:
    """The disc's pixels in sets of four mirror images, and the radial and angular functions at the first of each.

    Each of cos(even), cos(odd), sin(even) and sin(odd) keeps or changes its sign in a mirror as `_PARITIES` says.
    """
    axis = np.linspace(-1, 1, side)
    row, column = np.nonzero((np.hypot(axis, axis[:, None]) < 1) & (axis > 0) & (axis[:, None] > 0))
    mirrors = np.array([y * side + x for y in (row, side - 1 - row) for x in (column, side - 1 - column)])
    place = axis[column] + 1j * axis[row]
    radial = chebvander(2 * abs(place) - 1, RADIAL - 1)
    angular = np.exp(1j * np.arange(ANGULAR)[:, None] * np.angle(place))
    radial[:, 0] /= 2
    angular[0] /= 2
    parts = [part[odd::2] for part in (angular.real, angular.imag) for odd in (0, 1)]
    return mirrors, radial.astype(np.float32), np.array(parts, np.float32)


def chebyshev_fourier_moduli(plane: Floats) -> Floats:
    """|sum I T_a(2r - 1) exp(i m phi)| over the disc, halved for a = 0 and for m = 0; a row for each m from 0."""
    mirrors, radial, angular = _quadrant(len(plane))
    folded = (_PARITIES @ plane.take(mirrors)).astype(np.float32)
    sums = (angular * folded[:, None]).reshape(2 * ANGULAR, -1) @ radial
    return np.hypot(*sums.reshape(2, 2, -1, RADIAL)).swapaxes(0, 1).reshape(ANGULAR, RADIAL)


def chebyshev_fourier(plane: Floats) -> Floats:
    moduli = chebyshev_fourier_moduli(plane)
    return histogram(np.vstack([moduli, moduli[1:]]), BINS)  # -m has the moduli of m


def chebyshev_histogram(plane: Floats) -> Floats:
    return histogram(chebyshev(plane, 20), BINS)


@cache
def _zernike_terms() -> NDArray:
    """The coefficients of y^p x^q in (n + 1) / pi R_nm(r) exp(-i m theta), a row for each order."""
    terms = np.zeros((len(ZERNIKE_ORDERS), DEGREES, DEGREES), complex)
    for term, (n, m) in zip(terms, ZERNIKE_ORDERS, strict=True):
        for k in range((n - m) // 2 + 1):
            pairs = (n - m) // 2 - k  # this term is (x - iy)^(m + pairs) (x + iy)^pairs
            weight = (-1) ** k * math.comb(n - k, k) * math.comb(n - 2 * k, pairs) * (n + 1) / np.pi
            in_y = np.convolve(polypow([1, -1j], m + pairs), polypow([1, 1j], pairs))
            term[np.arange(len(in_y)), np.arange(len(in_y))[::-1]] = weight * in_y
    return terms.reshape(len(terms), -1)


def zernike(plane: Floats, *, centroid: bool = False) -> Floats:
    """|A_nm| of I / sum |I| on a disc as wide as the plane, about its centre or the ``centroid`` of |I|.

    The polynomials are sums of powers of x and y, so the moments follow from two small matrix products.
    """
    axis = (np.arange(len(plane)) + 0.5) * 2 / len(plane) - 1
    x = y = axis
    if centroid and (total := (weights := np.abs(plane)).sum()):
        x, y = axis - weights.sum(axis=0) @ axis / total, axis - weights.sum(axis=1) @ axis / total
    disc = plane * (x**2 <= 1 - y[:, None] ** 2)
    moments = np.vander(y, DEGREES, True).T @ disc @ np.vander(x, DEGREES, True)
    return np.abs(_zernike_terms() @ moments.ravel()) / (np.abs(disc).sum() or 1.0)


CHEBYSHEV_FOURIER = FeatureFamily("chebyshev_fourier", chebyshev_fourier, labels(range(BINS)))
CHEBYSHEV = FeatureFamily("chebyshev", chebyshev_histogram, labels(range(BINS)))
ZERNIKE = FeatureFamily("zernike", zernike, [f"n{n}_m{m}" for n, m in ZERNIKE_ORDERS])
