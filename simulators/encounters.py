"""Tails, bridges and shells from restricted three-body encounters (Toomre and Toomre 1972).

Two softened masses fall together from a parabolic orbit, and a drag while they overlap stands in for
dynamical friction (weaker for a lighter companion). Each carries a disc of massless stars. Lengths are in
the primary's half-light radius, with G times its mass equal to 1. The library is integrated once per
process, from a fixed seed.
"""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numba
import numpy as np
from numpy.typing import NDArray
from scipy.spatial.transform import Rotation

MASS_RATIOS = (0.1, 0.2, 0.35, 0.6, 1.0)
PERICENTRES = (1.0, 2.5, 4.0)

_ORIENTATIONS, _STARS = 3, 300  # pairs of disc spins for each orbit; stars in each disc
_START, _STEP, _STEPS, _EVERY = 14.0, 0.08, 3000, 30
_SOFTENING, _DRAG, _HALO = 1.0, 0.08, 4.5
_SIZE_POWER = 0.2  # a galaxy's size goes as this power of its mass
_MERGED, _REMNANT_SNAPSHOTS, _LOOSE = 0.6, 12, 1.0
_VIEWS = 48


class Encounter(NamedTuple):
    """``nuclei`` has shape (times, 2, 3) and ``stars`` (times, 2, stars, 3), with the primary first."""

    nuclei: NDArray
    stars: NDArray
    loose: NDArray
    """Which stars have been drawn well beyond their first orbit, shape (times, 2, stars)."""
    tidal: NDArray
    """The snapshots from first passage until the nuclei merge."""
    post: NDArray
    """The snapshots soon after that."""


