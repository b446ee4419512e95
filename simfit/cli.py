"""The command line: arguments in, a library call, an exit status out.

Each command imports what it needs, so that the others start quickly.
"""

import sys
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from . import __version__
from .errors import InputError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)

ExperimentFile = Annotated[Path, typer.Argument(help="The experiment's YAML file.", show_default=False)]
Workers = Annotated[int | None, typer.Option(min=1, help="Cores to use.  [default: all]")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace another experiment's results.")]


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"simfit {__version__}")
        raise typer.Exit


@app.callback()
def _simfit(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Simulation-based inference on galaxy morphology."""


def _print_table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    typer.echo("\n" + "\n".join("   ".join(map(str.ljust, row, widths)).rstrip() for row in rows) + "\n")


def _warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        typer.secho(f"Warning: {warning}", fg="yellow")


@app.command()
def init(name: Annotated[str, typer.Argument(help="A shipped experiment, such as merger_frac.")]) -> None:
    """Write a shipped experiment to NAME.yaml."""
    shipped = {
        entry.name: entry for entry in files("simfit.experiments").iterdir() if entry.name.endswith(".yaml")
    }
    path = Path(name.removesuffix(".yaml") + ".yaml")
    if path.name not in shipped:
        raise InputError(
            f"no experiment is called {name!r}; choose from {', '.join(sorted(Path(n).stem for n in shipped))}"
        )
    if path.exists():
        raise InputError(f"{path} exists already; move it first")
    path.write_bytes(shipped[path.name].read_bytes())
    typer.echo(f"Wrote {path}")


@app.command()
def abc(
    experiment: ExperimentFile,
    output: Annotated[
        Path | None, typer.Option("--output", "-o", help="Folder to write.  [default: results/NAME]")
    ] = None,
    sampler: Annotated[
        str | None, typer.Option(metavar="smc|emcee", help="In place of the experiment's choice.")
    ] = None,
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Fit the merger fraction and its evolution."""
    from .fit import reporting, workflow

    result = workflow.run(experiment, output, sampler=sampler, workers=workers, overwrite=overwrite)
    _print_table(reporting.estimates(result.summary))
    typer.echo("\n".join(reporting.notes(result.summary)))
    _warn(result.summary["warnings"])
    typer.echo(f"Report: {result.folder / 'report.html'}")


@app.command()
def simulate(
    experiment: ExperimentFile,
    output: Annotated[Path, typer.Option("--output", "-o", help="Folder to write.", show_default=False)],
    workers: Workers = None,
    overwrite: Overwrite = False,
) -> None:
    """Write mock images and their truth table."""
    from .fit import simulation

    summary = simulation.simulate(experiment, output, workers=workers, overwrite=overwrite)
    typer.echo(f"Wrote {summary['n']:,} mock galaxies ({summary['mergers']:,} mergers) to {output}")


def main() -> None:
    try:
        app(prog_name="simfit")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(1)
