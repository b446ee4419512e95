"""The commands as functions. Each imports what it needs when it runs."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

from astropy.table import Table

from .config.settings import Source, read_yaml, validate
from .io.results import Outcome
from .parallel import Workers

if TYPE_CHECKING:
    from .fit.result import FitResult


def run(experiment: Source, output: str | PathLike | None = None, **options: Any) -> "Outcome | FitResult":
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
    Outcome or FitResult
        Either has the ``folder`` and the ``summary``.

    Examples
    --------
    >>> (run(experiment, "fit").folder / "report.html").exists()
    True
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
    """Bin a table's statistics by redshift and test their slopes, as ``simfit trend`` does.

    Parameters
    ----------
    table
        A file of statistics with a row per galaxy.
    output, overwrite
        As for `simfit.run`.
    **options
        Those of ``simfit trend``, such as ``columns``, and ``bin_width`` in redshift.

    Returns
    -------
    Outcome
        The ``folder`` and the ``summary``.

    Examples
    --------
    >>> redshift = np.linspace(0.1, 2, 200)
    >>> Table({"redshift": redshift, "gini": 0.6 - 0.05 * redshift}).write("table.csv")
    >>> round(trend("table.csv", "trends").summary["columns"]["gini"]["slope"], 3)
    -0.05
    """
    from .studies import trend

    given = validate({"table": table, **options}, trend.Trend, Path.cwd(), "the option ")
    return Outcome(*trend.run(given, Path(output) if output else None, overwrite=overwrite))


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
    from .labels import predict
    from .labels.galaxies import Galaxies
    from .labels.model import TrainedModel

    model = model if isinstance(model, TrainedModel) else TrainedModel.load(Path(model))
    paths = [inputs] if isinstance(inputs, str | PathLike) else inputs
    in_memory = hasattr(inputs, "keys")
    galaxies = Galaxies.from_table(inputs) if in_memory else predict.open_galaxies(list(map(Path, paths)))
    found = predict.predict(model, galaxies, workers)
    found.table.meta["warnings"] = found.warnings
    return found.table
