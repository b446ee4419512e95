"""Galaxies to pixels: instruments, noise, populations, light profiles and scenes.

Angles are in arcseconds and fluxes in the image's own units. Nothing here imports simfit.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from .population.latents import Latent
from .population.laws import MergerLaw
from .population.parameters import Parameter
from .population.parts import Part

if TYPE_CHECKING:
    from .stamps import degrade, preset, render_merger

__all__ = ["Latent", "MergerLaw", "Parameter", "Part", "degrade", "preset", "render_merger"]


def __getattr__(name: str) -> Any:
    """The functions are imported on first use, since they need GalSim."""
    if name not in __all__:
        raise AttributeError(f"module 'simulators' has no attribute {name!r}")
    return getattr(import_module(".stamps", __name__), name)
