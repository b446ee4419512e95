"""The tables, the words and the report of `simfit annotators`."""

from collections.abc import Iterator, Mapping

from astropy.table import Table

from ..io.results import rows_table
from ..report import label_figures as figures
from ..report.page import Page, Section
from .methods import METHODS
from .reporting import provenance
from .risks import Risks
from .schema import Annotation

_RANGES = ("median", "lo68", "hi68", "lo95", "hi95", "mean", "se")
_AGAINST = {"risk": "the same n annotators", "reference_risk": "all the recorded votes"}


def tables(questions: Mapping[str, Risks]) -> dict[str, Table]:
    risks, changes, budgets = [], [], []
    for name, one in questions.items():
        for key, against in _AGAINST.items():
            ranges = zip(one.counts, getattr(one, key), strict=True)
            risks += [(name, against, n, *map(its.get, _RANGES)) for n, its in ranges]
        changes += [(name, *one.change["counts"], fall) for fall in one.change["falls"]]
        for votes, _, ways in one.budgets:
            budgets += [(name, votes, *map(way.get, ("annotators", "galaxies", *_RANGES))) for way in ways]
    return {
        "risk.ecsv": rows_table(risks, ("question", "against", "annotators", *_RANGES)),
        "change.ecsv": rows_table(changes, ("question", "fewer", "more", "fall")),
        "budgets.ecsv": rows_table(budgets, ("question", "votes", "annotators", "galaxies", *_RANGES)),
    }


def _findings(name: str, one: Risks, tolerance: float) -> Iterator[str]:
    if min(its["mean"] for its in one.risk) > 1 - 2 * tolerance:
        yield f"{name}: the classifier is no better than chance, with any number of annotators."
        return
    own, training = (
        f"is still falling at n = {one.counts[-1]}"
        if n is None
        else f"falls by under {tolerance:g} beyond n = {n}"
        for n in (one.enough, one.enough_for_training)
    )
    yield f"{name}: against the n annotators' own votes, the risk {own}. Against all the votes, it {training}."
    for votes, best, ways in one.budgets:
        spent = f"{best['galaxies']:,} galaxies, {best['annotators']} each"
        limited = ", which is as thinly as this sample allows" * (best == ways[0] and best["annotators"] > 1)
        yield f"{name}: {votes:,} votes are best spent on {spent}{limited}."


def page(
    name: str,
    given: Annotation,
    questions: Mapping[str, Risks],
    tables: dict[str, Table],
    warnings: list[str],
) -> Page:
    asked, first = given.annotators, next(iter(questions.values()))
    cells = [
        ["{median:.3f} ({lo68:.3f} to {hi68:.3f})".format(**its) for its in one.risk]
        for one in questions.values()
    ]
    rows = [
        ["Annotators", *(f"Risk, {key} (68%)" for key in questions)],
        *zip(map(str, first.counts), *cells, strict=True),
    ]
    drawn = {
        "binomial": "Each new annotator is simulated, and votes in favour with the galaxy's vote fraction",
        "annotators": "The recorded annotators are taken in a random order",
    }[asked.draw]
    worse = "; ".join(f"{key}, {one.change['worse']:.0%}" for key, one in questions.items())
    sections = [
        Section(
            "Risk against the number of annotators",
            f"{drawn}, so a larger panel adds to a smaller one's votes. The {METHODS[asked.method].title.lower()} "
            f"trains on half of the {first.n:,} galaxies. Points are medians of "
            f"{asked.repeats:,} repeats, with their central 68% and 95%. The table and the left panel test it "
            "against the same panel's votes, as Freeman et al. (2013) did. The right panel tests it against all the "
            "recorded votes, and so shows only what a larger panel adds to the training.",
            [figures.annotators_plot(tables["risk.ecsv"])],
            rows,
            printed=True,
        ),
        Section(
            "The change between two counts",
            f"Positive values are gains. The share of repeats in which more annotators did worse: {worse}.",
            [figures.change_plot(tables["change.ecsv"])],
        ),
    ]
    if len(budgets := tables["budgets.ecsv"]):
        text = "Each way to spend a fixed number of votes on training, tested against all the recorded votes."
        sections.append(Section("More galaxies, or more annotators?", text, [figures.budget_plot(budgets)]))
    findings = [line for key, one in questions.items() for line in _findings(key, one, asked.tolerance)]
    return Page(f"Annotators: {name}", sections, provenance(given) + findings, warnings)
