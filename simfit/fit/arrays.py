"""Stamps that are in memory, in place of an experiment's files."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..experiment import Observed
from ..morphology.engine import Planes
from ..survey.masks import check_mask
from ..survey.redshifts import read_redshifts
from ..survey.stamps import Stamps
from ..survey.tables import as_table


class InMemory(Observed, frozen=True):
    """The ``observed`` section of an experiment whose galaxies are given as `Arrays`."""

    names_a_source: ClassVar[bool] = False


class Arrays(NamedTuple):
    stamps: Stamps
    redshifts: NDArray | None

    @classmethod
    def of(cls, images: Sequence[Any], redshifts: ArrayLike | None, masks: Sequence[Any] | None) -> Self:
        if not len(images) or any(np.ndim(image) != 2 for image in images):
            raise InputError("images must be stamps of shape (n, ny, nx), or a list of stamps of any sizes")
        if masks is not None:
            if [np.shape(mask) for mask in masks] != [np.shape(image) for image in images]:
                raise InputError("masks must have the images' shapes")
            check_mask(images, masks, "masks")
        if redshifts is not None:
            redshifts = np.ma.filled(np.ma.array(redshifts, float), np.nan)
            if redshifts.shape != (len(images),):
                raise InputError(
                    f"there are {len(images):,} images, but redshifts has shape {redshifts.shape}"
                )
            redshifts = read_redshifts(as_table({"redshift": redshifts}, "redshifts")).values  # type: ignore[union-attr]

        def read(row: int) -> Planes:
            image: NDArray = np.ma.filled(np.ma.array(images[row], float), np.nan)
            return Planes(np.asarray(image), mask=None if masks is None else np.asarray(masks[row], bool))

        return cls(
            Stamps([str(row) for row in range(len(images))], read, np.zeros(len(images), int)), redshifts
        )
