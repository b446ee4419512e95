"""Ending a command cleanly on Ctrl-C or kill."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_AGAIN = 1.0  # seconds after which a stop that was swallowed is raised again


@contextmanager
def catching_stops() -> Iterator[list[int]]:
    """Yield the list of the signals received. Each raises KeyboardInterrupt, so that partial files are removed.

    Compiled code may swallow that exception or turn it into another, so only the list can be trusted.
    """
    received: list[int] = []

    def stop(number: int, _: Any) -> None:
        received.append(number)
        sys.unraisablehook = lambda _: None
        signal.signal(signal.SIGALRM, stop)
        signal.setitimer(signal.ITIMER_REAL, _AGAIN)
        raise KeyboardInterrupt

    # A shell tells background jobs to ignore Ctrl-C.
    heeded = [
        number for number in (signal.SIGINT, signal.SIGTERM) if signal.getsignal(number) != signal.SIG_IGN
    ]
    before = {number: signal.signal(number, stop) for number in heeded}
    try:
        yield received
    finally:
        if received:
            signal.setitimer(signal.ITIMER_REAL, 0)
        for number, handler in before.items():
            signal.signal(number, signal.SIG_DFL if received else handler)
