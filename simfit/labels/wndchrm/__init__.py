"""Pixels to the Wndchrm feature bank, and a family made for galaxies."""

from .extraction import Extractor, features, unpacked
from .streaming import feature_table

__all__ = ["Extractor", "feature_table", "features", "unpacked"]
