"""Galaxies to pixels: instruments, noise, populations, light profiles and scenes.

Angles are in arcseconds and fluxes in the image's own units. Nothing here imports simfit.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
