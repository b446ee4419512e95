"""The commands of the label-free route."""

from pathlib import Path
from typing import Annotated

import typer

from .common import ExperimentFile, Folder, Overwrite, Scheduler, Workers, conclude


def abc(
    experiment: ExperimentFile,
    output: Folder = None,
    sampler: Annotated[
        str | None, typer.Option(metavar="smc|emcee", help="In place of the experiment's choice.")
    ] = None,
    compare_models: Annotated[
        bool, typer.Option("--compare-models", help="Also weigh the laws for f(z) against each other.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the merger fraction and its evolution."""
    from .. import parallel
    from ..fit import workflow

    with parallel.cluster(scheduler, workers) as where:
        conclude(
            workflow.run(
                experiment,
                output,
                sampler=sampler,
                compare_models=compare_models,
                workers=where,
                overwrite=overwrite,
            )
        )


def calibrate(
    experiment: ExperimentFile,
    output: Folder = None,
    surveys: Annotated[
        int, typer.Option(min=2, max=100_000, help="Mock surveys to draw from the prior.")
    ] = 200,
    banks: Annotated[
        int, typer.Option(min=1, help="Banks that they share; as many as surveys repeats the whole fit.")
    ] = 10,
    sampler: Annotated[str | None, typer.Option(metavar="smc|emcee", help="[default: both]")] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Test whether an experiment's intervals hold the truth as often as they say."""
    from .. import parallel
    from ..fit import calibration

    with parallel.cluster(scheduler, workers) as where:
        conclude(
            calibration.calibrate(
                experiment,
                output,
                surveys=surveys,
                banks=banks,
                sampler=sampler,
                workers=where,
                overwrite=overwrite,
            )
        )


def simulate(
    experiment: ExperimentFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder to write.", show_default=False)],
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Write mock images and their truth table."""
    from ..fit import simulation

    conclude(simulation.simulate(experiment, output, workers=workers, overwrite=overwrite))


COMMANDS = (abc, calibrate, simulate)
