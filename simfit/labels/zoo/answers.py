"""Reading the Galaxy Zoo 2 catalogues and Kaggle's solutions as fractions for each task."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ...errors import InputError
from ...survey.catalogues import IDS, read_ids
from ...survey.columns import required_column
from ...survey.tables import column_name, find_column, numbers, read_table, texts
from ..schema import FRACTIONS, Zoo
from ..vote_columns import refuse
from ..votes import share
from .tree import Fractions, Tree

WHERE = (
    "Galaxy Zoo's data are not distributed with simfit. The catalogues, such as gz2_hart16.csv.gz, are at "
    "https://data.galaxyzoo.org, which also links to the images and gz2_filename_mapping.csv. Kaggle's "
    "training_solutions_rev1.csv and images are at https://www.kaggle.com/c/galaxy-zoo-the-galaxy-challenge. "
    "To try the command without them: simfit init galaxy_zoo_offline"
)


@dataclass(frozen=True)
class Answers:
    """``kinds`` has the fractions of each kind, such as raw or debiased."""

    ids: list[str]
    kinds: Mapping[str, Fractions]
    warnings: list[str] = field(default_factory=list)

    def take(self, rows: NDArray) -> Self:
        kinds = {
            kind: {task: values[rows] for task, values in tasks.items()} for kind, tasks in self.kinds.items()
        }
        return replace(self, ids=[self.ids[row] for row in rows], kinds=kinds)


def _block(table: Table, names: list[str]) -> NDArray | None:
    """The columns side by side, or None if the table has none of them."""
    names = list(map(column_name, names))
    if absent := [name for name in names if name not in table.columns]:
        if len(absent) < len(names):
            raise InputError(
                f"{table.meta['path']} has no column {absent[0]!r}, though it has that task's other answers"
            )
        return None
    values = np.column_stack([numbers(table, name) for name in names])
    return np.where(values < 0, np.nan, values)  # markers such as -99


def _conditional(values: NDArray) -> NDArray:
    return share(values, values.sum(axis=1, keepdims=True))


def _kaggle(table: Table, tree: Tree) -> Fractions:
    """Kaggle's values are weighted by the answers that led to a task; dividing by their sum undoes that."""
    blocks = {
        name: _block(table, [f"class{tree.number(name)}.{i + 1}" for i in range(len(task.answers))])
        for name, task in tree.tasks.items()
    }
    return {name: _conditional(values) for name, values in blocks.items() if values is not None}


def _catalogue(table: Table, tree: Tree, kind: str, min_votes: int) -> Fractions:
    fractions = {}
    for name, task in tree.tasks.items():
        stems = [f"{name}_{answer}" for answer in task.answers]
        if (counts := _block(table, [f"{stem}_count" for stem in stems])) is None:
            counts = _block(table, stems)
        if kind == "raw" and counts is not None:  # exact, where the fractions are rounded
            values = _conditional(counts)
        elif (
            listed := _block(table, columns := [f"{stem}_{FRACTIONS[kind]}" for stem in stems])
        ) is not None:
            for column, its in zip(columns, listed.T, strict=True):
                refuse(table, column, its, its > 2, "is not a fraction")
            values = listed
        else:
            continue
        asked = values.sum(axis=1) > 0 if counts is None else counts.sum(axis=1) >= min_votes
        fractions[name] = np.where(asked[:, None], values, np.nan)
    return fractions


def vote_columns(table: Table, tree: Tree) -> list[str]:
    """The columns that hold votes on the tree, in either layout."""
    stems = tuple(
        column_name(f"{name}_{answer}") for name, task in tree.tasks.items() for answer in task.answers
    )
    return [name for name in table.colnames if name.startswith(stems) or re.fullmatch(r"class\d+\.\d+", name)]


def read_answers(given: Zoo, tree: Tree) -> Answers:
    assert given.catalog is not None  # mocks are not read from files
    table, warnings = read_table(given.catalog), []
    if not len(table):
        raise InputError(f"{given.catalog} lists no galaxies")
    if kaggle := _kaggle(table, tree):
        kinds = {"Kaggle's": kaggle}
        warnings += ["Kaggle's layout has one kind of fraction, so zoo.fractions is ignored."] * bool(
            given.fractions
        )
    else:
        kinds = {}
        for kind in given.fractions or FRACTIONS:
            if found := _catalogue(table, tree, kind, given.min_votes):
                kinds[kind] = found
                if not given.fractions:
                    break
        if lacking := [kind for kind in given.fractions or ["raw"] * (not kinds) if kind not in kinds]:
            name, task = next(iter(tree.tasks.items()))
            raise InputError(
                f"{given.catalog} has no {lacking[0]} fractions for any task of the tree: they are in columns "
                f"such as {name}_{next(iter(task.answers))}_{FRACTIONS[lacking[0]]}, or Kaggle's Class1.1"
            )
    if not (
        column := find_column(
            table, *["dr7objid"] * bool(given.mapping), "asset_id", "dr7objid", *IDS, "iauname"
        )
    ):
        raise InputError(f"{given.catalog} needs an id column, such as dr7objid, GalaxyID or id")
    ids = read_ids(table, column, unique=False)
    if given.mapping and column != "asset_id" and not kaggle:
        ids = _image_names(ids, table, given.mapping)
    first = np.sort(np.unique(ids, return_index=True)[1])
    if repeats := len(ids) - len(first):
        warnings.append(f"{repeats:,} rows of the catalogue repeat an id; the first row of each is used.")
    return Answers(ids, kinds, warnings).take(first)


def _image_names(ids: list[str], catalogue: Table, path: Path) -> list[str]:
    """A galaxy can have an image in several samples, so its own sample's is preferred. Unlisted ids stay."""
    table = read_table(path)
    objects, assets = (
        read_ids(table, required_column(table, name, key="zoo.mapping"), unique=False)
        for name in ("objid", "asset_id")
    )
    ours, theirs = (
        texts(one, "sample") if "sample" in one.colnames else [""] * len(one) for one in (catalogue, table)
    )
    anywhere = dict(zip(objects[::-1], assets[::-1], strict=True))
    in_sample = dict(zip(zip(objects, theirs, strict=True), assets, strict=True))
    return [
        in_sample.get((name, sample), anywhere.get(name, name))
        for name, sample in zip(ids, ours, strict=True)
    ]
