"""An experiment's settings as the objects that simulate, measure and sample."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

from simulators.custom import CustomSimulator, Function
from simulators.instruments import Instrument
from simulators.library import Library
from simulators.mocks import Simulator
from simulators.population.counts import PIVOT_REDSHIFT
from simulators.population.laws import MergerLaw
from simulators.population.mergers import Mergers
from simulators.population.model import Population
from simulators.population.parts import Circumstances
from simulators.samples import Sample
from simulators.sky import RealSky

from .. import experiment as schema
from ..config.priors import Prior
from ..errors import InputError
from ..survey.targets import TargetRule
from .functions import load_function
from .instrument import resolve_instrument
from .libraries import load_library

_RESOLVED = 2.5  # FWHM from which a pair can be told from a clumpy galaxy
_WIDEST = 1.5  # arcsec


@dataclass(frozen=True)
class Setup:
    instrument: Instrument
    population: Population
    rule: TargetRule
    library: Library | None
    function: Function | None

    @classmethod
    def from_experiment(cls, experiment: schema.Experiment) -> Self:
        model, instrument, given = (
            experiment.model,
            resolve_instrument(experiment.instrument, experiment.observed),
            experiment.model.mergers,
        )
        closest = round(_RESOLVED * instrument.psf.fwhm, 3)
        mergers = Mergers(
            separation=given.separation_kpc
            or given.separation_arcsec
            or (closest, max(_WIDEST, 2 * closest)),
            physical=bool(given.separation_kpc),
            mass_ratio=given.mass_ratio,
            stages=given.stages,
        )
        population = replace(model.population, mergers=mergers)
        everything = (18.0, 25.0) if experiment.observed.mock else (-math.inf, math.inf)
        rule = TargetRule(
            zero_point=instrument.zero_point, magnitudes=experiment.selection.magnitude or everything
        )
        library = load_library(model.library, instrument.psf.fwhm) if model.library else None
        if library and not library.has_mergers and given.stages != ("pair",):
            raise InputError("model.mergers.stages: a library without mergers can only be made into pairs")
        setup = cls(instrument, population, rule, library, load_function(experiment, instrument))
        if not setup.function:
            setup.implied(experiment.parameters)  # refuses a useless prior before any work
        return setup

    def with_law(self, law: MergerLaw) -> Self:
        return replace(self, population=replace(self.population, law=law))

    def simulator(self, sample: Sample, sky: RealSky | None = None) -> Simulator:
        if self.function:
            return CustomSimulator(
                instrument=self.instrument, population=self.population, sample=sample, function=self.function
            )
        return Simulator(
            instrument=self.instrument,
            population=self.population,
            sample=sample,
            sky=sky,
            library=self.library,
        )

    def implied(
        self, priors: Mapping[str, Prior], *, real_sky: bool = False, one_redshift: bool = False
    ) -> dict[str, float]:
        """The parameters that a fit cannot speak of, at values that do no harm.

        A prior on one is refused, unless it fixes that value or the usual one, which asks for nothing.
        """
        unused = self.population.unused(Circumstances(self.library, real_sky, one_redshift))
        for name, (value, reason) in unused.items():
            if name in priors and priors[name].fixed not in (value, self.population.usual[name]):
                raise InputError(f"parameters.{name} cannot be used here, since {reason}; remove it")
        return {name: value for name, (value, _) in unused.items()}

    def reach(self, redshift: float) -> float:
        """Pixels from a primary within which other galaxies belong to its target."""
        return self.population.reach(self.instrument.psf.fwhm, redshift) / self.instrument.pixel_scale

    def stamp_size(self, redshift: float = PIVOT_REDSHIFT) -> int:
        """A side in pixels that holds the widest pair with sky around it."""
        return min(max(84, 2 * math.ceil(1.5 * self.reach(redshift))), schema.MAX_STAMP)

    def check_stamp(self, side: int, redshift: float = PIVOT_REDSHIFT) -> None:
        """Refuse stamps too small to show the pairs that count as mergers."""
        widest, half = self.population.mergers.arcsec(redshift)[1], 0.5 * side * self.instrument.pixel_scale
        if widest > 1.25 * half:
            raise InputError(
                f"model.mergers: the separation reaches {widest:.3g} arcsec, but stamps of {side} px reach only "
                f"{half:.2f} arcsec from their centre; narrow the range or use larger stamps"
            )
