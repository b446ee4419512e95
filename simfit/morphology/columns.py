"""What the engine measures: each column's unit and meaning, the stages behind it, and the flags."""

from collections.abc import Iterable
from enum import IntFlag
from typing import NamedTuple

import numpy as np

# Stages of the measurement, as bits. A column lists the stages it needs, and no others are run.
MULTIMODE, BASINS, CENTRE, SQUARES, GROWTH, SMOOTHNESS, ELLIPSE, GINI, OUTSKIRTS, SIGNAL = (
    1 << i for i in range(10)
)
_GINI = CENTRE | ELLIPSE | GINI
_OUTSKIRTS = CENTRE | OUTSKIRTS

FLUX = "flux"
"""Stands for the image's own unit."""


class Column(NamedTuple):
    unit: str
    stages: int
    description: str


COLUMNS = {
    "xc_centroid": Column("pix", 0, "Flux centroid of the segment along x, counted from 0"),
    "yc_centroid": Column("pix", 0, "Flux centroid of the segment along y, counted from 0"),
    "flux": Column(FLUX, 0, "Sum over the segment and the circle of 1.5 rp about its centroid"),
    "flux_segment": Column(FLUX, 0, "Sum over the segment"),
    "size": Column("pix", 0, "sqrt(n / pi) for the segment's n pixels"),
    "ellipticity": Column("", 0, "1 - b/a from the segment's moments about the centroid"),
    "orientation": Column("rad", 0, "Major axis about the centroid, anticlockwise from x"),
    "sky_level": Column(FLUX, 0, "Sky level that was subtracted at the source"),
    "sky_sigma": Column(FLUX, 0, "Noise per pixel in the sky"),
    "sky_correlation": Column("", 0, "Correlation of the noise in adjacent pixels"),
    "multimode_area": Column("pix2", MULTIMODE, "M: the largest A2^2 / A1 over thresholds"),
    "multimode_ratio": Column("", MULTIMODE, "A2 / A1 at M's threshold"),
    "intensity": Column("", BASINS, "I: flux of the second brightest basin over the brightest"),
    "deviation": Column("", BASINS, "D: centroid to the brightest basin's peak, in footprint radii"),
    "peak_separation": Column("pix", BASINS, "Distance between the peaks of I's two basins; 0 for one"),
    "peak_ratio": Column("", BASINS, "Height of the second basin's peak over the first's; 0 for one"),
    "peak_dip": Column("", BASINS, "Depth of the valley between those peaks, as a share of the lower"),
    "concentration": Column("", CENTRE | GROWTH, "C: 5 log10(r80 / r20)"),
    "asymmetry": Column("", CENTRE, "A: residual from a half turn, less the sky's, within 1.5 rp"),
    "smoothness": Column("", CENTRE | SMOOTHNESS, "S: positive residual from a boxcar, less the sky's"),
    "gini": Column("", _GINI, "Gini coefficient of the pixels in the Gini footprint"),
    "m20": Column("", _GINI, "M20: log10 of the brightest 20% of the flux's share of the second moment"),
    "gini_m20_bulge": Column("", _GINI, "-0.693 M20 + 4.95 G - 3.96"),
    "gini_m20_merger": Column("", _GINI, "0.139 M20 + 0.990 G - 0.327"),
    "rms_asymmetry2": Column(
        "", CENTRE | SQUARES, "Squared residual from a half turn over squared flux, less noise"
    ),
    "shape_asymmetry": Column("", _OUTSKIRTS, "A of the binary map of the outline, within rmax_circ"),
    "outer_asymmetry": Column("", _OUTSKIRTS, "A between the ellipses rhalf_ellip and rmax_ellip"),
    "xc_asymmetry": Column("pix", CENTRE, "Centre of least asymmetry along x, counted from 0"),
    "yc_asymmetry": Column("pix", CENTRE, "Centre of least asymmetry along y, counted from 0"),
    "elongation_asymmetry": Column("", CENTRE, "a/b from the segment's moments about the asymmetry centre"),
    "orientation_asymmetry": Column("rad", CENTRE, "Major axis about the asymmetry centre"),
    "rpetro_circ": Column("pix", CENTRE, "Petrosian radius rp, in circles"),
    "rpetro_ellip": Column("pix", CENTRE | ELLIPSE, "Petrosian semi-major axis, in ellipses"),
    "r20": Column("pix", CENTRE | GROWTH, "Radius holding 20% of the flux within 1.5 rp"),
    "r50": Column("pix", CENTRE | GROWTH, "Radius holding 50% of the flux within 1.5 rp"),
    "r80": Column("pix", CENTRE | GROWTH, "Radius holding 80% of the flux within 1.5 rp"),
    "rhalf_ellip": Column("pix", _OUTSKIRTS, "Semi-major axis holding half of the flux within rmax_ellip"),
    "rmax_circ": Column("pix", _OUTSKIRTS, "Largest radius of the outline"),
    "rmax_ellip": Column("pix", _OUTSKIRTS, "Largest semi-major axis of the outline"),
    "flux_circ": Column(FLUX, CENTRE | GROWTH, "Flux within 2 rp"),
    "sn_per_pixel": Column("", _GINI, "Mean of I / sigma over the Gini footprint's non-negative pixels"),
    "sn_median": Column("", SIGNAL, "Median of (I - sky) / sigma within half the size of the centroid"),
}

LETTERS = {
    "M": "multimode_area",
    "I": "intensity",
    "D": "deviation",
    "C": "concentration",
    "A": "asymmetry",
    "S": "smoothness",
    "G": "gini",
    "M20": "m20",
}

ROW = np.dtype([(name, "f8") for name in (*COLUMNS, "reach")] + [("flag", "i8")])
"""One source's results. ``reach`` is how far from the segment's middle its apertures went, in pixels."""

(
    NO_SOURCE,
    NO_FLUX,
    MASKED_CORE,
    CUT_OFF,
    NO_PETROSIAN,
    NO_FOOTPRINT,
    NO_SKY,
    UNRESOLVED,
    EDGE,
    TRUNCATED_APERTURE,
    PADDING,
    MASKED,
    NOISE_MISMATCH,
    SHARED,
    REPAIRED,
    CROWDED,
    HIDDEN,
    UNCERTAIN_SKY,
    SHARP,
) = (1 << i for i in range(19))

Flag = IntFlag(  # type: ignore[misc]
    "Flag",
    "no_source no_flux masked_core cut_off no_petrosian no_footprint no_sky unresolved edge "
    "truncated_aperture padding masked noise_mismatch shared repaired crowded hidden uncertain_sky sharp",
)


def flag_names(bits: int) -> str:
    """The names of the flags in ``bits``, joined by ``|``."""
    return "|".join(str(flag.name) for flag in Flag(int(bits)))


def resolve(statistics: Iterable[str] | str | None) -> list[str]:
    """Column names for a choice of names or letters; every column for None."""
    if statistics is None:
        return list(COLUMNS)
    if isinstance(statistics, str):
        statistics = statistics.replace(",", " ").split()
    names = [LETTERS.get(name.upper(), name.lower()) for name in statistics]
    if "multimode" in names:
        raise ValueError(
            "'multimode' has three meanings in the literature: ask for multimode_area (the letter M) "
            "or multimode_ratio (statmorph's multimode)"
        )
    for name in names:
        if name not in COLUMNS:
            raise ValueError(f"unknown statistic {name!r}: choose from {', '.join([*LETTERS, *COLUMNS])}")
    return list(dict.fromkeys(names))
