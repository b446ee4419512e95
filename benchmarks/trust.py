"""Does simfit know when its model is wrong, and which law is right? On surveys like the main job's.

python benchmarks/trust.py adequacy     how often right and wrong models are rejected
python benchmarks/trust.py laws         model probabilities, on surveys of known origin
python benchmarks/trust.py direct       direct mode beside the bank, on a small survey
"""

import json
import sys
import tempfile
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import simfit
from simfit.config.experiment import load_experiment
from simfit.fit.alternatives import compare_laws
from simfit.fit.calibration import share_bank
from simfit.fit.checks import check_fit
from simfit.fit.plan import FitPlan
from simfit.samples.forward import ForwardModel
from simfit.samples.surveys import selected_mocks, survey_batch
from simulators.instruments import AnalyticPSF
from simulators.mocks import Simulator
from simulators.population.model import Population
from simulators.scenes import Scene

EXPERIMENT = load_experiment(Path(__file__).parents[1] / "experiments" / "merger_frac.yaml")
MODEL = ForwardModel.from_experiment(EXPERIMENT)
BATCH = survey_batch(EXPERIMENT, MODEL)


@dataclass(frozen=True, kw_only=True)
class Rings(Simulator):
    """One target in ten is a bare ring."""

    def scene(self, conditions, choose, rng, kept=1.0):
        scene, truth = super().scene(conditions, choose, rng, kept)
        if rng.random() < 0.1:
            scene, turns = Scene(), np.exp(2j * np.pi * np.arange(40) / 40)
            scene.add_blobs(self.instrument.flux(truth.magnitude) / 40, rng.uniform(0.15, 0.4) * turns, 0.05)
        return scene, truth


def likelihoods(batches, understate_noise=1.0):
    """The main job's model against each batch's survey."""
    surveys = selected_mocks([replace(batch, stream=5000 + i) for i, batch in enumerate(batches)], None)
    for records in surveys:
        records["target"]["sky_sigma"] /= understate_noise
    plan = FitPlan.of(EXPERIMENT, MODEL, None)
    return plan, map(share_bank(plan, BATCH, surveys, 0), surveys)


def adequacy():
    usual, rng = BATCH.model.simulator, np.random.default_rng(0)
    wide = replace(
        usual, instrument=replace(usual.instrument, psf=AnalyticPSF(fwhm=1.3 * usual.instrument.psf.fwhm))
    )
    noisy = replace(usual, sample=replace(usual.sample, noise=1.3 * usual.sample.noise))
    rings = Rings(instrument=usual.instrument, population=usual.population, sample=usual.sample)
    cases = {
        "the right model": (usual, 40, 1.0),
        "PSF 30% wider than stated": (wide, 10, 1.0),
        "noise 30% above the mocks'": (noisy, 10, 1.3),  # a fit measures its noise, so this takes forcing
        "10% rings": (rings, 10, 1.0),
    }
    for name, (simulator, count, understate) in cases.items():
        found = likelihoods([replace(BATCH, model=replace(MODEL, simulator=simulator))] * count, understate)[
            1
        ]
        checks = [check_fit(likelihood.at_best_fit(), rng) for likelihood in found]
        blamed = Counter(statistic for check in checks for statistic in check.at_fault[:2]).most_common(3)
        print(
            f"{name}: {sum(not check.adequate for check in checks)} of {count} rejected; {blamed}", flush=True
        )


def laws():
    truths = {
        "no_evolution": {"f0": 0.15, "m": 0.0},
        "power_law": {"f0": 0.04, "m": 1.5},
        "power_law_exponential": {"f0": 0.1, "m": 3.8, "cutoff": 1.4},
    }
    origins = [name for name in truths for _ in range(3)]
    plan, found = likelihoods([replace(BATCH, theta=BATCH.theta | truths[name]) for name in origins])
    for name, likelihood in zip(origins, found, strict=True):
        models = compare_laws(likelihood.at_best_fit(), plan, np.random.default_rng(0))
        print(f"{name:<24}", {law: round(found.probability, 2) for law, found in models.items()}, flush=True)


def direct():
    fixed = {name: value for name, value in Population().usual.items() if name not in ("f0", "size_offset")}
    experiment = {
        "observed": {"mock": {"n": 120, "truth": {"f0": 0.25}}, "stamp_size": 56},
        "instrument": {"preset": "hst-wfc3-f160w"},
        "model": {"mergers": {"separation_arcsec": [0.5, 1.0]}},
        "parameters": {**fixed, "m": 0},
    }
    with tempfile.TemporaryDirectory() as scratch:
        for name, fit in {"bank": {}, "direct": {"direct": True, "simulations": 1000}}.items():
            Path(scratch, "fit.yaml").write_text(
                json.dumps({**experiment, "fit": {"bank_size": 8000, **fit}})
            )
            fitted = simfit.run(Path(scratch, "fit.yaml"), Path(scratch, name)).summary["parameters"]
            print(
                name,
                {
                    key: f"{one['median']:.3f} +- {(one['hi68'] - one['lo68']) / 2:.3f}"
                    for key, one in fitted.items()
                },
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        {"adequacy": adequacy, "laws": laws, "direct": direct}[sys.argv[1]]()
