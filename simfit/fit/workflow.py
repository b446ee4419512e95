"""`simfit abc`: from an experiment file to a folder of results."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..experiment import load_experiment
from ..inference.posterior import Posterior
from ..parallel import Workers
from ..report.page import Page
from ..results import Outcome, Results
from ..settings import Source, title
from . import products, reporting
from .checks import histograms
from .custom import fit_custom
from .design import Design
from .fitting import fit_survey
from .observed import observe
from .setup import Setup

_FILES = ("posterior.nc", "catalog.ecsv", "evolution.ecsv", "densities.ecsv", "statistics.ecsv")


@dataclass(frozen=True)
class Result(Outcome):
    """A fit also gives its posterior and its measured catalogue."""

    posterior: Posterior
    catalog: Table


def run(
    experiment: Source,
    output: Path | None = None,
    *,
    sampler: str | None = None,
    compare_models: bool = False,
    workers: Workers = None,
    overwrite: bool = False,
) -> Result:
    """Fit an experiment. ``sampler`` and ``compare_models`` take the place of the file's choices."""
    given = load_experiment(experiment).with_fit(sampler=sampler, compare_models=compare_models or None)
    name, setup = title(experiment), Setup.from_experiment(given)
    results = Results.claim(output, name, "abc", given, overwrite, _FILES)
    with threadpool_limits(1):  # threaded sums round differently from one machine to the next
        design = Design(experiment=given, setup=setup, survey=observe(given, setup, workers), workers=workers)
        posterior, draws, summary, tables, page = (_fit_custom if setup.function else _fit_mergers)(
            design, name
        )
        summary = results.write(summary, tables, page)
        products.write_posterior(
            draws, len(posterior.chains), given.fit.sampler, results.folder / "posterior.nc"
        )
    return Result(results.folder, summary, posterior, tables["catalog.ecsv"])


_Products = tuple[Posterior, dict[str, NDArray], dict[str, Any], dict[str, Table], Page]


def _fit_mergers(design: Design, name: str) -> _Products:
    fit = fit_survey(design)
    tables = {
        "catalog.ecsv": products.catalogue(design, fit.merger_probabilities()),
        "evolution.ecsv": products.evolution(fit),
        "densities.ecsv": products.densities(fit),
        "statistics.ecsv": products.statistics(fit),
    }
    summary = products.summarise(fit)
    return (
        fit.posterior,
        products.draws_by_name(fit),
        summary,
        tables,
        reporting.page(fit, name, summary, tables),
    )


def _fit_custom(design: Design, name: str) -> _Products:
    fit, survey = fit_custom(design), design.survey
    weights = [np.full(len(fit.predicted), 1 / len(fit.predicted))] * 20
    tables = {
        "catalog.ecsv": products.catalogue(design, None),
        "statistics.ecsv": histograms(
            survey.targets[survey.used], fit.predicted, weights, np.random.default_rng(0)
        ),
    }
    summary = products.overview(survey, fit.parameters, fit.posterior, fit.check, "smc")
    summary |= {"truth": survey.theta} if survey.theta else {}
    summary["warnings"] = products.cautions(summary, fit.posterior.names)
    draws = dict(zip(fit.posterior.names, fit.posterior.draws.T, strict=True))
    return fit.posterior, draws, summary, tables, reporting.custom_page(draws, name, summary, tables)
