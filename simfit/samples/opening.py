"""Galaxies from a user's images: a cube, a file for each, mosaics, or arrays in memory."""

from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..config.experiment import MAX_STAMP
from ..errors import InputError
from ..morphology.engine import Planes, Settings
from ..survey.catalogues import Catalogue
from ..survey.headers import Calibration
from ..survey.inputs import Inputs, cube_ids
from ..survey.masks import check_mask
from ..survey.naming import is_bitmap, split_hdu, with_hdu
from ..survey.redshifts import read_redshifts
from ..survey.sources import Measurer
from ..survey.tables import as_table
from .galaxies import Galaxies, places
from .stamps import Mosaics, Stamps


def open_images(
    inputs: Inputs,
    catalogue: Catalogue | None,
    side: int,
    *,
    widest: int = MAX_STAMP,
    stated: Calibration | None = None,
    threads: int | None = 1,
) -> Galaxies:
    """Images are mosaics if a catalogue locates targets in them, or if there is one, or they exceed ``widest``.

    Stamps cut from them have ``side`` pixels, and without a catalogue every source detected is a target. What
    is ``stated`` takes the place of the headers' values.
    """
    files = mosaics = None
    read: Callable[[int], Planes]
    if inputs.is_cube:
        ids, read = cube_ids(inputs.first, catalogue), inputs.open(0)[1].__getitem__
        which = np.zeros(len(ids), int)
    elif inputs.named or not (catalogue or inputs.alone or max(inputs.first.data.shape) > widest):
        ids, read, which = inputs.ids, lambda place: inputs.open(place)[1][:, :], np.arange(len(inputs.ids))
        files = [path if split_hdu(path)[1] else with_hdu(path, inputs.hdu) for path in inputs.paths]
    else:
        ids, which, positions = (
            (catalogue.ids, *inputs.locate(catalogue)) if catalogue else _detected(inputs, threads)
        )
        mosaics = cutter = Mosaics(inputs, catalogue, side, which, positions)
        read = lambda place: cutter.cut(cutter.origins[place])  # noqa: E731
    calibration = lru_cache(64)(lambda index: inputs.image(index).calibration.updated(stated))
    header = None if any(map(is_bitmap, inputs.paths)) else lambda place: calibration(int(which[place]))
    stamps = Stamps(read, np.arange(len(ids)), header, files, mosaics)
    return Galaxies(name=inputs.name, ids=ids, numbered=inputs.is_cube and not catalogue, stamps=stamps)


def _detected(inputs: Inputs, threads: int | None) -> tuple[list[str], NDArray, NDArray]:
    """Each source's id, its image, and its x and y there."""
    measurer = Measurer(settings=Settings(columns=("flux",)), workers=threads)
    found = [measurer.image(inputs.open(index)[1]) for index in range(len(inputs.paths))]
    return (
        [f"{name}-{label}" for name, part in zip(inputs.ids, found, strict=True) for label in part.labels],
        np.repeat(np.arange(len(found)), [len(part.labels) for part in found]),
        np.hstack([[part.rows["xc_centroid"], part.rows["yc_centroid"]] for part in found]),
    )


def in_memory(images: Sequence[Any], redshifts: ArrayLike | None, masks: Sequence[Any] | None) -> Galaxies:
    if not (count := len(images)) or any(np.ndim(image) != 2 for image in images):
        raise InputError("images must be stamps of shape (n, ny, nx), or a list of stamps of any sizes")
    if masks is not None:
        if [np.shape(mask) for mask in masks] != [np.shape(image) for image in images]:
            raise InputError("masks must have the images' shapes")
        check_mask(images, masks, "masks")
    given = np.full(count, np.nan) if redshifts is None else _filled(redshifts)
    if given.shape != (count,):
        raise InputError(f"there are {count:,} images, but redshifts has shape {given.shape}")
    checked = read_redshifts(as_table({"redshift": given}, "redshifts"))

    def read(place: int) -> Planes:
        return Planes(_filled(images[place]), mask=None if masks is None else np.asarray(masks[place], bool))

    stamps = Stamps(read, np.arange(count))
    return Galaxies(
        name="images", ids=places(count), stamps=stamps, redshifts=checked.values if checked else given
    )


def _filled(values: ArrayLike) -> NDArray:
    return np.asarray(np.ma.filled(np.ma.array(values, float), np.nan))
