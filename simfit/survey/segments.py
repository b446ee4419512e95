"""Where each label of a segmentation map lies, found without holding the whole map."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError

_BAND = 2**22  # pixels read at a time


def as_labels(segmap: NDArray) -> NDArray[np.int64]:
    """A segmap's pixels as integers, refusing any that are not whole numbers."""
    if segmap.dtype.kind == "f":
        segmap = np.nan_to_num(segmap, nan=0.0)
        if (segmap != np.rint(segmap)).any():
            raise InputError("a segmap must hold whole numbers, with 0 for the sky")
    return np.array(segmap, np.int64, order="C")


def _merge(labels: NDArray, boxes: NDArray) -> tuple[NDArray, NDArray]:
    order = np.argsort(labels, kind="stable")
    labels, first = np.unique(labels[order], return_index=True)
    low, high = np.minimum.reduceat(boxes[order], first), np.maximum.reduceat(boxes[order], first)
    return labels, np.column_stack([low[:, 0], high[:, 1], low[:, 2], high[:, 3]])


def find_segments(segmap: Any) -> tuple[NDArray, NDArray]:
    """The positive labels in order, and their boxes as rows of (y0, y1, x0, x1)."""
    ny, nx = segmap.shape
    step, found = max(1, _BAND // nx), []
    for top in range(0, ny, step):
        band = as_labels(segmap[top : top + step])
        changes = np.ones(band.shape, bool)
        changes[:, 1:] = band[:, 1:] != band[:, :-1]
        starts = np.flatnonzero(changes)
        lengths, labels = np.diff(starts, append=band.size), band.ravel()[starts]
        y, x = np.divmod(starts, nx)
        runs = np.column_stack([top + y, top + y + 1, x, x + lengths])
        found.append(_merge(labels[labels > 0], runs[labels > 0]))
    return _merge(*(np.concatenate(parts) for parts in zip(*found, strict=True)))
