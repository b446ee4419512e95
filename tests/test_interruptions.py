"""A run that is stopped in each way, and then repeated, ends with the numbers of one that was not."""

import json
import os
import resource
import signal
import subprocess
import sys

import psutil
import pytest
from small_fits import TINY, write
from test_cluster import wait_for

import simfit


@pytest.mark.slow
def test_a_run_continues_after_every_kind_of_stop(tmp_path):
    path, cache = (
        write(tmp_path, **{**TINY, "fit": {"bank_size": 1500, "sampler": "emcee"}}),
        tmp_path / "cache",
    )
    whole = simfit.run(path, tmp_path / "whole", workers=1).summary

    def chunks():
        return {file: file.stat().st_mtime_ns for file in cache.rglob("[0-9]*.npy")}

    def start(workers, **options):
        command = [
            sys.executable,
            "-m",
            "simfit",
            "abc",
            path,
            "-o",
            tmp_path / "out",
            "--workers",
            str(workers),
        ]
        env = {**os.environ, "SIMFIT_CACHE": str(cache)}
        return psutil.Popen(
            command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, **options
        )

    def stopped(stop, workers=1):
        before = len(chunks())
        with start(workers) as process:
            wait_for(lambda: len(chunks()) > before)
            stop(process)
            printed = process.communicate()[0]
        assert process.returncode != 0
        return printed

    def kill_a_worker(process):
        max(process.children(), key=lambda child: child.memory_info().rss).kill()

    assert "repeat the command" in stopped(kill_a_worker, 2)
    assert "Traceback" not in stopped(lambda process: process.send_signal(signal.SIGINT))
    stopped(psutil.Process.kill)
    kept = chunks()
    with start(
        1, preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))
    ) as process:
        assert process.communicate()[0].startswith("Error:")  # the disk fills at the report
    assert not (tmp_path / "out" / "report.html").exists()
    with start(1) as process:
        process.communicate()
    assert json.loads((tmp_path / "out" / "summary.json").read_text()) == whole
    assert kept.items() <= chunks().items()
    assert not list((tmp_path / "out").glob(".*"))
