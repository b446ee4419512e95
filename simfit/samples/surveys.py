"""Mock surveys: as many mocks as it takes for a given number to pass the selection."""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..config.experiment import Experiment
from ..errors import InputError
from ..parallel import Workers
from .forward import ForwardModel, stamp_side
from .galaxies import Galaxies
from .mocks import CHUNK, Batch, Failures, Stream, measure_batches, selected

_FIRST_GUESS, _SPARE = 0.95, 1.02  # the share that is selected, and a margin that usually saves another try
_LEAST_SELECTED = 0.03  # below it the selection is surely a mistake, and would take hours to fill


def survey_batch(experiment: Experiment, model: ForwardModel, like: Galaxies | None = None) -> Batch:
    """The mocks of the experiment's mock survey; or if it has none, of a survey ``like`` its own."""
    if mock := experiment.observed.mock:
        if math.isnan(model.instrument.pixel_noise):
            raise InputError("instrument: a mock survey needs a 'preset', a 'depth' or a 'pixel_noise'")
        model.check_stamp(experiment.observed.stamp_size or stamp_side(model.population, model.instrument))
        size = mock.n
    elif like:
        model, size = model.like(like), int(like.used.sum())
    return Batch(
        model=model, theta=experiment.true_parameters, seed=experiment.seed, stream=Stream.SURVEY, size=size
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
    wanted = np.array([batch.size for batch in batches])
    failures = Failures() if failures is None else failures
    shares = np.full(len(batches), _FIRST_GUESS)
    while True:
        sizes = CHUNK * np.ceil(_SPARE * wanted / shares / CHUNK).astype(int)
        larger = [replace(batch, size=int(size)) for batch, size in zip(batches, sizes, strict=True)]
        parts = list(map(selected, tried := measure_batches(larger, workers, description, everything=True)))
        short = (found := np.array(list(map(len, parts)))) < wanted
        shares[short] = (found / sizes)[short]
        if not short.any() or shares.min() < _LEAST_SELECTED:
            break
    failures.add(tried)
    if short.any():
        advice = failures or "check selection.magnitude against the depth"
        raise InputError(f"only {shares.min():.1%} of mocks are detected and selected; {advice}")
    return [part[:size] for part, size in zip(parts, wanted, strict=True)]
