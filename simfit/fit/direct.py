"""Direct mode: a survey is rendered afresh for each set of parameters, by simfit's simulator or a user's."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..density.kde import KernelDensity
from ..density.reduction import GuessedAxes, normal_axes
from ..errors import InputError
from ..inference.outline import Outline
from ..inference.posterior import Posterior
from ..inference.reach import Reach
from ..inference.smc import abc_smc
from ..samples.mocks import Batch, Failures, Stream, measure_batches, selected
from ..survey.targets import FEATURES
from .checks import CHECKED
from .likelihood import BankLikelihood
from .plan import LEAST_SELECTED, FitPlan
from .problem import DensityProblem
from .space import ObservedDensity, Space, features

_TRAINING_SHARE, _TRAINING_DRAWS = 0.05, 250  # of the budget, and the parameters that it is spread over
_MOST_EACH = 80  # training mocks at each of those; more teach the axes nothing new
_PREDICTED = 20  # surveys drawn from the posterior, for the test of a model that has no bank


class DirectSampler:
    """ABC-SMC on fresh surveys. The space comes from the bank that ``guide`` has, or else from training mocks."""

    def __init__(self, plan: FitPlan, guide: BankLikelihood | None) -> None:
        self._plan, self._guide, self._model = plan, guide, plan.model.like(plan.galaxies)
        self._rng, self._budget = Stream.SAMPLER.rng(plan.experiment.seed), plan.experiment.fit.budget
        self._failures, self._rejected, given = Failures(), 0, plan.experiment.comparison
        self._density, share = (guide.observed, guide.mocks.selected_share) if guide else self._learn()
        self._size = math.ceil(len(plan.targets) / share)
        names = CHECKED if given.space == "learned" else given.statistics
        self._outline = Outline(
            rows := features(plan.targets), {name: FEATURES.index(name) for name in names}
        )
        self._reach = Reach(self._outline(rows), self._outline.names)

    def _render(self, theta: NDArray, size: int) -> list[NDArray]:
        """The records of the mocks that are selected, at each row of parameters."""
        seed, named = self._plan.experiment.seed, self._plan.parameters.named
        streams = Stream.DIRECT + self._rng.integers(2**40, size=len(theta))
        batches = [
            Batch(model=self._model, theta=named(row), seed=seed, stream=int(stream), size=size)
            for row, stream in zip(theta, streams, strict=True)
        ]
        surveys = measure_batches(batches, self._plan.workers, None, everything=True)
        self._failures.add(surveys)
        return list(map(selected, surveys))

    def _refusal(self, reason: object) -> InputError:
        return InputError(f"{reason}; {self._failures}" if self._failures else str(reason))

    def _learn(self) -> tuple[ObservedDensity, float]:
        """The observed density, on axes that guess each parameter if learned; and the share of mocks selected."""
        plan, priors, n = self._plan, self._plan.parameters.priors, len(self._plan.targets)
        z = self._rng.standard_normal((_TRAINING_DRAWS, len(priors)))
        each = int(np.clip(_TRAINING_SHARE * self._budget * n / len(z), 1, _MOST_EACH))
        mocks = np.concatenate(parts := self._render(priors.values(z), each))
        if (share := len(mocks) / (each * len(z))) < LEAST_SELECTED:
            raise self._refusal(f"only {share:.1%} of the simulator's mocks are made, detected and selected")
        self._budget -= _PREDICTED + math.ceil(len(mocks) / n)
        rows, redshifts = features(mocks["target"], mocks["truth"]["redshift"]), plan.galaxies.used_redshifts
        axes = plan.plain_axes(rows) or GuessedAxes(rows, np.repeat(z, list(map(len, parts)), axis=0))
        scores = normal_axes(points := axes(features(plan.targets, redshifts)))
        kde = KernelDensity.for_samples(scores(points), n)
        space = Space(reduce=lambda rows: scores(axes(rows)), kde=kde, redshift_edges=np.empty(0))
        return ObservedDensity(space, plan.targets, redshifts), share

    def simulate(self, theta: NDArray, _: np.random.Generator) -> NDArray:
        """A survey's masses at each row; NaN if it has under half as many targets as were observed."""
        space, outlines = self._density.space, []
        counts = np.full((len(theta), *space.shape), np.nan)
        for row, records in enumerate(self._render(theta, self._size)):
            if 2 * len(targets := records["target"]) >= len(self._density.targets):
                weights = self._guide.mocks.magnitude_weights(targets["magnitude"]) if self._guide else None
                counts[row] = space.counts(targets, records["truth"]["redshift"], weights)
                outlines.append(self._outline(features(targets)))
        self._rejected += len(theta) - len(outlines)
        self._reach.add(np.reshape(outlines, (-1, len(self._outline.names))))
        return space.kde.smooth(counts)

    def sample(self, advance: Callable[[int], None]) -> Posterior:
        experiment, priors = self._plan.experiment, self._plan.parameters.priors
        problem = DensityProblem(self._density, experiment.comparison.divergence, self.simulate, self._guide)
        try:
            posterior = abc_smc(
                problem, priors, self._budget, self._rng, adjust=experiment.fit.adjust, advance=advance
            )
        except InputError as error:
            raise self._refusal(error) from error
        posterior.diagnostics.update(failed=self._rejected, **self._failures.summary())
        if fault := self._reach.fault():
            posterior.diagnostics.update(converged=False, unreachable=fault)
        return posterior

    def predict(self, posterior: Posterior) -> NDArray:
        """The `TARGET` records of some surveys drawn from the posterior."""
        return np.concatenate(self._render(posterior.sample(_PREDICTED), self._size))["target"]
