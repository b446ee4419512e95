"""Simulation-based inference on galaxy morphology."""

import lazy_loader

__version__ = "0.1.0"

# __init__.pyi lists the names. Each is imported on first use, so that measuring does not wait for GalSim.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
