"""Edges too sharp to have come through a telescope.

Under a Gaussian PSF of standard deviation s, any three pixels in a line obey

    I[-1] I[+1] / I[0]^2 >= exp(-1 / s^2),

with equality for a star, wherever it falls on the pixels. So this ratio, taken above the light that lies
beneath a feature, limits the width of the PSF that could have made it.
"""

import math

from .jit import Box, Floats, kernel

REACH = 4
"""Pixels past an edge that are looked at."""
FEWEST = 4
"""Edges that make a feature sharp. A galaxy's structure makes one or two by chance."""

_HIGH = 10.0  # sigma by which an edge must stand above the light beneath
_MARGIN = 1.5  # sigma added to each neighbour, so that noise does not sharpen an edge
_CREST = 0.7  # least height of an edge over the pixel behind it: further down lies a star's dark ring
_ROUGH = 3.0  # times the bend of the light beneath, by which its continuation may be wrong


@kernel
def _rise(values: Floats, at: int, step: int, sigma: float) -> float:
    """The slope of the light beneath an edge, from two and three steps out, as far as it is more than noise."""
    rise = values[at + 2 * step] - values[at + 3 * step]
    return math.copysign(max(abs(rise) - 2.0 * sigma, 0.0), rise)


@kernel
def _outside(values: Floats, at: int, step: int, sigma: float) -> float:
    """The most that the pixel one ``step`` past ``at`` may lie above the light beneath."""
    near, far = values[at + 2 * step], values[at + 3 * step]
    bend = max(abs(near - 2.0 * far + values[at + REACH * step]) - 4.0 * sigma, 0.0)
    return math.sqrt((values[at + step] - near - _rise(values, at, step, sigma)) ** 2 + (_ROUGH * bend) ** 2)


@kernel
def steepness(fwhm: float) -> float:
    """The least ratio that a PSF of ``fwhm`` px allows."""
    return math.exp(-8.0 * math.log(2.0) / fwhm**2)


@kernel
def edges_at(values: Floats, at: int, width: int, sigma: float, limit: float) -> int:
    """In how many of the eight directions the ratio at a pixel of a flattened image is under ``limit``."""
    count = 0
    for k in range(8):
        step = (1 if k < 2 else width if k < 4 else width + 1 if k < 6 else width - 1) * (1 - 2 * (k & 1))
        if values[at] - values[at + step] > _CREST * _HIGH * sigma:
            rise = _rise(values, at, step, sigma)
            height = values[at] - values[at + 2 * step] - 2.0 * rise
            inner = values[at - step] - values[at + 2 * step] - 3.0 * rise
            if height > _HIGH * sigma and height > _CREST * inner:
                inner = max(_outside(values, at, -step, sigma), inner)
                product = (_outside(values, at, step, sigma) + _MARGIN * sigma) * (inner + _MARGIN * sigma)
                count += product < height**2 * (limit if k < 4 else limit**2)
    return count


@kernel
def has_sharp_feature(image: Floats, box: Box, sigma: float, fwhm: float) -> bool:
    """Whether ``box`` holds something sharper than a star of ``fwhm`` px."""
    (ny, nx), values, limit, count = image.shape, image.ravel(), steepness(fwhm), 0
    for y in range(max(box[0], REACH), min(box[1], ny - REACH)):
        for at in range(y * nx + max(box[2], REACH), y * nx + min(box[3], nx - REACH)):
            beside = min(values[at - 1] + values[at + 1], values[at - nx] + values[at + nx])
            if 2.0 * values[at] - beside > _CREST * _HIGH * sigma:
                count += edges_at(values, at, nx, sigma, limit)
    return count >= FEWEST
