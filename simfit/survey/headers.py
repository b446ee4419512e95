"""The one reader of what a FITS header says about the instrument. docs/headers.md gives each survey's rules."""

import math
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import Any, Self

from astropy import units
from astropy.io import fits

_SPELLINGS = {
    r"e-(?!\d)|electrons?|elec|e(?=\s*(/|$))": "electron",
    r"counts?|cts?": "ct",
    r"cps": "ct / s",
    r"adus?|dns?": "adu",
    r"s|secs?|seconds?": "s",
    r"sr|ster(ad(ians?)?)?": "sr",
    r"nano-?magg(y|ies|ys?)|nmgy": "nmgy",
    r"magg(y|ies)": "mgy",
    r"jy|jansky": "Jy",
    r"(nano-?|n)(jy|jansky)s?": "nJy",
    r"(micro-?|mu|u|µ|μ)(jy|jansky)s?": "uJy",
    r"milli-?(jy|jansky)s?": "mJy",
    r"(?-i:MJY|mjy|Mjy)(?=\s*/\s*s(r|ter))|mega-?janskys?": "MJy",
    r"arcsec": "arcsec",
}
_COUNTS = (units.electron, units.ct, units.adu)
_AB_OF_JANSKY = 8.9
_AB_OF_FLAMBDA = -2.408  # of 1 erg/s/cm2/A at 1 A
_PER_UNIT = ("MAGZERO", "PHOTZP", "ZPAB", "ABZP", "ABMAGZP", "ZP_STACK", "MAGZP", "SEXMGZPT", "ZEROPT", "ZP")
_MORE_PER_UNIT = ("ZEROPNT", "ZEROPOINT", "MAG_ZP", "ZPT")
_AB_MINUS_VEGA = {
    "VIRCAM": {"z": 0.502, "y": 0.600, "j": 0.916, "h": 1.366, "ks": 1.827},
    "WFCAM": {"z": 0.528, "y": 0.634, "j": 0.938, "h": 1.379, "k": 1.900},
    "2MASS": {"j": 0.91, "h": 1.39, "k": 1.85, "ks": 1.85},
    "WISE": {"1": 2.699, "2": 3.339, "3": 5.174, "4": 6.620},
}
_SCALE_KEY = re.compile(r"PIX(EL)?_?SCA?LE?1?|SECPIX1?|GS_SCALE")
_COARSEST = 0.003  # degrees in a pixel; a larger step with no unit is in arcseconds


class Cards:
    """A header, with what it inherits from the primary one. A card that cannot be read counts as absent."""

    def __init__(self, *headers: fits.Header) -> None:
        self._headers = headers

    def __iter__(self) -> Iterator[str]:
        return (key for header in self._headers for key in header)

    def _values(self, keys: tuple[str, ...]) -> Iterator[Any]:
        for header in self._headers:
            for key in keys:
                with suppress(KeyError, fits.VerifyError):
                    yield header[key]

    def text(self, *keys: str) -> str:
        return next((str(value).strip() for value in self._values(keys) if value not in (None, "")), "")

    def number(self, *keys: str) -> float | None:
        """The first finite one. Some surveys write their numbers as text."""
        for value in self._values(keys):
            with suppress(TypeError, ValueError):
                if not isinstance(value, bool) and math.isfinite(float(value)):
                    return float(value)
        return None

    def positive(self, *keys: str) -> float | None:
        return next((value for key in keys if (value := self.number(key)) and value > 0), None)

    def comment(self, key: str) -> str:
        return next((header.comments[key].lower() for header in self._headers if key in header), "")


