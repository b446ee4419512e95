"""Sampling a likelihood with emcee, and finding its mode."""

from collections.abc import Callable

import emcee
import numpy as np
from numpy.typing import NDArray
from scipy import optimize

from .posterior import Posterior
from .priors import Priors
from .proposals import Mixture

type LogLikelihood = Callable[[NDArray], NDArray]
"""Parameters of shape (k, parameters) to k log likelihoods."""

_CHAIN_LENGTHS = 50  # autocorrelation times that a chain must span
_STEP, _FARTHEST = 3e-3, 3.5  # in normal scores
_DRAWS = 250  # kept per walker
_LEAPS = 0.75  # share of the moves that are drawn from the fitted mixture; the rest cross what it misses
_WARM_UP, _QUICK_WARM_UP = (300, 150, 200, 300), (200, 100)  # steps, after each of which it is fitted anew
_BALL = 0.03  # in normal scores: narrower than any posterior, since walkers spread faster than they gather
_TRIED = 50  # starts for each walker, of which the best is taken


def _log_posterior(log_likelihood: LogLikelihood, priors: Priors) -> LogLikelihood:
    return lambda z: np.nan_to_num(log_likelihood(priors.values(z)), nan=-np.inf) + priors.log_density(z)


def find_mode(
    residuals: Callable[[NDArray], NDArray], priors: Priors, start: NDArray | None = None
) -> NDArray:
    """Normal scores at the posterior's highest point, climbed to from ``start`` or the priors' medians.

    ``residuals`` maps parameters of shape (k, parameters) to k rows whose squares sum to -2 ln(likelihood).
    """
    offsets = _STEP * np.vstack([np.eye(len(priors)), -np.eye(len(priors))])

    def with_prior(z: NDArray) -> NDArray:
        return np.hstack([residuals(priors.values(z)), z])

    def jacobian(z: NDArray) -> NDArray:
        return np.subtract(*np.split(with_prior(z + offsets), 2)).T / (2 * _STEP)

    start = np.zeros(len(priors)) if start is None else np.clip(start, -_FARTHEST, _FARTHEST)
    bounds = -_FARTHEST, _FARTHEST
    return optimize.least_squares(
        lambda z: with_prior(z[None])[0], start, jacobian, bounds, ftol=1e-5, max_nfev=60
    ).x


def _sampler(
    log_posterior: LogLikelihood, shape: tuple[int, ...], proposal: Mixture | None, rng: np.random.Generator
) -> emcee.EnsembleSampler:
    moves = [(emcee.moves.DEMove(), 1 - _LEAPS)]
    if proposal is not None:

        def leap(z: NDArray, _: object) -> tuple[NDArray, NDArray]:
            new = proposal.sample(len(z), rng)
            return new, proposal.log_density(z) - proposal.log_density(new)

        moves.append((emcee.moves.MHMove(leap), _LEAPS))
    sampler = emcee.EnsembleSampler(*shape, log_posterior, moves=moves, vectorize=True)
    sampler.random_state = np.random.MT19937(rng.integers(2**63)).state | {"has_gauss": 0, "gauss": 0.0}
    return sampler


def sample_likelihood(
    log_likelihood: LogLikelihood,
    priors: Priors,
    rng: np.random.Generator,
    *,
    start: Mixture | NDArray | None = None,
    walkers: int = 0,
    quick: bool = False,
    max_steps: int = 8000,
    advance: Callable[[int], None] = lambda steps: None,
) -> Posterior:
    """Run emcee until each chain spans 50 autocorrelation times, or for ``max_steps``.

    Walkers start from a `Mixture` near the posterior, or from a point: normal scores, by default 0. The
    warm-up fits a `Mixture` to its own draws; proposing from that, mixed with differential evolution,
    shortens the autocorrelation time. A ``quick`` run is short, and its length is not checked.
    There are at least ``walkers``.
    """
    log_posterior = _log_posterior(log_likelihood, priors)
    walkers = max(walkers, 32 * (1 + (len(priors) + 1) // 16))
    if isinstance(start, Mixture):
        z = start.sample(_TRIED * walkers, rng)
        z = z[np.argsort(-log_posterior(z))[:walkers]]
    else:
        z = (0.0 if start is None else start) + _BALL * rng.standard_normal((walkers, len(priors)))
    proposal, history = None, []
    for steps in _QUICK_WARM_UP if quick else _WARM_UP:
        sampler = _sampler(log_posterior, z.shape, proposal, rng)
        z = sampler.run_mcmc(z, steps).coords
        history.append(sampler.get_chain(discard=steps // 3, thin=3, flat=True))
        recent = np.concatenate(history[-2:])
        proposal = Mixture(recent, len(recent))
        advance(steps)
    sampler = _sampler(log_posterior, z.shape, proposal, rng)
    state, steps = z, _DRAWS if quick else 2 * _DRAWS
    while steps > 0:
        state = sampler.run_mcmc(state, steps)
        advance(steps)
        with np.errstate(invalid="ignore"):  # a walker that never moved has no autocorrelation time
            times = emcee.autocorr.integrated_time(sampler.get_chain()[:, : 8 if quick else 64], tol=0)
        longest = float(np.nan_to_num(np.max(times), nan=sampler.iteration))
        converged = sampler.iteration >= _CHAIN_LENGTHS * longest
        more = min(max(_DRAWS, sampler.iteration // 3), max_steps - sampler.iteration)
        steps = 0 if converged or quick else more
    thin = sampler.iteration // _DRAWS
    chains = sampler.get_chain(thin=thin)[-_DRAWS:].transpose(1, 0, 2)
    diagnostics = {
        "converged": bool(converged),
        "steps": sampler.iteration,
        "autocorrelation_time": longest,
        "effective_draws": walkers * min(sampler.iteration / longest, _DRAWS),
        "acceptance": float(sampler.acceptance_fraction.mean()),
    }
    values = priors.values(chains.reshape(-1, len(priors))).reshape(chains.shape)
    return Posterior(priors.names, values, diagnostics, rng)
