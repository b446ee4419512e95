"""Mocks from a user's own function, in place of the population and the renderer."""

import math
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .choosing import Chooser
from .instruments import Instrument
from .mocks import Mock, Simulator, Truth
from .samples import Conditions


@dataclass(frozen=True)
class Function:
    """A function named as ``module:name``, which every worker imports for itself.

    Attributes
    ----------
    folder
        Searched for the module, after the installed packages.
    digest
        Changes when the function does.
    """

    name: str
    folder: Path = field(compare=False)
    digest: str = ""

    def resolve(self) -> Callable[..., NDArray | None]:
        if str(self.folder) not in sys.path:
            sys.path.append(str(self.folder))
        return pkgutil.resolve_name(self.name)

    def __call__(
        self,
        theta: Mapping[str, float],
        conditions: Conditions,
        instrument: Instrument,
        rng: np.random.Generator,
    ) -> NDArray:
        image = np.asarray(self.resolve()(dict(theta), conditions, instrument, rng), np.float32)
        if image.ndim != 2 or not np.isfinite(image).all():
            raise ValueError("it must return one image with no NaN")
        return image


@dataclass(frozen=True, kw_only=True)
class CustomSimulator(Simulator):
    """A mock that the function fails to make has an empty image."""

    function: Function

    def mock(self, choose: Chooser, rng: np.random.Generator) -> Mock:
        conditions = self.sample.draw(rng)
        try:
            image = self.function(choose.theta, conditions, self.instrument, rng)
        except Exception:
            image = np.empty((0, 0), np.float32)
        truth = Truth(
            False, conditions.magnitude, conditions.redshift, math.nan, -1, -1, math.nan, math.nan, 0
        )
        return Mock(image, truth, choose.record)
