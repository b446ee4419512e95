"""Time experiments/merger_frac.yaml beside statmorph, and compare its two samplers."""

import json
import os
import tempfile
from pathlib import Path

import galsim
import numpy as np
from commands import run_simfit
from peer import run_statmorph, seconds

from simfit.config.experiment import load_experiment
from simfit.samples.forward import ForwardModel
from simfit.samples.surveys import survey_batch
from simfit.survey.detection import Detector
from simulators.population.latents import Chooser

EXPERIMENT = Path(__file__).parents[1] / "experiments" / "merger_frac.yaml"


def one_mock():
    """Print the cost of a mock both ways, and return statmorph's share of the plain way."""
    experiment = load_experiment(EXPERIMENT)
    batch = survey_batch(experiment, ForwardModel.from_experiment(experiment))
    simulator, rng = batch.model.simulator, np.random.default_rng(0)
    choose, instrument = Chooser(simulator.population.latents, batch.theta), simulator.instrument
    batch.measure(range(200))
    ours = seconds(lambda: batch.measure(range(1000))) / 1000

    def plain_render():
        """The smooth components alone, which flatters the plain way: it is spared the clumps and tails."""
        scene = simulator.scene(simulator.sample.draw(rng), choose, rng)[0]
        scene.blobs.clear()
        profile = galsim.Convolve(scene.to_galsim(), instrument.psf.profile)
        return profile.drawImage(nx=84, ny=84, scale=instrument.pixel_scale, method="no_pixel")

    rendering = seconds(lambda: [plain_render() for _ in range(100)]) / 100
    found = [(mock.image, Detector()(mock.image).segmap) for mock in batch.mocks(range(130))]
    found = [(image, segmap, segmap[42, 42]) for image, segmap in found if segmap[42, 42]]
    run_statmorph(*found[0])
    measuring = seconds(lambda: [run_statmorph(*one) for one in found], 1) / len(found)
    print(
        f"one mock: {1e3 * ours:.2f} ms; GalSim {1e3 * rendering:.1f} ms + statmorph {1e3 * measuring:.0f} ms"
    )
    print(
        f"  {(rendering + measuring) / ours:.0f} times faster; statmorph needs {2000 * measuring:.0f} s for 2,000"
    )
    return measuring


def main():
    peer, summaries = 2000 * one_mock(), {}
    with tempfile.TemporaryDirectory() as scratch:
        runs = {
            "empty bank cache, nothing compiled": ("smc", "first"),
            "empty bank cache": ("smc", "second"),
            "refit": ("smc", "second"),
            "refit by emcee": ("emcee", "second"),
        }
        for name, (sampler, cache) in runs.items():
            env = {**os.environ, "SIMFIT_CACHE": f"{scratch}/{cache}", "NUMBA_CACHE_DIR": f"{scratch}/numba"}
            taken, memory = run_simfit(
                "abc", EXPERIMENT, "-o", f"{scratch}/{sampler}", "--sampler", sampler, env=env
            )
            print(f"{name:<36}{taken:5.0f} s, {taken / peer:.2f} of statmorph's, {memory:.2f} GB", flush=True)
            summaries[sampler] = json.loads(Path(scratch, sampler, "summary.json").read_text())
    for name, truth in summaries["smc"]["truth"].items():
        fitted = [{**summary, **summary["parameters"]}.get(name) for summary in summaries.values()]
        if fitted[0]:
            both = [f"{one['median']:7.3f} +- {(one['hi68'] - one['lo68']) / 2:.4f}" for one in fitted]
            print(f"{name:<20}true {truth:6.3f}   smc {both[0]}   emcee {both[1]}")
    fraction = summaries["smc"]["truth"]["merger_fraction"]
    print(
        f"counting error {np.sqrt(fraction * (1 - fraction) / 1639):.4f}, "
        f"p = {summaries['smc']['fit']['p_value']:.2f}"
    )


if __name__ == "__main__":
    main()
