"""The commands as functions. Each imports what it needs when it runs."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from astropy.table import Table

from .parallel import Workers
from .results import Outcome
from .settings import Source, read_yaml, validate


def run(experiment: Source, output: str | PathLike | None = None, **options: Any) -> Outcome:
    """Run an experiment by the command that its sections call for: ``bias``, ``annotators``, ``classify`` or ``abc``.

    Parameters
    ----------
    experiment
        The YAML file, or a dict of the same keys.
    output
        The folder to write; by default results/<the file's name>.
    options
        That command's, such as ``sampler`` and ``overwrite``. ``workers`` is a number of processes or an
        Executor; results do not depend on it.

    Returns
    -------
    Outcome
        The ``folder`` and the ``summary``; for a fit, also the ``posterior`` and the ``catalog``.
    """
    given = experiment if isinstance(experiment, Mapping) else read_yaml(Path(experiment))
    sections, folder = set(given if isinstance(given, Mapping) else ()), Path(output) if output else None
    if "bias" in sections:
        from .studies import bias

        return Outcome(*bias.run(experiment, folder, **options))
    if "annotators" in sections:
        from .labels.annotators import annotators

        return Outcome(*annotators(experiment, folder, **options))
    if sections & {"classify", "votes", "zoo"}:
        from .labels.classify import classify

        return Outcome(*classify(experiment, folder, **options))
    from .fit import workflow

    return workflow.run(experiment, folder, **options)


def trend(
    table: str | PathLike, output: str | PathLike | None = None, *, overwrite: bool = False, **options: Any
) -> Outcome:
    """Bin a table's statistics by redshift. ``options`` are those of ``simfit trend``, such as ``bin_width``."""
    from .studies import trend

    given = validate({"table": table, **options}, trend.Trend, Path.cwd(), "the option ")
    return Outcome(*trend.run(given, Path(output) if output else None, overwrite=overwrite))


def predict(
    model: str | PathLike, inputs: str | PathLike | Sequence[str | PathLike], *, workers: Workers = None
) -> Table:
    """Apply the model that ``simfit classify`` saved to a table or to images. Warnings go in the table's meta."""
    from .labels import predict
    from .labels.model import Model

    paths = [Path(inputs)] if isinstance(inputs, str | PathLike) else list(map(Path, inputs))
    found = predict.predict(Model.load(Path(model)), predict.open_galaxies(paths), workers)
    found.table.meta["warnings"] = found.warnings
    return found.table
