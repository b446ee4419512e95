"""`simfit calibrate`: fit many mock surveys drawn from the prior, and see how often the intervals hold."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import get_args

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..config.settings import Source, title
from ..errors import InputError
from ..experiment import Experiment, Sampler, load_experiment
from ..inference.calibration import place
from ..io.cache import fingerprint, load_array, store_array
from ..io.results import Outcome, Results
from ..morphology.jit import source_digest
from ..parallel import Workers, completed
from ..progress import progress
from . import coverage
from .checks import check_fit
from .comparison import Comparison
from .design import BankPlan
from .fitting import sample
from .mocks import Batch, Stream
from .observed import mock_survey, observe, selected_mocks, survey_batch
from .setup import Setup


def calibrate(
    experiment: Source,
    output: str | PathLike | None = None,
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
    setup = Setup.from_experiment(given)
    results = Results.claim(
        Path(output) if output else None,
        f"{name}-calibration",
        "calibrate",
        given,
        overwrite,
        coverage.FILES,
    )
    with threadpool_limits(1):
        design = BankPlan(
            experiment=given, setup=setup, survey=observe(given, setup, workers), workers=workers
        )
        batches = _draw_surveys(design, surveys, min(banks, surveys))
        fits = np.array(
            [fit for i, group in enumerate(batches) for fit in _fit_group(design, versions, group, i)]
        )
    names = (*design.parameters.priors.names, "merger_fraction")
    about = {"n_observed": batches[0][0].size, "banks": len(batches)}
    summary, tables = coverage.summarise(
        fits, [one.fit.sampler for one in versions], names, setup.population.headline, about
    )
    summary = results.write(summary, tables, coverage.page(name, summary, tables))
    return Outcome(results.folder, summary)


def _draw_surveys(design: BankPlan, surveys: int, groups: int) -> list[list[Batch]]:
    """Surveys by group. Each is a draw from the whole prior, but a group shares all that is not about companions."""
    parameters, batch = design.parameters, survey_batch(design.experiment, design.setup, design.survey)
    names, rng = parameters.priors.names, Stream.CALIBRATION.rng(batch.seed)
    z, members = rng.standard_normal((surveys, len(names))), np.array_split(np.arange(surveys), groups)
    for rows in members:
        z[rows] = np.where(np.isin(names, design.setup.population.of_companions), z[rows], z[rows[0]])
    thetas = [
        {name: float(value) for name, value in parameters.named(row).items()}
        for row in parameters.priors.values(z)
    ]
    return [
        [replace(batch, theta=thetas[i], stream=int(Stream.CALIBRATION + 1 + i)) for i in rows]
        for rows in members
    ]


def share_bank(
    design: BankPlan, batch: Batch, surveys: list[NDArray], index: int
) -> Callable[[NDArray], Comparison]:
    """Build the ``index``-th bank, for some mock surveys together but of the size that one would have.

    Returns the function that compares one of those surveys with it.
    """
    experiment = design.experiment.with_fit(bank_size=design.bank_size)
    together = replace(
        design,
        experiment=experiment.model_copy(update={"seed": experiment.seed + 1 + index}),
        survey=replace(mock_survey(batch, np.concatenate(surveys)), sky=design.survey.sky),
    )
    space, _, mocks = together.prepare()
    shared = replace(together.compare(space, mocks), parameters=design.parameters)

    def compare(records: NDArray) -> Comparison:
        alone = replace(design, survey=mock_survey(batch, records))
        return replace(
            shared,
            space=replace(space, redshift_edges=alone.redshift_edges()),
            mocks=shared.mocks.matched(records["target"]["magnitude"]),
            targets=records["target"],
            redshifts=alone.survey.used_redshifts,
        )

    return compare


def _fit_group(
    design: BankPlan, versions: list[Experiment], batches: list[Batch], index: int
) -> Iterator[NDArray]:
    """Each survey's record. They are cached as they finish, so a run that is stopped resumes."""
    code = source_digest(*(Path(__file__).parents[1] / name for name in ("fit", "inference", "density")))
    key = fingerprint([code, [one.model_dump_json() for one in versions], batches])
    names = [f"calibration/{key}-{i}" for i in range(len(batches))]
    fits = {i: fit for i, name in enumerate(names) if (fit := load_array(name)) is not None}
    if to_do := [i for i in range(len(batches)) if i not in fits]:
        surveys = selected_mocks(batches, design.workers, f"Surveys, group {index + 1}")
        compare = share_bank(design, batches[0], surveys, index)
        trials = (_Trial(compare(surveys[i]), versions, batches[i].theta, batches[i].stream) for i in to_do)
        with progress(f"Fits, group {index + 1}", len(to_do)) as advance:
            for place_in_list, fit in completed(_Trial.run, trials, design.workers):
                fits[to_do[place_in_list]] = fit
                store_array(names[to_do[place_in_list]], fit)
                advance(1)
    yield from (fits[i] for i in range(len(batches)))


@dataclass(frozen=True)
class _Trial:
    """One survey's fit by each sampler."""

    comparison: Comparison
    versions: list[Experiment]
    truth: dict[str, float]
    stream: int

    def run(self) -> NDArray:
        parameters = self.comparison.parameters
        rng, truth = (
            np.random.default_rng([self.versions[0].seed, self.stream]),
            parameters.free(self.truth)[None],
        )
        with threadpool_limits(1):
            comparison, placings, adjusted = self.comparison.at_best_fit(), [], []
            for experiment in self.versions:
                posterior = sample(comparison, experiment, rng, quick=True)  # a rank needs few draws
                theta = np.vstack([truth, posterior.sample(2000)])
                values = np.column_stack([theta, comparison.merger_fraction(theta)])
                placings.append(place(values[0], values[1:]))
                adjusted.append(posterior.diagnostics.get("adjusted", True))
            p_value = check_fit(comparison, rng).p_value
        fields = {
            "placings": np.array(placings),
            "adjusted": np.array(adjusted),
            "p_value": np.array(p_value),
            "effective_mocks": np.array(comparison.bank_worth),
        }
        return np.array(
            tuple(fields.values()), [(name, part.dtype, part.shape) for name, part in fields.items()]
        )
