"""What a sampler returns."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray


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


def effective_size(weights: NDArray) -> float:
    """Kish's effective sample size."""
    return float(weights.sum() ** 2 / np.sum(weights**2)) if weights.any() else 0.0


def interval(draws: NDArray) -> dict[str, float]:
    """The median and the central 68% and 95% intervals."""
    levels = {"median": 0.5, "lo68": 0.16, "hi68": 0.84, "lo95": 0.025, "hi95": 0.975}
    return {name: float(np.quantile(draws, level)) for name, level in levels.items()}
