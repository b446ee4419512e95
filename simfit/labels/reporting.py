"""The words and the report of `simfit classify`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from astropy.table import Table

from ..report import label_figures as figures
from ..report.page import Page, Section
from ..report.style import sheet
from .consistency import GROUPS
from .galaxies import Galaxies
from .methods import METHODS
from .model import leading
from .prevalence import in_words
from .products import comparisons
from .scores import MEASURES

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


def plus_minus(entry: Mapping[str, Any], error: str = "sd") -> str:
    if entry["mean"] is None:
        return "undefined"
    return f"{entry['mean']:.3f}" + ("" if entry[error] is None else f" ± {entry[error]:.3f}")


def provenance(summary: Mapping[str, Any]) -> list[str]:
    """What must be said before any result."""
    mock = "These are MOCK galaxies with SIMULATED votes: the results say nothing about real annotators."
    shuffled = "The votes were SHUFFLED, so no method should do better than chance."
    return [mock] * summary["simulated_votes"] + [shuffled] * summary.get("shuffled", False)


def headline(summary: Mapping[str, Any]) -> list[list[str]]:
    return [
        ["Question", "Galaxies", "In favour", *MEASURES.values()],
        *(
            [
                name,
                f"{one['n']:,}",
                f"{one['in_favour']:,}",
                *(plus_minus(one[measure]) for measure in MEASURES),
            ]
            for name, one in summary["questions"].items()
        ),
    ]


def notes(summary: Mapping[str, Any]) -> list[str]:
    return provenance(summary) + [
        in_words(name, one["fraction"]) for name, one in summary["questions"].items()
    ]


def page(name: str, summary: dict[str, Any], tables: dict[str, Table], galaxies: Galaxies) -> Page:
    questions, columns = summary["questions"], summary["columns"]
    performance = tables["performance.ecsv"]
    varied = [key for key, group in comparisons(next(iter(questions.values()))) if len(group) > 1]
    sections = [
        Section(
            "Performance",
            f"{METHODS[summary['method']].title} on {columns if isinstance(columns, str) else ', '.join(columns)}. "
            f"Each value is the mean over {summary['splits']:,} half splits, ± the scatter between them. "
            "Risk is the false-negative rate plus the false-positive rate: 0 is perfect, and guessing gives 1.",
            [figures.risk_plot(performance[np.isin(performance["comparison"], varied)], _TITLES)]
            if varied
            else [],
            headline(summary),
        ),
        *(_comparison(key, questions) for key in varied),
        _fractions(summary),
    ]
    if len(importances := tables["importances.ecsv"]):
        text = "Each statistic's weight in the fit, over the largest, with its scatter between splits."
        sections.append(Section("Importance", text, [figures.importance_plot(importances)]))
    sections.append(
        Section(
            "The saved model",
            "It is trained on all the galaxies. Its threshold is where the smoothed risk of held-out scores is "
            "least, and its probabilities are calibrated on the same scores.",
            [figures.threshold_plot(tables["risk_curves.ecsv"], tables["reliability.ecsv"])],
        )
    )
    sections += [_consistency(summary, tables["consistency.ecsv"]), *galleries(tables, galaxies)]
    return Page(f"Classification: {name}", sections, provenance(summary), summary["warnings"])


def _comparison(key: str, questions: Mapping[str, Any]) -> Section:
    swept = key not in ("sets", "methods")
    shown = ("sensitivity", "specificity", "risk", "ppv") if swept else tuple(MEASURES)
    rows = [["Question", "", *(MEASURES[measure] for measure in shown), *["Chosen"] * swept]]
    for name, question in questions.items():
        for label, entry in dict(comparisons(question))[key].items():
            chosen = [f"{entry['chosen']:.0%}" if "chosen" in entry else ""] * swept
            rows.append([name, label, *(plus_minus(entry[measure]) for measure in shown), *chosen])
    text = {
        "sets": "The first method on each set.",
        "methods": "Each method on the first set; from images, image and wndchrm take the feature bank.",
    }.get(
        key,
        "The best row flatters itself, since it is picked on the test halves. The last row is fair: "
        "in each split it takes the value with the least risk on the training half.",
    )
    return Section(_TITLES[key], text, rows=rows)


def _interval(found: Mapping[str, float] | None) -> list[str]:
    if not found:
        return ["too near chance", "", ""]
    return [f"{found['median']:.3f}", *(f"{found[f'lo{n}']:.3f} to {found[f'hi{n}']:.3f}" for n in (68, 95))]


def _fractions(summary: Mapping[str, Any]) -> Section:
    rows = [["Question", "Voted", "Flagged", "Corrected", "68% interval", "95% interval"]]
    for name, question in summary["questions"].items():
        one = question["fraction"]
        rows.append([name, f"{one['voted']:.3f}", f"{one['flagged']:.3f}", *_interval(one["corrected"])])
    if fit := summary["label_free_merger_fraction"]:
        rows.append(["mergers, by the label-free fit", "", "", *_interval(fit)])
    text = (
        "The share that the classifier flags, among galaxies with votes or without, is corrected by its "
        "sensitivity and specificity. That estimates the share that most annotators would vote for, "
        "so it keeps whatever they miss."
    )
    if (truth := summary["true_merger_fraction"]) is not None:
        text += f" The true share of mergers in these mocks is {truth:.3f}."
    return Section("Fractions", text, rows=rows)


def _consistency(summary: Mapping[str, Any], boxes: Table) -> Section:
    heading = "Are the labels consistent?"
    checks = {name: one["consistency"] for name, one in summary["questions"].items() if one["consistency"]}
    if not checks:
        return Section(
            heading,
            "Not checked. It needs columns of size and of signal-to-noise, named under 'consistency', "
            "and varied votes on ten galaxies or more in each group.",
        )
    statistic, size, signal = summary["consistency_columns"]
    rows = [["Question", *(f"Mean vote, {group}" for group in GROUPS), "Odds ratio (95%)", "p"]]
    for name, check in checks.items():
        odds = check["odds_ratio"]
        votes = (f"{group['mean_vote']:.3f} (n = {group['n']:,})" for group in check["groups"].values())
        ratio = f"{odds['value']:.2f} ({odds['lo95']:.2f} to {odds['hi95']:.2f})"
        rows.append([name, *votes, ratio, f"{check['p_value']:.2g}"])
    first = next(iter(checks.values()))
    return Section(
        heading,
        f"The groups are cut at {size} = {first['size_cut']:.3g} and {signal} = {first['signal_cut']:.3g}. "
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
        if not galaxies.pixels:
            return Section(heading, text, rows=[header, *rows])
        stamps = [galaxies.pixels.image(places[row[0]]) for row in rows]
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