@dataclass(frozen=True, kw_only=True)
class Calibration:
    """What a header says; None where it is silent.

    Attributes
    ----------
    pixel_scale, fwhm
        In arcseconds.
    zero_point
        The AB magnitude of one unit of the image.
    exposure
        The seconds that each pixel's value was summed over: 1 for a rate, and None unless the unit is a count.
    """

    unit: units.UnitBase | None = None
    pixel_scale: float | None = None
    zero_point: float | None = None
    fwhm: float | None = None
    exposure: float | None = None

    @classmethod
    def read(cls, cards: Cards, wcs_scale: float | None = None) -> Self:
        unit, scale = _unit(cards.text("BUNIT")), wcs_scale or _pixel_scale(cards)
        seconds = 1.0 if _is_rate(unit) else cards.positive("EXPTIME", "EXP_TIME", "TEXPTIME")
        return cls(
            unit=unit,
            pixel_scale=scale,
            zero_point=_physical_zero_point(unit, scale) or _zero_point(cards, unit, seconds),
            fwhm=_fwhm(cards, scale),
            exposure=seconds if unit in _COUNTS or _is_rate(unit) else None,
        )

    def zero_point_at(self, pixel_scale: float) -> float | None:
        """The zero point, which for a surface brightness may need a pixel scale that the header lacks."""
        return _physical_zero_point(self.unit, pixel_scale) if self.zero_point is None else self.zero_point

    def updated(self, stated: Self | None) -> Self:
        """With the values that the user has ``stated`` in place of the header's."""
        given = vars(stated).items() if stated else ()
        return replace(self, **{key: value for key, value in given if value is not None})


def _unit(text: str) -> units.UnitBase | None:
    """BUNIT as surveys spell it. Values are per pixel whether or not it says so."""
    text = re.sub(r"(?i)\s*(/|\bper\b)\s*pix(els?)?\b|\s+pix(el)?\^?-1", "", text).replace(" per ", " / ")
    for spelling, standard in _SPELLINGS.items():
        text = re.sub(rf"(?i)(?<![a-zµμ])({spelling})(?![a-z])", standard, text)
    unit = units.Unit(text, parse_strict="silent")
    return None if not text or isinstance(unit, units.UnrecognizedUnit) else unit


def _is_rate(unit: units.UnitBase | None) -> bool:
    return unit is not None and unit * units.s in _COUNTS


def _physical_zero_point(unit: units.UnitBase | None, pixel_scale: float | None) -> float | None:
    """The AB magnitude of a flux density, or of a surface brightness over a pixel; None for other units."""
    if unit is not None and pixel_scale and unit.is_equivalent("Jy / sr"):
        unit = unit * units.Unit(pixel_scale**2 * units.arcsec**2)
    for standard, magnitude in (("Jy", _AB_OF_JANSKY), ("nmgy", 22.5)):
        if unit is not None and unit.is_equivalent(standard):
            return magnitude - 2.5 * math.log10(unit.to(standard))
    return None


def _zero_point(cards: Cards, unit: units.UnitBase | None, seconds: float | None) -> float | None:
    """From the keywords, some of which hold for one second's counts and some for the image as it is."""
    if cards.text("FLUXCAL").upper() == "UNCALIBRATED" or (
        unit is not None and unit.is_equivalent("Jy / sr")
    ):
        return None
    time = 2.5 * math.log10(seconds) if seconds else math.nan
    hst = None if _is_euclid(cards) else _hst_zero_point(cards)
    if hst and (unit in _COUNTS or _is_rate(unit)) and seconds:
        found = hst + time
    elif (stated := cards.positive(*_PER_UNIT, *_MORE_PER_UNIT)) or cards.number("PHOTZP") == 0:  # as in KiDS
        found = (stated or 0.0) + _vega_offset(cards)
    elif counts := cards.positive("FLUXMAG0"):
        found = 2.5 * math.log10(counts)
    elif stated := cards.positive("MAGZPT"):
        airmass = [
            cards.positive(f"ESO TEL AIRM {end}", f"AM{end}", "AIRMASS") or 1.0 for end in ("START", "END")
        ]
        extinction = (cards.number("EXTINCT") or 0.0) * (sum(airmass) / 2 - 1)
        found = stated + (time if seconds or unit in _COUNTS else 0.0) - extinction + _vega_offset(cards)
    elif stated := cards.positive("FPA.ZP", *["MAGZEROP"] * _is_euclid(cards)):
        found = stated + time
    elif hst and unit is None:
        per_second = cards.text("D001OUUN") == "cps" or (seconds or 1.0) == 1.0
        summed = cards.text("D001OUUN") == "counts" or cards.text("INSTRUME") == "WFPC2"
        found = hst + (0.0 if per_second else time if summed else math.nan)
    else:
        found = 22.5 if cards.text("SURVEY").lower() in ("decals", "legacysurvey") else math.nan
    return found if found < 60 else None  # NaN, or a marker such as 99


