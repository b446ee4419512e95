"""A decision tree as data, and the clean samples that agreement along its paths selects."""

import re
from collections.abc import Mapping, Sequence
from graphlib import CycleError, TopologicalSorter
from itertools import pairwise
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from ...config.settings import Schema, load
from ...errors import InputError
from ..schema import Names, Text
from ..votes import share

END = "end"
_ROUNDING = 1e-6

type Fractions = Mapping[str, NDArray]
"""For each task, the share of its votes for each answer, shape (n, answers); NaN where nobody was asked."""


class Task(Schema, frozen=True):
    asks: str = Field(default="", description="The question, in a few words")
    answers: dict[Text, Text] = Field(min_length=2, description="The task that follows each answer, or end")
    ignore: Names = Field(default=(), description="Answers that are never a class")

    @property
    def labels(self) -> list[str]:
        """The answers, without the numbers that Galaxy Zoo 2 puts before them."""
        short = [re.sub(r"^a\d+_", "", answer) for answer in self.answers]
        return short if len(set(short)) == len(short) else list(self.answers)


class Tree(Schema, frozen=True):
    """The first task is asked first. Paths may meet again, but never loop."""

    tasks: dict[Text, Task] = Field(min_length=1, description="The tasks by name")

    @model_validator(mode="after")
    def _connected(self) -> Self:
        for name, task in self.tasks.items():
            if unknown := set(task.answers.values()) - {*self.tasks, END}:
                raise ValueError(f"tasks.{name}: an answer leads to {min(unknown)!r}, which is not a task")
            if unknown := set(task.ignore) - set(task.answers):
                raise ValueError(f"tasks.{name}.ignore: {min(unknown)!r} is not one of its answers")
        try:
            TopologicalSorter({name: task.answers.values() for name, task in self.tasks.items()}).prepare()
        except CycleError as error:
            raise ValueError(f"tasks: {error.args[1][0]} leads back to itself") from error
        if orphans := [name for name in list(self.tasks)[1:] if not self._parents(name)]:
            raise ValueError(f"tasks: no answer leads to {orphans[0]}")
        return self

    @classmethod
    def load(cls, path: Path | None = None) -> Self:
        """By default, Galaxy Zoo 2's."""
        return load(path or Path(__file__).with_name("gz2.yaml"), cls)

    def number(self, name: str) -> int:
        return list(self.tasks).index(name) + 1

    def choose(self, wanted: Sequence[str]) -> list[str]:
        """Names for tasks given by name or by number."""
        names = {key: name for name in self.tasks for key in (name, str(self.number(name)))}
        if unknown := [key for key in wanted if key not in names]:
            raise InputError(
                f"zoo.tasks: {unknown[0]!r} is not a task's number or one of {', '.join(self.tasks)}"
            )
        return list(dict.fromkeys(names[key] for key in wanted))

    def _parents(self, name: str) -> list[str]:
        return [parent for parent, task in self.tasks.items() if name in task.answers.values()]

    def _path(self, name: str) -> list[str]:
        """The tasks that every route to ``name`` passes through, in order, and then itself."""
        first, *others = [self._path(parent) for parent in self._parents(name)] or [[]]
        return [*(task for task in first if all(task in path for path in others)), name]

    def _arriving(self, start: str, goal: str, fractions: Fractions) -> NDArray | float:
        """The share of the voters at ``start`` who go on to ``goal``: a number if the tree alone settles it."""
        if start in (goal, END):
            return float(start == goal)
        onward = [self._arriving(task, goal, fractions) for task in self.tasks[start].answers.values()]
        if all(isinstance(one, float) for one in onward) and len(set(onward)) == 1:
            return onward[0]
        parts = [
            column * np.nan_to_num(one)
            for column, one in zip(fractions[start].T, onward, strict=True)
            if np.any(one)
        ]
        # Debiased fractions need not sum to 1, so a sum of several is taken as a share.
        return parts[0] if len(parts) == 1 else share(np.sum(parts, axis=0), fractions[start].sum(axis=1))

    def reached(self, name: str, fractions: Fractions, agreement: float) -> NDArray:
        """Galaxies for which, at each step on the way to a task, ``agreement`` of the voters went on towards it.

        Where routes part and meet again, voters count by whichever they took. Raises KeyError for a task on
        the way that has no fractions.
        """
        path, reached = self._path(name), np.isfinite(fractions[name]).all(axis=1)
        for start, goal in pairwise(path):
            reached &= self._arriving(start, goal, fractions) >= agreement - _ROUNDING
        return reached

    def leading(self, name: str, fractions: Fractions, agreement: float) -> NDArray:
        """The answer with most votes, for galaxies that `reached` the task; -1 for others, ties and ignored answers."""
        task, votes = self.tasks[name], np.nan_to_num(fractions[name])
        (second, first), answers = np.sort(votes, axis=1)[:, -2:].T, votes.argmax(axis=1)
        counted = np.array([answer not in task.ignore for answer in task.answers])[answers]
        return np.where(
            self.reached(name, fractions, agreement) & (first > second + _ROUNDING) & counted, answers, -1
        )

    def clean(self, name: str, fractions: Fractions, agreement: float) -> NDArray:
        """`leading`, where the answer itself has ``agreement`` of the votes too."""
        agreed = fractions[name].max(axis=1) >= agreement - _ROUNDING
        return np.where(agreed, self.leading(name, fractions, agreement), -1)
