"""Banks on a real Dask cluster, on loopback."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from simfit.experiment import load_experiment
from simfit.fit.mocks import measure_batches
from simfit.fit.observed import field_batch
from simfit.fit.setup import Setup
from simfit.parallel import cluster


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_a_bank_survives_a_killed_worker_and_equals_the_local_one(tmp_path, monkeypatch):
    experiment = load_experiment(Path(__file__).parents[1] / "experiments" / "merger_frac.yaml")
    batch, found = (
        replace(field_batch(experiment, Setup.from_experiment(experiment)), size=2000),
        tmp_path / "scheduler.json",
    )
    monkeypatch.setenv("SIMFIT_CACHE", str(tmp_path / "local"))
    local = measure_batches([batch], 2, "")[0]
    monkeypatch.setenv("SIMFIT_CACHE", str(tmp_path / "cluster"))
    with ExitStack() as stack:

        def start(*arguments):
            loopback = [
                "--host",
                "127.0.0.1",
                "--no-dashboard",
                "--dashboard-address",
                "127.0.0.1:0",
                "--scheduler-file",
                found,
            ]
            process = stack.enter_context(
                subprocess.Popen(
                    [sys.executable, "-m", "dask", *arguments, *loopback], stderr=subprocess.DEVNULL
                )
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        wait_for(lambda: found.exists() and found.read_text().rstrip().endswith("}"))
        workers = [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)]

        def kill_midway():
            wait_for(lambda: any((tmp_path / "cluster").rglob("*.npy")))
            workers[0].kill()

        killer = threading.Thread(target=kill_midway)
        killer.start()
        with cluster(json.loads(found.read_text())["address"]) as executor:
            remote = measure_batches([batch], executor, "")[0]
        killer.join()
    assert remote.tobytes() == local.tobytes()
