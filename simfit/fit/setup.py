"""An experiment's settings as the objects that simulate, measure and sample."""

import math
from dataclasses import dataclass, replace
from typing import Any, Self

from numpy.typing import NDArray
from scipy import stats

from simulators.instruments import PRESETS, AnalyticPSF, Depth, ImagePSF, Instrument
from simulators.parameters import PARAMETERS
from simulators.population import Mergers, Population

from .. import experiment as schema
from ..errors import InputError
from ..inference.priors import Priors
from ..survey.images import open_image
from ..survey.targets import TargetRule

_RESOLVED = 2.5  # FWHM from which a pair can be told from a clumpy galaxy
_WIDEST = 1.5  # arcsec
USUAL = {name: parameter.default for name, parameter in PARAMETERS.items()}


@dataclass(frozen=True)
class Parameters:
    """The free parameters' priors, and the values of the rest."""

    priors: Priors
    fixed: dict[str, float]

    @classmethod
    def from_priors(cls, given: dict[str, schema.Prior], implied: dict[str, float]) -> Self:
        """``implied`` fixes the parameters that the data or the model leave no room for."""
        fixed = {name: prior.fixed for name, prior in given.items() if prior.fixed is not None}
        fixed = {**implied, **fixed}
        free = {name: _distribution(name, given.get(name)) for name in PARAMETERS if name not in fixed}
        if not free:
            raise InputError("parameters: every one is fixed, so there is nothing to fit")
        return cls(Priors(free), fixed)

    def named(self, theta: NDArray) -> dict[str, Any]:
        """Every parameter by name, from free values of shape (parameters,) or (k, parameters)."""
        return {**self.fixed, **dict(zip(self.priors.names, theta.T, strict=True))}


def _distribution(name: str, prior: schema.Prior | None) -> Any:
    if prior and prior.log_uniform:
        return stats.loguniform(*prior.log_uniform)
    if prior and prior.normal:
        mean, sigma = prior.normal
        return stats.truncnorm(*((limit - mean) / sigma for limit in PARAMETERS[name].limits), mean, sigma)
    low, high = prior.uniform if prior and prior.uniform else PARAMETERS[name].prior
    return stats.uniform(low, high - low)


@dataclass(frozen=True)
class Setup:
    instrument: Instrument
    population: Population
    rule: TargetRule

    @classmethod
    def from_experiment(cls, experiment: schema.Experiment) -> Self:
        instrument, given = _instrument(experiment.instrument), experiment.model.mergers
        closest = round(_RESOLVED * instrument.psf.fwhm, 3)
        separation = given.separation_arcsec or (closest, max(_WIDEST, 2 * closest))
        mergers = Mergers(separation=separation, mass_ratio=given.mass_ratio)
        population = Population(mergers=mergers, neighbours=experiment.model.neighbours)
        everything = (18.0, 25.0) if experiment.observed.mock else (-math.inf, math.inf)
        rule = TargetRule(
            radius=population.reach(instrument.psf.fwhm) / instrument.pixel_scale,
            zero_point=instrument.zero_point,
            magnitudes=experiment.selection.magnitude or everything,
        )
        return cls(instrument, population, rule)

    @property
    def stamp_size(self) -> int:
        """A side in pixels that holds the widest pair with sky around it."""
        return min(max(84, 2 * math.ceil(1.5 * self.rule.radius)), schema.MAX_STAMP)

    def check_stamp(self, side: int) -> None:
        """Refuse stamps too small to show the pairs that count as mergers."""
        widest, half = self.population.mergers.separation[1], 0.5 * side * self.instrument.pixel_scale
        if widest > 1.25 * half:
            raise InputError(
                f"model.mergers.separation_arcsec reaches {widest:g} arcsec, but stamps of {side} px reach only "
                f"{half:.2f} arcsec from their centre; narrow the range or use larger stamps"
            )


def _instrument(given: schema.Instrument) -> Instrument:
    fields = given.model_dump(
        include={"pixel_scale", "zero_point", "noise_correlation", "gain"}, exclude_none=True
    )
    preset = PRESETS[given.preset] if given.preset else None
    if given.depth:
        fields["depth"] = Depth(
            magnitude=given.depth.magnitude, radius=given.depth.radius_arcsec, sigma=given.depth.sigma
        )
    elif given.pixel_noise is not None:
        fields["depth"] = given.pixel_noise
    if given.psf:
        image = open_image(given.psf)
        scale = given.psf_pixel_scale or image.pixel_scale or given.pixel_scale or preset.pixel_scale  # type: ignore[union-attr]
        try:
            fields["psf"] = ImagePSF(image.data, scale)
        except ValueError as error:
            raise InputError(f"instrument.psf: {given.psf}: {error}") from error
    else:
        fields["psf"] = AnalyticPSF(fwhm=given.fwhm or preset.psf.fwhm, model=given.psf_model)  # type: ignore[union-attr, arg-type]
    return replace(preset, **fields) if preset else Instrument(**{"depth": math.nan, **fields})
