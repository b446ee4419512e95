"""Statistics to a distance: reductions, kernel densities and divergences. Nothing here knows of galaxies."""