def _is_euclid(cards: Cards) -> bool:
    """Its MAGZEROP means something else than SCAMP's, and its PHOTFNU is in µJy where HST's is in Jy."""
    instrument = cards.text("INSTRUME").upper()
    return cards.text("TELESCOP").lower() == "euclid" or instrument.startswith(("VIS", "NISP"))


def _hst_zero_point(cards: Cards) -> float | None:
    """That of one count per second."""
    if (flambda := cards.positive("PHOTFLAM")) and (pivot := cards.positive("PHOTPLAM")):
        return _AB_OF_FLAMBDA - 2.5 * math.log10(flambda) - 5 * math.log10(pivot)
    return _AB_OF_JANSKY - 2.5 * math.log10(fnu) if (fnu := cards.positive("PHOTFNU")) else None


def _vega_offset(cards: Cards) -> float:
    """What makes the header's magnitudes AB; NaN if they are Vega's, in a filter that is not listed."""
    if (system := cards.text("PHOTSYS", "MAGSYS").upper()) == "AB":
        return 0.0
    names = (cards.text(key).upper() for key in ("INSTRUME", "TELESCOP", "ORIGIN"))
    if offsets := next(filter(None, map(_AB_MINUS_VEGA.get, names)), None):
        return offsets.get(cards.text("ESO INS FILT1 NAME", "FILTER", "BAND").lower(), math.nan)
    return math.nan if system == "VEGA" else 0.0


def _pixel_scale(cards: Cards) -> float | None:
    """Arcseconds per pixel, for a header with no celestial WCS."""
    for key in filter(_SCALE_KEY.fullmatch, cards):
        if (scale := cards.positive(key)) and (key, scale) != ("GS_SCALE", 1):  # GalSim's way to give none
            unit = re.search(r"\b(deg|mas\b|milli|arcsec|mm\b)", cards.comment(key))
            if (word := unit[1] if unit else "") != "mm":
                return scale * {"deg": 3600, "mas": 1e-3, "milli": 1e-3}.get(word, 1)
    if area := cards.positive("PIXAR_A2") or (cards.positive("PIXAR_SR") or 0) * units.sr.to("arcsec2"):
        return math.sqrt(area)
    step = math.hypot(cards.number("CD1_1") or 0, cards.number("CD2_1") or 0) or abs(
        (cards.number("CDELT1") or 0) * math.hypot(cards.number("PC1_1") or 1, cards.number("PC2_1") or 0)
    )
    if step in (0, 1) or step > 10:
        return None
    if factor := {"deg": 3600, "arcmin": 60, "arcsec": 1, "mas": 1e-3}.get(cards.text("CUNIT1").lower()):
        return step * factor
    return 3600 * step if step < _COARSEST else step if step < 1 and not cards.text("CTYPE1") else None


def _fwhm(cards: Cards, pixel_scale: float | None) -> float | None:
    for key in ("PSF_FWHM", "PSFFWHM", "FWHM", "SEEING"):
        if width := cards.positive(key):
            in_pixels = "pix" in cards.comment(key) or (key, cards.text("INSTRUME")) == ("FWHM", "DECam")
            return pixel_scale and width * pixel_scale if in_pixels else width
    return None


def band_names(cards: Cards, planes: int) -> list[str]:
    """The names of a cube's planes, if the header says that they are bands or wavelengths; else none."""
    for key in ("BAND{}", "FILTER{}", "FILT{}"):
        for first in (0, 1):
            names = [cards.text(key.format(first + i)) for i in range(min(planes, 100))]
            # HST's FILTER1 and FILTER2 are two wheels, of which one is clear.
            if all(names) and not any(name.startswith("CLEAR") for name in names):
                return names
    listed = cards.text("BANDS", "FILTERS")
    for names in (re.findall(r"[^\s,;]+", listed), list(listed)):
        if len(names) == planes:
            return names
    axes = " ".join(cards.text(f"CTYPE{axis}") for axis in (3, 4)).upper()
    spectral = re.search(r"WAV|FREQ|VRAD|VELO|VOPT|ENER|STOKES|BAND|FILTER|RGB|LAMBDA|SPEC", axes)
    return [str(i) for i in range(planes)] if spectral else []
