"""Opening FITS images: choosing the HDU and the plane, and reading large ones a piece at a time."""

import io
import math
import re
import threading
import warnings
import weakref
import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from astropy.io import fits
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from ..errors import InputError
from ..io.files import MOCK_CUBE, check_format
from .bitmaps import read_bitmap
from .headers import Calibration, Cards, band_names
from .naming import is_bitmap, split_hdu

if TYPE_CHECKING:
    from astropy.wcs import WCS

SCIENCE = ("SCI", "DATA", "IMAGE", "SCIENCE")
MAX_PIXELS = 10**11

_HELD_WHOLE = 2**24  # pixels
_READING = threading.RLock()  # astropy's files and the warning filters are not thread-safe
_DISTORTION_TABLES = re.compile(r"(CPDIS|CPERR|DP|DQ|D2IM|D2IMDIS|D2IMERR)\d.*|AXISCORR")
_POGSON = 2.5 / math.log(10)
_LARGEST_ASINH = 30  # stands for 1e12 times the noise, so an image with more is linear already


class _Pieces:
    """An HDU that is read from disk as it is sliced, and so never held whole.

    ``fixed`` has an index for each axis that is left out, and None for the rest.
    """

    def __init__(self, path: Path, index: int, fixed: list[int | None]) -> None:
        hdus = fits.open(path, memmap=False)
        weakref.finalize(self, hdus.close)
        with warnings.catch_warnings(action="ignore", category=AstropyWarning):
            self._section, self._fixed = hdus[index].section, fixed
        self.shape = tuple(
            side for side, place in zip(hdus[index].shape, fixed, strict=True) if place is None
        )

    def __getitem__(self, where: Any) -> NDArray:
        given = iter(where if isinstance(where, tuple) else (where,))
        index = tuple(next(given, np.s_[:]) if at is None else at for at in self._fixed)
        with _READING:
            values = self._section[index]
        return values.reshape(
            values.shape[: sum(isinstance(at, slice) for at in index)]
        )  # astropy keeps a last 1


class Converted:
    """A plane that is converted as it is sliced."""

    def __init__(self, plane: Any, convert: Callable[[NDArray], NDArray]) -> None:
        self._plane, self._convert, self.shape = plane, convert, plane.shape

    def __getitem__(self, where: Any) -> NDArray:
        return self._convert(self._plane[where])


@dataclass(frozen=True)
class ImageFile:
    """
    Attributes
    ----------
    cards
        The header, with what it inherits.
    data
        An array in linear units, or an object with a shape that slices to such arrays.
    plane
        The plane that was chosen from a cube.
    """

    path: Path
    hdu: int
    header: fits.Header
    cards: Cards
    data: Any
    plane: int | None = None

    @cached_property
    def wcs(self) -> WCS | None:
        """The celestial WCS, if there is one."""
        axes = [axis for axis in range(1, 5) if self.header.get(f"NAXIS{axis}", 1) > 1][:2]
        if len(axes) < 2 or f"CTYPE{axes[0]}" not in self.header:
            return None
        from astropy.wcs import WCS

        with _READING, warnings.catch_warnings(action="ignore"), ExitStack() as stack:
            header, hdus = self.header.copy(), None
            if tables := [key for key in header if _DISTORTION_TABLES.fullmatch(key)]:
                hdus = stack.enter_context(open_fits(self.path))
            # Drizzling and cutting out leave behind the keywords of distortions that are gone.
            stale = [] if hdus and {"WCSDVARR", "D2IMARR"} & {unit.name for unit in hdus} else tables
            if not str(header[f"CTYPE{axes[0]}"]).endswith("-SIP"):
                stale += [key for key in header if re.fullmatch(r"[AB]P?_(ORDER|\d+_\d+)", key)]
            for key in stale:
                header.remove(key, remove_all=True, ignore_missing=True)
            try:
                wcs = WCS(header, hdus, naxis=2 if axes == [1, 2] else axes)
            except ValueError, KeyError, MemoryError:  # wcslib reports some bad headers as out of memory
                return None
        return wcs if wcs.has_celestial else None

    @cached_property
    def calibration(self) -> Calibration:
        scale = None
        if self.wcs is not None:
            with _READING, warnings.catch_warnings(action="ignore"):
                scale = 3600 * math.sqrt(abs(np.linalg.det(self.wcs.pixel_scale_matrix)))
        return Calibration.read(self.cards, None if scale == 3600 else scale)  # a degree is wcslib's default


@contextmanager
def open_fits(path: Path, content: bytes | None = None) -> Iterator[fits.HDUList]:
    """The file's HDUs, or those of its ``content``, with any failure raised as an `InputError`."""
    with _READING, warnings.catch_warnings(action="ignore", category=AstropyWarning):
        warnings.filterwarnings("error", "File may have been truncated")
        try:
            with (
                io.BytesIO(content) if content else path.open("rb") as file,
                fits.open(file, memmap=False) as hdus,
            ):
                yield hdus
        except InputError:
            raise
        except (OSError, EOFError, ValueError, TypeError, zlib.error, AstropyWarning) as error:
            reason = getattr(error, "strerror", None) or f"it is damaged, truncated or not FITS ({error})"
            raise InputError(f"cannot read {path}: {reason}") from error


