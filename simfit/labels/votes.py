"""Reading votes: fractions, counts, or a row for each annotator and galaxy."""

import difflib
import re
from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from ..survey.catalogues import IDS, read_ids
from ..survey.tables import column_name, find_column, numbers, texts
from .schema import Question, Voting

_ANNOTATORS = ("annotator", "annotator_id", "voter", "classifier", "rater", "user", "user_id", "user_name")
_TOTALS = (
    "total",
    "total_votes",
    "n_votes",
    "num_votes",
    "nvotes",
    "n_annotators",
    "annotators",
    "votes",
    "n",
)
_WORDS = dict.fromkeys(("yes", "y", "true", "t"), "1") | dict.fromkeys(("no", "n", "false", "f"), "0")
_ROUNDING = 1e-4


class Ballots(NamedTuple):
    """A row per vote: the galaxy's place, the annotator's number, and whether it is in favour."""

    galaxy: NDArray
    annotator: NDArray
    yes: NDArray


@dataclass(frozen=True)
class Tally:
    """One question's share of votes in favour, and number of votes, for each galaxy. NaN is unknown."""

    fractions: NDArray
    totals: NDArray
    ballots: Ballots | None = None

    @classmethod
    def of(cls, ballots: Ballots, galaxies: int) -> Self:
        totals = np.bincount(ballots.galaxy, minlength=galaxies).astype(float)
        return cls(share(np.bincount(ballots.galaxy, ballots.yes, galaxies), totals), totals, ballots)

    def take(self, rows: NDArray) -> Self:
        """The galaxies at ``rows``, where -1 stands for one without votes."""
        ballots = self.ballots
        if ballots:
            places = np.full(len(self.fractions), -1)
            places[rows[rows >= 0]] = np.flatnonzero(rows >= 0)
            galaxy = places[ballots.galaxy]
            ballots = Ballots(*(column[galaxy >= 0] for column in (galaxy, *ballots[1:])))
        fractions, totals = (np.append(values, np.nan)[rows] for values in (self.fractions, self.totals))
        return replace(self, fractions=fractions, totals=totals, ballots=ballots)


@dataclass(frozen=True)
class Votes:
    """``ids`` is None for a table without them. ``columns`` are those that the votes were read from."""

    ids: list[str] | None
    questions: dict[str, Tally]
    columns: set[str] = field(default_factory=set)
    warnings: list[str] = field(default_factory=list)


def share(part: NDArray, whole: NDArray) -> NDArray:
    """NaN where the whole is nothing."""
    return part / np.where(whole > 0, whole, np.nan)


def union(first: NDArray, second: NDArray, estimate: str = "mean") -> NDArray:
    """The share who voted for either of two answers, from the share for each (Freeman et al. 2013, section 4).

    It is low if the same people voted for both, and high if as few did as can be.
    """
    low, high = np.maximum(first, second), np.minimum(first + second, 1.0)
    return {"low": low, "high": high, "mean": 0.5 * (low + high)}[estimate]


def column_named(table: Table, name: str, key: str) -> str:
    """The table's column that the experiment's ``key`` calls ``name``."""
    wanted = column_name(name)
    if wanted not in table.colnames:
        close = difflib.get_close_matches(wanted, table.colnames, 1)
        hint = f"did you mean {close[0]!r}?" if close else f"it has {', '.join(table.colnames[:30])}"
        raise InputError(f"{key}: {table.meta['path']} has no column {name!r}; {hint}")
    return wanted


def read_votes(table: Table, given: Voting) -> Votes:
    if not len(table):
        raise InputError(f"{table.meta['path']} has no votes")
    asked = {
        column_named(table, name, "votes.questions")
        for one in given.questions.values()
        for name in one.columns
    }

    def find(key: str, usual: tuple[str, ...]) -> str | None:
        if isinstance(name := getattr(given, key), str):
            return column_named(table, name, f"votes.{key}")
        return find_column(table, *(name for name in usual if name not in asked))

    galaxy = find("id", tuple(name for name in IDS if name != "label"))
    annotator, total = find("annotator", _ANNOTATORS), find("total", _TOTALS)
    others = [name for name in table.colnames if name not in (galaxy, annotator, total)]
    questions = given.questions or {
        name: Question(columns=(name,)) for name in others if _has_votes(table, name)
    }
    if not questions:
        raise InputError(
            f"{table.meta['path']} has no column of votes; for one of words, give its 'answers' in votes.questions"
        )
    if annotator:
        if not galaxy:
            raise InputError(f"{table.meta['path']} has annotators but no id column; name it in votes.id")
        return _read_ballots(table, galaxy, annotator, questions)
    tallies = {
        name: _read_tally(table, question, question.total or given.total, total)
        for name, question in questions.items()
    }
    ids = read_ids(table, galaxy) if galaxy else None
    return Votes(ids, tallies, (asked or set(others)) | {total or ""})


