"""What ABC-SMC works on, its state as it goes, and the interface of its adjustments."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import ClassVar, Protocol

import numpy as np
from numpy.typing import NDArray

from .posterior import Posterior
from .priors import Priors
from .proposals import Mixture
from .simulations import Simulations

_BATCH = 2048  # data sets in memory at once


class Problem(Protocol):
    """A simulator and the data that it should match. Data sets are stacked along the first axis."""

    @property
    def observed(self) -> NDArray: ...

    @property
    def simulate(self) -> Callable[[NDArray, np.random.Generator], NDArray]: ...

    def distance(self, data: NDArray) -> NDArray:
        """Each data set's distance from the observed one."""
        ...

    def regressors(self, theta: NDArray) -> NDArray:
        """The parameters in coordinates that the summaries depend on as simply as possible."""
        ...

    def summariser(self, theta: NDArray) -> Callable[[NDArray], NDArray]:
        """A map from data sets to the few numbers that tell apart parameters near ``theta``."""
        ...


@dataclass(kw_only=True)
class Run:
    """
    Attributes
    ----------
    size
        The effective draws that a tolerance must leave.
    kept
        How many numbers of each data set the ``simulations`` keep; 0 unless an adjustment needs them.
    quick
        Whether a few hundred effective draws will do.
    """

    problem: Problem
    priors: Priors
    budget: int
    rng: np.random.Generator
    advance: Callable[[int], None]
    size: float
    kept: int
    quick: bool
    simulations: Simulations
    spent: int = 0
    tolerances: list[float] = field(default_factory=list)

    def simulate(self, theta: NDArray, reduce: Callable[[NDArray], NDArray]) -> NDArray:
        """A reduced data set for each row of parameters, charged to the budget."""
        parts = [
            reduce(self.problem.simulate(theta[i : i + _BATCH], self.rng))
            for i in range(0, len(theta), _BATCH)
        ]
        self.spent += len(theta)
        self.advance(len(theta))
        return np.concatenate(parts)


class Adjustment:
    """A way to remove the width that ABC's tolerance adds. Each hook gives the posterior, or None to pass."""

    name: ClassVar[str]
    method: ClassVar[str]
    """What it does, with its source, to follow "adjusted by"."""
    longest_data: ClassVar[int] = 0
    """If it needs the data sets themselves, the most numbers that they may have."""

    def halfway(self, run: Run, proposal: Mixture) -> Posterior | None:
        """Called when half of the budget is left, which it may spend."""
        return None

    def at_end(self, run: Run) -> Posterior | None:
        """Called when none is."""
        return None
