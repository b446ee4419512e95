"""The conditions that mocks are drawn under: an observed sample's, or those of the field counts."""

from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np
from numpy.typing import NDArray

from .population import counts

_MISSED_LIGHT = -0.07, 0.12  # mean and scatter of a total magnitude less the measured one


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
    """Targets that follow the field counts over a range of magnitudes, at one depth and any one ``redshift``."""

    magnitudes: tuple[float, float]
    noise: float
    correlation: float
    shape: tuple[int, int]
    redshift: float | None = None

    def draw(self, rng: np.random.Generator) -> Conditions:
        magnitude = counts.draw_magnitude(*self.magnitudes, rng)
        redshift = counts.draw_redshift(magnitude, rng) if self.redshift is None else self.redshift
        return Conditions(magnitude, redshift, self.noise, self.correlation, self.shape)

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
        magnitude = float(self.magnitude[row]) + rng.normal(*_MISSED_LIGHT)
        shape = int(self.shape[row, 0]), int(self.shape[row, 1])
        return Conditions(
            magnitude, float(self.redshift[row]), float(self.noise[row]), self.correlation, shape
        )

    def typical_noise(self) -> tuple[float, float]:
        return float(np.median(self.noise)), self.correlation
