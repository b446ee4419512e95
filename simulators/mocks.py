"""One mock target from start to finish: its latents, its scene, its pixels and its noise."""

import math
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .galaxies import FAMILIES, Galaxy
from .instruments import Instrument
from .library import Library
from .noise import unit_noise
from .population import counts
from .population.companions import redshift_context
from .population.field import count_context
from .population.latents import Chooser
from .population.mergers import KINDS
from .population.model import Population
from .population.parts import ROLES, Member
from .population.structure import FACING_BINS, size_context, size_residual
from .rendering import render
from .samples import Conditions, Sample
from .scenes import Scene
from .sky import Neighbour, RealSky, add_neighbour, draw_neighbours
from .systems import System, add_system, draw_system

_MARGIN = 0.3  # arcsec beyond the stamp in which neighbours are drawn
_CLEARLY_SEEN, _FAINTEST = (
    0.6,
    29.5,
)  # mag above the limit, as galaxies are not points; and where the counts end


class Truth(NamedTuple):
    """What a mock really is.

    ``family`` indexes `FAMILIES`, or a library's images, and ``kind`` indexes `KINDS` or is -1.
    ``mass_ratio`` and ``separation`` (arcsec) are NaN where there never was a companion.
    """

    merger: bool
    magnitude: float
    redshift: float
    radius: float
    family: int
    kind: int
    mass_ratio: float
    separation: float
    chance_neighbours: int


class Mock(NamedTuple):
    """``latents`` is the `Chooser`'s record. ``error`` says why a user's simulator made no image."""

    image: NDArray
    truth: Truth
    latents: NDArray
    error: str = ""


def _draw(choose: Chooser, role: str, rng: np.random.Generator, name: str, context: float = 0) -> Any:
    return choose(role + name, context, rng)


