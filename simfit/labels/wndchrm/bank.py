"""Wndchrm's long bank: which families are computed on which planes, and what the 2,919 values are called."""

from functools import partial

import numpy as np

from ...morphology.jit import Floats
from .contrasts import EDGES, GABOR, INVERSE_OBJECTS, OBJECTS
from .distributions import GINI, MULTISCALE, PIXELS, ascending
from .family import FeatureFamily
from .haralick import HARALICK
from .lines import COMB, RADON
from .polynomials import CHEBYSHEV, CHEBYSHEV_FOURIER, ZERNIKE, zernike
from .textures import FRACTAL, TAMURA
from .transforms import TRANSFORMS

_EVERYWHERE = (COMB, HARALICK, MULTISCALE, TAMURA, RADON, FRACTAL, PIXELS, GINI)
_ABOUT_CENTRE = (CHEBYSHEV_FOURIER, CHEBYSHEV, ZERNIKE, *_EVERYWHERE)
# A centroid means something only on planes that still look like the galaxy.
_ABOUT_CENTROID = (
    CHEBYSHEV_FOURIER,
    CHEBYSHEV,
    ZERNIKE._replace(compute=partial(zernike, centroid=True)),
    *_EVERYWHERE,
)

PLAN: dict[str, tuple[FeatureFamily, ...]] = {
    "raw": (EDGES, OBJECTS, INVERSE_OBJECTS, GABOR, *_ABOUT_CENTROID),
    "fourier": _ABOUT_CENTRE,
    "wavelet": _ABOUT_CENTRE,
    "chebyshev": _ABOUT_CENTRE,
    "fourier_chebyshev": _EVERYWHERE,
    "fourier_wavelet": _EVERYWHERE,
    "wavelet_fourier": _ABOUT_CENTRE,
    "chebyshev_fourier": _EVERYWHERE,
    "wavelet_chebyshev": _EVERYWHERE,
    "edge": _ABOUT_CENTROID,
    "edge_fourier": _ABOUT_CENTRE,
    "edge_wavelet": _ABOUT_CENTRE,
}
"""The families on each plane. A plane is named for its transforms, in the order that they are applied."""

NAMES = [
    f"{family.name}__{plane}__{label}"
    for plane, families in PLAN.items()
    for family in families
    for label in family.labels
]


def bank(frame: Floats) -> Floats:
    """The values that `NAMES` lists, for a finite square with an even side."""
    planes, values = {"raw": frame}, []
    for name, families in PLAN.items():
        if name not in planes:
            source, _, transform = name.rpartition("_")
            planes[name] = TRANSFORMS[transform](planes[source or "raw"])
        ordered = ascending(planes[name])
        values += [family.compute(ordered if family.ordered else planes[name]) for family in families]
    return np.concatenate(values)
