"""The galaxies of a bias study, as they were first seen: mocks, or a user's stamps."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table
from numpy.typing import NDArray

from simulators.instruments import Instrument
from simulators.samples import Conditions, Sample

from ..errors import InputError
from ..experiment import MAX_STAMP, Observed
from ..fit.observed import field_batch, real_survey, selected_mocks
from ..fit.setup import Setup
from ..morphology.engine import Planes
from ..parallel import Workers
from ..survey.catalogues import Catalogue, read_catalogue
from ..survey.images import open_image
from ..survey.inputs import Camera, Inputs
from ..survey.naming import find_images, pair_files
from ..survey.stamps import Stamps, open_stamps
from .experiment import BiasExperiment, Condition


@dataclass(frozen=True, kw_only=True)
class StudiedGalaxies:
    """The selected targets. ``redshifts`` are NaN where unknown, and ``mergers`` is the truth about mocks.

    Attributes
    ----------
    read, instrument
        Give a row's pixels, and the instrument with that row's noise.
    pairs
        For each condition with images of its own, gives a row's pixels there.
    notes
        Lines on what was taken from the user's files.
    """

    ids: list[str]
    redshifts: NDArray
    read: Callable[[int], Planes]
    instrument: Callable[[int], Instrument]
    pairs: dict[str, Callable[[int], Planes]]
    mergers: NDArray | None = None
    notes: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _AtRedshift:
    sample: Sample
    redshift: float

    def draw(self, rng: np.random.Generator) -> Conditions:
        return self.sample.draw(rng)._replace(redshift=self.redshift)

    def typical_noise(self) -> tuple[float, float]:
        return self.sample.typical_noise()


def mock_galaxies(experiment: BiasExperiment, setup: Setup, workers: Workers) -> StudiedGalaxies:
    batch = field_batch(experiment, setup)
    if redshift := experiment.bias.redshift:
        batch = replace(batch, simulator=setup.simulator(_AtRedshift(batch.simulator.sample, redshift)))
    records = selected_mocks([batch], workers)[0]
    indices = records["index"].copy()
    return StudiedGalaxies(
        ids=[str(i) for i in range(len(records))],
        redshifts=records["truth"]["redshift"].copy(),
        read=lambda row: Planes(next(batch.mocks([indices[row]])).image),
        instrument=lambda row: setup.instrument,
        pairs={},
        mergers=records["truth"]["merger"].copy(),
    )


def real_galaxies(
    experiment: BiasExperiment, setup: Setup, setup_at: Callable[[Condition], Setup], workers: Workers
) -> StudiedGalaxies:
    bias = experiment.bias
    survey = real_survey(experiment.without_evolution(), setup, workers)
    assert survey.stamps is not None
    if not (rows := np.flatnonzero(survey.used)).size:
        fates = ", ".join(f"{n} {outcome}" for outcome, n in survey.outcomes().items())
        raise InputError(f"the selection leaves no galaxies: {fates}")
    if not (bias.redshift or survey.has_redshifts) and any(
        condition.redshift for condition in bias.conditions
    ):
        raise InputError("to move galaxies, give a catalogue with a 'redshift' column, or bias.redshift")
    noise = np.nan_to_num(survey.targets["sky_sigma"][rows])
    correlation = np.clip(np.nan_to_num(survey.targets["sky_correlation"][rows]), -0.2, 0.9)

    def selected(stamps: Stamps) -> Callable[[int], Planes]:
        return lambda row: stamps.read(rows[row])

    return StudiedGalaxies(
        ids=[survey.ids[row] for row in rows],
        redshifts=np.full(len(rows), bias.redshift) if bias.redshift else survey.redshifts[rows],
        read=selected(survey.stamps),
        notes=survey.read,
        instrument=lambda row: replace(
            setup.instrument, depth=float(noise[row]), noise_correlation=round(float(correlation[row]), 2)
        ),
        pairs={
            condition.label: selected(
                _counterparts(experiment.observed, survey.stamps, condition, setup, setup_at(condition))
            )
            for condition in bias.conditions
            if condition.images
        },
    )


def _counterparts(given: Observed, deep: Stamps, condition: Condition, setup: Setup, its: Setup) -> Stamps:
    """The same targets in a condition's own images: by catalogue, else by position, else by name; a cube's in order."""
    assert condition.images is not None
    side = deep.read(0).image.shape[0]
    catalogue = read_catalogue(given.catalog) if given.catalog else _centres(given, deep, side)
    maps = {"mask": condition.mask} if condition.mask else {}
    camera = Camera(pixel_scale=its.instrument.pixel_scale, zero_point=its.instrument.zero_point)
    images = [condition.images]
    if not catalogue and given.images:
        images = pair_files(find_images(given.images), find_images(condition.images), "shallow")
    inputs = Inputs.find(
        images, catalogue, given.hdu if condition.hdu is None else condition.hdu, maps, camera
    )
    side = round(side * setup.instrument.pixel_scale / its.instrument.pixel_scale)
    stamps = open_stamps(inputs, catalogue, side, MAX_STAMP, 1)
    if len(stamps.ids) != len(deep.ids):
        raise InputError(
            f"{condition.images} holds {len(stamps.ids)} targets, but {given.images} holds {len(deep.ids)}"
        )
    return stamps


def _centres(given: Observed, deep: Stamps, side: int) -> Catalogue | None:
    """Where the sources that were detected in mosaics lie; None for stamps."""
    if deep.origins is None or given.images is None:
        return None
    frames = [open_image(path, given.hdu, pixels=False).wcs for path in find_images(given.images)]
    if None in frames and len(frames) > 1:
        raise InputError(f"{given.images}: mosaics without a WCS can be paired only one at a time")
    pixels, sky = deep.origins[:, 1:].T + 0.5 * (side - 1), np.zeros((2, len(deep.ids)))
    for index, wcs in enumerate(frames):
        if wcs is not None and (here := deep.origins[:, 0] == index).any():
            place = wcs.pixel_to_world(*pixels[:, here]).icrs
            sky[:, here] = place.ra.deg, place.dec.deg
    return Catalogue(
        Table(meta={"path": str(given.images)}),
        deep.ids,
        pixels if len(frames) == 1 else None,
        None if None in frames else SkyCoord(*sky, unit="deg"),
        {},
    )
