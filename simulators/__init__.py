"""Galaxies to pixels: instruments, noise, populations, light profiles and scenes.

Angles are in arcseconds and fluxes in the image's own units. Nothing here imports simfit.
"""

from .population.latents import Latent
from .population.laws import MergerLaw
from .population.parameters import Parameter
from .population.parts import Part

__all__ = ["Latent", "MergerLaw", "Parameter", "Part"]
