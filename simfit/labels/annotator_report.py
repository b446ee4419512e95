"""The tables, the words and the report of `simfit annotators`."""

from collections.abc import Mapping
from typing import Any

from astropy.table import Table

from ..report import label_figures as figures
from ..report.page import Page, Section
from .methods import METHODS
from .products import rows_table
from .reporting import provenance

_RANGES = ("median", "lo68", "hi68", "lo95", "hi95", "mean", "se")
_AGAINST = {"risk": "the same n annotators", "reference_risk": "all the recorded votes"}


def tables(questions: Mapping[str, Any]) -> dict[str, Table]:
    risks, changes, budgets = [], [], []
    for name, one in questions.items():
        for key, against in _AGAINST.items():
            risks += [
                (name, against, n, *map(its.get, _RANGES))
                for n, its in zip(one["counts"], one[key], strict=True)
            ]
        changes += [(name, *one["change"]["counts"], fall) for fall in one["change"]["falls"]]
        budgets += [
            (name, budget["votes"], way["annotators"], way["galaxies"], *map(way.get, _RANGES))
            for budget in one["budgets"]
            for way in budget["ways"]
        ]
    return {
        "risk.ecsv": rows_table(risks, ("question", "against", "annotators", *_RANGES)),
        "change.ecsv": rows_table(changes, ("question", "fewer", "more", "fall")),
        "budgets.ecsv": rows_table(budgets, ("question", "votes", "annotators", "galaxies", *_RANGES)),
    }


def headline(summary: Mapping[str, Any]) -> list[list[str]]:
    questions = summary["questions"]
    cells = [
        [f"{its['median']:.3f} ({its['lo68']:.3f} to {its['hi68']:.3f})" for its in one["risk"]]
        for one in questions.values()
    ]
    return [
        ["Annotators", *(f"Risk, {name} (68%)" for name in questions)],
        *map(list, zip(map(str, next(iter(questions.values()))["counts"]), *cells, strict=True)),
    ]


def _enough(name: str, one: Mapping[str, Any], tolerance: float) -> str:
    if min(its["mean"] for its in one["risk"]) > 1 - 2 * tolerance:
        return f"{name}: the classifier is no better than chance, with any number of annotators."
    own, training = (
        f"is still falling at n = {one['counts'][-1]}"
        if n is None
        else f"falls by under {tolerance:g} beyond n = {n}"
        for n in (one["enough"], one["enough_for_training"])
    )
    return (
        f"{name}: against the n annotators' own votes, the risk {own}. Against all the votes, it {training}."
    )


def _findings(summary: Mapping[str, Any]) -> list[str]:
    enough = (_enough(name, one, summary["tolerance"]) for name, one in summary["questions"].items())
    return [*provenance(summary), *enough]


def _advice(summary: Mapping[str, Any]) -> list[str]:
    lines = []
    for name, one in summary["questions"].items():
        for budget in one["budgets"]:
            best = budget["best"]
            limited = best == budget["ways"][0] and best["annotators"] > 1
            lines.append(
                f"{name}: {budget['votes']:,} votes are best spent on {best['galaxies']:,} galaxies, "
                f"{best['annotators']} each{', which is as thinly as this sample allows' * limited}."
            )
    return lines


def notes(summary: Mapping[str, Any]) -> list[str]:
    return _findings(summary) + _advice(summary)


def page(name: str, summary: dict[str, Any], tables: dict[str, Table]) -> Page:
    questions = summary["questions"]
    drawn = {
        "binomial": "Each new annotator is simulated, and votes in favour with the galaxy's vote fraction",
        "annotators": "The recorded annotators are taken in a random order",
    }[summary["draw"]]
    worse = "; ".join(f"{key}, {one['change']['worse']:.0%}" for key, one in questions.items())
    sections = [
        Section(
            "Risk against the number of annotators",
            f"{drawn}, so a larger panel adds to a smaller one's votes. The {METHODS[summary['method']].title.lower()} "
            f"trains on half of the {next(iter(questions.values()))['n']:,} galaxies. Points are medians of "
            f"{summary['repeats']:,} repeats, with their central 68% and 95%. The table and the left panel test it "
            "against the same panel's votes, as Freeman et al. (2013) did. The right panel tests it against all the "
            "recorded votes, and so shows only what a larger panel adds to the training.",
            [figures.annotators_plot(tables["risk.ecsv"])],
            headline(summary),
        ),
        Section(
            "The change between two counts",
            f"Positive values are gains. The share of repeats in which more annotators did worse: {worse}.",
            [figures.change_plot(tables["change.ecsv"])],
        ),
    ]
    if len(budgets := tables["budgets.ecsv"]):
        text = "Each way to spend a fixed number of votes on training, tested against all the recorded votes."
        sections.append(
            Section(
                "More galaxies, or more annotators?",
                text,
                [figures.budget_plot(budgets)],
                [["Best choices"], *([line] for line in _advice(summary))],
            )
        )
    return Page(f"Annotators: {name}", sections, _findings(summary), summary["warnings"])
