"""Joining two lists of galaxies by id, and saying what did not match."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..errors import InputError


@dataclass(frozen=True)
class Match:
    """``rows`` has each galaxy's place in the other list, or -1. The ids left over on each side follow."""

    rows: NDArray
    only_galaxies: list[str]
    only_other: list[str]

    @classmethod
    def in_order(cls, count: int) -> Self:
        return cls(np.arange(count), [], [])

    def summary(self) -> dict[str, int]:
        return {
            "matched": int((self.rows >= 0).sum()),
            "galaxies_without_votes": len(self.only_galaxies),
            "votes_without_galaxies": len(self.only_other),
        }

    def table(self) -> Table:
        lacks = ["votes"] * len(self.only_galaxies) + ["galaxy"] * len(self.only_other)
        return Table(
            {"id": np.array(self.only_galaxies + self.only_other, str), "lacks": np.array(lacks, str)}
        )

    def warnings(self) -> list[str]:
        sides = {
            "galaxies have no votes": self.only_galaxies,
            "ids with votes have no galaxy": self.only_other,
        }
        return [
            f"{len(ids):,} {what}, such as {', '.join(ids[:3])}; unmatched.ecsv lists them."
            for what, ids in sides.items()
            if ids
        ]


def _unpadded(ids: list[str]) -> list[str]:
    return [(text.lstrip("0") or "0") if text.isdecimal() else text for text in ids]


def match(ids: list[str], other: list[str], names: tuple[str, str]) -> Match:
    """Ids are compared as text. Leading zeros, which spreadsheets drop, count only where they tell two apart."""
    keys = [_unpadded(ids), _unpadded(other)]
    if any(len(set(side)) < len(side) for side in keys):
        keys = [ids, other]
    places = {key: row for row, key in enumerate(keys[1])}
    rows = np.array([places.get(key, -1) for key in keys[0]], int)
    if not (rows >= 0).any():
        raise InputError(
            f"no id matches: {names[0]} has ids such as {', '.join(ids[:3])}, and {names[1]} such as "
            f"{', '.join(other[:3])}. Name the id columns, or for images use a pattern such as stamp_{{id}}.fits"
        )
    unused = np.setdiff1d(np.arange(len(other)), rows)
    return Match(rows, [ids[i] for i in np.flatnonzero(rows < 0)], [other[i] for i in unused])
