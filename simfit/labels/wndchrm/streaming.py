"""Features of picture files: computed on every core, cached one by one, and handed on a batch at a time."""

import hashlib
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache, lru_cache, partial
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ...errors import InputError
from ...io.cache import cache_folder, fingerprint, load_array, store_array
from ...parallel import Workers, ordered_map
from ...progress import progress
from ...survey.cubes import check_stamps_not_bands
from ...survey.headers import Calibration
from ...survey.images import open_image
from ...survey.naming import is_fits, matching_files, split_hdu, with_hdu
from ...survey.pictures import read_picture
from ...survey.quality import Quality
from .extraction import CODE, Extractor, batches, workers_for

UNREADABLE = "unreadable"
_HELD_WHOLE = 2**28  # bytes
_DEFAULT = Extractor()

_Source = tuple[Path, int | None, NDArray | None]
"""A `Picture`, and its pixels if it is a stamp."""


class Picture(NamedTuple):
    """A file, or one stamp of a FITS cube."""

    path: Path
    stamp: int | None = None


class FeatureRows(NamedTuple):
    """The features of some ``rows``. ``problems`` says why each is NaN, and is empty where it is not."""

    rows: range
    values: NDArray[np.float32]
    problems: list[str]
    reused: int


def find_pictures(patterns: Iterable[Path], hdu: str | None = None) -> list[Picture]:
    """The pictures in files, folders and globs. A cube that is named by itself gives each of its stamps."""
    pictures: list[Picture] = []
    for pattern in patterns:
        if not (paths := matching_files(pattern)):
            raise InputError(f"no JPEG, PNG, TIFF or FITS image found at {pattern}")
        paths = [with_hdu(path, split_hdu(pattern)[1] or hdu) for path in paths]
        pictures += _stamps(paths[0]) if len(paths) == 1 else map(Picture, paths)
    return pictures


def _stamps(path: Path) -> list[Picture]:
    image = None
    with suppress(InputError):  # it is reported when it is read
        image = open_image(path) if is_fits(path) else None
    if not image or len(image.data.shape) == 2:
        return [Picture(path)]
    check_stamps_not_bands(image)
    return [Picture(path, stamp) for stamp in range(image.data.shape[0])]


def picture_quality(pictures: Sequence[Picture]) -> Quality:
    """That of the FITS images among them. A JPEG has no header, and its grey levels are no measure of depth."""
    pictures, opened = [picture for picture in pictures if is_fits(picture.path)], lru_cache(1)(open_image)

    def read(row: int) -> tuple[Calibration, NDArray]:
        image, stamp = opened(pictures[row].path), pictures[row].stamp
        return image.calibration, image.data[np.s_[:] if stamp is None else stamp]

    return Quality.sampled(read, len(pictures))


def describe(pictures: Sequence[Picture]) -> NDArray:
    """A record for each: its ``file``, its ``stamp`` if any are from cubes, and room for its ``flags``."""
    columns = {"file": np.array([str(path).encode(errors="replace").decode() for path, _ in pictures], str)}
    if any(stamp is not None for _, stamp in pictures):
        columns["stamp"] = np.array([stamp or 0 for _, stamp in pictures])
    columns["flags"] = np.zeros(len(pictures), f"U{len(UNREADABLE)}")
    return Table(columns).as_array()


def _tasks(pictures: Sequence[Picture]) -> Iterator[tuple[range, list[_Source]]]:
    """Cubes are opened once, here, and their stamps are sent to the workers. Other files are read there."""
    cube = lru_cache(1)(lambda path: open_image(path).data)
    for rows in batches(range(len(pictures))):
        some = pictures[rows.start : rows.stop]
        yield (
            rows,
            [(path, stamp, None if stamp is None else np.array(cube(path)[stamp])) for path, stamp in some],
        )


@cache
def _shelf(extractor: Extractor) -> str:
    libraries = [version(name) for name in ("numba", "pillow", "scipy")]
    return f"features/{fingerprint((CODE, extractor, libraries))}"


def _key(path: Path) -> str:
    path, hdu = split_hdu(path)
    try:
        with path.open("rb") as file:
            return fingerprint((hashlib.file_digest(file, "sha256").hexdigest(), hdu))
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from error


def _cached_row(extractor: Extractor, path: Path, pixels: NDArray | None) -> tuple[NDArray, bool]:
    """The features, and whether the cache had them. It goes by content, so names and dates do not matter."""
    key = _key(path) if pixels is None else fingerprint(pixels.astype(float))
    name = f"{_shelf(extractor)}/{key[:2]}/{key}"
    if (row := load_array(name)) is not None:
        return row, True
    row = extractor.row(read_picture(path) if pixels is None else pixels)
    store_array(name, row)
    return row, False


def _compute(extractor: Extractor, task: tuple[range, list[_Source]]) -> FeatureRows:
    rows, sources = task
    values, problems, reused = np.full((len(rows), len(extractor.names)), np.nan, np.float32), [], 0
    for row, (path, stamp, pixels) in zip(values, sources, strict=True):
        try:
            row[:], found = _cached_row(extractor, path, pixels)
        except InputError as error:
            problems.append(str(error))
            continue
        name = path if stamp is None else f"stamp {stamp} of {path}"
        problems.append(f"{name} has no finite pixel" if np.isnan(row[0]) else "")
        reused += found
    return FeatureRows(rows, values, problems, reused)


def feature_batches(
    pictures: Sequence[Picture], records: NDArray, extractor: Extractor, workers: Workers
) -> Iterator[FeatureRows]:
    """The pictures' features in order, flagging ``records`` as it goes. It fails if none can be read."""
    if not pictures:
        raise InputError("name at least one image")
    with progress("Computing features", len(pictures)) as advance:
        for batch in ordered_map(
            partial(_compute, extractor), _tasks(pictures), workers_for(pictures, workers)
        ):
            records["flags"][batch.rows] = [problem and UNREADABLE for problem in batch.problems]
            advance(len(batch.rows))
            yield batch
    if all(records["flags"]):
        others = f" (none of the {len(pictures):,} images could be used)" if len(pictures) > 1 else ""
        raise InputError(batch.problems[-1] + others)


def feature_table(
    paths: Iterable[Path | str], workers: Workers = None, extractor: Extractor = _DEFAULT
) -> Table:
    """A row per file, in order: ``file``, ``flags``, and the columns of `simfit.features`.

    A file that cannot be read has NaN features and the flag ``unreadable``, and ``meta["problems"]`` says why.
    A large table's values stay on disk until they are used.
    """
    pictures = [Picture(Path(path)) for path in paths]
    records, values = describe(pictures), _storage(len(pictures), len(extractor.names))
    problems: list[str] = []
    for batch in feature_batches(pictures, records, extractor, workers):
        values[batch.rows] = batch.values
        problems += filter(None, batch.problems)
    table = extractor.table(values, records)
    table.meta["problems"] = problems
    return table


def _storage(*shape: int) -> NDArray[np.float32]:
    if 4 * np.prod(shape) <= _HELD_WHOLE:
        return np.empty(shape, np.float32)
    cache_folder().mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryFile(dir=cache_folder()) as file:
        return np.memmap(file, np.float32, "w+", shape=shape)
