"""The forward model of an experiment: from parameters to measured targets."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray

from simulators.custom import CustomSimulator
from simulators.instruments import Instrument
from simulators.mocks import Simulator
from simulators.population.counts import PIVOT_REDSHIFT
from simulators.population.laws import MergerLaw
from simulators.population.mergers import Mergers
from simulators.population.model import Population
from simulators.population.parts import Circumstances
from simulators.samples import FieldSample

from ..config.experiment import MAX_STAMP, Experiment
from ..config.priors import implied_values
from ..errors import InputError
from ..morphology.engine import Planes
from ..survey.targets import TargetRule
from .functions import load_function
from .galaxies import Galaxies
from .instrument import resolve_instrument
from .libraries import load_library

_RESOLVED = 2.5  # FWHM from which a pair can be told from a clumpy galaxy
_WIDEST = 1.5  # arcsec
_MOCK_MAGNITUDES = 18.0, 25.0
_SCATTERED_IN = 0.5, 0.25  # mag beyond the bright and the faint limit, from which noise brings galaxies in
_LEAST_SIDE = 84  # px, as in Freeman et al. (2013)
_SKY_AROUND = 1.5  # times a target's reach, for there to be sky to measure
_IN_CORNERS = 1.25  # times a stamp's half side, up to which most pairs are still on it


@dataclass(frozen=True)
class ForwardModel:
    """A simulator of stamps, and the rule that takes a stamp to a target, whether it is mock or real."""

    simulator: Simulator
    rule: TargetRule

    @classmethod
    def from_experiment(cls, experiment: Experiment) -> Self:
        """Its mocks follow the field counts at the instrument's depth, until it is made `like` a sample."""
        model, observed = experiment.model, experiment.observed
        instrument, given = resolve_instrument(experiment.instrument, observed), model.mergers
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
        bright, faint = experiment.selection.magnitude or (
            _MOCK_MAGNITUDES if observed.mock else (-math.inf, math.inf)
        )
        side = observed.stamp_size or stamp_side(population, instrument)
        field = FieldSample(
            magnitudes=(bright - _SCATTERED_IN[0], faint + _SCATTERED_IN[1]),
            noise=instrument.pixel_noise,
            correlation=instrument.noise_correlation,
            shape=(side, side),
            redshift=experiment.mock_redshift,
        )
        library = load_library(model.library, instrument.psf.fwhm) if model.library else None
        if library and not library.has_mergers and given.stages != ("pair",):
            raise InputError("model.mergers.stages: a library without mergers can only be made into pairs")
        simulator = Simulator(instrument=instrument, population=population, sample=field, library=library)
        if model.simulator:
            simulator = CustomSimulator(**vars(simulator), function=load_function(experiment, instrument))
        else:  # refuses a useless prior before any work
            implied_values(population, experiment.parameters, Circumstances(library))
        return cls(simulator, TargetRule(zero_point=instrument.zero_point, magnitudes=(bright, faint)))

    @property
    def instrument(self) -> Instrument:
        return self.simulator.instrument

    @property
    def population(self) -> Population:
        return self.simulator.population

    def simulating(self, **changes: Any) -> Self:
        """A copy with other fields in its `Simulator`."""
        return replace(self, simulator=replace(self.simulator, **changes))

    def with_law(self, law: MergerLaw) -> Self:
        return self.simulating(population=replace(self.population, law=law))

    def like(self, galaxies: Galaxies) -> Self:
        """A copy whose mocks are seen under these galaxies' conditions, and measured as they were."""
        model = self.simulating(sample=galaxies.conditions(), sky=galaxies.sky)
        return replace(model, rule=replace(self.rule, measurement=galaxies.measurement))

    def measure(self, stamp: Planes, redshift: float) -> NDArray:
        """One `TARGET` record, as an array of length 1."""
        reach = self.simulator.reach(redshift) / self.instrument.pixel_scale
        return self.rule.measure(stamp.image, reach, mask=stamp.mask, sigma=stamp.sigma)

    def check_stamp(self, side: int, redshift: float = PIVOT_REDSHIFT) -> None:
        """Refuse stamps too small to show the pairs that count as mergers."""
        widest, half = self.population.mergers.arcsec(redshift)[1], 0.5 * side * self.instrument.pixel_scale
        if widest > _IN_CORNERS * half:
            raise InputError(
                f"model.mergers: the separation reaches {widest:.3g} arcsec, but stamps of {side} px reach only "
                f"{half:.2f} arcsec from their centre; narrow the range or use larger stamps"
            )


def stamp_side(population: Population, instrument: Instrument, redshift: float = PIVOT_REDSHIFT) -> int:
    """Pixels that hold the widest pair with sky around it."""
    reach = population.reach(instrument.psf.fwhm, redshift) / instrument.pixel_scale
    return min(max(_LEAST_SIDE, 2 * math.ceil(_SKY_AROUND * reach)), MAX_STAMP)
