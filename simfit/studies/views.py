"""The same galaxies under each condition: degraded, detected afresh and measured."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from simulators.degradation import Degradation, worsened
from simulators.instruments import Instrument
from simulators.population.counts import PIVOT_REDSHIFT
from simulators.presets import PRESETS

from ..errors import InputError
from ..fit.setup import Setup
from ..measuring.measurement import make_measurer
from ..morphology.columns import COLUMNS, ROW
from ..morphology.engine import Planes, empty_rows
from ..morphology.sky import inspect_image
from ..parallel import Workers, ordered_map
from ..progress import progress
from ..survey.blends import WHOLE
from ..survey.detection import Detector
from ..survey.sources import Measurer
from ..survey.targets import NOT_DETECTED, TARGET, TargetRule
from .corrections import FEATURES
from .experiment import Bias, BiasExperiment, Condition
from .galaxies import StudiedGalaxies, mock_galaxies, real_galaxies

_STREAM = 7  # of random numbers, beside those of `Stream`
_CHUNK = 50
_LEAST_SIDE = 40  # px, for there to be sky to measure
_SAME_PLACE = 2.5  # px
_POWERS = {"pix": 1, "pix2": 2}

_RECORD = np.dtype([("row", ROW), ("target", TARGET), ("shape", "i4", 2), ("zoom", "f8")])
"""``row`` is what `simfit measure` gives and ``target`` what a fit sees. ``zoom`` is NaN for a galaxy
that is beyond the condition already."""


@dataclass(frozen=True, kw_only=True)
class View:
    """A `_RECORD` for each galaxy under one condition. ``first`` has those at full depth."""

    name: str
    condition: Condition | None
    setup: Setup
    records: NDArray
    first: NDArray
    redshifts: NDArray
    image: Callable[[int], NDArray]

    @cached_property
    def tried(self) -> NDArray:
        """The galaxies that were measured at full depth, and could be taken to this condition."""
        return np.isfinite(self.records["zoom"]) & np.isfinite(self.first["row"]["flux"])

    @cached_property
    def found(self) -> NDArray:
        """Those of them that were found again, within their first segment's radius of their first place."""
        here, there = _offsets(self.records), _offsets(self.first) / self.records["zoom"][:, None]
        radius = np.maximum(self.first["row"]["size"] / self.records["zoom"], _SAME_PLACE)
        return self.tried & np.isfinite(self.records["row"]["flux"]) & (np.hypot(*(here - there).T) <= radius)

    @property
    def flagged(self) -> NDArray:
        """Those found with a flag that they did not have at full depth."""
        return self.found & (self.records["row"]["flag"] & ~self.first["row"]["flag"] != 0)

    @property
    def magnitudes(self) -> NDArray:
        """At full depth, as they were selected."""
        return self.first["target"]["magnitude"]

    def __getitem__(self, name: str) -> NDArray:
        """A column, NaN for galaxies not found; or ``resolution``, or ``size_arcsec``."""
        instrument = self.setup.instrument
        if name == "resolution":
            return self["r50"] * instrument.pixel_scale / instrument.psf.fwhm
        if name == "size_arcsec":
            return self["size"] * instrument.pixel_scale
        values = self.records["row"][name]
        return np.where(self.found & np.isfinite(values), values, np.nan)

    def before(self, name: str) -> NDArray:
        """A column at full depth, with lengths in this condition's pixels."""
        scaled = self.first["row"][name] / self.records["zoom"] ** _POWERS.get(COLUMNS[name].unit, 0)
        return np.where(self.tried, scaled, np.nan)

    def change(self, name: str) -> NDArray:
        return self[name] - self.before(name)

    @property
    def depth(self) -> float:
        """The 5 sigma magnitude within one FWHM, from the measured noise; NaN if there is none."""
        noise = [self.records["target"][name][self.tried] for name in ("sky_sigma", "sky_correlation")]
        if not (known := np.isfinite(noise).all(axis=0)).any():
            return math.nan
        depth = self.setup.instrument.limiting_magnitude(*(float(np.median(part[known])) for part in noise))
        return depth if math.isfinite(depth) else math.nan


def _offsets(records: NDArray) -> NDArray:
    centroids = np.column_stack([records["row"]["xc_centroid"], records["row"]["yc_centroid"]])
    return centroids - 0.5 * (records["shape"][:, ::-1] - 1)


def instrument_at(condition: Condition, bias: Bias, source: Instrument) -> Instrument:
    magnitudes = condition.shallower_by or 0.0
    if condition.exposure_ks and bias.exposure_ks:
        magnitudes = 1.25 * math.log10(bias.exposure_ks / condition.exposure_ks)
    base = PRESETS[condition.preset] if condition.preset else source
    target = worsened(base, magnitudes=magnitudes, fwhm=condition.fwhm, pixel_scale=condition.pixel_scale)
    return replace(target, depth=condition.pixel_noise) if condition.pixel_noise else target


def _degradation(condition: Condition, bias: Bias, source: Instrument, redshift: float) -> Degradation:
    target = instrument_at(condition, bias, source)
    if not condition.redshift:
        return Degradation(source=source, target=target)
    evolution = 2.5 * bias.luminosity_evolution * math.log10((1 + condition.redshift) / (1 + redshift))
    return Degradation(
        source=source,
        target=target,
        redshifts=(redshift, condition.redshift),
        brightening=evolution - (condition.k_correction or 0.0),
    )


