"""Collecting pieces of a user's mosaics for mocks to be inserted into."""

import numpy as np
from numpy.typing import NDArray

from simulators.sky import RealSky

from ..config.experiment import Experiment
from ..errors import InputError
from ..io.cache import share_array
from ..morphology.sky import inspect_image
from ..survey.targets import DETECTOR, USED, noise_gaps
from .stamps import Mosaics

ENOUGH = 300
"""Stamps' worth of distinct sky below which its few neighbours and noise patterns would recur too often."""

_MOST_PIECES, _MOST_PIXELS = 6000, 5 * 10**7
_NEARBY = 4  # stamp widths from a target within which the depth is taken to be its own
_MOST_MISSING = 0.01  # of a piece, for it to pass as whole
_SOURCES = 12  # nearest the centre, recorded for each piece


def real_sky(
    experiment: Experiment, mosaics: Mosaics | None, targets: NDArray, pixel_scale: float
) -> RealSky | None:
    """Whole, unmasked pieces from random places near the targets; None if the sky is to be simulated."""
    model, rng = experiment.model, np.random.default_rng(experiment.seed)
    if model.sky == "simulated" or model.simulator or not model.neighbours:
        return None
    pieces, noise, sources, cells = [], [], [], set()
    if mosaics and (used := mosaics.origins[targets["outcome"] == USED]).size:
        side = mosaics.side
        origins = rng.choice(used, min(_MOST_PIECES, _MOST_PIXELS // side**2))
        # Targets stand where they do because a galaxy is there, so pieces keep a stamp's width from them.
        radii = np.sqrt(rng.uniform(1, _NEARBY**2, len(origins))) * side
        shifts = radii * np.exp(2j * np.pi * rng.random(len(origins)))
        origins[:, 1:] += np.column_stack([shifts.real, shifts.imag]).astype(int)
        for origin in origins[np.argsort(origins[:, 0], kind="stable")]:
            planes = mosaics.cut(origin)
            pixels = inspect_image(planes.image)[0]
            gaps = np.isnan(pixels) | (planes.sigma is not None and noise_gaps(pixels, planes.sigma))
            gaps |= planes.mask is not None and planes.mask
            if gaps.mean() > _MOST_MISSING:
                continue
            pixels[gaps] = np.nan
            found = DETECTOR(pixels)
            distance = pixel_scale * np.hypot(found.x - 0.5 * (side - 1), found.y - 0.5 * (side - 1))
            nearest = np.argsort(distance)[:_SOURCES]
            sources.append(
                np.pad([distance[nearest], found.flux[nearest]], ((0, 0), (0, _SOURCES - len(nearest))))
            )
            pieces.append(pixels.astype(np.float32))
            noise.append(found.sigma)
            cells.add((origin[0], origin[1] // side, origin[2] // side))
    if len(cells) < (ENOUGH if model.sky == "auto" else 1):
        if model.sky == "inserted":
            raise InputError("model.sky: 'inserted' needs mosaics with sky around the targets")
        return None
    distances, fluxes = np.transpose(sources, (1, 0, 2))
    return RealSky(
        pieces=share_array(np.array(pieces)), noise=np.array(noise), distance=distances, flux=fluxes
    )
