"""`simfit.abc`: the fit's sampler, on a user's own simulator."""

import logging
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sized
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from threadpoolctl import threadpool_limits

from simulators.custom import one_line

from ..density.divergences import DIVERGENCES, with_floor
from ..density.kde import KernelDensity
from ..density.reduction import normal_axes
from ..errors import InputError
from .outline import Outline
from .posterior import Posterior
from .priors import Priors
from .reach import Reach, spread
from .smc import Adjust, abc_smc

type Simulate = Callable[[NDArray, np.random.Generator], Any]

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


class _Simulated(ABC):
    """A problem whose data sets come from ``simulate``. Those that fail are counted, and become NaN."""

    def __init__(self, simulate: Simulate, observed: NDArray, reach: Reach) -> None:
        self._simulate, self.observed, self.reach, self.failed = simulate, self._summarise(observed), reach, 0

    def _summarise(self, data: NDArray) -> NDArray:
        return data.ravel()

    def simulate(self, theta: NDArray, rng: np.random.Generator) -> NDArray:
        sets = self._simulate(theta.copy(), rng)
        data, made = np.full((len(theta), self.observed.size), np.nan), []
        for row, one in zip(data, sets, strict=True):
            if one is not None and (one := np.asarray(one, float)).size and np.isfinite(one).all():
                if (summary := self._summarise(one)).shape != row.shape:
                    raise InputError(
                        f"simulate returned a data set of shape {one.shape}, unlike the observed one"
                    )
                row[:] = summary
                made.append(one)
        self.failed += len(theta) - len(made)
        if made:
            self._note(made)
        return data

    @abstractmethod
    def _note(self, sets: list[NDArray]) -> None:
        """Learn from the data sets that did not fail."""

    def regressors(self, theta: NDArray) -> NDArray:
        return theta

    def summariser(self, theta: NDArray) -> Callable[[NDArray], NDArray]:
        return lambda data: data


class Vectors(_Simulated):
    """Data sets are summary vectors, compared in units of each entry's spread under the prior."""

    def __init__(self, simulate: Simulate, observed: NDArray) -> None:
        names = [f"observed[{i}]" for i in range(observed.size)]
        super().__init__(simulate, observed, Reach(observed.ravel(), names))
        self._scale = np.empty(0)

    def _note(self, sets: list[NDArray]) -> None:
        data = np.array([one.ravel() for one in sets])
        self.reach.add(data)
        if not self._scale.size and len(data) > 1:
            self._scale = spread(data)

    def distance(self, data: NDArray) -> NDArray:
        return np.linalg.norm((data - self.observed) / (self._scale if self._scale.size else np.nan), axis=1)


class Samples(_Simulated):
    """Data sets are samples of rows, compared by the Hellinger distance between their kernel densities."""

    def __init__(self, simulate: Simulate, observed: NDArray) -> None:
        self._shape, self._scores = observed.shape, normal_axes(observed)
        self._kde = KernelDensity.for_samples(self._scores(observed), len(observed))
        self._outline = Outline(observed, {f"column {i}": i for i in range(observed.shape[1])})
        super().__init__(simulate, observed, Reach(self._outline(observed), self._outline.names))

    def _summarise(self, data: NDArray) -> NDArray:
        fits = data.ndim == 2 and data.shape[1] == self._shape[1]
        return self._kde(self._scores(data)) if fits else np.empty(0)

    def _note(self, sets: list[NDArray]) -> None:
        self.reach.add(np.array([self._outline(one) for one in sets]))

    def distance(self, data: NDArray) -> NDArray:
        return DIVERGENCES["hellinger"](
            *(with_floor(masses, self._shape[0]) for masses in (self.observed, data))
        )


def abc(
    simulate: Simulate,
    priors: Mapping[str, Any],
    observed: ArrayLike,
    *,
    budget: int,
    seed: int,
    adjust: Adjust = True,
) -> Posterior:
    """Sample a posterior by ABC-SMC, with an adjustment where one holds.

    Parameters
    ----------
    simulate
        ``simulate(theta, rng)`` takes shape (k, parameters) and returns k data sets. One that is None, holds
        NaN or raises has failed: it is rejected, and counted in the result's ``diagnostics["failed"]``.
    priors
        A `scipy.stats` distribution for each parameter, in the order of ``theta``'s columns: continuous or
        discrete, frozen as ``stats.norm(0, 1)`` or of the newer kind, as ``stats.Normal(mu=0, sigma=1)``.
    observed
        A vector of summaries, or a sample of shape (rows, columns).
    budget
        The most data sets to simulate; 1,000 at least.
    seed
        Fixes ``rng`` and the result.
    adjust
        ``"regression"`` or ``"mixture"``; True for the first of them that holds, or False for none. The result's
        ``diagnostics["adjustment"]`` names the one that ran, and ``diagnostics["method"]`` gives its source.

    Raises
    ------
    InputError
        If a prior cannot be used, nearly all simulations fail, or none comes near ``observed``.

    Examples
    --------
    >>> from scipy import stats
    >>> posterior = abc(lambda theta, rng: rng.normal(theta, 0.1), {"a": stats.norm(0, 5)}, [2.0], budget=5000, seed=0)
    >>> round(float(posterior.sample(1000).mean()), 1), posterior.diagnostics["adjustment"]
    (2.0, 'regression')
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
            posterior = abc_smc(
                problem, Priors(priors), int(budget), np.random.default_rng(seed), adjust=adjust
            )
        except InputError as error:
            if guarded.error:
                raise InputError(f"{error}; simulate raised {one_line(guarded.error)}") from guarded.error
            raise
    if fault := problem.reach.fault():
        raised = f"; simulate also raised {one_line(guarded.error)}" if guarded.error else ""
        raise InputError(
            f"the simulator does not reach the observed data: {fault}. "
            f"Check the data and the model, widen the priors, or raise the budget{raised}"
        )
    posterior.diagnostics["failed"] = problem.failed
    if guarded.error:
        posterior.diagnostics["first_error"] = first = one_line(guarded.error)
        logging.getLogger(__name__).warning(
            "%d simulations failed; simulate raised %s", problem.failed, first
        )
    return posterior
