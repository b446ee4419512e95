"""Progress bars, which show only on a terminal."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Any

from rich.console import Console
from rich.progress import Progress, TimeElapsedColumn


@contextmanager
def progress(description: str | None, total: int | None = None) -> Iterator[Callable[[int], None]]:
    """Show a bar, unless it has no description, and yield the function that advances it."""
    console = Console(stderr=True)
    columns = *Progress.get_default_columns(), TimeElapsedColumn()
    hidden = not (description and console.is_terminal)
    with Progress(*columns, console=console, disable=hidden, refresh_per_second=4) as bar:
        task = bar.add_task(f"{description or '':<30}", total=total)
        yield lambda steps: bar.advance(task, steps)
        bar.update(task, total=1, completed=1)


def counted[Part](
    parts: Iterable[Part], description: str, total: int | None, size: Callable[[Any], int] = len
) -> Iterator[Part]:
    """The parts as they come, while a bar counts their rows."""
    with progress(description, total) as advance:
        for part in parts:
            advance(size(part))
            yield part
