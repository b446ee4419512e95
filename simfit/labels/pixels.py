"""Galaxies as pixels: finding each one's image, and measuring its statistics or its features."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Self

import numpy as np
from astropy.table import Table, vstack
from numpy.typing import NDArray

from ..errors import InputError
from ..experiment import MAX_STAMP
from ..measuring.measure_files import measure_files
from ..measuring.measurement import make_measurer, tabulate
from ..morphology.engine import Planes
from ..parallel import Workers, ordered_map
from ..progress import progress
from ..survey.catalogues import Catalogue
from ..survey.detection import Detector
from ..survey.headers import Calibration
from ..survey.inputs import Inputs
from ..survey.naming import file_ids, find_images, is_fits, pattern_id, split_hdu, with_hdu
from ..survey.pictures import read_picture
from ..survey.quality import KEYS, Quality
from ..survey.sources import Measured, Measurer, join
from ..survey.stamps import open_stamps
from .matching import match
from .schema import Measuring
from .wndchrm import feature_table, features

_CUTOUT = 120  # px
_CHUNK = 16
_HELD = 1024  # stamps in memory at once


def _measurer(names: Sequence[str], way: Measuring, workers: int | None) -> Measurer:
    detection = {"threshold", "min_area", "contrast"}
    detector = Detector(**way.model_dump(include=detection))
    return make_measurer(names, detector, 0, 0, workers, **way.model_dump(exclude=detection))


@dataclass(frozen=True)
class Pixels:
    """
    Attributes
    ----------
    read, rows
        ``read(rows[i])`` gives galaxy i's stamp.
    header
        Likewise gives its calibration; None for pictures, whose grey levels are no measure of depth.
    files
        The stamps' files, if each has its own.
    mosaics
        For stamps cut from mosaics, which are measured where they lie.
    """

    read: Callable[[int], Planes]
    header: Callable[[int], Calibration] | None
    rows: NDArray
    files: list[Path] | None = None
    mosaics: tuple[Inputs, Catalogue] | None = None

    def take(self, rows: NDArray) -> Self:
        return replace(self, rows=self.rows[rows])

    def image(self, galaxy: int) -> NDArray:
        return self.read(int(self.rows[galaxy])).image

    @cached_property
    def quality(self) -> Quality:
        if not (header := self.header):
            return Quality({})
        return Quality.sampled(
            lambda galaxy: (header(int(self.rows[galaxy])), self.image(galaxy)), len(self.rows)
        )

    def _marked(self, table: Table) -> Table:
        table.meta = {key: value for key, value in table.meta.items() if key not in KEYS} | self.quality.meta
        return table

    def statistics(self, names: Sequence[str], ways: Sequence[Measuring], workers: Workers) -> list[Table]:
        """What `simfit measure` gives for each way of measuring. The ways share one detection."""
        threads = workers if isinstance(workers, int) else None
        if self.mosaics:
            return [
                self._marked(measure_files(*self.mosaics, _measurer(names, way, threads))[0][self.rows])
                for way in ways
            ]
        measurers = [_measurer(names, way, 1) for way in ways]

        def measure(rows: NDArray) -> list[Measured]:
            stamps = [measurers[0].central(self.read(int(row))) for row in rows]
            return [measurer.sources(stamps) for measurer in measurers]

        chunks, parts = (self.rows[i : i + _CHUNK] for i in range(0, len(self.rows), _CHUNK)), []
        with progress("Measuring the galaxies", len(self.rows)) as advance:
            for part in ordered_map(measure, chunks, threads, threads=True):
                parts.append(part)
                advance(len(part[0].labels))
        return [
            self._marked(tabulate(join(its), measurer, [Calibration()]))
            for measurer, its in zip(measurers, zip(*parts, strict=True), strict=True)
        ]

    def features(self, workers: Workers) -> Table:
        """What `simfit features` gives."""
        if self.files:
            return self._marked(feature_table([self.files[row] for row in self.rows], workers))
        count, parts = len(self.rows), []
        with progress("Computing features", count) as advance:
            for start in range(0, count, _HELD):
                stamps = [self.image(i) for i in range(start, min(start + _HELD, count))]
                parts.append(features(stamps, workers=workers))
                advance(len(stamps))
        return self._marked(vstack(parts))


def find_pixels(
    patterns: Sequence[Path],
    catalogue: Catalogue | None = None,
    hdu: int | str | None = None,
    maps: Mapping[str, Path] | None = None,
    side: int | None = None,
    fwhm: float | None = None,
) -> tuple[list[str] | None, Pixels]:
    """The galaxies' ids, which a bare cube lacks, and their pixels.

    Without a catalogue, every file is one galaxy's. Stamps cut from mosaics have ``side`` pixels.
    """
    found, maps = [], maps or {}
    for pattern in patterns:
        found += [
            (with_hdu(split_hdu(path)[0], split_hdu(path)[1] or hdu), pattern_id(path, pattern))
            for path in find_images(pattern)
        ]
    files = [path for path, _ in found]
    if not all(map(is_fits, files)):
        if maps:
            raise InputError(f"{next(iter(maps))} maps go with FITS images only")
        return _pictures(files, file_ids(files, [name for _, name in found]), catalogue, patterns[0])
    return _fits_stamps(
        Inputs.find(patterns, catalogue, hdu, maps), catalogue, hdu, side, Calibration(fwhm=fwhm)
    )


def _pictures(
    files: list[Path], ids: list[str], catalogue: Catalogue | None, pattern: Path
) -> tuple[list[str], Pixels]:
    rows = np.arange(len(files))
    if catalogue:
        rows = match(catalogue.ids, ids, (catalogue.path, str(pattern))).rows
        if lacking := [name for name, row in zip(catalogue.ids, rows, strict=True) if row < 0]:
            raise InputError(
                f"{len(lacking):,} ids in {catalogue.path} have no picture, such as {lacking[0]!r}"
            )
    return [ids[row] for row in rows], Pixels(lambda row: Planes(read_picture(files[row])), None, rows, files)


def _fits_stamps(
    inputs: Inputs, catalogue: Catalogue | None, hdu: int | str | None, side: int | None, stated: Calibration
) -> tuple[list[str] | None, Pixels]:
    if not inputs.is_cube and not catalogue:
        if side or max(inputs.first.data.shape) > MAX_STAMP:
            raise InputError(
                f"{inputs.first.path} is a mosaic, so it needs a catalogue of the galaxies' positions"
            )
        inputs = replace(inputs, named=True)  # even one file is a galaxy's stamp
    stamps = open_stamps(inputs, catalogue, side or _CUTOUT, MAX_STAMP, 1)
    header = lru_cache(maxsize=64)(lambda index: inputs.image(index).calibration.updated(stated))
    return None if inputs.is_cube and not catalogue else stamps.ids, Pixels(
        stamps.read,
        lambda row: header(int(stamps.files[row])),
        np.arange(len(stamps.ids)),
        None
        if catalogue or inputs.is_cube
        else [with_hdu(path, None if split_hdu(path)[1] else hdu) for path in inputs.paths],
        (inputs, catalogue) if catalogue and stamps.origins is not None else None,
    )
