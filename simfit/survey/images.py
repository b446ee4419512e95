"""Opening FITS images: choosing the HDU, and reading large ones a piece at a time."""

import math
import re
import threading
import warnings
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from ..errors import InputError

if TYPE_CHECKING:
    from astropy.wcs import WCS

SCIENCE = ("SCI", "DATA", "IMAGE", "SCIENCE")
MAX_PIXELS = 10**11

_SUFFIXES = re.compile(r"\.(fits?|fts)(\.(gz|bz2|fz))?$|\.fz$", re.IGNORECASE)
_IMAGES = re.compile(_SUFFIXES.pattern + r"|\.(jpe?g|png|tiff?)$", re.IGNORECASE)
_HELD_WHOLE = 2**24  # pixels
_READING = threading.RLock()  # astropy's files and the warning filters are not thread-safe


class _Pieces:
    """An HDU that is read from disk as it is sliced, and so never held whole."""

    def __init__(self, path: Path, index: int, shape: tuple[int, ...]) -> None:
        self.shape, hdus = shape, fits.open(path, memmap=False)
        with warnings.catch_warnings(action="ignore", category=AstropyWarning):
            self._section = hdus[index].section
        weakref.finalize(self, hdus.close)

    def __getitem__(self, where: Any) -> NDArray:
        with _READING:
            return self._section[where]


@dataclass(frozen=True)
class ImageFile:
    """``data`` is an array, or for a large file an object with a shape that slices to arrays."""

    path: Path
    hdu: int
    header: fits.Header
    data: Any

    @cached_property
    def wcs(self) -> "WCS | None":
        """The celestial WCS, if there is one."""
        if "CTYPE1" not in self.header:
            return None
        from astropy.wcs import WCS

        header = self.header.copy()
        if not str(header["CTYPE1"]).endswith("-SIP"):  # drizzling leaves the terms that it took out behind
            for key in [key for key in header if re.fullmatch(r"[AB]P?_(ORDER|\d+_\d+)", key)]:
                header.remove(key, remove_all=True, ignore_missing=True)
        with _READING, warnings.catch_warnings(action="ignore", category=AstropyWarning):
            try:
                wcs = WCS(header, naxis=2)
            except (ValueError, KeyError, MemoryError):  # wcslib reports some bad headers as out of memory
                return None
        return wcs if wcs.has_celestial else None

    @cached_property
    def pixel_scale(self) -> float | None:
        """Arcseconds per pixel, if the header says."""
        if self.wcs is not None:
            return 3600 * math.sqrt(abs(np.linalg.det(self.wcs.pixel_scale_matrix)))
        keys = ("PIXSCL", "PIXSCALE", "PIXELSCL", "PIXSCAL1", "GS_SCALE")
        # GalSim writes a scale of 1 for an image that has none.
        scales = (self.header[key] for key in keys if isinstance(self.header.get(key), int | float))
        return next((float(scale) for scale in scales if scale > 0 and scale != 1), None)


def stem(path: Path) -> str:
    """A file's name without its FITS suffixes."""
    return _SUFFIXES.sub("", path.name)


def matching_files(pattern: Path) -> list[Path]:
    """The file itself, the images in a folder, or the files that match a glob or ``{id}``, in natural order."""
    if (path := split_hdu(pattern)[0]).is_file():
        return [path]
    if pattern.is_dir():
        found = [path for path in pattern.iterdir() if _IMAGES.search(path.name) and path.name[0] != "."]
    else:
        root = next(folder for folder in pattern.parents if folder.is_dir())
        found = [
            path for path in root.glob(str(pattern.relative_to(root)).replace("{id}", "*")) if path.is_file()
        ]
    return sorted(
        found,
        key=lambda path: [
            int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(path)))
        ],
    )


def find_images(pattern: Path) -> list[Path]:
    """`matching_files`, of which there must be some. A folder gives its FITS files alone."""
    if split_hdu(pattern)[0].is_file():
        return [pattern]
    found = matching_files(pattern)
    if pattern.is_dir():
        found = [path for path in found if _SUFFIXES.search(path.name)]
    if not found:
        raise InputError(f"no FITS image found at {pattern}")
    return found


