"""`simfit simulate`: an experiment's mocks as images and a truth table."""

from functools import partial
from os import PathLike
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Column, Table
from numpy.typing import NDArray

from simulators.galaxies import FAMILIES
from simulators.population.mergers import KINDS

from ..config.settings import Source, title
from ..experiment import load_experiment
from ..io.files import FORMAT, MOCK_CUBE, replacing
from ..io.results import Outcome, Results
from ..parallel import Workers, ordered_map
from ..progress import progress
from ..report.page import Page, Section
from ..report.style import sheet
from .mocks import CHUNK, Batch, Failures
from .observed import field_batch, observe, selected_mocks, survey_batch
from .setup import Setup

_TRUTH = {
    "redshift": ("", "Redshift"),
    "merger": ("", "Whether the target is a merger by the experiment's definition"),
    "magnitude": ("mag", "AB magnitude of the primary and of everything within the merger separation"),
    "radius": ("arcsec", "Half-light semi-major axis of the primary's main body"),
    "mass_ratio": ("", "Companion over primary; NaN without a companion"),
    "separation": ("arcsec", "Projected separation; NaN without a companion"),
    "chance_neighbours": ("", "Unrelated galaxies and stars on or near the stamp"),
}


def simulate(
    file: Source, output: str | PathLike, *, workers: Workers = None, overwrite: bool = False
) -> Outcome:
    """Write the mock survey that ``simfit abc`` would fit, or mocks under the observed sample's conditions.

    Parameters
    ----------
    file
        The experiment: a YAML file, or a dict of the same keys.
    output
        The folder for images.fits, in the instrument's units, and truth.ecsv.
    workers, overwrite
        As for `simfit.run`.

    Returns
    -------
    Outcome
        The ``folder`` and the ``summary``.

    Examples
    --------
    >>> simulate(experiment, "mocks").summary["n"]
    60
    """
    experiment, name = load_experiment(file), title(file)
    setup = Setup.from_experiment(experiment)
    results = Results.claim(
        Path(output),
        name,
        "simulate",
        experiment,
        overwrite,
        ("images.fits", "truth.ecsv"),
    )
    if experiment.observed.mock:
        batch = field_batch(experiment, setup)
    else:
        batch = survey_batch(experiment, setup, observe(experiment, setup, workers))
    records = selected_mocks([batch], workers, failures=(failures := Failures()))[0]
    truth, first = records["truth"], list(batch.mocks(records["index"][:48]))
    summary = {
        "mock": True,
        "n": len(records),
        "mergers": int(truth["merger"].sum()),
        "truth": batch.theta,
        "pixel_noise": batch.simulator.sample.typical_noise()[0],
        **(failures.summary() if failures else {}),
        "warnings": [f"{failures}, which were left out."] if failures else [],
    }
    captions = [
        f"{i}: {mock.truth.magnitude:.1f} mag{', merger' * mock.truth.merger}" for i, mock in enumerate(first)
    ]
    section = Section(
        "The first stamps",
        "All are in images.fits, and truth.ecsv has a row for each.",
        [sheet([mock.image for mock in first], captions)],
    )
    note = f"{summary['n']:,} MOCK galaxies, of which {summary['mergers']:,} are mergers."
    summary = results.write(
        summary,
        {"truth.ecsv": _truth_table(truth, setup)},
        Page(f"Mock survey: {name}", [section], [note], summary["warnings"]),
    )
    _write_cube(batch, records, results.folder / "images.fits", workers)
    return Outcome(results.folder, summary)


def _truth_table(truth: NDArray, setup: Setup) -> Table:
    families = np.array(
        [
            "+".join([family.body, *(name for name in family._fields[1:] if getattr(family, name))])
            for family in FAMILIES
        ]
    )
    columns = [Column(np.arange(len(truth)), "id", description="The stamp's place in the cube, from 0")]
    columns += [
        Column(truth[name], name, unit=unit or None, description=about)
        for name, (unit, about) in _TRUTH.items()
    ]
    stages = np.array([*("+".join(sorted(kind.stages)) or "close" for kind in KINDS), "none"])
    columns.append(Column(stages[truth["kind"]], "stage", description="The stages that a major merger is in"))
    if setup.function:
        return Table(columns, meta={"mock": True})["id", "redshift", "magnitude"]
    if setup.library:
        columns.append(
            Column(truth["family"], "image", description="The primary's row in the library, from 0")
        )
    else:
        columns.append(Column(families[truth["family"]], "family", description="The primary's kind"))
    return Table(columns, meta={"mock": True})


def _render(batch: Batch, shape: tuple[int, int], indices: NDArray) -> NDArray:
    """Stamps of one shape; smaller ones are centred in NaN."""
    cube = np.full((len(indices), *shape), np.nan, np.float32)
    for plane, mock in zip(cube, batch.mocks(indices), strict=True):
        ny, nx = mock.image.shape
        plane[(shape[0] - ny) // 2 :, (shape[1] - nx) // 2 :][:ny, :nx] = mock.image
    return cube


def _write_cube(batch: Batch, records: NDArray, path: Path, workers: Workers) -> None:
    """Stream the stamps to disk, so that memory does not grow with their number."""
    ny, nx = records["shape"].max(axis=0).tolist()
    instrument = batch.simulator.instrument
    header = fits.PrimaryHDU(np.zeros((1, 1, 1), np.float32)).header
    header.update(NAXIS1=nx, NAXIS2=ny, NAXIS3=len(records), OBJECT=MOCK_CUBE, FORMAT=FORMAT)
    header.update(
        PIXSCALE=(instrument.pixel_scale, "arcsec"),
        MAGZERO=(instrument.zero_point, "AB"),
        FWHM=(instrument.psf.fwhm, "arcsec"),
    )
    chunks = (records["index"][i : i + CHUNK] for i in range(0, len(records), CHUNK))
    with (
        replacing(path) as name,
        fits.StreamingHDU(str(name), header) as stream,
        progress("Writing images", len(records)) as advance,
    ):
        for cube in ordered_map(partial(_render, batch, (ny, nx)), chunks, workers):
            stream.write(cube)
            advance(len(cube))
