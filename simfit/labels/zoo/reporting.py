"""The tables, the words and the report of `simfit classify` on a decision tree."""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from ...report import label_figures as figures
from ...report.page import Page, Section
from ..galaxies import Galaxies
from ..methods import METHODS
from ..products import rows_table
from ..reporting import galleries, plus_minus, provenance

_FAMILIES = 4
_TOO_FEW = "too few galaxies"


def _samples(tasks: Mapping[str, Any]) -> Iterator[tuple[tuple[str, str, float], dict[str, Any]]]:
    for name, task in tasks.items():
        for sample in task["samples"]:
            yield (name, sample["fractions"], sample["agreement"]), sample


def tables(tasks: Mapping[str, Any]) -> dict[str, Table]:
    sizes, accuracy, confusion, families = [], [], [], []
    for key, sample in _samples(tasks):
        classes = sample["classes"]
        sizes += [
            (*key, answer, n, answer in classes and not sample["too_few"])
            for answer, n in sample["counts"].items()
        ]
        families += [(*key, *item) for item in sample.get("families", {}).items()]
        for method, its in sample.get("accuracy", {}).items():
            accuracy.append((*key, method, len(classes), sample["per_class"], *its.values()))
            cells = np.ndenumerate(sample["confusion"][method])
            confusion += [(*key, method, classes[i], classes[j], n) for (i, j), n in cells]
    first = "task", "fractions", "agreement"
    return {
        "samples.ecsv": rows_table(sizes, (*first, "answer", "n", "used")),
        "accuracy.ecsv": rows_table(
            accuracy, (*first, "method", "classes", "per_class", "accuracy", "sd", "se")
        ),
        "confusion.ecsv": rows_table(confusion, (*first, "method", "voted", "predicted", "n")),
        "families.ecsv": rows_table(families, (*first, "family", "share")),
    }


def _titles(summary: Mapping[str, Any]) -> dict[str, str]:
    return {name: f"{task['number']}. {task['asks']}" for name, task in summary["tasks"].items()}


def _shown(summary: Mapping[str, Any]) -> dict[str, tuple[tuple, dict[str, Any]]]:
    """Each task's sample that stands for it, if it has one that was scored."""
    return {key[0]: (key, sample) for key, sample in _samples(summary["tasks"]) if "families" in sample}


def _sizes(summary: Mapping[str, Any]) -> list[list[str]]:
    rows: dict[tuple[str, str], list[str]] = {}
    titles, levels = _titles(summary), {}
    for (task, kind, level), sample in _samples(summary["tasks"]):
        row = rows.setdefault(
            (task, kind), [titles[task], kind, f"{len(sample['classes'])} of {len(sample['counts'])}"]
        )
        size = "too few" if sample["too_few"] else f"{sample['per_class']:,}"
        row.append(f"{size} ({sum(sample['counts'].values()):,})")
        levels[level] = f"{level:g}"
    return [["Task", "Fractions", "Classes", *levels.values()], *rows.values()]


def headline(summary: Mapping[str, Any]) -> list[list[str]]:
    if not (methods := summary["methods"]):
        return _sizes(summary)
    rows, shown = (
        [["Task", "Agreement", "Per class", *(METHODS[name].title for name in methods)]],
        _shown(summary),
    )
    for task, title in _titles(summary).items():
        if task in shown:
            sample = shown[task][1]
            cells = (plus_minus(sample["accuracy"][name], "se") for name in methods)
            rows.append([title, f"{sample['agreement']:g}", f"{sample['per_class']:,}", *cells])
        else:
            rows.append([title, "", "", *[_TOO_FEW] * len(methods)])
    return rows


def notes(summary: Mapping[str, Any]) -> list[str]:
    counted = "No images were given, so the clean samples are only counted."
    return provenance(summary) + [counted] * (not summary["methods"])


def _left_out(summary: Mapping[str, Any]) -> str:
    titles, rare = _titles(summary), dict[str, str]()
    for (task, _, _), sample in _samples(summary["tasks"]):
        if len(sample["classes"]) > 1 and (
            names := [name for name in sample["counts"] if name not in sample["classes"]]
        ):
            rare.setdefault(task, f"{titles[task]}: {', '.join(names)}")
    return f" Answers too rare to be classes: {'; '.join(rare.values())}.".replace("_", " ") * bool(rare)


def page(name: str, summary: dict[str, Any], tables: dict[str, Table], galaxies: Galaxies | None) -> Page:
    titles, shown = _titles(summary), _shown(summary)
    sections = [
        Section(
            "Sample sizes",
            "Galaxies per class after balancing, and in brackets the whole clean sample, at each agreement. "
            f"The agreement holds along the whole path to a task.{_left_out(summary)}",
            rows=_sizes(summary),
        )
    ]
    if shown:
        confusion, method = tables["confusion.ecsv"], summary["methods"][0]
        keys = {(*key, method) for key, _ in shown.values()}
        chosen = [
            tuple(row) in keys for row in confusion.iterrows("task", "fractions", "agreement", "method")
        ]
        families = [
            [
                titles[task],
                "; ".join(
                    f"{family.replace('__', ', ')} ({share:.0%})"
                    for family, share in list(sample["families"].items())[:_FAMILIES]
                ),
            ]
            for task, (_, sample) in shown.items()
        ]
        sections = [
            Section(
                "Accuracy",
                f"The mean over {summary['splits']} splits of balanced classes, 90% for training and 10% for testing, "
                "± its standard error. Splits share their galaxies, so another sample would differ by more.",
                [figures.accuracy_plot(tables["accuracy.ecsv"], titles)],
                headline(summary),
            ),
            *sections,
            Section(
                "The most informative features",
                "Each family, and the plane that it is measured on, by its share of the highest Fisher scores.",
                rows=[["Task", "Families"], *families],
            ),
            Section(
                "Confusion matrices",
                f"{METHODS[method].title}, over all the splits. Rows sum to 1. confusion.ecsv has every sample's.",
                [figures.confusion_plot(confusion[chosen], titles)],
            ),
        ]
    if galaxies and "catalog.ecsv" in tables:
        text = (
            "It is trained on each task's commonest answer, for unbalanced galaxies that most voters took to that "
            "task. Its probabilities are calibrated on their held-out scores."
        )
        sections += [
            Section("The saved model", text, [figures.reliability_plot(tables["reliability.ecsv"], titles)]),
            *galleries(tables, galaxies),
        ]
    return Page(f"Decision tree: {name}", sections, notes(summary), summary["warnings"])
