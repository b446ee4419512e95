"""Whole fits, on banks small enough to be quick."""

import json
import re
from dataclasses import replace
from hashlib import sha256
from pathlib import Path

import arviz
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from sklearn.metrics import roc_auc_score
from small_fits import FIXED, TINY, TRUTH, width, write

import simfit
from simfit.config.experiment import load_experiment
from simfit.fit import fitting
from simfit.fit.plan import FitPlan
from simfit.samples.forward import ForwardModel
from simfit.samples.mocks import measure_batches
from simfit.samples.observed import observe
from simfit.samples.surveys import survey_batch
from simfit.survey.targets import STATISTICS


@pytest.fixture(scope="module")
def fitted(tmp_path_factory):
    folder = tmp_path_factory.mktemp("fit")
    return simfit.run(write(folder), folder / "out")


def test_the_truth_is_recovered(fitted):
    summary = fitted.summary
    for name, interval in {"merger_fraction": summary["merger_fraction"], **summary["parameters"]}.items():
        assert abs(interval["median"] - summary["truth"][name]) < 3 * width(interval), name
    fraction = summary["merger_fraction"]["median"]
    assert 0.9 < width(summary["merger_fraction"]) / np.sqrt(fraction * (1 - fraction) / 400) < 2
    assert summary["fit"]["adequate"]
    assert summary["sampler"]["adjusted"]


def test_merger_probabilities_are_sharp_and_calibrated(fitted):
    catalogue = Table.read(fitted.folder / "catalog.ecsv")
    assert roc_auc_score(catalogue["true_merger"], catalogue["merger_probability"]) > 0.88
    assert catalogue["merger_probability"].mean() == pytest.approx(catalogue["true_merger"].mean(), abs=0.05)


def test_the_files(fitted):
    summary = json.loads((fitted.folder / "summary.json").read_text())
    posterior = arviz.from_netcdf(fitted.folder / "posterior.nc").posterior
    report = (fitted.folder / "report.html").read_text(encoding="utf-8")
    assert summary["n_observed"] == 400
    assert float(posterior["f0"].median()) == pytest.approx(summary["parameters"]["f0"]["median"])
    assert float(arviz.rhat(posterior)["merger_fraction"]) < 1.05
    assert "MOCK" in report
    assert set(re.findall(r'(?:src|href)="(\w+)', report)) == {"data"}


@pytest.mark.slow
def test_emcee_agrees_and_renders_nothing_new(fitted, cache, cli):
    before = set(cache.rglob("*.npy"))
    status, printed = cli("abc", write("."), "--sampler", "emcee", "--compare-models")
    summary = json.loads(Path("results/small/summary.json").read_text())
    assert (status, set(cache.rglob("*.npy"))) == (0, before)
    assert f"{summary['merger_fraction']['median']:.3f}" in printed
    assert sum(model["probability"] for model in summary["models"].values()) == pytest.approx(1)
    for name in ("f0", "m"):
        ours, theirs = summary["parameters"][name], fitted.summary["parameters"][name]
        assert abs(ours["median"] - theirs["median"]) < 0.5 * width(theirs)
        assert width(ours) == pytest.approx(width(theirs), rel=0.25)


@pytest.mark.parametrize(
    "comparison",
    [
        {"space": "pca", "divergence": "hellinger"},
        {"space": "statistics", "statistics": ["A", "I", "D"], "divergence": "js"},
    ],
)
@pytest.mark.slow
def test_other_spaces_and_divergences(fitted, tmp_path, comparison, short_chains):
    fraction = simfit.run(write(tmp_path, comparison=comparison), tmp_path / "out").summary["merger_fraction"]
    assert abs(fraction["median"] - fitted.summary["truth"]["merger_fraction"]) < 3 * width(fraction) < 0.3


@pytest.mark.slow
def test_a_wrong_model_is_called_out(fitted, cli, short_chains):
    observed = {"mock": {"n": 400, "truth": {**TRUTH, "size_offset": 0.0}}}
    status, printed = cli(
        "abc", write(".", observed=observed, parameters={**FIXED, "size_offset": -0.15}), "--sampler", "emcee"
    )
    assert status == 0
    assert re.search("does not fit.*rpetro_circ", printed)


def test_another_experiments_results_are_kept(fitted, cli):
    before = (fitted.folder / "summary.json").read_bytes()
    status, printed = cli("abc", write(".", seed=4), "-o", fitted.folder)
    assert (status, (fitted.folder / "summary.json").read_bytes()) == (1, before)
    assert "--overwrite" in printed


@pytest.mark.slow
def test_mocks_depend_on_neither_the_workers_nor_a_damaged_cache(tmp_path, monkeypatch):
    experiment = load_experiment(write(tmp_path))
    batch, runs = survey_batch(experiment, ForwardModel.from_experiment(experiment)), []
    for folder, workers in (("one", 1), ("two", 2), ("two", 1)):
        monkeypatch.setenv("SIMFIT_CACHE", str(tmp_path / folder))
        runs.append(measure_batches([batch], workers, "")[0].tobytes())
        chunk = next((tmp_path / folder).rglob("*.npy"))
        chunk.write_bytes(chunk.read_bytes()[:999])
    assert runs[0] == runs[1] == runs[2]


def test_whatever_shapes_a_bank_changes_its_key(tmp_path):
    def key(**changes):
        experiment = load_experiment(write(tmp_path, **changes))
        return survey_batch(experiment, ForwardModel.from_experiment(experiment))

    changes = [
        {},
        {"seed": 9},
        {"instrument": {"preset": "hst-wfc3-f160w", "fwhm": 0.19}},
        {"selection": {"magnitude": [20, 23]}},
        {"model": {"neighbours": False}},
    ]
    assert len({key(**change).key for change in changes}) == len(changes)
    assert replace(key(), size=7).key == key().key


