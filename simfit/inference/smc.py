"""ABC by sequential Monte Carlo, with an adaptive tolerance and a validated regression adjustment."""

from collections.abc import Callable
from functools import partial
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from .adjustment import Regression
from .mcmc import sample_likelihood
from .posterior import Posterior, effective_size
from .priors import Priors
from .proposals import Mixture

_GENERATIONS = 12
_ADJUSTMENT_SHARES = (0.08, 0.08, 0.1, 0.24)  # of the budget, for each round of the adjustment
_BATCH = 2048
_LEAST_USABLE = 0.99


class Problem(Protocol):
    """A simulator and the data that it should match. Data sets are stacked along the first axis."""

    @property
    def observed(self) -> NDArray: ...

    def simulate(self, theta: NDArray, rng: np.random.Generator) -> NDArray: ...

    def distance(self, data: NDArray) -> NDArray:
        """Each data set's distance from the observed one."""
        ...

    def regressors(self, theta: NDArray) -> NDArray:
        """The parameters in coordinates that the summaries depend on as simply as possible."""
        ...

    def summariser(self, theta: NDArray) -> Callable[[NDArray], NDArray]:
        """A map from data sets to the few numbers that tell apart parameters near ``theta``."""
        ...


class _Population:
    """Every simulation so far, weighted as one sample from the mixture of all the proposals."""

    def __init__(self, parameters: int) -> None:
        self.z, self.distances, self._log_proposed = np.empty((0, parameters)), np.empty(0), np.empty(0)
        self._proposals: list[tuple[Callable[[NDArray], NDArray], int]] = []

    def add(self, z: NDArray, distances: NDArray, log_density: Callable[[NDArray], NDArray]) -> None:
        self._proposals.append((log_density, len(z)))
        old = np.logaddexp(self._log_proposed, log_density(self.z) + np.log(len(z)))
        new = np.logaddexp.reduce([density(z) + np.log(n) for density, n in self._proposals])
        distances = np.concatenate([self.distances, distances])
        order = np.argsort(distances)[: np.isfinite(distances).sum()]
        self.z, self.distances = np.vstack([self.z, z])[order], distances[order]
        self._log_proposed = np.concatenate([old, new])[order]

    def accept(self, size: float) -> tuple[NDArray, NDArray, float]:
        """Draws and weights under the least tolerance that leaves ``size`` effective draws, and that tolerance."""
        log_weights = Priors.log_density(self.z) - self._log_proposed
        weights = np.exp(log_weights - log_weights.max())
        enough = np.cumsum(weights) ** 2 >= size * np.cumsum(weights**2)
        enough[: int(size) - 1] = False
        tolerance = self.distances[np.argmax(enough) if enough.any() else -1]
        count = np.searchsorted(self.distances, tolerance, side="right")
        return self.z[:count], weights[:count] / weights[:count].sum(), float(tolerance)


def _simulate(
    problem: Problem, theta: NDArray, reduce: Callable[[NDArray], NDArray], rng: np.random.Generator
) -> NDArray:
    return np.concatenate(
        [reduce(problem.simulate(theta[i : i + _BATCH], rng)) for i in range(0, len(theta), _BATCH)]
    )


def abc_smc(
    problem: Problem,
    priors: Priors,
    budget: int,
    rng: np.random.Generator,
    *,
    adjust: bool = True,
    advance: Callable[[int], None] = lambda simulations: None,
) -> Posterior:
    """Sample the posterior with at most ``budget`` simulations.

    Half of the budget lowers the tolerance. The rest refines the regression adjustment if that holds
    on held-out simulations, and lowers the tolerance further if it does not.
    """
    batch = budget // (2 * _GENERATIONS)
    size = float(np.clip(batch / 6, 4 * len(priors) + 10, 1000))
    population, tolerances, spent = _Population(len(priors)), [], 0
    z, weights, proposal = np.empty(0), np.empty(0), None
    while spent + batch <= budget:
        draws = rng.standard_normal((batch, len(priors))) if proposal is None else proposal.sample(batch, rng)
        distances = _simulate(problem, priors.values(draws), problem.distance, rng)
        population.add(draws, distances, priors.log_density if proposal is None else proposal.log_density)
        z, weights, tolerance = population.accept(size)
        proposal = Mixture(rng.choice(z, 4000, p=weights), size, widening=1 + 1.5 / len(priors))
        tolerances.append(tolerance)
        spent += batch
        advance(batch)
        if adjust and len(tolerances) == _GENERATIONS:
            posterior, used = _adjust(problem, priors, proposal, budget, rng, advance)
            spent += used
            if posterior is not None:
                posterior.diagnostics.update(simulations=spent, tolerances=tolerances, adjusted=True)
                return posterior
    diagnostics = {
        "converged": bool(effective_size(weights) >= 0.99 * size),
        "effective_draws": effective_size(weights),
        "simulations": spent,
        "tolerances": tolerances,
        "adjusted": False,
    }
    return Posterior(priors.names, priors.values(rng.choice(z, 8000, p=weights))[None], diagnostics, rng)


def _log_likelihood(problem: Problem, regression: Regression, observed: NDArray, theta: NDArray) -> NDArray:
    return regression.log_likelihood(problem.regressors(theta), observed)


def _adjust(
    problem: Problem,
    priors: Priors,
    proposal: Mixture,
    budget: int,
    rng: np.random.Generator,
    advance: Callable[[int], None],
) -> tuple[Posterior | None, int]:
    """The adjusted posterior, or None where the regression fails; and the simulations spent.

    Each round simulates where the last one put the posterior, so the regression becomes ever more local.
    """
    counts = [int(share * budget) for share in _ADJUSTMENT_SHARES]
    counts = [count for count in counts if count >= 10 * Regression.terms(len(priors))]
    posterior, spent, centres = None, 0, []
    for later in reversed(range(len(counts))):
        if posterior is not None:
            proposal = Mixture(priors.scores(posterior.draws), posterior.diagnostics["effective_draws"])
        z = proposal.sample(counts[-1 - later], rng)
        theta = priors.values(z)
        centres.append(np.median(theta, axis=0))
        summarise = problem.summariser(np.mean(centres[1:] or centres, axis=0))  # the latest alone overshoots
        summaries = _simulate(problem, theta, summarise, rng)
        spent += len(z)
        advance(len(z))
        usable = np.isfinite(summaries).all(axis=1)
        if usable.mean() < _LEAST_USABLE:  # failures then shape the posterior, which a regression cannot see
            return None, spent
        x, summaries, held = (
            problem.regressors(theta[usable]),
            summaries[usable],
            min(usable.sum() // 4, 1500),
        )
        if not Regression(x[held:], summaries[held:]).holds_for(x[:held], summaries[:held]):
            return None, spent
        likelihood = partial(
            _log_likelihood, problem, Regression(x, summaries), summarise(problem.observed[None])
        )
        posterior = sample_likelihood(likelihood, priors, rng, start=proposal, max_steps=0 if later else 8000)
    return posterior, spent
