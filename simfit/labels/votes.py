"""Reading votes: fractions, counts, or a row for each annotator and galaxy."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from ..survey.catalogues import IDS, read_ids
from ..survey.columns import required_column
from ..survey.tables import find_column
from .schema import Question, Voting
from .vote_columns import check_answers, has_votes, refuse, vote_values

_ANNOTATORS = ("annotator", "annotator_id", "voter", "classifier", "rater", "user", "user_id", "user_name")
_TOTALS = "total", "total_votes", "n_votes", "num_votes", "nvotes", "n_annotators", "annotators", "votes", "n"
_ROUNDING = 1e-4
_TWO_DECIMALS = 0.0051  # by which each fraction in a sum may have been rounded up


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


def union(shares: NDArray, estimate: str = "mean") -> NDArray:
    """The share who voted for any of several answers, from the share for each (Freeman et al. 2013, section 4).

    It is low if the same people voted for each, and high if as few did as can be.
    """
    low, high = np.max(shares, axis=0), np.minimum(np.sum(shares, axis=0), 1.0)
    return {"low": low, "high": high, "mean": 0.5 * (low + high)}[estimate]


def read_votes(table: Table, given: Voting) -> Votes:
    if not len(table):
        raise InputError(f"{table.meta['path']} has no votes")
    asked = {
        required_column(table, name, key="votes.questions")
        for one in given.questions.values()
        for name in one.columns
    }

    def find(key: str, name: str | None, usual: tuple[str, ...]) -> str | None:
        if name:
            return required_column(table, name, key=f"votes.{key}")
        return find_column(table, *(name for name in usual if name not in asked))

    summed = _summed(table, given.total)
    galaxy = find("id", given.id, tuple(name for name in IDS if name != "label"))
    annotator = find("annotator", given.annotator, _ANNOTATORS)
    total = find("total", summed[0] if len(summed) == 1 else None, _TOTALS)
    others = [
        name
        for name in table.colnames
        if name not in (galaxy, annotator, total) and not name.startswith("unnamed:")
    ]
    questions = given.questions or {
        name: Question(columns=(name,)) for name in others if has_votes(table, name)
    }
    if not questions:
        raise InputError(
            f"{table.meta['path']} has no column of votes; for one of words, give its 'answers' in votes.questions"
        )
    for question in questions.values():
        if question.answers:
            check_answers(table, question)
    if annotator:
        if not galaxy:
            raise InputError(f"{table.meta['path']} has annotators but no id column; name it in votes.id")
        votes = _read_ballots(table, galaxy, annotator, questions)
    else:
        notes: list[str] = []
        tallies = {
            name: _read_tally(table, question, question.total or given.total, total, notes)
            for name, question in questions.items()
        }
        summed += [name for one in questions.values() for name in _summed(table, one.total)]
        ids = read_ids(table, galaxy) if galaxy else None
        votes = Votes(ids, tallies, (asked or set(others)) | {total or "", *summed}, notes)
    if unread := [name for name in others if not given.questions and name not in questions]:
        votes.warnings.append(
            f"These columns hold no numbers, yes or no, so are not questions: {', '.join(unread)}."
        )
    return votes


def _summed(table: Table, total: float | tuple[str, ...] | None) -> list[str]:
    return (
        [required_column(table, name, key="votes.total") for name in total]
        if isinstance(total, tuple)
        else []
    )


def _read_tally(
    table: Table,
    question: Question,
    total: float | tuple[str, ...] | None,
    usual: str | None,
    notes: list[str],
) -> Tally:
    """Whole numbers are counts if a total is named, as are any numbers over 1. The rest are fractions.

    ``notes`` is told how several columns were joined, where the experiment did not say.
    """
    names = [required_column(table, name, key="votes.questions") for name in question.columns]
    values = np.array([vote_values(table, name, question.answers) for name in names])
    source = total or (usual and (usual,))
    if parts := _summed(table, source or None):
        totals = np.sum([vote_values(table, name, ()) for name in parts], axis=0)
    else:
        totals = np.full(len(table), source or np.nan)
    whole = not np.any(np.nan_to_num(values) % 1)
    of_the_parts = len(parts) > 1 and set(names) <= set(parts)  # answers to one question, whatever their unit
    counted = (values > 1 + _ROUNDING).any() or (whole and total) or of_the_parts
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
    estimate = question.estimate or "high"
    if len(names) > 1 and not (question.estimate or of_the_parts):
        estimate = _implied_estimate(names, fractions, whole and (totals != 100).any(), notes)
    # Fractions that are summed say nothing of how many people voted.
    return Tally(union(fractions, estimate), totals * np.nan if of_the_parts and not whole else totals)


def _implied_estimate(names: list[str], fractions: NDArray, exact: bool, notes: list[str]) -> str:
    """How to join answers. Their shares can pass 1 together only if one person may give both."""
    excess = np.sum(fractions.sum(axis=0) > 1 + (_ROUNDING if exact else len(names) * _TWO_DECIMALS))
    notes.append(
        f"The votes in {' and '.join(names)} exceed the total together in {excess:,} rows, so they are "
        f"{'taken to overlap' if excess else 'added up'}. The question's 'estimate' can say otherwise."
    )
    return "mean" if excess else "high"


def _read_ballots(table: Table, galaxy: str, annotator: str, questions: dict[str, Question]) -> Votes:
    """An annotator is in favour if any of their rows on a galaxy is, in any of the question's columns."""
    ids, galaxies = np.unique(read_ids(table, galaxy, unique=False), return_inverse=True)
    people, annotators = np.unique(read_ids(table, annotator, unique=False), return_inverse=True)
    pairs, pair = np.unique(galaxies * len(people) + annotators, return_inverse=True)
    tallies = {}
    for name, question in questions.items():
        yes = np.full(len(pairs), np.nan)
        for column in (required_column(table, column, key="votes.questions") for column in question.columns):
            values = vote_values(table, column, question.answers)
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
