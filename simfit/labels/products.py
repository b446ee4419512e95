"""What `simfit classify` found, as the parts of its summary and as the tables behind its figures."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..io.results import Json, flat, rows_table
from ..learning.classifier import VoteClassifier
from ..learning.prevalence import Prevalence
from ..learning.scores import CUTS, MEASURES, Spread, risk_curve
from .comparisons import Comparisons, Variant
from .consistency import QUANTILES, LabelCheck
from .predictors import is_feature
from .splits import SplitScores, chosen_on_training

LISTED = 100
CHOSEN = "chosen in training"
_BINS = np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])


type Measures = dict[str, Spread]


class QuestionScores(NamedTuple):
    """
    Attributes
    ----------
    measures, groups
        Those of the main variant, and of each comparison's variants by label.
    chosen
        For the sweeps, the share of splits in which each variant did best in training.
    voted
        The share of galaxies with most votes in favour.
    """

    n: int
    in_favour: int
    split: int
    measures: Measures
    groups: dict[str, dict[str, Measures]]
    chosen: dict[str, dict[str, float]]
    importances: dict[str, Spread]
    threshold: float | None
    voted: float
    fraction: Prevalence
    consistency: LabelCheck | None

    def summary(self) -> Json:
        found = flat(self, "measures")
        groups, found["fraction"]["voted"] = found.pop("groups"), found.pop("voted")
        for name, shares in found.pop("chosen").items():
            for label, share in shares.items():
                groups[name][label]["chosen"] = share
        return found | {"sets": groups.pop("sets"), "methods": groups.pop("methods"), "sweeps": groups}


def by_family(names: Sequence[str], weights: NDArray) -> dict[str, NDArray]:
    """Weights, shape (splits, columns), with those of features summed over each family on each plane."""
    totals: dict[str, Any] = defaultdict(float)
    for name, column in zip(names, weights.T, strict=True):
        totals[name.rpartition("__")[0] if is_feature(name) else name] += column
    return dict(sorted(totals.items(), key=lambda item: -item[1].mean()))


def _measures(values: NDArray) -> Measures:
    return dict(zip(MEASURES, map(Spread.of, values.T), strict=True))


def score_question(
    plan: Comparisons,
    outcomes: Mapping[Variant, SplitScores],
    fractions: NDArray,
    threshold: float | None,
    prevalence: Prevalence,
    consistency: LabelCheck | None,
) -> QuestionScores:
    groups, chosen = {}, {}
    for name, group in plan.groups.items():
        groups[name] = {label: _measures(outcomes[variant].measures) for label, variant in group.items()}
        if name not in ("sets", "methods"):
            best, measures = chosen_on_training([outcomes[variant] for variant in group.values()])
            chosen[name] = {label: np.mean(best == place) for place, label in enumerate(group)}
            groups[name][CHOSEN] = _measures(measures)
    return QuestionScores(
        n=len(fractions),
        in_favour=int(np.sum(fractions > 0.5)),
        split=int(np.sum(fractions == 0.5)),
        measures=_measures(outcomes[plan.main].measures),
        groups=groups,
        chosen=chosen,
        importances=_importances(plan, outcomes),
        threshold=threshold,
        voted=np.mean(np.sign(fractions - 0.5) + 1) / 2,
        fraction=prevalence,
        consistency=consistency,
    )


def _importances(plan: Comparisons, outcomes: Mapping[Variant, SplitScores]) -> dict[str, Spread]:
    """From the first method that has them, relative to the largest mean."""
    for variant in plan.groups["methods"].values():
        if (weights := outcomes[variant].importances).sum() > 0:
            totals = by_family(variant.columns, weights)
            largest = next(iter(totals.values())).mean()
            return {name: Spread.of(values / largest) for name, values in totals.items()}
    return {}


def score_tables(questions: Mapping[str, QuestionScores]) -> dict[str, Table]:
    performance, importances, boxes = [], [], []
    for name, one in questions.items():
        for key, group in one.groups.items():
            performance += [
                (name, key, label, *chain(*measures.values())) for label, measures in group.items()
            ]
        importances += [(name, column, weight.mean, weight.sd) for column, weight in one.importances.items()]
        for key, its in one.consistency.groups.items() if one.consistency else ():
            boxes += [(name, key, verdict, *box.values()) for verdict, box in its.statistic.items()]
    columns = [measure + suffix for measure in MEASURES for suffix in ("", "_sd", "_se")]
    return {
        "performance.ecsv": rows_table(performance, ("question", "comparison", "variant", *columns)),
        "importances.ecsv": rows_table(importances, ("question", "statistic", "importance", "sd")),
        "consistency.ecsv": rows_table(boxes, ("question", "group", "votes", "n", *QUANTILES)),
    }


def risk_curves(classifiers: Mapping[str, VoteClassifier], classes: Mapping[str, NDArray]) -> Table:
    rows = [
        (name, cut, risk)
        for name, one in classifiers.items()
        for cut, risk in zip(CUTS[::5], risk_curve(one.held_out_[:, 1], classes[name])[::5], strict=True)
    ]
    return rows_table(rows, ("question", "threshold", "risk"))


def reliability(classifiers: Mapping[str, VoteClassifier], classes: Mapping[str, NDArray]) -> Table:
    """In bins of held-out probability, how often the votes agreed. Of two classes, the second's is binned."""
    rows = []
    for name, one in classifiers.items():
        first = int(len(one.classes_) == 2)
        chances = one.probabilities(one.held_out_)[:, first:].ravel()
        agreed = np.eye(len(one.classes_))[classes[name]][:, first:].ravel()
        bins = np.digitize(chances, _BINS)
        for inside in (bins == i for i in np.unique(bins)):
            rows.append((name, chances[inside].mean(), agreed[inside].mean(), inside.sum()))
    return rows_table(rows, ("question", "probability", "share", "n"))
