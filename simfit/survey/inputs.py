"""A set of image files with their maps, and where a catalogue's targets lie in them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import InputError
from ..morphology.engine import Planes
from .catalogues import Catalogue
from .cubes import check_stamps_not_bands
from .images import Converted, ImageFile, check_not_blank, open_image
from .masks import as_mask, bad_bits, check_mask
from .naming import file_ids, files_named, find_images, is_bitmap, pair_files, pattern_id, split_hdu, with_hdu

NOISE_MAPS = {"weight": -0.5, "rms": 1.0, "variance": 0.5}
"""The power that turns each kind of map into a standard deviation."""

_SAME_SCALE = 0.03  # as a share
_SAME_ZERO_POINT = 0.05  # mag; recalibrations move it by less
_HDU_NAMES = {
    "segmap": ("SEG", "SEGMAP", "SEGMENTATION"),
    "mask": ("MASK", "MSK", "MASKBITS", "DQ", "FLG", "FLAGS"),
    "weight": ("WHT", "WGT", "WEIGHT", "IVAR", "INVVAR"),
    "rms": ("ERR", "RMS", "SIGMA"),
    "variance": ("VAR", "VARIANCE", "STAT"),
}
_MASKS_TRIED = 3


def _as_sigma(power: float, factor: float, values: NDArray) -> NDArray:
    return factor * np.where(np.isfinite(values) & (values > 0), values, np.float64(np.nan)) ** power


@dataclass(frozen=True)
class Camera:
    """What every image must be brought to, or agree with. ``stated`` says that the user gave the zero point."""

    pixel_scale: float
    zero_point: float
    stated: bool = False

    def factor(self, image: ImageFile, first: ImageFile) -> float:
        """What puts an image in these units. One with no zero point is taken to be calibrated as the ``first`` is."""
        own = image.calibration
        if own.pixel_scale and abs(own.pixel_scale / self.pixel_scale - 1) > _SAME_SCALE:
            raise InputError(
                f"instrument.pixel_scale is {self.pixel_scale:g} arcsec, "
                f"but the header of {image.path} gives {own.pixel_scale:.4g}"
            )
        if (zero_point := own.zero_point_at(self.pixel_scale)) is None:
            return (
                first.calibration.exposure / own.exposure
                if own.exposure and first.calibration.exposure
                else 1.0
            )
        if self.stated and abs(zero_point - self.zero_point) > _SAME_ZERO_POINT:
            raise InputError(
                f"instrument.zero_point is {self.zero_point:g}, but the header of {image.path} gives a zero point "
                f"of {zero_point:.3f}; leave it out to use the header's, or correct the header"
            )
        return 1.0 if self.stated else 10 ** (0.4 * (self.zero_point - zero_point))


@dataclass(frozen=True)
class Inputs:
    """
    Attributes
    ----------
    name, ids
        What messages call the images together, and a distinct name for each.
    maps
        For each kind of map that was given (segmap, mask, or one of `NOISE_MAPS`), a file per image.
    named
        Whether the files are the catalogue's targets, one each and in its order.
    alone
        Whether the user gave one image only.
    camera
        If given, pixels are converted to its units.
    """

    name: str
    paths: list[Path]
    ids: list[str]
    hdu: int | str | None
    maps: dict[str, list[Path]]
    named: bool
    alone: bool
    camera: Camera | None = None

    @classmethod
    def find(
        cls,
        images: Sequence[Path],
        catalogue: Catalogue | None,
        hdu: int | str | None,
        maps: Mapping[str, Path],
        camera: Camera | None = None,
        *,
        by_name: bool = False,
    ) -> Self:
        """Each path is a file, a folder, a glob or a pattern with ``{id}``.

        Maps pair with the images by id or by name; ``[HDU]`` alone means that HDU of each image. With ``by_name``,
        a catalogue's ids name the files even if it has positions.
        """
        if not images:
            raise InputError("name at least one image")
        if len(kinds := [kind for kind in NOISE_MAPS if kind in maps]) > 1:
            raise InputError(f"give one noise map, not both {kinds[0]} and {kinds[1]}")
        named = bool(catalogue) and any("{id}" in str(pattern) for pattern in images)
        if catalogue and named:
            if len(images) > 1:
                raise InputError("with a catalogue, a pattern with {id} must be the only image")
            paths, ids = _filled(images[0], catalogue.ids, "image"), catalogue.ids
        else:
            found = [(path, pattern_id(path, pattern)) for pattern in images for path in find_images(pattern)]
            paths = [path for path, _ in found]
            ids = file_ids(paths, [name for _, name in found])
        if catalogue and not named and len(paths) > 1:
            named = by_name or catalogue.sky is None or open_image(paths[0], hdu, pixels=False).wcs is None
            if named:
                paths = [paths[i] for i in files_named(paths, catalogue.ids, catalogue.path)]
                ids = catalogue.ids
        has_ids = named or all("{id}" in str(pattern) for pattern in images)
        paired = {
            kind: _maps(pattern, paths, ids if has_ids else None, kind) for kind, pattern in maps.items()
        }
        inputs = cls(str(images[0]), paths, ids, hdu, paired, named, len(paths) == 1, camera)
        inputs._check(catalogue)
        return inputs

    @cached_property
    def first(self) -> ImageFile:
        """Kept, since a packed mosaic is slow to open."""
        return open_image(self.paths[0], self.hdu)

    @property
    def is_cube(self) -> bool:
        return not is_bitmap(self.paths[0]) and len(self.first.data.shape) == 3

    @property
    def files(self) -> list[Path]:
        return [*self.paths, *(path for paths in self.maps.values() for path in paths)]

    def _check(self, catalogue: Catalogue | None) -> None:
        """Find the faults that would spoil every result. One blank or hidden stamp among many is only flagged."""
        if self.is_cube:
            check_stamps_not_bands(self.first, len(catalogue.ids) if catalogue else None)
        if self.alone:
            check_not_blank(self.first)
        errors = []
        for index, path in enumerate(tried := self.maps.get("mask", [])[:_MASKS_TRIED]):
            planes = self.open(index)[1]
            try:
                check_mask(planes.image, planes.mask, f"the mask {path}")
            except InputError as error:
                errors.append(error)
        if errors and len(errors) == len(tried):
            raise errors[0]

    def absolute(self) -> Self:
        """For workers, which have working folders of their own."""
        maps = {kind: [path.absolute() for path in files] for kind, files in self.maps.items()}
        return replace(self, paths=[path.absolute() for path in self.paths], maps=maps)

    def only(self, index: int) -> Self:
        """One image, to be sent to a worker."""
        if self.alone:
            return self
        maps = {kind: [files[index]] for kind, files in self.maps.items()}
        return replace(self, paths=[self.paths[index]], ids=[self.ids[index]], maps=maps)

    def image(self, index: int) -> ImageFile:
        return open_image(self.paths[index], self.hdu) if index else self.first

    def open(self, index: int) -> tuple[ImageFile, Planes]:
        """An image, and its planes with the mask as booleans and the noise as a standard deviation."""
        image = self.image(index)
        if len(image.data.shape) == 3 and not self.alone:
            check_stamps_not_bands(image)
            raise InputError(f"{image.path} is a cube, so it must be the only image")
        factor = self.camera.factor(image, self.first) if self.camera else 1.0
        planes: dict[str, Any] = {}
        for kind, paths in self.maps.items():
            other = _open_map(paths[index], kind, image)
            if kind in NOISE_MAPS:
                planes["sigma"] = Converted(other.data, partial(_as_sigma, NOISE_MAPS[kind], factor))
            elif kind == "mask":
                planes[kind] = Converted(other.data, partial(as_mask, bits=bad_bits(other.cards)))
            else:
                planes[kind] = other.data
        pixels = (
            image.data if factor == 1 else Converted(image.data, partial(np.multiply, np.float64(factor)))
        )
        return image, Planes(pixels, **planes)

    def locate(self, catalogue: Catalogue) -> tuple[NDArray, NDArray]:
        """For each target, the image that it lies deepest inside, and its x and y there, shape (2, n)."""
        count = len(catalogue.ids)
        which, positions, depth = np.zeros(count, int), np.full((2, count), np.nan), np.full(count, -np.inf)
        for index in range(len(self.paths)):
            image = self.image(index)
            x, y = here = catalogue.positions(image, only_image=self.alone)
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


def _open_map(path: Path, kind: str, image: ImageFile) -> ImageFile:
    """A map that is a cube of bands gives the image's plane."""
    if is_bitmap(path) != is_bitmap(image.path):
        raise InputError(
            f"the {kind} {path} and {image.path} must both be FITS or both be pictures, "
            "since one kind counts its rows from the bottom and the other from the top"
        )
    file, hdu = split_hdu(path)
    if image.plane is not None and ":" not in (hdu or ""):
        hdu = f"{hdu or ''}:{image.plane}"
    other = open_image(file, hdu, names=_HDU_NAMES[kind])
    if other.data.shape != image.data.shape:
        raise InputError(
            f"the {kind} {other.path} has shape {other.data.shape}, but {image.path} has {image.data.shape}"
        )
    if (other.path, other.hdu, other.plane) == (image.path, image.hdu, image.plane):
        raise InputError(f"the {kind} and the image are both HDU {image.hdu} of {image.path}")
    return other


def _maps(pattern: Path, images: list[Path], ids: list[str] | None, kind: str) -> list[Path]:
    if re.fullmatch(r"\[[^\[\]]+\]", pattern.name):
        return [with_hdu(split_hdu(path)[0], pattern.name[1:-1]) for path in images]
    if ids and "{id}" in str(pattern):
        return _filled(pattern, ids, kind)
    return pair_files(images, find_images(pattern), kind)


def _filled(pattern: Path, ids: list[str], kind: str) -> list[Path]:
    paths = [Path(str(pattern).replace("{id}", name)) for name in ids]
    if absent := [path for path in paths if not split_hdu(path)[0].is_file()]:
        raise InputError(f"{len(absent)} of the {len(paths)} ids have no {kind}, such as {absent[0]}")
    return paths
