"""What `simfit classify` found, as the parts of its summary and as the tables behind its figures."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from .classifier import VoteClassifier
from .comparisons import Comparisons, Variant
from .consistency import QUANTILES
from .galaxies import is_feature
from .scores import CUTS, MEASURES, risk_curve, spread
from .splits import SplitScores, chosen_on_training

LISTED = 100
CHOSEN = "chosen in training"
_BINS = np.array([0.05, 0.15, 0.3, 0.5, 0.7, 0.85, 0.95])


def rows_table(rows: Sequence[Sequence[Any]], names: Sequence[str]) -> Table:
    """A table that keeps its columns even without rows. None becomes NaN."""
    return Table(
        rows=[[np.nan if cell is None else cell for cell in row] for row in rows] or None, names=names
    )


def by_family(names: Sequence[str], weights: NDArray) -> dict[str, NDArray]:
    """Weights, shape (splits, columns), with those of features summed over each family on each plane."""
    totals: dict[str, Any] = defaultdict(float)
    for name, column in zip(names, weights.T, strict=True):
        totals[name.rpartition("__")[0] if is_feature(name) else name] += column
    return dict(sorted(totals.items(), key=lambda item: -item[1].mean()))


def _measures(values: NDArray) -> dict[str, Any]:
    return {name: spread(column) for name, column in zip(MEASURES, values.T, strict=True)}


def performance(plan: Comparisons, outcomes: Mapping[Variant, SplitScores]) -> dict[str, Any]:
    """One question's measures: for the main variant, for each comparison, and the importances."""
    groups = {
        name: {label: _measures(outcomes[variant].measures) for label, variant in group.items()}
        for name, group in plan.groups.items()
    }
    found = {
        **_measures(outcomes[plan.main].measures),
        "sets": groups.pop("sets"),
        "methods": groups.pop("methods"),
    }
    for name, group in groups.items():
        chosen, measures = chosen_on_training([outcomes[variant] for variant in plan.groups[name].values()])
        for place, entry in enumerate(group.values()):
            entry["chosen"] = float(np.mean(chosen == place))
        group[CHOSEN] = _measures(measures)
    return {**found, "sweeps": groups, "importances": _importances(plan, outcomes)}


def _importances(plan: Comparisons, outcomes: Mapping[Variant, SplitScores]) -> dict[str, Any]:
    """From the first method that has them, relative to the largest mean."""
    for variant in plan.groups["methods"].values():
        if (weights := outcomes[variant].importances).sum() > 0:
            totals = by_family(variant.columns, weights)
            largest = next(iter(totals.values())).mean()
            return {name: spread(values / largest) for name, values in totals.items()}
    return {}


def comparisons(question: dict[str, Any]) -> Iterator[tuple[str, dict[str, Any]]]:
    yield from {"sets": question["sets"], "methods": question["methods"], **question["sweeps"]}.items()


def performance_table(questions: dict[str, Any]) -> Table:
    parts = {"mean": "", "sd": "_sd", "se": "_se"}
    rows = [
        (name, comparison, label, *(entry[measure][part] for measure in MEASURES for part in parts))
        for name, question in questions.items()
        for comparison, group in comparisons(question)
        for label, entry in group.items()
    ]
    columns = [measure + suffix for measure in MEASURES for suffix in parts.values()]
    return rows_table(rows, ("question", "comparison", "variant", *columns))


def importance_table(questions: dict[str, Any]) -> Table:
    rows = [
        (name, column, entry["mean"], entry["sd"])
        for name, question in questions.items()
        for column, entry in question["importances"].items()
    ]
    return rows_table(rows, ("question", "statistic", "importance", "sd"))


def consistency_table(questions: dict[str, Any]) -> Table:
    rows = [
        (name, group, verdict, *box.values())
        for name, question in questions.items()
        if question["consistency"]
        for group, entry in question["consistency"]["groups"].items()
        for verdict, box in entry["statistic"].items()
    ]
    return rows_table(rows, ("question", "group", "votes", "n", *QUANTILES))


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
