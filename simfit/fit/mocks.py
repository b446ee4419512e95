"""Rendering and measuring mocks in chunks, over the workers and through the cache."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from simulators.choosing import Chooser
from simulators.mocks import Mock, Simulator, Truth

from ..cache import fingerprint, load_array, store_array
from ..parallel import Workers, completed
from ..progress import progress
from ..survey.targets import FAILED, TARGET, USED, TargetRule

CHUNK = 250
TRUTH = np.dtype(
    [(name, {bool: "?", int: "i4", float: "f8"}[kind]) for name, kind in Truth.__annotations__.items()]
)


class Stream(IntEnum):
    """Each use of mocks has random numbers of its own. Uses with many batches count up from their entry."""

    SURVEY = 0
    SAMPLER = 1
    CHECKS = 2
    MODELS = 3
    PILOT = 10
    TRAINING = 30
    BANK = 50
    CALIBRATION = 1000
    DIRECT = 2**32

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, int(self)])


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Mocks at one set of parameters. Mock ``i`` depends on the seed, the stream and ``i`` alone."""

    simulator: Simulator
    rule: TargetRule
    theta: dict[str, float]
    seed: int
    stream: int
    size: int

    @cached_property
    def key(self) -> str:
        return fingerprint(replace(self, size=0))

    def mocks(self, indices: Sequence[int] | NDArray) -> Iterator[Mock]:
        choose = Chooser(self.simulator.population, self.theta)
        for index in indices:
            yield self.simulator.mock(
                choose, np.random.default_rng([self.seed, int(self.stream), int(index)])
            )

    def measure(self, indices: range) -> NDArray:
        """A record for each mock: its ``index``, ``target`` (as measured), ``truth``, ``choices`` and ``shape``."""
        choices = len(self.simulator.population.choices), 2
        records = np.zeros(
            len(indices),
            [
                ("index", "i4"),
                ("target", TARGET),
                ("truth", TRUTH),
                ("choices", "i2", choices),
                ("shape", "i2", 2),
            ],
        )
        for row, (index, mock) in enumerate(zip(indices, self.mocks(indices), strict=True)):
            target = np.zeros(1, TARGET)
            target["outcome"] = FAILED
            if mock.image.size:
                reach = self.simulator.reach(mock.truth.redshift) / self.simulator.instrument.pixel_scale
                target = self.rule.measure(mock.image, reach)
            records[row] = index, target[0], tuple(mock.truth), mock.choices, mock.image.shape
        return records


def _measure_chunk(task: tuple[Batch, range]) -> NDArray:
    return task[0].measure(task[1])


def measure_batches(
    batches: Sequence[Batch], workers: Workers, description: str | None, *, everything: bool = False
) -> list[NDArray]:
    """Each batch's records: those that pass the selection, or ``everything``.

    Chunks are cached as they finish, so a run that is stopped resumes.
    """

    def wanted(chunk: NDArray) -> NDArray:
        return chunk if everything else chunk[chunk["target"]["outcome"] == USED]

    tasks = [
        {
            f"{batch.key}/{start}-{stop}": (batch, range(start, stop))
            for start, stop in pairwise([*range(0, batch.size, CHUNK), batch.size])
        }
        for batch in batches
    ]
    chunks = {name: wanted(chunk) for its in tasks for name in its if (chunk := load_array(name)) is not None}
    if to_do := {name: task for its in tasks for name, task in its.items() if name not in chunks}:
        names = list(to_do)
        with progress(description, sum(len(indices) for _, indices in to_do.values())) as advance:
            batches[0].measure(range(1))  # compiles the kernels once, for every worker to load
            for index, chunk in completed(_measure_chunk, to_do.values(), workers):
                store_array(names[index], chunk)
                chunks[names[index]] = wanted(chunk)
                advance(len(chunk))
    return [np.concatenate([chunks[name] for name in its]) for its in tasks]
