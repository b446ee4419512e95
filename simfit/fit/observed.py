"""The sample to be fitted: a user's stamps, or a mock survey with known truth."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
from numpy.typing import NDArray

from simulators.population import counts
from simulators.samples import FieldSample, ObservedSample
from simulators.sky import RealSky

from ..config.priors import fixed_values
from ..errors import InputError
from ..experiment import MAX_STAMP, MAX_TARGETS, Experiment
from ..morphology import MEASUREMENT
from ..parallel import Workers, ordered_map
from ..progress import progress
from ..survey import targets
from ..survey.catalogues import Catalogue, read_catalogue
from ..survey.inputs import NOISE_MAPS, Camera, Inputs
from ..survey.stamps import Stamps, mark_repeats, open_stamps
from .arrays import Arrays
from .insertion import real_sky
from .measured import read_targets
from .mocks import CHUNK, Batch, Failures, Stream, measure_batches
from .setup import Setup

_FEWEST = 10
_REDSHIFT_COLUMN = "a catalogue with a 'redshift' column"


@dataclass(frozen=True, kw_only=True)
class Survey:
    """Arrays with a row per stamp, used or not.

    Attributes
    ----------
    targets
        `TARGET` records.
    redshifts
        NaN where unknown.
    image
        Gives a row's stamp; None for a measured catalogue.
    truth, theta
        For a mock survey, each target's `TRUTH` record and the true parameters.
    sky
        Pieces of the mosaics, if mocks are to be inserted into them.
    stamps
        A user's stamps, with their masks and noise maps.
    measurement
        The version that the targets were measured by.
    read
        Lines on what was taken from the user's files.
    """

    ids: list[str]
    targets: NDArray
    redshifts: NDArray
    shapes: NDArray
    image: Callable[[int], NDArray] | None
    truth: NDArray | None = None
    theta: dict[str, float] | None = None
    sky: RealSky | None = None
    stamps: Stamps | None = None
    measurement: int = MEASUREMENT
    read: list[str] = field(default_factory=list)

    @property
    def used(self) -> NDArray:
        return self.targets["outcome"] == targets.USED

    @property
    def has_redshifts(self) -> bool:
        return bool(np.isfinite(self.redshifts[self.used]).any())

    @property
    def used_redshifts(self) -> NDArray:
        """Those of the targets used, with the median for any that are unknown."""
        redshifts = self.redshifts[self.used]
        return np.nan_to_num(
            redshifts, nan=np.nanmedian(redshifts) if self.has_redshifts else counts.PIVOT_REDSHIFT
        )

    def outcomes(self) -> dict[str, int]:
        return {
            targets.OUTCOMES[code]: n for code, n in sorted(Counter(self.targets["outcome"].tolist()).items())
        }

    def batch(self, setup: Setup, theta: dict[str, float], seed: int, stream: int, size: int) -> Batch:
        """Mocks under these targets' conditions, and measured as they were."""
        return Batch(
            simulator=setup.simulator(self.sample(), self.sky),
            rule=replace(setup.rule, measurement=self.measurement),
            theta=theta,
            seed=seed,
            stream=int(stream),
            size=int(size),
        )

    def sample(self) -> ObservedSample:
        """The conditions under which mocks resemble these targets."""
        used = self.targets[self.used]
        return ObservedSample(
            magnitude=used["magnitude"],
            redshift=self.used_redshifts,
            noise=np.nan_to_num(used["sky_sigma"]),
            shape=self.shapes[self.used].astype(np.int16),
            correlation=round(float(np.clip(np.median(used["sky_correlation"]), -0.2, 0.9)), 2),
        )


def observe(experiment: Experiment, setup: Setup, workers: Workers, arrays: Arrays | None = None) -> Survey:
    """Measure and select the experiment's targets."""
    if not experiment.observed.images and experiment.model.sky == "inserted":
        raise InputError("model.sky: 'inserted' needs observed mosaics")
    if experiment.observed.mock:
        batch = field_batch(experiment, setup)
        survey = mock_survey(batch, selected_mocks([batch], workers)[0])
    else:
        survey = real_survey(experiment, setup, workers, arrays)
    if survey.used.sum() < _FEWEST:
        fates = ", ".join(f"{n} {outcome}" for outcome, n in survey.outcomes().items())
        magnitudes = survey.targets["magnitude"][survey.targets["outcome"] == targets.OUT_OF_RANGE]
        if magnitudes.size:
            fates += (
                f". Those out of range have a median magnitude of {np.nanmedian(magnitudes):.1f}: "
                "check selection.magnitude and instrument.zero_point"
            )
        raise InputError(
            f"the selection leaves {survey.used.sum()} targets, and a fit needs {_FEWEST}: {fates}"
        )
    return survey


