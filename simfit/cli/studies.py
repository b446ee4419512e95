"""`simfit bias`, `simfit trend` and `simfit compare`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from .common import ExperimentFile, Folder, Overwrite, Scheduler, Workers, conclude


def bias(
    experiment: ExperimentFile,
    output: Folder = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overwrite: Overwrite = False,
) -> None:
    """Find how statistics shift with depth, resolution and redshift."""
    from .. import api, parallel

    with parallel.cluster(scheduler, workers) as where:
        conclude(api.bias(experiment, output, workers=where, overwrite=overwrite))


def _column(text: str) -> Any:
    return typer.Option(metavar="COLUMN", help=text, show_default=False)


def trend(
    table: Annotated[Path, typer.Argument(help="Statistics, a row per galaxy.", show_default=False)],
    output: Folder = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES", help="Columns or letters, such as M,I,mass.  [default: the eight statistics]"
        ),
    ] = None,
    catalog: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Take the redshifts from this table, by id.")
    ] = None,
    redshift: Annotated[str | None, _column("Redshifts.  [default: found by name]")] = None,
    interval: Annotated[
        tuple[str, str] | None,
        typer.Option(metavar="LOW HIGH", help="Columns that bound each redshift.  [default: found by name]"),
    ] = None,
    level: Annotated[
        float | None, typer.Option(help="Per cent that the interval holds.  [default: 95]")
    ] = None,
    error: Annotated[
        str | None, _column("The redshifts' standard deviations, in place of an interval.")
    ] = None,
    scatter: Annotated[float | None, typer.Option(help="sigma / (1 + z), for galaxies with neither.")] = None,
    bin_width: Annotated[float, typer.Option(help="In redshift.")] = 0.2,
    span: Annotated[
        tuple[float, float] | None,
        typer.Option("--range", metavar="LOW HIGH", help="Redshifts that the bins span.  [default: all]"),
    ] = None,
    paper_cuts: Annotated[
        bool, typer.Option("--paper-cuts", help="Cut M, I and D by S/N and ellipticity as Freeman et al. do.")
    ] = False,
    min_sn: Annotated[float | None, typer.Option(help="The least sn_median, for every column.")] = None,
    max_ellipticity: Annotated[float | None, typer.Option(help="The greatest ellipticity, likewise.")] = None,
    overwrite: Overwrite = False,
) -> None:
    """Bin statistics by redshift, and test their slopes."""
    from ..studies import trend as workflow

    options = {
        "catalog": catalog,
        "columns": columns,
        "redshift": redshift,
        "interval": interval,
        "level": level,
        "error": error,
        "scatter": scatter,
        "bin_width": bin_width,
        "range": span,
        "paper_cuts": paper_cuts,
        "min_sn": min_sn,
        "max_ellipticity": max_ellipticity,
    }
    conclude(workflow.trend(table, output, overwrite=overwrite, **options))


def compare(
    first: Annotated[Path, typer.Argument(help="Statistics, a row per galaxy.", show_default=False)],
    second: Annotated[Path, typer.Argument(help="Those of the other sample.", show_default=False)],
    output: Folder = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            metavar="NAMES",
            help="Such as M,I,D; write gini=sm_gini where the tables differ.  [default: the eight statistics]",
        ),
    ] = None,
    match: Annotated[
        list[str] | None,
        typer.Option(metavar="NAMES", help="Make the samples alike in these first, such as redshift,mass."),
    ] = None,
    permutations: Annotated[int, typer.Option(help="Shuffles behind the p-values.")] = 999,
    seed: Annotated[int, typer.Option(help="Fixes the shuffles.")] = 0,
    overwrite: Overwrite = False,
) -> None:
    """Test whether two samples have the same morphologies."""
    from ..config.settings import validate
    from ..studies import compare_report as report

    options = {"columns": columns, "match": match, "permutations": permutations, "seed": seed}
    given = validate(
        {"first": first, "second": second, **options}, report.CompareFiles, Path.cwd(), "the option "
    )
    conclude(report.run(given, output, overwrite))


COMMANDS = (bias, trend, compare)
