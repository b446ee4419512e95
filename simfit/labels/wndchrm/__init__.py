"""Pixels to the Wndchrm feature bank, and a family made for galaxies."""
