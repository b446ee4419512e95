"""Reductions of many statistics to a few axes. Each is fitted to training rows and maps rows to points."""

import warnings
from collections.abc import Callable
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray
from scipy import special, stats
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

type Reduction = Callable[[NDArray], NDArray]

_TAIL = 0.002  # of the rows at each end share one score, so that no outlier has a large one
_ODDS_LIMIT = 5.0  # beyond it a network's confidence is noise, and would stretch the axis
_MOST_SIGMAS = 4  # likewise for a hidden quantity
_LEARNING_RATE, _BATCH = 0.004, 256  # enough to converge within 30 passes over some thousands of rows
_GUESSER = {"hidden_layer_sizes": (64, 48), "alpha": 0.1}  # hidden quantities are noisy, so it is held tight
_LABELLER = {"hidden_layer_sizes": (48, 24), "alpha": 0.03}  # one label needs fewer units


class NormalScores(TransformerMixin, BaseEstimator):
    """Maps each column to the normal quantile of its rank in the training rows.

    This tames long tails, and puts an atom (such as M = 0) at its middle rank.

    Parameters
    ----------
    knots
        How many quantiles of each column are kept.
    missing
        The score of NaN. At 0 it says nothing, and below the others it is a value of its own.
    """

    knots, missing = 64, 0.0  # for saved models that record neither

    def __init__(self, knots: int = knots, missing: float = missing) -> None:
        self.knots, self.missing = knots, missing

    @property
    def _levels(self) -> NDArray:
        return np.linspace(_TAIL, 1 - _TAIL, self.knots)

    def fit(self, X: NDArray, y: Any = None) -> Self:
        known = np.isfinite(X)
        places = np.rint(np.outer(self._levels, np.maximum(known.sum(axis=0) - 1, 0))).astype(int)
        ranked = np.sort(np.where(known, X, np.nan), axis=0)
        self.knots_ = np.nan_to_num(np.take_along_axis(ranked, places, axis=0)).T
        return self

    def transform(self, X: NDArray) -> NDArray:
        # Where knots repeat, interpolating from both ends puts the value in the middle of its ranks.
        levels = self._levels
        ranks = [
            np.interp(column, knots, levels) + np.interp(-column, -knots[::-1], levels[::-1])
            for column, knots in zip(X.T, self.knots_, strict=True)
        ]
        return np.where(np.isfinite(X), special.ndtri(0.5 * np.transpose(ranks)), self.missing)


def normal_axes(training: NDArray) -> Reduction:
    """Every column's normal score, with a knot in each step of `_TAIL`. A statistic that failed goes below the rest."""
    return NormalScores(round(1 / _TAIL) - 1, missing=-3.0).fit(training).transform


def named_axes(training: NDArray, columns: list[int]) -> Reduction:
    """The chosen columns, as normal scores."""
    scores = normal_axes(training[:, columns])
    return lambda rows: scores(rows[:, columns])


def principal_axes(training: NDArray, columns: list[int], components: int) -> Reduction:
    """The leading principal components of the chosen columns' normal scores."""
    scores = named_axes(training, columns)
    pca = PCA(components, svd_solver="full").fit(scores(training))
    return lambda rows: pca.transform(scores(rows))


def _trained(network: Any, inputs: NDArray, targets: NDArray, epochs: int) -> Any:
    network.set_params(
        max_iter=epochs,
        learning_rate_init=_LEARNING_RATE,
        random_state=0,
        batch_size=min(_BATCH, len(inputs)),
    )
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):  # stopping early regularises
        return network.fit(inputs, targets)


class GuessedAxes:
    """A small neural network's best guess at each of several hidden quantities.

    They are standardised, so an axis is as long as the rows say much about it.

    Parameters
    ----------
    training, hidden
        Shapes (n, columns) and (n, quantities).
    epochs
        Passes that the network makes over the rows.
    """

    def __init__(self, training: NDArray, hidden: NDArray, *, epochs: int = 30) -> None:
        self._scores = normal_axes(training)
        hidden = hidden[:, hidden.std(axis=0) > 0]
        targets = np.clip(stats.zscore(hidden), -_MOST_SIGMAS, _MOST_SIGMAS).astype(np.float32)
        self._hidden = targets.shape[1]
        outputs = np.pad(targets, ((0, 0), (0, max(2 - self._hidden, 0))))  # one alone would lose its axis
        self._regressor = _trained(MLPRegressor(**_GUESSER), self._inputs(training), outputs, epochs)

    def _inputs(self, rows: NDArray) -> NDArray:
        return self._scores(rows).astype(np.float32)

    def __call__(self, rows: NDArray) -> NDArray:
        return self._regressor.predict(self._inputs(rows))[:, : self._hidden]


class LearnedAxes(GuessedAxes):
    """The log-odds of a label, of shape (n,), followed by the guesses."""

    def __init__(self, training: NDArray, label: NDArray, hidden: NDArray, *, epochs: int = 30) -> None:
        super().__init__(training, hidden, epochs=epochs)
        self._classifier = _trained(MLPClassifier(**_LABELLER), self._inputs(training), label, epochs)

    def log_odds(self, rows: NDArray) -> NDArray:
        odds = special.logit(self._classifier.predict_proba(self._inputs(rows))[:, 1].astype(float))
        return np.clip(odds, -_ODDS_LIMIT, _ODDS_LIMIT)

    def __call__(self, rows: NDArray) -> NDArray:
        return np.column_stack([self.log_odds(rows), super().__call__(rows)])
