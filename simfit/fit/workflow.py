"""`simfit abc` and `simfit.infer`: from an experiment to a result."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from ..config.settings import Source, title
from ..errors import InputError
from ..experiment import Experiment, load_experiment
from ..io.files import replacing
from ..io.results import Results
from ..parallel import Workers
from ..report.page import Page
from . import products, reporting
from .arrays import Arrays, InMemory
from .checks import histograms
from .custom import fit_custom
from .design import BankPlan
from .fitting import fit_survey
from .observed import observe
from .result import POSTERIOR, TABLES, FitResult
from .setup import Setup


def run(
    experiment: Source,
    output: Path | None = None,
    *,
    sampler: str | None = None,
    compare_models: bool = False,
    workers: Workers = None,
    overwrite: bool = False,
) -> FitResult:
    """Fit an experiment. ``sampler`` and ``compare_models`` take the place of the file's choices."""
    given = load_experiment(experiment).with_fit(sampler=sampler, compare_models=compare_models or None)
    setup = Setup.from_experiment(given)
    results = Results.claim(output, title(experiment), "abc", given, overwrite, (POSTERIOR, *TABLES))
    with threadpool_limits(1):  # threaded sums round differently from one machine to the next
        result, page = _fit(given, setup, workers)
        summary = results.write(result.summary, result.tables, page(title(experiment)))
    with replacing(results.folder / POSTERIOR) as path:
        path.write_bytes(result.to_netcdf())
    return replace(result, summary=summary, folder=results.folder)


def infer(
    experiment: Source,
    images: Any = None,
    *,
    redshifts: ArrayLike | None = None,
    masks: Any = None,
    workers: Workers = None,
) -> FitResult:
    """Fit the merger fraction and its evolution, and write no results. Mocks are cached as for any fit.

    Parameters
    ----------
    experiment
        A dict with an experiment's keys, or a YAML file. With ``images`` it has no ``observed`` section, and its
        ``instrument`` must give the pixel scale and zero point, itself or through a preset.
    images
        Stamps that are each centred on a galaxy, in the instrument's units: shape (n, ny, nx), or a list of any sizes.
    redshifts
        One for each stamp; NaN where unknown. A law that evolves needs them.
    masks
        True where pixels are to be ignored, in the stamps' shapes.
    workers
        A number of processes or an Executor; by default every core is used. Results do not depend on it.

    Returns
    -------
    FitResult

    Examples
    --------
    >>> settings = {"instrument": {"preset": "hst-wfc3-f160w"}, "model": {"evolution": "constant"}}
    >>> result = infer({**settings, "fit": {"bank_size": 1000, "sampler": "emcee"}}, stamps)
    >>> 0.25 < result.merger_fraction.median < 0.75  # half of these stamps are pairs
    True
    """
    arrays = None
    if images is not None:
        if not isinstance(experiment, Mapping) or "observed" in experiment:
            raise InputError("with images, the experiment must be a dict that has no 'observed' section")
        arrays, experiment = Arrays.of(images, redshifts, masks), {**experiment, "observed": InMemory()}
    elif redshifts is not None or masks is not None:
        raise InputError("redshifts and masks go with images")
    given = load_experiment(experiment)
    with threadpool_limits(1):
        result = _fit(given, Setup.from_experiment(given), workers, arrays)[0]
    for warning in result.warnings:
        logging.getLogger(__name__).warning(warning)
    return result


_Products = tuple[FitResult, Callable[[str], Page]]
"""A result, and the function from a name to its report."""


def _fit(given: Experiment, setup: Setup, workers: Workers, arrays: Arrays | None = None) -> _Products:
    design = BankPlan(
        experiment=given, setup=setup, survey=observe(given, setup, workers, arrays), workers=workers
    )
    return _fit_custom(design) if setup.function else _fit_mergers(design)


def _result(
    summary: dict[str, Any], tables: dict[str, Table], draws: dict[str, NDArray], chains: int
) -> FitResult:
    return FitResult(
        summary=summary, tables=tables, draws={name: one.reshape(chains, -1) for name, one in draws.items()}
    )


def _fit_mergers(design: BankPlan) -> _Products:
    fit = fit_survey(design)
    tables = {
        "catalog.ecsv": products.catalogue(design, fit.merger_probabilities()),
        "evolution.ecsv": products.evolution(fit),
        "densities.ecsv": products.densities(fit),
        "statistics.ecsv": products.statistics(fit),
    }
    result = _result(products.summarise(fit), tables, products.draws_by_name(fit), len(fit.posterior.chains))
    return result, partial(reporting.page, fit, result)


def _fit_custom(design: BankPlan) -> _Products:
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
    result = _result(summary, tables, draws, len(fit.posterior.chains))
    return result, partial(reporting.custom_page, result)
