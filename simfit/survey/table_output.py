"""Writing tables, in the format that a file's suffix names."""

import csv
import re
import warnings
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
from astropy import units
from astropy.io import fits
from astropy.table import Table

from ..errors import InputError
from ..io.files import FORMAT, check_folder, check_replaceable, replacing
from .images import holds_image
from .naming import split_hdu
from .tables import FORMULA

FORMATS = {".ecsv": "ascii.ecsv", ".csv": "ascii.csv", ".fits": "fits", ".parquet": "parquet"}


def inert(cell: str) -> str:
    """Text for CSV, with an apostrophe before it if a spreadsheet would run it."""
    return f"'{cell}" if FORMULA.match(cell) else cell


def table_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot write {path}: a table's name must end in {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def check_table_path(output: Path, inputs: Iterable[Path], columns: str, overwrite: bool) -> None:
    """Refuse, before any work, a table that cannot be written or that would replace one of ``inputs``.

    Without ``overwrite``, a file is replaced only if it is this command's. CSV has no room for a mark, so that
    is told by its column names: each followed by a comma, they must match the regular expression ``columns``.
    """
    form = table_format(output)

    def ours(path: Path) -> bool:
        with suppress(OSError, ValueError, IndexError, AttributeError, csv.Error):
            if not path.stat().st_size or re.fullmatch(columns, ",".join([*_names(path), ""])):
                return True
        if form == "fits" and holds_image(path):
            raise InputError(f"{path} holds an image; write the table elsewhere")
        return False

    check_folder(output.parent, output)
    check_replaceable([output], (split_hdu(path)[0] for path in inputs), overwrite, ours)


def _names(path: Path) -> list[str]:
    """The column names of a table as simfit writes them, without reading its rows."""
    if (form := table_format(path)) == "parquet":
        from pyarrow.parquet import read_schema

        return read_schema(path).names
    if form == "fits":
        with warnings.catch_warnings(action="ignore"), fits.open(path) as hdus:
            return hdus[1].columns.names if len(hdus) == 2 else []
    with path.open(encoding="utf-8") as file:
        line = next((line for line in file if not line.startswith("#")), "")
    return next(csv.reader([line], delimiter="," if "," in line else " "))


def write_table(table: Table, path: Path) -> None:
    """In CSV, text that a spreadsheet would run gets an apostrophe."""
    form, table = table_format(path), table.copy(copy_data=False)
    table.meta = {**table.meta, "format": FORMAT}
    for name in table.colnames:
        if table[name].dtype.kind != "U":
            continue
        if form == "ascii.csv":
            table[name] = np.array(list(map(inert, table[name].tolist())), str)
        elif form == "fits":
            table.replace_column(name, table[name].copy(data=np.char.encode(table[name], "utf-8")))
    with replacing(path) as partial:
        if form == "fits":
            _to_fits(table).writeto(partial)
        else:
            table.write(partial, format=form)


def fits_meta(meta: dict[str, Any]) -> dict[str, Any]:
    return {f"HIERARCH {key}" if len(key) > 8 else key: value for key, value in meta.items()}


def _to_fits(table: Table) -> fits.BinTableHDU:
    """Units that the FITS standard lacks, such as electrons, are written as astropy spells them."""
    table.meta = fits_meta(table.meta)
    spelled = {}
    for name, column in table.columns.items():
        try:
            units.Unit(column.unit or "").to_string("fits")
        except ValueError:
            spelled[name], column.unit = column.unit.to_string(), None
    hdu = fits.table_to_hdu(table, character_as_bytes=True)
    for name, unit in spelled.items():
        hdu.columns[name].unit = unit
    return hdu
