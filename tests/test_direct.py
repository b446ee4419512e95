"""Surveys rendered afresh: by simfit's own simulator, and by a user's."""

from pathlib import Path

import numpy as np
import pytest
from small_fits import TINY, width, write

import simfit
from simfit.config.experiment import load_experiment
from simfit.fit.direct import DirectSampler
from simfit.fit.plan import FitPlan
from simfit.fit.problem import DensityProblem
from simfit.samples.forward import ForwardModel
from simfit.samples.surveys import survey_batch

BLOBS = """
import numpy as np

def blob(theta, conditions, instrument, rng):
    if rng.random() < 0.1:
        raise RuntimeError("unlucky")
    y, x = np.indices(conditions.shape) - 0.5 * (conditions.shape[0] - 1)
    sigma = theta["sigma"] * rng.lognormal(0, 0.1)
    light = np.exp(-0.5 * (x**2 + y**2) / sigma**2) / (2 * np.pi * sigma**2)
    return instrument.flux(conditions.magnitude) * light + rng.normal(0, conditions.noise, light.shape)
"""
OWN = {
    "observed": {"mock": {"n": 14, "truth": {"sigma": 2.5}}, "stamp_size": 32},
    "model": {"simulator": "blobs:blob", "mergers": {"separation_arcsec": [0.2, 0.5]}},
    "parameters": {"sigma": {"uniform": [1.5, 3.5]}},
    "fit": {"simulations": 1000},
}


@pytest.mark.slow
def test_direct_surveys_agree_with_the_bank(tmp_path):
    experiment = load_experiment(write(tmp_path, **{**TINY, "fit": {"bank_size": 4000}}))
    model = ForwardModel.from_experiment(experiment)
    plan = FitPlan.of(experiment, model, 1)
    space, _, mocks = plan.prepare()
    bank, rng = plan.likelihood(space, mocks), np.random.default_rng(0)
    summarise = DensityProblem(bank.observed, "kl", bank.simulate, bank).summariser(np.array([0.3]))
    for f0 in (0.05, 0.55):
        direct = summarise(DirectSampler(plan, bank).simulate(np.full((12, 1), f0), rng))
        banked = summarise(bank.simulate(np.full((500, 1), f0), rng))
        assert abs(banked.mean()) > 2 * banked.std()
        assert direct.mean() == pytest.approx(banked.mean(), abs=1.2 * banked.std())


@pytest.mark.slow
def test_a_users_simulator(cli):
    Path("blobs.py").write_text(BLOBS)
    summary = simfit.run(write(".", **OWN), "out", workers=1).summary
    sigma = summary["parameters"]["sigma"]
    assert abs(sigma["median"] - 2.5) < 3 * width(sigma) < 0.5
    assert summary["sampler"]["simulations"] <= 1000
    assert summary["sampler"]["failed_mocks"] > 1000
    assert summary["sampler"]["errors"] == {"RuntimeError: unlucky": summary["sampler"]["failed_mocks"]}
    assert "RuntimeError: unlucky" in " ".join(summary["warnings"])
    assert summary["sampler"]["converged"]
    assert "failed or gave NaN" in Path("out/report.html").read_text(encoding="utf-8")


@pytest.mark.slow
def test_direct_mode_recovers_the_fraction(cli):
    observed = {**TINY["observed"], "mock": {"n": 30, "truth": {"f0": 0.4}}}
    fit = {"bank_size": 2000, "direct": True, "simulations": 1000}
    summary = simfit.run(write(".", **{**TINY, "observed": observed, "fit": fit}), "out").summary
    fraction = summary["merger_fraction"]
    assert abs(fraction["median"] - summary["truth"]["merger_fraction"]) < 3 * width(fraction) < 0.45
    assert (summary["sampler"]["converged"], summary["sampler"]["failed_mocks"]) == (True, 0)
    assert "surveys rendered afresh" in Path("out/report.html").read_text(encoding="utf-8")


def test_a_simulator_may_draw_every_mock_into_one_array(tmp_path):
    reused = """
CANVASES = {}

def into_canvas(*given):
    image = blob(*given)
    canvas = CANVASES.setdefault(image.shape, np.empty(image.shape, np.float32))
    canvas[:] = image
    return canvas
"""
    (tmp_path / "blobs.py").write_text(BLOBS + reused)
    sizes = []
    for name in ("blob", "into_canvas"):
        model = {**OWN["model"], "simulator": f"blobs:{name}"}
        experiment = load_experiment(write(tmp_path, **{**OWN, "model": model}))
        sizes.append(survey_batch(experiment, ForwardModel.from_experiment(experiment)).measure(range(8)))
    np.testing.assert_array_equal(*(one["target"]["size"] for one in sizes))
    assert len(set(sizes[1]["target"]["size"])) > 4


def test_simulate_says_why_mocks_were_left_out(cli):
    Path("blobs.py").write_text(BLOBS)
    status, printed = cli("simulate", write(".", **OWN), "-o", "out", "--workers", 1)
    assert (status, "RuntimeError: unlucky" in printed) == (0, True)


@pytest.mark.slow
def test_galaxies_that_a_users_simulator_cannot_make(cli):
    Path("blobs.py").write_text(BLOBS)
    observed = {**OWN["observed"], "mock": {"n": 14, "truth": {"sigma": 1.0}}}
    summary = simfit.run(write(".", **{**OWN, "observed": observed}), "out", workers=1).summary
    assert not summary["sampler"]["converged"]
    assert "does not reach these galaxies" in " ".join(summary["warnings"])


def test_a_users_simulator_is_compared_by_the_chosen_divergence(cli, monkeypatch):
    def stop(problem, *_, **__):
        floor = 0.5 / 14
        p, q = problem.observed, np.eye(3)[None, :1]
        assert problem.distance(q) == pytest.approx([np.abs(p - q).sum() / 2 / (1 + 3 * floor)])
        raise simfit.InputError("stopped")

    monkeypatch.setattr("simfit.fit.direct.abc_smc", stop)
    Path("blobs.py").write_text(BLOBS)
    with pytest.raises(simfit.InputError, match=r"stopped.*RuntimeError: unlucky"):
        simfit.run(write(".", **OWN, comparison={"divergence": "tv", "space": "pca"}), "out", workers=1)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"model": {"simulator": "absent:blob"}}, "cannot import"),
        ({"model": {"simulator": "textwrap:dedent"}}, "TypeError"),
        ({"fit": {"sampler": "emcee"}}, "emcee needs the bank"),
        ({"observed": {"mock": {"n": 16}}}, "needs a value for sigma"),
    ],
)
def test_simulators_that_cannot_be_used(cli, changes, words):
    status, printed = cli("abc", write(".", **{**OWN, **changes}))
    assert (status, words in printed) == (1, True)
