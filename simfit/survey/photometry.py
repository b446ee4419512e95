"""What an image's header says of its units."""

import math

from astropy import units

from .images import ImageFile

_SPELLINGS = {
    "electrons/s": "electron / s",
    "electrons": "electron",
    "e-/s": "electron / s",
    "counts/s": "ct / s",
    "counts": "ct",
    "adu": "adu",
    "nanomaggy": "nmgy",
    "nanomaggies": "nmgy",
}
_ZERO_POINTS = ("MAGZERO", "ZEROPT", "ZP", "MAGZPT", "ABMAGZP")


def image_unit(image: ImageFile) -> units.UnitBase | None:
    """The unit in BUNIT, if astropy knows it."""
    text = str(image.header.get("BUNIT", "")).strip()
    unit = units.Unit(_SPELLINGS.get(text.lower(), text), parse_strict="silent")
    return None if not text or isinstance(unit, units.UnrecognizedUnit) else unit


def zero_point(image: ImageFile) -> float | None:
    """The AB magnitude of one unit: from a physical BUNIT, a zero-point keyword, or HST's PHOTFLAM."""
    header, unit = image.header, image_unit(image)
    if unit == units.nmgy:
        return 22.5
    if unit is not None and image.pixel_scale and unit.is_equivalent("Jy / sr"):
        unit = unit * units.Unit(image.pixel_scale**2 * units.arcsec**2)
    if unit is not None and unit.is_equivalent("Jy"):
        return 8.9 - 2.5 * math.log10(unit.to("Jy"))
    numbers = {
        key: header[key]
        for key in (*_ZERO_POINTS, "PHOTFLAM", "PHOTPLAM")
        if isinstance(header.get(key), int | float) and header[key] > 0
    }
    if unit == units.electron / units.s and {"PHOTFLAM", "PHOTPLAM"} <= numbers.keys():
        return -2.5 * math.log10(numbers["PHOTFLAM"]) - 5 * math.log10(numbers["PHOTPLAM"]) - 2.408
    return next((float(numbers[key]) for key in _ZERO_POINTS if key in numbers), None)
