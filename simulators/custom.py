"""Mocks from a user's own function, in place of the population and the renderer."""

import importlib
import math
import pkgutil
import sys
import threading
import uuid
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from .instruments import Instrument
from .mocks import Mock, Simulator, Truth
from .population.latents import Chooser
from .samples import Conditions


def one_line(error: BaseException) -> str:
    """An exception's kind and message."""
    return " ".join(f"{type(error).__name__}: {error}".split()).removesuffix(":")


class _Imported:
    """What the last `Function` left in this process: its modules, and their additions to `sys.path`."""

    def __init__(self) -> None:
        self.lock, self.token = threading.RLock(), ""
        self.modules: tuple[str, ...] = ()
        self.paths: list[str] = []

    def forget(self, also: tuple[str, ...] = ()) -> None:
        """Make the next import of those modules, and of ``also``, read their files again."""
        for name in list(sys.modules):
            if name.partition(".")[0] in (*self.modules, *also):
                del sys.modules[name]
        sys.path[:] = [path for path in sys.path if path not in self.paths]
        self.token, self.modules, self.paths = "", (), []
        importlib.invalidate_caches()


IMPORTED = _Imported()


@contextmanager
def searching(folder: Path) -> Iterator[None]:
    """Import from a folder first, as a script there would. Left on the path, it would serve other experiments."""
    sys.path.insert(0, str(folder))
    try:
        yield
    finally:
        if str(folder) in sys.path:
            sys.path.remove(str(folder))


@dataclass(frozen=True)
class Function:
    """A function named as ``module:name``, which every worker imports for itself.

    Attributes
    ----------
    folder
        Searched first for the module, and for those that it imports.
    modules
        The user's own top-level modules among those.
    token
        A process imports them afresh when it meets a new token, since workers outlive a run.
    digest
        Changes when the function does.
    """

    name: str
    folder: Path = field(compare=False)
    modules: tuple[str, ...] = field(default=(), compare=False)
    token: str = field(default_factory=lambda: uuid.uuid4().hex, compare=False)
    digest: str = ""

    def resolve(self) -> Callable[..., NDArray | None]:
        with IMPORTED.lock:
            if IMPORTED.token != self.token:
                IMPORTED.forget(self.modules)
                IMPORTED.token, IMPORTED.modules = self.token, self.modules
            with searching(self.folder):
                before = set(sys.path)
                try:
                    return pkgutil.resolve_name(self.name)
                finally:
                    IMPORTED.paths += set(sys.path) - before

    def __call__(
        self,
        theta: Mapping[str, float],
        conditions: Conditions,
        instrument: Instrument,
        rng: np.random.Generator,
    ) -> NDArray:
        function = self.resolve()
        with searching(self.folder):
            # A copy, since the function may draw every mock into one array.
            image = np.array(function(dict(theta), conditions, instrument, rng), np.float32)
        if image.ndim != 2 or not image.size or not np.isfinite(image).all():
            raise ValueError("it must return one image with no NaN")
        return image


@dataclass(frozen=True, kw_only=True)
class CustomSimulator(Simulator):
    function: Function

    def mock(self, choose: Chooser, rng: np.random.Generator) -> Mock:
        conditions = self.sample.draw(rng)
        truth = Truth(
            False, conditions.magnitude, conditions.redshift, math.nan, -1, -1, math.nan, math.nan, 0
        )
        try:
            return Mock(self.function(choose.theta, conditions, self.instrument, rng), truth, choose.record)
        except (Exception, SystemExit) as error:
            return Mock(np.empty((0, 0), np.float32), truth, choose.record, one_line(error))
