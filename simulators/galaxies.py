"""Drawing one galaxy's light into a scene."""

import cmath
import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from . import profiles
from .scenes import Component, Scene

_PATCHES = 120
_ALONG_ARM = np.linspace(0, 1, 16)


class Family(NamedTuple):
    """A kind of galaxy: ``body`` is spheroid, disc, flat (flat-topped or truncated) or irregular."""

    body: str
    lopsided: bool = False
    bulge: bool = False
    clumpy: bool = False
    spiral: bool = False

    @property
    def relative_size(self) -> float:
        """Spheroids are smaller than discs of the same magnitude."""
        return 0.7 if self.body == "spheroid" else 1.0


FAMILIES = (
    Family("spheroid"),
    Family("spheroid", lopsided=True),
    Family("irregular"),
    *(
        Family(body, *traits)
        for body in ("disc", "flat")
        for traits in itertools.product((False, True), repeat=4)
    ),
)


class Galaxy(NamedTuple):
    """``position`` is x + iy; ``facing`` runs from 0 for edge-on to 1 for face-on."""

    family: Family
    flux: float
    position: complex
    radius: float
    facing: float


class _Plane(NamedTuple):
    """A galaxy's plane as it lies on the sky."""

    origin: complex
    radius: float
    axis_ratio: float
    angle: float

    def project(self, points: Any) -> Any:
        """Sky positions of points in the plane, given in half-light radii."""
        squashed = points.real + 1j * self.axis_ratio * points.imag
        return self.origin + self.radius * cmath.exp(1j * self.angle) * squashed

    def component(
        self,
        profile: int,
        flux: float,
        size: float = 1.0,
        offset: complex = 0j,
        rounder: float = 0.0,
        twist: float = 0.0,
    ) -> Component:
        place = complex(self.project(offset)) if offset else self.origin
        axis_ratio = self.axis_ratio + rounder * (1 - self.axis_ratio)
        return Component(
            profile, flux, place.real, place.imag, size * self.radius, axis_ratio, self.angle + twist
        )


def _log_uniform(low: float, high: float, rng: np.random.Generator) -> float:
    return low * (high / low) ** rng.random()


def _direction(rng: np.random.Generator) -> complex:
    return cmath.exp(2j * math.pi * rng.random())


def add_galaxy(scene: Scene, galaxy: Galaxy, rng: np.random.Generator, *, textured: bool = True) -> None:
    """Add a galaxy, drawing at random whatever ``galaxy`` leaves open. Its parts sum to its flux."""
    family, flux = galaxy.family, galaxy.flux
    if family.body == "spheroid":
        axis_ratio = 0.35 + 0.65 * galaxy.facing**0.8
        profile = profiles.sersic(_log_uniform(1.7, 6.0, rng))
    else:
        thickness = rng.uniform(0.12, 0.35)
        axis_ratio = math.hypot(thickness, galaxy.facing * math.sqrt(1 - thickness**2)) * rng.uniform(
            0.88, 1.0
        )
        profile = _disc_profile(family.body, rng)
    plane = _Plane(galaxy.position, galaxy.radius, axis_ratio, rng.uniform(0, math.pi))
    if family.bulge:
        share = _log_uniform(0.03, 0.5, rng)
        bulge = profiles.sersic(_log_uniform(1.0, 4.0, rng))
        size, rounder = _log_uniform(0.1, 0.35, rng), rng.uniform(0.2, 0.8)
        scene.components.append(
            plane.component(
                bulge, share * flux, size, rng.uniform(0, 0.12) * _direction(rng), rounder, rng.normal(0, 0.2)
            )
        )
        flux *= 1 - share
    if family.lopsided or family.body == "irregular":
        flux -= _add_lopsidedness(scene, plane, flux * (0.4 if family.body == "spheroid" else 1.0), rng)
    if family.body == "irregular":
        flux -= _add_clumps(
            scene, plane, flux * rng.uniform(0.25, 0.75), int(rng.integers(3, 12)), (0.12, 0.45), rng
        )
    if family.clumpy:
        flux -= _add_clumps(
            scene,
            plane,
            flux * _log_uniform(0.02, 0.25, rng),
            round(_log_uniform(1.5, 30, rng)),
            (0.03, 0.22),
            rng,
        )
    if family.spiral:
        flux -= _add_spiral(scene, plane, flux, rng)
    if family.body != "spheroid" and textured:
        flux -= _add_texture(
            scene,
            plane,
            flux,
            rng.uniform(0.2, 0.6) if family.clumpy or family.spiral else rng.uniform(0.0, 0.3),
            rng,
        )
    scene.components.append(plane.component(profile, flux))


