"""Measuring the sources of an image or of a stack of stamps, a tile or a few stamps at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..morphology import columns
from ..morphology.engine import Planes, Settings, empty_rows, measure_source, segment_near, shift_rows
from ..morphology.jit import Box
from ..parallel import ordered_map
from .detection import Detector
from .resampling import resample
from .segments import as_labels, find_segments

_TILE, _MARGIN = 2048, 256
_TASK = 16  # sources that a thread takes at a time
_MATCH = 3.0  # px from a catalogue position within which a segment must lie
_NOWHERE = (0, 0, 0, 0)


class Source(NamedTuple):
    """A segment of some planes, whose first pixel is at ``origin`` (x, y) in the whole image."""

    planes: Planes
    label: int
    bounds: Box
    origin: tuple[int, int] = (0, 0)


class Measured(NamedTuple):
    """A row per source: its label (0 if none was found), its `ROW`, and the errors if they were asked for."""

    labels: NDArray
    rows: NDArray
    errors: NDArray

    def take(self, index: NDArray) -> "Measured":
        return Measured(*(part[index] for part in self))


def join(parts: Sequence[Measured]) -> Measured:
    if not parts:
        return Measured(np.zeros(0, int), empty_rows(0), empty_rows(0))
    return Measured(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


class _Cached:
    """A plane that serves slices from a tile held in memory where it can."""

    def __init__(self, plane: Any, box: Box) -> None:
        self._plane, self._box, self.shape = plane, box, plane.shape
        self._tile = plane[box[0] : box[1], box[2] : box[3]]

    def __getitem__(self, where: tuple[slice, slice]) -> NDArray:
        (rows, cols), (y0, y1, x0, x1) = where, self._box
        if y0 <= rows.start and rows.stop <= y1 and x0 <= cols.start and cols.stop <= x1:
            return self._tile[rows.start - y0 : rows.stop - y0, cols.start - x0 : cols.stop - x0]
        return self._plane[where]


def tiles(shape: tuple[int, int]) -> Iterator[tuple[Box, Box]]:
    """Boxes that divide an image, each with a wider one that has room for its sources."""
    edges = [np.linspace(0, side, max(round(side / _TILE), 1) + 1).astype(int).tolist() for side in shape]
    for (y0, y1), (x0, x1) in itertools.product(*map(itertools.pairwise, edges)):
        wide = (
            max(y0 - _MARGIN, 0),
            min(y1 + _MARGIN, shape[0]),
            max(x0 - _MARGIN, 0),
            min(x1 + _MARGIN, shape[1]),
        )
        yield (y0, y1, x0, x1), wide


def inside(box: Box, x: NDArray, y: NDArray) -> NDArray:
    """Indices of the positions that fall on the box's pixels."""
    return np.flatnonzero((y >= box[0] - 0.5) & (y < box[1] - 0.5) & (x >= box[2] - 0.5) & (x < box[3] - 0.5))


