"""One column of a table of votes, as numbers: counts, fractions, percentages or words."""

import re

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError
from ..survey.columns import required_column
from ..survey.tables import is_blank, numbers, texts
from .schema import Question

_WORDS = dict.fromkeys(("yes", "y", "true", "t"), "1") | dict.fromkeys(("no", "n", "false", "f"), "0")
_NUMERIC = re.compile(r"[-+\N{MINUS SIGN}\d.,e %/()]*\d[ %)]*", re.IGNORECASE)


def has_votes(table: Table, name: str) -> bool:
    """False for a column of remarks, where no cell is a number, a yes or a no."""
    return any(cell.casefold() in _WORDS or _NUMERIC.fullmatch(cell) for cell in texts(table, name))


def refuse(table: Table, name: str, values: NDArray, wrong: NDArray, reason: str) -> None:
    if wrong.any():
        row = int(np.argmax(wrong))
        raise InputError(f"{table.meta['path']}, column {name!r}, row {row + 1}: {values[row]:g} {reason}")


def check_answers(table: Table, question: Question) -> None:
    """Refuse an answer that nobody gave in any of the question's columns, as a misspelt one is."""
    names = [required_column(table, name, key="votes.questions") for name in question.columns]
    cells = {cell.casefold() for name in names for cell in texts(table, name)} - {""}
    given = set().union(*map(_answers_in, cells))
    if unknown := [word for word in question.answers if _answer(word) not in given]:
        raise InputError(
            f"{table.meta['path']}, column {names[0]!r}: no vote is for {unknown[0]}; "
            f"the answers include {', '.join(sorted(cells)[:10])}"
        )


def _answer(word: str) -> str:
    """One spelling for yes and true, which YAML does not keep apart."""
    return _WORDS.get(word := word.strip().casefold(), word)


def _answers_in(cell: str) -> set[str]:
    """A cell may list several."""
    return {_answer(word) for word in (cell, *re.split("[;,|]", cell))}


def vote_values(table: Table, name: str, answers: tuple[str, ...]) -> NDArray:
    """A column as numbers, with words as 1 or 0 and percentages as fractions."""
    if table[name].dtype.kind in "iuf" and not answers:
        values = numbers(table, name)
    else:
        cells = [cell.casefold() for cell in texts(table, name)]
        if answers:
            wanted = set(map(_answer, answers))
            blank = [is_blank(cell) and cell not in {"none", *wanted} for cell in cells]
            return np.where(blank, np.nan, [bool(_answers_in(cell) & wanted) for cell in cells])
        plain = Table({name: [_WORDS.get(cell, cell).rstrip("% ") for cell in cells]}, meta=table.meta)
        try:
            values = numbers(plain, name) / np.where(np.char.endswith(cells, "%"), 100, 1)
        except InputError as error:
            raise InputError(
                f"{error}; name the columns of votes in votes.questions, with 'answers' for one of words"
            ) from None
    refuse(table, name, values, values < 0, "is negative; leave missing votes empty")
    refuse(table, name, values, np.isinf(values), "is not a number of votes")
    return values
