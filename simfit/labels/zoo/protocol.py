"""The protocol of Kuminski et al. (2014): clean samples, balanced classes, and repeated 90/10 splits."""

from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from ...learning.classifier import Scorer
from ...learning.scores import Spread, confusion
from ..methods import METHODS
from ..schema import Zoo
from .answers import Answers
from .tree import Tree

_TESTED = 0.1


@dataclass(frozen=True, kw_only=True)
class CleanSample:
    """One task's galaxies at one agreement.

    Attributes
    ----------
    answers
        Each galaxy's answer, by its place in the task; -1 if it is not in the sample.
    classes
        The answers that are told apart: those with enough galaxies at the lowest agreement.
    """

    task: str
    kind: str
    agreement: float
    answers: NDArray
    classes: tuple[int, ...]

    def count(self, answer: int) -> int:
        return int(np.sum(self.answers == answer))

    @property
    def smallest(self) -> int:
        return min(map(self.count, self.classes)) if len(self.classes) > 1 else 0

    def among(self, galaxies: NDArray) -> Self:
        return replace(self, answers=np.where(galaxies, self.answers, -1))

    def pool(self, order: NDArray, most: int) -> NDArray:
        """The first ``most`` galaxies of each class in ``order``. Samples share it, so few images are needed."""
        return np.concatenate([order[self.answers[order] == answer][:most] for answer in self.classes])


class SampleScores(NamedTuple):
    """A clean sample's size; and if it is scored, each method's results. One sample per task has ``families``."""

    fractions: str
    agreement: float
    counts: dict[str, int]
    classes: list[str]
    per_class: int
    too_few: bool
    accuracy: dict[str, Spread]
    confusion: dict[str, NDArray]
    families: dict[str, float]

    @classmethod
    def unscored(cls, sample: CleanSample, tree: Tree, zoo: Zoo) -> Self:
        task = tree.tasks[sample.task]
        counts = {
            task.labels[i]: sample.count(i)
            for i, answer in enumerate(task.answers)
            if answer not in task.ignore
        }
        classes, size = [task.labels[answer] for answer in sample.classes], sample.smallest
        return cls(
            sample.kind, sample.agreement, counts, classes, min(size, zoo.most), size < zoo.fewest, {}, {}, {}
        )


def clean_samples(tree: Tree, answers: Answers, tasks: list[str], given: Zoo) -> list[CleanSample]:
    samples, levels = [], sorted(given.agreement)
    for task in tasks:
        for kind, fractions in answers.kinds.items():
            found = [tree.clean(task, fractions, level).astype(np.int16) for level in levels]
            classes = common_answers(found[0], given.fewest)
            samples += [
                CleanSample(task=task, kind=kind, agreement=level, answers=its, classes=classes)
                for level, its in zip(levels, found, strict=True)
            ]
    return samples


def common_answers(answers: NDArray, fewest: int) -> tuple[int, ...]:
    return tuple(np.flatnonzero(np.bincount(answers[answers >= 0]) >= fewest).tolist())


def balanced_split(classes: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """Rows for training and for testing, with every class cut at random to the size of the smallest."""
    sizes = np.bincount(classes)
    rows = np.array([rng.permutation(np.flatnonzero(classes == i))[: sizes.min()] for i in range(len(sizes))])
    tested = max(round(_TESTED * sizes.min()), 1)
    return rows[:, tested:].ravel(), rows[:, :tested].ravel()


@dataclass(frozen=True, kw_only=True)
class BalancedTrial:
    """A method on a clean sample. All that it learns, its choice of features too, comes from the training rows."""

    method: str
    x: NDArray
    classes: NDArray
    seed: int
    shuffle: bool = False

    def __call__(self, index: int) -> NDArray:
        """One split's confusion matrix."""
        rng = np.random.default_rng([self.seed, index])
        classes = rng.permutation(self.classes) if self.shuffle else self.classes
        (training, test), unanimous = balanced_split(classes, rng), np.eye(classes.max() + 1)
        scorer = Scorer(METHODS[self.method].make(int(rng.integers(2**30))))
        scorer.fit(self.x[training], classes[training], unanimous[classes[training]])
        return confusion(classes[test], scorer.scores(self.x[test]).argmax(axis=1), len(unanimous))