@pytest.mark.slow
def test_simulated_images_measure_like_the_mock_survey(fitted, cli):
    assert cli("simulate", write("."), "-o", "mocks")[0] == 0
    truth, cube = Table.read("mocks/truth.ecsv"), fits.getdata("mocks/images.fits")
    assert cube.shape == (400, 84, 84)
    np.testing.assert_array_equal(truth["merger"], fitted.catalog["true_merger"])
    experiment = load_experiment(
        write(".", observed={"images": "mocks/images.fits", "catalog": "mocks/truth.ecsv"})
    )
    survey = observe(experiment, ForwardModel.from_experiment(experiment), 1)
    for name in STATISTICS:
        np.testing.assert_array_equal(survey.targets[name], fitted.catalog[name])


@pytest.mark.slow
def test_a_measured_catalogue_stands_in_for_its_images(fitted, cli):
    observed = {"catalog": str(fitted.folder / "catalog.ecsv")}
    result = simfit.run(write(".", observed=observed), "again")
    assert result.summary["merger_fraction"] == fitted.summary["merger_fraction"]
    assert result.summary["inputs"] == {
        "observed.catalog": sha256((fitted.folder / "catalog.ecsv").read_bytes()).hexdigest()
    }
    status, printed = cli(
        "abc", write(".", observed=observed, model={"mergers": {"separation_arcsec": [0.5, 1.2]}})
    )
    assert (status, "widest_separation 1.5 arcsec" in printed) == (1, True)
    table = Table.read(observed["catalog"])
    table.write("bare.csv")
    table.meta["measurement"] += 1
    table.write("other.ecsv")
    assert "of the measurement; upgrade" in cli("abc", write(".", observed={"catalog": "other.ecsv"}))[1]
    assert "observed.images" in cli("abc", write(".", observed={"catalog": "bare.csv"}))[1]


def test_dropping_minor_companions_turns_them_into_mergers(fitted):
    systematic = fitted.summary["systematic"]
    assert systematic["error"] == systematic["variants"]["no minor companions"]["shift"] > 0


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({}, "redshift"),
        ({"parameters": {"m": 0, "pair_odds": {"uniform": [0, 1]}}}, "pair_odds cannot be used"),
        ({"parameters": {"m": 0, "pair_odds": 0.5}}, "pair_odds cannot be used"),
        ({"parameters": {"m": 0, "size_evolution": 1}, "selection": {}}, "several redshifts"),
        ({"parameters": {"m": 0}, "selection": {"magnitude": [5, 6]}}, "leaves 0 targets"),
        ({"parameters": {"m": 0}, "instrument": {"preset": "jwst-nircam-f200w"}}, "pixel_scale"),
        ({"parameters": {"m": 0}, "instrument": {"preset": "hst-wfc3-f160w", "psf": "psf.fits"}}, "NaN"),
        ({"parameters": {"m": 0}, "model": {"mergers": {"separation_arcsec": [1, 9]}}}, "larger stamps"),
    ],
)
def test_images_that_cannot_be_fitted(cli, changes, words):
    from scenery import galaxies

    fits.writeto("cube.fits", galaxies(12)[0], fits.Header({"PIXSCALE": 0.06}))
    fits.writeto("psf.fits", np.full((5, 5), np.nan))
    status, printed = cli("abc", write(".", observed={"images": "cube.fits"}, **changes))
    assert status == 1
    assert words in printed


@pytest.mark.slow
def test_real_jwst_stamps(data, tmp_path, short_chains):
    observed = {
        "images": str(data / "ceers/f200w/ceers_f200w_{id}.fits"),
        "catalog": str(data / "ceers/id_list.csv"),
    }
    instrument = {"preset": "jwst-nircam-f200w", "psf": str(data / "psf/psf-ceers-nrca3-f200w.fits")}
    path = write(
        tmp_path,
        observed=observed,
        instrument=instrument,
        selection={},
        parameters={"m": 0},
        fit={"bank_size": 1500, "sampler": "emcee"},
    )
    summary = simfit.run(path, tmp_path / "out").summary
    assert summary["n_observed"] >= 80
    assert summary["merger_fraction"]["median"] < 0.3  # these were chosen as discs


def test_the_cache_command(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("SIMFIT_CACHE", str(tmp_path))
    cli("simulate", write(".", observed={"mock": {"n": 5}}), "-o", "mocks", "--workers", 1)
    assert " 1 entries" in cli("cache")[1]
    assert " 0 entries" in cli("cache", "--clear")[1]
    assert Path("mocks/images.fits").exists()


@pytest.mark.slow
def test_the_bank_grows_where_the_posterior_finds_it_thin(tmp_path, monkeypatch):
    free = {**TINY["parameters"], "size_offset": {"uniform": [-1, 1]}}
    given = load_experiment(write(tmp_path, **{**TINY, "parameters": free, "fit": {"sampler": "emcee"}}))
    model, sample = ForwardModel.from_experiment(given), fitting.sample
    monkeypatch.setattr("simfit.fit.plan.SMALLEST_BANK", 2000)
    plan = FitPlan.of(given, model, 1)
    first = len(fitting.fit_on_bank(plan).likelihood.mocks.batches)

    def straying(*arguments):
        monkeypatch.setattr(fitting, "sample", sample)
        posterior = sample(*arguments)
        posterior.chains[:, ::4, posterior.names.index("size_offset")] = 0.99
        return posterior

    monkeypatch.setattr(fitting, "sample", straying)
    batches = fitting.fit_on_bank(plan).likelihood.mocks.batches
    assert [batch.theta["size_offset"] for batch in batches[first:]] == [0.99]
