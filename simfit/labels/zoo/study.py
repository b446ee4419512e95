"""Measuring the galaxies that a tree's samples draw on, scoring each sample, and training the saved model."""

import numpy as np
from astropy.table import Table, vstack
from numpy.typing import NDArray

from ...learning.classifier import VoteClassifier, filled, means
from ...learning.scores import Spread
from ...parallel import Workers
from ...samples.galaxies import Galaxies
from .. import products
from ..methods import METHODS
from ..model import TrainedModel, least_certain
from ..predictors import Predictors
from ..schema import Classification
from ..splits import repeat
from ..voted import FEWEST
from ..wnd import FisherSelector
from .answers import Answers
from .protocol import BalancedTrial, CleanSample, SampleScores, common_answers
from .tree import Tree

_USUAL = 0.8  # the agreement at which families and confusion matrices are shown, or the nearest scored
_SAVED = 5  # a saved classifier trains on up to this many times zoo.most galaxies


class TaskStudy:
    """
    Attributes
    ----------
    galaxies
        Those that were measured: all that are needed, and no more.
    samples
        The clean samples, less the ``lost`` galaxies that could not be measured.
    """

    def __init__(
        self,
        given: Classification,
        tree: Tree,
        answers: Answers,
        samples: list[CleanSample],
        galaxies: Galaxies,
        columns: dict[str, tuple[str, ...]],
        workers: Workers,
    ) -> None:
        assert given.zoo is not None
        self._given, self._zoo, self._tree, self._workers = given, given.zoo, tree, workers
        order = np.random.default_rng(given.seed).permutation(len(galaxies.ids))
        pools = {i: one.pool(order, self._zoo.most) for i, one in enumerate(samples) if self._is_enough(one)}
        fractions, tasks = next(iter(answers.kinds.values())), dict.fromkeys(one.task for one in samples)
        self._leading = {task: tree.leading(task, fractions, 0.5) for task in tasks}
        training = {
            task: order[its[order] >= 0][: _SAVED * self._zoo.most] for task, its in self._leading.items()
        }
        needed = np.unique(np.concatenate([*pools.values(), *training.values()]))
        self.galaxies = galaxies.take(needed)
        measured = {
            names: Predictors.measured(self.galaxies, names, given.measure, workers)
            for names in dict.fromkeys(columns.values())
        }
        self._predictors = {method: measured[names] for method, names in columns.items()}
        self._places, usable = np.full(len(order), -1), np.ones(len(order), bool)
        self._places[needed] = np.arange(len(needed))
        usable[needed] = np.all([one.usable for one in measured.values()], axis=0)
        self.samples, self.lost = [one.among(usable) for one in samples], int(np.sum(~usable))
        self._training = {task: rows[usable[rows]] for task, rows in training.items()}
        self._pools = {i: rows[usable[rows]] for i, rows in pools.items() if self._is_enough(self.samples[i])}

    def _is_enough(self, sample: CleanSample) -> bool:
        return sample.smallest >= self._zoo.fewest

    def _trial(self, index: int, method: str) -> BalancedTrial:
        sample, rows = self.samples[index], self._pools[index]
        return BalancedTrial(
            method=method,
            x=self._predictors[method].values[self._places[rows]],
            classes=np.searchsorted(sample.classes, sample.answers[rows]),
            seed=self._given.seed,
            shuffle=self._given.classify.shuffle,
        )

    def score(self, splits: int) -> list[SampleScores]:
        found = [SampleScores.unscored(one, self._tree, self._zoo) for one in self.samples]
        keys = [(index, method) for index in self._pools for method in self._predictors]
        results = repeat(
            (self._trial(*key) for key in keys), len(keys), splits, self._workers, "Training and testing"
        )
        for (index, method), matrices in zip(keys, results, strict=True):
            found[index].accuracy[method] = Spread.of(
                np.array([np.trace(one) / one.sum() for one in matrices])
            )
            found[index].confusion[method] = np.sum(matrices, axis=0)
        for task in self._leading:
            if scored := [index for index in self._pools if self.samples[index].task == task]:
                usual = min(scored, key=lambda index: round(abs(self.samples[index].agreement - _USUAL), 6))
                found[usual].families.update(self._families(usual))
        return found

    def _families(self, index: int) -> dict[str, float]:
        """Each family's share of the Fisher scores of the features that Wndchrm would keep."""
        method = max(self._predictors, key=lambda name: len(self._predictors[name].names))
        trial, names = self._trial(index, method), self._predictors[method].names
        selector = FisherSelector(0.05 if len(names) > 100 else 1.0).fit(
            filled(trial.x, means(trial.x)), trial.classes
        )
        kept = selector.scores_ * selector.get_support()
        shares = products.by_family(names, kept[None] / (kept.sum() or 1.0))
        return {family: float(share[0]) for family, share in shares.items() if share[0] > 0}

    def train(self) -> tuple[TrainedModel | None, dict[str, Table]]:
        """The first method on every task, with its tables.

        It trains on unbalanced galaxies, ambiguous ones too, so that its probabilities hold for a survey.
        """
        (method, predictors), seed = next(iter(self._predictors.items())), self._given.seed
        classifiers, classes, places = {}, {}, {}
        for task, rows in self._training.items():
            answers: NDArray = self._leading[task][rows]
            if self._given.classify.shuffle:
                answers = np.random.default_rng(seed).permutation(answers)
            if len(common := common_answers(answers, FEWEST)) > 1:
                kept = np.isin(answers, common)
                places[task] = self._places[rows[kept]]
                labels = np.array(self._tree.tasks[task].labels)[answers[kept]]
                classifier = VoteClassifier(METHODS[method].make(seed), least_risk=False, random_state=seed)
                classifiers[task] = classifier.fit(predictors.values[places[task]], labels)
                classes[task] = np.searchsorted(classifier.classes_, labels)
        if not classifiers:
            return None, {}
        model = TrainedModel.of(predictors, classifiers, self._given.simulated)
        catalog = model.table(self.galaxies.ids, predictors, model.scores(predictors, places))
        # A task's answer means something only for galaxies that reach it.
        certain = [least_certain(catalog[rows], [task], products.LISTED) for task, rows in places.items()]
        return model, {
            "catalog.ecsv": catalog,
            "reliability.ecsv": products.reliability(classifiers, classes),
            "least_certain.ecsv": vstack(certain),
        }
