"""`simfit measure`: image files in, a table of statistics out."""

from collections import Counter
from collections.abc import Callable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray

from ..morphology.columns import COLUMNS
from ..morphology.engine import Planes
from ..parallel import ordered_map
from ..progress import progress
from ..survey.catalogues import Catalogue
from ..survey.headers import Calibration
from ..survey.images import ImageFile, check_not_blank
from ..survey.inputs import Inputs, cube_ids
from ..survey.sources import Measured, Measurer, Source, join
from .measurement import tabulate

type Observer = Callable[[str, Source, np.void, int], None]
"""Sees each source as it is measured: its file's id, then as for `Measurer.on_source`."""

_MEASURED = "|".join([*COLUMNS, "ra", "dec", "magnitude"])
TABLE_COLUMNS = rf"(id,)?(redshift,)?(file,)?label,(({_MEASURED})(_err|_corrected)?,)+flag,flags,"
"""What tells our tables from others, for `check_table_path`."""

_MANY_FILES = 8  # from here on, threads share out files rather than each file's sources


class _Job(NamedTuple):
    """One file, with its targets' rows in the catalogue and any positions and labels for them."""

    inputs: Inputs
    places: NDArray
    positions: NDArray | None = None
    labels: tuple[NDArray, bool] | None = None


@dataclass(frozen=True)
class _Part:
    """One file's results. ``places`` are their rows in the catalogue, and ``sky`` is their ra and dec."""

    measured: Measured
    places: NDArray
    sky: NDArray
    calibration: Calibration


def measure_files(
    inputs: Inputs,
    catalogue: Catalogue | None,
    measurer: Measurer,
    *,
    central: bool = False,
    stated: Calibration | None = None,
    observer: Observer | None = None,
) -> tuple[Table, list[Calibration]]:
    """A row per catalogue target; else per stamp of a cube, or of ``central`` files; else per source.

    Also gives each row's calibration, in which what is ``stated`` takes the place of the header's.
    """
    count = len(inputs.paths)
    located = inputs.locate(catalogue) if catalogue and not inputs.named and not inputs.is_cube else None
    by_file = count >= _MANY_FILES and max(inputs.first.data.shape) <= 2048
    each = replace(measurer, workers=1) if by_file else measurer
    sent = inputs.absolute() if by_file and isinstance(measurer.workers, Executor) else inputs

    def jobs() -> Iterator[_Job]:
        labels, certain = catalogue.labels() if catalogue and located else (np.empty(0), False)
        for index in range(count):
            job = _Job(sent.only(index), np.array([index]))
            if located:
                places = np.flatnonzero(located[0] == index)
                job = job._replace(
                    places=places, positions=located[1][:, places], labels=(labels[places], certain)
                )
            yield job

    if inputs.is_cube:
        cube_ids(inputs.first, catalogue)
    measure, parts = partial(_measure_file, each, central or inputs.named, observer), []
    with progress("Measuring", count if count > 1 else None) as advance:
        for part in ordered_map(measure, jobs(), measurer.workers if by_file else 1, threads=True):
            parts.append(replace(part, calibration=part.calibration.updated(stated)))
            advance(1)
    if not any(part.measured.labels.any() for part in parts):
        check_not_blank(inputs.first)  # one blank stamp among many is only a flagged row
    calibrations = [part.calibration for part in parts for _ in part.places]
    table, order = _assemble(parts, inputs, catalogue, measurer, calibrations)
    return table[order], [calibrations[row] for row in order]


def _measure_file(measurer: Measurer, central: bool, observer: Observer | None, job: _Job) -> _Part:
    image, planes = job.inputs.open(0)
    if observer:
        measurer = replace(measurer, on_source=partial(observer, job.inputs.ids[0]))
    if job.positions is not None:
        measured, places = measurer.image(planes, job.positions, job.labels), job.places
    elif job.inputs.is_cube:
        measured = measurer.stack(planes.__getitem__, image.data.shape[0])
        places = np.arange(image.data.shape[0])
    else:
        measured = _measure_whole(measurer, planes, central)
        places = job.places.repeat(len(measured.labels))
    return _Part(measured, places, _sky(image, measured), image.calibration)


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


def _assemble(
    parts: list[_Part],
    inputs: Inputs,
    catalogue: Catalogue | None,
    measurer: Measurer,
    calibrations: list[Calibration],
) -> tuple[Table, NDArray]:
    """The table file by file, and the order that puts it in the catalogue's."""
    lengths, places = [len(part.places) for part in parts], np.concatenate([part.places for part in parts])
    table = tabulate(join([part.measured for part in parts]), measurer, calibrations)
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
        table.add_column(
            Column(
                np.array(catalogue.ids)[places], "id", unit="", description="The target's id in the catalogue"
            ),
            0,
        )
        if (redshifts := catalogue.redshifts()) is not None:
            table.add_column(
                Column(redshifts[places], "redshift", unit="", description="Redshift in the catalogue"), 1
            )
    elif len(parts) == 1 and places.any():
        table.add_column(
            Column(places, "id", unit="", description="The stamp's place in the cube, from 0"), 0
        )
    return table, np.argsort(places, kind="stable")