def _disc_profile(body: str, rng: np.random.Generator) -> int:
    if body == "disc":
        return profiles.sersic(_log_uniform(0.8, 1.8, rng))
    if body == "flat" and rng.random() < 0.3:
        return profiles.TRUNCATED[rng.integers(len(profiles.TRUNCATED))]
    return profiles.sersic(rng.uniform(0.4, 0.8 if body == "flat" else 1.2))


def _add_lopsidedness(scene: Scene, plane: _Plane, flux: float, rng: np.random.Generator) -> float:
    """Move part of the light into a broad component off the centre. Returns its flux."""
    flux *= rng.uniform(0.1, 0.55)
    size, offset = rng.uniform(0.6, 1.3), rng.uniform(0.2, 1.0) * _direction(rng)
    profile = profiles.sersic(rng.uniform(0.5, 1.0))
    scene.components.append(
        plane.component(profile, flux, size, offset, rng.uniform(0, 0.25), rng.normal(0, 0.3))
    )
    return flux


def _add_clumps(
    scene: Scene,
    plane: _Plane,
    flux: float,
    number: int,
    sigmas: tuple[float, float],
    rng: np.random.Generator,
) -> float:
    """Scatter clumps through the disc, a few of them much brighter than the rest. Returns their flux."""
    shares = rng.exponential(size=number)
    points = np.sqrt(rng.gamma(1.3, 0.7, number)) * np.exp(2j * np.pi * rng.random(number))
    scene.add_blobs(
        flux * shares / shares.sum(), plane.project(points), plane.radius * rng.uniform(*sigmas, number)
    )
    return flux


def _add_texture(
    scene: Scene, plane: _Plane, flux: float, contrast: float, rng: np.random.Generator
) -> float:
    """Mottle a disc with bright and dark patches, as star formation and dust do. Returns their net flux."""
    radii, sigmas = 2.2 * rng.random(_PATCHES) ** 0.7, 0.04 * 5 ** rng.random(_PATCHES) ** 2
    # Each patch peaks at a fraction of an exponential disc's brightness there.
    fluxes = (
        contrast * rng.uniform(-1.0, 1.3, _PATCHES) * flux * 1.678**2 * np.exp(-1.678 * radii) * sigmas**2
    )
    points = plane.project(radii * np.exp(2j * np.pi * rng.random(_PATCHES)))
    scene.add_blobs(fluxes, points, plane.radius * sigmas * math.sqrt(plane.axis_ratio))
    return float(fluxes.sum())


def _add_spiral(scene: Scene, plane: _Plane, flux: float, rng: np.random.Generator) -> float:
    """Add logarithmic arms of unequal strength, and often a bar that they start from. Returns their flux."""
    start, turn = rng.uniform(0.3, 0.7), _direction(rng)
    radii = start * (rng.uniform(1.5, 2.3) / start) ** _ALONG_ARM
    winding = (
        np.log(radii / start)
        / math.tan(math.radians(rng.uniform(14, 38)))
        * (1 if rng.random() < 0.5 else -1)
    )
    number = 2 if rng.random() < 0.7 else 3
    arms = np.exp(2j * np.pi * (np.arange(number) + rng.normal(0, 0.06, number)) / number)
    points = np.outer(arms, turn * radii * np.exp(1j * winding)).ravel()
    shares = np.outer(rng.uniform(0.5, 1.0, number), radii**2 * np.exp(-1.68 * radii)).ravel()
    shares *= rng.gamma(6.0, size=shares.size)
    in_arms, in_bar = flux * rng.uniform(0.08, 0.35), 0.0
    widths = np.tile(plane.radius * (0.06 + 0.08 * radii), number)
    scene.add_blobs(in_arms * shares / shares.sum(), plane.project(points), widths)
    if rng.random() < 0.4:
        in_bar = flux * rng.uniform(0.05, 0.2)
        scene.add_blobs(
            in_bar / 7, plane.project(turn * start * np.linspace(-1, 1, 7)), 0.22 * start * plane.radius
        )
    return in_arms + in_bar
