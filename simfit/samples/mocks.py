"""Rendering and measuring mocks in chunks, over the workers and through the cache."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import cached_property, lru_cache
from itertools import batched, chain, pairwise
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulators.mocks import Mock, Truth
from simulators.population.latents import Chooser, Samplers

from ..io.cache import fingerprint, load_array, store_array
from ..morphology.engine import Planes
from ..parallel import Workers, completed
from ..progress import progress
from ..survey.headers import Calibration
from ..survey.targets import FAILED, TARGET, USED
from .forward import ForwardModel
from .galaxies import Galaxies, places
from .stamps import Stamps

CHUNK = 250  # mocks: about a second of work, which is all that a stop loses
_TOGETHER = 16  # mocks drawn before any is measured, so that each step's code stays in the processor's cache
_LONGEST_ERROR = 1000  # bytes; every record of a chunk takes the room of its longest
_ERRORS_SHOWN = 3
TRUTH = np.dtype(
    [(name, {bool: "?", int: "i4", float: "f8"}[kind]) for name, kind in Truth.__annotations__.items()]
)


class Stream(IntEnum):
    """Each use of mocks has random numbers of its own. Uses with many batches count up from their entry."""

    SURVEY = 0
    SAMPLER = 1
    CHECKS = 2
    MODELS = 3
    DEGRADING = 7
    PILOT = 10
    TRAINING = 30
    BANK = 50
    CALIBRATION = 1000
    DIRECT = 2**32

    def rng(self, seed: int) -> np.random.Generator:
        return np.random.default_rng([seed, int(self)])


@lru_cache(maxsize=2)
def _samplers(key: str) -> Samplers:
    """Those that this process has built for a batch, which outlast its chunks."""
    return {}


@dataclass(frozen=True, kw_only=True)
class Batch:
    """Mocks at one set of parameters. Mock ``i`` depends on the seed, the stream and ``i`` alone."""

    model: ForwardModel
    theta: dict[str, float]
    seed: int
    stream: int
    size: int

    @cached_property
    def key(self) -> str:
        return fingerprint(replace(self, size=0))

    def mocks(self, indices: Sequence[int] | NDArray) -> Iterator[Mock]:
        choose = Chooser(self.model.population.latents, self.theta, _samplers(self.key))
        for index in indices:
            rng = np.random.default_rng([self.seed, int(self.stream), int(index)])
            yield self.model.simulator.mock(choose, rng)

    def galaxies(self, records: NDArray) -> Galaxies:
        """The mocks that have these records. Their pixels are drawn again when they are wanted."""
        camera = self.model.instrument
        header = Calibration(
            pixel_scale=camera.pixel_scale, zero_point=camera.zero_point, fwhm=camera.psf.fwhm
        )
        return Galaxies(
            name="the mock survey",
            ids=places(len(records)),
            stamps=Stamps(
                lambda index: Planes(next(self.mocks([index])).image), records["index"], lambda _: header
            ),
            targets=records["target"],
            redshifts=records["truth"]["redshift"],
            truth=records["truth"],
            theta=self.theta,
        )

    def measure(self, indices: range) -> NDArray:
        """A record for each mock: its ``index``, ``target`` (as measured), ``truth`` and ``latents``.

        It also has any ``error`` of a user's simulator, so that this outlasts workers and the cache.
        """
        rows, failed = [], np.zeros(1, TARGET)
        failed["outcome"] = FAILED
        mocks = chain.from_iterable(batched(self.mocks(indices), _TOGETHER, strict=False))
        for index, mock in zip(indices, mocks, strict=True):
            target = failed if mock.error else self.model.measure(Planes(mock.image), mock.truth.redshift)
            error = mock.error.encode(errors="replace")[:_LONGEST_ERROR]
            rows.append((index, target[0], tuple(mock.truth), mock.latents, error))
        fields = [
            ("index", "i4"),
            ("target", TARGET),
            ("truth", TRUTH),
            ("latents", "f4", mock.latents.shape),
        ]
        return np.array(rows, [*fields, ("error", np.array([row[-1] for row in rows]).dtype)])


class Failures:
    """Counts the mocks that a user's simulator failed to make, by their error."""

    def __init__(self) -> None:
        self.tried, self._errors = 0, Counter[str]()

    def add(self, parts: Iterable[NDArray]) -> None:
        """Each part has the records of all its mocks, selected or not."""
        for records in parts:
            self.tried += len(records)
            self._errors.update(error.decode(errors="ignore") for error in records["error"] if error)

    def summary(self) -> dict[str, Any]:
        """The number of failures, and how often the commonest errors came."""
        return {"failed_mocks": self._errors.total(), "errors": dict(self._errors.most_common(_ERRORS_SHOWN))}

    def __bool__(self) -> bool:
        return bool(self._errors)

    def __str__(self) -> str:
        errors = "; ".join(self.summary()["errors"])
        return f"model.simulator failed or gave NaN on {self._errors.total():,} of {self.tried:,} mocks ({errors})"


def selected(records: NDArray) -> NDArray:
    return records[records["target"]["outcome"] == USED]


def _measure_chunk(task: tuple[Batch, range]) -> NDArray:
    return task[0].measure(task[1])


def measure_batches(
    batches: Sequence[Batch], workers: Workers, description: str | None, *, everything: bool = False
) -> list[NDArray]:
    """Each batch's records: those that pass the selection, or ``everything``.

    Chunks are cached as they finish, so a run that is stopped resumes.
    """

    def wanted(chunk: NDArray) -> NDArray:
        return chunk if everything else selected(chunk)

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
