"""Finding files by name or pattern, giving each an id, and pairing one set with another."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import takewhile
from pathlib import Path

from ..errors import InputError

_FITS = re.compile(r"\.(fits?|fts)(\.(gz|bz2|fz))?$|\.fz$", re.IGNORECASE)
_IMAGES = re.compile(_FITS.pattern + r"|\.(jpe?g|png|tiff?)$", re.IGNORECASE)

_Words = tuple[str, ...]


def split_hdu(path: Path) -> tuple[Path, str | None]:
    """``image.fits[1]`` as the file and the HDU."""
    match = re.fullmatch(r"(.+)\[([^\[\]]+)\]", path.name)
    return (path.with_name(match[1]), match[2]) if match and not path.exists() else (path, None)


def with_hdu(path: Path, hdu: int | str | None) -> Path:
    """The inverse of `split_hdu`. Pictures have no HDUs."""
    return Path(f"{path}[{hdu}]") if hdu is not None and is_fits(path) else path


def is_fits(path: Path) -> bool:
    return bool(_FITS.search(split_hdu(path)[0].name))


def is_bitmap(path: Path) -> bool:
    return bool(_IMAGES.search(path.name)) and not is_fits(path)


def matching_files(pattern: Path) -> list[Path]:
    """The file itself, the images in a folder, or the files that match a glob or ``{id}``, in natural order."""
    if (path := split_hdu(pattern)[0]).is_file():
        return [path]
    if pattern.is_dir():
        found = [path for path in pattern.iterdir() if _IMAGES.search(path.name) and path.name[0] != "."]
    else:
        pattern = path if is_fits(path) else pattern
        root = next(folder for folder in pattern.parents if folder.is_dir())
        glob = str(pattern.relative_to(root)).replace("{id}", "*").replace("**.", "*.")
        found = [path for path in root.glob(glob) if path.is_file() and not path.name.startswith(".partial-")]
    return sorted(
        found,
        key=lambda path: [
            int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", str(path)))
        ],
    )


def find_images(pattern: Path) -> list[Path]:
    """`matching_files`, of which there must be some, with the pattern's HDU.

    Beside FITS files, a folder's pictures are previews.
    """
    if split_hdu(pattern)[0].is_file():
        return [pattern]
    if not (found := matching_files(pattern)):
        raise InputError(f"no FITS image or picture found at {pattern}")
    if pattern.is_dir():
        found = list(filter(is_fits, found)) or found
    return [with_hdu(path, split_hdu(pattern)[1]) for path in found]


def pattern_id(path: Path, pattern: Path) -> str | None:
    """What ``{id}`` stands for in a file's path; None if the pattern has no ``{id}``."""
    escaped = re.escape(split_hdu(pattern)[0].as_posix()).replace(r"\*", "[^/]*").replace(r"\?", "[^/]")
    found = re.fullmatch(escaped.replace(r"\{id\}", "([^/]+)"), split_hdu(path)[0].as_posix())
    return found[1] if found and found.groups() else None


def stem(path: Path) -> str:
    """A file's name without its HDU and its suffixes."""
    return _IMAGES.sub("", split_hdu(path)[0].name)


def file_ids(paths: Sequence[Path], given: Sequence[str | None] = ()) -> list[str]:
    """An id for each file: those ``given``, else its `stem`, else as much of its path as tells the files apart.

    Files that all have one name are known by their folders, so ``7/data.fits`` is 7.
    """
    stems = [stem(path) for path in paths]
    ids = [name or own for name, own in zip(given or stems, stems, strict=True)]
    if len(set(ids)) == len(ids):
        return ids
    folders = [Path(os.path.normpath(path.absolute())).parent for path in paths]
    root = os.path.commonpath(folders)
    folders = [folder.relative_to(root) for folder in folders]
    for names in ([""] * len(ids) if len(set(stems)) == 1 else stems, stems, [path.name for path in paths]):
        ids = [(folder / name).as_posix() for folder, name in zip(folders, names, strict=True)]
        if len(set(ids)) == len(ids) and "." not in ids:
            return ids
    repeated = next(path for path, name in zip(paths, ids, strict=True) if ids.count(name) > 1)
    raise InputError(f"{repeated} is named twice")


