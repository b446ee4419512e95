"""Simulation-based inference on galaxy morphology."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .any_simulator import abc
    from .fit.workflow import run
    from .labels.wndchrm import features
    from .measurement import measure

__version__ = "0.1.0"
__all__ = ["InputError", "abc", "features", "measure", "run"]

# Imported on first use, so that measuring does not wait for GalSim and scikit-learn to load.
_HOMES = {
    "abc": ".any_simulator",
    "features": ".labels.wndchrm",
    "measure": ".measurement",
    "run": ".fit.workflow",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simfit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
