"""Reading tables in any of astronomy's formats, and their columns as numbers or text."""

import io
import lzma
import re
import warnings
import zlib
from collections import Counter
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Column, Table
from astropy.utils.data import get_readable_fileobj
from astropy.utils.exceptions import AstropyWarning
from numpy.typing import NDArray

from ..errors import InputError
from ..io.files import check_format
from .delimited import read_delimited
from .images import open_fits
from .naming import split_hdu

FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+$)")
"""The start of text that a spreadsheet would run."""

_BLANKS = {"", "nan", "na", "n/a", "null", "none", "-", "--", "---", "#n/a", "..."}
_MARKERS = (-99, -99.9, -99.99, -999, -9999)
_OUR_KEYS = {"simfit", "engine", "mock", "simulated"}
_SIGNATURES = {
    "ecsv": r"\A# %ECSV",
    "mrt": r"(?m)^Byte-by-byte Description",
    "ipac": r"\A(\\.*\n|\s*\n)*\|.*\|\s*\n\|(\s*(char|date|double|float|int|long|real|[cdfilr])\s*\|)+\s*\n",
    # Two numbered comments, and then a row of values rather than of names.
    "sextractor": r"\A(#.*\n)*?#\s*1\s+[A-Za-z].*\n(?>(#.*\n)*?#\s*[2-9]\s+[A-Za-z].*\n)"
    r"(#.*\n|\s*\n)*+(\s*\S+[ \t]+[-+\d.]|\Z)",
}


def read_table(path: Path) -> Table:
    """A FITS, Parquet, VOTable, ECSV, IPAC, MRT, SExtractor or delimited table, told apart by its content.

    Column names are put in lower case, with underscores for spaces. Delimited files may give text columns:
    convert them with `numbers`. A FITS file's table may be chosen as ``path[HDU]``.
    """
    try:
        with warnings.catch_warnings(action="ignore", category=AstropyWarning):
            table = _parse(*split_hdu(path))
    except InputError:
        raise
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text or a known table format; save it as CSV in UTF-8"
        ) from error
    except (EOFError, zlib.error, lzma.LZMAError) as error:
        raise InputError(f"cannot read the table {path}: it is truncated or damaged") from error
    except (OSError, ValueError, IndexError, KeyError, TypeError) as error:
        reason = getattr(error, "strerror", None) or str(error).strip().partition("\n")[0]
        raise InputError(f"cannot read the table {path}: {reason}") from error
    return _tidy(table, str(path))


def as_table(given: Any, name: str) -> Table:
    """`read_table` of a file, or the same form of a table, data frame or dict, called ``name`` in messages."""
    if isinstance(given, str | PathLike):
        return read_table(Path(given))
    try:
        table = Table.from_pandas(given) if hasattr(given, "to_numpy") else Table(given)
    except (TypeError, ValueError) as error:
        raise InputError(
            f"{name} is not a table, a data frame, a dict of columns or a file's name"
        ) from error
    return _tidy(table, name)


def _tidy(table: Table, path: str) -> Table:
    meta = {**{key.lower(): value for key, value in table.meta.items()}, "path": path}
    if meta.keys() & _OUR_KEYS and "format" in meta:
        check_format(meta["format"], path)
    columns: dict[str, Any] = {}
    named = [(column_name(name), column) for name, column in _plain_columns(table)]
    counts = Counter(name for name, _ in named)
    for name, column in named:
        if name == "unnamed:_0" and _counts_rows(column):
            continue
        columns.setdefault(name, column).meta["repeated"] = counts[name] > 1
    return Table(list(columns.values()), names=list(columns), meta=meta, copy=False)


