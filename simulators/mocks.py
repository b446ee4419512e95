"""One mock target from start to finish: its choices, its scene, its pixels and its noise."""

import bisect
import cmath
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from . import counts
from . import population as pop
from .galaxies import FAMILIES, Family, Galaxy, add_galaxy
from .instruments import Instrument
from .noise import unit_noise
from .population import Population
from .rendering import render
from .samples import Conditions, Sample
from .scenes import Scene

_LEAST_RATIO = 0.3  # of the definition's smallest: companions below it are left to the clumps and neighbours
_RATIO_SLOPE = -1.3  # for the companions that are not mergers (Rodriguez-Gomez et al. 2015)
_MARGIN = 0.3  # arcsec beyond the stamp in which neighbours are drawn
_STAR_SHARE = 0.03
_FIELD_FAMILIES = (Family("spheroid"), Family("disc"), Family("disc"), Family("flat"))


class Truth(NamedTuple):
    """What a mock really is. ``mass_ratio`` and ``separation`` (arcsec) are NaN without a companion."""

    merger: bool
    magnitude: float
    redshift: float
    radius: float
    family: int
    mass_ratio: float
    separation: float
    chance_neighbours: int


class Mock(NamedTuple):
    """``choices`` holds a context and a level for each of `Population.choices`; -1 if it was not made."""

    image: NDArray
    truth: Truth
    choices: NDArray


class Chooser:
    """Makes a population's choices at one set of parameters, and records them."""

    def __init__(self, population: Population, theta: Mapping[str, float]) -> None:
        self._choices, self._theta = population.choices, theta
        self._rows = {name: row for row, name in enumerate(self._choices)}
        self._cumulative: dict[tuple[str, int], list[float]] = {}
        self.start()

    def start(self) -> None:
        self.record = np.full((len(self._rows), 2), -1, np.int16)

    def __call__(self, name: str, context: int, rng: np.random.Generator) -> int:
        if (name, context) not in self._cumulative:
            choice = self._choices[name]
            chances = choice.probability(self._theta, np.array(context), np.arange(choice.levels))
            self._cumulative[name, context] = np.cumsum(chances).tolist()
        cumulative = self._cumulative[name, context]
        level = bisect.bisect_right(cumulative, rng.random() * cumulative[-1])
        self.record[self._rows[name]] = context, level
        return level


def _power_law(low: float, high: float, slope: float, rng: np.random.Generator) -> float:
    return rng.uniform(*sorted((low ** (slope + 1), high ** (slope + 1)))) ** (1 / (slope + 1))


