"""Fitting one sample: build the bank if the model can have one, sample the posterior, and check the result."""

from collections.abc import Callable

import numpy as np

from ..config.experiment import Experiment
from ..inference.mcmc import sample_likelihood
from ..inference.posterior import Posterior, effective_size
from ..inference.smc import abc_smc
from ..parallel import Workers
from ..progress import progress
from ..samples.forward import ForwardModel
from ..samples.galaxies import Galaxies
from ..samples.mocks import Stream
from .checks import check, check_fit
from .direct import DirectSampler
from .fitted import ENOUGH_MOCKS, BankFit, Fit
from .likelihood import BankLikelihood
from .plan import FitPlan
from .problem import DensityProblem

_MOST_GROWTH = 3  # times, which bounds a fit's time at 2.5 banks
_DRAWS_CHECKED = 100
_MOST_THIN = 0.05  # share of the posterior that may have fewer effective mocks than there are targets


def sample(
    likelihood: BankLikelihood,
    experiment: Experiment,
    rng: np.random.Generator,
    advance: Callable[[int], None] = lambda steps: None,
    *,
    quick: bool = False,
) -> Posterior:
    """The posterior from the bank, by the experiment's sampler."""
    priors, given = likelihood.parameters.priors, experiment.fit
    if given.sampler == "emcee":
        return sample_likelihood(
            likelihood, priors, rng, start=likelihood.centre_scores, quick=quick, advance=advance
        )
    problem = DensityProblem(
        likelihood.observed, experiment.comparison.divergence, likelihood.simulate, likelihood
    )
    return abc_smc(problem, priors, given.budget, rng, adjust=given.adjust, quick=quick, advance=advance)


def fit_plan(plan: FitPlan) -> Fit:
    """A user's simulator has no latents, and so no bank to learn the space from or to test the model on."""
    if not plan.experiment.model.simulator:
        return fit_on_bank(plan)
    with progress("ABC-SMC", plan.experiment.fit.budget) as advance:
        posterior = (sampler := DirectSampler(plan, None)).sample(advance)
    mocks, rng = sampler.predict(posterior), Stream.CHECKS.rng(plan.experiment.seed)
    tested = check(plan.targets, mocks, np.full(len(mocks), 1 / len(mocks)), (), rng)
    return Fit(plan=plan, posterior=posterior, check=tested, predicted=mocks)


def fit_galaxies(
    experiment: Experiment, model: ForwardModel, galaxies: Galaxies, workers: Workers
) -> BankFit:
    """`fit_on_bank`, for galaxies that are measured already."""
    return fit_on_bank(FitPlan(experiment=experiment, model=model, galaxies=galaxies, workers=workers))


def fit_on_bank(plan: FitPlan) -> BankFit:
    """The bank grows until it has enough mocks at the best fit, and wherever else the posterior goes.

    Where it is thin, its own noise can pass for a good fit, and a sampler then lingers there.
    """
    given = plan.experiment.fit
    seed = plan.experiment.seed
    named = plan.parameters.named
    n = len(plan.targets)
    (space, axes, mocks), smc = plan.prepare(), given.sampler == "smc"
    for left in reversed(range(1 if given.bank_size else _MOST_GROWTH + 1)):
        likelihood = plan.likelihood(space, mocks).at_best_fit()
        thinnest = likelihood.centre
        if not left or likelihood.bank_worth >= ENOUGH_MOCKS * n:
            with progress("ABC-SMC" if smc else "emcee", given.budget if smc else None) as advance:
                if given.direct:
                    posterior = DirectSampler(plan, likelihood).sample(advance)
                else:
                    posterior = sample(likelihood, plan.experiment, Stream.SAMPLER.rng(seed), advance)
            draws = posterior.sample(_DRAWS_CHECKED)
            sizes = np.array([effective_size(likelihood.mocks.bank.weights(named(theta))) for theta in draws])
            if not left or given.direct or np.mean(sizes < n) <= _MOST_THIN:
                break
            thinnest = named(np.median(draws[sizes < n], axis=0))
        mocks = plan.grow(mocks, thinnest)
    return BankFit(
        plan=plan,
        posterior=posterior,
        check=check_fit(likelihood, Stream.CHECKS.rng(seed)),
        predicted=mocks.targets,
        likelihood=likelihood,
        axes=axes,
        effective_mocks=float(np.median(sizes)),
    )