def column_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _parse(path: Path, hdu: str | None) -> Table:
    with path.open("rb") as file, get_readable_fileobj(file, encoding="binary") as unpacked:
        content = unpacked.read()
    if content.startswith(b"SIMPLE  ="):
        with open_fits(path, content) as hdus:
            tables = {
                str(i): one
                for i, one in enumerate(hdus)
                if isinstance(one, fits.BinTableHDU | fits.TableHDU) and one.name != "LDAC_IMHEAD"
            }
            chosen = [one for i, one in tables.items() if hdu is None or hdu.upper() in (i, one.name)]
            if len(chosen) != 1:
                listing = "".join(f"; {path.name}[{i}] is {one.name or 'one'}" for i, one in tables.items())
                raise InputError(f"{path} holds {len(tables)} tables, where one is needed{listing}")
            return Table.read(chosen[0], unit_parse_strict="silent", character_as_bytes=False)
    if content.startswith(b"PAR1"):
        return Table.read(io.BytesIO(content), format="parquet")
    if b"<VOTABLE" in content[:2000]:
        return Table.read(io.BytesIO(content), format="votable", use_names_over_ids=True)
    text = io.TextIOWrapper(io.BytesIO(content), "utf-8-sig").read()
    del content
    if "\0" in text:
        raise ValueError("it holds zero bytes, so it is damaged or is not text in UTF-8")
    for form, signature in _SIGNATURES.items():
        if re.search(signature, text[:100_000]):
            lines = text.splitlines()
            if (
                form in ("ipac", "mrt")
                and not text.endswith("\n")
                and len(lines[-1]) < len(lines[-2].rstrip())
            ):
                raise EOFError  # fixed widths would read half a row as a whole one
            return Table.read(lines, format=f"ascii.{form}", guess=False)
    return read_delimited(text)


def _plain_columns(table: Table) -> Iterator[tuple[str, Column]]:
    """Each column by name, with sky coordinates as NAME.ra and NAME.dec."""
    for name, column in table.columns.items():
        if isinstance(column, Column):
            yield name, column
        elif hasattr(column, "transform_to"):
            yield f"{name}.ra", Column(column.icrs.ra.deg, unit="deg")
            yield f"{name}.dec", Column(column.icrs.dec.deg, unit="deg")
        else:
            yield name, Column(getattr(column, "value", column), unit=getattr(column, "unit", None))


def _counts_rows(column: Column) -> bool:
    """Whether a column only numbers the rows, as pandas and R do when they save a table."""
    cells = list(map(str, column.tolist()))
    return any(cells == [str(first + row) for row in range(len(cells))] for first in (0, 1))


def find_column(table: Table, *names: str) -> str | None:
    """The first of ``names`` that the table has."""
    return next((name for name in names if name in table.columns), None)


def _column(table: Table, name: str) -> Column:
    if table[name].meta.get("repeated"):
        raise InputError(f"{table.meta['path']} has two columns named {name!r}; rename one")
    return table[name]


def numbers(table: Table, name: str) -> NDArray:
    """A column as floats, with NaN for empty cells. Text may use decimal commas, if it does so throughout."""
    if (column := _column(table, name)).ndim != 1:
        raise InputError(f"{table.meta['path']}, column {name!r}: each row must hold one number")
    if column.dtype.kind in "iuf":
        return np.ma.filled(np.ma.asarray(column, float), np.nan).view(np.ndarray)
    cells = texts(table, name)
    # A mark that is always followed by three digits is settled only by the table's other numbers.
    mark = "." if any("." in cell for cell in cells) else ","
    if mark != table.meta.get("decimal", "."):
        marked = [cell for cell in cells if mark in cell]
        if marked and all(re.fullmatch(rf"[+-]?[1-9]\d{{0,2}}[{mark}]\d{{3}}", cell) for cell in marked):
            raise InputError(
                f"{table.meta['path']}, column {name!r}: the {mark!r} in {marked[0]!r} could mark decimals or "
                "thousands; save the numbers without separators, and with decimal points"
            )
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        if not is_blank(cell):
            try:
                # Python would take 1_0 for 10.
                values[row] = float(cell.replace(mark, ".").replace("\N{MINUS SIGN}", "-").replace("_", "?"))
            except ValueError:
                raise InputError(
                    f"{table.meta['path']}, column {name!r}, row {row + 1}: {cell!r} is not a number"
                ) from None
    return values


def is_blank(cell: str) -> bool:
    return cell.lower() in _BLANKS


def measurements(table: Table, name: str) -> NDArray:
    """`numbers`, with NaN also for infinities and for markers such as statmorph's -99."""
    values = numbers(table, name)
    return np.where(np.isfinite(values) & ~np.isin(values, _MARKERS), values, np.nan)


def texts(table: Table, name: str) -> list[str]:
    """A column as text, less the apostrophe that `write_table` puts before a formula."""
    cells = ["" if cell is None else str(cell).strip() for cell in _column(table, name).tolist()]
    return [cell[1:] if cell[:1] == "'" and FORMULA.match(cell[1:]) else cell for cell in cells]
