"""Choosing between models by their marginal likelihoods."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .mcmc import LogLikelihood, sample_likelihood
from .posterior import effective_size
from .priors import Priors
from .proposals import Mixture

_DRAWS = 20_000


def log_evidence(
    log_likelihood: LogLikelihood, priors: Priors, mode: NDArray, rng: np.random.Generator
) -> tuple[float, float]:
    """ln of the likelihood's mean over the priors, and its error, by importance sampling near the posterior."""
    posterior = sample_likelihood(log_likelihood, priors, rng, start=mode, quick=True)
    proposal = Mixture(priors.scores(posterior.draws), posterior.diagnostics["effective_draws"])
    z = proposal.sample(_DRAWS, rng)
    log_weights = log_likelihood(priors.values(z)) + priors.log_density(z) - proposal.log_density(z)
    variance = 1 / effective_size(special.softmax(log_weights)) - 1 / _DRAWS
    return float(special.logsumexp(log_weights) - np.log(_DRAWS)), float(np.sqrt(max(variance, 0.0)))


class Evidence(NamedTuple):
    """A model's posterior probability, its log evidence less the best model's, and the error of that."""

    probability: float
    log_evidence: float
    error: float


def choose(
    models: Mapping[str, tuple[LogLikelihood, Priors, NDArray]], rng: np.random.Generator
) -> dict[str, Evidence]:
    """For models that were equally likely beforehand."""
    values, errors = np.transpose([log_evidence(*model, rng) for model in models.values()])
    return dict(
        zip(
            models,
            map(Evidence, special.softmax(values), values - values.max(), errors, strict=True),
            strict=True,
        )
    )
