"""Rewrite the tables of keys, parameters and columns from the code: python docs/reference.py"""

import re
from pathlib import Path
from typing import get_args

from simfit.config.experiment import Experiment
from simfit.config.settings import Schema
from simfit.labels.schema import Annotation, Classification
from simfit.morphology.columns import COLUMNS, FLUX
from simfit.studies.experiment import BiasExperiment
from simulators.population.laws import CutOffPowerLaw
from simulators.population.model import Population


def _keys(model, prefix="", skip=()):
    for name, field in model.model_fields.items():
        if name in skip:
            continue
        kinds = (
            [field.annotation, *get_args(field.annotation)] if name not in ("parameters", "questions") else []
        )
        section = next((kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Schema)), None)
        if section:
            yield from _keys(section, f"{prefix}{name}.")
            continue
        default = list(field.default) if isinstance(field.default, tuple) else field.default
        shown = (
            "" if field.is_required() or default in (None, [], {}) or name == "statistics" else str(default)
        )
        yield f"`{prefix}{name}`", shown.replace("'", "").lower(), field.description


def _parameters():
    for name, one in Population(law=CutOffPowerLaw()).parameters.items():
        prior = "{:g} to {:g}".format(*one.prior) + (
            f", Beta(1, {one.falloff:g})" if one.falloff != 1 else ""
        )
        yield f"`{name}`", f"{one.default:g}", prior, one.description


def _columns():
    for name, (unit, _, description) in COLUMNS.items():
        yield f"`{name}`", "the image's" if unit == FLUX else unit, description


TABLES = {
    "| Key | Default | Meaning |": lambda: _keys(Experiment),
    "| Key of a bias study | Default | Meaning |": lambda: _keys(
        BiasExperiment, skip=Experiment.model_fields
    ),
    "| Key of the labelled route | Default | Meaning |": lambda: {
        row[0]: row
        for model in (Classification, Annotation)
        for row in _keys(model, skip=("seed", "instrument", "selection", "model"))
    }.values(),
    "| Parameter | Usual | Default prior | Meaning |": _parameters,
    "| Column | Unit | Meaning |": _columns,
}


def refreshed(text):
    """The page with the rows under each known header made afresh."""
    for header, rows in TABLES.items():
        lines = [
            header,
            "|---" * (header.count("|") - 1) + "|",
            *("| " + " | ".join(row) + " |" for row in rows()),
        ]
        text = re.sub(re.escape(header) + r"\n(\|.*\n)*", "\n".join(lines) + "\n", text)
    return text


if __name__ == "__main__":
    for page in Path(__file__).parent.glob("*.md"):
        page.write_text(refreshed(page.read_text(encoding="utf-8")), encoding="utf-8")
