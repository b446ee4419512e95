"""The typed way in to the kernels: settings, and the window of pixels that a source is measured in."""

import math
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import or_
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import MEASUREMENT
from .columns import COLUMNS, NO_SOURCE, ROW
from .jit import Box, Floats, Labels, entry_point
from .pixels import bounds_of
from .source import measure_window
from .stages import FOOTPRINTS, MAPS, Options

WIDEST = 4
"""Times its first width that a source's window can grow to, by doubling twice."""

_MORE_SKY = 1.5  # times its area that a window must gain to be worth a second look at the sky
_NO_MASK, _NO_NOISE, _NO_MAPS = np.zeros((0, 0), bool), np.zeros((0, 0)), np.zeros((0, 0, 0))
_EMPTY = np.array([(*[np.nan] * (len(COLUMNS) + 1), 0)], ROW)
_POSITIONS = (("xc_centroid", "yc_centroid"), ("xc_asymmetry", "yc_asymmetry"))
_LEAST_HALF, _SKY_MARGIN, _SKY_SHARE = (
    40.0,
    16.0,
    0.8,
)  # px, px and of its size: sky for a segment of any size


@dataclass(frozen=True, kw_only=True)
class Settings:
    """How sources are measured. `simfit.measure` describes each field.

    An earlier ``measurement`` gives values that can be set beside those stored with that version.
    """

    columns: tuple[str, ...] = tuple(COLUMNS)
    footprint: str = "segment"
    eta: float = 0.2
    blend: float = 0.9
    smoothing: float = 1.0
    sky: float | None = None
    sigma: float | None = None
    measurement: int = MEASUREMENT

    def __post_init__(self) -> None:
        if self.footprint not in FOOTPRINTS:
            raise ValueError(f"footprint must be one of {', '.join(FOOTPRINTS)}, not {self.footprint!r}")
        if not 0 < self.eta < 1:
            raise ValueError(f"eta must lie between 0 and 1, not {self.eta}")
        if not 0 <= self.blend <= 1:
            raise ValueError(f"blend is a quantile from 0 to 1, not {self.blend}")
        if not 0 <= self.smoothing <= 50:
            raise ValueError(f"smoothing must be from 0 to 50 pixels, not {self.smoothing}")
        if self.sky is not None and not math.isfinite(self.sky):
            raise ValueError(f"sky must be a finite number, not {self.sky}")
        if self.sigma is not None and not 0 <= self.sigma < math.inf:
            raise ValueError(f"sigma must be finite and not negative, not {self.sigma}")

    @cached_property
    def options(self) -> tuple:
        stages = reduce(or_, (COLUMNS[name].stages for name in self.columns), 0)
        numbers = (self.eta, self.blend, self.smoothing, self.sky, self.sigma)
        eta, blend, smoothing, sky, sigma = (math.nan if value is None else float(value) for value in numbers)
        footprint = FOOTPRINTS.index(self.footprint)
        return tuple(Options(stages, footprint, eta, blend, smoothing, sky, sigma, self.measurement))


class Planes(NamedTuple):
    """An image and its companions, of one shape. Each is an array, or anything that slices to one."""

    image: Any
    segmap: Any = None
    mask: Any = None
    sigma: Any = None

    def __getitem__(self, where: Any) -> Any:
        return Planes(*(None if plane is None else plane[where] for plane in self))


def empty_rows(n: int) -> NDArray:
    """``n`` rows with nothing measured."""
    return _EMPTY.repeat(n)


def shift_rows(rows: NDArray, x: Any, y: Any) -> None:
    """Move the rows' positions into the frame of a larger image."""
    for along_x, along_y in _POSITIONS:
        rows[along_x] += x
        rows[along_y] += y


