"""False alarms and power of simfit compare on measured mocks and on real galaxies, and its time."""

import os
import time
from pathlib import Path

import numpy as np
from astropy.table import Table

import simfit
from simfit.config.experiment import load_experiment
from simfit.samples.forward import ForwardModel
from simfit.samples.observed import observe

CANDELS = Path(os.environ.get("SIMFIT_DATA", "../shared/data")) / "candels-statistics/statistics_iband.csv"
TRIALS = 1000


def mocks():
    """Measured mocks of the main job's kind: the pairs, and the rest."""
    given = load_experiment(
        {
            "seed": 2027,
            "observed": {"mock": {"n": 20_000, "truth": {"f0": 0.25}}},
            "instrument": {"preset": "hst-wfc3-f160w"},
            "model": {"evolution": "constant", "mergers": {"separation_arcsec": [0.5, 1.5]}},
        }
    )
    survey = observe(given, ForwardModel.from_experiment(given), None)
    return Table(survey.targets), survey.truth["merger"]


def rate(title, draw, trials, **options):
    found = np.mean(
        [simfit.compare(*draw(), permutations=199, **options).p_value <= 0.05 for _ in range(trials)]
    )
    print(f"| {title} | {found:.1%} of {trials:,} |", flush=True)


if __name__ == "__main__":
    rng, (table, merger), real = np.random.default_rng(2027), mocks(), Table.read(CANDELS)

    def with_pairs(n, *fractions):
        pools = [rng.permutation(np.flatnonzero(merger == kind)) for kind in (False, True)]
        kinds = [rng.random(n) < fraction for fraction in fractions]
        return [
            table[np.where(its, pools[1][k * n :][:n], pools[0][k * n :][:n])] for k, its in enumerate(kinds)
        ]

    def split(by=None):
        score = 0 if by is None else sum((real[name] - real[name].mean()) / real[name].std() for name in by)
        second = rng.logistic(size=len(real)) < score
        return real[second], real[~second]

    rate("Mocks, 800 each, both with 10% of pairs", lambda: with_pairs(800, 0.1, 0.1), TRIALS)
    rate("CANDELS, halved at random", split, TRIALS)
    rate("CANDELS, split mostly by redshift and mass", lambda: split(["z.mode", "mass"]), TRIALS // 5)
    rate("The same, matched in both", lambda: split(["z.mode", "mass"]), TRIALS, match="redshift,mass")
    for n in (800, 400):
        rate(f"Mocks, {n} each, with 10% and 25% of pairs", lambda n=n: with_pairs(n, 0.1, 0.25), TRIALS // 5)
    for n in (1000, 100_000):
        start = time.perf_counter()
        simfit.compare(*(table[rng.integers(len(table), size=n)] for _ in range(2)))
        print(f"{n:,} each: {time.perf_counter() - start:.1f} s")
