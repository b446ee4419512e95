"""An observed sample as a list of stamps, from a cube or from a file per target."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from numpy.typing import NDArray

from ..errors import InputError
from ..morphology.engine import Planes
from .catalogues import Catalogue
from .images import ImageFile, find_images, open_image, open_science, split_hdu, stem


@dataclass(frozen=True)
class Stamps:
    """
    Attributes
    ----------
    read
        Gives a target's pixels from its index.
    first
        The first file, for its header.
    origins
        For stamps cut from mosaics, shape (n, 3): the mosaic, and x and y there of the stamp's first pixel.
    """

    ids: list[str]
    redshifts: NDArray | None
    read: Callable[[int], Planes]
    first: ImageFile
    origins: NDArray | None = None


def open_stamps(images: Path, catalogue: Catalogue | None, hdu: int | str | None) -> Stamps:
    """``images`` is a cube, a folder, a glob, or a pattern with ``{id}``."""
    paths = _by_pattern(images, catalogue) if "{id}" in str(images) else find_images(images)
    first = open_science(paths[0], hdu)
    redshifts = catalogue.redshifts() if catalogue else None
    if len(first.data.shape) == 3:
        if len(paths) > 1:
            raise InputError(f"{first.path} is a cube, so it must be the only image")
        count = first.data.shape[0]
        if catalogue and len(catalogue.ids) != count:
            raise InputError(
                f"{first.path} has {count} stamps, but {catalogue.path} has {len(catalogue.ids)} rows"
            )
        ids = catalogue.ids if catalogue else [str(i) for i in range(count)]
        return Stamps(ids, redshifts, lambda i: Planes(first.data[i]), first)
    if catalogue and "{id}" not in str(images):
        paths = _by_name(paths, catalogue)

    def read(index: int) -> Planes:
        data = open_image(paths[index], hdu).data
        if len(data.shape) != 2:
            raise InputError(f"{paths[index]} is a cube, so it must be the only image")
        return Planes(data[:, :])

    return Stamps(catalogue.ids if catalogue else [stem(path) for path in paths], redshifts, read, first)


def _by_pattern(pattern: Path, catalogue: Catalogue | None) -> list[Path]:
    if catalogue is None:
        raise InputError(f"{pattern} needs a catalogue with an id column; without one, write * for {{id}}")
    paths = [Path(str(pattern).replace("{id}", name)) for name in catalogue.ids]
    if absent := [path for path in paths if not split_hdu(path)[0].is_file()]:
        raise InputError(
            f"{len(absent)} of the {len(paths)} ids in {catalogue.path} have no image, such as {absent[0]}"
        )
    return paths


def _by_name(paths: list[Path], catalogue: Catalogue) -> list[Path]:
    """Each id's file: the one whose name is the id, or has it as a word."""
    files: dict[str, list[Path]] = {}
    for path in paths:
        words = {stem(path), path.name, *re.split(r"[_\-. ]", stem(path))}
        for word in words | {str(int(word)) for word in words if word.isdecimal()}:
            files.setdefault(word, []).append(path)
    for name in catalogue.ids:
        if len(files.get(name, [])) != 1:
            raise InputError(
                f"the id {name!r} in {catalogue.path} matches {len(files.get(name, []))} image files; "
                "name them by a pattern such as stamp_{id}.fits"
            )
    return [files[name][0] for name in catalogue.ids]