def true_parameters(experiment: Experiment) -> dict[str, float]:
    """The parameters that an experiment's mocks are drawn at: as given, else as fixed, else as usual."""
    usual = {} if experiment.model.simulator else experiment.model.population.usual
    truth = experiment.observed.mock.truth if experiment.observed.mock else {}
    return {**usual, **fixed_values(experiment.parameters), **truth}


def field_batch(experiment: Experiment, setup: Setup) -> Batch:
    """The mocks of an experiment's mock survey, which follow the field counts."""
    instrument, (bright, faint) = setup.instrument, setup.rule.magnitudes
    if math.isnan(instrument.pixel_noise):
        raise InputError("instrument: a mock survey needs a 'preset', a 'depth' or a 'pixel_noise'")
    side = experiment.observed.stamp_size or setup.stamp_size()
    setup.check_stamp(side)
    sample = FieldSample(
        magnitudes=(bright - 0.5, faint + 0.25),  # noise scatters galaxies across the limits
        noise=instrument.pixel_noise,
        correlation=instrument.noise_correlation,
        shape=(side, side),
    )
    theta, size = true_parameters(experiment), experiment.observed.mock.n if experiment.observed.mock else 0
    return Batch(
        simulator=setup.simulator(sample),
        rule=setup.rule,
        theta=theta,
        seed=experiment.seed,
        stream=Stream.SURVEY,
        size=size,
    )


def survey_batch(experiment: Experiment, setup: Setup, observed: Survey) -> Batch:
    """Mocks of a survey like the experiment's: its own mock survey, or one under the observed conditions."""
    if experiment.observed.mock:
        return field_batch(experiment, setup)
    return observed.batch(
        setup, true_parameters(experiment), experiment.seed, Stream.SURVEY, observed.used.sum()
    )


def selected_mocks(
    batches: Sequence[Batch],
    workers: Workers,
    description: str = "Mock survey",
    failures: Failures | None = None,
) -> list[NDArray]:
    """For each batch, the records of its first ``size`` mocks that pass the selection.

    Those that a user's simulator failed to make are added to ``failures``.
    """
    shares = np.full(len(batches), 0.95)
    while True:
        sizes = [
            CHUNK * math.ceil(1.02 * batch.size / share / CHUNK)
            for batch, share in zip(batches, shares, strict=True)
        ]
        parts = measure_batches(
            [replace(batch, size=size) for batch, size in zip(batches, sizes, strict=True)],
            workers,
            description,
            everything=True,
        )
        tried, parts = parts, [part[part["target"]["outcome"] == targets.USED] for part in parts]
        found = np.array([len(part) for part in parts])
        if not (short := found < [batch.size for batch in batches]).any():
            if failures is not None:
                failures.add(tried)
            return [part[: batch.size] for part, batch in zip(parts, batches, strict=True)]
        shares[short] = (found / sizes)[short]
        if shares.min() < 0.03:
            (failures := Failures()).add(tried)
            advice = failures or "check selection.magnitude against the depth"
            raise InputError(f"only {shares.min():.1%} of mocks are detected and selected; {advice}")


def mock_survey(batch: Batch, records: NDArray) -> Survey:
    return Survey(
        ids=[str(i) for i in range(len(records))],
        targets=records["target"],
        redshifts=records["truth"]["redshift"],
        shapes=records["shape"],
        image=lambda row: next(batch.mocks([records["index"][row]])).image,
        truth=records["truth"],
        theta=batch.theta,
    )


