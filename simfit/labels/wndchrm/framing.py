"""Bringing a picture of any size to the square that the bank is computed on."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...morphology.jit import Floats
from .histograms import otsu

SIDE = 120
EDGE_PIXELS = 40
"""The galaxy fits once no more than this many foreground pixels lie on the frame's edge."""

_BLANK = 1e30  # some programs mark missing pixels with a huge value


def border(image: NDArray) -> NDArray:
    """The outermost pixels, each once."""
    return np.concatenate([image[0], image[-1], image[1:-1, 0], image[1:-1, -1]])


def filled(picture: NDArray) -> Floats | None:
    """The picture with the median in place of its missing pixels, or None if they all are."""
    picture = np.ascontiguousarray(picture, float)
    usable = np.abs(picture) < _BLANK
    if usable.all():
        return picture
    return np.where(usable, picture, np.median(picture[usable])) if usable.any() else None


@lru_cache(256)
def _shares(size: int, start: float, width: float, side: int) -> sparse.csr_array:
    """What each of ``size`` pixels gives to each of ``side`` new ones that span ``width`` from ``start``.

    This averages over areas when it shrinks, and interpolates linearly when it enlarges.
    """
    reach = max(width / side, 1.0)
    middle = start + (np.arange(side)[:, None] + 0.5) * width / side
    left = middle - reach / 2
    old = np.floor(left) + np.arange(int(reach) + 2)
    shares = (np.minimum(old + 1, left + reach) - np.maximum(old, left)).clip(0) / reach
    shares *= (middle > 0) & (middle < size)  # just inside, the outermost pixels stand in for those beyond
    rows = np.arange(side + 1) * old.shape[1]
    return sparse.csr_array((shares.ravel(), old.clip(0, size - 1).astype(int).ravel(), rows), (side, size))


def view(
    picture: Floats, width: float, side: int = SIDE, centre: tuple[float, float] | None = None
) -> Floats:
    """The square ``width`` pixels across about ``centre`` (x, y), resampled to ``side`` pixels.

    By default it is about the picture's own centre. Beyond the picture lies the median of its border.
    """
    ny, nx = picture.shape
    if centre is None and width == side == nx == ny:
        return picture
    x, y = centre or ((nx - 1) / 2, (ny - 1) / 2)
    down = _shares(ny, y + (1 - width) / 2, width, side)
    across = _shares(nx, x + (1 - width) / 2, width, side)
    sky = np.median(border(picture))
    return np.ascontiguousarray((across @ (down @ (picture - sky)).T).T) + sky


def otsu_frame(picture: Floats, first: float = SIDE) -> tuple[Floats, float]:
    """The narrowest view that holds the galaxy at the picture's centre, and its width in the picture's pixels.

    As in Kuminski et al. (2014), the view widens by half of the ``first`` at a time while the Otsu foreground
    crosses its edge. It stops at the whole picture.
    """
    whole = max(picture.shape)
    for width in np.arange(first, whole, first / 2):
        frame = view(picture, width)
        if np.count_nonzero(border(frame) >= otsu(frame)) <= EDGE_PIXELS:
            return frame, width
    return view(picture, whole), whole
