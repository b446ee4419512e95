"""`simfit.train`: a classifier from a table and votes, with no experiment file."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from ..config.settings import validate
from ..errors import InputError
from ..learning.classifier import VoteClassifier
from ..learning.scores import majority
from ..survey.tables import as_table
from .galaxies import from_table
from .methods import METHODS
from .model import TrainedModel
from .predictors import Predictors, resolve
from .schema import Voting
from .voted import attach_votes


def fit_classifier(
    method: str, values: NDArray, classes: NDArray, fractions: NDArray, seed: int
) -> VoteClassifier:
    """For one yes-or-no question, from each galaxy's class and its share of votes in favour."""
    classifier = VoteClassifier(METHODS[method].make(seed), random_state=seed)
    return classifier.fit(values, classes, np.column_stack([1 - fractions, fractions]))


def train(
    table: Any,
    votes: Any = None,
    *,
    columns: Sequence[str] = (),
    method: str = "forest",
    seed: int = 0,
    **voting: Any,
) -> TrainedModel:
    """Train a classifier for each question that people voted on. No file is written.

    Parameters
    ----------
    table
        Statistics or features with a row per galaxy: a file, an astropy table, a data frame or a dict of columns.
    votes
        A table with each galaxy's share of votes in favour, from 0 to 1, in a column for each question. Rows are
        paired by id, or in order if it has none. None if the votes are in ``table``; name their ``questions``.
    columns
        What to classify by, as names or letters; by default the eight statistics, or in another table every number.
    method
        ``"forest"``, ``"lasso"``, ``"svm"``, ``"pcr"``, ``"boosting"``, or for features ``"image"`` or ``"wndchrm"``.
    seed
        Fixes the training.
    **voting
        The keys of an experiment's ``votes`` section, such as ``questions``, ``total`` and ``annotator``.

    Returns
    -------
    TrainedModel
        Give it to `simfit.predict`, or store it with its ``save(folder)``.

    Examples
    --------
    >>> table = simfit.measure(stamps)
    >>> model = train(table, {"merger": table["intensity"] > 0.2})
    >>> "merger_probability" in simfit.predict(model, table).colnames
    True
    """
    if method not in METHODS:
        raise InputError(f"method {method!r} is not one of {', '.join(METHODS)}")
    given = validate(voting, Voting, Path.cwd(), "the option ")
    if given.table or (votes is None and not given.questions):
        raise InputError("give a table of votes as the second argument, or name their columns in questions")
    galaxies = from_table(table)
    voted = attach_votes(galaxies, None if votes is None else as_table(votes, "votes"), given, in_order=True)
    names = [columns] if isinstance(columns, str) else columns
    predictors = Predictors.of(galaxies.table, resolve(galaxies, names, "columns", voted.reserved))
    rows, warnings = voted.scorable(predictors.usable)
    for warning in voted.warnings + warnings:
        logging.getLogger(__name__).warning(warning)
    rng, classifiers = np.random.default_rng(seed), {}
    with threadpool_limits(1):
        for question, its in rows.items():
            fractions = voted.questions[question].fractions[its]
            classifiers[question] = fit_classifier(
                method, predictors.values[its], majority(fractions, rng), fractions, seed
            )
        return TrainedModel.of(predictors, classifiers, simulated=False)
