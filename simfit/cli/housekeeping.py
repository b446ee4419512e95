"""`simfit init` and `simfit cache`."""

from importlib.resources import files
from pathlib import Path
from typing import Annotated

import typer

from ..errors import InputError
from ..report.text import aligned

_LISTED = 30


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


def cache(clear: Annotated[bool, typer.Option("--clear", help="Delete everything in it.")] = False) -> None:
    """List or clear the cache of mocks."""
    from ..io import cache as banks

    if clear:
        banks.clear()
    if entries := banks.contents():
        rows = [
            [name, f"{written:%Y-%m-%d %H:%M}", f"{size / 1e6:.1f}"]
            for name, written, size in entries[-_LISTED:]
        ]
        typer.echo(aligned([["Latest entries", "Written", "MB"], *rows]))
    typer.echo(
        f"{banks.cache_folder()}: {len(entries):,} entries, {sum(entry[2] for entry in entries) / 1e6:.1f} MB"
    )


COMMANDS = (init, cache)
