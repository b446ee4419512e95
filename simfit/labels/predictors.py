"""The columns that galaxies are classified by: choosing them, and reading or measuring their values."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from ..morphology import columns
from ..parallel import Workers
from ..samples.galaxies import Galaxies
from ..survey import quality
from ..survey.catalogues import IDS
from ..survey.columns import required_column, spellings
from ..survey.tables import is_blank, measurements, numbers, texts
from .methods import METHODS
from .pixels import feature_bank, statistics
from .schema import Measuring
from .wndchrm import Extractor

FEATURES = ("features",)
"""Stands for the whole feature bank in a set of columns."""

_EIGHT = tuple(columns.LETTERS.values())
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

    @classmethod
    def measured(cls, galaxies: Galaxies, names: Sequence[str], way: Measuring, workers: Workers) -> Self:
        if galaxies.stamps and is_feature(names[0]):
            return cls.of(feature_bank(galaxies.stamps, workers), names)
        return cls.of(statistics(galaxies, names, [way], workers)[0], names)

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


def resolve(
    galaxies: Galaxies, names: Sequence[str], key: str, without: Sequence[str] = (), method: str = "forest"
) -> tuple[str, ...]:
    """Column names for a choice of names or letters, which the experiment made under ``key``.

    No choice means the eight statistics; in a table of others, every number that is not in ``without``. From
    images, a ``method`` made for features takes the whole bank.
    """
    table = galaxies.table
    if tuple(names) == FEATURES or (table is None and METHODS[method].on_features):
        if not (found := tuple(Extractor().names if table is None else filter(is_feature, table.colnames))):
            raise InputError(f"{key}: {galaxies.name} has no features; make them with simfit features")
        return found
    if table is None:
        try:
            return tuple(names if names and all(map(is_feature, names)) else columns.resolve(names or _EIGHT))
        except ValueError as error:
            raise InputError(f"{key}: {error}") from error
    found = tuple(required_column(table, name, *spellings(name), key=key) for name in names) or _usual(
        table, without
    )
    if not found:
        raise InputError(f"{galaxies.name} has no column of numbers to classify by")
    if leaked := [name for name in found if name in without]:
        raise InputError(f"{key}: {leaked[0]!r} holds the votes, so it cannot also predict them")
    return found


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
    numeric = sum(cell.lstrip("+-\N{MINUS SIGN}.,")[:1].isdigit() for cell in cells)
    return table[name].ndim == 1 and 2 * numeric > len(cells)
