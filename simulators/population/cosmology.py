"""Angular sizes in astropy's Planck 2018 cosmology."""

from functools import cache

import numpy as np
from numpy.typing import NDArray


@cache
def _table() -> tuple[NDArray, NDArray]:
    from astropy.cosmology import Planck18

    redshifts = np.geomspace(1e-3, 30, 400)
    return redshifts, Planck18.kpc_proper_per_arcmin(redshifts).value / 60


def kpc_per_arcsec(redshift: float) -> float:
    return float(np.interp(redshift, *_table()))
