"""A user's own law and parameters get the bank, both samplers, calibration and the report."""

import re
from pathlib import Path

import numpy as np
import pytest
from scipy import stats
from small_fits import FIXED, SMALL, TINY, width, write

import simfit
from simfit.config.experiment import load_experiment
from simfit.inference.bank import Bank
from simfit.samples.forward import ForwardModel
from simfit.samples.surveys import survey_batch
from simulators import Latent, MergerLaw, Parameter, Part

MANUAL = (Path(__file__).parents[1] / "docs/own-model.md").read_text(encoding="utf-8")
LAW, PART = re.findall(r"```python\n(.*?)```", MANUAL, re.DOTALL)
KNOWN = {**FIXED, "size_offset": 0, "minor_odds": 0.07}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def defined(source, name):
    """As in a notebook."""
    made = {"__name__": "__main__"}
    exec(source, made)
    return made[name]


def peaked(law, **changes):
    observed = {"mock": {"n": 400, "truth": {"peak": 0.55, "z_peak": 2.2}}}
    return {
        **SMALL,
        "observed": observed,
        "model": {**SMALL["model"], "evolution": law},
        "parameters": KNOWN,
        **changes,
    }


def assert_recovered(summary, name, span):
    """Near the truth, and under half as wide as a uniform prior of this span."""
    interval = summary["parameters"][name]
    assert abs(interval["median"] - summary["truth"][name]) < 3 * width(interval)
    assert width(interval) < 0.5 * 0.34 * span


@pytest.mark.slow
def test_a_law_named_in_a_file_or_passed_in_python(cli, cache):
    Path("laws.py").write_text(LAW)
    status, printed = cli("abc", write(".", **peaked("laws:Peaked")), "-o", "named", "--compare-models")
    assert status == 0
    assert re.search(r"z_peak +[12]\.\d+", printed)
    assert float(re.search(r"laws:Peaked ([\d.]+\d)", printed)[1]) > float(
        re.search(r"no_evolution ([\d.]+)", printed)[1]
    )
    assert "f(z) = peak exp(" in Path("named/report.html").read_text(encoding="utf-8")
    before = set(cache.rglob("*.npy"))
    summary = simfit.run(peaked(defined(LAW, "Peaked")), "passed", sampler="emcee", workers=2).summary
    assert_recovered(summary, "peak", 0.6)
    assert_recovered(summary, "z_peak", 3)
    assert (
        len({path.parent for path in set(cache.rglob("*.npy")) - before}) == 1
    )  # the mock survey again, but not the bank


@pytest.mark.slow
def test_a_new_parameter_is_fitted_and_calibrated():
    model = {**SMALL["model"], "evolution": "constant", "parts": [defined(PART, "Nuclei")]}
    observed = {"mock": {"n": 300, "truth": {"f0": 0.15, "log_nucleus": -1.0}}}
    given = {**SMALL, "observed": observed, "model": model, "parameters": KNOWN}
    for sampler in ("smc", "emcee"):
        summary = simfit.run(given, sampler, sampler=sampler).summary
        assert_recovered(summary, "log_nucleus", 2)
        assert_recovered(summary, "f0", 0.6)
    summary = simfit.calibrate(given, "calibration", surveys=4, banks=1, sampler="emcee").summary
    assert summary["headline"] == ["merger_fraction", "f0", "log_nucleus"]
    assert abs(summary["samplers"]["emcee"]["parameters"]["log_nucleus"]["bias"]) < 0.15


@pytest.mark.slow
def test_a_law_is_calibrated():
    given = peaked(defined(LAW, "Peaked"), observed={"mock": {"n": 150}})
    found = simfit.calibrate(given, "out", surveys=12, banks=1, sampler="emcee").summary["samplers"]["emcee"]
    assert min(found["parameters"][name]["coverage95"] for name in ("peak", "z_peak")) >= 0.75


def test_a_part_changes_the_pixels_and_an_edit_the_cache_key():
    def batch(parts):
        given = load_experiment(write(".", **{**TINY, "model": {**TINY["model"], "parts": parts}}))
        return survey_batch(given, ForwardModel.from_experiment(given))

    Path("nuclei.py").write_text(PART)
    faint, again = batch(["nuclei:Nuclei"]), batch(["nuclei:Nuclei"])
    Path("nuclei.py").write_text(PART.replace("10 ** member", "99 * 10 ** member"))
    bright = batch(["nuclei:Nuclei"])
    assert faint.key == again.key != bright.key
    first, second = (one.measure(range(30))["target"] for one in (faint, bright))
    assert np.nanmedian(second["r50"]) < 0.6 * np.nanmedian(first["r50"])


