"""Time every feature, by command line and in Python, on a small input and one ten times larger.

python benchmarks/everything.py [FEATURE ...]

Each run starts with an empty cache of mocks and features, and with the kernels compiled. Python's time is that of the
call, in a fresh process that has imported simfit; memory is the command line's peak over all its processes.
"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from astropy.io import fits
from astropy.table import Table
from commands import run_simfit
from peer import stamps, statmorph_seconds

LETTERS = ("M", "I", "D", "C", "A", "S", "G", "M20")
TIMED = "import time, simfit\nfrom astropy.io import fits\n{}\nstart = time.time()\n{}\nprint(time.time() - start)"


def cube(n):
    images = stamps(50, 100, seed=7)[0]
    noise = np.random.default_rng(n).normal(0, 0.3, (n, 100, 100))
    fits.writeto("cube.fits", (images[np.arange(n) % 50] + noise).astype(np.float32), overwrite=True)


def table(n):
    """Made-up statistics, with simulated votes that follow two of them."""
    rng = np.random.default_rng(n)
    columns = dict(zip(LETTERS, rng.normal(size=(8, n)), strict=True))
    votes = rng.binomial(10, 1 / (1 + np.exp(1.5 - columns["I"] - columns["A"]))) / 10
    Table({"id": np.arange(n), "redshift": rng.uniform(0.2, 3, n), **columns, "merger": votes}).write(
        "table.csv", overwrite=True
    )


def experiment(**sections):
    Path("run.yaml").write_text(json.dumps(sections))


def mocks(n, **sections):
    survey = {"observed": {"mock": {"n": n}}, "selection": {"magnitude": [19, 24]}}
    experiment(**survey, instrument={"preset": "euclid-vis"}, **sections)


def voted(n, **sections):
    table(n)
    experiment(observed={"table": "table.csv"}, votes={"questions": ["merger"]}, **sections)


def trained(n):
    voted(500, classify={"splits": 2})
    run_simfit("classify", "run.yaml", "-o", "model", "--overwrite")
    table(n)


RUN = "simfit.run('run.yaml', 'py')"
# The small size, what prepares an input of a size, the command, and the same in Python.
FEATURES = {
    "measure": (500, cube, "measure cube.fits -o out.ecsv", "simfit.measure(fits.getdata('cube.fits'))"),
    "features": (
        100,
        cube,
        "features cube.fits -o out.parquet",
        "simfit.features(fits.getdata('cube.fits'))",
    ),
    "simulate": (300, mocks, "simulate run.yaml -o out", "simfit.simulate('run.yaml', 'py')"),
    "abc": (100, lambda n: mocks(n, fit={"bank_size": 15 * n}), "abc run.yaml -o out", RUN),
    "calibrate": (
        2,
        lambda n: (
            mocks(100, fit={"bank_size": 2000, "simulations": 20_000}, parameters={"m": 0})
            or ["--surveys", n]
        ),
        "calibrate run.yaml --banks 1 --sampler emcee -o out",
        "simfit.calibrate('run.yaml', 'py', surveys={n}, banks=1, sampler='emcee')",
    ),
    "bias": (
        150,
        lambda n: mocks(n, bias={"conditions": [{"shallower_by": 1}], "merger_fractions": ["gini_m20"]}),
        "bias run.yaml -o out",
        RUN,
    ),
    "trend": (
        10_000,
        table,
        "trend table.csv --scatter 0.05 -o out",
        "simfit.trend('table.csv', 'py', scatter=0.05)",
    ),
    "classify": (500, lambda n: voted(n, classify={"splits": 20}), "classify run.yaml -o out", RUN),
    "annotators": (200, lambda n: voted(n, annotators={"repeats": 5}), "annotators run.yaml -o out", RUN),
    "predict": (
        10_000,
        trained,
        "predict model table.csv -o out.ecsv",
        "simfit.predict('model', 'table.csv')",
    ),
    "novelty": (5000, table, "novelty table.csv -o out.ecsv", None),
}


def time_feature(name, n):
    _, prepare, command, call = FEATURES[name]
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        extra = prepare(n) or []
        taken, memory = run_simfit(
            *command.split(), *extra, env={**os.environ, "SIMFIT_CACHE": f"{scratch}/first"}
        )
        if call:
            code = TIMED.format(call.partition("(")[0], call.replace("{n}", str(n)))
            env = {**os.environ, "SIMFIT_CACHE": f"{scratch}/second"}
            call = float(subprocess.check_output([sys.executable, "-c", code], env=env))
    return taken, call or np.nan, memory


def main():
    peer = statmorph_seconds(*stamps(40, 100, seed=7))
    print(
        f"statmorph: {1e3 * peer:.0f} ms for each of measure's stamps; --help: {run_simfit('--help')[0]:.2f} s"
    )
    print("| Feature | Size | Command (s) | Python (s) | Memory (GB) | Ten times more costs |")
    for name in sys.argv[1:] or FEATURES:
        sizes = FEATURES[name][0], 10 * FEATURES[name][0]
        command, python, memory = np.transpose([time_feature(name, n) for n in sizes])
        cells = [
            f"{sizes[0]:,}, {sizes[1]:,}",
            *(f"{small:.1f}, {large:.1f}" for small, large in (command, python, memory)),
        ]
        growth = np.nanmax([command[1] / command[0], python[1] / python[0]])
        print(f"| `{name}` | {' | '.join(cells)} | {growth:.1f} times |", flush=True)


if __name__ == "__main__":
    main()
