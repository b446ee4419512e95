"""A target's own galaxies: one alone, a pair, or a remnant, with any tidal debris."""

import cmath
import math
from typing import NamedTuple

import numpy as np

from .encounters import draw_debris
from .galaxies import Galaxy, add_galaxy
from .population.companions import ALONE, MAJOR, MINOR
from .population.mergers import KINDS, RATIO_BINS, Kind, Mergers
from .scenes import Scene

_LEAST_RATIO = 0.3  # of the definition's smallest: companions below it are left to the clumps and neighbours
_CLOSEST = 0.3  # of the definition's least separation
_RATIO_SLOPE = -1.3  # for minor companions (Rodriguez-Gomez et al. 2015)
_DEBRIS_SIGMA = 0.4  # half-light radii over which a test particle's light is spread


class System(NamedTuple):
    """``offset`` is the companion's place, x + iy in arcseconds. Light is taken to follow mass."""

    merger: bool = False
    kind: Kind | None = None
    mass_ratio: float = 0.0
    offset: complex = 0j

    @property
    def companion_light(self) -> float:
        """The companion's flux over the primary's."""
        return self.mass_ratio if self.offset else 0.0


def draw_system(level: int, mergers: Mergers, redshift: float, rng: np.random.Generator) -> System:
    """The system for a level of the ``companion`` latent. Separations are uniform within their range."""
    if level == ALONE:
        return System()
    (low, high), (closest, widest) = mergers.mass_ratio, mergers.arcsec(redshift)
    direction = cmath.rect(1, rng.uniform(0, 2 * math.pi))
    if level == MINOR:
        ratio, power = low, _RATIO_SLOPE + 1
        while low <= ratio <= high:
            ratio = rng.uniform(1.0, (_LEAST_RATIO * low) ** power) ** (1 / power)
        return System(False, None, ratio, rng.uniform(_CLOSEST * closest, widest) * direction)
    index, ratio_bin = divmod(level - MAJOR, RATIO_BINS)
    edges, kind = mergers.ratio_edges[ratio_bin:], KINDS[index]
    span = {"pair": (closest, widest), "close": (_CLOSEST * closest, closest), "post": (0.0, 0.0)}[
        kind.nuclei
    ]
    return System(
        bool(mergers.counted[index]),
        kind,
        edges[0] * (edges[1] / edges[0]) ** rng.random(),
        rng.uniform(*span) * direction,
    )


def add_system(scene: Scene, system: System, galaxies: list[Galaxy], rng: np.random.Generator) -> None:
    """Draw the primary and any companion. Light in tails is taken from the galaxy that lost it."""
    if system.kind and system.kind.tails:
        primary, ratio = galaxies[0], system.mass_ratio
        debris = draw_debris(ratio, system.offset / primary.radius if system.offset else None, rng)
        # A remnant holds the light of both progenitors.
        owners = [(0, 1.0), (1, 1.0)] if system.offset else [(0, 1 / (1 + ratio)), (0, ratio / (1 + ratio))]
        lost = [0.0] * len(galaxies)
        for stars, (owner, share) in zip(debris.stars, owners, strict=True):
            galaxy = galaxies[owner]
            hot = 1.5 if galaxy.family.body == "spheroid" else 1.0  # stars on random orbits make broad fans
            each = debris.share * share * galaxy.flux
            scene.add_blobs(
                each, galaxy.position + primary.radius * stars, hot * _DEBRIS_SIGMA * primary.radius
            )
            lost[owner] += each * len(stars)
        galaxies = [
            galaxy._replace(flux=galaxy.flux - flux) for galaxy, flux in zip(galaxies, lost, strict=True)
        ]
    for galaxy in galaxies:
        add_galaxy(scene, galaxy, rng)
