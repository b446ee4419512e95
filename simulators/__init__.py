"""Galaxies to pixels: instruments, noise, populations, light profiles and scenes.

Angles are in arcseconds and fluxes in the image's own units. Nothing here imports simfit.
"""
