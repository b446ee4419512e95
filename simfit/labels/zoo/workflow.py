"""`simfit classify` on answers to a decision tree."""

from pathlib import Path
from typing import Any

import numpy as np

from ...errors import InputError
from ...io.results import Results
from ...parallel import Workers
from ...survey.naming import matching_files
from ..galaxies import Galaxies
from ..matching import Match
from ..sample import join_rows
from ..schema import Classification, Zoo
from ..simulated import mock_galaxies, simulate_answers
from . import reporting
from .answers import WHERE, Answers, read_answers, vote_columns
from .protocol import CleanSample, clean_samples
from .study import TaskStudy
from .tree import Tree


def classify_zoo(
    given: Classification, name: str, results: Results, workers: Workers
) -> tuple[Path, dict[str, Any]]:
    """Without galaxies to look at, only the clean samples are counted."""
    assert given.zoo is not None
    zoo, tree = given.zoo, Tree.load(given.zoo.tree)
    wanted = tree.choose(zoo.tasks)
    galaxies, answers, joined = _open(given, zoo, tree, workers)
    tasks = _answered(tree, answers, wanted)
    samples, methods = (
        clean_samples(tree, answers, tasks, zoo),
        given.classify.methods or ("image", "wndchrm"),
    )
    names = next(iter(given.classify.sets.values()), ())
    reserved = vote_columns(galaxies.table, tree) if galaxies and galaxies.table is not None else []
    columns = (
        {one: galaxies.columns_for(one, names, "classify.sets", reserved) for one in methods}
        if galaxies
        else {}
    )
    splits = given.classify.splits or 40
    warnings, tables, model = list(answers.warnings), {}, None
    scored: dict[int, dict[str, Any]] = {}
    if joined:
        warnings += joined.warnings()
        tables["unmatched.ecsv"] = joined.table()
    if galaxies and any(sample.smallest >= zoo.fewest for sample in samples):
        study = TaskStudy(given, tree, answers, samples, galaxies, columns, workers)
        samples, galaxies = study.samples, study.galaxies
        warnings += [f"{study.lost:,} galaxies could not be measured, and are left out."] * bool(study.lost)
        scored, (model, more) = study.score(splits), study.train()
        tables |= more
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
                    _describe(one, tree, zoo) | scored.get(i, {})
                    for i, one in enumerate(samples)
                    if one.task == task
                ],
            }
            for task in tasks
        },
        "warnings": warnings,
    }
    tables |= reporting.tables(summary["tasks"])
    summary = results.write(summary, tables, reporting.page(name, summary, tables, galaxies))
    if model:
        model.save(results.folder, overwrite=True)
    return results.folder, summary


def _open(
    given: Classification, zoo: Zoo, tree: Tree, workers: Workers
) -> tuple[Galaxies | None, Answers, Match | None]:
    """The galaxies that have both answers and an image or a row, with those answers."""
    if given.simulated:
        galaxies, survey = mock_galaxies(given, workers)
        fractions = {
            list(tree.tasks)[number - 1]: its for number, its in simulate_answers(survey, given).items()
        }
        return (
            galaxies,
            Answers(galaxies.ids, {"simulated": fractions}),
            Match(np.arange(len(galaxies.ids)), [], []),
        )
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
    galaxies = Galaxies.from_sample(given.observed)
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


def _describe(sample: CleanSample, tree: Tree, zoo: Zoo) -> dict[str, Any]:
    task, too_few = tree.tasks[sample.task], sample.smallest < zoo.fewest
    return {
        "fractions": sample.kind,
        "agreement": sample.agreement,
        "counts": {
            label: sample.count(i)
            for i, (label, answer) in enumerate(zip(task.labels, task.answers, strict=True))
            if answer not in task.ignore
        },
        "classes": [task.labels[answer] for answer in sample.classes],
        "per_class": min(sample.smallest, zoo.most),
        "too_few": too_few,
    }
