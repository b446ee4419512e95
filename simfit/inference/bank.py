"""A bank of mocks that stands for any parameters by reweighting.

Each mock records the latents that made it. Its weight at theta is their probability at theta over their
probability under the proposals that filled the bank. Probabilities are tabulated for speed, so a continuous
latent is first rounded to one of many quantiles.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from typing import Any, Self

import numba
import numpy as np
from numpy.typing import NDArray

type Theta = Mapping[str, Any]
type Probability = Callable[[Theta, NDArray, NDArray], NDArray]
"""(theta, context, value) to the probability or density of that value, broadcasting over all three."""

_LANES = 64  # parameter sets reweighted in one pass over the bank
_VECTOR = 32  # of them that the processor takes in one stride
_GROUP = 5  # latents multiplied in one loop
_VALUES, _CONTEXTS = 200, 24  # most that are told apart, unless they are whole numbers
_WHOLE = 1 << 15  # whole numbers beyond this are rounded as others are


def _rounded(values: NDArray, most: int) -> tuple[NDArray, NDArray]:
    """A few values that stand for these, and the place of each among them."""
    distinct, places = np.unique(values, return_inverse=True)
    if np.all((distinct == np.rint(distinct)) & (abs(distinct) < _WHOLE)):
        return distinct.astype(np.int64), places
    if len(distinct) > most:
        # Even steps keep the tails apart, where quantiles are far between.
        shares = np.linspace(0, 1, most // 2 + 1)[1:-1]
        edges = np.union1d(np.quantile(values, shares), distinct[0] + shares * np.ptp(distinct))
        places = np.unique(np.searchsorted(edges, values), return_inverse=True)[1]
        distinct = np.bincount(places, values) / np.bincount(places)
    return distinct.astype(float), places


class Bank:
    """
    Parameters
    ----------
    latents
        The probability function of each latent.
    records
        Shape (mocks, latents, 2): the context and value of each latent, or NaN where it was not drawn.
    proposals
        The parameters that mocks were drawn at, and how many at each, counting those not selected.
    """

    def __init__(
        self, latents: Sequence[Probability], records: NDArray, proposals: Sequence[tuple[Theta, int]]
    ) -> None:
        self._latents, self._outcomes = latents, []
        self._rows = np.zeros(records.shape[:2], np.uint32, "F")  # into the table, whose row 0 is no latent
        offset = 1
        for column in range(len(latents)):
            made = np.isfinite(records[:, column, 1])
            contexts, context = _rounded(records[made, column, 0], _CONTEXTS)
            values, value = _rounded(records[made, column, 1], _VALUES)
            codes, inverse = np.unique(context << 16 | value, return_inverse=True)
            self._outcomes.append((contexts[codes[:, None] >> 16], values[codes[:, None] & 0xFFFF]))
            self._rows[made, column] = offset + inverse
            offset += len(codes)
        tables = np.hstack([self._table(theta, 1) for theta, _ in proposals])
        shares = np.array([count for _, count in proposals]) / sum(count for _, count in proposals)
        # Tables are kept relative to the proposals' mean, so that products of them fit in float32.
        self._typical = np.maximum(tables @ shares, 1e-300)[:, None]
        drawn = shares @ [self._product(table) for table in tables.T]
        self.base: NDArray = np.divide(1.0, drawn, np.zeros(len(records)), where=drawn > 0)
        """Each mock's weight but for theta. Scale it to change the sample's make-up."""

    def __len__(self) -> int:
        return len(self._rows)

    def under(self, latents: Sequence[Probability]) -> Self:
        """The same mocks, standing for a model that gives their latents other probabilities."""
        other = copy(self)
        other._latents = latents
        return other

    def _table(self, theta: Theta, width: int, dtype: type = float) -> NDArray:
        parts = [
            np.broadcast_to(probability(theta, context, value), (len(value), width))
            for probability, (context, value) in zip(self._latents, self._outcomes, strict=True)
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
        rows = np.zeros((len(self), len(self._latents) + -len(self._latents) % _GROUP), np.uint32)
        rows[:, : len(self._latents)] = np.sort(self._rows[order])[:, ::-1]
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
                a = rows[mock, k]
                b = rows[mock, k + 1]
                c = rows[mock, k + 2]
                d = rows[mock, k + 3]
                e = rows[mock, k + 4]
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
