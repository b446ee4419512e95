"""A trained model: what it needs to be given, and the table of its predictions."""

from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
from astropy.table import Column, MaskedColumn, Table
from numpy.typing import NDArray

from ..errors import InputError
from ..io.files import check_measurement, check_replaceable
from ..learning.classifier import VoteClassifier
from ..learning.novelty import Novelty
from ..survey import quality
from ..survey.quality import Quality
from . import storage
from .predictors import Predictors

FILE = "model.npz"
_BLOCK = 8192


@dataclass(frozen=True, kw_only=True)
class TrainedModel:
    """
    Attributes
    ----------
    columns, settings
        What it was trained on, and how that was measured; ``settings`` is empty if that is unknown.
    classifiers
        One per question. Its classes are 0 and 1, or a task's answers.
    simulated
        Whether the votes were.
    """

    columns: tuple[str, ...]
    settings: dict[str, Any]
    classifiers: dict[str, VoteClassifier]
    novelty: Novelty
    simulated: bool

    @classmethod
    def of(cls, predictors: Predictors, classifiers: dict[str, VoteClassifier], simulated: bool) -> Self:
        return cls(
            columns=predictors.names,
            settings=predictors.settings,
            classifiers=classifiers,
            novelty=Novelty().fit(predictors.values[predictors.usable]),
            simulated=simulated,
        )

    def save(self, folder: str | PathLike, *, overwrite: bool = False) -> None:
        """Write model.npz in a folder, for `simfit.predict` and ``simfit predict``."""
        check_replaceable([path := Path(folder) / FILE], (), overwrite)
        storage.save(vars(self), path)

    @classmethod
    def load(cls, path: Path) -> Self:
        """From its file, or from the folder that `simfit classify` wrote."""
        model = cls(**storage.load(path / FILE if path.is_dir() else path))
        check_measurement(model.settings.get("measurement", 1), path)
        return model

    def check(self, settings: dict[str, Any], name: str) -> list[str]:
        """Refuse columns from other settings or other kinds of image, and warn where that cannot be told."""
        if not (self.settings and settings):
            unknown = "The model's training table" if settings else name
            return [
                f"{unknown} does not record how it was measured, so the settings cannot be checked. "
                "simfit's .ecsv, .fits and .parquet tables do."
            ] * bool(self.settings or settings)
        idle = (
            "engine",
            "measurement",
            *quality.KEYS,
            *(("eta", "blend") if self.settings.get("footprint") == "segment" else ()),
        )
        if other := [
            key for key in self.settings if key not in idle and settings.get(key) != self.settings[key]
        ]:
            theirs, ours = (
                ", ".join(f"{key} {one.get(key)}" for key in other) for one in (settings, self.settings)
            )
            raise InputError(
                f"{name} was measured with {theirs}, but the model was trained with {ours}; "
                "measure it again as the model was, or give the images"
            )
        warnings = Quality.from_meta(self.settings).check(Quality.from_meta(settings), name, "the model")
        if settings.get("measurement", 1) != self.settings.get("measurement", 1):
            warnings.append(
                f"{name} and the model's galaxies have different versions of the measurement, whose values differ "
                "slightly; give the images, and they are measured as the model's were."
            )
        return warnings

    def scores(self, predictors: Predictors, trained: dict[str, NDArray] | None = None) -> dict[str, NDArray]:
        """Each question's scores, shape (n, classes); NaN for galaxies with nothing measured.

        ``trained`` has the rows that each classifier was trained on, which get their held-out scores.
        """
        rows, found = np.flatnonzero(predictors.usable), {}
        for name, classifier in self.classifiers.items():
            found[name] = np.full((len(predictors.values), len(classifier.classes_)), np.nan)
            for block in (rows[i : i + _BLOCK] for i in range(0, len(rows), _BLOCK)):
                found[name][block] = classifier.scores(predictors.values[block])
            if trained:
                found[name][trained[name]] = classifier.held_out_
        return found

    def table(self, ids: list[str], predictors: Predictors, scores: dict[str, NDArray]) -> Table:
        table = Table([Column(ids, "id", description="The galaxy's id")], meta={"simulated": self.simulated})
        for name, classifier in self.classifiers.items():
            table.add_columns(_columns(name, classifier, scores[name]), rename_duplicate=True)
        table.add_column(novelty_column(self.novelty, predictors), rename_duplicate=True)
        return table


def novelty_column(novelty: Novelty, predictors: Predictors) -> Column:
    values, usable = np.full(len(predictors.values), np.nan), predictors.usable
    values[usable] = novelty.score_samples(predictors.values if usable.all() else predictors.values[usable])
    return Column(values, "novelty", description="Distance from the nearest other galaxies; 1 is typical")


def _columns(name: str, classifier: VoteClassifier, scores: NDArray) -> list[Column]:
    missing, known = np.isnan(scores[:, 0]), np.nan_to_num(scores)
    chances = np.where(missing[:, None], np.nan, classifier.probabilities(known))
    calls = classifier.classes_[classifier.calls(known)]
    if classifier.threshold_ is None:
        found = [
            Column(np.where(missing, "", calls), f"{name}_class", description="The most probable answer")
        ]
        found += [
            Column(
                values,
                f"{name}_{answer}_probability",
                description="Chance that most votes are for this answer",
            )
            for answer, values in zip(classifier.classes_, chances.T, strict=True)
        ]
    else:
        about = f"1 where the score is over the threshold of least risk, {classifier.threshold_:.3f}"
        found = [
            MaskedColumn(calls, f"{name}_class", mask=missing, description=about),
            Column(scores[:, 1], f"{name}_score", description="The method's own output"),
            Column(chances[:, 1], f"{name}_probability", description="Chance that most votes are in favour"),
        ]
    return [
        *found,
        Column(chances.max(axis=1), f"{name}_certainty", description="The likeliest class's probability"),
    ]


def leading(values: NDArray, count: int) -> NDArray:
    """The rows of the ``count`` lowest values that are not NaN."""
    return np.argsort(np.asarray(values), kind="stable")[: min(count, np.isfinite(values).sum())]


def least_certain(table: Table, questions: list[str], count: int) -> Table:
    """For each question, the galaxies that people would do most good by looking at."""
    rows = [
        (name, table["id"][row], str(table[f"{name}_class"][row]), table[f"{name}_certainty"][row])
        for name in questions
        for row in leading(table[f"{name}_certainty"], count)
    ]
    return Table(rows=rows, names=("question", "id", "class", "certainty"))
