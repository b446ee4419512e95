import os
import subprocess
import sys
from functools import partial
from pathlib import Path

import pytest
from hypothesis import settings

os.environ.setdefault("OMP_NUM_THREADS", "1")  # the tests already run on every core
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


def pytest_sessionstart(session):
    """Compile the engine once, before each of the processes that share out the tests would."""
    if not hasattr(session.config, "workerinput"):
        code = "import simfit; simfit.measure([[0.0]], [[1]]); simfit.measure([[0.0]])"
        subprocess.run([sys.executable, "-W", "ignore", "-c", code], check=True)


@pytest.fixture(scope="session", autouse=True)
def cache(tmp_path_factory):
    """Keep mock banks out of the user's own cache."""
    with pytest.MonkeyPatch.context() as patch:
        folder = tmp_path_factory.mktemp("cache")
        patch.setenv("SIMFIT_CACHE", str(folder))
        yield folder


@pytest.fixture(scope="session")
def data():
    folder = Path(os.environ.get("SIMFIT_DATA", Path(__file__).parents[2] / "shared" / "data"))
    if not (folder / "ceers").is_dir():
        pytest.skip("the real images are not distributed with simfit; point SIMFIT_DATA at them")
    return folder.resolve()


@pytest.fixture
def short_chains(monkeypatch):
    """For tests that need a fit, but are not about its sampler."""
    from simfit.fit import fitting

    monkeypatch.setattr(fitting, "sample", partial(fitting.sample, quick=True))


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Runs the command line in a scratch folder, and gives its exit status and all that it printed."""
    from simfit.cli import main

    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["simfit", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        printed = capsys.readouterr()
        return stopped.value.code, printed.out + printed.err

    return run
