"""`simfit.run`: the one place where workflows meet. Each is imported when it is wanted."""

from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

from .config.settings import Source, read_yaml
from .io.results import Folder, Outcome

if TYPE_CHECKING:
    from .fit.result import FitResult


def bias(experiment: Source, output: Folder = None, **options: Any) -> Outcome:
    """A bias study, with the fit as one of its ways to count mergers."""
    from .fit.fitting import fit_galaxies
    from .studies.bias import run

    return run(experiment, output, fit_galaxies, **options)


def run(experiment: Source, output: Folder = None, **options: Any) -> Outcome | FitResult:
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
    sections = set(given if isinstance(given, Mapping) else ())
    if "bias" in sections:
        return bias(experiment, output, **options)
    if "annotators" in sections:
        from .labels.annotators import annotators

        return annotators(experiment, output, **options)
    if sections & {"classify", "votes", "zoo"}:
        from .labels.classify import classify

        return classify(experiment, output, **options)
    from .fit import workflow

    return workflow.run(experiment, output, **options)
