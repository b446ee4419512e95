"""Large arrays that every worker reads from one file, rather than being sent a copy with each task."""

from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray


@lru_cache(maxsize=4)
def _open(path: Path) -> NDArray:
    return np.asarray(np.load(path, mmap_mode="r", allow_pickle=False))


@dataclass(frozen=True)
class SharedArray:
    """A .npy file, identified by the ``digest`` of its contents."""

    path: Path = field(compare=False)
    digest: str

    @property
    def array(self) -> NDArray:
        return _open(self.path)
