"""Binned kernel density estimates, on a regular grid or on nodes that follow a sample."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree, distance
from sklearn.cluster import KMeans

BANDWIDTH = 0.4
"""In node spacings: enough to soften the nodes' edges, and little enough to keep their detail."""
_GRID, _MARGIN = 40, 0.8  # nodes along a figure's axis, and standard deviations beyond the points
_SCOTT = 0.8  # of the bandwidth by Scott's rule, which blurs the mergers into the rest
_ROWS_PER_NODE, _NODES = 20, (3, 60)  # so that a node's count is near normal; and the fewest and most nodes


@dataclass(frozen=True)
class KernelDensity:
    """Points are counted at their nearest node, and each node's count is shared out by a Gaussian.

    Binning makes the estimate linear in the counts, so a weighted sample costs no more than a plain one.

    Attributes
    ----------
    nodes
        Shape (nodes, dimensions).
    bandwidth
        The Gaussian's sigma.
    """

    nodes: NDArray
    bandwidth: float

    @classmethod
    def on_grid(cls, axes: Iterable[NDArray], bandwidth: float) -> Self:
        mesh = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1)
        return cls(mesh.reshape(-1, mesh.shape[-1]), bandwidth)

    @classmethod
    def for_figure(cls, points: NDArray, rows: float) -> Self:
        """A grid about points in a plane, of unit variance, for samples of so many ``rows``."""
        low, high = np.quantile(points, [0.002, 0.998], axis=0)
        return cls.on_grid(np.linspace(low - _MARGIN, high + _MARGIN, _GRID).T, _SCOTT * rows ** (-1 / 6))

    @classmethod
    def following(cls, points: NDArray, nodes: int) -> Self:
        """Place nodes by k-means, which wastes none on empty space however many dimensions there are.

        The bandwidth is `BANDWIDTH` times the median distance between neighbouring nodes.
        """
        nodes = min(nodes, len(np.unique(points, axis=0)))
        centres = KMeans(nodes, n_init=1, max_iter=30, random_state=0).fit(points).cluster_centers_
        return cls(centres, BANDWIDTH * float(np.median(KDTree(centres).query(centres, k=2)[0][:, 1])))

    @classmethod
    def for_samples(cls, points: NDArray, rows: int) -> Self:
        """`following`, with as many nodes as samples of so many ``rows`` can fill."""
        return cls.following(points, int(np.clip(rows / _ROWS_PER_NODE, *_NODES)))

    @cached_property
    def _kernel(self) -> NDArray:
        weights = np.exp(-0.5 * distance.cdist(self.nodes, self.nodes, "sqeuclidean") / self.bandwidth**2)
        weights[weights < 1e-30] = 0.0  # subnormal numbers would slow every product
        return weights / weights.sum(axis=1, keepdims=True)

    @property
    def freedom(self) -> float:
        """The number of independent values that smoothing leaves, from 1 up to the number of nodes."""
        return float(np.sum(self._kernel**2))

    def nearest(self, points: NDArray) -> NDArray:
        """Each point's node."""
        if self.nodes.shape[1] < 6 or not len(points):  # beyond that a tree is slower than trying every node
            return KDTree(self.nodes).query(points)[1]
        return np.argmin(np.sum(self.nodes**2, axis=1) - 2 * points @ self.nodes.T, axis=1)

    def smooth(self, counts: NDArray) -> NDArray:
        """Masses that sum to 1, from counts whose last axis runs over the nodes."""
        shares = counts / np.maximum(counts.sum(axis=-1, keepdims=True), 1e-300)
        return (shares.reshape(-1, len(self.nodes)) @ self._kernel).reshape(counts.shape)

    def __call__(self, points: NDArray, weights: NDArray | None = None) -> NDArray:
        """The mass at each node."""
        return self.smooth(np.bincount(self.nearest(points), weights, len(self.nodes)))