def _words(text: str) -> _Words:
    """The runs of letters and of digits in a name, whatever their case and leading zeros."""
    return tuple(re.findall(r"[^\W\d_]+|[1-9]\d*|0(?!\d)", text.lower()))


def _without_shared_ends(names: list[_Words]) -> list[_Words]:
    for _ in ("start", "end"):
        shared = len(list(takewhile(lambda words: len(set(words)) == 1, zip(*names, strict=False))))
        names = [name[shared:][::-1] for name in names]
    return names


def _without_markers(sides: list[list[_Words]]) -> list[list[_Words]]:
    """The names, less words such as "sci" and "seg" that every file of a side has, or else none."""
    always = [set.intersection(*map(set, names)) for names in sides]
    sometimes = set().union(*(set().union(*names) - its for names, its in zip(sides, always, strict=True)))
    markers = set().union(*always) - sometimes
    return [[tuple(word for word in name if word not in markers) for name in names] for names in sides]


def pair_files(images: Sequence[Path], others: Sequence[Path], kind: str) -> list[Path]:
    """For each image, the one of ``others`` whose name differs from the rest as the image's does.

    So ``sci/g7.fits`` goes with ``seg/g007_seg.fits``, and ``7/data.fits`` with ``7/noise.fits``. Spare files
    are passed over. One image and one file are a pair whatever their names.
    """
    if len(images) == len(others) == 1:
        return list(others)
    root = os.path.commonpath([os.path.normpath(path.absolute().parent) for path in (*images, *others)])
    sides = [
        [_words(os.path.relpath(path.parent / stem(path), root)) for path in paths]
        for paths in (images, others)
    ]
    attempts = [_without_markers(sides)]
    if len(images) > 1:
        attempts.insert(0, [_without_shared_ends(names) for names in sides])
    found: list[list[Path]] = []
    for ours, theirs in attempts:
        files = defaultdict(list)
        for name, path in zip(theirs, others, strict=True):
            files[name].append(path)
        found = [files[name] if name or len(images) > 1 else [] for name in ours]
        if all(len(paths) == 1 for paths in found) and len(set(ours)) == len(ours):
            return [paths[0] for paths in found]
    lone = next((image for image, paths in zip(images, found, strict=True) if len(paths) != 1), images[0])
    raise InputError(
        f"cannot tell which of the {len(others)} {kind} files, such as {others[0]}, goes with {lone}; "
        "each image needs its own, paired by name or by a pattern with {id}"
    )


def files_named(paths: Sequence[Path], ids: Iterable[str], source: str) -> list[int]:
    """The place of each id's file: the one whose name or `file_ids` is the id, or else has it as a word."""
    whole, partly = defaultdict[str, set[int]](set), defaultdict[str, set[int]](set)
    for index, (path, name) in enumerate(zip(paths, file_ids(paths), strict=True)):
        for files, words in ((whole, (name, split_hdu(path)[0].name)), (partly, re.split(r"[_\-. /]", name))):
            for word in words:
                files[word].add(index)
                files[str(int(word)) if word.isdecimal() else word].add(index)
    places: dict[int, str] = {}
    for name in ids:
        keys = name, str(int(name)) if name.isdecimal() else name
        found = next((files[key] for files in (whole, partly) for key in keys if key in files), set())
        if len(found) != 1 or places.setdefault(min(found), name) != name:
            problem = (
                f"the file of {places[min(found)]!r}" if len(found) == 1 else f"{len(found)} image files"
            )
            raise InputError(
                f"the id {name!r} in {source} matches {problem}; "
                "name them by a pattern such as stamp_{id}.fits, or give ra and dec for images with a WCS"
            )
    return list(places)
