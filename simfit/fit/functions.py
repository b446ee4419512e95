"""Importing the simulator that an experiment names."""

import hashlib
import inspect
from dataclasses import replace
from pathlib import Path

import numpy as np

from simulators.custom import Function
from simulators.instruments import Instrument
from simulators.samples import FieldSample

from ..errors import InputError
from ..experiment import Experiment, Prior

_PROBES = 20


def _central(prior: Prior) -> float:
    if prior.log_uniform:
        return float(np.sqrt(np.prod(prior.log_uniform)))
    return float(
        np.mean(prior.uniform) if prior.uniform else prior.normal[0] if prior.normal else prior.fixed or 0
    )


def load_function(experiment: Experiment, instrument: Instrument) -> Function | None:
    """The function, tried before any long work. Its file and the trial images identify it in the cache."""
    if not (named := experiment.model.simulator):
        return None
    function = Function(named.name, named.parent)
    try:
        digest = hashlib.sha256(Path(inspect.getfile(function.resolve())).read_bytes())
    except (ImportError, AttributeError, ValueError, TypeError, SyntaxError) as error:
        raise InputError(f"model.simulator: cannot import the function {function.name}: {error}") from error
    theta, errors = {name: _central(prior) for name, prior in experiment.parameters.items()}, []
    noise, rng = float(np.nan_to_num(instrument.pixel_noise, nan=1.0)), np.random.default_rng(0)
    sample = FieldSample(magnitudes=(18, 25), noise=noise, correlation=0.0, shape=(84, 84))
    for _ in range(_PROBES):
        try:
            digest.update(function(theta, sample.draw(rng), instrument, rng).tobytes())
        except Exception as error:
            errors.append(error)
    if len(errors) == _PROBES:
        raise InputError(
            f"model.simulator: {function.name} fails at the priors' centre: {errors[0]!r}"
        ) from errors[0]
    return replace(function, digest=digest.hexdigest())
