"""Importing the simulator that an experiment names."""

import hashlib
from dataclasses import replace

import numpy as np

from simulators.custom import IMPORTED, Function, one_line
from simulators.instruments import Instrument
from simulators.samples import FieldSample

from ..config.experiment import Experiment
from ..config.imports import fresh_function
from ..config.priors import Prior
from ..errors import InputError

_PROBES = 20
_MOST_TRIALS = 4  # each may bring to light modules on a path that the last one added


def _central(prior: Prior) -> float:
    return float(np.sqrt(np.prod(prior.span)) if prior.log_uniform else np.mean(prior.span))


def load_function(experiment: Experiment, instrument: Instrument) -> Function:
    """The function, tried before any long work. What it imports and its trial images identify it in the cache."""
    named = experiment.model.simulator
    assert named is not None
    IMPORTED.forget()
    following, known = fresh_function(named.name, named.parent)
    for _ in range(_MOST_TRIALS):
        function = following
        try:
            images, refusal = _trial(function, experiment, instrument), None
        except InputError as error:
            images, refusal = b"", error
        # Code that extends sys.path shows what it imports only once it has run.
        following, known = fresh_function(named.name, named.parent)
        if known.own.keys() <= set(function.modules):
            break
    if refusal:
        raise refusal
    return replace(function, digest=hashlib.sha256(known.fingerprint() + images).hexdigest())


def _trial(function: Function, experiment: Experiment, instrument: Instrument) -> bytes:
    """The pixels of a few images at the priors' centre."""
    try:
        function.resolve()
    except (Exception, SystemExit) as error:
        raise InputError(
            f"model.simulator: cannot import the function {function.name}: {one_line(error)}"
        ) from error
    theta = {name: _central(prior) for name, prior in experiment.parameters.items()}
    noise, rng = float(np.nan_to_num(instrument.pixel_noise, nan=1.0)), np.random.default_rng(0)
    sample = FieldSample(magnitudes=(18, 25), noise=noise, correlation=0.0, shape=(84, 84))
    images, errors = [], []
    for _ in range(_PROBES):
        try:
            images.append(function(theta, sample.draw(rng), instrument, rng).tobytes())
        except (Exception, SystemExit) as error:
            errors.append(error)
    if not images:
        raise InputError(
            f"model.simulator: {function.name} fails at the priors' centre: {one_line(errors[0])}"
        ) from errors[0]
    return b"".join(images)
