"""Work on a real Dask cluster, on loopback."""

import json
import subprocess
import sys
import threading
import time
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from scenery import galaxies
from small_fits import TINY, write

from simfit.config.experiment import load_experiment
from simfit.parallel import cluster
from simfit.samples.forward import ForwardModel
from simfit.samples.mocks import measure_batches
from simfit.samples.surveys import survey_batch


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


@pytest.fixture(scope="module")
def dask(tmp_path_factory):
    """The scheduler's address, and its two workers' processes."""
    found = tmp_path_factory.mktemp("dask") / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *loopback, "--scheduler-file", found]
            process = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        wait_for(lambda: found.exists() and found.read_text().rstrip().endswith("}"))
        yield (
            json.loads(found.read_text())["address"],
            [start("worker", "--nthreads", "1", "--no-nanny") for _ in range(2)],
        )


@pytest.mark.slow
def test_a_bank_survives_a_killed_worker_and_equals_the_local_one(dask, tmp_path, monkeypatch):
    experiment = load_experiment(Path(__file__).parents[1] / "experiments" / "merger_frac.yaml")
    batch = replace(survey_batch(experiment, ForwardModel.from_experiment(experiment)), size=1500)
    monkeypatch.setenv("SIMFIT_CACHE", str(tmp_path / "local"))
    local = measure_batches([batch], 1, "")[0]
    monkeypatch.setenv("SIMFIT_CACHE", str(tmp_path / "cluster"))

    def kill_midway():
        wait_for(lambda: any((tmp_path / "cluster").rglob("*.npy")))
        dask[1][0].kill()

    killer = threading.Thread(target=kill_midway)
    killer.start()
    with cluster(dask[0]) as executor:
        remote = measure_batches([batch], executor, "")[0]
    killer.join()
    assert remote.tobytes() == local.tobytes()


@pytest.mark.parametrize("given", ["cube.fits", "stamps", "strip.fits", "strip.fits --segmap labels.fits"])
def test_measuring_equals_the_local_result(dask, cli, given):
    images, segmaps = galaxies(40)
    fits.writeto("cube.fits", images)
    fits.writeto("strip.fits", np.hstack(images))
    fits.writeto("labels.fits", np.hstack(segmaps * np.arange(1, 41)[:, None, None]))
    Path("stamps").mkdir()
    for i, image in enumerate(images[:9]):
        fits.writeto(f"stamps/{i}.fits", image)
    assert cli("measure", *given.split(), "--errors", 2, "-o", "local.ecsv")[0] == 0
    assert cli("measure", *given.split(), "--errors", 2, "-o", "remote.ecsv", "--scheduler", dask[0])[0] == 0
    local, remote = Table.read("local.ecsv"), Table.read("remote.ecsv")
    assert len(local) >= 9
    for name in set(local.colnames) - {"file", "flags"}:
        # Kernels that were just compiled can round differently from those loaded from disk.
        np.testing.assert_allclose(remote[name], local[name], rtol=1e-6, atol=1e-9, err_msg=name)


@pytest.mark.slow
def test_calibration_equals_the_local_one(dask, cli, monkeypatch, tmp_path):
    write(".", **TINY)
    for name, where in (("local", ["--workers", 1]), ("remote", ["--scheduler", dask[0]])):
        monkeypatch.setenv("SIMFIT_CACHE", str(tmp_path / f"{name}-cache"))
        options = "--surveys", 2, "--banks", 1, "--sampler", "emcee", "-o", name
        assert cli("calibrate", "small.yaml", *options, *where)[0] == 0
    fits = Table.read("remote/fits.ecsv")
    assert set(fits["parameter"]) == {"f0", "merger_fraction"}
    assert np.all(abs(fits["median"] - fits["truth"]) < 4 * fits["sigma"])
    assert Path("remote/summary.json").read_text() == Path("local/summary.json").read_text()
