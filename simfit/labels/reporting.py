"""The words and the report of `simfit classify`."""

from collections.abc import Mapping

import numpy as np
from astropy.table import Table

from ..inference.posterior import Estimate
from ..learning.scores import MEASURES
from ..report import label_figures as figures
from ..report.page import Section
from ..report.style import sheet
from ..samples.galaxies import Galaxies
from .comparisons import Comparisons
from .consistency import GROUPS
from .methods import METHODS
from .model import leading
from .predictors import is_feature
from .products import QuestionScores
from .schema import Classification, Labelled

type Questions = Mapping[str, QuestionScores]

_TITLES = {
    "sets": "Sets of statistics",
    "methods": "Methods",
    "smoothing": "Smoothing scale (px)",
    "footprint": "Footprint",
    "eta": "Quantile footprint's \N{GREEK SMALL LETTER ETA}",
    "blend": "Quantile footprint's blend",
    "band": "Band",
}
_SHOWN = 8


def provenance(given: Labelled) -> list[str]:
    """What must be said before any result."""
    mock = "These are MOCK galaxies with SIMULATED votes: the results say nothing about real annotators."
    shuffled = "The votes were SHUFFLED, so no method should do better than chance."
    return [mock] * given.simulated + [shuffled] * (
        isinstance(given, Classification) and given.classify.shuffle
    )


def sections(
    plan: Comparisons,
    splits: int,
    questions: Questions,
    label_free: Estimate | None,
    tables: dict[str, Table],
    galaxies: Galaxies,
) -> list[Section]:
    columns, performance = plan.main.columns, tables["performance.ecsv"]
    varied = [key for key, group in next(iter(questions.values())).groups.items() if len(group) > 1]
    rows = [
        [name, f"{one.n:,}", f"{one.in_favour:,}", *(its.text() for its in one.measures.values())]
        for name, one in questions.items()
    ]
    found = [
        Section(
            "Performance",
            f"{METHODS[plan.main.method].title} on {'features' if is_feature(columns[0]) else ', '.join(columns)}. "
            f"Each value is the mean over {splits:,} half splits, ± the scatter between them. "
            "Risk is the false-negative rate plus the false-positive rate: 0 is perfect, and guessing gives 1.",
            [figures.risk_plot(performance[np.isin(performance["comparison"], varied)], _TITLES)]
            if varied
            else [],
            [["Question", "Galaxies", "In favour", *MEASURES.values()], *rows],
            printed=True,
        ),
        *(_comparison(key, questions) for key in varied),
        _fractions(questions, label_free, galaxies),
    ]
    if len(importances := tables["importances.ecsv"]):
        text = "Each statistic's weight in the fit, over the largest, with its scatter between splits."
        found.append(Section("Importance", text, [figures.importance_plot(importances)]))
    saved = Section(
        "The saved model",
        "It is trained on all the galaxies. Its threshold is where the smoothed risk of held-out scores is "
        "least, and its probabilities are calibrated on the same scores.",
        [figures.threshold_plot(tables["risk_curves.ecsv"], tables["reliability.ecsv"])],
    )
    return [
        *found,
        saved,
        _consistency(plan, questions, tables["consistency.ecsv"]),
        *galleries(tables, galaxies),
    ]


def _comparison(key: str, questions: Questions) -> Section:
    swept = key not in ("sets", "methods")
    shown = ("sensitivity", "specificity", "risk", "ppv") if swept else tuple(MEASURES)
    rows = [["Question", "", *(MEASURES[measure] for measure in shown), *["Chosen"] * swept]]
    for name, question in questions.items():
        chosen = {label: f"{share:.0%}" for label, share in question.chosen.get(key, {}).items()}
        for label, entry in question.groups[key].items():
            rows.append(
                [name, label, *(entry[measure].text() for measure in shown), *[chosen.get(label, "")] * swept]
            )
    text = {
        "sets": "The first method on each set.",
        "methods": "Each method on the first set; from images, image and wndchrm take the feature bank.",
    }.get(
        key,
        "The best row flatters itself, since it is picked on the test halves. The last row is fair: "
        "in each split it takes the value with the least risk on the training half.",
    )
    return Section(_TITLES[key], text, rows=rows)


