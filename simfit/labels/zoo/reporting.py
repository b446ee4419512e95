"""The tables, the words and the report of `simfit classify` on a decision tree."""

from collections.abc import Iterator, Mapping
from itertools import islice

import numpy as np
from astropy.table import Table

from ...io.results import rows_table
from ...report import label_figures as figures
from ...report.page import Section
from ...samples.galaxies import Galaxies
from ..methods import METHODS
from ..reporting import galleries
from .protocol import SampleScores

type Tasks = Mapping[str, list[SampleScores]]

_FAMILIES = 4
_KEY = "task", "fractions", "agreement"


def _samples(tasks: Tasks) -> Iterator[tuple[tuple[str, str, float], SampleScores]]:
    return (((task, one.fractions, one.agreement), one) for task, samples in tasks.items() for one in samples)


def tables(tasks: Tasks) -> dict[str, Table]:
    sizes, accuracy, confusion, families = [], [], [], []
    for key, one in _samples(tasks):
        sizes += [
            (*key, answer, n, answer in one.classes and not one.too_few) for answer, n in one.counts.items()
        ]
        families += [(*key, *item) for item in one.families.items()]
        for method, its in one.accuracy.items():
            accuracy.append((*key, method, len(one.classes), one.per_class, *its))
            cells = np.ndenumerate(one.confusion[method])
            confusion += [(*key, method, one.classes[i], one.classes[j], n) for (i, j), n in cells]
    return {
        "samples.ecsv": rows_table(sizes, (*_KEY, "answer", "n", "used")),
        "accuracy.ecsv": rows_table(
            accuracy, (*_KEY, "method", "classes", "per_class", "accuracy", "sd", "se")
        ),
        "confusion.ecsv": rows_table(confusion, (*_KEY, "method", "voted", "predicted", "n")),
        "families.ecsv": rows_table(families, (*_KEY, "family", "share")),
    }


def _sizes(tasks: Tasks, titles: Mapping[str, str], printed: bool) -> Section:
    rows: dict[tuple[str, str], list[str]] = {}
    levels, rare = {}, dict[str, str]()
    for (task, kind, level), one in _samples(tasks):
        row = rows.setdefault((task, kind), [titles[task], kind, f"{len(one.classes)} of {len(one.counts)}"])
        row.append(
            f"{'too few' if one.too_few else format(one.per_class, ',')} ({sum(one.counts.values()):,})"
        )
        levels[level] = f"{level:g}"
        if len(one.classes) > 1 and (names := [name for name in one.counts if name not in one.classes]):
            rare.setdefault(task, f"{titles[task]}: {', '.join(names)}".replace("_", " "))
    return Section(
        "Sample sizes",
        "Galaxies per class after balancing, and in brackets the whole clean sample, at each agreement. "
        "The agreement holds along the whole path to a task."
        + f" Answers too rare to be classes: {'; '.join(rare.values())}."
        * bool(rare),
        rows=[["Task", "Fractions", "Classes", *levels.values()], *rows.values()],
        printed=printed,
    )


def sections(
    tasks: Tasks,
    titles: Mapping[str, str],
    methods: list[str],
    splits: int,
    tables: dict[str, Table],
    galaxies: Galaxies | None,
) -> list[Section]:
    shown = {key: one for key, one in _samples(tasks) if one.families}
    found = [_sizes(tasks, titles, printed=not shown)]
    if shown:
        rows = {task: [titles[task], "", "", *["too few galaxies"] * len(methods)] for task in tasks}
        families = []
        for (task, _, level), one in shown.items():
            rows[task][1:] = (
                f"{level:g}",
                f"{one.per_class:,}",
                *(its.text("se") for its in one.accuracy.values()),
            )
            best = (f"{name.replace('__', ', ')} ({share:.0%})" for name, share in one.families.items())
            families.append([titles[task], "; ".join(islice(best, _FAMILIES))])
        confusion = tables["confusion.ecsv"]
        chosen = [row[:3] in shown and row[3] == methods[0] for row in confusion.iterrows(*_KEY, "method")]
        found = [
            Section(
                "Accuracy",
                f"The mean over {splits} splits of balanced classes, 90% for training and 10% for testing, "
                "± its standard error. Splits share their galaxies, so another sample would differ by more.",
                [figures.accuracy_plot(tables["accuracy.ecsv"], titles)],
                [
                    ["Task", "Agreement", "Per class", *(METHODS[name].title for name in methods)],
                    *rows.values(),
                ],
                printed=True,
            ),
            *found,
            Section(
                "The most informative features",
                "Each family, and the plane that it is measured on, by its share of the highest Fisher scores.",
                rows=[["Task", "Families"], *families],
            ),
            Section(
                "Confusion matrices",
                f"{METHODS[methods[0]].title}, over all the splits. Rows sum to 1. confusion.ecsv has every sample's.",
                [figures.confusion_plot(confusion[chosen], titles)],
            ),
        ]
    if galaxies and "catalog.ecsv" in tables:
        text = (
            "It is trained on each task's commonest answer, for unbalanced galaxies that most voters took to that "
            "task. Its probabilities are calibrated on their held-out scores."
        )
        found += [
            Section("The saved model", text, [figures.reliability_plot(tables["reliability.ecsv"], titles)]),
            *galleries(tables, galaxies),
        ]
    return found
