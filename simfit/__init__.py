"""Simulation-based inference on galaxy morphology."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .any_simulator import abc
    from .api import predict, run, trend
    from .fit.calibration import calibrate
    from .fit.simulation import simulate
    from .labels.wndchrm import features
    from .measurement import measure
    from .studies.compare import compare

__version__ = "0.1.0"
__all__ = [
    "InputError",
    "abc",
    "calibrate",
    "compare",
    "features",
    "measure",
    "predict",
    "run",
    "simulate",
    "trend",
]

# Imported on first use, so that measuring does not wait for GalSim and scikit-learn to load.
_HOMES = {
    "abc": ".any_simulator",
    "calibrate": ".fit.calibration",
    "compare": ".studies.compare",
    "features": ".labels.wndchrm",
    "measure": ".measurement",
    "predict": ".api",
    "run": ".api",
    "simulate": ".fit.simulation",
    "trend": ".api",
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simfit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
