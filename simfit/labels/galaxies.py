"""The galaxies to be classified, from a table, from images or from mocks, and the columns that describe them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from ..morphology import columns
from ..parallel import Workers
from ..survey import quality
from ..survey.catalogues import IDS, read_catalogue, read_ids
from ..survey.inputs import NOISE_MAPS
from ..survey.naming import file_ids
from ..survey.tables import as_table, find_column, is_blank, measurements, numbers, texts
from .methods import METHODS
from .pixels import Pixels, find_pixels
from .schema import Measuring, SampleSettings
from .vote_columns import column_named
from .wndchrm import Extractor, unpacked

FEATURES = ("features",)
"""Stands for the whole feature bank in a set of columns."""

_EIGHT = tuple(columns.LETTERS.values())
_LETTERS = {name: letter.lower() for letter, name in columns.LETTERS.items()}
_NOT_MORPHOLOGY = {*IDS, "ra", "dec", "x", "y", "z", "redshift", "flag", "index", "unnamed:_0"}
_OUR_RESULTS = ("_votes", "_class", "_score", "_probability", "_certainty", "novelty", "true_merger")
_SETTINGS = (*Measuring.model_fields, "features", "engine", "measurement", *quality.KEYS)


class Predictors(NamedTuple):
    """Columns as an array with NaN for what is missing, and how they were measured, if that is known."""

    names: tuple[str, ...]
    values: NDArray
    settings: dict[str, Any]

    @classmethod
    def of(cls, table: Table, names: Sequence[str]) -> Self:
        values = np.empty((len(table), len(names)), np.float32 if len(names) > 100 else float, order="F")
        for column, name in zip(values.T, names, strict=True):
            column[:] = numbers(table, name) if is_feature(name) else measurements(table, name)
            column[np.isinf(column)] = np.nan
        return cls(tuple(names), values, settings_of(table))

    @property
    def usable(self) -> NDArray:
        """Which galaxies have any value."""
        return ~np.isnan(self.values).all(axis=1)

    def take(self, rows: NDArray) -> Self:
        return self._replace(values=self.values[rows])


def settings_of(table: Table) -> dict[str, Any]:
    meta = {key.lower(): value for key, value in table.meta.items()}
    return {key: meta[key] for key in _SETTINGS if key in meta} if "engine" in meta else {}


def is_feature(name: str) -> bool:
    return name.count("__") == 2


@dataclass(frozen=True, kw_only=True)
class Galaxies:
    """Either a ``table`` or ``pixels``. ``numbered`` galaxies came without ids, and have their places instead."""

    name: str
    ids: list[str]
    numbered: bool = False
    table: Table | None = None
    pixels: Pixels | None = None

    @classmethod
    def from_table(cls, given: Any, id_column: str | None = None) -> Self:
        """From a file, or a table in memory."""
        table = unpacked(as_table(given, "the table"))
        path = table.meta["path"]
        if not len(table):
            raise InputError(f"{path} lists no galaxies")
        name = column_named(table, id_column, "observed.id") if id_column else find_column(table, *IDS)
        ids = None
        if name in (None, "label") and "file" in table.colnames:
            ids = _from_files(table)
        elif name and (name != "label" or len(set(texts(table, name))) == len(table)):
            ids = read_ids(table, name)
        return cls(name=str(path), ids=ids or _places(len(table)), numbered=not ids, table=table)

    @classmethod
    def from_images(cls, patterns: Sequence[Path], catalog: Path | None = None, **options: Any) -> Self:
        """``options`` are those of `find_pixels`."""
        ids, pixels = find_pixels(patterns, read_catalogue(catalog) if catalog else None, **options)
        return cls(
            name=str(patterns[0]), ids=ids or _places(len(pixels.rows)), numbered=not ids, pixels=pixels
        )

    @classmethod
    def from_sample(cls, given: SampleSettings, path: Path | None = None) -> Self:
        """The sample's table or images, or those of another band at ``path``."""
        if given.table:
            return cls.from_table(path or given.table, given.id)
        assert given.images is not None  # mocks are not read from files
        kinds = ("segmap", "mask", *(() if path else NOISE_MAPS))
        maps = {kind: getattr(given, kind) for kind in kinds if getattr(given, kind)}
        return cls.from_images(
            [path or given.images],
            given.catalog,
            hdu=given.hdu,
            maps=maps,
            side=given.stamp_size,
            fwhm=None if path else given.fwhm,
        )

    def take(self, rows: NDArray) -> Self:
        return replace(
            self,
            ids=[self.ids[row] for row in rows],
            table=None if self.table is None else self.table[rows],
            pixels=self.pixels.take(rows) if self.pixels else None,
        )

    def resolve(self, names: Sequence[str], key: str, without: Sequence[str] = ()) -> tuple[str, ...]:
        """Column names for a choice of names or letters, which the experiment made under ``key``.

        No choice means the eight statistics; in a table of others, every number that is not in ``without``.
        """
        if tuple(names) == FEATURES:
            bank = Extractor().names if self.table is None else filter(is_feature, self.table.colnames)
            if not (found := tuple(bank)):
                raise InputError(f"{key}: {self.name} has no features; make them with simfit features")
            return found
        if self.table is None:
            try:
                return tuple(
                    names if names and all(map(is_feature, names)) else columns.resolve(names or _EIGHT)
                )
            except ValueError as error:
                raise InputError(f"{key}: {error}") from error
        found = tuple(_spelled(self.table, name, key) for name in names) or _usual(self.table, without)
        if not found:
            raise InputError(f"{self.name} has no column of numbers to classify by")
        if leaked := [name for name in found if name in without]:
            raise InputError(f"{key}: {leaked[0]!r} holds the votes, so it cannot also predict them")
        return found

    def columns_for(
        self, method: str, names: Sequence[str], key: str, without: Sequence[str] = ()
    ) -> tuple[str, ...]:
        """`resolve`, except that from images a method made for features takes the whole bank."""
        return self.resolve(FEATURES if self.pixels and METHODS[method].on_features else names, key, without)

    def statistics(self, names: Sequence[str], ways: Sequence[Measuring], workers: Workers) -> list[Table]:
        """A table that has the statistics ``names``, for each way of measuring."""
        return self.pixels.statistics(names, ways, workers) if self.pixels else [self.table] * len(ways)

    def predictors(self, names: Sequence[str], way: Measuring, workers: Workers) -> Predictors:
        if self.pixels and is_feature(names[0]):
            return Predictors.of(self.pixels.features(workers), names)
        return Predictors.of(self.statistics(names, [way], workers)[0], names)


