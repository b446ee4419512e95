"""Timing the command line, with the peak memory of all its processes together."""

import contextlib
import subprocess
import sys
import time

import psutil


def run_simfit(*arguments, env=None):
    """Seconds and gigabytes."""
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(
        [sys.executable, "-m", "simfit", *map(str, arguments)], env=env, stdout=subprocess.DEVNULL
    )
    while process.poll() is None:
        with contextlib.suppress(psutil.Error):
            peak = max(
                peak, sum(one.memory_info().rss for one in (process, *process.children(recursive=True)))
            )
        time.sleep(0.02 if time.perf_counter() - start < 3 else 0.2)
    if process.returncode:
        raise SystemExit(f"simfit {arguments[0]} failed")
    return time.perf_counter() - start, peak / 1e9
