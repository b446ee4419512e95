"""Adjusting an ABC sample that one regression cannot describe, such as one with several modes.

A Gaussian mixture is fitted to the accepted parameters and data together, and read off at the observed
data. Each component is a linear regression of its own.
"""

from collections.abc import Iterable

import numpy as np
from numpy.typing import NDArray
from scipy import special

from .posterior import Posterior, effective_size
from .proposals import Mixture, gaussian_mixture
from .run import Adjustment, Run
from .simulations import Accepted

_MOST_COMPONENTS = 24
_HELD_OUT = 4  # one simulation in this many
_ENOUGH_TO_LEARN = 4000  # simulations, from which a network can learn summaries
_DRAWS = 40_000  # plenty, where they cost little
_FITS = 4  # mixtures whose draws are pooled, since each depends on where its components happened to start
_CORE = 0.2  # of a discrete value's interval; a Gaussian fitted to all of it spills into the next
_WIDER = np.array([1, 4, 16])  # times the usual sample: from the least bias to the least noise
_TIED = 1.5  # standard errors within which two of those predict equally well
_MOST_FITTED = 20_000  # draws; more only slow the fit


def _log_normal(deviations: NDArray, covariances: NDArray) -> NDArray:
    """For shapes (components, n, d) and (components, d, d), less a constant."""
    roots = np.linalg.cholesky(covariances)
    white = deviations @ np.linalg.inv(roots).transpose(0, 2, 1)
    return -0.5 * np.sum(white**2, axis=-1) - np.linalg.slogdet(roots)[1][:, None]


class ConditionalMixture:
    """The density of the parameters given the data."""

    def __init__(self, accepted: Accepted, rng: np.random.Generator) -> None:
        joint, worth = np.hstack([accepted.z, accepted.offsets]), effective_size(accepted.weights)
        terms = (joint.shape[1] + 1) * (joint.shape[1] + 2)
        draws = rng.choice(
            joint, int(min(3 * worth, _MOST_FITTED)), p=accepted.weights / accepted.weights.sum()
        )
        components = int(np.clip(worth / (2 * terms), 1, _MOST_COMPONENTS))
        self._shares, means, covariances = gaussian_mixture(draws, components, steps=60)
        self._accepted, p = accepted, accepted.z.shape[1]
        self._centres, self._data_centres = means[:, None, :p], means[:, None, p:]
        self._data_covariances = covariances[:, p:, p:]
        self._slopes = np.linalg.solve(self._data_covariances, covariances[:, p:, :p])
        self._covariances = covariances[:, :p, :p] - covariances[:, :p, p:] @ self._slopes

    def _given(self, offsets: NDArray) -> tuple[NDArray, NDArray]:
        """Each component's log share and mean, for each row of data."""
        deviations = offsets - self._data_centres
        log_shares = np.log(self._shares)[:, None] + _log_normal(deviations, self._data_covariances)
        return special.log_softmax(log_shares, axis=0), self._centres + deviations @ self._slopes

    def log_density(self, accepted: Accepted) -> NDArray:
        """Of each simulation's parameters given its data, less a constant."""
        log_shares, means = self._given(accepted.offsets)
        terms = log_shares + _log_normal(accepted.z - means, self._covariances)
        return special.logsumexp(terms, axis=0)

    def sample(self, n: int, rng: np.random.Generator) -> NDArray:
        """Draws given the observed data."""
        log_shares, means = self._given(np.zeros((1, self._data_centres.shape[-1])))
        which = rng.choice(len(means), n, p=np.exp(log_shares[:, 0]))
        steps = rng.standard_normal((n, means.shape[-1]))
        return means[which, 0] + np.einsum("nij,nj->ni", np.linalg.cholesky(self._covariances)[which], steps)

    def shift(self, n: int, rng: np.random.Generator) -> NDArray:
        """As `sample`, but the draws are the simulations themselves, each moved along a component's regression.

        They keep a shape that is not Gaussian, such as the shares of discrete values.
        """
        z, offsets, weights = self._accepted
        log_shares, means = self._given(offsets)
        members = weights * special.softmax(log_shares + _log_normal(z - means, self._covariances), axis=0)
        shares = np.exp(self._given(np.zeros_like(offsets[:1]))[0])
        chances = (shares * members / (members.sum(axis=1, keepdims=True) + 1e-300)).ravel()
        which, rows = np.divmod(rng.choice(chances.size, n, p=chances / chances.sum()), len(z))
        return z[rows] - (offsets @ self._slopes)[which, rows]


