"""Target catalogues: ids, positions and redshifts under their usual names."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from .tables import find_column, numbers, read_table, texts

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord

    from .images import ImageFile

IDS = (
    *("id", "number", "source_id", "object_id", "objid", "galaxy_id"),
    *("galaxyid", "unique_id", "galaxy", "name", "label"),
)
_REDSHIFTS = (
    *("redshift", "z", "z_best", "zbest", "z_phot", "zphot", "photo_z"),
    *("z_peak", "z_mode", "z.mode", "z_spec", "zspec"),
)
_PIXELS = (
    ("x", "y", 0),
    ("xcentroid", "ycentroid", 0),
    ("x_centroid", "y_centroid", 0),
    ("xc_centroid", "yc_centroid", 0),
    ("x_image", "y_image", 1),
    ("xwin_image", "ywin_image", 1),
)
_SKY = (
    ("ra", "dec"),
    ("ra_deg", "dec_deg"),
    ("alpha_j2000", "delta_j2000"),
    ("alphawin_j2000", "deltawin_j2000"),
    ("raj2000", "dej2000"),
    ("ra_j2000", "dec_j2000"),
)
_HIGHEST_REDSHIFT = 30.0


@dataclass(frozen=True)
class Catalogue:
    """``ids`` are text. ``pixels`` has shape (2, n), x then y, counted from 0."""

    table: Table
    ids: list[str]
    pixels: NDArray | None
    sky: "SkyCoord | None"

    @property
    def path(self) -> str:
        return self.table.meta["path"]

    @property
    def has_positions(self) -> bool:
        return self.pixels is not None or self.sky is not None

    def redshifts(self) -> NDArray | None:
        return read_redshifts(self.table)

    def positions(self, image: "ImageFile", *, only_image: bool) -> NDArray:
        """Pixel positions on an image, shape (2, n). Sky positions are preferred, since they suit any image."""
        if self.sky is not None and image.wcs is not None:
            return np.array(image.wcs.world_to_pixel(self.sky))
        if self.pixels is not None and only_image:
            return self.pixels
        if self.sky is not None:
            raise InputError(f"{self.path} gives sky positions, but {image.path} has no celestial WCS")
        if self.pixels is not None:
            raise InputError(f"{self.path} gives pixel positions, which suit one image only; add ra and dec")
        raise InputError(
            f"{self.path} needs positions (x and y, X_IMAGE and Y_IMAGE, or ra and dec); "
            f"its columns are {', '.join(self.table.colnames)}"
        )


def read_ids(table: Table, name: str, *, unique: bool = True) -> list[str]:
    """A column of ids as text, refusing any that are empty or that were rounded on the way."""
    path = table.meta["path"]
    ids = [re.sub(r"^(\d+)[.,]0+$", r"\1", cell) for cell in texts(table, name)]  # saved as floats
    if "" in ids:
        raise InputError(f"{path}, column {name!r}, row {ids.index('') + 1}: the id is empty")
    if rounded := next((text for text in ids if re.fullmatch(r"\d([.,]\d+)?[eE]\+\d+", text)), None):
        raise InputError(
            f"{path}, column {name!r}: the id {rounded} has lost digits; save ids as text or as integers"
        )
    if unique and (repeated := [text for text, count in Counter(ids).items() if count > 1]):
        raise InputError(
            f"{path} repeats {len(repeated)} ids, such as {repeated[0]!r}; each target needs its own"
        )
    return ids


def read_redshifts(table: Table, name: str | None = None) -> NDArray | None:
    """NaN where a cell is empty or holds a marker such as -99; None if no column has a usual name."""
    if not (name := name or find_column(table, *_REDSHIFTS)):
        return None
    values = numbers(table, name)
    values = np.where((values < 0) | np.isin(values, (99, 99.9, 99.99, 999, 9999)), np.nan, values)
    if (values > _HIGHEST_REDSHIFT).any():
        row = int(np.nanargmax(values))
        raise InputError(
            f"{table.meta['path']}, column {name!r}, row {row + 1}: {values[row]:g} is not a redshift"
        )
    return values


def read_catalogue(path: Path) -> Catalogue:
    """Read a catalogue. Without an id column, rows are numbered from 0."""
    table = read_table(path)
    if not len(table):
        raise InputError(f"{path} lists no targets")
    name = find_column(table, *IDS)
    ids = read_ids(table, name) if name else [str(row) for row in range(len(table))]
    columns = set(table.colnames)
    pixels = next(
        (
            np.array([numbers(table, x), numbers(table, y)]) - origin
            for x, y, origin in _PIXELS
            if {x, y} <= columns
        ),
        None,
    )
    sky = next((_sky_positions(table, ra, dec) for ra, dec in _SKY if {ra, dec} <= columns), None)
    return Catalogue(table, ids, pixels, sky)


def _sky_positions(table: Table, ra: str, dec: str) -> "SkyCoord":
    from astropy.coordinates import SkyCoord

    try:
        if table[ra].dtype.kind in "US" and re.fullmatch(r"\d+[:h ]\s*\d+[:m ].*", texts(table, ra)[0]):
            return SkyCoord(texts(table, ra), texts(table, dec), unit=("hourangle", "deg"))
        units = [
            table[name].unit if table[name].unit in ("rad", "hourangle") else "deg" for name in (ra, dec)
        ]
        return SkyCoord(numbers(table, ra), numbers(table, dec), unit=units)
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{table.meta['path']}: {ra} and {dec} are not sky positions: {error}") from error
