"""The population's parameters: their meaning, usual values and default priors."""

import math
from typing import NamedTuple


class Parameter(NamedTuple):
    """``prior`` is the range of the default uniform prior, and ``limits`` are the values that make sense."""

    default: float
    prior: tuple[float, float]
    limits: tuple[float, float]
    description: str


def _share(default: float, description: str, most: float = 1.0) -> Parameter:
    return Parameter(default, (0.0, most), (0.0, 1.0), description)


_ANY = (-math.inf, math.inf)

PARAMETERS = {
    "f0": _share(0.04, "Merger fraction at redshift 0", 0.6),
    "m": Parameter(1.5, (-1.0, 4.0), _ANY, "Exponent in f(z) = f0 (1 + z)^m"),
    "mass_ratio_slope": Parameter(-1.3, (-2.5, 1.0), _ANY, "Mergers' mass ratios go as this power"),
    "minor_share": _share(0.06, "Non-mergers with a companion outside the range of mass ratios", 0.4),
    "close_share": _share(0.03, "Other non-mergers with a companion inside the least separation", 0.4),
    "neighbour_density": Parameter(
        1.0, (0.0, 3.0), (0.0, 10.0), "Chance neighbours, relative to the field counts"
    ),
    "spheroid_share": _share(0.22, "Galaxies that are spheroids"),
    "irregular_share": _share(0.12, "Other galaxies that are irregular"),
    "flat_share": _share(0.3, "Discs that are flat-topped or truncated"),
    "bulge_share": _share(0.45, "Discs with a bulge"),
    "clumpy_share": _share(0.4, "Discs with clumps"),
    "lopsided_share": _share(0.35, "Discs and spheroids that are lopsided"),
    "spiral_share": _share(0.25, "Discs with spiral arms"),
    "roundness": Parameter(0.0, (-4.0, 6.0), _ANY, "Excess of face-on galaxies; 0 for random orientations"),
    "size_offset": Parameter(0.0, (-0.8, 0.8), (-1.2, 1.2), "log10 of size over the reference relation's"),
    "size_scatter": Parameter(0.3, (0.07, 0.5), (0.05, 0.6), "Scatter of log10 size"),
    "size_slope": Parameter(0.0, (-0.15, 0.15), _ANY, "Change of size_offset per magnitude"),
    "size_evolution": Parameter(
        0.0, (-1.5, 1.5), _ANY, "At fixed magnitude, sizes go as this power of 1 + z"
    ),
}