@dataclass(frozen=True, kw_only=True)
class Measurer:
    """
    Attributes
    ----------
    resamples
        Noise realisations behind each error bar; 0 for none.
    on_source
        Called with each `Source`, its row and its number (its label, or its place in a stack), from the
        thread that measured it.
    """

    settings: Settings
    detector: Detector = field(default_factory=Detector)
    resamples: int = 0
    seed: int = 0
    workers: int | None = None
    on_source: Callable[[Source, np.void, int], None] | None = None

    def stack(self, read: Callable[[int], Planes], count: int) -> Measured:
        """The source at the centre of each stamp."""
        return self._measure(lambda index: self.central(read(index)), count, None)

    def central(self, planes: Planes) -> Source:
        """The segment nearest to a stamp's centre, within a quarter of its side."""
        segmap = self._detect(planes).segmap if planes.segmap is None else as_labels(planes.segmap)
        ny, nx = segmap.shape
        label, bounds = segment_near(segmap, 0.5 * (nx - 1), 0.5 * (ny - 1), 0.25 * min(ny, nx))
        return Source(planes._replace(segmap=segmap), label, bounds)

    def image(self, planes: Planes, positions: NDArray | None = None) -> Measured:
        """Every source of an image by label, or the source at each of ``positions`` (x and y) in order."""
        segments = None if planes.segmap is None else find_segments(planes.segmap)
        parts, places, detected = [], [np.zeros(0, int)], 0
        for core, wide in tiles(planes.image.shape):
            chosen = None if positions is None else inside(core, *positions)
            if chosen is not None and not chosen.size:
                continue
            wanted = None if positions is None else positions[:, chosen]
            if segments is None:
                sources, count = self._detected(planes, core, wide, wanted)
            else:
                sources, count = _given(planes, segments, core, wide, wanted), 0
            part = self._measure(sources.__getitem__, len(sources), detected)
            parts.append(part)
            places.append(part.labels if chosen is None else chosen)
            detected += count
        found, order = join(parts), np.concatenate(places)
        return (
            found.take(np.argsort(order))
            if positions is None
            else _in_order(found, order, positions.shape[1])
        )

    def _detect(self, planes: Planes) -> Any:
        sigma = self.settings.sigma if planes.sigma is None else np.asarray(planes.sigma, float)
        mask = None if planes.mask is None else np.asarray(planes.mask, bool)
        return self.detector(planes.image, mask=mask, sigma=sigma, sky=self.settings.sky)

    def _detected(
        self, planes: Planes, core: Box, wide: Box, wanted: NDArray | None
    ) -> tuple[list[Source], int]:
        """A tile's sources, and how many labels it used."""
        tile, origin = planes[wide[0] : wide[1], wide[2] : wide[3]], (wide[2], wide[0])
        found = self._detect(tile)
        tile = tile._replace(segmap=found.segmap)
        labels, boxes = find_segments(found.segmap)
        if wanted is None:
            own = labels[
                inside(core, found.x[labels - 1] + origin[0], found.y[labels - 1] + origin[1])
            ].tolist()
        else:
            own = [_label_at(found.segmap, x - origin[0], y - origin[1]) for x, y in wanted.T]
        return _sources(tile, own, labels, boxes, origin), len(found.flux)

    def _measure(self, source_at: Callable[[int], Source], count: int, offset: int | None) -> Measured:
        """``offset`` is added to the labels of a tile's sources; it is None for a stack."""
        out = Measured(np.zeros(count, int), empty_rows(count), empty_rows(count))

        def task(first: int) -> None:
            for i in range(first, min(first + _TASK, count)):
                source, row = source_at(i), out.rows[i : i + 1]
                out.labels[i] = source.label and source.label + (offset or 0)
                number = i if offset is None else int(out.labels[i])
                box, _ = measure_source(source.planes, source.label, source.bounds, self.settings, row)
                if self.resamples and math.isfinite(row["flux"][0]):
                    rng = np.random.default_rng([self.seed, number])
                    out.errors[i] = resample(*source[:3], box, row[0], self.settings, self.resamples, rng)
                if source.origin != (0, 0):
                    shift_rows(row, *source.origin)
                if self.on_source:
                    self.on_source(source, row[0], number)

        for _ in ordered_map(
            task, range(0, count, _TASK), self.workers if count > _TASK else 1, threads=True
        ):
            pass
        return out


def _label_at(segmap: Any, x: float, y: float) -> int:
    reach = math.ceil(_MATCH) + 1
    y0, x0 = max(round(y) - reach, 0), max(round(x) - reach, 0)
    patch = segmap[
        y0 : min(round(y) + reach + 1, segmap.shape[0]), x0 : min(round(x) + reach + 1, segmap.shape[1])
    ]
    return segment_near(as_labels(patch), x - x0, y - y0, _MATCH)[0]


def _sources(
    planes: Planes, own: list[int], labels: NDArray, boxes: NDArray, origin: tuple[int, int]
) -> list[Source]:
    rows = np.searchsorted(labels, own)
    return [
        Source(planes, label, tuple(boxes[row].tolist()) if label else _NOWHERE, origin)
        for label, row in zip(own, rows, strict=True)
    ]


def _given(
    planes: Planes, segments: tuple[NDArray, NDArray], core: Box, wide: Box, wanted: NDArray | None
) -> list[Source]:
    """A tile's sources in the user's segmap."""
    labels, boxes = segments
    planes = Planes(
        *(
            plane if plane is None or isinstance(plane, np.ndarray) else _Cached(plane, wide)
            for plane in planes
        )
    )
    if wanted is None:
        own = labels[
            inside(core, (boxes[:, 2] + boxes[:, 3] - 1) // 2, (boxes[:, 0] + boxes[:, 1] - 1) // 2)
        ].tolist()
    else:
        own = [_label_at(planes.segmap, x, y) for x, y in wanted.T]
    return _sources(planes, own, labels, boxes, (0, 0))


def _in_order(found: Measured, places: NDArray, count: int) -> Measured:
    """Results in a catalogue's order, with a flagged row for each position off the image."""
    out = Measured(np.zeros(count, int), empty_rows(count), empty_rows(count))
    out.rows["flag"] = columns.NO_SOURCE
    for whole, part in zip(out, found, strict=True):
        whole[places] = part
    _, inverse, repeats = np.unique(out.labels, return_inverse=True, return_counts=True)
    out.rows["flag"][(repeats[inverse] > 1) & (out.labels > 0)] |= columns.SHARED
    return out
