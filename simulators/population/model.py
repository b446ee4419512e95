"""A population of galaxies and mergers, put together from parts."""

from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from numpy.typing import NDArray

from .companions import Companions
from .field import Field
from .latents import Choice, Latent
from .laws import MergerLaw, PowerLaw
from .mergers import Mergers
from .parameters import Parameter, Theta
from .parts import PILOTS, ROLES, Circumstances, Part, Unused
from .structure import Structure

_BEYOND = 0.7  # FWHM past the widest separation, by which noise and blending can move a peak


@dataclass(frozen=True, kw_only=True)
class Population:
    """``mergers`` says what counts as one, ``law`` how many there are, and ``extras`` are a user's own parts."""

    mergers: Mergers = field(default_factory=Mergers)
    law: MergerLaw = field(default_factory=PowerLaw)
    neighbours: bool = True
    extras: tuple[Part, ...] = ()

    @cached_property
    def _companions(self) -> Companions:
        return Companions(self.mergers, self.law)

    @property
    def _others(self) -> tuple[Part, ...]:
        """All parts but the law."""
        return self._companions, Field(self.neighbours), Structure(), *self.extras

    @cached_property
    def parameters(self) -> dict[str, Parameter]:
        """Every parameter, the law's first."""
        return _joined(
            "parameter", [item for part in (self.law, *self._others) for item in part.parameters.items()]
        )

    @property
    def latents(self) -> dict[str, Latent | Choice]:
        """Those of a target, and then those of each of its galaxies. A mock records them in this order."""
        companions, sky, *of_galaxies = self._others
        each = [
            (role + name, one) for role in ROLES for part in of_galaxies for name, one in part.latents.items()
        ]
        return _joined("latent", [*companions.latents.items(), *sky.latents.items(), *each])

    @property
    def usual(self) -> dict[str, float]:
        return {name: parameter.default for name, parameter in self.parameters.items()}

    @property
    def headline(self) -> list[str]:
        """The parameters that a fit is for: the law's, and any of the user's own."""
        return [*self.law.parameters, *self.of_extras]

    @property
    def of_extras(self) -> list[str]:
        return [name for part in self.extras for name in part.parameters]

    @property
    def of_companions(self) -> list[str]:
        """The parameters for whose whole prior one bank serves, since they act on a single latent with few levels."""
        return [*self.law.parameters, *self._companions.parameters]

    @property
    def variants(self) -> dict[str, Theta]:
        return {name: values for part in (self.law, *self._others) for name, values in part.variants.items()}

    def check_names(self) -> None:
        """Refuse parts that give two parameters, or two latents, one name."""
        _ = self.parameters, self.latents

    def unused(self, circumstances: Circumstances) -> dict[str, Unused]:
        """The parameters that a fit cannot speak of."""
        return {name: why for part in self._others for name, why in part.unused(circumstances).items()}

    def pilots(self) -> list[dict[str, float]]:
        """Sets of all but the law's parameters, which together cover every likely population."""
        return [
            {name: x for part in self._others for name, x in part.pilot(i).items()} for i in range(PILOTS)
        ]

    def propose(self, theta: Theta) -> dict[str, float]:
        """All but the law's parameters, at values whose mocks serve for any near ``theta``."""
        return {name: value for part in self._others for name, value in part.propose(theta).items()}

    def reach(self, fwhm: float, redshift: float) -> float:
        """Arcseconds from a primary within which other galaxies belong to its target."""
        return self.mergers.arcsec(redshift)[1] + _BEYOND * fwhm

    def merger_fraction(self, theta: Theta, redshift: Any) -> NDArray:
        """f(z), which stops short of 1."""
        return self._companions.merger_fraction(theta, redshift)


def _joined(kind: str, items: list[tuple[str, Any]]) -> dict[str, Any]:
    for name, count in Counter(name for name, _ in items).items():
        if count > 1:
            raise ValueError(f"two parts of the model have a {kind} named {name!r}; rename yours")
    return dict(items)
