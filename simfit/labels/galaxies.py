"""Opening the galaxies that are to be classified, from a table or from images."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from astropy.table import Table

from ..config.experiment import MAX_STAMP
from ..errors import InputError
from ..samples.galaxies import Galaxies, places
from ..samples.opening import open_images
from ..survey.catalogues import IDS, read_catalogue, read_ids
from ..survey.columns import required_column
from ..survey.headers import Calibration
from ..survey.inputs import NOISE_MAPS, Inputs
from ..survey.naming import file_ids, is_bitmap
from ..survey.tables import as_table, find_column, texts
from .schema import SampleSettings
from .wndchrm import unpacked

_CUTOUT = 120  # px, which is what the feature bank sees


def from_table(given: Any, id_column: str | None = None) -> Galaxies:
    """From a file, or a table in memory."""
    table, ids = unpacked(as_table(given, "the table")), None
    if not len(table):
        raise InputError(f"{table.meta['path']} lists no galaxies")
    name = required_column(table, id_column, key="observed.id") if id_column else find_column(table, *IDS)
    if name in (None, "label") and "file" in table.colnames:
        ids = _from_files(table)
    elif name and (name != "label" or len(set(texts(table, name))) == len(table)):
        ids = read_ids(table, name)
    return Galaxies(
        name=str(table.meta["path"]), ids=ids or places(len(table)), numbered=not ids, table=table
    )


def from_images(
    patterns: Sequence[Path],
    catalog: Path | None = None,
    hdu: int | str | None = None,
    maps: Mapping[str, Path] | None = None,
    side: int | None = None,
    fwhm: float | None = None,
) -> Galaxies:
    """Without a catalogue, every file is one galaxy's. Stamps cut from mosaics have ``side`` pixels."""
    catalogue = read_catalogue(catalog) if catalog else None
    inputs = Inputs.find(patterns, catalogue, hdu, maps or {})
    if not (inputs.is_cube or catalogue):
        if not is_bitmap(inputs.paths[0]) and (side or max(inputs.first.data.shape) > MAX_STAMP):
            raise InputError(
                f"{inputs.first.path} is a mosaic, so it needs a catalogue of the galaxies' positions"
            )
        inputs = replace(inputs, named=True)
    return open_images(inputs, catalogue, side or _CUTOUT, stated=Calibration(fwhm=fwhm))


def from_settings(given: SampleSettings, band: Path | None = None) -> Galaxies:
    """An experiment's table or images, or those of another ``band``, which shares no noise map or PSF."""
    if not given.images:
        return from_table(band or given.table, given.id)
    maps = {kind: path for kind, path in given.maps.items() if not (band and kind in NOISE_MAPS)}
    fwhm = None if band else given.fwhm
    return from_images([band or given.images], given.catalog, given.hdu, maps, given.stamp_size, fwhm)


def _from_files(table: Table) -> list[str] | None:
    """Ids for a table that simfit measure or simfit features wrote without a catalogue."""
    paths = list(dict.fromkeys(cells := texts(table, "file")))
    ids = dict(zip(paths, file_ids(list(map(Path, paths))), strict=True))
    files, within = [ids[cell] for cell in cells], find_column(table, "stamp", "label")
    if len(set(files)) == len(files):
        return files
    if not within:
        return None
    inner = texts(table, within)
    return inner if len(set(files)) == 1 else list(map("-".join, zip(files, inner, strict=True)))
