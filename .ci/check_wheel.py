"""Check that the installed wheel holds every file, and fits a survey away from the checkout."""

import json
import os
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

with tempfile.TemporaryDirectory() as scratch:
    command, experiment = Path(sys.executable).with_name("simfit"), Path(scratch, "merger_frac.yaml")
    options = {"cwd": scratch, "env": {**os.environ, "SIMFIT_CACHE": scratch}, "check": True}
    subprocess.run([command, "init", "merger_frac"], **options)
    experiment.write_text(experiment.read_text().replace("1639", "100") + "fit: {bank_size: 1000}\n")
    subprocess.run([command, "abc", experiment.name, "--workers", "1"], **options)
    assert json.loads(Path(scratch, "results/merger_frac/summary.json").read_text())["n_observed"] == 100
