"""Finding a bias study's galaxies again in real, shallower images."""

import numpy as np
from astropy.coordinates import SkyCoord
from astropy.table import Table

from simulators.instruments import Instrument

from ..config.experiment import Observed
from ..errors import InputError
from ..samples.galaxies import Galaxies
from ..samples.opening import open_images
from ..samples.stamps import Stamps
from ..survey.catalogues import Catalogue, read_catalogue
from ..survey.images import open_image
from ..survey.inputs import Camera, Inputs
from ..survey.naming import find_images, pair_files
from .experiment import Condition


def counterparts(
    given: Observed, deep: Galaxies, condition: Condition, first: Instrument, its: Instrument
) -> Stamps:
    """The same targets in a condition's own images: by catalogue, else by position, else by name; a cube's in order."""
    assert condition.images is not None and given.images is not None
    catalogue = read_catalogue(given.catalog) if given.catalog else _centres(deep)
    images = (
        [condition.images]
        if catalogue
        else pair_files(find_images(given.images), find_images(condition.images), "shallow")
    )
    hdu = given.hdu if condition.hdu is None else condition.hdu
    maps = {"mask": condition.mask} if condition.mask else {}
    inputs = Inputs.find(images, catalogue, hdu, maps, Camera(its.pixel_scale, its.zero_point))
    side = round(deep.pixels[0].image.shape[0] * first.pixel_scale / its.pixel_scale)
    if len(shallow := open_images(inputs, catalogue, side)) != len(deep):
        raise InputError(
            f"{condition.images} holds {len(shallow)} targets, but {given.images} holds {len(deep)}"
        )
    return shallow.pixels


def _centres(deep: Galaxies) -> Catalogue | None:
    """Where the sources that were detected in mosaics lie; None for stamps."""
    if not (mosaics := deep.pixels.mosaics):
        return None
    frames = [open_image(path, mosaics.inputs.hdu, pixels=False).wcs for path in mosaics.inputs.paths]
    if None in frames and len(frames) > 1:
        raise InputError(f"{deep.name}: mosaics without a WCS can be paired only one at a time")
    pixels, sky = mosaics.origins[:, 1:].T + 0.5 * (mosaics.side - 1), np.zeros((2, len(deep)))
    for index, wcs in enumerate(frames):
        if wcs is not None and (here := mosaics.origins[:, 0] == index).any():
            place = wcs.pixel_to_world(*pixels[:, here]).icrs
            sky[:, here] = place.ra.deg, place.dec.deg
    positions = pixels if len(frames) == 1 else None, None if None in frames else SkyCoord(*sky, unit="deg")
    return Catalogue(Table(meta={"path": deep.name}), deep.ids, *positions, {})