def window(bounds: Box, shape: tuple[int, int], half: float = 0.0) -> tuple[Box, float]:
    """The square that gives a segment its sky, cut to the image, and its half-width before the cut."""
    y0, y1, x0, x1 = bounds
    size = max(y1 - y0, x1 - x0)
    half = half or max(_LEAST_HALF, 0.5 * size + _SKY_MARGIN, _SKY_SHARE * size)
    y, x = 0.5 * (y0 + y1 - 1), 0.5 * (x0 + x1 - 1)
    rows = max(math.ceil(y - half), 0), min(math.floor(y + half) + 1, shape[0])
    return (*rows, max(math.ceil(x - half), 0), min(math.floor(x + half) + 1, shape[1])), half


def _area(box: Box) -> int:
    return (box[1] - box[0]) * (box[3] - box[2])


def measure_source(
    planes: Planes, label: int, bounds: Box, settings: Settings, out: NDArray, *, with_maps: bool = False
) -> tuple[Box, dict[str, Floats]]:
    """Measure the segment ``label``, whose pixels lie in ``bounds``, into the one-row array ``out``.

    The window grows until the apertures fit in it, and once if that settles a doubt about the sky, so results
    depend only on the pixels near the source.
    Returns the window, and with ``with_maps`` the planes behind the statistics.
    """
    if bounds[0] >= bounds[1]:
        out["flag"] = NO_SOURCE
        return bounds, {}
    shape = planes.image.shape
    box, half = window(bounds, shape)

    def attempt(box: Box, half: float, out: NDArray) -> tuple[bool, Floats]:
        y0, y1, x0, x1 = box
        where = np.s_[y0:y1, x0:x1]
        pixels = (
            np.array(planes.image[where], np.float64, order="C"),
            np.array(planes.segmap[where], np.int64, order="C"),
            _NO_MASK if planes.mask is None else np.array(planes.mask[where], bool, order="C"),
            _NO_NOISE if planes.sigma is None else np.array(planes.sigma[where], np.float64, order="C"),
        )
        local = bounds[0] - y0, bounds[1] - y0, bounds[2] - x0, bounds[3] - x0
        maps = np.full((len(MAPS), y1 - y0, x1 - x0), np.nan) if with_maps else _NO_MAPS
        return measure_window(pixels, label, local, half, settings.options, out, maps), maps

    (doubt, maps), row = attempt(box, half, out), out[0]
    for _ in range(2):
        fits = row["reach"] <= half
        if fits and not doubt:
            break
        half *= 2
        wider = window(bounds, shape, half)[0]
        if wider == box or (fits and _area(wider) < _MORE_SKY * _area(box)):
            break
        again = empty_rows(1)
        wider_maps = attempt(wider, half, again)[1]
        if fits and again["sky_level"][0] == row["sky_level"] == 0:
            break
        box, out[:], maps, doubt = wider, again, wider_maps, False
    y0, _, x0, _ = box
    for along_x, along_y in _POSITIONS:
        row[along_x] += x0
        row[along_y] += y0
    return box, dict(zip(MAPS, maps, strict=False))


@entry_point
def segment_near(segmap: Labels, x: float, y: float, radius: float) -> tuple[int, Box]:
    """The label nearest to (x, y) within ``radius``, and its bounds; 0 and an empty box if none.

    Between labels equally near, the larger segment wins.
    """
    ny, nx = segmap.shape
    nearest, label, area = radius * radius, 0, 0
    for reach in (1.0, radius):
        for j in range(max(math.ceil(y - reach), 0), min(math.floor(y + reach) + 1, ny)):
            for i in range(max(math.ceil(x - reach), 0), min(math.floor(x + reach) + 1, nx)):
                distance = (i - x) ** 2 + (j - y) ** 2
                if segmap[j, i] > 0 and distance <= min(nearest, reach * reach):
                    size = area
                    if segmap[j, i] != label:
                        size = 0
                        for value in segmap.ravel():
                            size += value == segmap[j, i]
                    if distance < nearest or size > area:
                        nearest, label, area = distance, segmap[j, i], size
        if label:
            break
    return label, bounds_of(segmap, label) if label else (ny, 0, nx, 0)
