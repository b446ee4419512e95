"""An experiment's galaxies, joined to their votes."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from ..parallel import Workers
from ..samples.galaxies import Galaxies
from ..survey.tables import read_table
from .galaxies import from_settings
from .matching import Match, match
from .schema import Labelled, Voting
from .simulated import mock_galaxies, simulate_votes
from .votes import Tally, Votes, read_votes

FEWEST = 6
"""Galaxies of each class, so that half of them can still be cross-validated."""


@dataclass(frozen=True)
class Voted:
    """Each tally has a row per galaxy.

    Attributes
    ----------
    reserved
        Columns of the galaxies' own table that hold ids or votes.
    """

    galaxies: Galaxies
    questions: dict[str, Tally]
    match: Match
    reserved: tuple[str, ...]
    warnings: list[str]

    def scorable(self, usable: NDArray) -> tuple[dict[str, NDArray], list[str]]:
        """For each question with enough of both classes, its ``usable`` galaxies with votes; and warnings."""
        rows, warnings = {}, []
        for name, tally in self.questions.items():
            fractions = np.where(usable, tally.fractions, np.nan)
            yes, no = np.sum(fractions > 0.5), np.sum(fractions < 0.5)
            if min(yes, no) >= FEWEST:
                rows[name] = np.flatnonzero(np.isfinite(fractions))
                if blank := np.sum(np.isnan(tally.fractions) & (self.match.rows >= 0)):
                    warnings.append(
                        f"{blank:,} galaxies have an empty vote on {name}, and are left out of it."
                    )
            else:
                warnings.append(
                    f"{name} has too few galaxies to score: {yes:,} with most votes in favour and {no:,} "
                    f"against, where {FEWEST} of each are needed."
                )
        if not rows:
            raise InputError(" ".join(warnings))
        if lost := np.sum(~usable & (self.match.rows >= 0)):
            warnings.append(f"Galaxies with votes but no statistics are left out: {lost:,} in all.")
        return rows, warnings


def join_rows(galaxies: Galaxies, ids: list[str] | None, count: int, name: str) -> Match:
    """Match by id; or row for row, as in the paper's two files, if neither side has ids."""
    if ids is not None and not (galaxies.numbered and galaxies.table is not None):
        return match(galaxies.ids, ids, (galaxies.name, name))
    if ids is not None or not galaxies.numbered:
        with_ids, without = (galaxies.name, name) if ids is None else (name, galaxies.name)
        raise InputError(
            f"{with_ids} has ids, but {without} has no id column that simfit knows; "
            "call it 'id', or name it in observed.id or votes.id"
        )
    if count != len(galaxies.ids):
        raise InputError(
            f"without ids, rows are paired in order, but {galaxies.name} has {len(galaxies.ids):,} "
            f"and {name} has {count:,}"
        )
    return Match.in_order(count)


def attach_votes(galaxies: Galaxies, table: Table | None, given: Voting, *, in_order: bool = False) -> Voted:
    """Join a table of votes, or with None read them from the galaxies' own.

    With ``in_order``, votes without ids go with the galaxies row for row even if those have ids.
    """
    votes = read_votes(galaxies.table if table is None else table, given)
    if table is None:
        return _voted(galaxies, votes, None, votes.columns)
    paired = replace(galaxies, numbered=True) if in_order and votes.ids is None else galaxies
    return _voted(galaxies, votes, join_rows(paired, votes.ids, len(table), table.meta["path"]))


def _voted(
    galaxies: Galaxies, votes: Votes, joined: Match | None = None, reserved: Iterable[str] = ()
) -> Voted:
    """Without a join, the votes are in the galaxies' order."""
    joined = joined or Match.in_order(len(galaxies))
    questions = {name: tally.take(joined.rows) for name, tally in votes.questions.items()}
    voted = Voted(galaxies, questions, joined, tuple(reserved), votes.warnings + joined.warnings())
    voted.scorable(np.ones(len(galaxies.ids), bool))  # refuses hopeless votes before any measuring
    return voted


def open_voted(experiment: Labelled, workers: Workers) -> Voted:
    observed, given = experiment.observed, experiment.votes
    assert observed is not None  # the schemas allow no other case
    if experiment.simulated:
        return _voted(galaxies := mock_galaxies(experiment, workers), simulate_votes(galaxies, experiment))
    galaxies = from_settings(observed)
    apart = given.table is not None and given.table != observed.table
    voted = attach_votes(galaxies, read_table(given.table) if given.table and apart else None, given)
    return replace(voted, reserved=(*voted.reserved, str(observed.id).lower()))
