"""Finding a table's positions, under the names and in the units that surveys give them."""

import re
from typing import TYPE_CHECKING

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from .delimited import UNIT
from .tables import measurements, numbers, texts

if TYPE_CHECKING:
    from astropy.coordinates import SkyCoord

_PIXELS = (
    ("x", "y", 0),
    ("xcentroid", "ycentroid", 0),
    ("x_centroid", "y_centroid", 0),
    ("xc_centroid", "yc_centroid", 0),
    ("x_image", "y_image", 1),
    ("xwin_image", "ywin_image", 1),
)
_SKY = (
    *(("ra", "dec"), ("ra", "de"), ("ra_deg", "dec_deg"), ("radeg", "dedeg"), ("radeg", "decdeg")),
    *(("alpha_j2000", "delta_j2000"), ("alphawin_j2000", "deltawin_j2000"), ("alpha_sky", "delta_sky")),
    *(("_raj2000", "_dej2000"), ("raj2000", "dej2000"), ("raj2000", "decj2000"), ("ra_j2000", "dec_j2000")),
    *(("ra_icrs", "de_icrs"), ("_ra", "_de"), ("right_ascension", "declination"), ("coord_ra", "coord_dec")),
    *(("ramean", "decmean"), ("rastack", "decstack"), ("target_ra", "target_dec"), ("plug_ra", "plug_dec")),
    *(("racen", "deccen"), ("sky_centroid.ra", "sky_centroid.dec"), ("x_world", "y_world")),
)
_SEXAGESIMAL = re.compile(r"[+-]?\d+[:hd ]\s*\d+[:m ].*")
_MRT_PARTS = ("rah", "ram", "ras", "de_", "ded", "dem", "des")
_NOT_A_POSITION = re.compile(r"(^|_)(e|err\w*|ivar|sig\w*|pm|d|delta|off\w*)(_|$)")
_DEGREES_IN = {r"\brad": 180 / np.pi, r"\bh": 15.0}


def _bare_names(table: Table) -> dict[str, str]:
    """Each column by its name less any unit in brackets."""
    return {re.sub(rf"_?[\[(]({UNIT}|j2000|icrs)[\])]$", "", name): name for name in table.colnames[::-1]}


def pixel_positions(table: Table) -> tuple[NDArray | None, str]:
    """x and y counted from 0, shape (2, n), and words for the columns that held them."""
    names = _bare_names(table)
    for x, y, origin in _PIXELS:
        if x in names and y in names:
            pixels = np.array([measurements(table, names[x]), measurements(table, names[y])])
            return pixels - origin, f"{x} and {y}, counted from {origin}"
    return None, ""


def sky_positions(table: Table) -> tuple[SkyCoord | None, str]:
    """The positions, and words for the columns that held them."""
    names = _bare_names(table)
    pair = next((pair for pair in _SKY if set(pair) <= names.keys()), None) or _only_other_pair(names)
    if not pair and not set(_MRT_PARTS) <= names.keys():
        return None, ""
    from astropy.coordinates import SkyCoord

    source = " and ".join(pair) if pair else "RAh to DEs"
    try:
        if pair:
            ra, dec = _degrees(table, names[pair[0]], "hourangle"), _degrees(table, names[pair[1]], "deg")
        else:
            ra, dec = _joined_degrees(table)
        return SkyCoord(ra, dec, unit="deg"), source
    except InputError:
        raise
    except ValueError as error:
        raise InputError(f"{table.meta['path']}: {source} are not sky positions: {error}") from error


def _only_other_pair(names: dict[str, str]) -> tuple[str, str] | None:
    """Columns with any prefix or suffix, such as i_ra and i_dec, if no others are like them."""
    pairs = [(ra, re.sub(r"(^|(?<=[_.]))ra(?=$|_)", "dec", ra)) for ra in names]
    pairs = [(ra, dec) for ra, dec in pairs if dec != ra and dec in names and not _NOT_A_POSITION.search(ra)]
    return pairs[0] if len(pairs) == 1 else None


def _degrees(table: Table, name: str, sexagesimal: str) -> NDArray:
    """A column of angles, in the unit that it or its name states. Those with colons are in ``sexagesimal``."""
    from astropy.coordinates import Angle

    if table[name].dtype.kind not in "iuf" and any(map(_SEXAGESIMAL.fullmatch, cells := texts(table, name))):
        if odd := [cell for cell in cells if cell and not _SEXAGESIMAL.fullmatch(cell)]:
            raise ValueError(f"{odd[0]!r} is not sexagesimal, as the others are")
        degrees, given = np.full(len(cells), np.nan), [cell.replace(",", ".") for cell in cells if cell]
        degrees[np.array(cells) != ""] = Angle(given, sexagesimal).deg
        return degrees
    unit = " ".join([str(table[name].unit), table[name].meta.get("unit", ""), *re.split(r"[\[(]", name)[1:]])
    factor = next((factor for word, factor in _DEGREES_IN.items() if re.search(word, unit.lower())), 1.0)
    return factor * measurements(table, name)


def _joined_degrees(table: Table) -> tuple[NDArray, NDArray]:
    """From a journal's table, which gives hours, minutes, seconds and the sign a column each."""
    hours, degrees = (
        60.0 ** -np.arange(3) @ [numbers(table, name) for name in names]
        for names in (_MRT_PARTS[:3], _MRT_PARTS[4:])
    )
    return 15 * hours, np.where(np.array(texts(table, "de_")) == "-", -degrees, degrees)
