"""The same data under other models: other kinds of galaxy, and other laws for f(z)."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulators.population.laws import LAWS
from simulators.population.parameters import Theta

from ..config.parts import name_of
from ..config.priors import Parameters
from ..inference.evidence import choose
from ..inference.mcmc import find_mode
from .comparison import Comparison
from .design import BankPlan


def _best_with(comparison: Comparison, values: Theta) -> NDArray:
    """The best free parameters, shape (1, parameters), when some are held at ``values``."""
    priors = comparison.parameters.priors

    def held(theta: NDArray) -> NDArray:
        return np.where(
            np.isin(priors.names, list(values)), [values.get(key, 0.0) for key in priors.names], theta
        )

    mode = find_mode(lambda theta: comparison.residuals(held(theta)), priors, comparison.centre_scores)
    return held(priors.values(mode[None]))


def systematic_error(comparison: Comparison) -> dict[str, Any]:
    """How far the best merger fraction moves under each variant, and the root mean square of those shifts."""
    priors, best = comparison.parameters.priors, comparison.parameters.free(comparison.centre)[None]
    variants = {}
    for name, values in comparison.mocks.population.variants.items():
        if values.keys().isdisjoint(priors.names):
            continue
        theta = _best_with(comparison, values)
        variants[name] = {
            "shift": float(np.diff(comparison.merger_fraction(np.vstack([best, theta])))[0]),
            "log_likelihood_change": float(np.diff(comparison.log_likelihood(np.vstack([best, theta])))[0]),
        }
    shifts = [variant["shift"] for variant in variants.values()]
    return {"error": float(np.sqrt(np.mean(np.square(shifts)))) if shifts else None, "variants": variants}


def compare_laws(
    comparison: Comparison, design: BankPlan, rng: np.random.Generator
) -> dict[str, dict[str, float]]:
    """Posterior probabilities of the laws for f(z). Each parameter has the experiment's prior, unless fixed there."""
    population, evolution = comparison.mocks.population, design.experiment.model.evolution
    fitted = population.law
    given = {
        name: prior
        for name, prior in design.experiment.parameters.items()
        if name not in fitted.parameters or prior.fixed is None or fitted not in LAWS.values()
    }
    laws = {"no_evolution" if name == "constant" else name: law for name, law in LAWS.items()}
    if fitted not in laws.values():
        laws[evolution if isinstance(evolution, str) else name_of(fitted)] = fitted
    models = {}
    for name, law in laws.items():
        mocks = comparison.mocks.under(replace(population, law=law))
        # A user's law may give another meaning to a name that one of ours has.
        foreign = fitted.parameters if law is not fitted and fitted.packed else {}
        priors = {key: prior for key, prior in given.items() if key not in foreign}
        parameters = Parameters.from_priors(mocks.population.parameters, priors, design.implied)
        model = replace(comparison, mocks=mocks, parameters=parameters, worth=comparison.bank_worth)
        models[name] = model.log_likelihood, parameters.priors, find_mode(model.residuals, parameters.priors)
    return choose(models, rng)
