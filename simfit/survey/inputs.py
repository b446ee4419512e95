"""A set of image files with their maps, and where a catalogue's targets lie in them."""

import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..morphology.engine import Planes
from .catalogues import Catalogue
from .images import ImageFile, find_images, open_image, open_science, split_hdu, stem

NOISE_MAPS = {"weight": -0.5, "rms": 1.0, "variance": 0.5}
"""The power that turns each kind of map into a standard deviation."""

_HDU_NAMES = {
    "segmap": ("SEG", "SEGMAP", "SEGMENTATION"),
    "mask": ("MASK", "DQ", "FLAGS"),
    "weight": ("WHT", "WEIGHT", "IVAR", "INVVAR"),
    "rms": ("ERR", "RMS", "SIGMA"),
    "variance": ("VAR", "VARIANCE", "STAT"),
}


class _Converted:
    """A plane that is converted as it is sliced."""

    def __init__(self, plane: Any, convert: Callable[[NDArray], NDArray]) -> None:
        self._plane, self._convert, self.shape = plane, convert, plane.shape

    def __getitem__(self, where: Any) -> NDArray:
        return self._convert(self._plane[where])


def _as_sigma(power: float) -> Callable[[NDArray], NDArray]:
    return lambda values: np.where(np.isfinite(values) & (values > 0), values, np.float64(np.nan)) ** power


@dataclass(frozen=True)
class Inputs:
    """
    Attributes
    ----------
    maps
        For each kind of map that was given (segmap, mask, or one of `NOISE_MAPS`), a file per image.
    named
        Whether the files are the catalogue's targets, one each and in its order.
    """

    paths: list[Path]
    hdu: int | str | None
    maps: dict[str, list[Path]]
    named: bool

    @classmethod
    def find(
        cls,
        images: Sequence[Path],
        catalogue: Catalogue | None,
        hdu: int | str | None,
        maps: Mapping[str, Path],
    ) -> Self:
        """Each path is a file, a folder, a glob or a pattern with ``{id}``.

        A map's files pair with the images in sorted order; ``[HDU]`` alone means that HDU of each image.
        """
        if len(kinds := [kind for kind in NOISE_MAPS if kind in maps]) > 1:
            raise InputError(f"give one noise map, not both {kinds[0]} and {kinds[1]}")
        paths = [path for pattern in images for path in _expand(pattern, catalogue)]
        found = {}
        for kind, pattern in maps.items():
            if re.fullmatch(r"\[[^\[\]]+\]", pattern.name):
                found[kind] = [Path(f"{split_hdu(path)[0]}{pattern.name}") for path in paths]
            else:
                found[kind] = _expand(pattern, catalogue)
            if len(found[kind]) != len(paths):
                raise InputError(f"{pattern} names {len(found[kind])} {kind} files for {len(paths)} images")
        named = any("{id}" in str(pattern) for pattern in images)
        if (
            catalogue
            and not named
            and len(paths) > 1
            and not (catalogue.sky is not None and open_image(paths[0], hdu).wcs)
        ):
            order = _by_name(paths, catalogue)
            paths, found = (
                [paths[i] for i in order],
                {kind: [files[i] for i in order] for kind, files in found.items()},
            )
            named = True
        return cls(paths, hdu, found, named)

    def only(self, index: int) -> Self:
        return replace(
            self, paths=[self.paths[index]], maps={kind: [files[index]] for kind, files in self.maps.items()}
        )

    def absolute(self) -> Self:
        """For workers, which have working folders of their own."""
        maps = {kind: [path.absolute() for path in files] for kind, files in self.maps.items()}
        return replace(self, paths=[path.absolute() for path in self.paths], maps=maps)

    def open(self, index: int, *, may_be_blank: bool = False) -> tuple[ImageFile, Planes]:
        """An image, and its planes with the mask as booleans and the noise as a standard deviation."""
        image = (open_image if may_be_blank else open_science)(self.paths[index], self.hdu)
        planes = {}
        for kind, paths in self.maps.items():
            other = open_image(paths[index], names=_HDU_NAMES[kind])
            if other.data.shape != image.data.shape:
                raise InputError(
                    f"the {kind} {other.path} has shape {other.data.shape}, but {image.path} has {image.data.shape}"
                )
            if (other.path, other.hdu) == (image.path, image.hdu):
                raise InputError(f"the {kind} and the image are both HDU {image.hdu} of {image.path}")
            if kind in NOISE_MAPS:
                planes["sigma"] = _Converted(other.data, _as_sigma(NOISE_MAPS[kind]))
            else:
                planes[kind] = (
                    other.data if kind == "segmap" else _Converted(other.data, lambda values: values != 0)
                )
        if len(image.data.shape) == 3 and len(self.paths) > 1:
            raise InputError(f"{image.path} is a cube, so it must be the only image")
        return image, Planes(image.data, **planes)

    def locate(self, catalogue: Catalogue) -> tuple[NDArray, NDArray]:
        """For each target, the image that it lies deepest inside, and its x and y there, shape (2, n)."""
        count = len(catalogue.ids)
        which, positions, depth = np.zeros(count, int), np.full((2, count), np.nan), np.full(count, -np.inf)
        for index, path in enumerate(self.paths):
            image = open_image(path, self.hdu)
            x, y = here = catalogue.positions(image, only_image=len(self.paths) == 1)
            inset = np.min([x, y, image.data.shape[-1] - 1 - x, image.data.shape[-2] - 1 - y], axis=0)
            better = inset > depth
            which[better], positions[:, better], depth[better] = index, here[:, better], inset[better]
        if not (depth >= -0.5).any():
            raise InputError(f"none of the {count} positions in {catalogue.path} falls on an image")
        return which, positions


def cube_ids(image: ImageFile, catalogue: Catalogue | None) -> list[str]:
    """The ids of a cube's stamps: a catalogue's, row for row, or else their places."""
    count = image.data.shape[0]
    if catalogue and len(catalogue.ids) != count:
        raise InputError(
            f"{image.path} has {count} stamps, but {catalogue.path} has {len(catalogue.ids)} rows"
        )
    return catalogue.ids if catalogue else [str(i) for i in range(count)]


def _expand(pattern: Path, catalogue: Catalogue | None) -> list[Path]:
    if "{id}" not in str(pattern):
        return find_images(pattern)
    if catalogue is None:
        raise InputError(f"{pattern} needs a catalogue with an id column; without one, write * for {{id}}")
    paths = [Path(str(pattern).replace("{id}", name)) for name in catalogue.ids]
    if absent := [path for path in paths if not split_hdu(path)[0].is_file()]:
        raise InputError(
            f"{len(absent)} of the {len(paths)} ids in {catalogue.path} have no image, such as {absent[0]}"
        )
    return paths


def _by_name(paths: list[Path], catalogue: Catalogue) -> list[int]:
    """Each id's file: the one whose name is the id, or has it as a word."""
    files: dict[str, list[int]] = {}
    for index, path in enumerate(paths):
        words = {stem(path), path.name, *re.split(r"[_\-. ]", stem(path))}
        for word in words | {str(int(word)) for word in words if word.isdecimal()}:
            files.setdefault(word, []).append(index)
    for name in catalogue.ids:
        if len(files.get(name, [])) != 1:
            raise InputError(
                f"the id {name!r} in {catalogue.path} matches {len(files.get(name, []))} image files; "
                "name them by a pattern such as stamp_{id}.fits, or give ra and dec for images with a WCS"
            )
    return [files[name][0] for name in catalogue.ids]
