"""The same data under other models: other kinds of galaxy, and other laws for f(z)."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from simulators.parameters import MERGER_LAW

from ..experiment import Prior
from ..inference.evidence import choose
from ..inference.mcmc import find_mode
from .comparison import Comparison
from .design import Design
from .setup import Parameters

VARIANTS = {
    "no clumpy discs": ("clumpy_share",),
    "no irregular galaxies": ("irregular_share",),
    "no lopsided discs or spheroids": ("lopsided_share",),
    "no flat-topped discs": ("flat_share",),
    "no minor companions": ("minor_odds",),
    "no close pairs or remnants": ("close_odds", "post_odds"),
    "evenly spread mass ratios": ("mass_ratio_slope",),
}
"""The parameters that each variant sets to 0."""


def systematic_error(comparison: Comparison) -> dict[str, Any]:
    """How far the best merger fraction moves under each variant, and the root mean square of those shifts."""
    priors, best = comparison.parameters.priors, comparison.parameters.free(comparison.centre)[None]
    variants = {}
    for name, zeroed in VARIANTS.items():
        if (kept := ~np.isin(priors.names, zeroed)).all():
            continue

        def residuals(theta: NDArray, kept: NDArray = kept) -> NDArray:
            return comparison.residuals(theta * kept)

        theta = priors.values(find_mode(residuals, priors, comparison.centre_scores)[None]) * kept
        variants[name] = {
            "shift": float(np.diff(comparison.merger_fraction(np.vstack([best, theta])))[0]),
            "log_likelihood_change": float(np.diff(comparison.log_likelihood(np.vstack([best, theta])))[0]),
        }
    shifts = [variant["shift"] for variant in variants.values()]
    return {"error": float(np.sqrt(np.mean(np.square(shifts)))) if shifts else None, "variants": variants}


def compare_laws(
    comparison: Comparison, design: Design, rng: np.random.Generator
) -> dict[str, dict[str, float]]:
    """Posterior probabilities of the laws for f(z). Each parameter has the experiment's prior, unless fixed there."""
    given = {
        name: prior
        for name, prior in design.experiment.parameters.items()
        if name not in MERGER_LAW or prior.fixed is None
    }
    laws = {
        "no_evolution": ({**given, "m": Prior(fixed=0)}, MERGER_LAW[:2]),
        "power_law": (given, MERGER_LAW[:2]),
        "power_law_exponential": (given, MERGER_LAW),
    }
    if design.experiment.model.redshift_bins:
        laws["binned"] = given, design.experiment.model.law
    models = {}
    for name, (priors, law) in laws.items():
        parameters = Parameters.from_priors(priors, design.implied, law)
        model = replace(comparison, parameters=parameters)
        models[name] = model.log_likelihood, parameters.priors, find_mode(model.residuals, parameters.priors)
    return choose(models, rng)
