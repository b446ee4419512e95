"""No command loses a user's file, and a damaged one of our own is never believed."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from scenery import galaxies
from small_fits import TINY, write

from simfit.io import cache, files

VOTES = "id,merger\n1,0.5\n"


@pytest.fixture
def cube(cli):
    fits.writeto("images.fits", galaxies(14)[0])
    return "images.fits"


@pytest.mark.parametrize("command", ["measure", "features", "novelty --statistics G,C"])
@pytest.mark.parametrize("suffix", [".csv", ".ecsv", ".fits", ".parquet"])
def test_a_table_replaces_only_its_own_kind(cli, cube, command, suffix):
    output, arguments = Path(f"out{suffix}"), (*command.split(), cube, "-o", f"out{suffix}")
    output.write_text(VOTES)
    status, printed = cli(*arguments)
    assert (status, output.read_text()) == (1, VOTES), printed
    assert cli(*arguments, "--overwrite")[0] == cli(*arguments)[0] == 0


def test_a_table_that_the_user_added_to_is_kept(cli, cube):
    cli("measure", cube, "-o", "out.csv")
    edited = "".join(f"{line},checked\n" for line in Path("out.csv").read_text().splitlines())
    Path("out.csv").write_text(edited)
    assert (cli("measure", cube, "-o", "out.csv")[0], Path("out.csv").read_text()) == (1, edited)


@pytest.mark.parametrize(
    ("name", "options"), [("out.html", ["--report"]), ("figures/two-0.png", ["--diagnostics", "figures"])]
)
def test_pages_and_figures_replace_only_ours(cli, name, options):
    fits.writeto("two.fits", galaxies(2)[0][0])
    Path("figures").mkdir()
    Path(name).write_text("mine")
    arguments = "measure", "two.fits", "--central", "-o", "out.csv", *options
    assert (cli(*arguments)[0], Path(name).read_text()) == (1, "mine")
    assert cli(*arguments, "--overwrite")[0] == cli(*arguments)[0] == 0


@pytest.mark.parametrize(
    "arguments",
    [
        "abc small.yaml -o .",
        "simulate small.yaml -o .",
        "trend trend.ecsv -o .",
        "measure images.fits -o link.fits",
        "measure images.fits --catalog catalog.ecsv -o catalog.ecsv",
        "features images.fits -o images.fits",
        "novelty trend.ecsv -o trend.ecsv",
    ],
)
def test_an_input_is_never_replaced(cli, cube, arguments):
    Path("catalog.ecsv").write_text("id,mass\n" + "".join(f"g{i},10\n" for i in range(14)))
    Path("trend.ecsv").write_text("z,gini\n" + "".join(f"{0.1 + i / 200},{i % 7}\n" for i in range(200)))
    Path("link.fits").symlink_to(cube)
    write(".", **{**TINY, "observed": {"images": cube, "catalog": "catalog.ecsv"}})
    before = {path: path.read_bytes() for path in Path().iterdir()}
    status, printed = cli(*arguments.split(), "--overwrite")
    assert (status, "one of the inputs" in printed) == (1, True), printed
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_a_folder_of_our_own_results_keeps_a_file_that_the_user_put_there(cli):
    write(".", **{**TINY, "observed": {"mock": {"n": 5}, "stamp_size": 48}})
    arguments = "simulate", "small.yaml", "-o", "out", "--workers", 1
    assert cli(*arguments)[0] == cli(*arguments)[0] == 0
    Path("out/truth.ecsv").write_text(VOTES)
    assert (cli(*arguments)[0], Path("out/truth.ecsv").read_text()) == (1, VOTES)


@pytest.mark.parametrize(
    "arguments",
    [
        "measure images.fits -o folder.csv",
        "measure images.fits -o images.fits/out.csv",
        "abc small.yaml -o images.fits",
    ],
)
def test_an_unwritable_output_is_found_before_the_work(cli, cube, monkeypatch, arguments):
    monkeypatch.setattr("simfit.survey.sources.measure_source", None)
    monkeypatch.setattr("simfit.fit.plan.observe", None)
    write(".", **TINY)
    Path("folder.csv").mkdir()
    status, printed = cli(*arguments.split())
    assert (status, printed.startswith(f"Error: cannot write {arguments.split()[-1]}: ")) == (1, True), (
        printed
    )


def test_partial_files_go_once_their_run_has_ended(cli, cube):
    killed = "import os, pathlib, simfit.io.files as f\n"
    killed += "with f.replacing(pathlib.Path('a.csv')) as p: p.touch(); os._exit(0)"
    with files.replacing(Path("b.csv")) as running:
        running.touch()
        subprocess.run([sys.executable, "-c", killed], check=True)
        (old := Path(f".partial-{'0' * 32}.csv")).touch()
        os.utime(old, (0, 0))
        assert len(list(Path().glob(".partial*"))) == 3
        cli("measure", cube, "-o", "out.csv")
        assert list(Path().glob(".partial*")) == [running]


@pytest.mark.parametrize(
    "damage", [lambda data: data[:200] + bytes(len(data) - 200), lambda data: data[:-40], lambda data: b""]
)
def test_a_damaged_chunk_is_not_used(damage):
    cache.store_array("test/chunk", np.arange(100.0))
    np.testing.assert_array_equal(cache.load_array("test/chunk"), np.arange(100.0))
    path = cache.cache_folder() / "test/chunk.npy"
    path.write_bytes(damage(path.read_bytes()))
    assert cache.load_array("test/chunk") is None


@pytest.mark.parametrize("name", ["simfit/samples/mocks.py", "simfit/survey/targets.py", "simulators/sky.py"])
def test_the_cache_key_covers_the_code_behind_a_mock(monkeypatch, name):
    before, read = cache._code(), Path.read_bytes
    monkeypatch.setattr(Path, "read_bytes", lambda path: read(path) + b"#" * path.match(name))
    assert cache._code.__wrapped__() != before