def open_image(
    path: Path, hdu: int | str | None = None, *, names: tuple[str, ...] = SCIENCE, pixels: bool = True
) -> ImageFile:
    """Open the HDU given here or as ``path[HDU]``; else the only image, or the only one named in ``names``.

    ``HDU:PLANE`` or ``:PLANE`` takes one plane of a cube, by its band or its number from 0. Axes of length 1 are
    left out. Without ``pixels``, only the header is read. A JPEG, PNG or TIFF has an empty header.
    """
    if is_bitmap(path):
        return ImageFile(path, 0, fits.Header(), Cards(fits.Header()), read_bitmap(path) if pixels else None)
    path, suffix = split_hdu(path)
    wanted, _, band = str(suffix or ("" if hdu is None else hdu)).partition(":")
    with open_fits(path) as hdus:
        index = _choose(path, hdus, wanted or None, names)
        shape, header = hdus[index].shape, hdus[index].header
        inherits = index and (header.get("INHERIT") is True or not hdus[0].shape)
        cards = Cards(header, hdus[0].header) if inherits else Cards(header)
        if not pixels:
            return ImageFile(path, index, header, cards, None)
        if cards.text("OBJECT") == MOCK_CUBE:
            check_format(header.get("FORMAT", 1), path)
        if math.prod(shape) > MAX_PIXELS:
            raise InputError(f"{path} has {math.prod(shape):,} pixels; the limit is {MAX_PIXELS:,}")
        long = [axis for axis, side in enumerate(shape) if side > 1]
        kept = long if len(long) >= 2 else [len(shape) - 2, len(shape) - 1]
        if len(kept) > 3:
            raise InputError(
                f"{path} has shape {shape}; an image has two axes, or three for a cube of stamps"
            )
        fixed, plane = [None if axis in kept else 0 for axis in range(len(shape))], None
        if band and len(kept) == 3:
            plane = fixed[kept[0]] = _plane(path, band, band_names(cards, shape[kept[0]]), shape[kept[0]])
        if math.prod(shape) > _HELD_WHOLE and path.suffix.lower() not in (".gz", ".bz2"):
            data: Any = _Pieces(path, index, fixed)
        else:
            data = hdus[index].data[tuple(np.s_[:] if at is None else at for at in fixed)]
    return ImageFile(path, index, header, cards, _linear(data, Cards(header)), plane)


def _plane(path: Path, band: str, names: list[str], count: int) -> int:
    numbers = {str(i): i for i in range(count)}
    if (
        plane := (numbers | {name.lower(): i for i, name in enumerate(names)}).get(band.strip().lower())
    ) is None:
        choices = ", ".join(names[:12]) if names else f"numbered from 0 to {count - 1}"
        raise InputError(f"{path} has no plane {band!r}; its planes are {choices}")
    return plane


def _linear(data: Any, cards: Cards) -> Any:
    """Undo Pan-STARRS' asinh scaling."""
    softening, offset = cards.positive("BSOFTEN"), cards.number("BOFFSET")
    if not softening or offset is None:
        return data
    middle = data.shape[0] // 2
    if (np.abs(data[max(middle - 256, 0) : middle + 256]) > _LARGEST_ASINH).any():
        return data
    return Converted(data, partial(_from_asinh, softening, offset))


def _from_asinh(softening: float, offset: float, values: NDArray) -> NDArray:
    return offset + 2 * softening * np.sinh(np.asarray(values, float) / _POGSON)


def _images(hdus: fits.HDUList) -> list[int]:
    return [
        i for i, unit in enumerate(hdus) if unit.is_image and len(unit.shape) >= 2 and 0 not in unit.shape
    ]


def holds_image(path: Path) -> bool:
    if not path.stat().st_size:
        return False
    with open_fits(path) as hdus:
        return bool(_images(hdus))


def _choose(path: Path, hdus: fits.HDUList, hdu: str | None, names: tuple[str, ...]) -> int:
    images = _images(hdus)
    if not images:
        raise InputError(f"{path} holds no image, or is truncated before it")
    if hdu is None:
        kinds = [{str(unit.header.get(key, "")).upper() for key in ("EXTNAME", "EXTTYPE")} for unit in hdus]
        matches = images if len(images) == 1 else [i for i in images if kinds[i] & set(names)]
    else:
        wanted = hdu.upper().replace(" ", "")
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


def check_not_blank(image: ImageFile) -> None:
    step = max(1, _HELD_WHOLE // math.prod(image.data.shape[1:]))
    if not any(np.nan_to_num(image.data[i : i + step]).any() for i in range(0, image.data.shape[0], step)):
        raise InputError(f"HDU {image.hdu} of {image.path} is all zeros or NaN; choose another with --hdu")
