"""The user's cache of measured mocks and image features, keyed by everything that shapes them."""

import dataclasses
import hashlib
import os
import shutil
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

import simulators
from simulators.shared import SharedArray

from . import __version__
from .files import replacing
from .morphology.jit import ENGINE, source_digest

FORMAT = 1


def cache_folder() -> Path:
    root = os.environ.get("SIMFIT_CACHE") or platformdirs.user_cache_path("simfit")
    return Path(root) / f"banks-v{FORMAT}"


@cache
def _code() -> tuple[str, ...]:
    digest = source_digest(Path(simulators.__file__).parent, Path(__file__).parent / "survey")
    return __version__, ENGINE, digest, *map(version, ("galsim", "numpy", "sep"))


def _plain(value: Any) -> Any:
    if dataclasses.is_dataclass(value):
        return type(value).__name__, [
            _plain(getattr(value, field.name)) for field in dataclasses.fields(value) if field.compare
        ]
    if isinstance(value, np.ndarray):
        return value.shape, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, dict):
        return [(key, _plain(item)) for key, item in sorted(value.items())]
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def fingerprint(value: Any) -> str:
    """A key for dataclasses, arrays and plain values, which also changes with the code that uses them."""
    return hashlib.sha256(repr((_code(), _plain(value))).encode()).hexdigest()[:24]


def load_array(name: str) -> NDArray | None:
    """None if the entry is absent or damaged."""
    try:
        return np.load(cache_folder() / f"{name}.npy", allow_pickle=False)
    except (OSError, ValueError, EOFError):
        return None


def store_array(name: str, array: NDArray) -> None:
    with replacing(cache_folder() / f"{name}.npy") as partial:
        np.save(partial, array, allow_pickle=False)


def share_array(array: NDArray) -> SharedArray:
    """Put an array where the workers can read it."""
    digest = fingerprint(array)
    store_array(f"shared/{digest}", array)
    return SharedArray(cache_folder() / "shared" / f"{digest}.npy", digest)


def contents() -> tuple[int, int]:
    """The number of batches of mocks in the cache, and its size in bytes."""
    batches = {file.parent.name for file in cache_folder().glob("*/*.npy")} - {"shared"}
    return len(batches), sum(file.stat().st_size for file in cache_folder().rglob("*.npy"))


def clear() -> None:
    if cache_folder().exists():
        shutil.rmtree(cache_folder())
