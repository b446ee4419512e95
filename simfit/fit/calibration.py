"""`simfit calibrate`: fit many mock surveys drawn from the prior, and see how often the intervals hold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..config.experiment import Experiment, Sampler, load_experiment
from ..config.settings import Source, title
from ..errors import InputError
from ..inference.calibration import place
from ..io.cache import fingerprint, load_array, store_array
from ..io.results import Folder, Outcome, Results
from ..morphology.jit import source_digest
from ..parallel import Workers, completed
from ..progress import progress
from ..samples.forward import ForwardModel
from ..samples.mocks import Batch, Stream
from ..samples.surveys import selected_mocks, survey_batch
from .checks import check_fit
from .coverage import FILES, CoverageStudy
from .fitting import sample
from .likelihood import BankLikelihood
from .plan import FitPlan
from .space import ObservedDensity

_RANKED = 2000  # draws, which place a truth to 1%


def calibrate(
    experiment: Source,
    output: Folder = None,
    *,
    surveys: int = 200,
    banks: int = 10,
    sampler: str | None = None,
    workers: Workers = None,
    overwrite: bool = False,
) -> Outcome:
    """Test an experiment's intervals, as ``simfit calibrate`` does.

    Parameters
    ----------
    surveys
        How many to fit. Each is as large as the experiment's sample, and is rendered afresh.
    banks
        How many groups they form. A group shares one draw of the ordinary galaxies' parameters, and one bank.
    sampler
        ``"smc"`` or ``"emcee"``; by default both.
    experiment, output, workers, overwrite
        As for `simfit.run`.

    Returns
    -------
    Outcome
        The ``folder`` and the ``summary``, which has each interval's coverage.

    Examples
    --------
    >>> calibrate(experiment, "calibration", surveys=2, banks=1, sampler="emcee").summary["surveys"]
    2
    """
    given, name = load_experiment(experiment), title(experiment)
    if given.model.simulator or given.fit.direct:
        raise InputError(
            "simfit calibrate tests fits on a bank, so it takes neither model.simulator nor direct mode"
        )
    if surveys < 2 or banks < 1:
        raise InputError(f"calibration needs at least 2 surveys and 1 bank, not {surveys} and {banks}")
    versions = [given.with_fit(sampler=one) for one in ([sampler] if sampler else get_args(Sampler))]
    model = ForwardModel.from_experiment(given)
    results = Results.claim(output, f"{name}-calibration", "calibrate", given, overwrite, FILES)
    with threadpool_limits(1):
        plan = FitPlan.of(given, model, workers)
        batches = _draw_surveys(plan, surveys, min(banks, surveys))
        fits = np.array(
            [fit for i, group in enumerate(batches) for fit in _fit_group(plan, versions, group, i)]
        )
    found = CoverageStudy(plan, fits, [one.fit.sampler for one in versions], len(batches))
    return results.write(found.summary(), found.tables, found.page(name))


def _draw_surveys(plan: FitPlan, surveys: int, groups: int) -> list[list[Batch]]:
    """Surveys by group. Each is a draw from the whole prior, but a group shares all that is not about companions."""
    parameters, batch = plan.parameters, survey_batch(plan.experiment, plan.model, plan.galaxies)
    names, rng = parameters.priors.names, Stream.CALIBRATION.rng(batch.seed)
    z, members = rng.standard_normal((surveys, len(names))), np.array_split(np.arange(surveys), groups)
    for rows in members:
        z[rows] = np.where(np.isin(names, plan.model.population.of_companions), z[rows], z[rows[0]])
    thetas = list(map(parameters.named, parameters.priors.values(z)))
    return [
        [replace(batch, theta=thetas[i], stream=int(Stream.CALIBRATION + 1 + i)) for i in rows]
        for rows in members
    ]


def share_bank(
    plan: FitPlan, batch: Batch, surveys: list[NDArray], index: int
) -> Callable[[NDArray], BankLikelihood]:
    """Build the ``index``-th bank, for some mock surveys together but of the size that one would have.

    Returns the function that gives the likelihood of one of those surveys.
    """
    experiment = plan.experiment.with_fit(bank_size=plan.bank_size)
    together = replace(
        plan,
        experiment=experiment.model_copy(update={"seed": experiment.seed + 1 + index}),
        galaxies=replace(batch.galaxies(np.concatenate(surveys)), sky=plan.galaxies.sky),
    )
    space, _, mocks = together.prepare()
    shared = replace(together.likelihood(space, mocks), parameters=plan.parameters)

    def compare(records: NDArray) -> BankLikelihood:
        alone = replace(plan, galaxies=batch.galaxies(records))
        slices = replace(space, redshift_edges=alone.redshift_edges())
        observed = ObservedDensity(slices, alone.targets, alone.galaxies.used_redshifts)
        return replace(shared, observed=observed, mocks=shared.mocks.matched(alone.targets["magnitude"]))

    return compare


def _fit_group(
    plan: FitPlan, versions: list[Experiment], batches: list[Batch], index: int
) -> Iterator[NDArray]:
    """Each survey's record. They are cached as they finish, so a run that is stopped resumes."""
    code = source_digest(*(Path(__file__).parents[1] / name for name in ("fit", "inference", "density")))
    key = fingerprint([code, [one.model_dump_json() for one in versions], batches])
    names = [f"calibration/{key}-{i}" for i in range(len(batches))]
    fits = {i: fit for i, name in enumerate(names) if (fit := load_array(name)) is not None}
    if to_do := [i for i in range(len(batches)) if i not in fits]:
        surveys = selected_mocks(batches, plan.workers, f"Surveys, group {index + 1}")
        compare = share_bank(plan, batches[0], surveys, index)
        trials = (_Trial(compare(surveys[i]), versions, batches[i].theta, batches[i].stream) for i in to_do)
        with progress(f"Fits, group {index + 1}", len(to_do)) as advance:
            for place_in_list, fit in completed(_Trial.run, trials, plan.workers):
                fits[to_do[place_in_list]] = fit
                store_array(names[to_do[place_in_list]], fit)
                advance(1)
    yield from (fits[i] for i in range(len(batches)))


@dataclass(frozen=True)
class _Trial:
    """One survey's fit by each sampler."""

    likelihood: BankLikelihood
    versions: list[Experiment]
    truth: dict[str, float]
    stream: int

    def run(self) -> NDArray:
        rng = np.random.default_rng([self.versions[0].seed, self.stream])
        truth = self.likelihood.parameters.free(self.truth)[None]
        with threadpool_limits(1):
            likelihood, placings, adjusted = self.likelihood.at_best_fit(), [], []
            for experiment in self.versions:
                posterior = sample(likelihood, experiment, rng, quick=True)  # a rank needs few draws
                theta = np.vstack([truth, posterior.sample(_RANKED)])
                values = np.column_stack([theta, likelihood.merger_fraction(theta)])
                placings.append(place(values[0], values[1:]))
                adjusted.append(posterior.diagnostics.get("adjusted", True))
            p_value = check_fit(likelihood, rng).p_value
        record = placings, adjusted, p_value, likelihood.bank_worth
        fields = [("placings", float, np.shape(placings)), ("adjusted", bool, (len(adjusted),))]
        return np.array(record, [*fields, ("p_value", float), ("effective_mocks", float)])
