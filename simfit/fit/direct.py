"""Direct mode: a survey is rendered afresh for each set of parameters."""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..config.priors import Parameters
from ..parallel import Workers
from ..survey.targets import USED
from .comparison import Comparison
from .mocks import Batch, Stream, measure_batches


def render_surveys(
    batch: Batch, parameters: Parameters, theta: NDArray, workers: Workers, rng: np.random.Generator
) -> list[NDArray]:
    """The records of mocks like ``batch``'s at each row of ``theta``, those not selected included."""
    batches = [
        replace(
            batch,
            theta={name: float(value) for name, value in parameters.named(row).items()},
            stream=int(Stream.DIRECT + rng.integers(2**40)),
        )
        for row in theta
    ]
    return measure_batches(batches, workers, None, everything=True)


class DirectProblem:
    """A `Comparison` for ABC whose surveys owe nothing to the bank, which only chooses the summaries."""

    def __init__(self, comparison: Comparison, workers: Workers) -> None:
        self._comparison, self._workers = comparison, workers
        self.observed, self.distance = comparison.observed, comparison.distance
        self.regressors, self.summariser = comparison.regressors, comparison.summariser

    def simulate(self, theta: NDArray, rng: np.random.Generator) -> NDArray:
        comparison, space, mocks = self._comparison, self._comparison.space, self._comparison.mocks
        simulator = replace(mocks.batches[0].simulator, population=mocks.population)
        size = math.ceil(len(comparison.targets) / mocks.selected_share)
        batch = replace(mocks.batches[0], simulator=simulator, size=size)
        counts = []
        for records in render_surveys(batch, comparison.parameters, theta, self._workers, rng):
            records = records[records["target"]["outcome"] == USED]
            cells = space.cells(records["target"], records["truth"]["redshift"])
            weights = mocks.magnitude_weights(records["target"]["magnitude"])
            counts.append(np.bincount(cells, weights, np.prod(space.shape)))
        return space.kde.smooth(np.reshape(counts, (-1, *space.shape)))
