"""Galaxies as pixels: finding each one's image, and measuring its statistics or its features."""

import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from astropy.table import Table, vstack
from numpy.typing import NDArray

from ..errors import InputError
from ..experiment import MAX_STAMP
from ..measure_files import measure_files
from ..measurement import make_measurer, tabulate
from ..morphology.engine import Planes
from ..parallel import Workers, ordered_map
from ..progress import progress
from ..survey.catalogues import Catalogue
from ..survey.detection import Detector
from ..survey.images import matching_files, split_hdu, stem
from ..survey.inputs import Inputs
from ..survey.pictures import is_fits, read_picture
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
    files
        The stamps' files, if each has its own.
    mosaics
        For stamps cut from mosaics, which are measured where they lie.
    """

    read: Callable[[int], Planes]
    rows: NDArray
    files: list[Path] | None = None
    mosaics: tuple[Inputs, Catalogue] | None = None

    def take(self, rows: NDArray) -> Self:
        return replace(self, rows=self.rows[rows])

    def image(self, galaxy: int) -> NDArray:
        return self.read(int(self.rows[galaxy])).image

    def statistics(self, names: Sequence[str], ways: Sequence[Measuring], workers: Workers) -> list[Table]:
        """What `simfit measure` gives for each way of measuring. The ways share one detection."""
        threads = workers if isinstance(workers, int) else None
        if self.mosaics:
            return [measure_files(*self.mosaics, _measurer(names, way, threads))[self.rows] for way in ways]
        measurers = [_measurer(names, way, 1) for way in ways]

        def measure(rows: NDArray) -> list[Measured]:
            stamps = [measurers[0].central(self.read(int(row))).planes for row in rows]
            return [measurer.stack(stamps.__getitem__, len(stamps)) for measurer in measurers]

        chunks, parts = (self.rows[i : i + _CHUNK] for i in range(0, len(self.rows), _CHUNK)), []
        with progress("Measuring the galaxies", len(self.rows)) as advance:
            for part in ordered_map(measure, chunks, threads, threads=True):
                parts.append(part)
                advance(len(part[0].labels))
        return [
            tabulate(join(its), measurer, None, None)
            for measurer, its in zip(measurers, zip(*parts, strict=True), strict=True)
        ]

    def features(self, workers: Workers) -> Table:
        """What `simfit features` gives."""
        if self.files:
            return feature_table([self.files[row] for row in self.rows], workers)
        count, parts = len(self.rows), []
        with progress("Computing features", count) as advance:
            for start in range(0, count, _HELD):
                stamps = [self.image(i) for i in range(start, min(start + _HELD, count))]
                parts.append(features(stamps, workers=workers))
                advance(len(stamps))
        return vstack(parts)


def file_id(path: Path, pattern: Path | None = None) -> str:
    """What ``{id}`` stands for in the file's path; else its name without the suffix."""
    path = split_hdu(path)[0]
    if pattern and "{id}" in str(pattern):
        escaped = re.escape(split_hdu(pattern)[0].as_posix()).replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
        if found := re.fullmatch(escaped.replace(r"\{id\}", "([^/]+)"), path.as_posix()):
            return found[1]
    return stem(path) if is_fits(path) else path.stem


def find_pixels(
    patterns: Sequence[Path],
    catalogue: Catalogue | None = None,
    hdu: int | str | None = None,
    maps: Mapping[str, Path] | None = None,
    side: int | None = None,
) -> tuple[list[str] | None, Pixels]:
    """The galaxies' ids, which a bare cube lacks, and their pixels.

    Without a catalogue, every file is one galaxy's. Stamps cut from mosaics have ``side`` pixels.
    """
    found, maps = [], maps or {}
    for pattern in patterns:
        if not (paths := matching_files(pattern)):
            raise InputError(f"no FITS, JPEG, PNG or TIFF image found at {pattern}")
        if pattern.is_dir() and any(map(is_fits, paths)):  # the others are previews
            paths = list(filter(is_fits, paths))
        found += [(path, file_id(path, pattern), split_hdu(pattern)[1] or hdu) for path in paths]
    ids, rows = [name for _, name, _ in found], np.arange(len(found))
    files = [Path(f"{path}[{its}]") if its is not None and is_fits(path) else path for path, _, its in found]
    if not all(map(is_fits, files)):
        if maps:
            raise InputError(f"{next(iter(maps))} maps go with FITS images only")
        if catalogue:
            rows = match(catalogue.ids, _distinct(ids), (catalogue.path, str(patterns[0]))).rows
            rows = rows[rows >= 0]
        pixels = Pixels(lambda row: Planes(read_picture(files[row])), rows, files)
        return _distinct([ids[row] for row in rows]), pixels
    if catalogue:
        inputs = Inputs.find(patterns, catalogue, hdu, maps)
    else:
        inputs = Inputs.find(
            files, None, hdu, {k: Path(str(v).replace("{id}", "*")) for k, v in maps.items()}
        )
    first = inputs.open(0, may_be_blank=len(files) > 1)[0]
    if len(first.data.shape) == 2 and not catalogue:
        if side or max(first.data.shape) > MAX_STAMP:
            raise InputError(f"{first.path} is a mosaic, so it needs a catalogue of the galaxies' positions")
        return _distinct(ids), Pixels(lambda row: inputs.open(row, may_be_blank=True)[1][:, :], rows, files)
    stamps = open_stamps(inputs, catalogue, side or _CUTOUT, MAX_STAMP, 1)
    mosaics = (inputs, catalogue) if catalogue and stamps.origins is not None else None
    return catalogue.ids if catalogue else None, Pixels(
        stamps.read, np.arange(len(stamps.ids)), None, mosaics
    )


def _distinct(ids: list[str]) -> list[str]:
    if repeated := [name for name, count in Counter(ids).items() if count > 1]:
        raise InputError(f"several image files have the id {repeated[0]!r}; each galaxy needs its own")
    return ids
