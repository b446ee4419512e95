"""The Gini coefficient and M20 (Lotz et al. 2004). NaN marks the pixels outside the footprint."""

import math

import numpy as np

from .jit import Floats, Ints, kernel
from .moments import centroid


@kernel
def gini(values: Floats) -> float:
    """G = sum (2i - n - 1) |x_i| / ((n - 1) sum |x|), for ``values`` in descending order.

    0 when all are equal, 1 when one holds all the flux, NaN for fewer than two.
    """
    n = values.size
    weighted, flux = 0.0, 0.0
    top, bottom = 0, n - 1
    for rank in range(n, 0, -1):  # the largest modulus left is at one end or the other
        if values[top] >= -values[bottom]:
            value, top = abs(values[top]), top + 1
        else:
            value, bottom = abs(values[bottom]), bottom - 1
        weighted += (2 * rank - n - 1) * value
        flux += value
    return weighted / ((n - 1) * flux)


@kernel
def m20(image: Floats, values: Floats, places: Ints) -> float:
    """log10 of the second moment of the brightest pixels that hold 20% of the flux, over the total.

    ``values`` and ``places`` are the image's pixels in descending order. The pixel that completes the
    20% counts, as do any equal to it. NaN unless both moments are positive.
    """
    xc, yc = centroid(image)
    width = image.shape[1]
    flux = 0.0
    for value in values:
        flux += value
    moment, bright_moment, bright_flux, faintest = 0.0, 0.0, 0.0, np.inf
    for i in range(values.size):
        y, x = divmod(places[i], width)
        term = values[i] * ((x - xc) ** 2 + (y - yc) ** 2)
        moment += term
        if bright_flux <= 0.2 * flux or values[i] == faintest:
            bright_moment, bright_flux, faintest = bright_moment + term, bright_flux + values[i], values[i]
    return math.log10(bright_moment / moment) if bright_moment > 1e-12 * moment > 0.0 else np.nan
