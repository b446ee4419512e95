"""Reading a picture of one galaxy, from JPEG, PNG, TIFF or FITS, as grey levels."""

import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from ..errors import InputError
from .images import open_image, split_hdu, stem

_LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R 601, the grey that a JPEG stores


def is_fits(path: Path) -> bool:
    path = split_hdu(path)[0]
    return stem(path) != path.name


def read_picture(path: Path | str) -> NDArray[np.float64]:
    """The picture's grey levels, in the file's own units and order of rows. Missing pixels are NaN.

    A FITS file's HDU may be named as ``path[HDU]``.
    """
    path = Path(path)
    if not is_fits(path):
        return _read_bitmap(path)
    data = open_image(path).data
    if len(data.shape) == 3 and data.shape[0] > 1:
        raise InputError(f"{path} is a cube of {data.shape[0]:,} stamps, where one picture is needed")
    return np.array(data[:], float).reshape(data.shape[-2:])


def _read_bitmap(path: Path) -> NDArray[np.float64]:
    try:
        with (
            warnings.catch_warnings(action="ignore"),
            Image.open(path, formats=("JPEG", "PNG", "TIFF")) as file,
        ):
            file.draft("L", None)  # a JPEG's colours need not be decoded
            if file.mode in ("L", "F") or file.mode.startswith("I"):
                return np.asarray(file).astype(float)
            return np.asarray(file.convert("RGB")) @ _LUMA
    except UnidentifiedImageError as error:
        raise InputError(f"cannot read {path}: it is not a JPEG, PNG or TIFF that simfit knows") from error
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise InputError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error
