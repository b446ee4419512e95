"""The commands of the labelled route."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
