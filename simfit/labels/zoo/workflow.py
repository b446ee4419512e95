"""`simfit classify` on answers to a decision tree."""

import numpy as np

from ...errors import InputError
from ...io.results import Outcome, Results
from ...parallel import Workers
from ...report.page import Page
from ...samples.galaxies import Galaxies
from ...survey.naming import matching_files
from ..galaxies import from_settings
from ..matching import Match
from ..predictors import resolve
from ..reporting import provenance
from ..schema import Classification, Zoo
from ..simulated import mock_galaxies, simulate_answers
from ..voted import join_rows
from . import reporting
from .answers import WHERE, Answers, read_answers, vote_columns
from .protocol import SampleScores, clean_samples
from .study import TaskStudy
from .tree import Tree


def classify_zoo(given: Classification, name: str, results: Results, workers: Workers) -> Outcome:
    """Without galaxies to look at, only the clean samples are counted."""
    assert given.zoo is not None
    zoo, tree = given.zoo, Tree.load(given.zoo.tree)
    wanted = tree.choose(zoo.tasks)
    galaxies, answers, joined = _open(given, zoo, tree, workers)
    tasks = _answered(tree, answers, wanted)
    samples = clean_samples(tree, answers, tasks, zoo)
    methods = given.classify.methods or ("image", "wndchrm")
    names = next(iter(given.classify.sets.values()), ())
    reserved = vote_columns(galaxies.table, tree) if galaxies and galaxies.table is not None else []
    columns = (
        {one: resolve(galaxies, names, "classify.sets", reserved, one) for one in methods} if galaxies else {}
    )
    splits = given.classify.splits or 40
    warnings, tables, model = list(answers.warnings), {}, None
    scored = [SampleScores.unscored(one, tree, zoo) for one in samples]
    if joined:
        warnings += joined.warnings()
        tables["unmatched.ecsv"] = joined.table()
    if galaxies and any(sample.smallest >= zoo.fewest for sample in samples):
        study = TaskStudy(given, tree, answers, samples, galaxies, columns, workers)
        galaxies = study.galaxies
        warnings += [f"{study.lost:,} galaxies could not be measured, and are left out."] * bool(study.lost)
        scored, (model, more) = study.score(splits), study.train()
        tables |= more
    by_task = {
        task: [its for one, its in zip(samples, scored, strict=True) if one.task == task] for task in tasks
    }
    summary = {
        "simulated_votes": given.simulated,
        "shuffled": given.classify.shuffle,
        "n_galaxies": len(answers.ids),
        **(joined.summary() if joined else {}),
        "splits": splits,
        "methods": list(columns),
        "tasks": {
            task: {
                "number": tree.number(task),
                "asks": tree.tasks[task].asks or task,
                "samples": [
                    {key: value for key, value in one._asdict().items() if value != {}} for one in its
                ],
            }
            for task, its in by_task.items()
        },
    }
    tables |= reporting.tables(by_task)
    titles = {task: f"{tree.number(task)}. {tree.tasks[task].asks or task}" for task in tasks}
    sections = reporting.sections(by_task, titles, list(columns), splits, tables, galaxies)
    notes = provenance(given) + ["No images were given, so the clean samples are only counted."] * (
        not columns
    )
    outcome = results.write(summary, tables, Page(f"Decision tree: {name}", sections, notes, warnings))
    if model:
        model.save(results.folder, overwrite=True)
    return outcome


def _open(
    given: Classification, zoo: Zoo, tree: Tree, workers: Workers
) -> tuple[Galaxies | None, Answers, Match | None]:
    """The galaxies that have both answers and an image or a row, with those answers."""
    if given.simulated:
        galaxies, tasks = mock_galaxies(given, workers), list(tree.tasks)
        fractions = {tasks[number - 1]: its for number, its in simulate_answers(galaxies, given).items()}
        return galaxies, Answers(galaxies.ids, {"simulated": fractions}), Match.in_order(len(galaxies))
    images = given.observed.images if given.observed else None
    for key, path in {
        "zoo.catalog": zoo.catalog,
        "zoo.mapping": zoo.mapping,
        "observed.images": images,
    }.items():
        if path and not path.is_file() and not matching_files(path):
            raise InputError(f"{key}: nothing is at {path}. {WHERE}")
    answers = read_answers(zoo, tree)
    if not given.observed:
        return None, answers, None
    galaxies = from_settings(given.observed)
    joined = join_rows(galaxies, answers.ids, len(answers.ids), str(zoo.catalog))
    both = np.flatnonzero(joined.rows >= 0)
    return galaxies.take(both), answers.take(joined.rows[both]), joined


def _answered(tree: Tree, answers: Answers, wanted: list[str]) -> list[str]:
    """The tasks that were asked for; by default all that have fractions, as do those on the way to them."""
    tasks = []
    for task in wanted or tree.tasks:
        try:
            for fractions in answers.kinds.values():
                tree.reached(task, fractions, 0.5)
            tasks.append(task)
        except KeyError as error:
            if wanted:
                raise InputError(
                    f"zoo.tasks: {task} needs votes on {error.args[0]}, and there are none"
                ) from None
    if not tasks:
        raise InputError(f"zoo.catalog: it has no votes on the first task, {next(iter(tree.tasks))}")
    return tasks
