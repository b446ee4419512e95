"""A parameter of a population: its meaning, usual value and default prior."""

import math
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any

type Theta = Mapping[str, Any]
"""Parameter values by name: numbers, or arrays with an entry for each of several sets of parameters."""

_FIT_TRUSTED = 0.55  # a quick fit knows a share only roughly, so the rest of the weight goes to an even mix


@dataclass(frozen=True)
class Parameter:
    """A number that a fit can infer.

    Parameters
    ----------
    default
        Its usual value, which mock surveys take unless told otherwise.
    prior
        The range of its default prior. An experiment's ``parameters`` section can give another.
    description
        One line for reports, with the unit if it has one.
    limits
        The values that make sense. A prior that goes beyond them is refused.
    falloff
        The default prior is a Beta(1, ``falloff``): uniform at 1, and above that favouring the low end.
    evolution
        Whether it only sets a change with redshift, and so cannot be seen at one redshift.

    Examples
    --------
    >>> Parameter(1.5, (0, 3), "Redshift at which mergers are commonest", limits=(0, 20)).prior
    (0, 3)
    """

    default: float
    prior: tuple[float, float]
    description: str = ""
    _: KW_ONLY
    limits: tuple[float, float] = (-math.inf, math.inf)
    falloff: float = 1.0
    evolution: bool = False

    def __post_init__(self) -> None:
        (low, high), (least, most) = self.prior, self.limits
        if not (least <= low < high <= most and math.isfinite(high - low) and least <= self.default <= most):
            raise ValueError(
                f"a prior must be a finite range (low, high), and lie with the default within the limits; "
                f"got default {self.default}, prior {self.prior} and limits {self.limits}"
            )

    def along(self, share: float) -> float:
        """The value that lies ``share`` of the way through the prior's range."""
        return self.prior[0] + share * (self.prior[1] - self.prior[0])


def share(default: float, description: str, most: float = 1.0, falloff: float = 1.0) -> Parameter:
    """A share of some galaxies, whose prior ends at ``most``."""
    return Parameter(default, (0.0, most), description, limits=(0.0, 1.0), falloff=falloff)


def proposed_share(parameter: Parameter, value: float) -> float:
    """A share to draw mocks at."""
    return _FIT_TRUSTED * value + (1 - _FIT_TRUSTED) * (parameter.default + 0.5) / 2
