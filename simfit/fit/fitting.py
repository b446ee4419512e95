"""Fitting one survey: build the bank, sample the posterior, and check the result."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.linear_model import LogisticRegression

from ..density.divergences import DIVERGENCES
from ..density.reduction import LearnedAxes
from ..experiment import Experiment
from ..inference.mcmc import find_mode, sample_likelihood
from ..inference.posterior import Posterior, effective_size
from ..inference.smc import abc_smc
from ..progress import progress
from .checks import Check, check_fit
from .comparison import Comparison, features
from .design import Design
from .mocks import Stream
from .setup import Parameters

ENOUGH_MOCKS = 8
"""Effective mocks per target below which the bank grows."""
_MOST_GROWTH = 3


@dataclass(frozen=True, kw_only=True)
class Fit:
    """``merger_fraction`` has an entry for each of the posterior's draws, and ``median`` is every parameter's."""

    design: Design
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
            odds = self.axes.log_odds(features(targets))
            return np.column_stack([odds, np.abs(odds), special.logit(np.maximum(prior, 1e-6))])

        weights = comparison.weights(self.median) * len(mocks.records)
        model = LogisticRegression().fit(
            evidence(mocks.targets, mocks.truth["redshift"]), mocks.truth["merger"], weights
        )
        return model.predict_proba(evidence(comparison.targets, comparison.redshifts))[:, 1]


def sample(
    comparison: Comparison,
    experiment: Experiment,
    rng: np.random.Generator,
    advance: Callable[[int], None] = lambda steps: None,
) -> Posterior:
    """The posterior by the experiment's sampler."""
    priors, given = comparison.parameters.priors, experiment.fit
    if given.sampler == "emcee":
        return sample_likelihood(comparison.log_likelihood, priors, rng, advance=advance)
    return abc_smc(comparison, priors, given.simulations, rng, adjust=given.adjust, advance=advance)


def fit_survey(design: Design) -> Fit:
    experiment = design.experiment
    parameters = Parameters.from_priors(experiment.parameters, design.implied, experiment.model.law)
    space, axes, mocks = design.prepare()
    centre = mocks.batches[0].theta
    for growth in range(_MOST_GROWTH + 1):
        rough = design.compare(space, mocks, parameters, centre)
        centre = parameters.named(
            parameters.priors.values(find_mode(rough.log_likelihood, parameters.priors)[None])[0]
        )
        enough = effective_size(mocks.bank.weights(centre)) >= ENOUGH_MOCKS * len(rough.targets)
        if enough or experiment.fit.bank_size or growth == _MOST_GROWTH:
            break
        mocks = design.grow(mocks, centre)
    comparison = replace(
        design.compare(space, mocks, parameters, centre),
        divergence=DIVERGENCES[experiment.comparison.divergence],
    )
    rng = np.random.default_rng([experiment.seed, int(Stream.SAMPLER)])
    smc = experiment.fit.sampler == "smc"
    with progress("ABC-SMC" if smc else "emcee", experiment.fit.simulations if smc else None) as advance:
        posterior = sample(comparison, experiment, rng, advance)
    sizes = [effective_size(mocks.bank.weights(parameters.named(theta))) for theta in posterior.sample(20)]
    return Fit(
        design=design,
        comparison=comparison,
        axes=axes,
        posterior=posterior,
        merger_fraction=comparison.merger_fraction(posterior.draws),
        median=parameters.named(np.median(posterior.draws, axis=0)),
        effective_mocks=float(np.median(sizes)),
        check=check_fit(
            comparison, posterior.draws, np.random.default_rng([experiment.seed, int(Stream.CHECKS)])
        ),
    )
