"""Whether the observed data are among those that a simulator can make.

ABC accepts the nearest simulations however far off they are, so their spread says nothing of this.
A point's isolation is its distance from its tenth nearest simulation. Data are out of reach if they are
far more isolated than any simulation around them. That assumes no shape of noise: where tails are long
or simulations sparse, the simulations are isolated too.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree
from sklearn.neighbors import NearestNeighbors

_KEPT = 2000  # of the first simulations, which span the prior; and as many of the nearest
_NEIGHBOURHOODS = 100, 400, 1600  # simulations; the smaller follow curves, the larger suit long vectors
_RANK = 10  # nearer neighbours scatter too much to judge by
_MARGIN = 4.0  # about 6 sigma of normal noise; Cauchy noise passes it once in 4 times the simulations
_LEAST_MARGIN = 2.0  # the same 6 sigma where isolations are normal, since the largest is 3 sigma out
_PER_ENTRY = 25  # simulations for the least margin; in longer vectors the nearest are the quietest
_AROUND = 2.0  # times the data's isolation, within which noisier simulations have a say
_MANY_ENTRIES = 6  # from which quiet simulations lie nearer to noisy data than their own kind does
_ROUNDING = 1e-5  # relative; the observed data may have been written with six digits
_MOST_NAMED = 4


def spread(data: NDArray) -> NDArray:
    """Each column's median absolute deviation; failing that its mean one, or 1."""
    deviations = np.abs(data - np.median(data, axis=0))
    typical = np.median(deviations, axis=0)
    return np.where(typical > 0, typical, np.where(deviations.any(axis=0), deviations.mean(axis=0), 1.0))


class Reach:
    """Keeps enough of a run's simulated vectors to say whether the observed one could be among them."""

    def __init__(self, observed: NDArray, names: list[str]) -> None:
        self._observed, self._names = observed, names
        self._first = self._nearest = np.empty((0, len(observed)))

    def add(self, data: NDArray) -> None:
        """Simulations of shape (k, entries), with no NaN."""
        offsets, room = data - self._observed, _KEPT - len(self._first)
        self._first = np.vstack([self._first, offsets[:room]])
        self._nearest = np.vstack([self._nearest, offsets[room:]])
        if len(self._nearest) > 2 * _KEPT:
            self._nearest = _by_distance(self._nearest, spread(self._first))[:_KEPT]

    def fault(self) -> str | None:
        """What is out of reach, in words: each entry alone, or else their combination. None if nothing is."""
        offsets = np.unique(every := np.vstack([self._first, self._nearest]), axis=0)
        scale = spread(self._first)
        floor = _ROUNDING * np.where(self._observed == 0, scale, np.abs(self._observed))
        if (np.abs(offsets) <= floor).all(axis=1).any():  # a simulation is the same as the data
            return None
        alone = [
            f"{name} is {value:.6g}, but the nearest simulated is {value + min(column, key=abs):.6g}"
            for name, value, column in zip(self._names, self._observed, every.T, strict=True)
            if _beyond(column + value, value)
        ]
        if alone or offsets.shape[1] == 1:
            return "; ".join(alone[:_MOST_NAMED]) or None
        floor = np.maximum(floor, [_step(column) for column in offsets.T]) / scale
        offsets = _by_distance(offsets, scale) / scale
        for size in _NEIGHBOURHOODS:
            # Half of the points set the metric, which takes two for each entry.
            if (size := min(size, len(offsets))) > max(2 * _RANK, 4 * offsets.shape[1]):
                points = _whitened(offsets, offsets[1:size:2], floor)
                # The points that set the metric look closer together in it than others do.
                if _isolated(points, np.arange(0, size, 2)):
                    blame = np.abs(points[np.argsort(np.linalg.norm(points, axis=1))[:_RANK]]).mean(axis=0)
                    count = np.clip(np.sum(blame > 0.4 * blame.max()), 2, _MOST_NAMED)
                    names = [self._names[i] for i in np.sort(np.argsort(-blame)[:count])]
                    return f"no simulation comes near {' and '.join(names)} at once"
        return None


def _by_distance(offsets: NDArray, scale: NDArray) -> NDArray:
    return offsets[np.argsort(np.hypot.reduce(offsets / scale, axis=1, initial=0))]


def _step(column: NDArray) -> float:
    """The noise that rounding to a column's finest step makes, which is next to none unless it is discrete."""
    steps = np.diff(np.unique(column))
    return steps.min() / np.sqrt(12) if steps.size else 0.0


def _beyond(values: NDArray, observed: float) -> bool:
    """Whether one entry is isolated from its simulated values."""
    distinct, distances = np.unique(values), np.abs(values - observed)
    if distances.min() <= _ROUNDING * abs(observed):
        return False
    if len(distinct) == 1 or (observed % 1 and not (distinct % 1).any() and len(distinct) < len(values) / 2):
        return True  # a constant, or counts where the observed value is no whole number
    near = values[np.argsort(distances)[: _NEIGHBOURHOODS[0]], None]
    # A value that recurs is as isolated as the step to the next.
    steps = KDTree(distinct[:, None]).query(near, 2)[0][:, 1]
    theirs = np.maximum(KDTree(values[:, None]).query(near, _RANK + 1)[0][:, -1], steps)
    return bool(theirs.max() < _least(np.sort(distances)[_RANK - 1], theirs))


def _least(ours: float, theirs: NDArray, margin: float = _MARGIN) -> float:
    """The isolation that one simulation must have for the data's to be no surprise."""
    return float(np.median(theirs) + (ours - np.median(theirs)) / margin)


def _whitened(offsets: NDArray, near: NDArray, floor: NDArray) -> NDArray:
    """Offsets in units of the scatter of ``near`` in each direction, to which ``floor`` adds for each entry."""
    scale = np.hypot(near.std(axis=0), floor) + 1e-100
    variances, axes = np.linalg.eigh(np.cov(near / scale, rowvar=False) + np.diag((floor / scale) ** 2))
    return offsets / scale @ (axes / np.sqrt(np.maximum(variances, _ROUNDING**2))) @ axes.T


def _isolated(points: NDArray, near: NDArray) -> bool:
    """Whether the origin is far more isolated than the points numbered ``near``, and than all around it."""
    distances = np.linalg.norm(points, axis=1)
    ours, search = np.sort(distances)[_RANK - 1], NearestNeighbors(n_neighbors=_RANK + 1).fit(points)
    theirs = search.kneighbors(points[near])[0][:, -1]
    # In many dimensions normal noise leaves all about as isolated, and a long tail would show.
    margin = np.clip(theirs.max() / (np.median(theirs) + 1e-300), _LEAST_MARGIN, _MARGIN)
    if theirs.max() >= _least(ours, theirs, margin if len(near) >= _PER_ENTRY * points.shape[1] else _MARGIN):
        return False
    if points.shape[1] < _MANY_ENTRIES:
        return True
    # The sampler favours quiet simulations, so noisier ones may lie farther out. Those that are only sparse
    # do not count: they are in the plane of their neighbours.
    around, least = points[distances <= _AROUND * ours], _least(ours, theirs)
    for point, rows in zip(around, search.kneighbors(around)[1][:, 1 : 1 + points.shape[1]], strict=True):
        plane, step = np.linalg.qr((points[rows[1:]] - points[rows[0]]).T)[0], point - points[rows[0]]
        if np.linalg.norm(step - plane @ (step @ plane)) >= least:
            return False
    return True
