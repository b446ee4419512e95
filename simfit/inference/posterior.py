"""What a sampler returns, what is quoted of it, and the verdict on its model."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

LEVEL = 0.05
"""The p-value below which a model is rejected."""


@dataclass(frozen=True)
class Posterior:
    """Equally weighted draws of shape (chains, draws, parameters), and how the sampler fared."""

    names: tuple[str, ...]
    chains: NDArray
    diagnostics: dict[str, Any]
    rng: np.random.Generator = field(repr=False)

    @property
    def draws(self) -> NDArray:
        return self.chains.reshape(-1, len(self.names))

    def sample(self, n: int) -> NDArray:
        """``n`` draws, shape (n, parameters); none repeats while there are enough."""
        return self.rng.choice(self.draws, n, replace=n > len(self.draws))


class Check(NamedTuple):
    """The p-value over all statistics, and each statistic's own, worst first. None is at fault in an adequate model."""

    p_value: float
    adequate: bool
    at_fault: list[str]
    p_values: dict[str, float]


def effective_size(weights: NDArray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / np.sum(weights**2)) if weights.any() else 0.0


class Estimate(NamedTuple):
    """A posterior's median, and the ends of its central 68% and 95% intervals."""

    median: float
    lo68: float
    hi68: float
    lo95: float
    hi95: float

    @classmethod
    def of(cls, draws: NDArray) -> Self:
        return cls(*np.quantile(draws, [0.5, 0.16, 0.84, 0.025, 0.975]).tolist())

    @classmethod
    def read(cls, stored: Mapping[str, float]) -> Self:
        """From its entry in a summary.json."""
        return cls(*(float(stored[key]) for key in cls._fields))

    @property
    def error(self) -> float:
        """Half of the 68% interval."""
        return 0.5 * (self.hi68 - self.lo68)

    def cells(self) -> list[str]:
        """The median and the two intervals, for a table."""
        return [
            f"{self.median:.3f}",
            f"{self.lo68:.3f} to {self.hi68:.3f}",
            f"{self.lo95:.3f} to {self.hi95:.3f}",
        ]