def _has_votes(table: Table, name: str) -> bool:
    """False for a column of remarks, where no cell is a number, a yes or a no."""
    return any(
        cell.casefold() in _WORDS or re.fullmatch(r"[-+\d.,e %]*\d[ %]*", cell) for cell in texts(table, name)
    )


def refuse(table: Table, name: str, values: NDArray, wrong: NDArray, reason: str) -> None:
    if wrong.any():
        row = int(np.argmax(wrong))
        raise InputError(f"{table.meta['path']}, column {name!r}, row {row + 1}: {values[row]:g} {reason}")


def _values(table: Table, name: str, answers: tuple[str, ...]) -> NDArray:
    """A column as numbers, with words as 1 or 0 and percentages as fractions."""
    if table[name].dtype.kind in "iuf" and not answers:
        values = numbers(table, name)
    else:
        cells = [cell.casefold() for cell in texts(table, name)]
        if answers:
            chosen = [{word.strip() for word in re.split("[;,|]", cell)} | {cell} for cell in cells]
            wanted = {answer.casefold() for answer in answers}
            if not wanted & set().union(*chosen):
                raise InputError(
                    f"{table.meta['path']}, column {name!r}: no vote is for {' or '.join(answers)}; "
                    f"the answers include {', '.join(sorted(set(cells) - {''})[:10])}"
                )
            return np.array([np.nan if words == {""} else bool(words & wanted) for words in chosen], float)
        plain = Table({name: [_WORDS.get(cell, cell).rstrip("% ") for cell in cells]}, meta=table.meta)
        try:
            values = numbers(plain, name) / np.where(np.char.endswith(cells, "%"), 100, 1)
        except InputError as error:
            raise InputError(
                f"{error}; name the columns of votes in votes.questions, with 'answers' for one of words"
            ) from None
    refuse(table, name, values, values < 0, "is negative; leave missing votes empty")
    return values


def _read_tally(table: Table, question: Question, total: str | float | None, usual: str | None) -> Tally:
    """Whole numbers are counts if a total is named, as are any numbers over 1. The rest are fractions."""
    names = [column_named(table, name, "votes.questions") for name in question.columns]
    values = np.array([_values(table, name, question.answers) for name in names])
    if isinstance(source := total or usual, str):
        totals = _values(table, column_named(table, source, "votes.total"), ())
    else:
        totals = np.full(len(table), source or np.nan)
    whole = not np.any(np.nan_to_num(values, posinf=0) % 1)
    counted = (values > 1 + _ROUNDING).any() or (whole and total)
    if whole and usual and not counted and (values == 1).any() and (totals > 1).any():
        raise InputError(
            f"{table.meta['path']}, column {names[0]!r} holds only 0 and 1, which may be counts or fractions; "
            f"set votes.total to {usual!r} for counts, or to 1 for fractions"
        )
    fractions = share(values, totals) if counted and source else np.where(totals == 0, np.nan, values)
    for name, raw, fraction in zip(names, values, fractions, strict=True):
        reason = (
            "is more than the total"
            if source
            else "is not a fraction; for counts or percentages give votes.total, "
            "and name the columns of votes in votes.questions"
        )
        refuse(table, name, raw, fraction > 1 + _ROUNDING, reason)
    fractions = np.minimum(fractions, 1.0)
    return Tally(
        union(fractions[0], fractions[-1], question.estimate) if len(names) > 1 else fractions[0], totals
    )


def _read_ballots(table: Table, galaxy: str, annotator: str, questions: dict[str, Question]) -> Votes:
    """An annotator is in favour if any of their rows on a galaxy is, in any of the question's columns."""
    ids, galaxies = np.unique(read_ids(table, galaxy, unique=False), return_inverse=True)
    people, annotators = np.unique(read_ids(table, annotator, unique=False), return_inverse=True)
    pairs, pair = np.unique(galaxies * len(people) + annotators, return_inverse=True)
    tallies = {}
    for name, question in questions.items():
        yes = np.full(len(pairs), np.nan)
        for column in (column_named(table, column, "votes.questions") for column in question.columns):
            values = _values(table, column, question.answers)
            refuse(table, column, values, (values > 0) & (values != 1), "is not one annotator's vote, 0 or 1")
            np.fmax.at(yes, pair, values)
        cast = np.isfinite(yes)
        tallies[name] = Tally.of(
            Ballots(pairs[cast] // len(people), pairs[cast] % len(people), yes[cast] > 0), len(ids)
        )
    warnings = []
    if repeats := len(table) - len(pairs):
        warnings.append(
            f"{repeats:,} rows of votes repeat an annotator and a galaxy. Each annotator counts once, "
            "in favour if any of their rows is."
        )
    return Votes(ids.tolist(), tallies, warnings=warnings)
