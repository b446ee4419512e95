"""`simfit.abc`: the fit's sampler, on a user's own simulator."""

from collections.abc import Callable, Mapping, Sized
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from .density.divergences import DIVERGENCES
from .density.kde import KernelDensity
from .density.reduction import NormalScores
from .errors import InputError
from .inference.posterior import Posterior
from .inference.priors import Priors
from .inference.smc import abc_smc

Simulate = Callable[[NDArray, np.random.Generator], Any]

_SMALLEST_BUDGET = 1000


class _Guarded:
    """Calls a simulator on ever larger batches, or a row at a time once it has raised an exception.

    The batch that raised is lost, since running it again would spend the budget twice.
    """

    def __init__(self, simulate: Simulate) -> None:
        self._simulate, self._batch = simulate, 1
        self.error: Exception | None = None

    def __call__(self, theta: NDArray, rng: np.random.Generator) -> list[Any]:
        sets: list[Any] = []
        while len(rows := theta[len(sets) : len(sets) + self._batch]):
            try:
                made = self._simulate(rows, rng)
            except Exception as error:
                made, self.error = [None] * len(rows), self.error or error
            if (count := len(made) if isinstance(made, Sized) else 0) != len(rows):
                raise InputError(f"simulate returned {count} data sets for {len(rows)} rows of parameters")
            sets.extend(made)
            self._batch = 1 if self.error else min(2 * self._batch, 2**16)
        return sets


class Vectors:
    """Data sets are summary vectors, compared in units of each entry's spread under the prior."""

    def __init__(self, simulate: Simulate, observed: NDArray) -> None:
        self._simulate, self._scale, self.failed = simulate, np.empty(0), 0
        self.observed = self._summarise(observed)

    def _summarise(self, data: NDArray) -> NDArray:
        return data.ravel()

    def simulate(self, theta: NDArray, rng: np.random.Generator) -> NDArray:
        sets = self._simulate(theta.copy(), rng)
        data = np.full((len(theta), self.observed.size), np.nan)
        for row, one in zip(data, sets, strict=True):
            if one is not None and np.isfinite(one := np.asarray(one, float)).all() and one.size:
                if (summary := self._summarise(one)).shape != row.shape:
                    raise InputError(
                        f"simulate returned a data set of shape {one.shape}, unlike the observed one"
                    )
                row[:] = summary
        failed = np.isnan(data[:, 0])
        self.failed += int(failed.sum())
        if not self._scale.size and np.sum(~failed) > 1:
            deviations = np.abs(data[~failed] - np.median(data[~failed], axis=0))
            typical = np.median(deviations, axis=0)
            self._scale = np.where(
                typical > 0, typical, np.where(deviations.any(axis=0), deviations.mean(axis=0), 1.0)
            )
        return data

    def distance(self, data: NDArray) -> NDArray:
        return np.linalg.norm((data - self.observed) / (self._scale if self._scale.size else np.nan), axis=1)

    def regressors(self, theta: NDArray) -> NDArray:
        return theta

    def summariser(self, theta: NDArray) -> Callable[[NDArray], NDArray]:
        return lambda data: data


class Samples(Vectors):
    """Data sets are samples of rows, compared by the Hellinger distance of their kernel densities."""

    def __init__(self, simulate: Simulate, observed: NDArray) -> None:
        self._rows, self._scores = observed, NormalScores(observed)
        super().__init__(simulate, observed)

    @cached_property
    def _kde(self) -> KernelDensity:
        return KernelDensity.following(
            self._scores(self._rows), int(np.clip(len(self._rows) / 20, 3, 60)), 0.4
        )

    def _summarise(self, data: NDArray) -> NDArray:
        fits = data.ndim == 2 and data.shape[1] == self._rows.shape[1]
        return self._kde(self._scores(data)) if fits else np.empty(0)

    def distance(self, data: NDArray) -> NDArray:
        return DIVERGENCES["hellinger"](self.observed, data)


def abc(
    simulate: Simulate, priors: Mapping[str, Any], observed: ArrayLike, *, budget: int, seed: int
) -> Posterior:
    """Sample a posterior by ABC-SMC, with a regression adjustment where that holds.

    Parameters
    ----------
    simulate
        ``simulate(theta, rng)`` takes shape (k, parameters) and returns k data sets. One that is None, holds
        NaN or raises has failed: it is rejected, and counted in the result's ``diagnostics["failed"]``.
    priors
        A frozen `scipy.stats` distribution for each parameter, in the order of ``theta``'s columns.
    observed
        A vector of summaries, or a sample of shape (rows, columns).
    budget
        The most data sets to simulate; 1,000 at least.
    seed
        Fixes ``rng`` and the result.
    """
    data = np.atleast_1d(np.asarray(observed, float))
    if data.ndim > 2 or not data.size or not np.isfinite(data).all():
        raise InputError("observed must be a vector, or a sample of shape (rows, columns), with no NaN")
    if budget < _SMALLEST_BUDGET:
        raise InputError(f"budget must be at least {_SMALLEST_BUDGET:,} simulations, not {budget}")
    guarded = _Guarded(simulate)
    with threadpool_limits(1):
        problem = (Samples if data.ndim == 2 and len(data) > 1 else Vectors)(guarded, data)
        try:
            posterior = abc_smc(problem, Priors(priors), int(budget), np.random.default_rng(seed))
        except InputError as error:
            if guarded.error:
                raise InputError(f"{error}; simulate raised {guarded.error!r}") from guarded.error
            raise
    posterior.diagnostics["failed"] = problem.failed
    if guarded.error:
        posterior.diagnostics["first_error"] = repr(guarded.error)
    return posterior
