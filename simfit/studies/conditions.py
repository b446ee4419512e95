"""What a bias study's condition does to an instrument, an image and a model."""

import math
from dataclasses import replace

from simulators.degradation import Degradation, worsened
from simulators.instruments import Instrument
from simulators.presets import PRESETS

from ..samples.forward import ForwardModel
from ..survey.targets import TargetRule
from .experiment import Bias, Condition


def instrument_at(condition: Condition, bias: Bias, source: Instrument) -> Instrument:
    magnitudes = condition.shallower_by or 0.0
    if condition.exposure_ks and bias.exposure_ks:
        magnitudes = 1.25 * math.log10(bias.exposure_ks / condition.exposure_ks)
    base = PRESETS[condition.preset] if condition.preset else source
    target = worsened(base, magnitudes=magnitudes, fwhm=condition.fwhm, pixel_scale=condition.pixel_scale)
    return replace(target, depth=condition.pixel_noise) if condition.pixel_noise else target


def degradation(condition: Condition, bias: Bias, source: Instrument, redshift: float) -> Degradation:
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


def model_at(condition: Condition, bias: Bias, model: ForwardModel, shrink: float) -> ForwardModel:
    """Galaxies are selected once, at full depth, and a pair is the same pair when it is ``shrink`` times smaller."""
    instrument, mergers = instrument_at(condition, bias, model.instrument), model.population.mergers
    if not mergers.physical:
        mergers = replace(
            mergers, separation=(mergers.separation[0] / shrink, mergers.separation[1] / shrink)
        )
    seen = model.simulating(instrument=instrument, population=replace(model.population, mergers=mergers))
    return replace(seen, rule=TargetRule(zero_point=instrument.zero_point))
