"""Deciding which mocks to render, and learning the space that they are compared in.

A broad pilot locates the population. Training mocks drawn there teach the reduced space and locate it
better, and the bank is drawn there in turn. The user's priors play no part, so changing them reuses it all.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from simulators.parameters import PARAMETERS

from .. import experiment as schema
from ..density.divergences import DIVERGENCES
from ..density.kde import KernelDensity
from ..density.reduction import LearnedAxes, Reduction, named_axes, principal_axes
from ..errors import InputError
from ..parallel import Workers
from ..survey.targets import FEATURES
from .comparison import Comparison, MockSet, Space, features, quantile_edges
from .mocks import CHUNK, Batch, Stream, measure_batches
from .observed import Survey
from .setup import NUISANCE, USUAL, Parameters, Setup, check_priors

PER_TARGET, SMALLEST_BANK = 30, 20_000

_PER_SLICE = 30  # targets, at least
_PER_CELL = 90  # mocks for each node in each slice, on average
_BANDWIDTH = 0.4  # in node spacings
_EVOLUTION_SEEN = 500  # targets from which a rough m is better than none
_PILOTS = [
    {"neighbour_density": density, "size_offset": offset, "size_scatter": 0.35}
    for density, offset in ((0.0, -0.25), (0.2, 0.25), (0.7, -0.25), (1.5, 0.25))
]


def _chunks(size: float) -> int:
    return CHUNK * max(math.ceil(size / CHUNK), 1)


def proposal_near(theta: dict[str, float], least_mergers: float, redshift: float) -> dict[str, float]:
    """Parameters to draw mocks at, so that they also serve for others near ``theta``.

    Every kind of galaxy and companion keeps a fair share, with at least ``least_mergers`` at ``redshift``.
    Values are rounded to keep cache keys stable.
    """
    near = dict(theta)
    fraction, m = (
        np.clip(theta["f0"] * (1 + redshift) ** theta["m"], least_mergers, 0.6),
        np.clip(0.7 * theta["m"], 0, 1.2),
    )
    for name in ("minor_odds", "close_odds", "post_odds", "pair_odds"):
        near[name] = 0.7 * near[name] + 0.04
    for name in near:
        if PARAMETERS[name].prior == (0.0, 1.0):  # a quick fit knows these shares only roughly
            near[name] = 0.55 * near[name] + 0.45 * (0.5 * USUAL[name] + 0.25)
    near.update(
        f0=fraction / (1 + redshift) ** m,
        m=m,
        size_scatter=1.1 * near["size_scatter"] + 0.01,
        neighbour_density=near["neighbour_density"] + 0.03,
    )
    return {name: round(float(value), 2) for name, value in near.items()}


@dataclass(frozen=True, kw_only=True)
class Design:
    """Builds the mocks for one survey."""

    experiment: schema.Experiment
    setup: Setup
    survey: Survey
    workers: Workers

    @property
    def implied(self) -> dict[str, float]:
        """The parameters that these data and this model cannot speak of."""
        implied = {**self.setup.implied, **({"neighbour_density": 0.0} if self.survey.sky else {})}
        return implied if np.ptp(self.survey.used_redshifts) > 0 else {**implied, "size_evolution": 0.0}

    @cached_property
    def parameters(self) -> Parameters:
        check_priors(self.experiment.parameters, self.implied)
        return Parameters.from_priors(self.experiment.parameters, self.implied, self.experiment.model.law)

    @property
    def bank_size(self) -> int:
        usual = min(max(PER_TARGET * self.survey.used.sum(), SMALLEST_BANK), schema.MAX_BANK)
        return _chunks(self.experiment.fit.bank_size or usual)

    def batch(self, theta: dict[str, float], stream: int, size: float) -> Batch:
        return self.survey.batch(self.setup, theta, self.experiment.seed, stream, _chunks(size))

    def render(self, batches: list[Batch], description: str) -> MockSet:
        mocks = MockSet(batches, measure_batches(batches, self.workers, description))
        if (share := mocks.selected_share) < 0.1:
            raise InputError(
                f"only {share:.1%} of mocks like these galaxies are detected and selected; check the instrument"
            )
        return mocks.matched(self.survey.targets["magnitude"][self.survey.used])

    def compare(
        self, space: Space, mocks: MockSet, parameters: Parameters, centre: dict[str, float]
    ) -> Comparison:
        targets = self.survey.targets[self.survey.used]
        return Comparison(
            space=space,
            mocks=mocks,
            mock_nodes=space.nodes(mocks.targets),
            targets=targets,
            redshifts=self.survey.used_redshifts,
            parameters=parameters,
            centre=centre,
            divergence=DIVERGENCES[self.experiment.comparison.divergence],
        )

    def prepare(self) -> tuple[Space, LearnedAxes, MockSet]:
        """The space to compare in, the learned axes (which that space may not use), and the bank."""
        training_size = min(0.4 * self.bank_size, 16_000)
        broad = [
            self._near({"f0": 0.0, "m": 0.0, **{name: USUAL[name] for name in NUISANCE}, **changes}, 0.3)
            for changes in _PILOTS
        ]
        pilot = self.render(
            [self.batch(theta, Stream.PILOT + i, training_size / 16) for i, theta in enumerate(broad)],
            "Pilot mocks",
        )
        theta = self._locate(pilot, self._learn(pilot, epochs=20))
        training = self.render(
            [self.batch(self._near(theta, 0.3), Stream.TRAINING, training_size)], "Training mocks"
        )
        axes = self._learn(training, epochs=30)
        theta = self._locate(training, axes)
        bank = self.render([self.batch(self._near(theta, 0.2), Stream.BANK, self.bank_size)], "Mock bank")
        reduce = self.plain_axes(features(training.targets)) or axes
        return self._space(reduce, training, len(bank.records), self.redshift_edges()), axes, bank

    def redshift_edges(self) -> NDArray:
        """Between the slices that the fit compares in: the model's bins that hold targets, or else quantiles."""
        if not (bins := self.experiment.model.redshift_bins):
            return self._slices(self.experiment.comparison.redshift_slices)
        filled = np.unique(np.searchsorted(bins[1:-1], self.survey.used_redshifts))
        return np.array(bins)[filled[:-1] + 1]

    def grow(self, mocks: MockSet, theta: dict[str, float]) -> MockSet:
        """The bank with half its first size again, drawn near ``theta``."""
        if "f0" not in theta or "cutoff" in theta:  # proposals follow a plain power law
            theta = {**mocks.batches[0].theta, **{name: theta[name] for name in NUISANCE}}
        more = self.batch(self._near(theta, 0.2), Stream.BANK + len(mocks.batches), self.bank_size / 2)
        return self.render([*mocks.batches, more], "Growing the bank")

    def _near(self, theta: dict[str, float], least_mergers: float) -> dict[str, float]:
        return (
            proposal_near(theta, least_mergers, float(np.median(self.survey.used_redshifts))) | self.implied
        )

    def _learn(self, mocks: MockSet, epochs: int) -> LearnedAxes:
        """Axes that read the merger label and each nuisance parameter's score from the statistics."""
        names = [name for name in NUISANCE if name not in ("size_evolution", *self.implied)]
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
        kde = KernelDensity.following(reduce(features(training.targets)), nodes, _BANDWIDTH)
        return Space(reduce=reduce, kde=kde, redshift_edges=edges)

    def _locate(self, mocks: MockSet, axes: LearnedAxes) -> dict[str, float]:
        """A quick fit under the default priors."""
        space = self._space(axes, mocks, 2 * len(mocks.records), self._slices(2))
        evolves = space.shape[0] > 1 and self.survey.used.sum() >= _EVOLUTION_SEEN
        parameters = Parameters.from_priors({}, self.implied if evolves else {**self.implied, "m": 0.0})
        return self.compare(space, mocks, parameters, mocks.batches[-1].theta).at_mode().centre
