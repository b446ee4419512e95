"""The population's parameters: their meaning, usual values and default priors."""

import math
from typing import NamedTuple


class Parameter(NamedTuple):
    """The default prior spans ``prior``, and ``limits`` are the values that make sense.

    It is uniform, or for things known to be rare a Beta(1, ``falloff``) that favours the low end.
    """

    default: float
    prior: tuple[float, float]
    limits: tuple[float, float]
    description: str
    falloff: float = 1.0


def _share(default: float, description: str, most: float = 1.0, falloff: float = 1.0) -> Parameter:
    return Parameter(default, (0.0, most), (0.0, 1.0), description, falloff)


def _odds(default: float, description: str) -> Parameter:
    return Parameter(default, (0.0, 0.8), (0.0, 10.0), f"{description}, per lone galaxy", 8.0)


_ANY = (-math.inf, math.inf)

PARAMETERS = {
    "f0": _share(0.04, "Merger fraction at redshift 0", 0.6),
    "m": Parameter(1.5, (-1.0, 4.0), _ANY, "Exponent in f(z) = f0 (1 + z)^m"),
    "cutoff": Parameter(0.0, (0.0, 1.5), _ANY, "f(z) is multiplied by exp(-cutoff z)"),
    "mass_ratio_slope": Parameter(-1.3, (-2.5, 1.0), _ANY, "Mergers' mass ratios go as this power"),
    "tidal_share": _share(0.3, "Pairs that have passed once, and have tails", falloff=2.0),
    "pair_odds": _odds(0.1, "Pairs in the separation range"),
    "close_odds": _odds(0.03, "Pairs inside the least separation"),
    "post_odds": _odds(0.03, "Remnants with tails or shells"),
    "minor_odds": _odds(0.07, "Companions outside the range of mass ratios"),
    "neighbour_density": Parameter(
        1.0, (0.0, 3.0), (0.0, 10.0), "Chance neighbours, relative to the field counts"
    ),
    "spheroid_share": _share(0.22, "Galaxies that are spheroids"),
    "irregular_share": _share(0.12, "Other galaxies that are irregular", falloff=3.0),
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

MERGER_LAW = ("f0", "m", "cutoff")
MOST_BINS = 12
BINS = {f"f_{k}": _share(0.1, f"Merger fraction in redshift bin {k}", 0.8) for k in range(1, MOST_BINS + 1)}
"""These take the place of `MERGER_LAW` when the merger fraction is binned."""
