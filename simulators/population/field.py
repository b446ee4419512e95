"""The unrelated galaxies and stars that fall near a target by chance."""

import math
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .latents import Choice
from .parameters import Parameter, Theta
from .parts import Circumstances, Part, Unused, rounded

_COUNT_STEP = 0.05  # in ln(expected neighbours)
_PILOT_DENSITIES = 0.0, 0.2, 0.7, 1.5  # from a catalogue of isolated galaxies to a crowded field
_LEAST_DENSITY = 0.03  # a bank without neighbours could stand for no sky with some


def count_context(expected: float) -> int:
    return max(round(math.log(expected) / _COUNT_STEP) + 400, 0)


def _neighbours(theta: Theta, context: NDArray, level: NDArray) -> NDArray:
    mean = theta["neighbour_density"] * np.exp((context - 400) * _COUNT_STEP)
    return np.exp(special.xlogy(level, mean) - mean - special.gammaln(level + 1))


@dataclass(frozen=True)
class Field(Part):
    """Without ``neighbours``, targets lie on blank sky."""

    neighbours: bool = True

    parameters: ClassVar = {
        "neighbour_density": Parameter(
            1.0, (0.0, 3.0), "Chance neighbours, relative to the field counts", limits=(0.0, 10.0)
        )
    }
    latents: ClassVar = {"neighbours": Choice(1000, _neighbours)}

    def pilot(self, index: int) -> dict[str, float]:
        return {"neighbour_density": _PILOT_DENSITIES[index]}

    def propose(self, theta: Theta) -> dict[str, float]:
        return rounded({"neighbour_density": theta["neighbour_density"] + _LEAST_DENSITY})

    def unused(self, circumstances: Circumstances) -> dict[str, Unused]:
        if self.neighbours and not circumstances.real_sky:
            return {}
        reason = "no neighbours are simulated with 'neighbours: false' or in an inserted sky"
        return {"neighbour_density": Unused(0.0, reason)}
