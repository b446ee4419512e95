"""Laws for the merger fraction against redshift."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from .parameters import Parameter, Theta, share
from .parts import Part, rounded

MOST_BINS = 12

_MOST_PROPOSED = 0.6  # merger fraction: a bank needs ordinary galaxies too
_STEEPEST_PROPOSED, _SLOPE_KEPT = 1.2, 0.7  # a flatter law has both kinds of galaxy at every redshift
_F0 = share(0.04, "Merger fraction at redshift 0", 0.6)
_M = Parameter(1.5, (-1.0, 4.0), "Exponent in f(z) = f0 (1 + z)^m")


class MergerLaw(Part, ABC):
    """The share of targets that are mergers, against redshift. Subclass it to fit a law of your own.

    Attributes
    ----------
    parameters
        A `Parameter` for each name.
    formula
        The law in words, for reports.
    edges
        Redshifts at which the law steps, if any. A fit then compares samples between them.

    Examples
    --------
    >>> class Linear(MergerLaw):
    ...     formula = "f(z) = a + b z"
    ...     parameters = {"a": Parameter(0.05, (0, 0.3)), "b": Parameter(0.05, (0, 0.2))}
    ...
    ...     def fraction(self, theta, redshift):
    ...         return theta["a"] + theta["b"] * redshift
    >>> Linear().fraction({"a": 0.25, "b": 0.125}, 2.0)
    0.5
    """

    formula: str = "f(z) follows the experiment's own law"
    edges: tuple[float, ...] = ()

    @abstractmethod
    def fraction(self, theta: Theta, redshift: Any) -> Any:
        """f(z), which is then kept between 0 and 0.99. The parameters and the redshift may be arrays that broadcast."""

    def is_steady(self, fixed: Theta) -> bool:
        """Whether f(z) is the same at all redshifts when these parameters are fixed."""
        return False


@dataclass(frozen=True)
class Constant(MergerLaw):
    formula = "f0 is its value at every redshift"
    parameters: ClassVar = {"f0": _F0}

    def fraction(self, theta: Theta, redshift: Any) -> Any:
        return theta["f0"]

    def is_steady(self, fixed: Theta) -> bool:
        return True

    @staticmethod
    def at(fraction: float) -> dict[str, float]:
        return {"f0": fraction}


@dataclass(frozen=True)
class PowerLaw(MergerLaw):
    """The law that banks of mocks are drawn under, whichever is fitted."""

    formula = "f(z) = f0 (1 + z)^m"
    parameters: ClassVar = {"f0": _F0, "m": _M}

    def fraction(self, theta: Theta, redshift: Any) -> Any:
        return theta["f0"] * np.exp(theta["m"] * np.log1p(redshift))

    def is_steady(self, fixed: Theta) -> bool:
        return fixed.get("m") == 0

    @staticmethod
    def covering(law: MergerLaw, theta: Theta, redshift: float, least: float) -> dict[str, float]:
        """Parameters whose mocks serve for another law about ``redshift``, with ``least`` mergers there."""
        here, further = (max(float(law.fraction(theta, z)), 1e-300) for z in (redshift, 2 * redshift + 1))
        m = min(max(_SLOPE_KEPT * math.log2(further / here), 0), _STEEPEST_PROPOSED)
        return rounded({"f0": min(max(here, least), _MOST_PROPOSED) / (1 + redshift) ** m, "m": m})


@dataclass(frozen=True)
class CutOffPowerLaw(MergerLaw):
    formula = "f(z) = f0 (1 + z)^m exp(-cutoff z)"
    parameters: ClassVar = {
        **PowerLaw.parameters,
        "cutoff": Parameter(0.0, (0.0, 1.5), "f(z) is multiplied by exp(-cutoff z)"),
    }

    def fraction(self, theta: Theta, redshift: Any) -> Any:
        return theta["f0"] * np.exp(theta["m"] * np.log1p(redshift) - theta["cutoff"] * redshift)


@dataclass(frozen=True)
class Binned(MergerLaw):
    """The first and last bins take in all redshifts beyond them."""

    edges: tuple[float, ...]

    @property
    def formula(self) -> str:  # type: ignore[override]
        return (
            f"f_1, f_2, ... are its values between redshifts {', '.join(f'{edge:g}' for edge in self.edges)}"
        )

    @cached_property
    def parameters(self) -> dict[str, Parameter]:  # type: ignore[override]
        return {
            f"f_{k}": share(0.1, f"Merger fraction in redshift bin {k}", 0.8)
            for k in range(1, len(self.edges))
        }

    def fraction(self, theta: Theta, redshift: Any) -> Any:
        which = np.searchsorted(self.edges[1:-1], redshift)
        return sum(theta[name] * (which == k) for k, name in enumerate(self.parameters))


LAWS = {"constant": Constant(), "power_law": PowerLaw(), "power_law_exponential": CutOffPowerLaw()}
"""Those that need nothing but their name."""
