"""What lies around a target: simulated neighbours, or pieces of a real image."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .galaxies import Family, Galaxy, add_galaxy
from .population import counts
from .scenes import Scene
from .shared import SharedArray

_STAR_SHARE = 0.03
_FIELD_FAMILIES = (Family("spheroid"), Family("disc"), Family("disc"), Family("flat"))
_TRIES = 20


class Neighbour(NamedTuple):
    magnitude: float
    position: complex


def draw_neighbours(number: int, faintest: float, half: complex, rng: np.random.Generator) -> list[Neighbour]:
    """Sources from the field counts, within ``half`` (x + iy, arcsec) of the centre."""
    return [
        Neighbour(
            counts.draw_magnitude(faintest - 9, faintest, rng),
            complex(rng.uniform(-half.real, half.real), rng.uniform(-half.imag, half.imag)),
        )
        for _ in range(number)
    ]


def add_neighbour(scene: Scene, neighbour: Neighbour, flux: float, rng: np.random.Generator) -> None:
    """Draw a neighbour as a star or as a smooth galaxy."""
    if rng.random() < _STAR_SHARE:
        scene.add_blobs(flux, np.array([neighbour.position]), 0.0)
        return
    family = _FIELD_FAMILIES[rng.integers(len(_FIELD_FAMILIES))]
    radius = family.relative_size * counts.median_radius(neighbour.magnitude) * 10 ** rng.normal(0, 0.27)
    add_galaxy(scene, Galaxy(family, flux, neighbour.position, radius, rng.random()), rng, textured=False)


class Patch(NamedTuple):
    """Real pixels, and the flux of the sources on them that would join a target at their centre."""

    pixels: NDArray
    near_flux: float


@dataclass(frozen=True, kw_only=True)
class RealSky:
    """Square pieces of a user's image, taken at random places, which mocks are inserted into.

    Attributes
    ----------
    pieces
        Shape (pieces, side, side).
    noise
        Each one's pixel noise.
    distance, flux
        Shape (pieces, sources): each source's arcseconds from the centre and its flux, padded with zeros.
    """

    pieces: SharedArray
    noise: NDArray
    distance: NDArray
    flux: NDArray

    def draw(self, noise: float, target_flux: float, reach: float, rng: np.random.Generator) -> Patch:
        """A piece of about this depth, turned at random, in which nothing within ``reach`` outshines the target."""
        tries = rng.integers(len(self.noise), size=_TRIES)
        near = self.flux[tries] * (self.distance[tries] < reach)
        crowded = near.sum(axis=1) + near.max(axis=1) > target_flux
        mismatch = np.abs(np.log((self.noise[tries] + 1e-300) / (noise + 1e-300)))
        best = np.argmin(np.maximum(mismatch, math.log(1.1)) + 1e3 * crowded)
        pixels = np.rot90(self.pieces.array[tries[best]], int(rng.integers(4)))
        return Patch(
            pixels if rng.random() < 0.5 else pixels.T, min(float(near[best].sum()), 0.5 * target_flux)
        )
