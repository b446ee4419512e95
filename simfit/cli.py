"""The command line: the list of commands, and the exit status."""

import sys
from concurrent.futures import BrokenExecutor
from typing import Annotated

import typer

from . import __version__
from .commands import features, fit, housekeeping, labels, measure, studies
from .errors import InputError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)

for group in (fit, measure, studies, labels, features, housekeeping):
    for command in group.COMMANDS:
        app.command()(command)


def _version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"simfit {__version__}")
        raise typer.Exit


@app.callback()
def _simfit(
    version: Annotated[bool, typer.Option("--version", callback=_version, help="Show the version.")] = False,
) -> None:
    """Simulation-based inference on galaxy morphology."""


def _fail(message: str) -> None:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(1)


def main() -> None:
    try:
        app(prog_name="simfit")
    except (InputError, OSError) as error:
        _fail(str(error))
    except (BrokenExecutor, MemoryError):
        _fail(
            "a worker was killed or memory ran out; repeat the command to continue, with fewer --workers if need be"
        )
