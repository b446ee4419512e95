"""Deciding which mocks to render, and learning the space that they are compared in.

A broad pilot locates the population. Training mocks drawn there teach the reduced space and locate it
better, and the bank is drawn there in turn. The user's priors and merger law play no part, so changing them
reuses it all.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simulators.population.laws import Constant, MergerLaw, PowerLaw

from .. import experiment as schema
from ..config.priors import Parameters
from ..density.divergences import DIVERGENCES
from ..density.kde import KernelDensity
from ..density.reduction import LearnedAxes, Reduction, named_axes, principal_axes
from ..errors import InputError
from ..parallel import Workers
from ..survey.targets import FEATURES
from .comparison import Comparison, MockSet, Space, features, quantile_edges
from .mocks import CHUNK, Batch, Stream, measure_batches
from .observed import Survey
from .setup import Setup

PER_TARGET, SMALLEST_BANK = 30, 20_000

_PER_SLICE = 30  # targets, at least
_PER_CELL = 90  # mocks for each node in each slice, on average
_EVOLUTION_SEEN = 500  # targets from which a rough m is better than none
# The least share of mergers among mocks that teach the axes, and in the bank.
_TRAINING_MERGERS, _BANK_MERGERS = 0.3, 0.2


def _chunks(size: float) -> int:
    return CHUNK * max(math.ceil(size / CHUNK), 1)


@dataclass(frozen=True, kw_only=True)
class BankPlan:
    """Builds the mocks for one survey."""

    experiment: schema.Experiment
    setup: Setup
    survey: Survey
    workers: Workers

    @cached_property
    def implied(self) -> dict[str, float]:
        """The parameters that these data and this model cannot speak of."""
        one_redshift = np.ptp(self.survey.used_redshifts) == 0
        return self.setup.implied(
            self.experiment.parameters, real_sky=bool(self.survey.sky), one_redshift=one_redshift
        )

    @cached_property
    def parameters(self) -> Parameters:
        return Parameters.from_priors(
            self.setup.population.parameters, self.experiment.parameters, self.implied
        )

    @property
    def bank_size(self) -> int:
        usual = min(max(PER_TARGET * self.survey.used.sum(), SMALLEST_BANK), schema.MAX_BANK)
        return _chunks(self.experiment.fit.bank_size or usual)

    def batch(self, theta: dict[str, float], stream: int, size: float) -> Batch:
        """Mocks under a power law, whichever law is fitted."""
        setup = self.setup.with_law(PowerLaw())
        return self.survey.batch(setup, theta, self.experiment.seed, stream, _chunks(size))

    def render(self, batches: list[Batch], description: str) -> MockSet:
        mocks = MockSet(batches, measure_batches(batches, self.workers, description))
        if (share := mocks.selected_share) < 0.1:
            raise InputError(
                f"only {share:.1%} of mocks like these galaxies are detected and selected; check the instrument"
            )
        return mocks.matched(self.survey.targets["magnitude"][self.survey.used])

    def compare(self, space: Space, mocks: MockSet) -> Comparison:
        """The survey against these mocks, under the experiment's model and priors."""
        return self._compare(space, mocks.under(self.setup.population), self.parameters)

    def _compare(self, space: Space, mocks: MockSet, parameters: Parameters) -> Comparison:
        targets = self.survey.targets[self.survey.used]
        return Comparison(
            space=space,
            mocks=mocks,
            mock_nodes=space.nodes(mocks.targets),
            targets=targets,
            redshifts=self.survey.used_redshifts,
            parameters=parameters,
            centre=mocks.population.usual | mocks.batches[-1].theta,
            divergence=DIVERGENCES[self.experiment.comparison.divergence],
        )

    def prepare(self) -> tuple[Space, LearnedAxes, MockSet]:
        """The space to compare in, the learned axes (which that space may not use), and the bank."""
        training_size = min(0.4 * self.bank_size, 16_000)
        pilots = [
            self._batch_near(
                Constant(), Constant.at(0.0) | theta, _TRAINING_MERGERS, Stream.PILOT + i, training_size / 16
            )
            for i, theta in enumerate(self.setup.population.pilots())
        ]
        pilot = self.render(pilots, "Pilot mocks")
        located = self._locate(pilot, self._learn(pilot, epochs=20))
        training = self.render(
            [self._batch_near(*located, _TRAINING_MERGERS, Stream.TRAINING, training_size)], "Training mocks"
        )
        axes = self._learn(training, epochs=30)
        located = self._locate(training, axes)
        bank = self.render(
            [self._batch_near(*located, _BANK_MERGERS, Stream.BANK, self.bank_size)], "Mock bank"
        )
        reduce = self.plain_axes(features(training.targets)) or axes
        return self._space(reduce, training, len(bank.records), self.redshift_edges()), axes, bank

    def redshift_edges(self) -> NDArray:
        """Between the slices that the fit compares in: the model's bins that hold targets, or else quantiles."""
        if not (bins := self.setup.population.law.edges):
            return self._slices(self.experiment.comparison.redshift_slices)
        filled = np.unique(np.searchsorted(bins[1:-1], self.survey.used_redshifts))
        return np.array(bins)[filled[:-1] + 1]

    def grow(self, mocks: MockSet, theta: dict[str, float]) -> MockSet:
        """The bank with half its first size again, drawn near ``theta``."""
        stream = Stream.BANK + len(mocks.batches)
        more = self._batch_near(self.setup.population.law, theta, _BANK_MERGERS, stream, self.bank_size / 2)
        return self.render([*mocks.batches, more], "Growing the bank")

    def _batch_near(
        self, law: MergerLaw, theta: dict[str, float], least_mergers: float, stream: int, size: float
    ) -> Batch:
        """Mocks that serve for parameters near ``theta`` of this law."""
        mergers = PowerLaw.covering(law, theta, float(np.median(self.survey.used_redshifts)), least_mergers)
        return self.batch(mergers | self.setup.population.propose(theta) | self.implied, stream, size)

    def _learn(self, mocks: MockSet, epochs: int) -> LearnedAxes:
        """Axes that read the merger label and each nuisance parameter's score from the statistics."""
        passed = {*mocks.population.law.parameters, *self.implied}  # and the statistics do not show redshift
        names = [
            name for name, one in mocks.population.parameters.items() if not (name in passed or one.evolution)
        ]
        scores = [mocks.bank.scores(mocks.batches[-1].theta, name) for name in names]
        hidden = np.reshape(scores, (len(names), len(mocks.records))).T
        return LearnedAxes(features(mocks.targets), mocks.truth["merger"], hidden, epochs=epochs)

    def plain_axes(self, rows: NDArray) -> Reduction | None:
        """The experiment's principal components or named statistics; None if its space is learned."""
        given = self.experiment.comparison
        columns = [FEATURES.index(name) for name in given.statistics]
        if given.space == "pca":
            return principal_axes(rows, columns, given.components)
        return named_axes(rows, columns) if given.space == "statistics" else None

    def _slices(self, most: int) -> NDArray:
        redshifts = self.survey.used_redshifts
        return quantile_edges(redshifts, min(most, max(len(redshifts) // _PER_SLICE, 1)))

    def _space(self, reduce: Reduction, training: MockSet, mocks: int, edges: NDArray) -> Space:
        nodes = int(np.clip(mocks / (_PER_CELL * (len(edges) + 1)), 16, 200))
        kde = KernelDensity.following(reduce(features(training.targets)), nodes)
        return Space(reduce=reduce, kde=kde, redshift_edges=edges)

    def _locate(self, mocks: MockSet, axes: LearnedAxes) -> tuple[MergerLaw, dict[str, float]]:
        """A quick fit under the default priors, and the law that it is of."""
        space = self._space(axes, mocks, 2 * len(mocks.records), self._slices(2))
        evolves = space.shape[0] > 1 and self.survey.used.sum() >= _EVOLUTION_SEEN
        population = self.setup.with_law(PowerLaw() if evolves else Constant()).population
        parameters = Parameters.from_priors(population.parameters, {}, self.implied)
        return population.law, self._compare(space, mocks.under(population), parameters).at_mode().centre
