"""Priors, the reweighted bank, ABC-SMC and emcee. Nothing here knows of galaxies."""
