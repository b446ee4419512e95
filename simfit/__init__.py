"""Simulation-based inference on galaxy morphology."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .errors import InputError

if TYPE_CHECKING:
    from .api import run as run
    from .fit.calibration import calibrate as calibrate
    from .fit.result import FitResult as FitResult
    from .fit.result import load_fit as load_fit
    from .fit.simulation import simulate as simulate
    from .fit.workflow import infer as infer
    from .inference.any_simulator import abc as abc
    from .labels.predict import predict as predict
    from .labels.training import train as train
    from .labels.wndchrm import features as features
    from .measuring.measurement import measure as measure
    from .report.style import show as show
    from .studies.compare import compare as compare
    from .studies.spaces import divergence as divergence
    from .studies.spaces import reduce as reduce
    from .studies.trend import trend as trend

__version__ = "0.1.0"

# Imported on first use, so that measuring does not wait for GalSim and scikit-learn to load.
_HOMES = {
    "FitResult": ".fit.result",
    "abc": ".inference.any_simulator",
    "calibrate": ".fit.calibration",
    "compare": ".studies.compare",
    "divergence": ".studies.spaces",
    "features": ".labels.wndchrm",
    "infer": ".fit.workflow",
    "load_fit": ".fit.result",
    "measure": ".measuring.measurement",
    "predict": ".labels.predict",
    "reduce": ".studies.spaces",
    "run": ".api",
    "show": ".report.style",
    "simulate": ".fit.simulation",
    "train": ".labels.training",
    "trend": ".studies.trend",
}
__all__ = ["InputError", *_HOMES]


def __dir__() -> list[str]:
    return [*__all__, "__version__"]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'simfit' has no attribute {name!r}")
    return getattr(import_module(_HOMES[name], __name__), name)
