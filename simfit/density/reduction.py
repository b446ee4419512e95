"""Reductions of many statistics to a few axes. Each is fitted to training rows and maps rows to points."""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import special
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier, MLPRegressor

Reduction = Callable[[NDArray], NDArray]

_MISSING = -3.0
_ODDS_LIMIT = 5.0


class NormalScores:
    """Maps each column to the normal quantile of its rank in the training rows.

    This tames long tails, and puts an atom (such as M = 0) at its middle rank. NaN goes below the rest.
    """

    def __init__(self, training: NDArray) -> None:
        self._maps = []
        for column in training.T:
            values, counts = np.unique(column[np.isfinite(column)], return_counts=True)
            ranks = (np.cumsum(counts) - 0.5 * counts) / max(counts.sum(), 1)
            self._maps.append(
                (values, special.ndtri(np.clip(ranks, 0.002, 0.998))) if values.size else ([0], [0])
            )

    def __call__(self, rows: NDArray) -> NDArray:
        scores = np.column_stack(
            [np.interp(column, *table) for column, table in zip(rows.T, self._maps, strict=True)]
        )
        return np.where(np.isfinite(rows), scores, _MISSING)


def named_axes(training: NDArray, columns: list[int]) -> Reduction:
    """The chosen columns, as normal scores."""
    scores = NormalScores(training[:, columns])
    return lambda rows: scores(rows[:, columns])


def principal_axes(training: NDArray, columns: list[int], components: int) -> Reduction:
    """The leading principal components of the chosen columns' normal scores."""
    scores = named_axes(training, columns)
    pca = PCA(components, svd_solver="full").fit(scores(training))
    return lambda rows: pca.transform(scores(rows))


def _trained(network: Any, inputs: NDArray, targets: NDArray, epochs: int) -> Any:
    network.set_params(
        max_iter=epochs, learning_rate_init=0.004, random_state=0, batch_size=min(256, len(inputs))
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
        self._scores = NormalScores(training)
        hidden = hidden[:, hidden.std(axis=0) > 0]
        targets = np.clip((hidden - hidden.mean(axis=0)) / hidden.std(axis=0), -4, 4).astype(np.float32)
        self._hidden = targets.shape[1]
        targets = np.pad(
            targets, ((0, 0), (0, max(2 - self._hidden, 0)))
        )  # so that it is always multi-output
        network = MLPRegressor(hidden_layer_sizes=(64, 48), alpha=0.1)
        self._regressor = _trained(network, self._inputs(training), targets, epochs)

    def _inputs(self, rows: NDArray) -> NDArray:
        return self._scores(rows).astype(np.float32)

    def __call__(self, rows: NDArray) -> NDArray:
        return self._regressor.predict(self._inputs(rows))[:, : self._hidden]


class LearnedAxes(GuessedAxes):
    """The log-odds of a label, of shape (n,), followed by the guesses."""

    def __init__(self, training: NDArray, label: NDArray, hidden: NDArray, *, epochs: int = 30) -> None:
        super().__init__(training, hidden, epochs=epochs)
        self._classifier = _trained(
            MLPClassifier((48, 24), alpha=0.03), self._inputs(training), label, epochs
        )

    def log_odds(self, rows: NDArray) -> NDArray:
        odds = special.logit(self._classifier.predict_proba(self._inputs(rows))[:, 1].astype(float))
        return np.clip(odds, -_ODDS_LIMIT, _ODDS_LIMIT)

    def __call__(self, rows: NDArray) -> NDArray:
        return np.column_stack([self.log_odds(rows), super().__call__(rows)])
