"""Telling a cube of stamps from a cube of bands."""

import itertools

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .detection import Detector
from .headers import band_names
from .images import ImageFile

_MOST_BANDS = 24
_ALIKE = 0.9  # correlation between two bands of one galaxy, where both detect it
_SAME_PEAK = 2.0  # px
_VIEW = 512  # px about the centre that are compared
_CENTRAL = 0.1  # of the side, within which a peak may be a stamp's own galaxy


def check_stamps_not_bands(image: ImageFile, listed: int | None = None) -> None:
    """Refuse a cube whose planes show one piece of sky, by its header or by its pixels.

    A catalogue that has ``listed`` a target for each plane overrules the pixels.
    """
    count = image.data.shape[0]
    names = band_names(image.cards, count)
    if names or (count != listed and count <= _MOST_BANDS and _is_one_sky(image)):
        kind = f"bands ({', '.join(names[:8])})" if names else "views of the same sky, so probably bands"
        choice = f":{names[len(names) // 2] if names else 0}"
        raise InputError(
            f"the {count} planes of {image.path} are {kind}, not stamps. Choose one with --hdu {choice}, "
            f"or as {image.path.name}[{choice}]"
            + ("" if names else "; if they are stamps, give a catalogue with a row for each")
        )


def _is_one_sky(image: ImageFile) -> bool:
    """Stamps share only their centres, so any other source that recurs from plane to plane gives bands away.

    With a WCS, which says that the planes are one place, it is enough that they look alike.
    """
    count, *shape = image.data.shape
    view = tuple(slice(max((side - _VIEW) // 2, 0), (side + _VIEW) // 2) for side in shape)
    planes = [np.nan_to_num(np.asarray(image.data[(i, *view)], float)) for i in range(count)]
    seen = [(plane, found) for plane in planes if (found := Detector()(plane)).flux.size]
    centre = complex(*planes[0].shape[::-1]) / 2 - (0.5 + 0.5j)

    def others(x: NDArray, y: NDArray) -> NDArray:
        return (peaks := x + 1j * y)[np.abs(peaks - centre) > _CENTRAL * min(planes[0].shape)]

    matches = []
    for (first, one), (second, other) in itertools.pairwise(seen):
        gaps = np.abs(others(one.x, one.y)[:, None] - others(other.x, other.y))
        recur = gaps.size and 2 * np.sum(gaps.min(axis=1) <= _SAME_PEAK) >= min(gaps.shape)
        both = (one.segmap > 0) | (other.segmap > 0)
        with np.errstate(invalid="ignore", divide="ignore"):
            alike = image.wcs is not None and np.corrcoef(first[both], second[both])[0, 1] > _ALIKE
        matches.append(recur or alike)
    return 2 * sum(matches) > len(matches)
