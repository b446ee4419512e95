"""Experiments small enough to fit in a test."""

from pathlib import Path

import yaml

from simulators.population.model import Population

USUAL = Population().usual
TRUTH = {"f0": 0.12, "m": 1.0}
FIXED = {name: value for name, value in USUAL.items() if name not in ("f0", "m", "size_offset", "minor_odds")}
SMALL = {
    "seed": 3,
    "observed": {"mock": {"n": 400, "truth": TRUTH}},
    "instrument": {"preset": "hst-wfc3-f160w"},
    "selection": {"magnitude": [20, 23.5]},
    "model": {"mergers": {"separation_arcsec": [0.5, 1.5]}},
    "parameters": FIXED,
    "fit": {"bank_size": 8000, "simulations": 20_000},
}
TINY = {
    "observed": {"mock": {"n": 60, "truth": {"f0": 0.3}}, "stamp_size": 48},
    "model": {"neighbours": False, "mergers": {"separation_arcsec": [0.5, 1.0]}},
    "parameters": {**FIXED, "m": 0, "size_offset": 0, "minor_odds": 0.07},
    "fit": {"bank_size": 1000, "sampler": "emcee"},
}


def write(folder, **changes):
    path = Path(folder) / "small.yaml"
    path.write_text(yaml.safe_dump({**SMALL, **changes}))
    return path


def width(interval):
    return (interval["hi68"] - interval["lo68"]) / 2
