"""`simfit.features`: arrays in, a table of features out."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import ThreadpoolController

from ... import __version__
from ...errors import InputError
from ...io.files import FORMAT
from ...morphology.jit import source_digest
from ...parallel import Workers, ordered_map
from . import bank
from .family import group
from .framing import SIDE, filled, otsu_frame
from .galaxy import polar_features, polar_names

VERSION = 1
"""Raised whenever a feature's definition changes, so that models trained before are refused."""

CODE = source_digest(Path(__file__).parent)
BATCH = 16
_LARGEST = np.finfo(np.float32).max


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@dataclass(frozen=True)
class Extractor:
    """
    Attributes
    ----------
    first_view
        The width in pixels from which Otsu framing widens; None to take each picture whole.
    polar
        Whether the polar family follows the bank.
    """

    first_view: int | None = SIDE
    polar: bool = True

    def __post_init__(self) -> None:
        if self.first_view is not None and self.first_view < 8:
            raise InputError(f"the first view must be at least 8 pixels wide, not {self.first_view}")

    @cached_property
    def names(self) -> list[str]:
        """``family__plane__value`` for each feature."""
        return [*bank.NAMES, *(polar_names() if self.polar else ())]

    @property
    def identifier(self) -> str:
        """Features can be compared only if they share this."""
        view = f"otsu{self.first_view}" if self.first_view else "whole"
        return f"wndchrm-v{VERSION}-{view}{'-polar' * self.polar}"

    @property
    def meta(self) -> dict[str, Any]:
        return {"simfit": __version__, "format": FORMAT, "features": self.identifier, "engine": CODE}

    def row(self, picture: NDArray) -> NDArray[np.float32]:
        """One picture's features: all finite, or all NaN if it has no finite pixel."""
        if (pixels := filled(picture)) is None:
            return np.full(len(self.names), np.nan, np.float32)
        with _thread_pools().limit(
            limits=1
        ):  # threads would only slow these small products, and reorder their sums
            values = bank.bank(otsu_frame(pixels, self.first_view or max(pixels.shape))[0])
            if self.polar:
                values = np.concatenate([values, polar_features(pixels)])
        return values.clip(-_LARGEST, _LARGEST).astype(np.float32)

    def rows(self, pictures: Iterable[NDArray]) -> NDArray[np.float32]:
        return np.array([self.row(picture) for picture in pictures])

    def table(self, values: NDArray, records: NDArray | None = None) -> Table:
        """The fields of ``records``, then a column for each of ``values``' own, which are not copied."""
        leading = {} if records is None else {name: records[name] for name in records.dtype.names or ()}
        return Table(leading | dict(zip(self.names, values.T, strict=True)), meta=self.meta, copy=False)


def unpacked(table: Table) -> Table:
    """A table of features with a column for each, as in every format but FITS, where they come as vectors."""
    columns: dict[str, Any] = dict(table.columns)
    for key, members in groupby(Extractor().names, group):
        if key in columns:
            columns.update(
                zip(members, np.ma.filled(columns.pop(key), np.nan).T.view(np.ndarray), strict=True)
            )
    return Table(columns, meta={key.lower(): value for key, value in table.meta.items()}, copy=False)


def batches(items: Any) -> Iterator[Any]:
    return (items[start : start + BATCH] for start in range(0, len(items), BATCH))


def workers_for(items: Sequence | NDArray, workers: Workers) -> Workers:
    """Starting the other cores takes longer than a few pictures do."""
    return 1 if workers is None and len(items) <= 8 * BATCH else workers


def features(
    images: ArrayLike | Sequence[ArrayLike],
    *,
    workers: Workers = None,
    first_view: int | None = SIDE,
    polar: bool = True,
) -> Table:
    """Compute Wndchrm's 2,919 features and the polar family for pictures that are each centred on a galaxy.

    Parameters
    ----------
    images
        Grey levels of shape (n, ny, nx), a list of pictures of any sizes, or one of shape (ny, nx).
        NaN and masked pixels are missing data. No argument is modified.
    workers
        Processes to use; by default one per core. The values do not depend on it.
    first_view
        The bank sees 120 x 120 pixels: a view that starts this many of the picture's pixels wide, and widens
        until the galaxy fits. With None it sees the whole picture.
    polar
        Whether to add the polar family.

    Returns
    -------
    Table
        A row per picture, and a column ``family__plane__value`` per feature. A picture with no finite pixel is NaN.

    Examples
    --------
    >>> len(features(stamps[:2], polar=False, workers=1).colnames)
    2919
    """
    extractor, pictures = Extractor(first_view, polar), _pictures(images)
    values = np.empty((len(pictures), len(extractor.names)), np.float32)
    computed = ordered_map(extractor.rows, batches(pictures), workers_for(pictures, workers))
    for rows, target in zip(computed, batches(values), strict=True):
        target[:] = rows
    return extractor.table(values)


def _pictures(images: Any) -> list[NDArray]:
    if not isinstance(images, list | tuple) or (images and np.ndim(images[0]) < 2):
        images = np.asanyarray(images)
        if images.ndim not in (2, 3):
            raise InputError(
                f"images must be grey levels of shape (n, ny, nx) or (ny, nx), not {images.dtype} of shape "
                f"{images.shape}; for files, use the command simfit features"
            )
        images = [images] if images.ndim == 2 else images
    pictures = []
    for index, image in enumerate(images):
        picture = np.asarray(image)
        if picture.ndim != 2 or not picture.size or picture.dtype.kind not in "biuf":
            raise InputError(
                f"image {index} must be numbers of shape (ny, nx), not {picture.dtype} of shape {picture.shape}"
            )
        if picture.shape[1] in (3, 4) and len(picture) > 8:
            raise InputError(
                f"image {index} has shape {picture.shape}; if the last axis is colour, average over it"
            )
        pictures.append(
            np.where(np.ma.getmask(image), np.nan, picture) if np.ma.is_masked(image) else picture
        )
    return pictures
