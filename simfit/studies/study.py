"""Degrading a bias study's galaxies, and measuring them again under each condition."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import NDArray

from simulators.instruments import Instrument
from simulators.population.counts import PIVOT_REDSHIFT

from ..errors import InputError
from ..measuring.measurement import make_measurer
from ..morphology.engine import Planes, empty_rows
from ..morphology.sky import inspect_image
from ..parallel import Workers, ordered_map, threads_of
from ..progress import counted
from ..samples.forward import ForwardModel
from ..samples.galaxies import CORRELATIONS, Galaxies
from ..samples.mocks import Stream
from ..samples.observed import observe
from ..samples.stamps import Stamps
from ..survey.blends import WHOLE
from ..survey.detection import Detector
from ..survey.sources import Measurer
from ..survey.targets import NOT_DETECTED
from .conditions import degradation, instrument_at, model_at
from .corrections import FEATURES
from .counterparts import counterparts
from .experiment import Bias, BiasExperiment, Condition
from .views import RECORD, View

_CHUNK = 50
_LEAST_SIDE = 40  # px, for there to be sky to measure
_TRIED = 200  # galaxies that show what a condition typically does


@dataclass(frozen=True, kw_only=True)
class BiasStudy:
    """Condition 0 is full depth. A galaxy's noise depends on the seed, the condition's place and its row.

    Attributes
    ----------
    galaxies, start
        Those that were selected; or for a worker, some of them from the row ``start``.
    models
        One for each condition.
    shallow
        Their pixels under each condition that has images of its own, by its place.
    """

    bias: Bias
    seed: int
    galaxies: Galaxies
    models: list[ForwardModel]
    shallow: dict[int, Stamps]
    measurer: Measurer
    start: int = 0

    @classmethod
    def prepare(cls, experiment: BiasExperiment, model: ForwardModel, workers: Workers) -> Self:
        bias, given, first = experiment.bias, experiment.observed, model.instrument
        galaxies = observe(
            experiment if given.mock else experiment.without_evolution(), model, workers, fewest=1
        )
        if bias.redshift:
            galaxies = replace(galaxies, redshifts=np.full(len(galaxies), bias.redshift))
        if not galaxies.has_redshifts and any(condition.redshift for condition in bias.conditions):
            raise InputError("to move galaxies, give a catalogue with a 'redshift' column, or bias.redshift")
        shallow = {
            index: counterparts(given, galaxies, one, first, instrument_at(one, bias, first))
            for index, one in enumerate(bias.conditions, 1)
            if one.images
        }
        names = [*bias.statistics, *FEATURES, "sky_correlation"]
        way = bias.model_dump(include={"footprint", "smoothing"})
        measurer = make_measurer(names, Detector(contrast=WHOLE), 0, 0, 1, **way)
        study = cls(
            bias=bias,
            seed=experiment.seed,
            galaxies=galaxies,
            models=[model],
            shallow=shallow,
            measurer=measurer,
        )
        study = study._take(np.flatnonzero(galaxies.used), 0)
        others = [model_at(one, bias, model, study._typical_shrink(one)) for one in bias.conditions]
        return replace(study, models=[model, *others])

    def _take(self, rows: NDArray, start: int) -> Self:
        shallow = {index: stamps.take(rows) for index, stamps in self.shallow.items()}
        return replace(self, galaxies=self.galaxies.take(rows), shallow=shallow, start=start)

    def _instrument(self, row: int) -> Instrument:
        """At full depth, with a real galaxy's own noise."""
        if self.galaxies.truth is not None:
            return self.models[0].instrument
        noise, rho = np.nan_to_num(
            self.galaxies.targets[["sky_sigma", "sky_correlation"]][row].tolist()
        ).tolist()
        return replace(
            self.models[0].instrument,
            depth=noise,
            noise_correlation=round(float(np.clip(rho, *CORRELATIONS)), 2),
        )

    def _typical_shrink(self, condition: Condition) -> float:
        """The median over some of the galaxies. A condition that none of them can be taken to is refused."""
        if condition.images:
            return 1.0
        shrinks, reasons, redshifts = [], [], self.galaxies.redshifts
        for row in range(0, len(redshifts), max(len(redshifts) // _TRIED, 1)):
            try:
                shrinks.append(
                    degradation(condition, self.bias, self._instrument(row), redshifts[row]).shrink
                )
            except ValueError as error:
                reasons.append(str(error))
        if not shrinks:
            raise InputError(f"bias.conditions, {condition.label}: {reasons[len(reasons) // 2]}")
        return float(np.median(shrinks))

    def views(self, workers: Workers) -> list[View]:
        rows, real = np.arange(len(self.galaxies)), self.galaxies.truth is None
        self._take(rows[:1], 0)._measure()  # compiles the kernels once, for every worker to load
        parts = (self._take(rows[i : i + _CHUNK], i) for i in range(0, len(rows), _CHUNK))
        found = ordered_map(BiasStudy._measure, parts, threads_of(workers) if real else workers, threads=real)
        records = np.concatenate(list(counted(found, "Degrading and measuring", len(rows)))).T
        return [
            View(
                name=condition.label if condition else self.bias.label,
                condition=condition,
                model=self.models[index],
                galaxies=replace(
                    self.galaxies,
                    stamps=Stamps(partial(self._stamp, index), rows),
                    targets=records[index]["target"],
                    redshifts=self._redshifts(index),
                ),
                records=records[index],
                first=records[0],
            )
            for index, condition in enumerate([None, *self.bias.conditions])
        ]

    def _redshifts(self, index: int) -> NDArray:
        moved = self.bias.conditions[index - 1].redshift if index else None
        return np.full(len(self.galaxies), moved) if moved else self.galaxies.redshifts

    def _stamp(self, index: int, row: int) -> Planes:
        return self._see(index, row, self.galaxies.pixels[row])[0]

    def _see(self, index: int, row: int, first: Planes) -> tuple[Planes, float]:
        """A galaxy's pixels under a condition, and their width in first pixels; NaN if it cannot be taken there."""
        if not index:
            return first, 1.0
        condition, source = self.bias.conditions[index - 1], self._instrument(row)
        binning = self.models[index].instrument.pixel_scale / source.pixel_scale
        if condition.images:
            return self.shallow[index][row], binning
        try:
            degrade = degradation(condition, self.bias, source, self.galaxies.redshifts[row])
        except ValueError:
            return first, math.nan
        pixels = np.array(first.image, float, order="C")
        if first.mask is not None:
            pixels[first.mask] = np.nan
        if first.sigma is not None:
            pixels[np.isnan(first.sigma)] = np.nan
        pixels, level, _, _ = inspect_image(pixels)
        side = max(round(min(pixels.shape) / binning), _LEAST_SIDE) if degrade.zoom != 1 else 0
        rng = np.random.default_rng([self.seed, Stream.DEGRADING, index, self.start + row])
        return Planes(degrade(pixels - level, rng, side, dither=True)), degrade.zoom

    def _measure(self) -> NDArray:
        records = np.zeros((len(self.galaxies), len(self.models)), RECORD)
        records["row"], records["target"]["outcome"] = empty_rows(1), NOT_DETECTED
        redshifts = [np.nan_to_num(self._redshifts(i), nan=PIVOT_REDSHIFT) for i in range(len(self.models))]
        for row, its in enumerate(records):
            first = self.galaxies.pixels[row]
            for index, (model, record) in enumerate(zip(self.models, its, strict=True)):
                planes, record["zoom"] = self._see(index, row, first)
                if math.isfinite(record["zoom"]):
                    record["row"] = self.measurer.stack([planes].__getitem__, 1).rows[0]
                    record["target"] = model.measure(planes, redshifts[index][row])[0]
        return records
