"""Galaxies from a user's own images, in place of the parametric ones."""

import cmath
import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from skimage.measure import block_reduce

from .population.cosmology import kpc_per_arcsec
from .scenes import Scene
from .shared import SharedArray

_MOST_CELLS = 3000
_NEAREST = 0.25  # share of the images, by redshift, that a mock chooses among
_JOINED = 0.45  # of a cell: the sigma at which neighbouring cells join up


class Cloud(NamedTuple):
    """An image as points: rows of flux (summing to 1), x and y, in arcseconds from its centroid."""

    points: NDArray
    cell: float
    radius: float
    """Half-light radius."""

    @classmethod
    def from_image(cls, pixels: NDArray, pixel_scale: float) -> Self:
        """``pixels`` are 0 off the galaxy. Very large galaxies are binned."""
        factor = math.ceil(math.sqrt(np.count_nonzero(pixels) / _MOST_CELLS))
        pixels = block_reduce(pixels, factor)
        y, x = np.nonzero(pixels)
        flux, places = pixels[y, x] / pixels.sum(), (x + 1j * y) * factor * pixel_scale
        places -= flux @ places
        order = np.argsort(np.abs(places))
        radius = abs(places[order[np.argmax(np.cumsum(flux[order]) >= 0.5)]])
        cell = factor * pixel_scale
        return cls(np.column_stack([flux, places.real, places.imag]), cell, max(float(radius), 0.5 * cell))


@dataclass(frozen=True, kw_only=True)
class Library:
    """Arrays with an entry per image.

    Attributes
    ----------
    points
        Every `Cloud`'s points in turn, divided at ``starts``.
    redshift
        With redshifts, galaxies keep their physical sizes; with None, they are scaled to the fitted ones.
    merger
        If any image is a merger, mergers are drawn from those. Otherwise they are made from two images.
    fwhm
        Arcseconds of blur that the images already have.
    """

    points: SharedArray
    starts: NDArray
    cell: NDArray
    radius: NDArray
    redshift: NDArray | None
    merger: NDArray
    fwhm: float

    @cached_property
    def has_mergers(self) -> bool:
        return bool(self.merger.any())

    def pick(self, merger: bool, redshift: float, rng: np.random.Generator) -> int:
        """An image of the right class, from those nearest in redshift."""
        rows = np.flatnonzero(self.merger == merger)
        if self.redshift is not None:
            gaps = np.abs(np.log1p(self.redshift[rows]) - math.log1p(redshift))
            rows = rows[gaps <= np.quantile(gaps, _NEAREST, method="higher")]
        return int(rows[rng.integers(len(rows))])

    def physical_radius(self, row: int, redshift: float) -> float:
        """An image's half-light radius in arcseconds, were it at ``redshift``."""
        assert self.redshift is not None
        return self.radius[row] * kpc_per_arcsec(self.redshift[row]) / kpc_per_arcsec(redshift)

    def add(
        self, scene: Scene, row: int, flux: float, position: complex, radius: float, rng: np.random.Generator
    ) -> None:
        """Draw an image at this flux and half-light radius, turned and mirrored at random."""
        points = self.points.array[self.starts[row] : self.starts[row + 1]]
        stretch = radius / self.radius[row]
        places = (points[:, 1] + (1j if rng.random() < 0.5 else -1j) * points[:, 2]) * cmath.rect(
            stretch, rng.uniform(0, 2 * math.pi)
        )
        sigma = _JOINED * stretch * self.cell[row]
        scene.add_blobs(flux * points[:, 0], position + places, sigma)
        blur = math.hypot(stretch * self.fwhm, 2.355 * sigma)
        scene.blur = min(scene.blur, blur) if scene.blur else blur
