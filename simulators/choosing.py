"""Making a population's choices at random, and recording them."""

import bisect
from collections.abc import Mapping

import numpy as np

from .population import Population


class Chooser:
    """For one set of parameters. ``record`` has a context and a level for each choice; -1 if it was not made."""

    def __init__(self, population: Population, theta: Mapping[str, float]) -> None:
        self._choices, self.theta = population.choices, theta
        self._rows = {name: row for row, name in enumerate(self._choices)}
        self._cumulative: dict[tuple[str, int], list[float]] = {}
        self.start()

    def start(self) -> None:
        self.record = np.full((len(self._rows), 2), -1, np.int16)

    def __call__(self, name: str, context: int, rng: np.random.Generator) -> int:
        if (name, context) not in self._cumulative:
            choice = self._choices[name]
            chances = choice.probability(self.theta, np.array(context), np.arange(choice.levels))
            self._cumulative[name, context] = np.cumsum(chances).tolist()
        cumulative = self._cumulative[name, context]
        level = bisect.bisect_right(cumulative, rng.random() * cumulative[-1])
        self.record[self._rows[name]] = context, level
        return level
