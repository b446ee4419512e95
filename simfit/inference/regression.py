"""Regression adjustment of an ABC sample (after Leuenberger and Wegmann 2010).

Near the posterior, summaries are regressed on the parameters, and the fitted normal stands in for the
likelihood. Regressing this way round respects the priors' bounds, and leaves a parameter at its prior
when the summaries say nothing of it.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from .mcmc import sample_likelihood
from .posterior import Posterior
from .proposals import Mixture
from .run import Adjustment, Problem, Run

_ROUNDS = 0.08, 0.08, 0.1, 0.24  # shares of the budget; the last round, which gives the answer, has the most
_WIDENING = (
    3.0  # of the posterior's variance, shared among the parameters; a wider spread pins the slopes down
)
_PER_TERM = 10  # simulations for each term of the regression, without which a round is skipped
_PER_SUMMARY = 10  # simulations; with fewer, noise in a regression's slopes passes for information
_LEAST_USABLE = 0.99  # of simulations; more failures shape the posterior, which a regression cannot see
_MOST_HELD = 1500  # simulations that test the regression
_WALKERS = 256  # plenty, where they cost little
_CENTRAL_SHARE = (0.30, 0.50)  # of residuals within half a sigma; a normal has 0.38
_MOST_STRUCTURE = 0.25  # correlation between the residuals of neighbouring parameters
_MOST_TREND = 0.05  # correlation of the residuals' size with a parameter, beyond chance
_TRUSTED = 0.98  # share of the simulations within whose range the quadratic is believed


class Regression:
    """summaries ~ Normal(quadratic in theta, covariance), for arrays with a row per simulation."""

    def __init__(self, theta: NDArray, summaries: NDArray) -> None:
        self._centre = theta.mean(axis=0)
        self._unmix = _whitener(theta - self._centre)
        self._reach = np.quantile(np.linalg.norm((theta - self._centre) @ self._unmix, axis=1), _TRUSTED)
        self._pairs = np.triu_indices(theta.shape[1])
        design = self._design(theta)
        self._coefficients = np.linalg.solve(
            design.T @ design + 1e-6 * np.eye(design.shape[1]), design.T @ summaries
        )
        residuals = summaries - design @ self._coefficients
        self._whiten = _whitener(residuals) * np.sqrt(1 - design.shape[1] / len(theta))

    @staticmethod
    def terms(parameters: int) -> int:
        return (parameters + 1) * (parameters + 2) // 2

    def _design(self, theta: NDArray) -> NDArray:
        x = (theta - self._centre) @ self._unmix
        return np.hstack([np.ones((len(x), 1)), x, x[:, self._pairs[0]] * x[:, self._pairs[1]]])

    def residuals(self, theta: NDArray, summaries: NDArray) -> NDArray:
        """Standard normal and independent, if the regression holds."""
        return (summaries - self._design(theta) @ self._coefficients) @ self._whiten

    def log_likelihood(self, theta: NDArray, observed: NDArray) -> NDArray:
        """Falls away beyond the simulations, where a quadratic could turn back and fit by accident."""
        beyond = np.maximum(np.linalg.norm((theta - self._centre) @ self._unmix, axis=1) - self._reach, 0.0)
        return -0.5 * (np.sum(self.residuals(theta, observed) ** 2, axis=1) + (3 * beyond) ** 2)

    def holds_for(self, theta: NDArray, summaries: NDArray) -> bool:
        """Whether held-out simulations look as the regression says they should.

        Mixtures fail on the residuals' shape. Several modes, or noise that changes with the parameters,
        fail because neighbouring simulations then have alike residuals.
        """
        residuals = self.residuals(theta, summaries)
        x = (theta - self._centre) @ self._unmix
        nearest = KDTree(x).query(x, k=2)[1][:, 1]
        with np.errstate(invalid="ignore"):  # discrete parameters may all be the same
            alike = [np.corrcoef(r.ravel(), r[nearest].ravel())[0, 1] for r in (residuals, np.abs(residuals))]
        central = np.mean(np.abs(residuals) < 0.5)
        chance = 1 / np.sqrt(residuals.size)  # the scatter of a correlation, and twice that of a share
        is_normal = _CENTRAL_SHARE[0] - 0.5 * chance < central < _CENTRAL_SHARE[1] + 0.5 * chance
        return bool(is_normal and max(alike) < _MOST_STRUCTURE + 2 * chance)

    def is_even(self, theta: NDArray, summaries: NDArray) -> bool:
        """Whether the noise is of one size at all parameters: a sharper test of that than `holds_for`."""
        sizes, x = np.abs(self.residuals(theta, summaries)), (theta - self._centre) @ self._unmix
        trends = x.T @ (sizes - sizes.mean(axis=0)) / (len(x) * sizes.std(axis=0) + 1e-300)
        return bool(np.abs(trends).max() < _MOST_TREND + 2.5 / np.sqrt(len(x)))


def _whitener(deviations: NDArray) -> NDArray:
    """A matrix that gives the rows unit covariance, dropping directions in which they do not vary."""
    scale = deviations.std(axis=0)
    scale[scale == 0] = 1.0
    variances, axes = np.linalg.eigh(np.atleast_2d(np.cov(deviations / scale, rowvar=False)))
    inverse = np.where(variances > 1e-9 * variances.max(), 1 / np.sqrt(np.maximum(variances, 1e-300)), 0.0)
    return (axes * inverse) @ axes.T / scale[:, None]


def _log_likelihood(problem: Problem, regression: Regression, observed: NDArray, theta: NDArray) -> NDArray:
    return regression.log_likelihood(problem.regressors(theta), observed)


class RegressionAdjustment(Adjustment):
    """Each round simulates where the last one put the posterior, so the regression becomes ever more local."""

    name = "regression"
    method = (
        "a regression of the summaries on the parameters (Leuenberger and Wegmann 2010), sampled with emcee"
    )

    def halfway(self, run: Run, proposal: Mixture) -> Posterior | None:
        problem, priors, rng = run.problem, run.priors, run.rng
        # With no other adjustment to save the budget for, only the last round has to hold; the rest steer it.
        patient = not run.kept
        counts = [int(share * run.budget) for share in _ROUNDS]
        counts = [count for count in counts if count >= _PER_TERM * Regression.terms(len(priors))]
        posterior, centres = None, []
        for later in reversed(range(len(counts))):
            if posterior is not None:
                z = priors.scattered(posterior.draws, 1.0, rng)
                proposal = Mixture(
                    z, posterior.diagnostics["effective_draws"], widening=1 + _WIDENING / len(priors)
                )
            theta = priors.values(proposal.sample(counts[-1 - later], rng))
            centres.append(np.median(theta, axis=0))
            centre = np.mean(centres[1:] or centres, axis=0)  # the latest alone overshoots
            summarise = problem.summariser(centre)
            observed = summarise(problem.observed[None])
            if len(theta) < _PER_SUMMARY * observed.size:
                continue
            regression = _fitted(run, theta, run.simulate(theta, summarise), judged=not (patient and later))
            if regression is None:
                return None
            posterior = sample_likelihood(
                partial(_log_likelihood, problem, regression, observed),
                priors,
                rng,
                start=proposal,
                walkers=0 if later or patient else _WALKERS,
                quick=run.quick or later > 0,
            )
        return posterior


def _fitted(run: Run, theta: NDArray, summaries: NDArray, *, judged: bool) -> Regression | None:
    """None if too many simulations failed, or if it is ``judged`` and does not hold."""
    usable = np.isfinite(summaries).all(axis=1)
    if usable.mean() < _LEAST_USABLE:
        return None
    x, summaries = run.problem.regressors(theta[usable]), summaries[usable]
    held = min(usable.sum() // 4, _MOST_HELD)
    if judged and not Regression(x[held:], summaries[held:]).holds_for(x[:held], summaries[:held]):
        return None
    regression = Regression(x, summaries)
    # A discrete value may stand for another model altogether, with noise of its own.
    return (
        None if judged and run.priors.discrete.any() and not regression.is_even(x, summaries) else regression
    )
