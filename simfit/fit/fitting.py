"""Fitting one survey: build the bank, sample the posterior, and check the result."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.linear_model import LogisticRegression

from ..density.reduction import LearnedAxes
from ..experiment import Experiment
from ..inference.mcmc import sample_likelihood
from ..inference.posterior import Posterior, effective_size
from ..inference.smc import abc_smc
from ..parallel import Workers
from ..progress import progress
from .checks import Check, check_fit
from .comparison import Comparison, by_blocks
from .design import BankPlan
from .direct import DirectProblem
from .mocks import Stream

ENOUGH_MOCKS = 8
"""Effective mocks per target below which the bank grows."""
MOST_SHOWN = 200_000
"""Mocks beyond which figures and merger probabilities take only a share of the bank."""
_MOST_GROWTH = 3
_DRAWS_CHECKED = 100
_MOST_THIN = 0.05  # share of the posterior that may have fewer effective mocks than there are targets


@dataclass(frozen=True, kw_only=True)
class BankFit:
    """``merger_fraction`` has an entry for each of the posterior's draws, and ``median`` is every parameter's."""

    design: BankPlan
    comparison: Comparison
    axes: LearnedAxes
    posterior: Posterior
    merger_fraction: NDArray
    median: dict[str, float]
    effective_mocks: float
    check: Check

    def merger_probabilities(self) -> NDArray:
        """Each used target's chance of being a merger, calibrated on the bank at the fitted parameters."""
        comparison, mocks = self.comparison, self.comparison.mocks

        def evidence(targets: NDArray, redshifts: NDArray) -> NDArray:
            prior = self.design.setup.population.merger_fraction(self.median, redshifts)
            odds = by_blocks(self.axes.log_odds, targets)
            return np.column_stack([odds, np.abs(odds), special.logit(np.maximum(prior, 1e-6))])

        few = np.s_[:: 1 + len(mocks.records) // MOST_SHOWN]
        weights = comparison.weights(self.median)[few]
        model = LogisticRegression().fit(
            evidence(mocks.targets[few], mocks.truth["redshift"][few]),
            mocks.truth["merger"][few],
            weights / weights.mean(),
        )
        return model.predict_proba(evidence(comparison.targets, comparison.redshifts))[:, 1]


def sample(
    comparison: Comparison,
    experiment: Experiment,
    rng: np.random.Generator,
    advance: Callable[[int], None] = lambda steps: None,
    workers: Workers = None,
    *,
    quick: bool = False,
) -> Posterior:
    """The posterior by the experiment's sampler. Only direct mode has a use for ``workers``."""
    priors, given = comparison.parameters.priors, experiment.fit
    if given.sampler == "emcee":
        return sample_likelihood(
            comparison.log_likelihood,
            priors,
            rng,
            start=comparison.centre_scores,
            quick=quick,
            advance=advance,
        )
    problem = DirectProblem(comparison, workers) if given.direct else comparison
    return abc_smc(problem, priors, given.budget, rng, adjust=given.adjust, quick=quick, advance=advance)


def _sample_shown(comparison: Comparison, design: BankPlan) -> Posterior:
    experiment = design.experiment
    smc = experiment.fit.sampler == "smc"
    with progress("ABC-SMC" if smc else "emcee", experiment.fit.budget if smc else None) as advance:
        return sample(comparison, experiment, Stream.SAMPLER.rng(experiment.seed), advance, design.workers)


def fit_survey(design: BankPlan) -> BankFit:
    """The bank grows until it has enough mocks at the best fit, and wherever else the posterior goes.

    Where it is thin, its own noise can pass for a good fit, and a sampler then lingers there.
    """
    experiment, parameters, n = design.experiment, design.parameters, design.survey.used.sum()
    space, axes, mocks = design.prepare()
    for left in reversed(range(1 if experiment.fit.bank_size else _MOST_GROWTH + 1)):
        comparison = design.compare(space, mocks).at_best_fit()
        thinnest, bank = comparison.centre, comparison.mocks.bank
        if not left or comparison.bank_worth >= ENOUGH_MOCKS * n:
            posterior = _sample_shown(comparison, design)
            draws = posterior.sample(_DRAWS_CHECKED)
            sizes = np.array([effective_size(bank.weights(parameters.named(theta))) for theta in draws])
            if not left or experiment.fit.direct or np.mean(sizes < n) <= _MOST_THIN:
                break
            thinnest = parameters.named(np.median(draws[sizes < n], axis=0))
        mocks = design.grow(mocks, thinnest)
    return BankFit(
        design=design,
        comparison=comparison,
        axes=axes,
        posterior=posterior,
        merger_fraction=comparison.merger_fraction(posterior.draws),
        median=parameters.named(np.median(posterior.draws, axis=0)),
        effective_mocks=float(np.median(sizes)),
        check=check_fit(comparison, Stream.CHECKS.rng(experiment.seed)),
    )
