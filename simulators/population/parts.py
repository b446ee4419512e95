"""The interface of a population's parts. Fits ask these, and know no parameter by name."""

import pickle
from collections.abc import Callable, Mapping
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, SupportsIndex

import numpy as np

from .latents import Choice, Latent
from .parameters import Parameter, Theta

if TYPE_CHECKING:
    from ..galaxies import Galaxy
    from ..library import Library
    from ..scenes import Scene

PILOTS = 4
"""Sets of parameters at which a fit's first, broad mocks are drawn."""

ROLES = "", "companion_"
"""What the name of a galaxy's latent begins with, for a target's primary and for its companion."""


class Circumstances(NamedTuple):
    """What a fit's data and images leave room for."""

    library: Library | None = None
    real_sky: bool = False
    one_redshift: bool = False


class Unused(NamedTuple):
    """A value at which a parameter does no harm, and why it has no use."""

    value: float
    reason: str


class Packed(NamedTuple):
    """A user's part as bytes that hold its code too, and a digest that changes when it does."""

    content: bytes
    digest: str


def _unpack(packed: Packed) -> Part:
    part = pickle.loads(packed.content)
    object.__setattr__(part, "packed", packed)
    return part


class Member(NamedTuple):
    """What a part knows of a galaxy that is about to be drawn.

    Attributes
    ----------
    galaxy
        Its ``flux`` in the image's units, ``position`` (x + iy) and half-light ``radius`` in arcseconds,
        ``family``, and ``facing`` from 0 for edge-on to 1 for face-on.
    redshift, merger
        Those of its target.
    draw
        ``draw(name, context=0)`` gives one of the part's latents. Each can be drawn once for a galaxy.
    rng
        For random numbers that no parameter affects.
    """

    galaxy: Galaxy
    redshift: float
    merger: bool
    draw: Callable[..., Any]
    rng: np.random.Generator


class Part:
    """A piece of a population. Subclass it to add parameters of your own to the galaxies.

    Parameters may act only through the latents, or a bank of mocks could not be reweighted.

    Attributes
    ----------
    parameters
        A `Parameter` for each name.
    latents
        A `Latent` for each name.
    variants
        For each named variant, the values that take an ingredient away. Refits with them give the
        systematic error.

    Examples
    --------
    >>> from scipy import stats
    >>> class Shrunk(Part):
    ...     parameters = {"compact_share": Parameter(0.1, (0, 0.5), limits=(0, 1))}
    ...     latents = {"compact": Latent(lambda theta, context: stats.bernoulli(theta["compact_share"]))}
    ...
    ...     def shape(self, member, scene):
    ...         galaxy = member.galaxy
    ...         return galaxy._replace(radius=galaxy.radius / 3) if member.draw("compact") else galaxy
    >>> Shrunk().usual
    {'compact_share': 0.1}
    """

    parameters: ClassVar[Mapping[str, Parameter]] = MappingProxyType({})
    latents: ClassVar[Mapping[str, Latent | Choice]] = MappingProxyType({})
    variants: ClassVar[Mapping[str, Theta]] = MappingProxyType({})
    packed: Packed | None = None

    def __reduce_ex__(self, protocol: SupportsIndex) -> Any:
        return (_unpack, (self.packed,)) if self.packed else super().__reduce_ex__(protocol)

    @property
    def usual(self) -> dict[str, float]:
        """Each parameter's default."""
        return {name: parameter.default for name, parameter in self.parameters.items()}

    def shape(self, member: Member, scene: Scene) -> Galaxy:
        """The galaxy as it should be drawn. Light of any other kind can be added to ``scene``."""
        return member.galaxy

    def pilot(self, index: int) -> dict[str, float]:
        """The parameters of one of the `PILOTS`, which together should cover every likely value."""
        return self.usual

    def propose(self, theta: Theta) -> dict[str, float]:
        """Parameters to draw mocks at, so that they serve for any near ``theta``.

        A fit passes over those of a user's part, and spreads its mocks over their priors instead.
        """
        return self.usual

    def unused(self, circumstances: Circumstances) -> dict[str, Unused]:
        """The parameters that a fit cannot speak of."""
        reason = "it needs targets at several redshifts"
        return {
            name: Unused(parameter.default, reason)
            for name, parameter in self.parameters.items()
            if parameter.evolution and circumstances.one_redshift
        }


def rounded(theta: Theta) -> dict[str, float]:
    """Values to two decimals, which keeps cache keys stable."""
    return {name: round(float(value), 2) for name, value in theta.items()}