class Debris(NamedTuple):
    """For each galaxy, its loose stars as x + iy from its nucleus; and the share of its light in one star."""

    stars: tuple[NDArray, NDArray]
    share: float


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def integrate(
    position: NDArray, velocity: NDArray, masses: NDArray, softening: NDArray, drag: float
) -> NDArray:
    """Leapfrog. Both arrays have shape (3, bodies), the two nuclei first; snapshots are returned."""
    snapshots = np.empty((_STEPS // _EVERY, 3, position.shape[1]), np.float32)
    x, y, z = position[0], position[1], position[2]
    vx, vy, vz = velocity[0], velocity[1], velocity[2]
    for step in range(_STEPS):
        kick = _STEP if step else 0.5 * _STEP
        for nucleus in range(2):
            x0 = x[nucleus]
            y0 = y[nucleus]
            z0 = z[nucleus]
            mass = masses[nucleus]
            core = softening[nucleus] ** 2
            for i in range(x.size):
                dx, dy, dz = x0 - x[i], y0 - y[i], z0 - z[i]
                r2 = dx * dx + dy * dy + dz * dz + (core if i > 1 else softening[0] ** 2)
                pull = kick * mass / (r2 * math.sqrt(r2))
                vx[i], vy[i], vz[i] = vx[i] + pull * dx, vy[i] + pull * dy, vz[i] + pull * dz
        apart2 = (x[1] - x[0]) ** 2 + (y[1] - y[0]) ** 2 + (z[1] - z[0]) ** 2
        slowing = kick * drag / (1 + apart2 / _HALO**2) ** 2 / (masses[0] + masses[1])
        for axis in range(3):
            relative = velocity[axis, 1] - velocity[axis, 0]
            velocity[axis, 0] += slowing * masses[1] * relative
            velocity[axis, 1] -= slowing * masses[0] * relative
            for i in range(x.size):
                if step % _EVERY == 0:
                    snapshots[step // _EVERY, axis, i] = position[axis, i]
                position[axis, i] += _STEP * velocity[axis, i]
    return snapshots


def simulate(
    mass_ratio: float, pericentre: float, spins: Rotation, rng: np.random.Generator, drag: float = _DRAG
) -> Encounter:
    """One encounter. ``spins`` turn the two discs out of the orbit's plane, in which they are prograde."""
    masses, sizes = np.array([1.0, mass_ratio]), np.array([1.0, mass_ratio**_SIZE_POWER])
    speed = math.sqrt(2 * masses.sum() / math.hypot(_START, _SOFTENING))
    sideways = pericentre * math.sqrt(2 * masses.sum() / math.hypot(pericentre, _SOFTENING)) / _START
    lever = np.array([[-mass_ratio], [1.0]]) / masses.sum()
    nuclei, motion = lever * [_START, 0, 0], lever * [-math.sqrt(speed**2 - sideways**2), sideways, 0]
    radii = sizes[:, None] * np.clip(rng.gamma(2, 1 / 1.678, (2, _STARS)), 0.1, 4.0)  # exponential discs
    phase = np.exp(2j * np.pi * rng.random((2, _STARS)))
    circular = (
        1j * phase * radii * np.sqrt(masses[:, None] / np.hypot(radii, _SOFTENING * sizes[:, None]) ** 3)
    )
    position, velocity = (
        np.vstack(
            [
                bulk,
                *(
                    bulk[k] + spins[k].apply(np.c_[disc[k].real, disc[k].imag, np.zeros(_STARS)])
                    for k in range(2)
                ),
            ]
        ).T.copy()
        for bulk, disc in ((nuclei, radii * phase), (motion, circular))
    )
    snapshots = integrate(position, velocity, masses, _SOFTENING * sizes, drag * mass_ratio**0.4).transpose(
        0, 2, 1
    )
    nuclei = snapshots[:, :2]
    stars = snapshots[:, 2:].reshape(-1, 2, _STARS, 3) - nuclei[:, :, None]
    apart = np.linalg.norm(nuclei[:, 1] - nuclei[:, 0], axis=1)
    passage, merged = int(np.argmax(np.diff(apart) > 0)), int(np.flatnonzero(apart > _MERGED)[-1]) + 1
    loose = np.linalg.norm(stars, axis=-1) > 1.3 * radii + _LOOSE * sizes[:, None]
    after = np.arange(min(merged, len(apart) - 1), min(merged + _REMNANT_SNAPSHOTS, len(apart)))
    return Encounter(nuclei, stars, loose, np.arange(passage + 1, max(merged, passage + 2)), after)


@cache
def library() -> dict[float, list[Encounter]]:
    """Encounters by mass ratio, over pericentres and random disc spins."""
    rng = np.random.default_rng(1972)
    orbits = list(itertools.product(PERICENTRES, range(_ORIENTATIONS)))
    return {
        ratio: [
            simulate(ratio, pericentre, Rotation.from_quat(rng.normal(size=(2, 4))), rng)
            for pericentre, _ in orbits
        ]
        for ratio in MASS_RATIOS
    }


def draw_debris(mass_ratio: float, offset: complex | None, rng: np.random.Generator) -> Debris:
    """A snapshot seen from a random direction.

    For a pair, ``offset`` is the companion's place in the primary's radii: the time and view that come
    nearest to it are taken, and turned to match. None gives a remnant.
    """
    encounters = library()[min(MASS_RATIOS, key=lambda ratio: abs(math.log(ratio / mass_ratio)))]
    encounter = encounters[rng.integers(len(encounters))]
    moments = encounter.post if offset is None else encounter.tidal
    times = moments[rng.integers(len(moments), size=_VIEWS)]
    right, up = rng.normal(size=(2, _VIEWS, 3))
    right /= np.linalg.norm(right, axis=1, keepdims=True)
    up -= right * np.sum(up * right, axis=1, keepdims=True)
    views = right + 1j * up / np.linalg.norm(up, axis=1, keepdims=True)
    best, turn = 0, 1 + 0j
    if offset is not None:
        seen = np.sum((encounter.nuclei[times, 1] - encounter.nuclei[times, 0]) * views, axis=1)
        best = int(np.argmin(np.abs(np.abs(seen) - abs(offset))))
        turn = offset / seen[best]
        turn *= min(max(abs(turn), 0.7), 1.4) / abs(turn)
    stars, loose = encounter.stars[times[best]], encounter.loose[times[best]]
    return Debris(
        (stars[0, loose[0]] @ views[best] * turn, stars[1, loose[1]] @ views[best] * turn), 1 / _STARS
    )
