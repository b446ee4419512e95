"""`simfit bias` and `simfit trend`."""

from collections.abc import Callable

COMMANDS: tuple[Callable[..., None], ...] = ()