def real_survey(
    experiment: Experiment, setup: Setup, workers: Workers, arrays: Arrays | None = None
) -> Survey:
    given = experiment.observed
    catalogue = read_catalogue(given.catalog) if given.catalog else None
    measured = read_targets(catalogue, setup) if catalogue and not given.images else None
    listed = catalogue.redshifts() if catalogue else arrays.redshifts if arrays else None
    known = listed is not None and np.isfinite(listed).any()
    if experiment.needs_redshifts and not known:
        raise InputError(
            f"this model needs {'redshifts' if arrays else _REDSHIFT_COLUMN}"
            f"{f' ({catalogue.describe()})' if catalogue else ''}; "
            "add them, or set 'model.evolution: constant' and give separations in arcsec"
        )
    typical = float(np.nanmedian(listed)) if known else counts.PIVOT_REDSHIFT  # type: ignore[arg-type]
    if catalogue and measured:
        redshifts = np.full(len(catalogue.ids), np.nan) if listed is None else listed
        survey = Survey(
            ids=catalogue.ids,
            targets=measured[0],
            redshifts=redshifts,
            shapes=measured[1],
            image=None,
            measurement=measured[2],
        )
    else:
        threads = workers if isinstance(workers, int) else None
        stamps = arrays.stamps if arrays else _open_stamps(experiment, setup, catalogue, typical, threads)
        survey = _measure_stamps(experiment, setup, stamps, listed, typical, threads)
    setup.check_stamp(int(np.median(survey.shapes.min(axis=1))), typical)
    if experiment.needs_redshifts:
        survey.targets["outcome"][np.isnan(survey.redshifts) & survey.used] = targets.NO_REDSHIFT
    scale, zero_point = setup.instrument.pixel_scale, setup.instrument.zero_point
    read = [f"Pixels are {scale:.4g} arcsec wide, with a zero point of {zero_point:.3f}."]
    return replace(survey, read=read + ([catalogue.describe()] if catalogue else []))


def _open_stamps(
    experiment: Experiment, setup: Setup, catalogue: Catalogue | None, typical: float, threads: int | None
) -> Stamps:
    given = experiment.observed
    assert given.images is not None  # the schema allows no other case
    maps = {kind: getattr(given, kind) for kind in ("mask", *NOISE_MAPS) if getattr(given, kind)}
    camera = Camera(
        pixel_scale=setup.instrument.pixel_scale,
        zero_point=setup.instrument.zero_point,
        stated=experiment.instrument.zero_point is not None,
    )
    inputs = Inputs.find([given.images], catalogue, given.hdu, maps, camera)
    # Asking for a stamp size says that the images are mosaics, however small.
    return open_stamps(
        inputs,
        catalogue,
        given.stamp_size or setup.stamp_size(typical),
        0 if given.stamp_size else MAX_STAMP,
        threads,
    )


def _measure_stamps(
    experiment: Experiment,
    setup: Setup,
    stamps: Stamps,
    listed: NDArray | None,
    typical: float,
    threads: int | None,
) -> Survey:
    """``typical`` stands in for a redshift that is unknown."""
    if len(stamps.ids) > MAX_TARGETS:
        raise InputError(f"there are {len(stamps.ids):,} targets; the limit is {MAX_TARGETS:,}")
    redshifts = np.full(len(stamps.ids), np.nan) if listed is None else listed

    def measure(row: int) -> tuple[NDArray, tuple[int, int]]:
        planes = stamps.read(row)
        if max(planes.image.shape) > MAX_STAMP:
            raise InputError(f"the stamp of {stamps.ids[row]} is over {MAX_STAMP} px wide; cut it down")
        reach = setup.reach(np.nan_to_num(redshifts[row], nan=typical))
        return setup.rule.measure(
            planes.image, reach, mask=planes.mask, sigma=planes.sigma
        ), planes.image.shape

    results = []
    with progress("Measuring the galaxies", len(stamps.ids)) as advance:
        for result in ordered_map(measure, range(len(stamps.ids)), threads, threads=True):
            results.append(result)
            advance(1)
    records, shapes = (
        np.concatenate([record for record, _ in results]),
        np.array([shape for _, shape in results]),
    )
    if stamps.origins is not None:
        mark_repeats(records, stamps.origins, shapes)
    return Survey(
        ids=stamps.ids,
        targets=records,
        redshifts=redshifts,
        shapes=shapes,
        image=lambda row: stamps.read(row).image,
        sky=None
        if setup.function
        else real_sky(experiment.model, stamps, records, setup.instrument.pixel_scale, experiment.seed),
        stamps=stamps,
    )