@dataclass(frozen=True, kw_only=True)
class Simulator:
    """Draws targets of a population, under a sample's conditions, as an instrument records them.

    A target's magnitude is that of all the light within `reach` of its primary galaxy, and the primary
    is the brightest galaxy there, since a catalogue would otherwise have listed the other.

    Attributes
    ----------
    sky
        Real pixels that take the place of the simulated noise and neighbours.
    library
        Images that take the place of the parametric galaxies.
    """

    instrument: Instrument
    population: Population
    sample: Sample
    sky: RealSky | None = None
    library: Library | None = None

    def reach(self, redshift: float) -> float:
        return self.population.reach(self.instrument.psf.fwhm, redshift)

    @cached_property
    def _faintest_neighbour(self) -> float:
        return min(
            self.instrument.limiting_magnitude(*self.sample.typical_noise()) - _CLEARLY_SEEN, _FAINTEST
        )

    def mock(self, choose: Chooser, rng: np.random.Generator) -> Mock:
        conditions, background, kept = self.sample.draw(rng), None, 1.0
        if self.sky:
            flux = self.instrument.flux(conditions.magnitude)
            background, near = self.sky.draw(conditions.noise, flux, self.reach(conditions.redshift), rng)
            kept = 1 - near / flux
        scene, truth = self.scene(conditions, choose, rng, kept)
        return Mock(self.observe(scene, conditions, rng, background), truth, choose.record)

    def observe(
        self,
        scene: Scene,
        conditions: Conditions,
        rng: np.random.Generator,
        background: NDArray | None = None,
    ) -> NDArray:
        """Render a scene and add its shot noise, with ``background`` or else with simulated sky noise."""
        image = render(scene, self.instrument.psf, self.instrument.pixel_scale, conditions.shape)
        variance = np.float32(conditions.noise**2 if background is None else 0.0)
        if self.instrument.gain:
            # Resampling spreads a photon over pixels, which keeps the variance of their sum.
            spread = (1 + 2 * conditions.correlation + 2 * conditions.correlation**4) ** 2
            variance = variance + np.maximum(image, 0) * np.float32(1 / (self.instrument.gain * spread))  # type: ignore[assignment]
        image = image + np.sqrt(variance) * unit_noise(conditions.shape, conditions.correlation, rng)
        return image if background is None else image + background

    def scene(
        self,
        conditions: Conditions,
        choose: Chooser,
        rng: np.random.Generator,
        kept: float = 1.0,
        system: System | None = None,
    ) -> tuple[Scene, Truth]:
        """``kept`` is the share of the target's light that is not already in the sky behind it.

        The ``system`` is drawn from the population unless it is given.
        """
        choose.start()
        scene, magnitude, redshift = Scene(), conditions.magnitude, conditions.redshift
        centre = complex(*rng.uniform(-0.5, 0.5, 2)) * self.instrument.pixel_scale
        if system is None:
            level = choose("companion", redshift_context(redshift), rng)
            system = draw_system(level, self.population.mergers, redshift, rng)
        if self.library and self.library.has_mergers:
            system = System(system.merger)
        neighbours, reach = self._neighbours(conditions, choose, rng), self.reach(redshift)
        far = [other for other in neighbours if abs(other.position) >= reach]
        near = [other for other in neighbours if abs(other.position) < reach and other.magnitude > magnitude]
        light = (
            1 + system.companion_light + sum(10 ** (-0.4 * (other.magnitude - magnitude)) for other in near)
        )
        dimming = 2.5 * math.log10(light / kept)

        members = [(ROLES[0], magnitude + dimming, centre)]
        if system.offset:
            members.append(
                (
                    ROLES[1],
                    magnitude + dimming - 2.5 * math.log10(system.mass_ratio),
                    centre + system.offset,
                )
            )
        if self.library:
            (radius, family), *_ = [
                self._add_image(scene, system, *member, conditions, choose, rng) for member in members
            ]
        else:
            galaxies = [self._galaxy(*member, conditions, choose, rng) for member in members]
            for part in self.population.extras:
                galaxies = [
                    part.shape(
                        Member(galaxy, redshift, system.merger, partial(_draw, choose, role, rng), rng), scene
                    )
                    for role, galaxy in zip(ROLES, galaxies, strict=False)
                ]
            add_system(scene, system, galaxies, rng)
            radius, family = galaxies[0].radius, FAMILIES.index(galaxies[0].family)
        for other in far + [other._replace(magnitude=other.magnitude + dimming) for other in near]:
            add_neighbour(scene, other, self.instrument.flux(other.magnitude), rng)
        pair = (system.mass_ratio, abs(system.offset)) if system.mass_ratio else (math.nan, math.nan)
        kind = KINDS.index(system.kind) if system.kind else -1
        return scene, Truth(
            system.merger, magnitude, redshift, radius, family, kind, *pair, len(near) + len(far)
        )

    def _radius(
        self, role: str, magnitude: float, conditions: Conditions, choose: Chooser, rng: np.random.Generator
    ) -> float:
        level = choose(f"{role}size", size_context(magnitude, conditions.redshift), rng)
        radius = counts.median_radius(magnitude) * 10 ** size_residual(level + rng.uniform(-0.5, 0.5))
        return min(radius, 0.5 * max(conditions.shape) * self.instrument.pixel_scale)

    def _galaxy(
        self,
        role: str,
        magnitude: float,
        place: complex,
        conditions: Conditions,
        choose: Chooser,
        rng: np.random.Generator,
    ) -> Galaxy:
        family = FAMILIES[choose(f"{role}family", 0, rng)]
        radius = family.relative_size * self._radius(role, magnitude, conditions, choose, rng)
        facing = (choose(f"{role}facing", 0, rng) + rng.random()) / FACING_BINS
        return Galaxy(family, self.instrument.flux(magnitude), place, radius, facing)

    def _add_image(
        self,
        scene: Scene,
        system: System,
        role: str,
        magnitude: float,
        place: complex,
        conditions: Conditions,
        choose: Chooser,
        rng: np.random.Generator,
    ) -> tuple[float, int]:
        """Draw a library image, and return its radius and its row."""
        assert self.library is not None
        row = self.library.pick(system.merger and self.library.has_mergers, conditions.redshift, rng)
        if self.library.redshift is None:
            radius = self._radius(role, magnitude, conditions, choose, rng)
        else:
            radius = self.library.physical_radius(row, conditions.redshift)
        self.library.add(scene, row, self.instrument.flux(magnitude), place, radius, rng)
        return radius, row

    def _neighbours(
        self, conditions: Conditions, choose: Chooser, rng: np.random.Generator
    ) -> list[Neighbour]:
        if self.sky or not self.population.neighbours:
            return []
        half_y, half_x = (0.5 * side * self.instrument.pixel_scale + _MARGIN for side in conditions.shape)
        expected = 4 * half_x * half_y * counts.density(self._faintest_neighbour)
        number = choose("neighbours", count_context(expected), rng)
        return draw_neighbours(number, self._faintest_neighbour, complex(half_x, half_y), rng)