def _places(count: int) -> list[str]:
    return [str(row) for row in range(count)]


def _from_files(table: Table) -> list[str] | None:
    """Ids for a table that simfit measure or simfit features wrote without a catalogue."""
    paths = list(dict.fromkeys(cells := texts(table, "file")))
    ids = dict(zip(paths, file_ids(list(map(Path, paths))), strict=True))
    files, within = [ids[cell] for cell in cells], find_column(table, "stamp", "label")
    if len(set(files)) == len(files):
        return files
    if not within:
        return None
    places = texts(table, within)
    return places if len(set(files)) == 1 else list(map("-".join, zip(files, places, strict=True)))


def _spelled(table: Table, name: str, key: str) -> str:
    """The table may have a letter for a statistic's name, or the reverse."""
    spellings = name.lower(), columns.LETTERS.get(name.upper(), ""), _LETTERS.get(name.lower(), "")
    return find_column(table, *spellings) or column_named(table, name, key)


def _usual(table: Table, without: Sequence[str]) -> tuple[str, ...]:
    if bank := tuple(filter(is_feature, table.colnames)):
        return bank
    if "flags" in table.colnames or "flag" in table.colnames:  # simfit's or statmorph's
        ours = tuple(name for name in (*_EIGHT, "multimode") if name in table.colnames)
        if len(ours) > 1:
            return ours
    others = (name for name in table.colnames if name not in _NOT_MORPHOLOGY and name not in without)
    return tuple(name for name in others if not name.endswith(_OUR_RESULTS) and _is_numeric(table, name))


def _is_numeric(table: Table, name: str) -> bool:
    """Judged by most of its cells, so that one stray word is reported rather than costing the column."""
    if table[name].dtype.kind in "iuf":
        return table[name].ndim == 1 and bool(np.isfinite(numbers(table, name)).any())
    cells = [cell for cell in texts(table, name) if not is_blank(cell)]
    return table[name].ndim == 1 and 2 * sum(
        cell.lstrip("+-\N{MINUS SIGN}.,")[:1].isdigit() for cell in cells
    ) > len(cells)
