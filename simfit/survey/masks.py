"""Which pixels a mask rules out: those not zero, or with a bad bit where the header names its bits."""

import re
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .headers import Cards

_HARMLESS = re.compile(
    # Rubin and HSC
    r"DETECTED(_NEGATIVE)?|NOT_DEBLENDED|INEXACT_PSF|SENSOR_EDGE|CLIPPED|REJECTED|CROSSTALK|BRIGHT_OBJECT"
    r"|ITL_DIP|VIGNETTED|SUSPECT|INJECTED\w*|FAKE|COSMIC_RAY|INTERPOLATED"
    # Legacy Surveys
    r"|NPRIM\w*|BRIGHT|MED(IUM)?|GAL(AXY)?|CLUST(ER)?|BAIL(OUT)?|WISEM?[12]|SUB_?BLOB|RESOLVED|MCLOUDS|WISE_GAIA"
    # Pan-STARRS
    r"|STARCORE|CONV\.POOR"
)
_RUBIN_NAMES = {"CR": "COSMIC_RAY", "INTRP": "INTERPOLATED"}  # Pan-STARRS's CR is not repaired
# Saturation and missing data. A mosaic has every frame's other flags, though it left those pixels out.
_EUCLID_MOSAIC_BAD = {"VIS": 1 | 1 << 3 | 1 << 22, "NIR": 1 | 1 << 10}
_HST_HARMLESS = {"ACS": 16 | 64, "UVIS": 16 | 64, "IR": 16 | 512, "WFPC2": 1024}
_MOST_HIDDEN = 0.9
_SAMPLED = 64  # rows or stamps


def _named_bits(cards: Cards) -> dict[str, int]:
    """The value of each bit that the header names."""
    bits = {}
    for key in cards:
        if found := re.fullmatch(r"MP_(.+)", key):
            bits[_RUBIN_NAMES.get(found[1], found[1])] = 1 << int(cards.number(key) or 0)
        elif found := re.fullmatch(r"MBIT_(\d+)", key):
            bits[cards.text(key)] = 1 << int(found[1])
        elif found := re.fullmatch(r"MB_(.+)", key):
            bits[found[1]] = int(cards.number(key) or 0)
        elif found := re.fullmatch(r"MSKN(?:AM)?(\d+)", key):
            bits[cards.text(key)] = int(cards.number(f"MSKVAL{found[1]}", f"MSKM{found[1]}") or 0)
    return bits


def bad_bits(cards: Cards) -> int:
    """The bits that mark a pixel as bad; -1 for all."""
    if named := _named_bits(cards):
        return ~sum({value for name, value in named.items() if _HARMLESS.fullmatch(name.upper())})
    if cards.text("SOFTNAME") == "CT_SWarp":  # Euclid's mosaics
        return _EUCLID_MOSAIC_BAD.get(cards.text("FILTER")[:3].upper(), -1)
    if re.search(r"(^|\.)(DQ|FLG)$", cards.text("EXTNAME").upper()):
        if cards.text("TELESCOP").upper() in ("JWST", "EUCLID") or any(
            key.startswith("MSK_FLAG") for key in cards
        ):
            return 1  # DO_NOT_USE and INVALID sum up the rest
        return ~_HST_HARMLESS.get(cards.text("DETECTOR"), _HST_HARMLESS.get(cards.text("INSTRUME"), 0))
    return -1


def as_mask(values: NDArray, bits: int) -> NDArray[np.bool_]:
    if bits == -1:
        return values != 0
    return np.nan_to_num(values, nan=-1).astype(np.int64) & bits != 0


def check_mask(image: Any, mask: Any, name: str) -> None:
    """Refuse a mask that hides nearly every pixel with data, as one with 1 for good pixels does."""
    hidden, held, count = 0, 0, len(image) if isinstance(image, list | tuple) else image.shape[0]
    for row in np.linspace(0, count - 1, min(count, _SAMPLED)).astype(int).tolist():
        data = np.nan_to_num(np.asarray(image[row])) != 0
        hidden, held = hidden + np.sum(data & np.asarray(mask[row], bool)), held + data.sum()
    if hidden > _MOST_HIDDEN * held:
        raise InputError(
            f"{name} hides {hidden / held:.1%} of the pixels with data. It must be non-zero on the pixels "
            "to ignore; if it marks the good ones, invert it"
        )
