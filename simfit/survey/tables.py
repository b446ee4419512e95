"""Reading tables as people save them, and writing ours."""

import csv
import gzip
import io
import re
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from ..files import replacing
from .images import holds_image, split_hdu

FORMATS = {".ecsv": "ascii.ecsv", ".csv": "ascii.csv", ".fits": "fits", ".parquet": "parquet"}
"""The formats that tables are written in, by suffix."""

_LARGE = 2**23  # bytes
_BLANKS = {"", "nan", "na", "n/a", "null", "none", "-", "--", "#n/a"}
_FORMULA = re.compile(r"[=@\t\r]|[+-](?![\d.]+$)")


def read_table(path: Path) -> Table:
    """A FITS, Parquet, VOTable, ECSV, SExtractor or delimited table, told apart by its content.

    Column names are put in lower case, with underscores for spaces. Delimited files may give text columns:
    convert them with `numbers`.
    """
    try:
        content = path.read_bytes()
        table = _parse(gzip.decompress(content) if path.suffix.lower() == ".gz" else content)
    except UnicodeDecodeError as error:
        raise InputError(
            f"{path} is not UTF-8 text or a known table format; save it as CSV in UTF-8"
        ) from error
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(
            f"cannot read the table {path}: {getattr(error, 'strerror', None) or error}"
        ) from error
    names = [column_name(name) for name in table.colnames]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"{path} has two columns named {repeated[0]!r}")
    meta = {**{key.lower(): value for key, value in table.meta.items()}, "path": str(path)}
    return Table(list(table.itercols()), names=names, meta=meta, copy=False)


def column_name(name: str) -> str:
    return re.sub(r"[\s-]+", "_", name.strip().lower())


def _parse(content: bytes) -> Table:
    if content.startswith(b"SIMPLE  ="):
        with fits.open(io.BytesIO(content)) as hdus:
            tables = [
                hdu
                for hdu in hdus
                if isinstance(hdu, fits.BinTableHDU | fits.TableHDU) and hdu.name != "LDAC_IMHEAD"
            ]
            if len(tables) != 1:
                raise ValueError(f"it holds {len(tables)} tables, where one is needed")
            return Table.read(tables[0], unit_parse_strict="silent", character_as_bytes=False)
    if content.startswith(b"PAR1"):
        return Table.read(io.BytesIO(content), format="parquet")
    if b"<VOTABLE" in content[:2000]:
        return Table.read(io.BytesIO(content), format="votable", use_names_over_ids=True)
    if len(content) > _LARGE and (table := _parse_plain_csv(content)) is not None:
        return table
    text = content.decode("utf-8-sig")
    if text.startswith("# %ECSV"):
        return Table.read(text.splitlines(), format="ascii.ecsv")
    if re.match(r"#\s+1\s+[A-Z]", text):
        return Table.read(text.splitlines(), format="ascii.sextractor")
    return _parse_delimited(text)


def _parse_plain_csv(content: bytes) -> Table | None:
    """A large CSV as programs write it, in a tenth of the time and memory; None if it is anything less tidy."""
    import pyarrow.csv

    names = next(csv.reader([content[: content.find(b"\n")].decode("utf-8-sig")]))
    if len(names) < 2 or not all(re.fullmatch(r"[A-Za-z_][\w .:-]*", name) for name in names[not names[0] :]):
        return None
    ids = {name: "string" for name in names if re.search("(id|name|number|galaxy)$", name.lower())}
    try:
        parsed = pyarrow.csv.read_csv(
            pyarrow.py_buffer(content), convert_options=pyarrow.csv.ConvertOptions(column_types=ids)
        )
    except pyarrow.ArrowInvalid:
        return None
    columns = {i: column.to_numpy() for i, column in enumerate(parsed.columns) if names[i]}
    return Table(
        [column.astype(str) if column.dtype.kind == "O" else column for column in columns.values()],
        names=[names[i] for i in columns],
        copy=False,
    )


def _rows(lines: list[str], delimiter: str) -> list[list[str]]:
    if delimiter == " ":
        lines = [line.strip().replace("\t", " ") + "\n" for line in lines]
    rows = (
        [cell.strip() for cell in row]
        for row in csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    )
    return [row for row in rows if any(row)]


