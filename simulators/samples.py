"""The conditions that mocks are drawn under: an observed sample's, or those of the field counts."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .population import counts


class Conditions(NamedTuple):
    """One target's total magnitude, redshift, pixel noise, noise correlation and stamp shape."""

    magnitude: float
    redshift: float
    noise: float
    correlation: float
    shape: tuple[int, int]


class Sample(Protocol):
    def draw(self, rng: np.random.Generator) -> Conditions: ...

    def typical_noise(self) -> tuple[float, float]:
        """The median pixel noise and its correlation."""
        ...


@dataclass(frozen=True, kw_only=True)
class FieldSample:
    """Targets that follow the field counts over a range of magnitudes, all at one depth."""

    magnitudes: tuple[float, float]
    noise: float
    correlation: float
    shape: tuple[int, int]

    def draw(self, rng: np.random.Generator) -> Conditions:
        magnitude = counts.draw_magnitude(*self.magnitudes, rng)
        return Conditions(
            magnitude, counts.draw_redshift(magnitude, rng), self.noise, self.correlation, self.shape
        )

    def typical_noise(self) -> tuple[float, float]:
        return self.noise, self.correlation


@dataclass(frozen=True, kw_only=True)
class ObservedSample:
    """Each mock copies an observed target chosen at random. The arrays have a row per target."""

    magnitude: NDArray
    redshift: NDArray
    noise: NDArray
    shape: NDArray
    correlation: float

    def draw(self, rng: np.random.Generator) -> Conditions:
        row = rng.integers(len(self.magnitude))
        # Photometry misses some light, so total magnitudes are a little brighter than measured ones.
        magnitude = float(self.magnitude[row]) + rng.normal(-0.07, 0.12)
        shape = int(self.shape[row, 0]), int(self.shape[row, 1])
        return Conditions(
            magnitude, float(self.redshift[row]), float(self.noise[row]), self.correlation, shape
        )

    def typical_noise(self) -> tuple[float, float]:
        return float(np.median(self.noise)), self.correlation
