"""The commands of the label-free route."""

from contextlib import nullcontext
from pathlib import Path
from typing import Annotated

import typer

from .common import ExperimentFile, Folder, Overwrite, Scheduler, Workers, print_table, warn


def abc(
    experiment: ExperimentFile,
    output: Folder = None,
    sampler: Annotated[
        str | None, typer.Option(metavar="smc|emcee", help="In place of the experiment's choice.")
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the merger fraction and its evolution."""
    from .. import parallel
    from ..fit import reporting, workflow

    with parallel.cluster(scheduler) if scheduler else nullcontext(workers) as where:
        result = workflow.run(experiment, output, sampler=sampler, workers=where, overwrite=overwrite)
    print_table(reporting.estimates(result.summary))
    typer.echo("\n".join(reporting.notes(result.summary)))
    warn(result.summary["warnings"])
    typer.echo(f"Report: {result.folder / 'report.html'}")


def simulate(
    experiment: ExperimentFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder to write.", show_default=False)],
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Write mock images and their truth table."""
    from ..fit import simulation

    summary = simulation.simulate(experiment, output, workers=workers, overwrite=overwrite)
    typer.echo(f"Wrote {summary['n']:,} mock galaxies ({summary['mergers']:,} mergers) to {output}")


COMMANDS = (abc, simulate)
