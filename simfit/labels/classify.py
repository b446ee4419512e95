"""`simfit classify`: from an experiment file to scores, a report and a saved model."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from astropy.table import Column, Table
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..config.settings import Source, load, title
from ..errors import InputError
from ..inference.posterior import Estimate
from ..io.files import read_summary
from ..io.results import Folder, Outcome, Results
from ..learning.prevalence import corrected_fraction
from ..learning.scores import majority
from ..parallel import Workers
from ..report.page import Page
from . import products, reporting
from .comparisons import Comparisons
from .consistency import check_labels
from .model import FILE, TrainedModel, least_certain
from .predictors import Predictors, is_feature
from .schema import Classification
from .splits import Trial, run_trials
from .training import fit_classifier
from .voted import Voted, open_voted
from .zoo.workflow import classify_zoo

_TABLES = (
    *("catalog", "performance", "importances", "risk_curves", "reliability", "consistency", "least_certain"),
    *("unmatched", "samples", "accuracy", "confusion", "families"),
)
_FILES = (FILE, *(f"{name}.ecsv" for name in _TABLES))


def classify(
    experiment: Source,
    output: Folder = None,
    *,
    shuffle: bool = False,
    workers: Workers = None,
    overwrite: bool = False,
) -> Outcome:
    """Run an experiment, as ``simfit classify`` does."""
    given = load(experiment, Classification)
    if shuffle:
        given = given.model_copy(update={"classify": given.classify.model_copy(update={"shuffle": True})})
    results = Results.claim(output, title(experiment), "classify", given, overwrite, _FILES)
    with threadpool_limits(1):
        return (classify_zoo if given.zoo else _classify_votes)(given, title(experiment), results, workers)


def _classify_votes(given: Classification, name: str, results: Results, workers: Workers) -> Outcome:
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
        consistent = check_labels(checked[rows[question]], its, given.consistency) if plan.checked else None
        scored = {variant: outcomes[question, variant] for variant in values}
        questions[question] = products.score_question(
            plan, scored, its, classifier.threshold_, fraction, consistent
        )
    mergers = voted.galaxies.mergers
    summary = {
        "simulated_votes": given.simulated,
        "shuffled": given.classify.shuffle,
        "n_galaxies": len(usable),
        **voted.match.summary(),
        "splits": splits,
        "method": plan.main.method,
        "columns": "features" if is_feature(main.names[0]) else list(main.names),
        "consistency_columns": list(plan.checked),
        "questions": {question: one.summary() for question, one in questions.items()},
        "merger_fraction": questions["merger"].fraction.corrected if "merger" in questions else None,
        "label_free_merger_fraction": label_free,
        "true_merger_fraction": None if mergers is None else mergers.mean(),
    }
    catalog = _catalogue(model.table(voted.galaxies.ids, main, scores), voted, statistics, main)
    tables = {
        "catalog.ecsv": catalog,
        **products.score_tables(questions),
        "risk_curves.ecsv": products.risk_curves(classifiers, classes),
        "reliability.ecsv": products.reliability(classifiers, classes),
        "least_certain.ecsv": least_certain(catalog, list(classifiers), products.LISTED),
        "unmatched.ecsv": voted.match.table(),
    }
    sections = reporting.sections(plan, splits, questions, label_free, tables, voted.galaxies)
    notes = reporting.provenance(given) + [one.fraction.in_words(key) for key, one in questions.items()]
    outcome = results.write(
        summary, tables, Page(f"Classification: {name}", sections, notes, voted.warnings + warnings)
    )
    model.save(results.folder, overwrite=True)
    return outcome


def _label_free(path: Path | None) -> Estimate | None:
    if path is None:
        return None
    try:
        return Estimate.read(read_summary(path)["merger_fraction"])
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
    if voted.galaxies.mergers is not None:
        table["true_merger"] = Column(voted.galaxies.mergers, description="Whether the mock is a merger")
    if voted.galaxies.stamps:
        table.add_columns(list(statistics.itercols()), rename_duplicate=True)
        table.meta |= statistics.meta
    elif not is_feature(main.names[0]):
        table.add_columns(list(main.values.T), names=main.names, rename_duplicate=True)
        table.meta |= main.settings
    return table