def _setup_at(setup: Setup, bias: Bias, condition: Condition, shrink: float = 1.0) -> Setup:
    """Galaxies are selected once, at full depth, and a pair is the same pair when it is farther away."""
    instrument, mergers = instrument_at(condition, bias, setup.instrument), setup.population.mergers
    if not mergers.physical:
        mergers = replace(
            mergers, separation=(mergers.separation[0] / shrink, mergers.separation[1] / shrink)
        )
    return replace(
        setup,
        instrument=instrument,
        population=replace(setup.population, mergers=mergers),
        rule=TargetRule(zero_point=instrument.zero_point),
    )


def _typical_shrink(condition: Condition, bias: Bias, galaxies: StudiedGalaxies) -> float:
    """The median over some of the galaxies. A condition that none of them can be taken to is refused."""
    if condition.images:
        return 1.0
    shrinks, reasons = [], []
    for row in range(0, len(galaxies.ids), max(len(galaxies.ids) // 200, 1)):
        try:
            shrinks.append(
                _degradation(condition, bias, galaxies.instrument(row), galaxies.redshifts[row]).shrink
            )
        except ValueError as error:
            reasons.append(str(error))
    if not shrinks:
        raise InputError(f"bias.conditions, {condition.label}: {reasons[len(reasons) // 2]}")
    return float(np.median(shrinks))


@dataclass(frozen=True, kw_only=True)
class BiasStudy:
    """Condition 0 is full depth. A galaxy's noise depends on the seed, the condition's place and its row."""

    bias: Bias
    seed: int
    galaxies: StudiedGalaxies
    setups: list[Setup]
    measurer: Measurer

    @classmethod
    def prepare(cls, experiment: BiasExperiment, setup: Setup, workers: Workers) -> Self:
        bias = experiment.bias
        if experiment.observed.mock:
            galaxies = mock_galaxies(experiment, setup, workers)
        else:
            galaxies = real_galaxies(experiment, setup, partial(_setup_at, setup, bias), workers)
        others = [
            _setup_at(setup, bias, one, _typical_shrink(one, bias, galaxies)) for one in bias.conditions
        ]
        measurer = make_measurer(
            [*bias.statistics, *FEATURES, "sky_correlation"],
            Detector(contrast=WHOLE),
            0,
            0,
            1,
            footprint=bias.footprint,
            smoothing=bias.smoothing,
        )
        return cls(
            bias=bias, seed=experiment.seed, galaxies=galaxies, setups=[setup, *others], measurer=measurer
        )

    def views(self, workers: Workers) -> list[View]:
        count, real = len(self.galaxies.ids), self.galaxies.mergers is None
        chunks = [range(i, min(i + _CHUNK, count)) for i in range(0, count, _CHUNK)]
        if real and not isinstance(workers, int):  # open files stay in this process
            workers = None
        parts = []
        with progress("Degrading and measuring", count) as advance:
            self._measure(range(1))  # compiles the kernels once, for every worker to load
            for part in ordered_map(self._measure, chunks, workers, threads=real):
                parts.append(part)
                advance(len(part))
        records = np.concatenate(parts).T
        return [
            View(
                name=condition.label if condition else self.bias.label,
                condition=condition,
                setup=self.setups[index],
                records=records[index],
                first=records[0],
                redshifts=self._redshifts(index),
                image=partial(self._image, index),
            )
            for index, condition in enumerate([None, *self.bias.conditions])
        ]

    def _redshifts(self, index: int) -> NDArray:
        moved = self.bias.conditions[index - 1].redshift if index else None
        return np.full(len(self.galaxies.ids), moved) if moved else self.galaxies.redshifts

    def _image(self, index: int, row: int) -> NDArray:
        return self._see(index, row, self.galaxies.read(row))[0].image

    def _see(self, index: int, row: int, first: Planes) -> tuple[Planes, float]:
        """A galaxy's pixels under a condition, and their width in first pixels; NaN if it cannot be taken there."""
        if not index:
            return first, 1.0
        condition, source = self.bias.conditions[index - 1], self.galaxies.instrument(row)
        binning = self.setups[index].instrument.pixel_scale / source.pixel_scale
        if condition.images:
            return self.galaxies.pairs[condition.label](row), binning
        try:
            degrade = _degradation(condition, self.bias, source, self.galaxies.redshifts[row])
        except ValueError:
            return first, math.nan
        pixels = np.array(first.image, float, order="C")
        if first.mask is not None:
            pixels[first.mask] = np.nan
        if first.sigma is not None:
            pixels[np.isnan(first.sigma)] = np.nan
        pixels, level, _, _ = inspect_image(pixels)
        side = max(round(min(pixels.shape) / binning), _LEAST_SIDE) if degrade.zoom != 1 else 0
        rng = np.random.default_rng([self.seed, _STREAM, index, row])
        return Planes(degrade(pixels - level, rng, side, dither=True)), degrade.zoom

    def _measure(self, rows: range) -> NDArray:
        records = np.zeros((len(rows), len(self.setups)), _RECORD)
        records["row"], records["target"]["outcome"] = empty_rows(1), NOT_DETECTED
        redshifts = [
            np.nan_to_num(self._redshifts(i)[rows], nan=PIVOT_REDSHIFT) for i in range(len(self.setups))
        ]
        for place, row in enumerate(rows):
            first = self.galaxies.read(row)
            for index, setup in enumerate(self.setups):
                planes, zoom = self._see(index, row, first)
                record = records[place, index]
                record["shape"], record["zoom"] = planes.image.shape, zoom
                if math.isfinite(zoom):
                    reach = setup.reach(redshifts[index][place])
                    record["row"] = self.measurer.stack([planes].__getitem__, 1).rows[0]
                    record["target"] = setup.rule.measure(
                        planes.image, reach, mask=planes.mask, sigma=planes.sigma
                    )[0]
        return records
