"""Options and printing that the commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

ExperimentFile = Annotated[Path, typer.Argument(help="The experiment's YAML file.", show_default=False)]
Workers = Annotated[int | None, typer.Option(min=1, help="Cores to use.  [default: all]")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace another experiment's results.")]
OverwriteFile = Annotated[
    bool, typer.Option("--overwrite", help="Replace a file that this command did not write; never an input.")
]
Fwhm = Annotated[
    float | None,
    typer.Option(min=0, help="The PSF's width in arcseconds, to check models by.  [default: the header's]"),
]
Folder = Annotated[
    Path | None, typer.Option("--output", "-o", help="Folder to write.  [default: results/NAME]")
]
TableFile = Annotated[
    Path,
    typer.Option(
        "--output", "-o", help="Table to write: .ecsv, .csv, .fits or .parquet.", show_default=False
    ),
]
Hdu = Annotated[
    str | None, typer.Option(help="The science HDU, by number or name; :r or :0 takes a plane of a cube.")
]
Scheduler = Annotated[str | None, typer.Option(metavar="ADDRESS", help="Work on this Dask cluster.")]


def warn(warnings: Sequence[str]) -> None:
    for warning in warnings:
        typer.secho(f"Warning: {warning}", fg="yellow")


def conclude(outcome: Any) -> None:
    """Print a command's results, its warnings, and where its report is."""
    typer.echo(outcome.text)
    warn(outcome.summary["warnings"])
    typer.echo(f"Report: {outcome.folder / 'report.html'}")
