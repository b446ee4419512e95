"""Deciding which mocks to render, and learning the space that they are compared in.

A broad pilot locates the population. Training mocks drawn there teach the reduced space and locate it
better, and the bank is drawn there in turn. The user's priors and merger law play no part, so changing them
reuses it all, unless the model has parts of the user's own.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from simulators.population.laws import Constant, MergerLaw, PowerLaw
from simulators.population.parts import Circumstances

from ..config.experiment import MAX_BANK, Experiment
from ..config.priors import Parameters, implied_values
from ..density.kde import KernelDensity
from ..density.reduction import LearnedAxes, Reduction, named_axes, principal_axes
from ..errors import InputError
from ..parallel import Workers
from ..samples.forward import ForwardModel
from ..samples.galaxies import Galaxies
from ..samples.mocks import CHUNK, Batch, Stream, measure_batches
from ..samples.observed import observe
from ..survey.targets import FEATURES
from .bank import MockSet
from .likelihood import BankLikelihood
from .space import ObservedDensity, Space, features, quantile_edges

PER_TARGET, SMALLEST_BANK = 30, 20_000

LEAST_SELECTED = 0.1
"""The share of mocks that must pass the selection, or they are not like the galaxies."""

_TRAINING_SHARE, _MOST_TRAINING = 0.4, 16_000  # of the bank's size; more mocks barely improve the axes
_PILOT_SHARE = 1 / 16  # of the training mocks, for each pilot
_PILOT_EPOCHS = 20  # rough axes will do to locate the population
_NODES = 16, 200  # fewer cannot show a pair's stages, and more only slow the sampler
_SPREAD = 3, 32  # batches; with these, a latent a thirtieth as wide as its prior has no gaps
_SUBSTREAM = 2**20  # clear of every other `Stream`
_PER_SLICE = 30  # targets, at least
_PER_CELL = 90  # mocks for each node in each slice, on average
_EVOLUTION_SEEN = 500  # targets from which a rough m is better than none
# The least share of mergers among mocks that teach the axes, and in the bank.
_TRAINING_MERGERS, _BANK_MERGERS = 0.3, 0.2


def _chunks(size: float) -> int:
    return CHUNK * max(math.ceil(size / CHUNK), 1)


@dataclass(frozen=True, kw_only=True)
class FitPlan:
    """A sample, the model that it is to be fitted with, and the mocks that this takes."""

    experiment: Experiment
    model: ForwardModel
    galaxies: Galaxies
    workers: Workers

    @classmethod
    def of(
        cls, experiment: Experiment, model: ForwardModel, workers: Workers, given: Galaxies | None = None
    ) -> Self:
        """For the experiment's galaxies, or those ``given`` in their place."""
        galaxies = observe(experiment, model, workers, given)
        return cls(experiment=experiment, model=model, galaxies=galaxies, workers=workers)

    @cached_property
    def targets(self) -> NDArray:
        """Those that are fitted."""
        return self.galaxies.targets[self.galaxies.used]

    @cached_property
    def implied(self) -> dict[str, float]:
        """The parameters that these data and this model cannot speak of."""
        one_redshift = np.ptp(self.galaxies.used_redshifts) == 0
        circumstances = Circumstances(self.model.simulator.library, bool(self.galaxies.sky), one_redshift)
        return implied_values(self.model.population, self.experiment.parameters, circumstances)

    @cached_property
    def parameters(self) -> Parameters:
        given = self.experiment.parameters
        if self.experiment.model.simulator:
            return Parameters.from_priors(dict.fromkeys(given), given, {})
        return Parameters.from_priors(self.model.population.parameters, given, self.implied)

    @property
    def bank_size(self) -> int:
        usual = min(max(PER_TARGET * len(self.targets), SMALLEST_BANK), MAX_BANK)
        return _chunks(self.experiment.fit.bank_size or usual)

    def render(self, batches: list[Batch], description: str) -> MockSet:
        mocks = MockSet(batches, measure_batches(batches, self.workers, description))
        if (share := mocks.selected_share) < LEAST_SELECTED:
            raise InputError(
                f"only {share:.1%} of mocks like these galaxies are detected and selected; check the instrument"
            )
        return mocks.matched(self.targets["magnitude"])

    def likelihood(
        self, space: Space, mocks: MockSet, parameters: Parameters | None = None
    ) -> BankLikelihood:
        """That of the targets, under the experiment's model and priors; or with ``parameters``, the mocks' own."""
        mocks = mocks if parameters else mocks.under(self.model.population)
        return BankLikelihood(
            observed=ObservedDensity(space, self.targets, self.galaxies.used_redshifts),
            mocks=mocks,
            mock_nodes=space.nodes(mocks.targets, mocks.redshifts),
            parameters=parameters or self.parameters,
            centre=mocks.population.usual | mocks.batches[-1].theta,
        )

    def prepare(self) -> tuple[Space, LearnedAxes, MockSet]:
        """The space to compare in, the learned axes (which that space may not use), and the bank."""
        size = min(_TRAINING_SHARE * self.bank_size, _MOST_TRAINING)
        pilots = [
            batch
            for i, theta in enumerate(self.model.population.pilots())
            for batch in self._near(
                Constant(), Constant.at(0.0) | theta, Stream.PILOT + i, _PILOT_SHARE * size
            )
        ]
        pilot = self.render(pilots, "Pilot mocks")
        located = self._locate(pilot, self._learn(pilot, epochs=_PILOT_EPOCHS))
        training = self.render(self._near(*located, Stream.TRAINING, size), "Training mocks")
        located = self._locate(training, axes := self._learn(training))
        bank = self.render(self._near(*located, Stream.BANK, self.bank_size), "Mock bank")
        reduce = self.plain_axes(features(training.targets)) or axes
        return self._space(reduce, training, len(bank.records), self.redshift_edges()), axes, bank

    def redshift_edges(self) -> NDArray:
        """Between the slices that the fit compares in: the model's bins that hold targets, or else quantiles."""
        if not (bins := self.model.population.law.edges):
            return self._slices(self.experiment.comparison.redshift_slices)
        filled = np.unique(np.searchsorted(bins[1:-1], self.galaxies.used_redshifts))
        return np.array(bins)[filled[:-1] + 1]

    def grow(self, mocks: MockSet, theta: dict[str, float]) -> MockSet:
        """The bank with half its first size again, drawn near ``theta``."""
        stream = Stream.BANK + len(mocks.batches)
        more = self._near(self.model.population.law, theta, stream, self.bank_size / 2)
        return self.render([*mocks.batches, *more], "Growing the bank")

    def _near(self, law: MergerLaw, theta: dict[str, float], stream: int, size: float) -> list[Batch]:
        """Mocks that serve for parameters near ``theta`` of this law. They are drawn under a power law."""
        least = _BANK_MERGERS if stream >= Stream.BANK else _TRAINING_MERGERS
        mergers = PowerLaw.covering(law, theta, float(np.median(self.galaxies.used_redshifts)), least)
        theta = mergers | self.model.population.propose(theta) | self.implied
        model, spread = self.model.with_law(PowerLaw()).like(self.galaxies), self._spread(size, stream)
        each, seed = _chunks(size / len(spread)), self.experiment.seed
        return [
            Batch(model=model, theta=theta | own, seed=seed, stream=int(stream) + _SUBSTREAM * i, size=each)
            for i, own in enumerate(spread)
        ]

    def _spread(self, size: float, stream: int) -> list[dict[str, float]]:
        """Values of the parameters of a user's parts, in a Latin hypercube over their priors.

        A bank's noise draws a fit towards where its mocks are densest. simfit's own parts propose mocks that are
        broad enough to prevent that, but how broad a user's would have to be is not known.
        """
        own, priors = self.model.population.of_extras, self.parameters.priors
        count = int(np.clip(size // CHUNK, *_SPREAD)) if set(own) & set(priors.names) else 1
        shares = np.tile((np.arange(count) + 0.5) / count, (len(priors), 1))
        points = priors.values(special.ndtri(np.random.default_rng(stream).permuted(shares, axis=1).T))
        return [{name: named[name] for name in own} for named in map(self.parameters.named, points)]

    def _learn(self, mocks: MockSet, **training: int) -> LearnedAxes:
        """Axes that read the merger label and each nuisance parameter's score from the statistics."""
        passed = {*mocks.population.law.parameters, *self.implied}  # and the statistics do not show redshift
        names = [
            name for name, one in mocks.population.parameters.items() if not (name in passed or one.evolution)
        ]
        scores = [mocks.bank.scores(mocks.batches[-1].theta, name) for name in names]
        hidden = np.reshape(scores, (len(names), len(mocks.records))).T
        return LearnedAxes(features(mocks.targets), mocks.truth["merger"], hidden, **training)

    def plain_axes(self, rows: NDArray) -> Reduction | None:
        """The experiment's principal components or named statistics; None if its space is learned."""
        given = self.experiment.comparison
        columns = [FEATURES.index(name) for name in given.statistics]
        if given.space == "pca":
            return principal_axes(rows, columns, given.components)
        return named_axes(rows, columns) if given.space == "statistics" else None

    def _slices(self, most: int) -> NDArray:
        redshifts = self.galaxies.used_redshifts
        return quantile_edges(redshifts, min(most, max(len(redshifts) // _PER_SLICE, 1)))

    def _space(self, reduce: Reduction, training: MockSet, mocks: int, edges: NDArray) -> Space:
        nodes = int(np.clip(mocks / (_PER_CELL * (len(edges) + 1)), *_NODES))
        kde = KernelDensity.following(reduce(features(training.targets)), nodes)
        return Space(reduce=lambda rows: reduce(rows[:, :-1]), kde=kde, redshift_edges=edges)

    def _locate(self, mocks: MockSet, axes: LearnedAxes) -> tuple[MergerLaw, dict[str, float]]:
        """A quick fit, and the law that it is of.

        It has the default priors, unless the user has added parts: their parameters could stand in for ours.
        """
        space = self._space(axes, mocks, 2 * len(mocks.records), self._slices(2))
        evolves = space.shape[0] > 1 and len(self.targets) >= _EVOLUTION_SEEN
        population = self.model.with_law(PowerLaw() if evolves else Constant()).population
        given = self.experiment.parameters if population.extras else {}
        given = {
            name: prior for name, prior in given.items() if name not in self.model.population.law.parameters
        }
        parameters = Parameters.from_priors(population.parameters, given, self.implied)
        return population.law, self.likelihood(space, mocks.under(population), parameters).at_mode().centre
