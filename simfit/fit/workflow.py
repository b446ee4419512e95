"""`simfit abc`: from an experiment file to a folder of results."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from astropy.table import Table
from threadpoolctl import threadpool_limits

from ..errors import InputError
from ..experiment import load_experiment
from ..inference.posterior import Posterior
from ..parallel import Workers
from ..results import Results
from . import products, reporting
from .design import Design
from .fitting import fit_survey
from .observed import observe
from .setup import Setup

_FILES = ("posterior.nc", "catalog.ecsv", "evolution.ecsv", "densities.ecsv", "statistics.ecsv")


@dataclass(frozen=True)
class Result:
    """What `run` wrote to ``folder``: summary.json, the posterior and the measured catalogue."""

    folder: Path
    summary: dict[str, Any]
    posterior: Posterior
    catalog: Table


def run(
    experiment: str | PathLike,
    output: str | PathLike | None = None,
    *,
    sampler: str | None = None,
    workers: Workers = None,
    overwrite: bool = False,
) -> Result:
    """Fit an experiment, as ``simfit abc`` does.

    Parameters
    ----------
    experiment
        The YAML file.
    output
        The folder to write; by default results/<the file's name>.
    sampler
        ``"smc"`` or ``"emcee"``, in place of the file's choice.
    workers
        A number of processes or an Executor; by default a process per core. Results do not depend on it.
    overwrite
        Replace another experiment's results in ``output``.
    """
    path = Path(experiment)
    given = load_experiment(path)
    if sampler not in (None, "smc", "emcee"):
        raise InputError(f"sampler must be smc or emcee, not {sampler!r}")
    if sampler:
        given = given.model_copy(update={"fit": given.fit.model_copy(update={"sampler": sampler})})
    setup = Setup.from_experiment(given)
    results = Results.claim(Path(output) if output else None, path.stem, "abc", given, overwrite, _FILES)
    with threadpool_limits(1):  # threaded sums round differently from one machine to the next
        survey = observe(given, setup, workers)
        fit = fit_survey(Design(experiment=given, setup=setup, survey=survey, workers=workers))
        tables = {
            "catalog.ecsv": products.catalogue(fit),
            "evolution.ecsv": products.evolution(fit),
            "densities.ecsv": products.densities(fit),
            "statistics.ecsv": fit.check.histograms,
        }
        summary = products.summarise(fit)
        summary = results.write(summary, tables, reporting.page(fit, path.stem, summary, tables))
        products.write_posterior(fit, results.folder / "posterior.nc")
    return Result(results.folder, summary, fit.posterior, tables["catalog.ecsv"])