def _parse_delimited(text: str) -> Table:
    """The delimiter is the first that splits most rows alike; the header is the first full row."""
    lines = [
        line
        for line in text.splitlines(keepends=True)
        if line.strip() and not line.startswith(("sep=", "```"))
    ]
    first = next((i for i, line in enumerate(lines) if not line.startswith("#")), None)
    if first is None:
        raise ValueError("it has no rows")
    comments, lines = lines[:first], [line for line in lines[first:] if not line.startswith("# ")]
    for delimiter in "\t;,| ":
        widths = Counter(len(row) for row in _rows(lines[:200], delimiter))
        width, count = max(widths.items(), key=lambda item: (item[1], item[0]), default=(0, 0))
        if width > 1 and 2 * count >= widths.total():
            break
    else:
        delimiter = "\t"
    rows = _rows(lines, delimiter)
    if not rows:
        raise ValueError("it has no rows")
    filled = [sum(map(bool, row)) for row in rows[:200]]
    usual = max(Counter(map(len, rows[:200])).items(), key=lambda item: item[::-1])[0]
    start = next(i for i, n in enumerate(filled) if n >= min(max(filled), usual) - (not rows[i][0]))
    numeric = [bool(re.fullmatch(r"[+-]?[\d.,]+(e[+-]?\d+)?", cell)) for cell in rows[start]]
    commented = _rows([line.lstrip("# ") for line in comments], delimiter)
    if any(numeric) and (named := [row for row in commented if len(row) == len(numeric)]):
        rows, start = [named[-1], *rows[start:]], 0
    elif 2 * sum(numeric) >= len(numeric):
        raise ValueError("it needs a header row that names each column")
    header, body = rows[start], rows[start + 1 :]
    if body and body[-1][0].lower().rstrip(":") in ("total", "totals"):
        body.pop()
    for row in body:
        if any(row[len(header) :]) or (delimiter == " " and len(row) < len(header)):
            raise ValueError(
                f"the row {delimiter.join(row)!r} has {len(row)} cells, but the header has {len(header)}"
            )
    columns = {
        i: np.array([row[i] if i < len(row) else "" for row in body], str)
        for i, name in enumerate(header)
        if name
    }
    return Table(list(columns.values()), names=[header[i] for i in columns])


def find_column(table: Table, *names: str) -> str | None:
    """The first of ``names`` that the table has."""
    return next((name for name in names if name in table.colnames), None)


def numbers(table: Table, name: str) -> NDArray:
    """A column as floats, with NaN for empty cells. Text may use decimal commas, if it does so throughout."""
    column = table[name]
    if column.dtype.kind in "iuf":
        return np.ma.filled(np.ma.asarray(column, float), np.nan).view(np.ndarray)
    cells = texts(table, name)
    decimal_commas = not any("." in cell for cell in cells)
    grouped = [bool(re.fullmatch(r"[+-]?[1-9]\d{0,2},\d{3}", cell)) for cell in cells if "," in cell]
    if grouped and all(grouped) and any(re.fullmatch(r"\d{2,3}", cell) for cell in cells):
        raise InputError(
            f"{table.meta['path']}, column {name!r}: the comma in {next(cell for cell in cells if ',' in cell)!r} "
            "could mark decimals or thousands; save the numbers without separators, and with decimal points"
        )
    values = np.full(len(cells), np.nan)
    for row, cell in enumerate(cells):
        if cell.lower() not in _BLANKS:
            try:
                values[row] = float(
                    (cell.replace(",", ".") if decimal_commas else cell).replace("\N{MINUS SIGN}", "-")
                )
            except ValueError:
                raise InputError(
                    f"{table.meta['path']}, column {name!r}, row {row + 1}: {cell!r} is not a number"
                ) from None
    return values


def texts(table: Table, name: str) -> list[str]:
    """A column as text, less the apostrophe that `write_table` puts before a formula."""
    cells = ["" if cell is None else str(cell).strip() for cell in table[name].tolist()]
    return [cell[1:] if cell[:1] == "'" and _FORMULA.match(cell[1:]) else cell for cell in cells]


def inert(cell: str) -> str:
    """Text for CSV, with an apostrophe before it if a spreadsheet would run it."""
    return f"'{cell}" if _FORMULA.match(cell) else cell


def table_format(path: Path) -> str:
    if path.suffix.lower() not in FORMATS:
        raise InputError(f"cannot write {path}: a table's name must end in {', '.join(FORMATS)}")
    return FORMATS[path.suffix.lower()]


def check_table_path(output: Path, inputs: Iterable[Path]) -> None:
    """Refuse a table that cannot be written, or that would replace one of ``inputs`` or an image."""
    table_format(output)
    if output.exists():
        if any(output.samefile(split_hdu(path)[0]) for path in inputs):
            raise InputError(f"{output} is one of the inputs; write the table elsewhere")
        if output.suffix.lower() == ".fits" and holds_image(output):
            raise InputError(f"{output} holds an image; write the table elsewhere")


def write_table(table: Table, path: Path) -> None:
    """Write in the format that the suffix names. In CSV, text that a spreadsheet would run gets an apostrophe."""
    form, table = table_format(path), table.copy(copy_data=False)
    for name in table.colnames:
        if table[name].dtype.kind != "U":
            continue
        if form == "ascii.csv":
            table[name] = np.array(list(map(inert, table[name].tolist())), str)
        elif form == "fits":
            table.replace_column(name, table[name].copy(data=np.char.encode(table[name], "utf-8")))
    if form == "fits":
        table.meta = {f"HIERARCH {key}" if len(key) > 8 else key: value for key, value in table.meta.items()}
    with replacing(path) as partial:
        table.write(partial, format=form)
