"""Scoring a method over repeated half splits (Freeman et al. 2013, section 4.1)."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..learning.classifier import Scorer
from ..learning.scores import best_threshold, confusion, halves, majority, measures, risk
from ..parallel import Workers, ordered_map
from ..progress import counted
from .methods import METHODS

_CHUNK = 5


class SplitScores(NamedTuple):
    """One split's results, or those of many, stacked. ``importances`` are NaN for a method that has none."""

    measures: NDArray
    training_risk: Any
    importances: NDArray


class Trained(NamedTuple):
    """A scorer of two classes, its threshold, and its risk on held-out scores of its training galaxies."""

    scorer: Scorer
    threshold: float
    risk: float

    def calls(self, x: NDArray) -> NDArray:
        return (self.scorer.scores(x)[:, 1] > self.threshold).astype(int)


def train(method: str, x: NDArray, classes: NDArray, fractions: NDArray, rng: np.random.Generator) -> Trained:
    """Fit a method and choose its threshold, from these galaxies alone."""
    both = np.column_stack([1 - fractions, fractions])
    scorer = Scorer(METHODS[method].make(int(rng.integers(2**30)))).fit(x, classes, both)
    scores = scorer.held_out(x, classes, both, rng)[:, 1]
    threshold = best_threshold(scores, classes)
    return Trained(scorer, threshold, risk(classes, (scores > threshold).astype(int)))


@dataclass(frozen=True, kw_only=True)
class Trial:
    """A method on some columns. A split depends on the seed and its index alone, so trials share theirs.

    With ``shuffle`` each split deals the votes out afresh, and no method should beat a risk of 1.
    """

    method: str
    x: NDArray
    fractions: NDArray
    seed: int
    shuffle: bool = False

    def __call__(self, index: int) -> SplitScores:
        rng = np.random.default_rng([self.seed, index])
        fractions = rng.permutation(self.fractions) if self.shuffle else self.fractions
        classes = majority(fractions, rng)
        training, test = halves(classes, rng)
        trained = train(self.method, self.x[training], classes[training], fractions[training], rng)
        importances = trained.scorer.importances()
        return SplitScores(
            measures(confusion(classes[test], trained.calls(self.x[test]))),
            trained.risk,
            np.full(self.x.shape[1], np.nan) if importances is None else importances,
        )


def _run_chunk[Result](task: tuple[Callable[[int], Result], range]) -> list[Result]:
    return [task[0](index) for index in task[1]]


def repeat[Result](
    jobs: Iterable[Callable[[int], Result]], count: int, times: int, workers: Workers, description: str
) -> list[list[Result]]:
    """The results of each of ``count`` jobs for the indices up to ``times``."""
    tasks = ((job, range(i, min(i + _CHUNK, times))) for job in jobs for i in range(0, times, _CHUNK))
    results = list(chain(*counted(ordered_map(_run_chunk, tasks, workers), description, count * times)))
    return [results[i : i + times] for i in range(0, len(results), times)]


def run_trials(trials: Sequence[Trial], splits: int, workers: Workers) -> list[SplitScores]:
    return [
        SplitScores(*map(np.array, zip(*outcomes, strict=True)))
        for outcomes in repeat(trials, len(trials), splits, workers, "Training and testing")
    ]


def chosen_on_training(outcomes: Sequence[SplitScores]) -> tuple[NDArray, NDArray]:
    """In each split, the trial with the least risk on the training half, and its measures on the test half."""
    chosen = np.argmin([outcome.training_risk for outcome in outcomes], axis=0)
    return chosen, np.array([outcomes[best].measures[split] for split, best in enumerate(chosen)])
