"""The space in which samples are compared, and the observed sample's density there."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray
from sklearn.utils import gen_batches

from ..density.kde import KernelDensity
from ..density.reduction import Reduction
from ..survey.targets import FEATURES

_BLOCK = 20_000  # rows at a time, so that a large bank needs little memory


def features(targets: NDArray, *more: NDArray) -> NDArray:
    """`TARGET` records as an array with a column for each of `FEATURES`, and then ``more``."""
    return np.column_stack([structured_to_unstructured(targets[list(FEATURES)], float), *more])


def quantile_edges(values: NDArray, bins: int) -> NDArray:
    """Inner edges of up to ``bins`` bins of equal counts, none empty under ``np.searchsorted(edges, values)``."""
    edges = np.unique(np.quantile(values, np.arange(1, bins) / bins, method="lower"))
    return edges[edges < values.max()]


def by_blocks(function: Callable[[NDArray], NDArray], *columns: NDArray) -> NDArray:
    """``function`` of the `features`, a block at a time."""
    blocks = gen_batches(len(columns[0]), _BLOCK)
    return np.concatenate([function(features(*(part[rows] for part in columns))) for rows in blocks])


@dataclass(frozen=True, kw_only=True)
class Space:
    """Reduced axes, and a kernel density on them in each redshift slice.

    ``reduce`` is given each target's `features` with its redshift last.
    """

    reduce: Reduction
    kde: KernelDensity
    redshift_edges: NDArray

    @property
    def shape(self) -> tuple[int, int]:
        return len(self.redshift_edges) + 1, len(self.kde.nodes)

    def slices(self, redshifts: NDArray) -> NDArray:
        return np.searchsorted(self.redshift_edges, redshifts)

    def nodes(self, targets: NDArray, redshifts: NDArray) -> NDArray:
        return by_blocks(lambda rows: self.kde.nearest(self.reduce(rows)), targets, redshifts)

    def counts(self, targets: NDArray, redshifts: NDArray, weights: NDArray | None = None) -> NDArray:
        """The targets at each node of each slice."""
        cells = self.slices(redshifts) * self.shape[1] + self.nodes(targets, redshifts)
        return np.bincount(cells, weights, np.prod(self.shape)).reshape(self.shape)


@dataclass(frozen=True)
class ObservedDensity:
    """The targets that are fitted, in a space."""

    space: Space
    targets: NDArray
    redshifts: NDArray

    @cached_property
    def masses(self) -> NDArray:
        """Shape (slices, nodes). Each slice sums to 1."""
        return self.space.kde.smooth(self.space.counts(self.targets, self.redshifts))

    @cached_property
    def slice_shares(self) -> NDArray:
        return np.bincount(self.space.slices(self.redshifts), minlength=self.space.shape[0]) / len(
            self.targets
        )
