"""`simfit classify`: from an experiment file to scores, a report and a saved model."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..config.settings import Source, load, title
from ..errors import InputError
from ..io.files import read_summary
from ..io.results import Results
from ..parallel import Workers
from . import products, reporting
from .comparisons import Comparisons
from .consistency import check_labels
from .galaxies import Predictors, is_feature
from .model import FILE, TrainedModel, least_certain
from .prevalence import corrected_fraction
from .sample import Voted, open_voted
from .schema import Classification
from .scores import majority
from .splits import Trial, run_trials
from .training import fit_classifier
from .zoo.workflow import classify_zoo

_TABLES = (
    *("catalog", "performance", "importances", "risk_curves", "reliability", "consistency", "least_certain"),
    *("unmatched", "samples", "accuracy", "confusion", "families"),
)
_FILES = (FILE, *(f"{name}.ecsv" for name in _TABLES))


def classify(
    experiment: Source,
    output: str | PathLike | None = None,
    *,
    shuffle: bool = False,
    workers: Workers = None,
    overwrite: bool = False,
) -> tuple[Path, dict[str, Any]]:
    """Run an experiment, as ``simfit classify`` does. Returns the folder that it wrote, and the summary."""
    given = load(experiment, Classification)
    if shuffle:
        given = given.model_copy(update={"classify": given.classify.model_copy(update={"shuffle": True})})
    results = Results.claim(
        Path(output) if output else None, title(experiment), "classify", given, overwrite, _FILES
    )
    with threadpool_limits(1):
        return (classify_zoo if given.zoo else _classify_votes)(given, title(experiment), results, workers)


def _classify_votes(
    given: Classification, name: str, results: Results, workers: Workers
) -> tuple[Path, dict[str, Any]]:
    label_free, voted = _label_free(given.classify.label_free), open_voted(given, workers)
    plan = Comparisons.plan(given, voted)
    values, statistics = plan.measure(given, voted.galaxies, workers)
    main = values[plan.main]
    # Every variant is scored on the same galaxies, so those that a band lacks are left out of all.
    usable = np.all([one.usable for variant, one in values.items() if variant.band or one is main], axis=0)
    rows, warnings = voted.scorable(usable)
    rng = np.random.default_rng(given.seed)
    if given.classify.shuffle:
        voted = _shuffled(voted, rows, rng)
    fractions = {question: voted.questions[question].fractions[its] for question, its in rows.items()}
    trials = {
        (question, variant): Trial(
            method=variant.method,
            x=one.values[rows[question]],
            fractions=fractions[question],
            seed=given.seed,
            shuffle=given.classify.shuffle,
        )
        for question in rows
        for variant, one in values.items()
    }
    splits = given.classify.splits or 100
    outcomes = dict(zip(trials, run_trials(list(trials.values()), splits, workers), strict=True))
    classes = {question: majority(its, rng) for question, its in fractions.items()}
    classifiers = {
        question: fit_classifier(
            plan.main.method, main.values[rows[question]], classes[question], its, given.seed
        )
        for question, its in fractions.items()
    }
    model = TrainedModel.of(main, classifiers, given.simulated)
    scores, checked = model.scores(main, rows), Predictors.of(statistics, plan.checked).values
    questions = {}
    for question, classifier in classifiers.items():
        its = fractions[question]
        fraction = corrected_fraction(classifier.calls(scores[question][main.usable]), classifier.confusion_)
        questions[question] = {
            "n": len(its),
            "in_favour": int(np.sum(its > 0.5)),
            "split": int(np.sum(its == 0.5)),
            **products.performance(plan, {variant: outcomes[question, variant] for variant in values}),
            "threshold": classifier.threshold_,
            "fraction": {"voted": float(np.mean(np.sign(its - 0.5) + 1) / 2), **fraction},
            "consistency": check_labels(checked[rows[question]], its, given.consistency)
            if plan.checked
            else None,
        }
    summary = {
        "simulated_votes": given.simulated,
        "shuffled": given.classify.shuffle,
        "n_galaxies": len(usable),
        **voted.match.summary(),
        "splits": splits,
        "method": plan.main.method,
        "columns": "features" if is_feature(main.names[0]) else list(main.names),
        "consistency_columns": list(plan.checked),
        "questions": questions,
        "merger_fraction": questions["merger"]["fraction"]["corrected"] if "merger" in questions else None,
        "label_free_merger_fraction": label_free,
        "true_merger_fraction": None if voted.mergers is None else float(voted.mergers.mean()),
        "warnings": voted.warnings + warnings,
    }
    catalog = _catalogue(model.table(voted.galaxies.ids, main, scores), voted, statistics, main)
    tables = {
        "catalog.ecsv": catalog,
        "performance.ecsv": products.performance_table(questions),
        "importances.ecsv": products.importance_table(questions),
        "risk_curves.ecsv": products.risk_curves(classifiers, classes),
        "reliability.ecsv": products.reliability(classifiers, classes),
        "consistency.ecsv": products.consistency_table(questions),
        "least_certain.ecsv": least_certain(catalog, list(classifiers), products.LISTED),
        "unmatched.ecsv": voted.match.table(),
    }
    summary = results.write(summary, tables, reporting.page(name, summary, tables, voted.galaxies))
    model.save(results.folder, overwrite=True)
    return results.folder, summary


def _label_free(path: Path | None) -> dict[str, float] | None:
    if path is None:
        return None
    try:
        found = read_summary(path)["merger_fraction"]
        return {key: float(found[key]) for key in ("median", "lo68", "hi68", "lo95", "hi95")}
    except InputError:
        raise
    except (OSError, ValueError, KeyError, TypeError, AttributeError) as error:
        raise InputError(f"classify.label_free: {path} is not the summary.json of simfit abc") from error


def _shuffled(voted: Voted, rows: dict[str, NDArray], rng: np.random.Generator) -> Voted:
    questions = dict(voted.questions)
    for name, its in rows.items():
        order = np.arange(len(voted.galaxies.ids))
        order[its] = rng.permutation(its)
        questions[name] = questions[name].take(order)
    return replace(voted, questions=questions)


def _catalogue(table: Table, voted: Voted, statistics: Table, main: Predictors) -> Table:
    """The predictions with the votes and the statistics, so that it can serve as another experiment's table."""
    for name, tally in voted.questions.items():
        table[f"{name}_votes"] = Column(tally.fractions, description="Share of the votes in favour")
    if voted.mergers is not None:
        table["true_merger"] = Column(voted.mergers, description="Whether the mock is a merger")
    if voted.galaxies.pixels:
        table.add_columns(list(statistics.itercols()), rename_duplicate=True)
        table.meta |= statistics.meta
    elif not is_feature(main.names[0]):
        table.add_columns(list(main.values.T), names=main.names, rename_duplicate=True)
        table.meta |= main.settings
    return table
