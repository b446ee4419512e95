"""`simfit measure`: image files in, a table of statistics out."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray

from .errors import InputError
from .measurement import tabulate
from .morphology.engine import Planes
from .parallel import ordered_map
from .progress import progress
from .survey import photometry
from .survey.catalogues import Catalogue
from .survey.images import ImageFile, open_image, stem
from .survey.inputs import Inputs, cube_ids
from .survey.sources import Measured, Measurer, Source, join
from .survey.tables import check_table_path

Observer = Callable[[str, Source, np.void, int], None]
"""Sees each source as it is measured: its file's stem, then as for `Measurer.on_source`."""

_MANY_FILES = 8  # from here on, threads share out files rather than each file's sources


class _Job(NamedTuple):
    """One file, with its targets' rows in the catalogue and any positions for them."""

    inputs: Inputs
    alone: bool
    places: NDArray
    positions: NDArray | None


@dataclass(frozen=True)
class _Part:
    """One file's results. ``places`` are their rows in the catalogue, and ``sky`` is their ra and dec."""

    measured: Measured
    places: NDArray
    sky: NDArray
    unit: Any
    zero_point: float


def measure_files(
    inputs: Inputs,
    catalogue: Catalogue | None,
    measurer: Measurer,
    *,
    central: bool = False,
    zero_point: float | None = None,
    observer: Observer | None = None,
) -> Table:
    """A row per catalogue target; else per stamp of a cube, or of ``central`` files; else per source."""
    count, first = len(inputs.paths), open_image(inputs.paths[0], inputs.hdu)
    shape = first.data.shape
    located = inputs.locate(catalogue) if catalogue and not inputs.named and len(shape) == 2 else None
    by_file = count >= _MANY_FILES and max(shape) <= 2048
    each = replace(measurer, workers=1) if by_file else measurer

    sent = inputs.absolute() if isinstance(measurer.workers, Executor) else inputs

    def jobs() -> Iterator[_Job]:
        for index in range(count):
            places = np.array([index]) if located is None else np.flatnonzero(located[0] == index)
            yield _Job(
                sent.only(index), count == 1, places, None if located is None else located[1][:, places]
            )

    if len(shape) == 3:
        cube_ids(first, catalogue)
    del first  # it may be large, and is opened again with its maps
    measure, parts = partial(_measure_file, each, central or inputs.named, zero_point, observer), []
    with progress("Measuring", count if count > 1 else None) as advance:
        for part in ordered_map(measure, jobs(), measurer.workers if by_file else 1, threads=True):
            parts.append(part)
            advance(1)
    if count > 1 and not any(part.measured.labels.any() for part in parts):
        inputs.open(0)  # names the cause, if it is a blank HDU
    return _assemble(parts, inputs, catalogue, measurer)


def _measure_file(
    measurer: Measurer, central: bool, zero_point: float | None, observer: Observer | None, job: _Job
) -> _Part:
    # One blank stamp among many is a flagged row; a blank image by itself is the wrong HDU.
    image, planes = job.inputs.open(0, may_be_blank=not job.alone)
    if observer:
        measurer = replace(measurer, on_source=partial(observer, stem(image.path)))
    if job.positions is not None:
        measured, places = measurer.image(planes, job.positions), job.places
    elif len(image.data.shape) == 3:
        if not job.alone:
            raise InputError(f"{image.path} is a cube, so it must be the only image")
        measured, places = (
            measurer.stack(planes.__getitem__, image.data.shape[0]),
            np.arange(image.data.shape[0]),
        )
    else:
        measured = _measure_whole(measurer, planes, central)
        places = job.places.repeat(len(measured.labels))
    zero_point = photometry.zero_point(image) if zero_point is None else zero_point
    unit = photometry.image_unit(image)
    return _Part(measured, places, _sky(image, measured), unit, np.nan if zero_point is None else zero_point)


def check_output(output: Path, inputs: Inputs, catalogue: Path | None) -> None:
    """Refuse, before any work, a table that cannot be written or that would replace an input or an image."""
    if not inputs.paths:
        raise InputError("name at least one image")
    maps = (path for paths in inputs.maps.values() for path in paths)
    check_table_path(output, [*inputs.paths, *maps, *filter(None, [catalogue])])


def remarks(table: Table) -> tuple[str, list[str]]:
    """A line on what was measured, and any warnings."""
    flags = Counter(name for names in table["flags"].tolist() for name in names.split("|") if name)
    counts = ", ".join(f"{n:,} {name}" for name, n in flags.most_common())
    warnings = []
    if flags["noise_mismatch"] > len(table) / 2:
        warnings.append(
            "The noise map is over 4 times off the sky's scatter, so sn_per_pixel is too. "
            "--weight takes inverse variance, --rms standard deviation and --variance variance."
        )
    return (
        f"Measured {len(table) - flags['no_source']:,} sources{f' (flags: {counts})' if flags else ''}.",
        warnings,
    )


def _measure_whole(measurer: Measurer, planes: Planes, central: bool) -> Measured:
    """An image's central source, or all of them; a flagged row if it has none."""
    if central:
        return measurer.stack(lambda _: planes[:, :], 1)
    measured = measurer.image(planes)
    return measured if len(measured.labels) else measurer.image(planes, np.full((2, 1), np.nan))


def _sky(image: ImageFile, measured: Measured) -> NDArray:
    x, y = measured.rows["xc_centroid"], measured.rows["yc_centroid"]
    if len(image.data.shape) == 3 or not len(x) or image.wcs is None:
        return np.full((2, len(x)), np.nan)
    position = image.wcs.pixel_to_world(x, y).icrs
    return np.array([position.ra.deg, position.dec.deg])


def _assemble(parts: list[_Part], inputs: Inputs, catalogue: Catalogue | None, measurer: Measurer) -> Table:
    lengths = [len(part.places) for part in parts]
    units = {part.unit for part in parts}
    zero_points = np.repeat([part.zero_point for part in parts], lengths)
    measured, places = (
        join([part.measured for part in parts]),
        np.concatenate([part.places for part in parts]),
    )
    table = tabulate(
        measured,
        measurer,
        units.pop() if len(units) == 1 else None,
        zero_points if np.isfinite(zero_points).any() else None,
    )
    sky = np.hstack([part.sky for part in parts])
    if np.isfinite(sky).any():
        names = {"ra": "Right ascension", "dec": "Declination"}
        for values, (name, words) in zip(sky, names.items(), strict=True):
            column = Column(values, name, unit="deg", description=f"{words} of the centroid (ICRS)")
            table.add_column(column, table.colnames.index("flux"))
    if len(parts) > 1:
        files = np.repeat([str(path) for path in inputs.paths], lengths)
        table.add_column(Column(files, "file", unit="", description="The image that the source is in"), 0)
    if catalogue:
        table = table[np.argsort(places)]
        table.add_column(
            Column(catalogue.ids, "id", unit="", description="The target's id in the catalogue"), 0
        )
        if (redshifts := catalogue.redshifts()) is not None:
            table.add_column(
                Column(redshifts, "redshift", unit="", description="Redshift in the catalogue"), 1
            )
    elif len(parts) == 1 and places.any():
        table.add_column(
            Column(places, "id", unit="", description="The stamp's place in the cube, from 0"), 0
        )
    return table
