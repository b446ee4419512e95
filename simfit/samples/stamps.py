"""Where galaxies' pixels come from, each read only when it is wanted."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray

from ..morphology.engine import Planes
from ..survey.catalogues import Catalogue
from ..survey.headers import Calibration
from ..survey.inputs import Inputs
from ..survey.quality import Quality

_HELD = 8  # mosaics open at once
_FAR = 1e9  # px: a position off any image


class Mosaics:
    """Large images, and the square of ``side`` pixels about each target in them.

    ``origins`` has shape (n, 3): the mosaic, and x and y there of a square's first pixel.
    """

    def __init__(
        self, inputs: Inputs, catalogue: Catalogue | None, side: int, which: NDArray, positions: NDArray
    ) -> None:
        self.inputs, self.catalogue, self.side = inputs, catalogue, side
        corners = np.rint(np.clip(np.nan_to_num(positions, nan=-_FAR), -_FAR, _FAR) - 0.5 * (side - 1))
        self.origins = np.vstack([which, corners.astype(int)]).T
        self._open = lru_cache(_HELD)(lambda index: inputs.open(index)[1])

    def cut(self, origin: NDArray) -> Planes:
        """The square at any origin, with NaN where it leaves the image."""
        (index, x, y), shape = origin.tolist(), (self.side, self.side)
        planes = self._open(index)
        stamp = Planes(
            np.full(shape, np.nan),
            mask=None if planes.mask is None else np.zeros(shape, bool),
            sigma=None if planes.sigma is None else np.full(shape, np.nan),
        )
        y0, y1 = max(y, 0), min(y + self.side, planes.image.shape[0])
        x0, x1 = max(x, 0), min(x + self.side, planes.image.shape[1])
        if y0 < y1 and x0 < x1:
            for target, pixels in zip(stamp, planes[y0:y1, x0:x1], strict=True):
                if target is not None:
                    target[y0 - y : y1 - y, x0 - x : x1 - x] = pixels
        return stamp


@dataclass(frozen=True)
class Stamps:
    """``stamps[i]`` is galaxy i's pixels, with any mask and noise map.

    Attributes
    ----------
    read, places
        ``read(places[i])`` gives them.
    header
        Likewise gives their calibration; None for pictures, whose grey levels are no measure of depth.
    files
        By place, if each galaxy has its own.
    mosaics
        If they are cut from those.
    """

    read: Callable[[int], Planes]
    places: NDArray
    header: Callable[[int], Calibration] | None = None
    files: list[Path] | None = None
    mosaics: Mosaics | None = None

    def __getitem__(self, row: int) -> Planes:
        return self.read(int(self.places[row]))

    def take(self, rows: NDArray) -> Self:
        return replace(self, places=self.places[rows])

    @cached_property
    def quality(self) -> Quality:
        if not (header := self.header):
            return Quality({})
        return Quality.sampled(lambda row: (header(int(self.places[row])), self[row].image), len(self.places))
