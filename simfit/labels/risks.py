"""What repeated draws of the votes say about the number of annotators."""

from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from sklearn.isotonic import isotonic_regression

from ..inference.posterior import Estimate
from ..learning.scores import Spread
from .panels import Repeat

type Ranges = dict[str, float]
"""The fields of an `Estimate` and of a `Spread`, over the repeats."""


def _ranges(values: NDArray) -> Ranges:
    return Estimate.of(values)._asdict() | Spread.of(values)._asdict()


def enough(counts: tuple[int, ...], risks: NDArray, tolerance: float) -> int | None:
    """The first count whose mean risk, fitted by a curve that never rises, is within ``tolerance`` of the last's.

    None if only the last itself is, since more annotators might then help further.
    """
    fitted = isotonic_regression(risks.mean(axis=0), increasing=False)
    first = int(np.argmax(fitted <= fitted[-1] + tolerance))
    return counts[first] if first < len(counts) - 1 else None


class Budget(NamedTuple):
    """Each way to spend so many votes has its ``annotators``, its ``galaxies`` and its risk."""

    votes: int
    best: Ranges
    ways: list[Ranges]


class Risks(NamedTuple):
    """One question's risks at each count: against the drawn votes, and against all the recorded ones.

    ``change`` has the two counts that are compared, and the fall in risk between them in each repeat.
    """

    n: int
    counts: tuple[int, ...]
    risk: list[Ranges]
    reference_risk: list[Ranges]
    enough: int | None
    enough_for_training: int | None
    change: dict
    budgets: list[Budget]

    @classmethod
    def of(
        cls,
        job: Repeat,
        change: tuple[int, int],
        tolerance: float,
        own: NDArray,
        reference: NDArray,
        shared: NDArray,
    ) -> Self:
        falls = own[:, job.counts.index(change[0])] - own[:, job.counts.index(change[1])]
        budgets: dict[int, list[Ranges]] = {}
        for (budget, n), risks in zip(job.shares, shared.T, strict=True):
            budgets.setdefault(budget, []).append(
                {"annotators": n, "galaxies": budget // n, **_ranges(risks)}
            )
        return cls(
            len(job.x),
            job.counts,
            list(map(_ranges, own.T)),
            list(map(_ranges, reference.T)),
            enough(job.counts, own, tolerance),
            enough(job.counts, reference, tolerance),
            {"counts": change, "worse": np.mean(falls < 0), **_ranges(falls), "falls": falls},
            [Budget(votes, min(ways, key=lambda way: way["mean"]), ways) for votes, ways in budgets.items()],
        )
