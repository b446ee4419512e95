"""`simfit features`: picture files in, and out a table that is written as it is computed."""

import csv
import io
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import batched
from pathlib import Path
from typing import Any

import numpy as np
from astropy.io import fits
from astropy.table import Table
from astropy.table.meta import get_yaml_from_table
from numpy.typing import NDArray

from ...io.files import replacing
from ...parallel import Workers
from ...survey.table_output import check_table_path, fits_meta, inert, table_format
from .extraction import Extractor
from .family import group
from .streaming import Picture, describe, feature_batches, picture_quality

_ROW_GROUP = 256  # batches
_FITS_BLOCK = 2880
_COLUMNS = r"file,(stamp,)?flags,([^,_][^,]*?__[^,]+,)++"

_Pieces = Iterator[tuple[NDArray, NDArray[np.float32]]]
"""Consecutive rows, as the records that `describe` them and their features."""


@dataclass
class RowCounts:
    """How many rows came from the cache, and why any are NaN."""

    reused: int = 0
    problems: list[str] = field(default_factory=list)


def write_features(
    pictures: Sequence[Picture], output: Path, extractor: Extractor, workers: Workers, overwrite: bool = False
) -> RowCounts:
    """Write a row per picture, in the format that the suffix names, without ever holding them all."""
    check_table_path(output, dict.fromkeys(picture.path for picture in pictures), _COLUMNS, overwrite)
    records, tally, meta = describe(pictures), RowCounts(), extractor.meta | picture_quality(pictures).meta

    def pieces() -> _Pieces:
        for batch in feature_batches(pictures, records, extractor, workers):
            tally.reused += batch.reused
            tally.problems += filter(None, batch.problems)
            yield records[batch.rows], batch.values

    with replacing(output) as partial:
        if (form := table_format(output)) == "fits":
            _write_fits(partial, records, extractor, meta, pieces())
        else:
            heading = extractor.table(np.empty((0, len(extractor.names)), np.float32), records[:0])
            heading.meta = meta
            (_write_parquet if form == "parquet" else _write_text)(partial, heading, pieces())
    return tally


def _write_text(path: Path, heading: Table, pieces: _Pieces) -> None:
    heading.write(path, format=table_format(path), delimiter=",")
    plain = table_format(path) == "ascii.csv"
    with path.open("a", encoding="utf-8", newline="") as file:
        for records, values in pieces:
            numbers = ",%.9g" * values.shape[1] + "\n"
            for record, row in zip(records.tolist(), values.tolist(), strict=True):
                cells = io.StringIO()
                writer = csv.writer(cells, lineterminator="", quoting=csv.QUOTE_NONNUMERIC)
                writer.writerow([inert(record[0]) if plain else record[0], *record[1:]])
                file.write(cells.getvalue() + numbers % tuple(row))


def _write_parquet(path: Path, heading: Table, pieces: _Pieces) -> None:
    """With the metadata that astropy looks for."""
    import pyarrow as pa
    from pyarrow.parquet import ParquetWriter

    kinds = {name: column.dtype for name, column in heading.columns.items()}
    metadata = {
        f"table::len::{name}": str(kind.itemsize // 4) for name, kind in kinds.items() if kind.kind == "U"
    }
    metadata["table_meta_yaml"] = "\n".join(get_yaml_from_table(heading))
    schema = pa.schema([(name, pa.from_numpy_dtype(kind)) for name, kind in kinds.items()], metadata)
    with ParquetWriter(path, schema, use_dictionary=False, write_statistics=False) as writer:
        for some in batched(pieces, _ROW_GROUP, strict=False):
            records, values = map(np.concatenate, zip(*some, strict=True))
            columns = [
                *(records[name].tolist() for name in records.dtype.names or ()),
                *np.asfortranarray(values).T,
            ]
            writer.write_table(pa.table(columns, schema=schema))


def _write_fits(
    path: Path, records: NDArray, extractor: Extractor, meta: dict[str, Any], pieces: _Pieces
) -> None:
    """FITS allows 999 columns, so each family on each plane is one column of vectors."""
    leading = [
        (
            name,
            f"S{np.char.encode(records[name], 'utf-8').itemsize}"
            if name == "file"
            else kind.replace("U", "S"),
        )
        for name, kind, *_ in records.dtype.descr
    ]
    vectors = [(name, "f4", (size,)) for name, size in Counter(map(group, extractor.names)).items()]
    header = fits.table_to_hdu(Table(np.empty(0, [*leading, *vectors]), meta=fits_meta(meta))).header
    header["NAXIS2"] = len(records)
    layout = np.dtype([*leading, ("values", "f4", len(extractor.names))]).newbyteorder(">")
    with path.open("wb") as file:
        file.write((fits.PrimaryHDU().header.tostring() + header.tostring()).encode())
        for some, values in pieces:
            rows = [
                (name.encode(), *rest, row) for (name, *rest), row in zip(some.tolist(), values, strict=True)
            ]
            file.write(np.array(rows, layout).tobytes())
        file.write(bytes(-file.tell() % _FITS_BLOCK))
