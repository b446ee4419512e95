"""`simfit simulate`: an experiment's mocks as images and a truth table."""

from functools import partial
from itertools import compress
from os import PathLike
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Column, Table
from numpy.typing import NDArray

from simulators.custom import CustomSimulator
from simulators.galaxies import FAMILIES
from simulators.mocks import Simulator
from simulators.population.mergers import KINDS

from ..config.experiment import load_experiment
from ..config.settings import Source, title
from ..io.files import FORMAT, MOCK_CUBE, replacing
from ..io.results import Outcome, Results
from ..parallel import Workers, ordered_map
from ..progress import counted
from ..report.page import Page, Section
from ..report.style import sheet
from ..samples.forward import ForwardModel
from ..samples.mocks import CHUNK, Batch, Failures
from ..samples.observed import observe
from ..samples.surveys import selected_mocks, survey_batch
from ..survey.targets import shapes

_SHOWN = 48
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
    model = ForwardModel.from_experiment(experiment)
    results = Results.claim(output, name, "simulate", experiment, overwrite, ("images.fits", "truth.ecsv"))
    batch = survey_batch(
        experiment, model, None if experiment.observed.mock else observe(experiment, model, workers)
    )
    records = selected_mocks([batch], workers, failures=(failures := Failures()))[0]
    truth, first = records["truth"], list(batch.mocks(records["index"][:_SHOWN]))
    summary = {
        "mock": True,
        "n": len(records),
        "mergers": truth["merger"].sum(),
        "truth": batch.theta,
        "pixel_noise": batch.model.simulator.sample.typical_noise()[0],
        **(failures.summary() if failures else {}),
    }
    captions = [
        f"{i}: {one.truth.magnitude:.1f} mag{', merger' * one.truth.merger}" for i, one in enumerate(first)
    ]
    text = "All are in images.fits, and truth.ecsv has a row for each."
    page = Page(
        f"Mock survey: {name}",
        [Section("The first stamps", text, [sheet([mock.image for mock in first], captions)])],
        [f"Wrote {len(records):,} MOCK galaxies, of which {truth['merger'].sum():,} are mergers."],
        [f"{failures}, which were left out."] * bool(failures),
    )
    outcome = results.write(summary, {"truth.ecsv": _truth_table(truth, model.simulator)}, page)
    _write_cube(batch, records, results.folder / "images.fits", workers)
    return outcome


def _truth_table(truth: NDArray, simulator: Simulator) -> Table:
    table = Table(
        [
            Column(truth[name], name, unit=unit or None, description=about)
            for name, (unit, about) in _TRUTH.items()
        ],
        meta={"mock": True},
    )
    table.add_column(
        Column(np.arange(len(truth)), "id", description="The stamp's place in the cube, from 0"), 0
    )
    if isinstance(simulator, CustomSimulator):
        return table["id", "redshift", "magnitude"]
    stages = np.array([*("+".join(sorted(kind.stages)) or "close" for kind in KINDS), "none"])
    table["stage"] = Column(stages[truth["kind"]], description="The stages that a major merger is in")
    if simulator.library:
        table["image"] = Column(truth["family"], description="The primary's row in the library, from 0")
    else:
        names = ["+".join([one.body, *compress(one._fields[1:], one[1:])]) for one in FAMILIES]
        table["family"] = Column(np.array(names)[truth["family"]], description="The primary's kind")
    return table


def _render(batch: Batch, shape: tuple[int, int], indices: NDArray) -> NDArray:
    """Stamps of one shape; smaller ones are centred in NaN."""
    cube = np.full((len(indices), *shape), np.nan, np.float32)
    for plane, mock in zip(cube, batch.mocks(indices), strict=True):
        ny, nx = mock.image.shape
        plane[(shape[0] - ny) // 2 :, (shape[1] - nx) // 2 :][:ny, :nx] = mock.image
    return cube


def _write_cube(batch: Batch, records: NDArray, path: Path, workers: Workers) -> None:
    """Stream the stamps to disk, so that memory does not grow with their number."""
    ny, nx = shapes(records["target"]).max(axis=0).tolist()
    instrument = batch.model.instrument
    header = fits.PrimaryHDU(np.zeros((1, 1, 1), np.float32)).header
    header.update(NAXIS1=nx, NAXIS2=ny, NAXIS3=len(records), OBJECT=MOCK_CUBE, FORMAT=FORMAT)
    header.update(
        PIXSCALE=(instrument.pixel_scale, "arcsec"),
        MAGZERO=(instrument.zero_point, "AB"),
        FWHM=(instrument.psf.fwhm, "arcsec"),
    )
    chunks = (records["index"][i : i + CHUNK] for i in range(0, len(records), CHUNK))
    cubes = ordered_map(partial(_render, batch, (ny, nx)), chunks, workers)
    with replacing(path) as name, fits.StreamingHDU(str(name), header) as stream:
        for cube in counted(cubes, "Writing images", len(records)):
            stream.write(cube)
