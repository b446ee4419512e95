"""Galaxies with their images, real or mock: what fits, studies and classifiers all start from."""
