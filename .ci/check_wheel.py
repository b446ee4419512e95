"""Check that the installed wheel holds every file, and that it works away from the checkout."""

import importlib
import pkgutil
import subprocess
import sys
import tempfile
from pathlib import Path

import simfit

ROOT, INSTALLED = Path(__file__).parents[1], Path(simfit.__file__).parents[1]
HOMES = {"simfit": "simfit", "simulators": "simulators", "experiments": "simfit/experiments"}

assert INSTALLED != ROOT, "install the wheel first"
for folder, home in HOMES.items():
    for path in (ROOT / folder).rglob("*.*"):
        if "__pycache__" not in path.parts:
            assert (INSTALLED / home / path.relative_to(ROOT / folder)).exists(), f"the wheel lacks {path}"

for module in pkgutil.walk_packages(simfit.__path__, "simfit."):
    if module.name != "simfit.__main__":
        importlib.import_module(module.name)

with tempfile.TemporaryDirectory() as scratch:
    subprocess.run([Path(sys.executable).with_name("simfit"), "init", "merger_frac"], cwd=scratch, check=True)
    assert (
        Path(scratch, "merger_frac.yaml").read_bytes() == (ROOT / "experiments/merger_frac.yaml").read_bytes()
    )
