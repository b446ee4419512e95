"""The transforms that turn one square plane into another."""

from functools import cache

import numpy as np
from numpy.polynomial.chebyshev import chebvander
from scipy import fft

from ...morphology.jit import Floats

_SYMLET_5 = np.array(
    [
        *(0.027333068345077982, 0.029519490925774643, -0.039134249302383094, 0.1993975339773936),
        *(0.7234076904024206, 0.6339789634582119, 0.01660210576452232, -0.17532808990845047),
        *(-0.021101834024758855, 0.019538882735286728),
    ]
)


def fourier(plane: Floats) -> Floats:
    """ln(1 + |F| / mean |F|) of the discrete Fourier transform F, with zero frequency at the centre.

    Unstretched, the zero frequency would leave every other value in the first bin of each histogram.
    """
    modulus = np.abs(fft.fft2(plane))
    return fft.fftshift(np.log1p(modulus / (modulus.mean() or 1.0)))


@cache
def _chebyshev_basis(side: int, orders: int) -> Floats:
    basis = chebvander(2 * np.arange(1, side + 1) / side - 1, orders - 1).T / side
    basis[0] /= 2
    return basis


def chebyshev(plane: Floats, orders: int | None = None) -> Floats:
    """Sums against Chebyshev polynomials on a uniform grid. Rows are orders in x, columns orders in y."""
    basis = _chebyshev_basis(len(plane), orders or len(plane))
    return basis @ (basis @ plane).T


@cache
def _wavelet_basis(side: int) -> Floats:
    """Every second row of the high-pass convolution, then of the low-pass."""
    filters = _SYMLET_5[::-1] * (-1) ** np.arange(1, 11), _SYMLET_5
    return np.vstack(
        [np.transpose([np.convolve(unit, taps)[1::2] for unit in np.eye(side)]) for taps in filters]
    )


def wavelet(plane: Floats) -> Floats:
    """One level of the Symlet-5 transform with zero padding, tiled as [[cD, cV], [cH, cA]]."""
    basis = _wavelet_basis(len(plane))
    half = len(basis) // 2
    bands = (basis @ plane @ basis.T).reshape(2, half, 2, half)
    return bands.transpose(2, 1, 0, 3).reshape(2 * half, 2 * half)


def edge(plane: Floats) -> Floats:
    """The largest difference from a pixel's four neighbours. A pair with one off the plane is left out."""
    down, across = np.abs(np.diff(plane, axis=0)), np.abs(np.diff(plane, axis=1))
    out = np.zeros_like(plane)
    out[1:-1] = np.maximum(down[1:], down[:-1])
    out[:, 1:-1] = np.maximum(out[:, 1:-1], np.maximum(across[:, 1:], across[:, :-1]))
    return out


TRANSFORMS = {"fourier": fourier, "chebyshev": chebyshev, "wavelet": wavelet, "edge": edge}
