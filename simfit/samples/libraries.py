"""Reading a folder of galaxy images and their table as a `Library`."""

import numpy as np
from numpy.typing import NDArray
from skimage.segmentation import expand_labels

from simulators.library import Cloud, Library

from ..config import experiment as schema
from ..errors import InputError
from ..io.cache import share_array
from ..morphology.engine import segment_near
from ..morphology.sky import inspect_image
from ..survey.catalogues import Catalogue, read_catalogue
from ..survey.detection import Detector
from ..survey.images import ImageFile
from ..survey.inputs import Inputs
from ..survey.tables import find_column, numbers, texts

_ANSWERS = {
    **dict.fromkeys(("1", "1.0", "true", "yes", "t", "y"), True),
    **dict.fromkeys(("0", "0.0", "false", "no", "f", "n"), False),
}
_WINGS = 3  # px beyond a footprint that are kept


def load_library(given: schema.LibrarySettings, instrument_fwhm: float) -> Library:
    table = read_catalogue(given.table) if given.table else None
    inputs = Inputs.find([given.images], table, given.hdu, {}, by_name=True)
    count = len(inputs.paths)
    if table and not inputs.named and len(table.ids) != count:
        raise InputError(f"model.library: the ids in {table.path} must name the image files, one each")
    merger, redshift = _mergers(table, count), table.redshifts() if table else None
    if redshift is not None and not (redshift > 0).all():
        raise InputError(
            f"model.library: every row of {given.table} needs a redshift above 0, or drop that column"
        )
    if merger.all():
        raise InputError(
            f"model.library: {given.table} marks every image as a merger; a fit needs the others too"
        )
    if given.fwhm > 1.001 * instrument_fwhm:
        raise InputError(
            f"model.library.fwhm is {given.fwhm:g} arcsec, "
            f"and images cannot be sharpened to the instrument's {instrument_fwhm:g}"
        )
    has_scales = table and "pixel_scale" in table.table.colnames
    scales = numbers(table.table, "pixel_scale") if table and has_scales else np.zeros(count)
    clouds = []
    for row in range(count):
        image = inputs.image(row)
        if not (scale := np.nan_to_num(scales[row]) or given.pixel_scale or image.calibration.pixel_scale):
            raise InputError(
                f"model.library.pixel_scale is needed, since the header of {image.path} gives none"
            )
        clouds.append(Cloud.from_image(_galaxy(image, given.units, merger[row]), scale))
    return Library(
        points=share_array(np.concatenate([cloud.points for cloud in clouds]).astype(np.float32)),
        starts=np.cumsum([0] + [len(cloud.points) for cloud in clouds]),
        cell=np.array([cloud.cell for cloud in clouds]),
        radius=np.array([cloud.radius for cloud in clouds]),
        redshift=redshift,
        merger=merger,
        fwhm=given.fwhm,
    )


def _mergers(table: Catalogue | None, count: int) -> NDArray:
    if not table or not (name := find_column(table.table, "merger", "is_merger")):
        return np.zeros(count, bool)
    cells = texts(table.table, name)
    if odd := [cell for cell in cells if cell.lower() not in _ANSWERS]:
        raise InputError(f"{table.path}, column {name!r}: {odd[0]!r} is neither true nor false")
    return np.array([_ANSWERS[cell.lower()] for cell in cells])


def _galaxy(image: ImageFile, units: str, merger: bool) -> NDArray:
    """The central source, or for a merger every source, with zero for the sky."""
    if len(image.data.shape) != 2:
        raise InputError(f"model.library: {image.path} is a cube; give a file per galaxy")
    pixels = np.array(image.data[:, :], float)
    if units == "mag":
        pixels = 10 ** (-0.4 * (pixels - np.nanmin(pixels)))
    pixels, level, _, _ = inspect_image(pixels)
    segmap = Detector(contrast=1.0)(pixels).segmap
    ny, nx = pixels.shape
    label = segment_near(segmap, 0.5 * (nx - 1), 0.5 * (ny - 1), 0.5 * min(ny, nx))[0]
    grown = expand_labels(segmap, _WINGS)
    pixels = np.where(grown > 0 if merger else grown == label, np.nan_to_num(pixels - level), 0.0)
    if not label or not pixels.sum() > 0:
        raise InputError(f"model.library: no galaxy was found in {image.path}")
    return pixels