def _best_sample(samples: Iterable[Accepted], rng: np.random.Generator) -> Accepted | None:
    """The widest of these samples whose mixture predicts held-out rows of the narrowest as well as any.

    None if ignoring the data does clearly better. A wider sample has less noise, so ties go to it.
    None too if the observed data lie beyond all of them, where held-out rows cannot vouch for a mixture.
    """
    narrowest, *wider = samples
    if (np.abs(np.sign(wider[-1].offsets).mean(axis=0)) == 1).any():
        return None
    held = narrowest.take(np.arange(0, len(narrowest.z), _HELD_OUT))

    def trained(sample: Accepted) -> ConditionalMixture:
        return ConditionalMixture(
            sample.take(np.delete(np.arange(len(sample.z)), np.s_[: len(narrowest.z) : _HELD_OUT])), rng
        )

    def blind(sample: Accepted) -> Accepted:
        return sample._replace(offsets=sample.offsets[:, :0])

    candidates = *wider[::-1], narrowest
    densities = np.array(
        [
            *(trained(sample).log_density(held) for sample in candidates),
            trained(blind(narrowest)).log_density(blind(held)),
        ]
    )
    weights = held.weights / held.weights.sum()
    gaps = densities[np.argmax(densities @ weights)] - densities
    errors = np.sqrt((gaps - (gaps @ weights)[:, None]) ** 2 @ weights**2)
    return next(
        (sample for sample, tied in zip(candidates, gaps @ weights <= _TIED * errors, strict=False) if tied),
        None,
    )


def _samples(run: Run) -> list[Accepted]:
    """Ever wider samples, for a mixture of regressions."""
    simulations, size, priors, rng = run.simulations, run.size, run.priors, run.rng
    if not priors.discrete.any():
        return [simulations.accept(wider * size)[0] for wider in _WIDER]
    # The share of each discrete value takes more draws to measure than a mean and a width do.
    matched = simulations.accept(size)[0].matched
    samples = [simulations.accept(wider * size)[0] for wider in 4 * _WIDER]
    samples = [sample.take(np.abs(sample.offsets) @ matched == 0) for sample in samples]
    z = priors.scattered(priors.values(max((sample.z for sample in samples), key=len)), _CORE, rng)
    return [Accepted(z[: len(one.z)], one.offsets[:, ~matched], one.weights) for one in samples]


class MixtureAdjustment(Adjustment):
    name = "mixture"
    method = "a mixture of local linear regressions (after Beaumont, Zhang and Balding 2002)"
    longest_data = 32  # the joint mixture's covariances grow as the square of this

    def halfway(self, run: Run, proposal: Mixture) -> None:
        if run.kept > len(run.priors) and len(run.simulations) >= _ENOUGH_TO_LEARN:
            run.simulations.learn_summaries()

    def at_end(self, run: Run) -> Posterior | None:
        if (sample := _best_sample(_samples(run), run.rng)) is None:
            return None
        draw = ConditionalMixture.shift if run.priors.discrete.any() else ConditionalMixture.sample
        z = np.vstack(
            [draw(ConditionalMixture(sample, run.rng), _DRAWS // _FITS, run.rng) for _ in range(_FITS)]
        )
        return Posterior(run.priors.names, run.priors.values(run.rng.permutation(z))[None], {}, run.rng)
