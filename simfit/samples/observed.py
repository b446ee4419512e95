"""An experiment's galaxies, measured and selected: a user's, or a mock survey with known truth."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from ..config.experiment import MAX_STAMP, MAX_TARGETS, Experiment
from ..errors import InputError
from ..parallel import Workers, ordered_map, threads_of
from ..progress import counted
from ..survey.catalogues import Catalogue, read_catalogue
from ..survey.inputs import Camera, Inputs
from ..survey.targets import NO_REDSHIFT, OUT_OF_RANGE, REPEATED, USED, shapes
from .forward import ForwardModel, stamp_side
from .galaxies import Galaxies, typical_redshift
from .insertion import real_sky
from .measured import read_targets
from .opening import open_images
from .surveys import selected_mocks, survey_batch

_SAME_PEAK = 2.5  # px


def observe(
    experiment: Experiment,
    model: ForwardModel,
    workers: Workers,
    given: Galaxies | None = None,
    fewest: int = 10,
) -> Galaxies:
    """Measure and select the experiment's targets, or those ``given`` in their place."""
    if not experiment.observed.images and experiment.model.sky == "inserted":
        raise InputError("model.sky: 'inserted' needs observed mosaics")
    if experiment.observed.mock:
        batch = survey_batch(experiment, model)
        galaxies = batch.galaxies(selected_mocks([batch], workers)[0])
    else:
        galaxies = _real(experiment, model, threads_of(workers), given)
    if (count := galaxies.used.sum()) < fewest:
        advice = ""
        if (magnitudes := galaxies.targets["magnitude"][galaxies.targets["outcome"] == OUT_OF_RANGE]).size:
            advice = (
                f". Those out of range have a median magnitude of {np.nanmedian(magnitudes):.1f}: "
                "check selection.magnitude and instrument.zero_point"
            )
        raise InputError(
            f"the selection leaves {count} targets, and it takes {fewest} "
            f"(left out: {galaxies.left_out() or 'none'}){advice}"
        )
    return galaxies


def _real(
    experiment: Experiment, model: ForwardModel, threads: int | None, given: Galaxies | None
) -> Galaxies:
    observed, camera = experiment.observed, model.instrument
    notes = [
        f"Pixels are {camera.pixel_scale:.4g} arcsec wide, with a zero point of {camera.zero_point:.3f}."
    ]
    catalogue, listed = None, given.redshifts if given else np.empty(0)
    if observed.catalog:
        catalogue = read_catalogue(observed.catalog)
        given = None if observed.images else read_targets(catalogue, model)
        listed = listed if (found := catalogue.redshifts()) is None else found
        notes.append(catalogue.describe())
    if experiment.needs_redshifts and not np.isfinite(listed).any():
        raise InputError(
            "this model needs redshifts, such as a catalogue's 'redshift' column"
            f"{f' ({catalogue.describe()})' if catalogue else ''}; "
            "add them, or set 'model.evolution: constant' and give separations in arcsec"
        )
    typical = typical_redshift(listed)
    galaxies = given or _opened(experiment, model, catalogue, typical, threads)
    if len(galaxies) > MAX_TARGETS:
        raise InputError(f"there are {len(galaxies):,} targets; the limit is {MAX_TARGETS:,}")
    galaxies = replace(
        galaxies, redshifts=listed if len(listed) else np.full(len(galaxies), np.nan), notes=notes
    )
    if galaxies.stamps:
        targets = _measured(galaxies, model, typical, threads)
        sky = real_sky(experiment, galaxies.stamps.mosaics, targets, camera.pixel_scale)
        galaxies = replace(galaxies, targets=targets, sky=sky)
    model.check_stamp(int(np.median(shapes(galaxies.targets).min(axis=1))), typical)
    if experiment.needs_redshifts:
        galaxies.targets["outcome"][np.isnan(galaxies.redshifts) & galaxies.used] = NO_REDSHIFT
    return galaxies


def _opened(
    experiment: Experiment,
    model: ForwardModel,
    catalogue: Catalogue | None,
    redshift: float,
    threads: int | None,
) -> Galaxies:
    given, instrument = experiment.observed, model.instrument
    assert given.images is not None  # the schema allows no other case
    camera = Camera(
        instrument.pixel_scale, instrument.zero_point, experiment.instrument.zero_point is not None
    )
    inputs = Inputs.find([given.images], catalogue, given.hdu, given.maps, camera)
    side = given.stamp_size or stamp_side(model.population, instrument, redshift)
    # Asking for a stamp size says that the images are mosaics, however small.
    galaxies = open_images(
        inputs, catalogue, side, widest=0 if given.stamp_size else MAX_STAMP, threads=threads
    )
    if not len(galaxies):
        raise InputError(f"no source was detected in {given.images}")
    return galaxies


def _measured(galaxies: Galaxies, model: ForwardModel, typical: float, threads: int | None) -> NDArray:
    """`TARGET` records. ``typical`` stands in for a redshift that is unknown."""

    def measure(row: int) -> NDArray:
        if max((stamp := galaxies.pixels[row]).image.shape) > MAX_STAMP:
            raise InputError(f"the stamp of {galaxies.ids[row]} is over {MAX_STAMP} px wide; cut it down")
        return model.measure(stamp, np.nan_to_num(galaxies.redshifts[row], nan=typical))

    records = ordered_map(measure, range(len(galaxies)), threads, threads=True)
    targets = np.concatenate(list(counted(records, "Measuring the galaxies", len(galaxies))))
    if mosaics := galaxies.pixels.mosaics:
        _mark_repeats(targets, mosaics.origins, mosaics.side)
    return targets


def _mark_repeats(targets: NDArray, origins: NDArray, side: int) -> None:
    """A pair is one target: of the stamps that found the same one, keep the one centred nearest its peak."""
    rows = np.flatnonzero(targets["outcome"] == USED)
    peaks = np.column_stack([targets["x"], targets["y"]])[rows]
    off_centre = np.linalg.norm(peaks - 0.5 * (side - 1), axis=1)
    places = np.column_stack([2 * _SAME_PEAK * origins[rows, 0], origins[rows, 1:] + peaks])
    for first, second in KDTree(places).query_pairs(_SAME_PEAK):
        targets["outcome"][rows[first if off_centre[first] > off_centre[second] else second]] = REPEATED
