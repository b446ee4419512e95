"""Measuring the sources of an image or of a stack of stamps, a tile or a few stamps at a time."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..morphology import columns
from ..morphology.engine import (
    WIDEST,
    Planes,
    Settings,
    empty_rows,
    measure_source,
    segment_near,
    shift_rows,
    window,
)
from ..morphology.jit import Box
from ..parallel import Workers, ordered_map
from .blends import FINE, outlying_target
from .detection import Detector, Sources
from .resampling import resample
from .segments import as_labels, find_segments

_TILE, _MARGIN = 2048, 256
_TASK = 16  # sources that a thread takes at a time
_PARCEL = 256  # stamps that an Executor is sent at a time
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

    def take(self, index: NDArray) -> Measured:
        return Measured(*(part[index] for part in self))


def join(parts: Sequence[Measured]) -> Measured:
    if not parts:
        return Measured(np.zeros(0, int), empty_rows(0), empty_rows(0))
    return Measured(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


class _Tile(NamedTuple):
    """Part of an image, held in memory, whose first pixel is at ``origin``.

    With a segmap, ``sources`` lists what to measure. Without, sources are detected: those at ``wanted``
    (x, y and a label), or else those in ``core``, and are numbered from ``first`` + 1.
    """

    planes: Planes
    origin: tuple[int, int]
    core: Box
    wanted: NDArray | None
    sources: list[Source] | None
    first: int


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
    workers
        A number of threads, or an Executor, which is sent the pixels.
    on_source
        Called with each `Source`, its row and its number (its label, or its place in a stack), from the
        thread that measured it.
    """

    settings: Settings
    detector: Detector = field(default_factory=Detector)
    resamples: int = 0
    seed: int = 0
    workers: Workers = None
    on_source: Callable[[Source, np.void, int], None] | None = None

    def stack(self, read: Callable[[int], Planes], count: int) -> Measured:
        """The source at the centre of each stamp."""
        if not isinstance(self.workers, Executor):
            return self._measure(lambda index: self.central(read(index)), count, None)
        parcels = (
            [read(i) for i in range(first, min(first + _PARCEL, count))] for first in range(0, count, _PARCEL)
        )
        return join(list(ordered_map(replace(self, workers=1)._parcel, parcels, self.workers)))

    def sources(self, sources: Sequence[Source]) -> Measured:
        """Stamps' sources that `central` has found already."""
        return self._measure(sources.__getitem__, len(sources), None)

    def _parcel(self, stamps: list[Planes]) -> Measured:
        return self.stack(stamps.__getitem__, len(stamps))

    def central(self, planes: Planes) -> Source:
        """The segment nearest to a stamp's centre, within a quarter of its side."""
        segmap = self._detect(planes).segmap if planes.segmap is None else as_labels(planes.segmap)
        ny, nx = segmap.shape
        centre = 0.5 * (nx - 1), 0.5 * (ny - 1)
        source = Source(planes._replace(segmap=segmap), *segment_near(segmap, *centre, 0.25 * min(ny, nx)))
        return (self._parted(source, *centre, 0) if planes.segmap is None else None) or source

    def _parted(self, source: Source, x: float, y: float, taken: int) -> Source | None:
        """The `outlying_target` at (x, y) in a source's planes, with the label after ``taken``."""
        if not source.label:
            return None
        if not (found := outlying_target(*source[:3], x, y, partial(self._detect, contrast=FINE))):
            return None
        planes, own, bounds, (x0, y0) = found
        segmap = np.where(planes.segmap == own, taken + 1, (taken + 2) * (planes.segmap > 0))
        return Source(
            planes._replace(segmap=segmap), taken + 1, bounds, (source.origin[0] + x0, source.origin[1] + y0)
        )

    def image(
        self, planes: Planes, positions: NDArray | None = None, labels: tuple[NDArray, bool] | None = None
    ) -> Measured:
        """Every source of an image by label, or the source at each of ``positions`` (x and y) in order.

        ``labels`` are as `Catalogue.labels` gives them.
        """
        segments = None if planes.segmap is None else find_segments(planes.segmap)
        if positions is not None:
            own = (
                _own_labels(segments, positions, *labels)
                if segments and labels
                else np.zeros(positions.shape[1])
            )
            positions = np.vstack([positions, own])
        parts, places, detected = [], [np.zeros(0, int)], 0

        def cut() -> Iterator[_Tile]:
            for core, wide in tiles(planes.image.shape):
                wanted = None
                if positions is not None:
                    places.append(inside(core, *positions[:2]))
                    if not (wanted := positions[:, places[-1]]).size:
                        continue
                yield _cut(planes, segments, core, wide, wanted, detected)

        remote = isinstance(self.workers, Executor)
        measure = (replace(self, workers=1) if remote else self)._tile
        for part, count in ordered_map(measure, cut(), self.workers if remote else 1):
            part.labels[part.labels > 0] += detected
            parts.append(part)
            detected += count
        found = join(parts)
        if positions is None:
            return found.take(np.argsort(found.labels))
        return _in_order(found, np.concatenate(places), positions.shape[1])

    def _detect(self, planes: Planes, contrast: float | None = None) -> Sources:
        sigma = self.settings.sigma if planes.sigma is None else np.asarray(planes.sigma, float)
        mask = None if planes.mask is None else np.asarray(planes.mask, bool)
        detector = self.detector if contrast is None else replace(self.detector, contrast=contrast)
        return detector(planes.image, mask=mask, sigma=sigma, sky=self.settings.sky)

    def _tile(self, tile: _Tile) -> tuple[Measured, int]:
        """A tile's results, and how many labels its detection used."""
        sources, count, unsplit = tile.sources, 0, []
        if sources is None:
            found, (x0, y0) = self._detect(tile.planes), tile.origin
            labels, boxes = find_segments(found.segmap)
            if tile.wanted is None:
                own = labels[inside(tile.core, found.x[labels - 1] + x0, found.y[labels - 1] + y0)].tolist()
            else:
                own = [_label_at(found.segmap, x - x0, y - y0) for x, y, _ in tile.wanted.T]
            sources = _sources(tile.planes._replace(segmap=found.segmap), own, labels, boxes, tile.origin)
            count = len(found.flux)
            for i, (x, y, _) in enumerate(() if tile.wanted is None else tile.wanted.T):
                if parted := self._parted(sources[i], x - x0, y - y0, count):
                    sources[i], count = parted, count + 1
            unsplit = [i for i, source in enumerate(sources) if source.label in found.unsplit]
            for i in unsplit:
                sources[i] = sources[i]._replace(bounds=_NOWHERE)
        measured = self._measure(sources.__getitem__, len(sources), tile.first)
        measured.rows["flag"][unsplit] = columns.CROWDED | columns.HIDDEN
        return measured, count

    def _measure(self, source_at: Callable[[int], Source], count: int, offset: int | None) -> Measured:
        """``offset`` and a label make a source's number; it is None for a stack."""
        out = Measured(np.zeros(count, int), empty_rows(count), empty_rows(count))

        def task(first: int) -> None:
            for i in range(first, min(first + _TASK, count)):
                source, row = source_at(i), out.rows[i : i + 1]
                out.labels[i] = source.label
                box, _ = measure_source(source.planes, source.label, source.bounds, self.settings, row)
                if self.resamples and math.isfinite(row["flux"][0]):
                    rng = np.random.default_rng([self.seed, int(abs(row["flux"]).astype("f4").view("u4")[0])])
                    out.errors[i] = resample(*source[:3], box, row[0], self.settings, self.resamples, rng)
                if source.origin != (0, 0):
                    shift_rows(row, *source.origin)
                if self.on_source:
                    self.on_source(
                        source, row[0], i if offset is None else source.label and source.label + offset
                    )

        for _ in ordered_map(
            task, range(0, count, _TASK), self.workers if count > _TASK else 1, threads=True
        ):
            pass
        return out


