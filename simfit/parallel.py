"""The one place where work is spread over cores."""

import itertools
import os
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import Any

import loky

from .errors import InputError

Workers = int | Executor | None
"""A number of workers, any `concurrent.futures.Executor`, or None for a worker on every core."""

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")

# loky replaces a worker that has idled, or has grown by 300 MB since its first task, as one does that goes on
# to load the kernels. No task is lost. A worker that dies is another matter, and raises an error.
warnings.filterwarnings("ignore", "A worker (stopped|was restarted) while some jobs", UserWarning, "loky")


class _Inline(Executor):
    def submit[Result](self, fn: Callable[..., Result], /, *args: Any, **kwargs: Any) -> Future[Result]:
        future: Future[Result] = Future()
        future.set_result(fn(*args, **kwargs))
        return future


def _count(workers: int | None) -> int:
    if workers is not None and workers < 1:
        raise InputError(f"workers must be at least 1, not {workers}")
    return workers or loky.cpu_count()


def threads_of(workers: Workers) -> int | None:
    """For work on open files, which stays in this process."""
    return workers if isinstance(workers, int) else None


def _follow(parent: int) -> None:
    """Make a worker end when its parent does, however that ends, and leave Ctrl-C to the parent."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(0.5)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


@contextmanager
def _executor(workers: Workers, threads: bool) -> Iterator[tuple[Executor, int]]:
    """An executor, and how many tasks to keep in flight on it."""
    if isinstance(workers, Executor):
        yield workers, 1024
    elif (count := _count(workers)) == 1:
        yield _Inline(), 1
    elif threads:
        with ThreadPoolExecutor(count) as pool:
            yield pool, 2 * count
    else:
        processes = loky.get_reusable_executor(
            count, timeout=30, env=_ONE_THREAD, initializer=_follow, initargs=(os.getpid(),)
        )
        try:
            yield processes, 4 * count
        except KeyboardInterrupt:
            processes.shutdown(kill_workers=True)
            raise


def ordered_map[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: Workers, *, threads: bool = False
) -> Iterator[Result]:
    """``function`` of each item, in order. Items are taken only as workers come free, to bound memory.

    Local workers are processes, or with ``threads`` threads, which suit kernels that release the GIL.
    """
    with _executor(workers, threads) as (executor, in_flight):
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(executor.submit(function, item))
                if len(pending) >= in_flight:
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            for future in pending:
                future.cancel()


def completed[Item, Result](
    function: Callable[[Item], Result], items: Iterable[Item], workers: Workers
) -> Iterator[tuple[int, Result]]:
    """Each item's index and result as soon as it is ready, so that it can be saved before a slower one is."""
    with _executor(workers, False) as (executor, in_flight):
        numbered, pending = enumerate(items), dict[Future[Result], int]()
        try:
            while True:
                for index, item in itertools.islice(numbered, in_flight - len(pending)):
                    pending[executor.submit(function, item)] = index
                if not pending:
                    return
                for future in wait(pending, return_when=FIRST_COMPLETED).done:
                    yield pending.pop(future), future.result()
        finally:
            for future in pending:
                future.cancel()


@contextmanager
def cluster(address: str | None, otherwise: Workers = None) -> Iterator[Workers]:
    """An executor on the workers of a running dask.distributed scheduler; without an address, ``otherwise``."""
    if not address:
        yield otherwise
        return
    try:
        from distributed import Client
    except ImportError as error:
        raise InputError(
            "--scheduler needs dask.distributed: install simfit with its 'cluster' extra"
        ) from error
    with Client(address, set_as_default=False) as client:
        yield client.get_executor(pure=False)
