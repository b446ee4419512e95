"""The command line: arguments in, a library call, words out.

Each command imports what it needs when it runs, so that the others start quickly.
"""

import sys
from concurrent.futures import BrokenExecutor
from typing import Annotated

import typer

from .. import __version__
from ..errors import InputError
from . import features, fit, housekeeping, labels, measure, studies
from .stopping import catching_stops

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


def _fail(message: str, status: int = 1) -> None:
    typer.echo(f"Error: {message}", err=True)
    sys.exit(status)


def main() -> None:
    with catching_stops() as signals:
        try:
            app(prog_name="simfit")
        except BaseException as error:
            if not signals:
                _explain(error)
                raise
    if signals:
        _fail("stopped; repeat the command to continue from what is cached", 128 + signals[0])


def _explain(error: BaseException) -> None:
    """End with one line, if the error is one that the user can put right."""
    if isinstance(error, InputError):
        _fail(str(error))
    if isinstance(error, OSError):
        _fail(str(error) if error.filename or not error.strerror else error.strerror)
    if isinstance(error, BrokenExecutor | MemoryError):
        _fail(
            "a worker was killed or memory ran out; repeat the command to continue, with fewer --workers if need be"
        )
