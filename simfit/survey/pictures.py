"""Reading a picture of one galaxy, from JPEG, PNG, TIFF or FITS, as grey levels."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from .bitmaps import read_bitmap
from .cubes import check_stamps_not_bands
from .images import open_image
from .naming import is_fits


def read_picture(path: Path | str) -> NDArray[np.float64]:
    """The picture's grey levels, in the file's own units and order of rows. Missing pixels are NaN.

    A FITS file's HDU may be named as ``path[HDU]``.
    """
    path = Path(path)
    if not is_fits(path):
        return read_bitmap(path)
    image = open_image(path)
    if len((data := image.data).shape) == 3:
        check_stamps_not_bands(image)
        raise InputError(f"{path} is a cube of {data.shape[0]:,} stamps, where one picture is needed")
    return np.array(data[:], float)