def test_a_bank_reweights_a_continuous_latent_in_a_continuous_context():
    latent, rng = (
        Latent(lambda theta, z: stats.norm(theta["a"] + theta["b"] * z, theta["s"])),
        np.random.default_rng(0),
    )
    z, proposal = rng.uniform(0, 2, 200_000), {"a": 0.0, "b": 1.0, "s": 1.0}
    x = latent.distribution(proposal, z).rvs(random_state=rng)
    bank = Bank([latent.probability], np.stack([z, x], axis=-1)[:, None].astype("f4"), [(proposal, len(z))])
    theta = {"a": 0.5, "b": 0.6, "s": 0.5}
    weights, exact = bank.weights(theta), latent.probability(theta, z, x) / latent.probability(proposal, z, x)
    for quantity, expected in ((x, 1.1), ((x - 0.5 - 0.6 * z) ** 2, 0.25), (z, 1.0)):
        assert np.average(quantity, weights=weights) == pytest.approx(expected, abs=0.006)
        assert np.average(quantity, weights=weights) == pytest.approx(
            np.average(quantity, weights=exact), abs=0.002
        )
    counted = bank.counter((x > 1.1).astype(int), 2)({**theta, "a": np.array([0.5, 0.5])})
    assert counted / len(z) == pytest.approx(0.5, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "names"),
    [
        ({"evolution": defined(LAW, "Peaked")}, ["peak", "z_peak"]),
        (
            {"evolution": "binned", "redshift_bins": [0, 0.5, 1, 1.5, 2, 4]},
            ["f_1", "f_2", "f_3", "f_4", "f_5"],
        ),
    ],
)
def test_any_law_reaches_the_summary(changes, names, short_chains):
    observed, fit = {**TINY["observed"], "mock": {"n": 60}}, {"bank_size": 1000, "simulations": 4000}
    model = {**TINY["model"], **changes}
    summary = simfit.run(
        {**SMALL, "observed": observed, "model": model, "parameters": KNOWN, "fit": fit}
    ).summary
    assert list(summary["parameters"]) == summary["headline"] == names
    assert abs(summary["merger_fraction"]["median"] - summary["truth"]["merger_fraction"]) < 0.2


def law(fraction=lambda self, theta, redshift: theta["a"], **parameters):
    return type(
        "Law", (MergerLaw,), {"parameters": parameters or {"a": Parameter(0.1, (0, 1))}, "fraction": fraction}
    )


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"evolution": "nowhere:Law"}, "cannot import nowhere:Law: ModuleNotFoundError"),
        ({"evolution": "math:sqrt"}, "not a subclass of simulators.MergerLaw"),
        ({"evolution": law(lambda self, theta, z: theta["b"])}, "KeyError: 'b'"),
        ({"evolution": law(lambda self, theta, z: theta["a"] if z < 1 else 0)}, "truth value"),
        ({"evolution": law(lambda self, theta, z: np.nan * z)}, "NaN"),
        ({"evolution": law(a=(0, 1))}, "must be a simulators.Parameter"),
        ({"evolution": law(lambda self, theta, z: 0.1, roundness=Parameter(0, (0, 1)))}, "named 'roundness'"),
        ({"parts": [law()]}, "not a subclass of simulators.Part for this key"),
        (
            {"parts": [type("Idle", (Part,), {"parameters": {"a": Parameter(0, (0, 1))}})]},
            "only through latents",
        ),
    ],
)
def test_mistakes_are_named_before_any_work(changes, words):
    with pytest.raises(simfit.InputError, match=f"^model.*{re.escape(words)}"):
        simfit.run({**SMALL, "observed": {"mock": {"n": 50}}, "model": changes})


def test_priors_are_checked_against_the_law():
    for parameters, words in (({"peak": 2}, "peak must stay within"), ({"m": 0}, "has peak, z_peak")):
        with pytest.raises(simfit.InputError, match=words):
            load_experiment(peaked(defined(LAW, "Peaked"), parameters=parameters))
