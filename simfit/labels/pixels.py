"""Measuring galaxies' statistics or their features, in tables that record what kind of image they hold for."""

from collections.abc import Sequence

from astropy.table import Table, vstack
from sklearn.utils import gen_batches

from ..measuring.measure_files import measure_files
from ..measuring.measurement import make_measurer, tabulate
from ..parallel import Workers, ordered_map, threads_of
from ..progress import counted
from ..samples.galaxies import Galaxies
from ..samples.stamps import Stamps
from ..survey.detection import Detector
from ..survey.headers import Calibration
from ..survey.quality import KEYS
from ..survey.sources import Measured, Measurer, join
from .schema import Measuring
from .wndchrm import feature_table, features

_CHUNK = 16
_HELD = 1024  # stamps in memory at once


def _measurer(names: Sequence[str], way: Measuring, workers: int | None) -> Measurer:
    detection = {"threshold", "min_area", "contrast"}
    detector = Detector(**way.model_dump(include=detection))
    return make_measurer(names, detector, 0, 0, workers, **way.model_dump(exclude=detection))


def _marked(table: Table, stamps: Stamps) -> Table:
    table.meta = {key: value for key, value in table.meta.items() if key not in KEYS} | stamps.quality.meta
    return table


def statistics(
    galaxies: Galaxies, names: Sequence[str], ways: Sequence[Measuring], workers: Workers
) -> list[Table]:
    """For each way of measuring, what `simfit measure` gives, or the galaxies' own table.

    The ways share one detection. Galaxies in mosaics are measured where they lie.
    """
    if not (stamps := galaxies.stamps):
        return [galaxies.table] * len(ways)
    if mosaics := stamps.mosaics:
        found = (
            measure_files(mosaics.inputs, mosaics.catalogue, _measurer(names, way, threads_of(workers)))
            for way in ways
        )
        return [_marked(table[stamps.places], stamps) for table, _ in found]
    measurers, rows = [_measurer(names, way, 1) for way in ways], range(len(galaxies))

    def measure(some: slice) -> list[Measured]:
        sources = [measurers[0].central(stamps[row]) for row in rows[some]]
        return [measurer.sources(sources) for measurer in measurers]

    parts = ordered_map(measure, gen_batches(len(rows), _CHUNK), threads_of(workers), threads=True)
    parts = counted(parts, "Measuring the galaxies", len(rows), lambda part: len(part[0].labels))
    return [
        _marked(tabulate(join(its), measurer, [Calibration()]), stamps)
        for measurer, its in zip(measurers, zip(*parts, strict=True), strict=True)
    ]


def feature_bank(stamps: Stamps, workers: Workers) -> Table:
    """What `simfit features` gives."""
    if stamps.files:
        return _marked(feature_table([stamps.files[place] for place in stamps.places], workers), stamps)
    rows = range(len(stamps.places))
    parts = (
        features([stamps[row].image for row in rows[some]], workers=workers)
        for some in gen_batches(len(rows), _HELD)
    )
    return _marked(vstack(list(counted(parts, "Computing features", len(rows)))), stamps)