def _fractions(questions: Questions, label_free: Estimate | None, galaxies: Galaxies) -> Section:
    rows = [["Question", "Voted", "Flagged", "Corrected", "68% interval", "95% interval"]]
    for name, one in questions.items():
        cells = one.fraction.corrected.cells() if one.fraction.corrected else ["too near chance", "", ""]
        rows.append([name, f"{one.voted:.3f}", f"{one.fraction.flagged:.3f}", *cells])
    if label_free:
        rows.append(["mergers, by the label-free fit", "", "", *label_free.cells()])
    text = (
        "The share that the classifier flags, among galaxies with votes or without, is corrected by its "
        "sensitivity and specificity. That estimates the share that most annotators would vote for, "
        "so it keeps whatever they miss."
    )
    if galaxies.mergers is not None:
        text += f" The true share of mergers in these mocks is {galaxies.mergers.mean():.3f}."
    return Section("Fractions", text, rows=rows)


def _consistency(plan: Comparisons, questions: Questions, boxes: Table) -> Section:
    heading = "Are the labels consistent?"
    checks = {name: one.consistency for name, one in questions.items() if one.consistency}
    if not checks:
        return Section(
            heading,
            "Not checked. It needs columns of size and of signal-to-noise, named under 'consistency', "
            "and varied votes on ten galaxies or more in each group.",
        )
    statistic, size, signal = plan.checked
    rows = [["Question", *(f"Mean vote, {group}" for group in GROUPS), "Odds ratio (95%)", "p"]]
    for name, check in checks.items():
        votes = (f"{group.mean_vote:.3f} (n = {group.n:,})" for group in check.groups.values())
        ratio = "{value:.2f} ({lo95:.2f} to {hi95:.2f})".format(**check.odds_ratio)
        rows.append([name, *votes, ratio, f"{check.p_value:.2g}"])
    first = next(iter(checks.values()))
    return Section(
        heading,
        f"The groups are cut at {size} = {first.size_cut:.3g} and {signal} = {first.signal_cut:.3g}. "
        f"The odds are those of a vote in favour for a small, faint galaxy over a large, bright one of equal "
        f"{statistic}. A ratio far from 1 means that the labels, or the statistic, mean different things in the "
        "two groups. Boxes hold the central 50% of the galaxies, and whiskers 95%.",
        [figures.consistency_plot(boxes, statistic)],
        rows,
    )


def galleries(tables: Mapping[str, Table], galaxies: Galaxies) -> list[Section]:
    """The least certain galaxies and the most novel: as stamps if there are images, else as lists."""
    catalog, certain = tables["catalog.ecsv"], tables["least_certain.ecsv"]
    places = {name: row for row, name in enumerate(galaxies.ids)}

    def section(heading: str, text: str, header: list[str], rows: list[list[str]]) -> Section:
        if not galaxies.stamps:
            return Section(heading, text, rows=[header, *rows])
        stamps = [galaxies.stamps[places[row[0]]].image for row in rows]
        return Section(
            heading, text, [sheet(stamps, ["\n".join([f"{row[0]}: {row[-1]}", *row[1:-1]]) for row in rows])]
        )

    doubts = [
        [row["id"], name, f"{row['certainty']:.2f}"]
        for name in dict.fromkeys(certain["question"])
        for row in certain[certain["question"] == name][:_SHOWN]
    ]
    novel = [
        [row["id"], f"{row['novelty']:.2f}"] for row in catalog[leading(-catalog["novelty"], 2 * _SHOWN)]
    ]
    return [
        section(
            "Least certain",
            "The galaxies most worth a person's look, with the probability of their likeliest class. "
            "least_certain.ecsv lists more.",
            ["Id", "Question", "Certainty"],
            doubts,
        ),
        section(
            "Most novel",
            "The galaxies farthest from their nearest neighbours in the measured values, where 1 is typical. "
            "No votes are used.",
            ["Id", "Novelty"],
            novel,
        ),
    ]
