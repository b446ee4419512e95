"""Target catalogues: ids, positions and redshifts under their usual names."""

import re
import warnings
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from .positions import pixel_positions, sky_positions
from .redshifts import Redshifts, read_redshifts
from .tables import find_column, read_table, texts

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord

    from .images import ImageFile

IDS = (
    *("id", "number", "source_id", "object_id", "ls_id", "objid", "galaxy_id", "galaxyid"),
    *("unique_id", "galaxy", "name", "objectid", "coadd_object_id", "targetid", "cataid"),
    *("seqnr", "seq", "label", "unnamed:_0"),
)
_LABELS = ("number", "label", "seg_id", "segid", "segmentation_map_id")


@dataclass(frozen=True)
class Catalogue:
    """``ids`` are text. ``pixels`` has shape (2, n), x then y, counted from 0.

    ``columns`` says which the ids, the pixels and the sky positions were read from.
    """

    table: Table
    ids: list[str]
    pixels: NDArray | None
    sky: SkyCoord | None
    columns: dict[str, str]

    @property
    def path(self) -> str:
        return self.table.meta["path"]

    @cached_property
    def _redshifts(self) -> Redshifts | None:
        return read_redshifts(self.table)

    def redshifts(self) -> NDArray | None:
        return self._redshifts.values if self._redshifts else None

    def describe(self) -> str:
        """A line on the columns that were read."""
        parts = [f"{what} from {names}" for what, names in self.columns.items()]
        parts.append(self._redshifts.describe() if self._redshifts else "no column of redshifts")
        return f"{Path(self.path).name}: {'; '.join(parts)}."

    def labels(self) -> tuple[NDArray, bool]:
        """The label that each target may have in a segmap, or 0; and whether the column's name says that it does."""
        name = find_column(self.table, *_LABELS)
        cells = texts(self.table, name) if name else self.ids
        return np.array([int(cell) if re.fullmatch(r"\d{1,15}", cell) else 0 for cell in cells]), bool(name)

    def positions(self, image: ImageFile, *, only_image: bool) -> NDArray:
        """Pixel positions on an image, shape (2, n). Sky positions are preferred, since they suit any image."""
        if self.sky is not None and image.wcs is not None:
            if not image.wcs.has_distortion:
                return np.array(image.wcs.world_to_pixel(self.sky))
            # Far from the image a distortion has no inverse, and a failed search may end anywhere.
            with warnings.catch_warnings(action="ignore"):
                found = np.array(image.wcs.world_to_pixel(self.sky))
                missed = image.wcs.pixel_to_world(*found).separation(self.sky).arcsec
            return np.where(missed < (image.calibration.pixel_scale or 1.0), found, np.nan)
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


def read_catalogue(path: Path) -> Catalogue:
    """Read a catalogue. Without an id column, rows are numbered from 0."""
    table = read_table(path)
    if not len(table):
        raise InputError(f"{path} lists no targets")
    name = find_column(table, *IDS)
    ids = read_ids(table, name) if name else [str(row) for row in range(len(table))]
    (sky, on_sky), (pixels, in_pixels) = sky_positions(table), pixel_positions(table)
    columns = {"ids": name or "the rows' order", "sky positions": on_sky, "pixels": in_pixels}
    return Catalogue(table, ids, pixels, sky, {what: names for what, names in columns.items() if names})
