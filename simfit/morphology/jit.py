"""How the kernels are compiled and cached."""

import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any, cast

import numba
import numpy as np
from numpy.typing import NDArray

type Floats = NDArray[np.float64]
type Bools = NDArray[np.bool_]
type Ints = NDArray[np.int32]
type Labels = NDArray[np.int64]
type Box = tuple[int, int, int, int]
"""Rows ``y0:y1`` and columns ``x0:x1``, as ``(y0, y1, x0, x1)``."""

at_run_time: Callable[[int], int] = np.int64  # type: ignore[assignment]
"""Hides a constant from Numba, which would compile a kernel again for each value that it is called with."""


# Sums may be reordered, so that they vectorise. NaN keeps its meaning: it marks unusable pixels.
_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "fastmath": {"reassoc", "contract", "nsz"},
    "no_cfunc_wrapper": True,
}


def source_digest(*folders: Path) -> str:
    """A short hash of the Python files in ``folders``."""
    files = sorted(path for folder in folders for path in folder.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:16]


ENGINE = source_digest(Path(__file__).parent)
"""Identifies this engine: it changes whenever any kernel does."""


def kernel[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that other kernels call."""
    return cast(F, numba.njit(**_OPTIONS)(function))


def entry_point[F: Callable[..., Any]](function: F) -> F:
    """Compile a function that Python calls, and cache it on disk with the kernels it uses.

    Numba only notices edits to the function's own file, so the cache is also named after `ENGINE`.
    """
    function.__qualname__ += f"_{ENGINE}"
    return cast(F, numba.njit(cache=True, **_OPTIONS)(function))
