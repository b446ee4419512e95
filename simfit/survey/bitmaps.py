"""Reading JPEG, PNG and TIFF files as grey levels."""

import warnings
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from PIL import Image, UnidentifiedImageError

from ..errors import InputError

_LUMA = np.array([0.299, 0.587, 0.114])  # ITU-R 601, the grey that a JPEG stores


def read_bitmap(path: Path) -> NDArray[np.float64]:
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
