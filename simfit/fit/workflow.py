"""`simfit abc` and `simfit.infer`: from an experiment to a result."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from numpy.typing import ArrayLike
from threadpoolctl import threadpool_limits

from ..config.experiment import InMemory, load_experiment
from ..config.settings import Source, title
from ..errors import InputError
from ..io.files import replacing
from ..io.results import Folder, Results
from ..parallel import Workers
from ..samples.forward import ForwardModel
from ..samples.opening import in_memory
from .fitted import Fit
from .fitting import fit_plan
from .plan import FitPlan
from .reporting import page
from .result import POSTERIOR, TABLES, FitResult
from .summary import summarise
from .tables import tables


def run(
    experiment: Source,
    output: Folder = None,
    *,
    sampler: str | None = None,
    compare_models: bool = False,
    workers: Workers = None,
    overwrite: bool = False,
) -> FitResult:
    """Fit an experiment. ``sampler`` and ``compare_models`` take the place of the file's choices."""
    given = load_experiment(experiment).with_fit(sampler=sampler, compare_models=compare_models or None)
    model = ForwardModel.from_experiment(given)
    results = Results.claim(output, title(experiment), "abc", given, overwrite, (POSTERIOR, *TABLES))
    with threadpool_limits(1):  # threaded sums round differently from one machine to the next
        result = _result(fit := fit_plan(FitPlan.of(given, model, workers)))
        outcome = results.write(result.summary, result.tables, page(fit, result, title(experiment)))
    with replacing(results.folder / POSTERIOR) as path:
        path.write_bytes(result.to_netcdf())
    return replace(result, **vars(outcome))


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
    galaxies = None
    if images is not None:
        if not isinstance(experiment, Mapping) or "observed" in experiment:
            raise InputError("with images, the experiment must be a dict that has no 'observed' section")
        galaxies, experiment = in_memory(images, redshifts, masks), {**experiment, "observed": InMemory()}
    elif redshifts is not None or masks is not None:
        raise InputError("redshifts and masks go with images")
    given = load_experiment(experiment)
    with threadpool_limits(1):
        result = _result(fit_plan(FitPlan.of(given, ForwardModel.from_experiment(given), workers, galaxies)))
    for warning in result.warnings:
        logging.getLogger(__name__).warning(warning)
    return result


def _result(fit: Fit) -> FitResult:
    draws = {name: values.reshape(len(fit.posterior.chains), -1) for name, values in fit.draws.items()}
    return FitResult(summary=summarise(fit), tables=tables(fit), draws=draws)
