"""A bank of mocks that stands for any parameters by reweighting.

Each mock records the discrete choices that made it. Its weight at theta is the probability of those
choices at theta over their probability under the proposals that filled the bank.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

Theta = Mapping[str, Any]
Probability = Callable[[Theta, NDArray, NDArray], NDArray]
"""(theta, context, level) to the probability of that level, broadcasting over all three."""

_LANES = 64  # parameter sets reweighted in one pass over the bank
_VECTOR = 32  # of them that the processor takes in one stride
_GROUP = 5  # choices multiplied in one loop


class Bank:
    """
    Parameters
    ----------
    choices
        The probability function of each choice.
    records
        Shape (mocks, choices, 2): the context and level of each choice, or -1 where it was not made.
    proposals
        The parameters that mocks were drawn at, and how many at each, counting those not selected.
    """

    def __init__(
        self, choices: Sequence[Probability], records: NDArray, proposals: Sequence[tuple[Theta, int]]
    ) -> None:
        self._choices, self._outcomes = choices, []
        self._rows = np.zeros(records.shape[:2], np.uint32, "F")  # into the table, whose row 0 is no choice
        offset = 1
        for column in range(len(choices)):
            made = records[:, column, 1] >= 0
            codes = records[made, column, 0].astype(np.int64) << 16 | records[made, column, 1]
            codes, inverse = np.unique(codes, return_inverse=True)
            self._outcomes.append((codes[:, None] >> 16, codes[:, None] & 0xFFFF))
            self._rows[made, column] = offset + inverse
            offset += len(codes)
        tables = np.hstack([self._table(theta, 1) for theta, _ in proposals])
        shares = np.array([count for _, count in proposals]) / sum(count for _, count in proposals)
        # Tables are kept relative to the proposals' mean, so that products of them fit in float32.
        self._typical = (tables @ shares)[:, None]
        self.base: NDArray = np.ones(len(records)) / sum(
            share * self._product(table) for table, share in zip(tables.T, shares, strict=True)
        )
        """Each mock's weight but for theta. Scale it to change the sample's make-up."""

    def __len__(self) -> int:
        return len(self._rows)

    def _table(self, theta: Theta, width: int, dtype: type = float) -> NDArray:
        parts = [
            np.broadcast_to(probability(theta, context, level), (len(level), width))
            for probability, (context, level) in zip(self._choices, self._outcomes, strict=True)
        ]
        return np.vstack([np.ones((1, width)), *parts], dtype=dtype)

    def _product(self, table: NDArray) -> NDArray:
        ratios, product = table / self._typical[:, 0], np.ones(len(self))
        for rows in self._rows.T:
            product *= ratios[rows]
        return product

    def weights(self, theta: Theta) -> NDArray:
        """Each mock's weight at one set of parameters."""
        return self.base * self._product(self._table(theta, 1)[:, 0])

    def scores(self, theta: Theta, name: str, step: float = 1e-3) -> NDArray:
        """The derivative of each mock's log probability in one parameter."""
        ahead, behind = (self.weights({**theta, name: theta[name] + sign * step}) for sign in (1, -1))
        return (ahead - behind) / (step * (ahead + behind) + 1e-300)

    def counter(self, cells: NDArray, size: int) -> Callable[[Theta], NDArray]:
        """A function from k sets of parameters to the weight in each of ``size`` cells, shape (k, size).

        ``cells`` gives each mock's cell. Parameters are numbers or arrays of length k.
        """
        order = np.argsort(cells, kind="stable")
        rows = np.zeros((len(self), len(self._choices) + -len(self._choices) % _GROUP), np.uint32)
        rows[:, : len(self._choices)] = np.sort(self._rows[order])[:, ::-1]
        base = self.base[order].astype(np.float32)
        inverse = (1 / np.maximum(self._typical, 1e-30)).astype(np.float32)
        starts = np.searchsorted(cells[order], np.arange(size + 1))

        def count(theta: Theta) -> NDArray:
            k = max(np.size(value) for value in theta.values())
            totals = np.empty((k, size))
            for first in range(0, k, _LANES):
                width = min(_LANES, k - first)
                some = {
                    name: value[first : first + width] if np.ndim(value) else value
                    for name, value in theta.items()
                }
                table = self._table(some, width, np.float32) * inverse
                table[table < 1e-7] = 0.0  # subnormal products are slow
                table = np.pad(table, ((0, 0), (0, -width % _VECTOR))) if width % _VECTOR else table
                totals[first : first + width] = _accumulate(table, rows, base, starts).T[:width]
            return totals

        return count


@numba.njit(cache=True, fastmath=True, nogil=True)
def _accumulate(table: NDArray, rows: NDArray, base: NDArray, starts: NDArray) -> NDArray:
    """Sum, cell by cell, each mock's base weight times its rows of the table."""
    lanes = table.shape[1]
    totals, weight = np.zeros((len(starts) - 1, lanes), np.float32), np.empty(lanes, np.float32)
    for cell in range(len(totals)):
        for mock in range(starts[cell], starts[cell + 1]):
            fresh, scale = True, base[mock]
            for k in range(0, rows.shape[1], _GROUP):
                a, b, c, d, e = (
                    rows[mock, k],
                    rows[mock, k + 1],
                    rows[mock, k + 2],
                    rows[mock, k + 3],
                    rows[mock, k + 4],
                )
                last = k + _GROUP == rows.shape[1] or rows[mock, k + _GROUP] == 0
                for i in range(lanes):
                    product = table[a, i] * table[b, i] * table[c, i] * table[d, i] * table[e, i]
                    product *= scale if fresh else weight[i]
                    if last:
                        totals[cell, i] += product
                    else:
                        weight[i] = product
                if last:
                    break
                fresh = False
    return totals