def split_hdu(path: Path) -> tuple[Path, str | None]:
    """``image.fits[1]`` as the file and the HDU."""
    match = re.fullmatch(r"(.+)\[([^\[\]]+)\]", path.name)
    return (path.with_name(match[1]), match[2]) if match and not path.exists() else (path, None)


@contextmanager
def _opened(path: Path, **options: Any) -> Iterator[fits.HDUList]:
    with _READING, warnings.catch_warnings(action="ignore", category=AstropyWarning):
        warnings.filterwarnings("error", "File may have been truncated")
        try:
            with path.open("rb") as file, fits.open(file, **options) as hdus:
                yield hdus
        except InputError:
            raise
        except (OSError, EOFError, ValueError, TypeError, AstropyWarning) as error:
            reason = getattr(error, "strerror", None) or f"it is damaged, truncated or not FITS ({error})"
            raise InputError(f"cannot read {path}: {reason}") from error


def open_image(path: Path, hdu: int | str | None = None, *, names: tuple[str, ...] = SCIENCE) -> ImageFile:
    """Open the HDU given here or as ``path[HDU]``; else the only image, or the only one named in ``names``."""
    path, suffix = split_hdu(path)
    with _opened(path, memmap=False) as hdus:
        index = _choose(path, hdus, suffix or hdu, names)
        shape = hdus[index].shape
        if math.prod(shape) > MAX_PIXELS:
            raise InputError(f"{path} has {math.prod(shape):,} pixels; the limit is {MAX_PIXELS:,}")
        streamed = path.suffix.lower() in (".gz", ".bz2")
        if math.prod(shape) > _HELD_WHOLE and not streamed:
            data = _Pieces(path, index, shape)
        else:
            data = hdus[index].data
            data = data.reshape(shape[-2:]) if math.prod(shape[:-2]) == 1 and len(shape) > 3 else data
        if len(data.shape) > 3:
            raise InputError(
                f"{path} has shape {shape}; an image has two axes, or three for a cube of stamps"
            )
        return ImageFile(path, index, hdus[index].header, data)


def _images(hdus: fits.HDUList) -> list[int]:
    return [
        i for i, unit in enumerate(hdus) if unit.is_image and len(unit.shape) >= 2 and 0 not in unit.shape
    ]


def holds_image(path: Path) -> bool:
    if not path.stat().st_size:
        return False
    with _opened(path) as hdus:
        return bool(_images(hdus))


def _choose(path: Path, hdus: fits.HDUList, hdu: int | str | None, names: tuple[str, ...]) -> int:
    images = _images(hdus)
    if not images:
        raise InputError(f"{path} holds no image")
    if hdu is None:
        matches = images if len(images) == 1 else [i for i in images if hdus[i].name in names]
    else:
        wanted = str(hdu).upper().replace(" ", "")
        matches = [i for i in images if wanted in (str(i), hdus[i].name, f"{hdus[i].name},{hdus[i].ver}")]
    if len(matches) == 1:
        return matches[0]
    listing = "; ".join(_describe(i, hdus[i]) for i in images)
    problem = "several HDUs could be the image" if hdu is None else f"{hdu!r} does not name one image HDU"
    how = "with --hdu, with observed.hdu in an experiment, or" if names == SCIENCE else "by naming the file"
    raise InputError(f"{path}: {problem}: {listing}. Choose one {how} as {path.name}[N]")


def _describe(index: int, hdu: Any) -> str:
    notes = [hdu.name, str(hdu.header.get("OBJECT", ""))[:24].strip(), " x ".join(map(str, hdu.shape[::-1]))]
    if math.prod(hdu.shape) <= _HELD_WHOLE and not hdu.data.any():
        notes.append("all zeros")
    return f"{index} ({', '.join(filter(None, notes))})"


def open_science(path: Path, hdu: int | str | None = None) -> ImageFile:
    """`open_image`, refusing an image that holds nothing."""
    image = open_image(path, hdu)
    step = max(1, _HELD_WHOLE // math.prod(image.data.shape[1:]))
    if not any(np.nan_to_num(image.data[i : i + step]).any() for i in range(0, image.data.shape[0], step)):
        raise InputError(f"HDU {image.hdu} of {image.path} is all zeros or NaN; choose another with --hdu")
    return image
