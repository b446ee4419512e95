"""`simfit predict` and `simfit novelty`: images or a table in, a row per galaxy out."""

from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Column, Table
from threadpoolctl import threadpool_limits

from ..errors import InputError
from ..learning.novelty import Novelty
from ..learning.prevalence import Prevalence, corrected_fraction
from ..parallel import Workers
from ..samples.galaxies import Galaxies
from ..survey.images import holds_image
from ..survey.naming import is_bitmap, is_fits, matching_files
from ..survey.quality import Quality
from ..survey.table_output import check_table_path
from .galaxies import from_images, from_table
from .model import TrainedModel, novelty_column
from .predictors import FEATURES, Predictors, resolve, settings_of
from .schema import Measuring

_FEWEST = 12
_COLUMNS = r"id,([^,]+_(class|score|probability|certainty),)*novelty,"


class _AsTrained(Measuring, frozen=True):
    """Models from before the measurement had a version record none."""

    measurement: int = 1


@dataclass(frozen=True)
class Prediction:
    """``fractions`` has an entry for each yes-or-no question."""

    table: Table
    questions: list[str]
    fractions: dict[str, Prevalence]
    warnings: list[str]


def _is_table(path: Path) -> bool:
    return path.is_file() and not is_bitmap(path) and not (is_fits(path) and holds_image(path))


def open_galaxies(inputs: Sequence[Path], id_column: str | None = None, **options: Any) -> Galaxies:
    """One table, or any number of images. ``options`` are those of `from_images`."""
    if not inputs[0].exists() and not matching_files(inputs[0]):
        raise InputError(f"no table or image found at {inputs[0]}")
    if not any(map(_is_table, inputs[:2])):
        return from_images(inputs, **options)
    if len(inputs) > 1 or any(options.values()):
        raise InputError("a table must be the only input, with no options for images")
    return from_table(inputs[0], id_column)


def check_output(output: Path, overwrite: bool, *inputs: Path | None) -> None:
    files = (path for pattern in inputs if pattern for path in matching_files(pattern))
    check_table_path(output, files, _COLUMNS, overwrite)


def _unmeasured(predictors: Predictors, name: str) -> list[str]:
    if not (usable := predictors.usable).any():
        raise InputError(f"no galaxy in {name} has any of the values that are needed")
    return [f"{np.sum(~usable):,} galaxies have nothing measured, so their rows are empty."] * (
        not usable.all()
    )


def apply(model: TrainedModel, galaxies: Galaxies, workers: Workers = None) -> Prediction:
    """Apply a model. Images are measured as its training galaxies were."""
    if galaxies.stamps and not model.settings:
        raise InputError(
            "the model was trained on a table that does not record how it was measured, so simfit cannot "
            f"measure images to match; give a table with the columns {', '.join(model.columns[:12])}"
        )
    if galaxies.table is not None:  # before the columns are looked for, since it is the likelier cause
        model.check(settings_of(galaxies.table), galaxies.name)
    elif galaxies.stamps:
        Quality.from_meta(model.settings).check(galaxies.stamps.quality, galaxies.name, "the model")
    way = _AsTrained(
        **{key: value for key, value in model.settings.items() if key in _AsTrained.model_fields}
    )
    predictors = Predictors.measured(galaxies, resolve(galaxies, model.columns, "the model"), way, workers)
    warnings = model.check(predictors.settings, galaxies.name) + _unmeasured(predictors, galaxies.name)
    warnings += ["The model was trained on SIMULATED votes."] * model.simulated
    with threadpool_limits(1):
        scores = model.scores(predictors)
        table = model.table(galaxies.ids, predictors, scores)
    fractions = {
        name: corrected_fraction(one.calls(scores[name][predictors.usable]), one.confusion_)
        for name, one in model.classifiers.items()
        if one.threshold_ is not None
    }
    for name, fraction in fractions.items():
        if fraction.corrected:
            table.meta |= {
                f"{name}_fraction_{key}": value for key, value in fraction.corrected._asdict().items()
            }
    return Prediction(table, list(model.classifiers), fractions, warnings)


def predict(model: Any, inputs: Any, *, workers: Workers = None) -> Table:
    """Apply a classifier to a table or to images.

    Parameters
    ----------
    model
        What `simfit.train` returned, or the folder or file that ``simfit classify`` saved.
    inputs
        A table in memory or in a file, or the names of images.
    workers
        Cores to measure images with; by default all.

    Returns
    -------
    Table
        Each galaxy's class, score and probability for each question. Its ``meta["warnings"]`` lists any doubts.

    Examples
    --------
    >>> table = simfit.measure(stamps)
    >>> len(predict(simfit.train(table, {"merger": table["intensity"] > 0.2}), table)) == len(table)
    True
    """
    model = model if isinstance(model, TrainedModel) else TrainedModel.load(Path(model))
    paths = [inputs] if isinstance(inputs, str | PathLike) else inputs
    galaxies = from_table(inputs) if hasattr(inputs, "keys") else open_galaxies(list(map(Path, paths)))
    found = apply(model, galaxies, workers)
    found.table.meta["warnings"] = found.warnings
    return found.table


def rank_novelty(
    galaxies: Galaxies, names: Sequence[str] = (), workers: Workers = None
) -> tuple[Table, list[str]]:
    """The galaxies from the most peculiar down, by the columns ``names``; and warnings."""
    chosen = resolve(galaxies, names or (FEATURES if galaxies.stamps else ()), "--statistics")
    predictors = Predictors.measured(galaxies, chosen, Measuring(), workers)
    if (count := predictors.usable.sum()) < _FEWEST:
        raise InputError(f"novelty compares galaxies with each other, so it needs {_FEWEST}, not {count}")
    with threadpool_limits(1):
        novelty = novelty_column(Novelty().fit(predictors.values[predictors.usable]), predictors)
    table = Table([Column(galaxies.ids, "id", description="The galaxy's id"), novelty])
    return table[np.argsort(-np.asarray(novelty), kind="stable")], _unmeasured(predictors, galaxies.name)