def _own_labels(
    segments: tuple[NDArray, NDArray], positions: NDArray, ids: NDArray, certain: bool
) -> NDArray:
    """The ids that are labels of segments around their targets, else 0. An arc's centroid is off its own pixels.

    Unless they are ``certain`` to be labels, they are believed only if most are.
    """
    labels, boxes = segments
    if not labels.size:
        return np.zeros(len(ids))
    rows, (x, y) = np.minimum(np.searchsorted(labels, ids), len(labels) - 1), positions
    y0, y1, x0, x1 = (boxes[rows] + _MATCH * np.array([-1, 1, -1, 1])).T
    own = (labels[rows] == ids) & (y0 <= y) & (y < y1) & (x0 <= x) & (x < x1)
    return ids * own * (certain or own.sum() > max(len(ids) / 2, 2))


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


def _cut(
    planes: Planes,
    segments: tuple[NDArray, NDArray] | None,
    core: Box,
    wide: Box,
    wanted: NDArray | None,
    first: int,
) -> _Tile:
    """With the user's ``segments``, the tile is as wide as any of its sources' windows can grow."""
    if segments is None:
        return _Tile(
            planes[wide[0] : wide[1], wide[2] : wide[3]], (wide[2], wide[0]), core, wanted, None, first
        )
    labels, boxes = segments
    if wanted is None:
        middles = (boxes[:, 2] + boxes[:, 3] - 1) // 2, (boxes[:, 0] + boxes[:, 1] - 1) // 2
        own = labels[inside(core, *middles)].tolist()
    else:
        band = planes.segmap[wide[0] : wide[1], wide[2] : wide[3]]
        own = [int(label) or _label_at(band, x - wide[2], y - wide[0]) for x, y, label in wanted.T]
    rows, shape = np.searchsorted(labels, [label for label in own if label]), planes.image.shape
    windows = np.array(
        [window(box, shape, WIDEST * window(box, shape)[1])[0] for box in boxes[rows].tolist()] or [_NOWHERE]
    )
    (y0, _, x0, _), (_, y1, _, x1) = windows.min(axis=0).tolist(), np.maximum(windows.max(axis=0), 1).tolist()
    tile = planes[y0:y1, x0:x1]
    return _Tile(
        tile, (x0, y0), core, wanted, _sources(tile, own, labels, boxes - [y0, y0, x0, x0], (x0, y0)), 0
    )


def _in_order(found: Measured, places: NDArray, count: int) -> Measured:
    """Results in a catalogue's order, with a flagged row for each position off the image."""
    out = Measured(np.zeros(count, int), empty_rows(count), empty_rows(count))
    out.rows["flag"] = columns.NO_SOURCE
    for whole, part in zip(out, found, strict=True):
        whole[places] = part
    _, inverse, repeats = np.unique(out.labels, return_inverse=True, return_counts=True)
    out.rows["flag"][(repeats[inverse] > 1) & (out.labels > 0)] |= columns.SHARED
    return out
