"""A user's simulator in an experiment: its imports, its cache key and its errors."""

import os
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from multiprocessing import get_context

import pytest
from small_fits import write

import simfit
from simfit.config.experiment import load_experiment
from simfit.config.imports import Imports
from simfit.samples.forward import ForwardModel
from simfit.samples.mocks import Failures, measure_batches
from simfit.samples.surveys import selected_mocks, survey_batch
from simulators.custom import IMPORTED, searching

# The trial images, at the priors' centre, never reach the helper.
LAZY = """
import numpy as np

def draw(theta, conditions, instrument, rng):
    if theta["x"] == 0.5:
        return np.zeros((8, 8))
    {line}
    return np.zeros((helper.SIDE, 8))
"""


@pytest.fixture(autouse=True)
def forgotten():
    yield
    IMPORTED.forget()


def put(folder, files):
    """With one time for all, as edits within a second have."""
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
        os.utime(folder / name, (1e9, 1e9))


def batch(folder):
    path = write(
        folder,
        observed={"mock": {"n": 2, "truth": {"x": 0.9}}, "stamp_size": 32},
        model={"simulator": "own:draw", "mergers": {"separation_arcsec": [0.2, 0.5]}},
        parameters={"x": {"uniform": [0, 1]}},
    )
    experiment = load_experiment(path)
    return survey_batch(experiment, ForwardModel.from_experiment(experiment))


def side(folder, workers=1):
    return measure_batches([batch(folder)], workers, None, everything=True)[0]["target"]["stamp_height"][0]


@pytest.mark.parametrize(
    ("line", "edited", "others"),
    [
        ("import helper", "helper.py", {}),
        ("import helper", "deep.py", {"helper.py": "from deep import SIDE"}),
        ("from kit import helper", "kit/b/c.py", {"kit/helper.py": "from .b.c import SIDE"}),
        ("import importlib; helper = importlib.import_module('hel' + 'per')", "helper.py", {}),
    ],
)
def test_an_edited_helper_takes_effect(tmp_path, monkeypatch, line, edited, others):
    monkeypatch.setattr(sys, "dont_write_bytecode", False)
    put(tmp_path, {"own.py": LAZY.format(line=line), edited: "SIDE = 11", **others})
    assert side(tmp_path) == 11
    put(tmp_path, {edited: "SIDE = 12"})
    assert side(tmp_path) == 12


def test_a_helper_on_a_path_that_the_module_adds(tmp_path):
    start = "import os, sys\nsys.path.append(os.path.dirname(__file__) + '/lib')\n"
    for name, value in (("a", 11), ("b", 12), ("b", 13)):
        files = {"own.py": start + LAZY.format(line="import helper"), "lib/helper.py": f"SIDE = {value}"}
        put(tmp_path / name, files)
        assert side(tmp_path / name) == value


def test_a_reused_worker_follows_edits_and_folders(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path / "a")  # as when Python is started there
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        for name, value in (("a", 21), ("a", 22), ("b", 23)):
            put(
                tmp_path / name, {"own.py": LAZY.format(line="import helper"), "helper.py": f"SIDE = {value}"}
            )
            assert side(tmp_path / name, pool) == value


def test_the_key_ignores_the_folder_and_unrelated_files(tmp_path):
    for name in "ab":
        put(tmp_path / name, {"own.py": LAZY.format(line="import helper"), "helper.py": "", "plot.py": name})
    assert batch(tmp_path / "a").key == batch(tmp_path / "b").key


def test_libraries_count_by_version_and_editable_packages_by_source(tmp_path, monkeypatch):
    def fingerprint(files):
        put(tmp_path, files)
        with searching(tmp_path):
            return Imports("own").fingerprint()

    monkeypatch.syspath_prepend(tmp_path / "site-packages")
    monkeypatch.syspath_prepend(tmp_path / "src")
    about = "site-packages/shelf.dist-info/METADATA"
    files = {"own.py": "import shelf, kit", "src/kit/__init__.py": "", "site-packages/shelf.py": ""}
    files |= {about: "Name: shelf\nVersion: 1", "site-packages/shelf.dist-info/RECORD": "shelf.py,,"}
    first = fingerprint(files)
    assert fingerprint({"site-packages/shelf.py": "# no new version"}) == first
    assert (
        len({first, fingerprint({about: "Name: shelf\nVersion: 2"}), fingerprint({"src/kit/a.py": ""})}) == 3
    )


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("raise RuntimeError('no\\nlicence')", "RuntimeError: no licence"),
        ("open('absent.dat')", "absent.dat"),
        ("import sys; sys.exit('usage')", "SystemExit: usage"),
        ("def draw(:", "SyntaxError"),
    ],
)
def test_an_error_at_import_is_one_line(tmp_path, source, words):
    put(tmp_path, {"own.py": source})
    with pytest.raises(simfit.InputError, match=rf"\A.*cannot import.*{words}.*\Z"):
        batch(tmp_path)


def test_an_error_outlasts_the_cache(tmp_path, monkeypatch):
    put(tmp_path, {"own.py": LAZY.format(line="raise KeyError('no grid for x')")})
    mocks = batch(tmp_path)
    for _ in range(2):
        with pytest.raises(simfit.InputError, match=r"250 of 250 mocks \(KeyError: 'no grid for x'\)"):
            selected_mocks([mocks], 1)
        monkeypatch.setattr(type(mocks), "measure", None)


def test_failures_are_counted_across_chunks(tmp_path):
    put(tmp_path, {"own.py": LAZY.format(line="raise OSError('x' * int(1 + 50 * (rng.random() < 0.002)))")})
    failures = Failures()
    failures.add(measure_batches([replace(batch(tmp_path), size=2000)], 1, None, everything=True))
    errors = failures.summary()["errors"]
    assert list(errors) == ["OSError: x", "OSError: " + 51 * "x"] and sum(errors.values()) == 2000
