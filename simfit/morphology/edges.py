"""Edges too sharp to have come through a telescope.

Under a Gaussian PSF of standard deviation s, any three pixels in a line obey

    I[-1] I[+1] / I[0]^2 >= exp(-1 / s^2),

with equality for a star, wherever it falls on the pixels. So this ratio, taken above the light that lies
beneath a feature, limits the width of the PSF that could have made it.
"""

import math

from .jit import Box, Floats, at_run_time, kernel

REACH = 4
"""Pixels past an edge that are looked at."""
FEWEST = 4
"""Edges that make a feature sharp. A galaxy's structure makes one or two by chance."""

_HIGH = 10.0  # sigma by which an edge must stand above the light beneath
_MARGIN = 1.5  # sigma added to each neighbour, so that noise does not sharpen an edge
_CREST = 0.7  # least height of an edge over the pixel behind it: further down lies a star's dark ring
_ROUGH = 3.0  # times the bend of the light beneath, by which its continuation may be wrong


@kernel
def _above(values: Floats, at: int, step: int, sigma: float) -> tuple[float, float, float]:
    """The pixels one ``step`` past ``at``, at it and behind it, less the line through the two further out."""
    near, far = values[at + 2 * step], values[at + 3 * step]
    rise = math.copysign(max(abs(near - far) - 2.0 * sigma, 0.0), near - far)
    bend = max(abs(near - 2.0 * far + values[at + REACH * step]) - 4.0 * sigma, 0.0)
    outer = math.hypot(values[at + step] - near - rise, _ROUGH * bend)
    return outer, values[at] - near - 2.0 * rise, values[at - step] - near - 3.0 * rise


@kernel
def edges_at(image: Floats, at: int, sigma: float, fwhm: float) -> int:
    """In how many of the eight directions light falls from a pixel more steeply than a PSF of ``fwhm`` px allows."""
    values, width, count = image.ravel(), image.shape[1], 0
    limit = math.exp(-8.0 * math.log(2.0) / fwhm**2)
    for k, along in enumerate((at_run_time(1), width, width + 1, width - 1)):
        for step in (along, -along):
            if values[at] - values[at + step] > _CREST * _HIGH * sigma:
                outer, height, inner = _above(values, at, step, sigma)
                if height > max(_HIGH * sigma, _CREST * inner):
                    inner = max(_above(values, at, -step, sigma)[0], inner)
                    product = (outer + _MARGIN * sigma) * (inner + _MARGIN * sigma)
                    count += product < height**2 * (limit if k < 2 else limit**2)
    return count


@kernel
def has_sharp_feature(image: Floats, box: Box, sigma: float, fwhm: float) -> bool:
    """Whether ``box`` holds something sharper than a star of ``fwhm`` px."""
    (ny, nx), count = image.shape, 0
    for y in range(max(box[0], REACH), min(box[1], ny - REACH)):
        for x in range(max(box[2], REACH), min(box[3], nx - REACH)):
            lowest = min(image[y, x - 1], image[y, x + 1], image[y - 1, x], image[y + 1, x])
            if image[y, x] - lowest > _CREST * _HIGH * sigma:
                count += edges_at(image, y * nx + x, sigma, fwhm)
    return count >= FEWEST
