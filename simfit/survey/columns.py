"""Finding statistics among the columns of a user's table."""

import difflib
import math

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from ..morphology.columns import COLUMNS, LETTERS
from .tables import column_name, find_column, measurements, texts

_LISTED = 40
_TRUTHS = {"True": 1.0, "TRUE": 1.0, "False": 0.0, "FALSE": 0.0, "": math.nan}
_LETTER_OF = {name: letter.lower() for letter, name in LETTERS.items()}


def required_column(table: Table, *names: str, key: str = "") -> str:
    """The first of ``names`` that the table has. ``key`` is the setting that asked for it."""
    if name := find_column(table, *map(column_name, names)):
        return name
    close = difflib.get_close_matches(column_name(names[0]), table.colnames, 1)
    hint = (
        f"did you mean {close[0]!r}?" if close else f"its columns are {', '.join(table.colnames[:_LISTED])}"
    )
    raise InputError(f"{key}{': ' * bool(key)}{table.meta['path']} has no column {names[0]!r}; {hint}")


def column_values(table: Table, name: str) -> NDArray:
    """NaN also for infinities, and for the markers that other programs write."""
    if table[name].dtype.kind in "bU" and set(cells := texts(table, name)) <= _TRUTHS.keys():
        return np.array([_TRUTHS[cell] for cell in cells])
    return measurements(table, name)


def statistic_of(name: str) -> str | None:
    """Our column that a name or a letter stands for."""
    return LETTERS.get(name.upper(), name if name in COLUMNS else None)


def spellings(name: str) -> tuple[str, ...]:
    """A table may have a statistic under its name or its letter, whichever was asked for."""
    name = column_name(name)
    return name, statistic_of(name) or name, _LETTER_OF.get(name, name)


def usual_columns(table: Table) -> dict[str, str]:
    """The table's column for each of the eight statistics that it has."""
    return {name: column for name in LETTERS.values() if (column := find_column(table, *spellings(name)))}
