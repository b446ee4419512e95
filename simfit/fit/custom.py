"""Fitting the parameters of a user's own simulator, which has no density and so no bank."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..config.priors import Parameters
from ..density.reduction import GuessedAxes, Reduction
from ..errors import InputError
from ..inference.any_simulator import Samples
from ..inference.posterior import Posterior
from ..inference.smc import abc_smc
from ..progress import progress
from ..survey.targets import FEATURES, USED
from .checks import CHECKED, Check, check
from .comparison import features
from .design import BankPlan
from .direct import render_surveys
from .mocks import Failures, Stream

_TRAINING_SHARE, _TRAINING_DRAWS = 0.05, 250  # of the budget, and the parameters that it is spread over
_PREDICTED = 20  # surveys drawn from the posterior
_FEWEST = 10


@dataclass(frozen=True)
class CustomFit:
    """``predicted`` are the `TARGET` records of surveys drawn from the posterior."""

    parameters: Parameters
    posterior: Posterior
    predicted: NDArray
    check: Check


class _Surveys(Samples):
    """A statistic that cannot be measured is NaN, which does not spoil the survey."""

    def _usable(self, data: NDArray) -> bool:
        return True


def fit_custom(design: BankPlan) -> CustomFit:
    experiment, survey = design.experiment, design.survey
    parameters = Parameters.from_priors(dict.fromkeys(experiment.parameters), experiment.parameters, {})
    priors, targets = parameters.priors, survey.targets[survey.used]
    rng, batch = Stream.SAMPLER.rng(experiment.seed), design.batch({}, Stream.DIRECT, 0)
    failures = Failures()

    def render(theta: NDArray, size: int) -> list[NDArray]:
        surveys = render_surveys(replace(batch, size=size), parameters, theta, design.workers, rng)
        failures.add(surveys)
        return [records[records["target"]["outcome"] == USED] for records in surveys]

    def refusal(reason: object) -> InputError:
        return InputError(f"{reason}; {failures}" if failures else f"model.simulator: {reason}")

    budget, z = experiment.fit.budget - _PREDICTED, rng.standard_normal((_TRAINING_DRAWS, len(priors)))
    each = max(min(int(_TRAINING_SHARE * budget * len(targets) / len(z)), 80), 1)
    training = render(priors.values(z), each)
    if (share := sum(map(len, training)) / (each * len(z))) < 0.1:
        raise refusal(f"only {share:.1%} of the simulator's mocks are made, detected and selected")
    size = math.ceil(len(targets) / share)
    reduce = _reduction(design, np.concatenate(training), np.repeat(z, list(map(len, training)), axis=0))

    def simulate(theta: NDArray, _: np.random.Generator) -> list[NDArray | None]:
        return [
            _rows(records["target"], records["truth"]["redshift"]) if len(records) >= _FEWEST else None
            for records in render(theta, size)
        ]

    given = experiment.comparison
    compared = {
        name: FEATURES.index(name) for name in (CHECKED if given.space == "learned" else given.statistics)
    }
    problem = _Surveys(simulate, _rows(targets, survey.used_redshifts), given.divergence, reduce, compared)
    budget -= math.ceil(each * len(z) / size)
    with progress("ABC-SMC, rendering each survey", budget) as advance:
        try:
            posterior = abc_smc(problem, priors, budget, rng, adjust=experiment.fit.adjust, advance=advance)
        except InputError as error:
            raise refusal(error) from error
    predicted = np.concatenate(render(posterior.sample(_PREDICTED), size))["target"]
    posterior.diagnostics.update(failed=problem.failed, **failures.summary())
    if fault := problem.reach.fault():
        posterior.diagnostics.update(converged=False, unreachable=fault)
    weights = np.full(len(predicted), 1 / len(predicted))
    return CustomFit(parameters, posterior, predicted, check(targets, predicted, weights, (), rng))


def _rows(targets: NDArray, redshifts: NDArray) -> NDArray:
    return np.column_stack([features(targets), redshifts])


def _reduction(design: BankPlan, training: NDArray, z: NDArray) -> Reduction:
    """The experiment's axes; learned ones guess each parameter from a galaxy's statistics and redshift."""
    rows = _rows(training["target"], training["truth"]["redshift"])
    return design.plain_axes(rows) or GuessedAxes(rows, z)
