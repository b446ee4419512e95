"""What is on the sky, before any telescope: a list of smooth components and of Gaussian blobs."""

from dataclasses import dataclass, field
from typing import NamedTuple

import galsim
import numpy as np
from numpy.typing import NDArray

from . import profiles


class Component(NamedTuple):
    """An elliptical profile. ``radius`` is the half-light semi-major axis and ``angle`` is in radians."""

    profile: int
    flux: float
    x: float
    y: float
    radius: float
    axis_ratio: float
    angle: float


@dataclass
class Scene:
    """Positions are in arcseconds from the stamp's centre.

    Clumps, arms, tails and stars are blobs: arrays whose rows are flux, x, y and sigma.
    """

    components: list[Component] = field(default_factory=list)
    blobs: list[NDArray] = field(default_factory=list)
    blur: float = 0.0
    """FWHM of the blur that the blobs already have, when they come from an image."""

    def add_blobs(self, flux: NDArray | float, position: NDArray, sigma: NDArray | float) -> None:
        """Add blobs at the complex positions x + iy."""
        rows = np.empty((position.size, 4))
        rows[:, 0], rows[:, 1], rows[:, 2], rows[:, 3] = flux, position.real, position.imag, sigma
        self.blobs.append(rows)

    def to_galsim(self) -> galsim.GSObject:
        """The same scene as a GalSim object, for drawing in any other way."""
        parts = [
            profiles.shape(part.profile)
            .transform(part.radius, 0.0, 0.0, part.radius * part.axis_ratio)
            .rotate(part.angle * galsim.radians)
            .shift(part.x, part.y)
            .withFlux(part.flux)
            for part in self.components
        ]
        parts += [
            galsim.Gaussian(sigma=max(sigma, 1e-5), flux=flux).shift(x, y)
            for rows in self.blobs
            for flux, x, y, sigma in rows
        ]
        return galsim.Add(parts)
