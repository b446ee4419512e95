"""What a fit found, with all that its summary, its tables and its report are made from."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.linear_model import LogisticRegression

from simulators.population.parameters import Theta

from ..density.reduction import LearnedAxes
from ..inference.evidence import Evidence
from ..inference.posterior import Check, Estimate, Posterior
from ..samples.mocks import Stream
from .alternatives import Systematic, compare_laws, systematic_error
from .likelihood import BankLikelihood
from .plan import FitPlan
from .result import RATE
from .space import by_blocks

ENOUGH_MOCKS = 8
"""Effective mocks per target below which the bank grows."""

_MOST_SHOWN = 200_000  # mocks, beyond which figures and merger probabilities take only a share of the bank
_PREDICTIONS = 40  # draws from the posterior behind a predicted histogram
_AS_WIDE = 0.8  # of the prior's width, from which the data have said nothing
_AT_BOUND = 0.04  # of a posterior's width, within which it touches the prior's end


@dataclass(frozen=True, kw_only=True)
class Fit:
    """``predicted`` are the `TARGET` records of the mocks that the model was tested on."""

    plan: FitPlan
    posterior: Posterior
    check: Check
    predicted: NDArray

    @property
    def draws(self) -> dict[str, NDArray]:
        return dict(zip(self.posterior.names, self.posterior.draws.T, strict=True))

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        return {name: Estimate.of(draws) for name, draws in self.draws.items()}

    @property
    def headline(self) -> list[str]:
        """The parameters that the fit is for."""
        return list(self.posterior.names)

    @property
    def truth(self) -> dict[str, float]:
        """Empty unless the galaxies are mocks."""
        return self.plan.galaxies.theta or {}

    def predicted_weights(self, rng: np.random.Generator) -> Iterator[NDArray]:
        """Weights for the ``predicted`` mocks, at draws from the posterior."""
        yield from np.full((_PREDICTIONS, len(self.predicted)), 1 / len(self.predicted))

    def set_by(self, name: str) -> str:
        """Whether the data or the prior set a free parameter."""
        ranks = self.plan.parameters.priors.distributions[name].cdf(self.draws[name])
        if np.std(ranks) > _AS_WIDE / np.sqrt(12):
            return "prior"
        low, high = np.quantile(ranks, [0.02, 0.98])
        near = _AT_BOUND * (high - low)
        return "lower bound" if low < near else "upper bound" if high > 1 - near else "data"


@dataclass(frozen=True, kw_only=True)
class BankFit(Fit):
    """A fit of simfit's own model. Its ``draws`` also have the merger fraction and, given a time, the rate."""

    likelihood: BankLikelihood
    axes: LearnedAxes
    effective_mocks: float

    def _derived(self, theta: Theta, fraction: Any) -> dict[str, Any]:
        """The rate is mergers per target per Gyr: the fraction over the time, averaged over the mergers' redshifts."""
        if not self.plan.experiment.model.mergers.observability_gyr:
            return {"merger_fraction": fraction}
        redshifts = np.quantile(self.plan.galaxies.used_redshifts, np.linspace(0.005, 0.995, 100))[:, None]
        shares = self.plan.model.population.merger_fraction(theta, redshifts) + 1e-300
        per_gyr = np.sum(shares / self.observability(redshifts), axis=0) / shares.sum(axis=0)
        return {"merger_fraction": fraction, RATE: fraction * per_gyr.squeeze()}

    def observability(self, redshift: NDArray) -> NDArray:
        """Gyr for which a merger counts as one."""
        given = self.plan.experiment.model.mergers
        return (given.observability_gyr or np.nan) * (1 + redshift) ** given.observability_exponent

    @cached_property
    def draws(self) -> dict[str, NDArray]:
        theta = self.posterior.draws
        return super().draws | self._derived(
            self.plan.parameters.named(theta), self.likelihood.merger_fraction(theta)
        )

    @property
    def headline(self) -> list[str]:
        return self.plan.model.population.headline

    @cached_property
    def truth(self) -> dict[str, float]:
        if not (theta := super().truth):
            return {}
        return theta | self._derived(
            theta, self.likelihood.weights(theta) @ self.likelihood.mocks.truth["merger"]
        )

    @cached_property
    def median(self) -> dict[str, float]:
        return self.plan.parameters.named(np.median(self.posterior.draws, axis=0))

    @cached_property
    def shown(self) -> tuple[NDArray, NDArray]:
        """The records of as many mocks as a figure needs, and their weights at the `median`."""
        few = np.s_[:: 1 + len(self.predicted) // _MOST_SHOWN]
        return self.likelihood.mocks.records[few], self.likelihood.weights(self.median)[few]

    @cached_property
    def systematic(self) -> Systematic:
        return systematic_error(self.likelihood)

    @cached_property
    def laws(self) -> dict[str, Evidence]:
        """Empty unless the experiment asks to compare them."""
        given = self.plan.experiment
        return (
            compare_laws(self.likelihood, self.plan, Stream.MODELS.rng(given.seed))
            if given.fit.compare_models
            else {}
        )

    def predicted_weights(self, rng: np.random.Generator) -> Iterator[NDArray]:
        for theta in rng.choice(self.posterior.draws, _PREDICTIONS):
            yield self.likelihood.weights(self.plan.parameters.named(theta))

    def merger_probabilities(self) -> NDArray:
        """Each used target's chance of being a merger, calibrated on the bank at the fitted parameters."""

        def evidence(targets: NDArray, redshifts: NDArray) -> NDArray:
            prior = self.plan.model.population.merger_fraction(self.median, redshifts)
            odds = by_blocks(self.axes.log_odds, targets)
            return np.column_stack([odds, np.abs(odds), special.logit(np.maximum(prior, 1e-6))])

        mocks, weights = self.shown
        training = evidence(mocks["target"], mocks["truth"]["redshift"])
        model = LogisticRegression().fit(training, mocks["truth"]["merger"], weights / weights.mean())
        return model.predict_proba(evidence(self.plan.targets, self.plan.galaxies.used_redshifts))[:, 1]
