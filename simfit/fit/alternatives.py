"""The same data under other models: other kinds of galaxy, and other laws for f(z)."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from simulators.population.laws import LAWS
from simulators.population.parameters import Theta

from ..config.parts import name_of
from ..config.priors import Parameters
from ..inference.evidence import Evidence, choose
from ..inference.mcmc import find_mode
from ..progress import progress
from .likelihood import BankLikelihood
from .plan import FitPlan


class Shift(NamedTuple):
    """What a variant of the model does to the best merger fraction, and to the fit."""

    shift: float
    log_likelihood_change: float


class Systematic(NamedTuple):
    """``error`` is the root mean square of the variants' shifts; None if there are none."""

    error: float | None
    variants: dict[str, Shift]


def _best_with(likelihood: BankLikelihood, values: Theta) -> NDArray:
    """The best free parameters, shape (1, parameters), when some are held at ``values``."""
    priors = likelihood.parameters.priors

    def held(theta: NDArray) -> NDArray:
        return np.where(
            [key in values for key in priors.names], [values.get(key, 0) for key in priors.names], theta
        )

    mode = find_mode(lambda theta: likelihood.residuals(held(theta)), priors, likelihood.centre_scores)
    return held(priors.values(mode[None]))


def systematic_error(likelihood: BankLikelihood) -> Systematic:
    priors, best = likelihood.parameters.priors, likelihood.parameters.free(likelihood.centre)[None]
    variants = {}
    for name, values in likelihood.mocks.population.variants.items():
        if not values.keys().isdisjoint(priors.names):
            both = np.vstack([best, _best_with(likelihood, values)])
            variants[name] = Shift(*np.diff([likelihood.merger_fraction(both), likelihood(both)])[:, 0])
    shifts = [variant.shift for variant in variants.values()]
    return Systematic(float(np.sqrt(np.mean(np.square(shifts)))) if shifts else None, variants)


def compare_laws(likelihood: BankLikelihood, plan: FitPlan, rng: np.random.Generator) -> dict[str, Evidence]:
    """Posterior probabilities of the laws for f(z). Each parameter has the experiment's prior, unless fixed there."""
    population, evolution = likelihood.mocks.population, plan.experiment.model.evolution
    fitted = population.law
    given = {
        name: prior
        for name, prior in plan.experiment.parameters.items()
        if name not in fitted.parameters or prior.fixed is None or fitted not in LAWS.values()
    }
    laws = {"no_evolution" if name == "constant" else name: law for name, law in LAWS.items()}
    if fitted not in laws.values():
        laws[evolution if isinstance(evolution, str) else name_of(fitted)] = fitted
    models = {}
    for name, law in laws.items():
        mocks = likelihood.mocks.under(replace(population, law=law))
        # A user's law may give another meaning to a name that one of ours has.
        foreign = fitted.parameters if law is not fitted and fitted.packed else {}
        priors = {key: prior for key, prior in given.items() if key not in foreign}
        parameters = Parameters.from_priors(mocks.population.parameters, priors, plan.implied)
        model = replace(likelihood, mocks=mocks, parameters=parameters, worth=likelihood.bank_worth)
        models[name] = model, parameters.priors, find_mode(model.residuals, parameters.priors)
    with progress("Comparing models"):
        return choose(models, rng)
