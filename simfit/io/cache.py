"""The user's cache of measured mocks, keyed by everything that shapes them."""

import dataclasses
import hashlib
import io
import os
import shutil
from datetime import datetime
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import platformdirs
from numpy.typing import NDArray

import simulators
from simulators.population.parts import Part
from simulators.shared import SharedArray

from .. import __version__
from ..morphology.jit import ENGINE, source_digest
from .files import replacing

FORMAT = 2
_CHECKSUM = 32  # bytes, after the array's own


def cache_folder() -> Path:
    root = os.environ.get("SIMFIT_CACHE") or platformdirs.user_cache_path("simfit")
    return Path(root) / f"banks-v{FORMAT}"


@cache
def _code() -> tuple[str, ...]:
    digest = source_digest(
        Path(simulators.__file__).parent,
        *(Path(__file__).parents[1] / name for name in ("survey", "samples")),
    )
    return __version__, ENGINE, digest, *map(version, ("astropy", "galsim", "numba", "numpy", "scipy", "sep"))


def _plain(value: Any) -> Any:
    if isinstance(value, Part) and value.packed:
        return value.packed.digest
    if dataclasses.is_dataclass(value):
        return type(value).__name__, [
            _plain(getattr(value, field.name)) for field in dataclasses.fields(value) if field.compare
        ]
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype.str, hashlib.sha256(value.tobytes()).hexdigest()
    if isinstance(value, dict):
        return [(key, _plain(item)) for key, item in sorted(value.items())]
    return [_plain(item) for item in value] if isinstance(value, list | tuple) else value


def fingerprint(value: Any) -> str:
    """A key for dataclasses, arrays and plain values, which also changes with the code that uses them."""
    return hashlib.sha256(repr((_code(), _plain(value))).encode()).hexdigest()[:24]


def _checksum(name: str, content: bytes) -> bytes:
    return hashlib.sha256(name.encode() + content).digest()


def load_array(name: str) -> NDArray | None:
    """None if the entry is absent or damaged."""
    try:
        content = (cache_folder() / f"{name}.npy").read_bytes()
    except OSError:
        return None
    whole = content[-_CHECKSUM:] == _checksum(name, content[:-_CHECKSUM])
    return np.load(io.BytesIO(content), allow_pickle=False) if whole else None


def store_array(name: str, array: NDArray) -> None:
    content = io.BytesIO()
    np.save(content, array, allow_pickle=False)
    content.write(_checksum(name, content.getvalue()))
    try:
        with replacing(cache_folder() / f"{name}.npy") as partial:
            partial.write_bytes(content.getbuffer())
    except OSError as error:
        raise OSError(
            error.errno,
            f"cannot add to the cache in {cache_folder()}: {os.strerror(error.errno or 0)}. Free some space, "
            "or point SIMFIT_CACHE elsewhere, and repeat the command",
        ) from error


def share_array(array: NDArray) -> SharedArray:
    """Put an array where the workers can read it."""
    digest = fingerprint(array)
    store_array(f"shared/{digest}", array)
    return SharedArray(cache_folder() / "shared" / f"{digest}.npy", digest)


def contents() -> list[tuple[str, datetime, int]]:
    """Each entry's name, when it was last added to, and its bytes; the newest last."""
    entries = []
    for folder in cache_folder().glob("*/"):
        if files := [file.stat() for file in folder.rglob("[!.]*") if file.is_file()]:
            written = datetime.fromtimestamp(max(file.st_mtime for file in files))
            entries.append((folder.name, written, sum(file.st_size for file in files)))
    return sorted(entries, key=lambda entry: entry[1])


def clear() -> None:
    """Empty the cache, with what earlier versions left there."""
    for folder in cache_folder().parent.glob("banks-v[0-9]*/"):
        shutil.rmtree(folder)
