"""The kinds of interacting system, and which of them an experiment counts as mergers."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .cosmology import kpc_per_arcsec

RATIO_BINS = 6
STAGES = ("pair", "tidal", "post")


class Kind(NamedTuple):
    """``nuclei`` is ``"pair"`` in the separation range, ``"close"`` inside it, or ``"post"`` once they have merged."""

    nuclei: str
    tails: bool

    @property
    def stages(self) -> set[str]:
        """The stages that include this kind. A pair with tails is in two."""
        if self.nuclei == "post":
            return {"post"}
        return {stage for stage, shown in (("pair", self.nuclei == "pair"), ("tidal", self.tails)) if shown}


KINDS = (
    Kind("pair", False),
    Kind("pair", True),
    Kind("close", False),
    Kind("close", True),
    Kind("post", True),
)


@dataclass(frozen=True, kw_only=True)
class Mergers:
    """A merger is a system in one of ``stages`` whose mass ratio lies in the range.

    ``separation`` is projected, in arcseconds, or with ``physical`` in kiloparsecs.
    """

    separation: tuple[float, float] = (0.5, 1.5)
    physical: bool = False
    mass_ratio: tuple[float, float] = (0.25, 1.0)
    stages: tuple[str, ...] = ("pair",)

    def arcsec(self, redshift: float) -> tuple[float, float]:
        """The range of separations on the sky."""
        scale = kpc_per_arcsec(redshift) if self.physical else 1.0
        return self.separation[0] / scale, self.separation[1] / scale

    @cached_property
    def counted(self) -> NDArray:
        """For each of `KINDS`, whether it is a merger."""
        return np.array([not kind.stages.isdisjoint(self.stages) for kind in KINDS])

    @cached_property
    def ratio_edges(self) -> NDArray:
        return np.geomspace(*self.mass_ratio, RATIO_BINS + 1)