@dataclass(frozen=True, kw_only=True)
class Simulator:
    """Draws targets of a population, under a sample's conditions, as an instrument records them.

    A target's magnitude is that of all the light within `reach` of its primary galaxy, and the primary
    is the brightest galaxy there, since a catalogue would otherwise have listed the other.
    """

    instrument: Instrument
    population: Population
    sample: Sample

    @cached_property
    def reach(self) -> float:
        """Arcseconds from the primary within which other galaxies belong to the target."""
        return self.population.reach(self.instrument.psf.fwhm)

    @cached_property
    def _faintest_neighbour(self) -> float:
        return min(self.instrument.limiting_magnitude(*self.sample.typical_noise()) - 1.0, 28.0)

    def mock(self, choose: Chooser, rng: np.random.Generator) -> Mock:
        conditions = self.sample.draw(rng)
        scene, truth = self.scene(conditions, choose, rng)
        return Mock(self.observe(scene, conditions, rng), truth, choose.record)

    def observe(self, scene: Scene, conditions: Conditions, rng: np.random.Generator) -> NDArray:
        image = render(scene, self.instrument.psf, self.instrument.pixel_scale, conditions.shape)
        sigma: NDArray | np.float32 = np.float32(conditions.noise)
        if self.instrument.gain:
            sigma = np.hypot(sigma, np.sqrt(np.maximum(image, 0) / self.instrument.gain))
        return image + sigma * unit_noise(conditions.shape, conditions.correlation, rng)

    def scene(self, conditions: Conditions, choose: Chooser, rng: np.random.Generator) -> tuple[Scene, Truth]:
        choose.start()
        scene, magnitude = Scene(), conditions.magnitude
        centre = complex(*rng.uniform(-0.5, 0.5, 2)) * self.instrument.pixel_scale
        level = choose("companion", pop.redshift_context(conditions.redshift), rng)
        ratio, separation = self._companion(level, rng)
        neighbours = self._neighbours(conditions, choose, rng) if self.population.neighbours else []
        near = [(other - magnitude, place) for other, place in neighbours if abs(place) < self.reach]
        far = [(other, place) for other, place in neighbours if abs(place) >= self.reach]
        near = [(fainter, place) for fainter, place in near if fainter > 0]
        magnitude += 2.5 * math.log10(1 + ratio + sum(10 ** (-0.4 * fainter) for fainter, _ in near))

        primary = self._galaxy("", magnitude, centre, conditions, choose, rng)
        add_galaxy(scene, primary, rng)
        if ratio:
            place = centre + cmath.rect(separation, rng.uniform(0, 2 * math.pi))
            fainter = magnitude - 2.5 * math.log10(ratio)
            add_galaxy(scene, self._galaxy("companion_", fainter, place, conditions, choose, rng), rng)
        for other, place in far + [(magnitude + fainter, place) for fainter, place in near]:
            self._add_neighbour(scene, other, place, rng)
        family = FAMILIES.index(primary.family)
        pair = (ratio, separation) if ratio else (math.nan, math.nan)
        merger = level >= pop.MERGER
        return scene, Truth(merger, *conditions[:2], primary.radius, family, *pair, len(near) + len(far))

    def _companion(self, level: int, rng: np.random.Generator) -> tuple[float, float]:
        """Mass ratio and separation. Light follows mass, and separations are uniform in their range."""
        mergers = self.population.mergers
        (low, high), (closest, widest) = mergers.mass_ratio, mergers.separation
        if level == pop.ALONE:
            return 0.0, 0.0
        if level >= pop.MERGER:
            edges = mergers.ratio_edges[level - pop.MERGER :]
            return edges[0] * (edges[1] / edges[0]) ** rng.random(), rng.uniform(closest, widest)
        ratio = _power_law(_LEAST_RATIO * low, 1.0, _RATIO_SLOPE, rng)
        if level == pop.CLOSE:
            return ratio, rng.uniform(0.3 * closest, closest)
        while low <= ratio <= high:
            ratio = _power_law(_LEAST_RATIO * low, 1.0, _RATIO_SLOPE, rng)
        return ratio, rng.uniform(closest, widest)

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
        size = choose(f"{role}size", pop.size_context(magnitude, conditions.redshift), rng) + rng.uniform(
            -0.5, 0.5
        )
        facing = (choose(f"{role}facing", 0, rng) + rng.random()) / pop.FACING_BINS
        radius = family.relative_size * counts.median_radius(magnitude) * 10 ** pop.size_residual(size)
        widest = 0.5 * max(conditions.shape) * self.instrument.pixel_scale
        return Galaxy(family, self.instrument.flux(magnitude), place, min(radius, widest), facing)

    def _neighbours(
        self, conditions: Conditions, choose: Chooser, rng: np.random.Generator
    ) -> list[tuple[float, complex]]:
        """Magnitudes and positions of the galaxies and stars that fall on the stamp by chance."""
        half_y, half_x = (0.5 * side * self.instrument.pixel_scale + _MARGIN for side in conditions.shape)
        faintest = self._faintest_neighbour
        number = choose("neighbours", pop.count_context(4 * half_x * half_y * counts.density(faintest)), rng)
        return [
            (
                counts.draw_magnitude(faintest - 9, faintest, rng),
                complex(rng.uniform(-half_x, half_x), rng.uniform(-half_y, half_y)),
            )
            for _ in range(number)
        ]

    def _add_neighbour(
        self, scene: Scene, magnitude: float, place: complex, rng: np.random.Generator
    ) -> None:
        flux = self.instrument.flux(magnitude)
        if rng.random() < _STAR_SHARE:
            scene.add_blobs(flux, np.array([place]), 0.0)
            return
        radius = counts.median_radius(magnitude) * 10 ** rng.normal(0, 0.27)
        family = _FIELD_FAMILIES[rng.integers(len(_FIELD_FAMILIES))]
        add_galaxy(scene, Galaxy(family, flux, place, family.relative_size * radius, rng.random()), rng)
