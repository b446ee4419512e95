import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from astropy.io import fits
from astropy.table import Table
from scenery import gaussian, noise
from scipy import stats
from small_fits import USUAL

import simfit
from simfit.config.settings import load
from simfit.errors import InputError
from simfit.samples.forward import ForwardModel
from simfit.studies import changes
from simfit.studies.corrections import Correction, MedianChange, fit_and_hold_out
from simfit.studies.experiment import BiasExperiment
from simfit.studies.fractions import merger_fractions
from simfit.studies.products import select
from simfit.studies.study import BiasStudy

SMALL = {
    "seed": 2,
    "observed": {"mock": {"n": 200, "truth": {"f0": 0.2, "m": 0}}, "stamp_size": 56},
    "instrument": {"preset": "hst-wfc3-f160w-deep"},
    "selection": {"magnitude": [22, 24]},
    "model": {"mergers": {"separation_arcsec": [0.5, 1.0]}},
}
CAMERA = {"pixel_scale": 0.06, "zero_point": 30, "fwhm": 0.18}
HOSTILE = "=<b>$\\x$"


def write(folder, **changes):
    path = Path(folder) / "study.yaml"
    path.write_text(yaml.safe_dump({**SMALL, **changes}, sort_keys=False))
    return path


def views(path, workers=1):
    experiment = load(path, BiasExperiment)
    return BiasStudy.prepare(experiment, ForwardModel.from_experiment(experiment), workers).views(workers)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    folder = tmp_path_factory.mktemp("bias")
    given = {
        "conditions": [{"shallower_by": 2, "name": HOSTILE}, {"fwhm": 0.4}],
        "statistics": ["C", "A", "G", "M20"],
        "merger_fractions": ["gini_m20", "asymmetry", "classifier"],
    }
    outcome = simfit.run(write(folder, bias=given), folder / "out", workers=1)
    return outcome.folder, outcome.summary


def test_trimmed_means_and_their_errors():
    samples = np.random.default_rng(0).standard_t(2, (2000, 100))
    means, errors = np.transpose([changes.trimmed_mean(sample) for sample in samples])
    np.testing.assert_allclose(means, stats.trim_mean(samples, 0.05, axis=1))
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(means.std(), rel=0.06)


def test_regressions_match_numpy_and_are_calibrated():
    rng = np.random.default_rng(0)
    x = rng.random(300)
    bins = changes.binned(x, 1 + 2 * x + rng.normal(size=300))
    (slope, _), covariance = np.polyfit(bins["median"], bins["mean"], 1, w=1 / bins["error"], cov="unscaled")
    offset = np.average(bins["mean"], weights=bins["error"] ** -2)
    fit = changes.regress(bins)
    assert (fit.slope, fit.slope_error**2, fit.offset) == pytest.approx((slope, covariance[0, 0], offset))
    nulls = [changes.regress(changes.binned(x, rng.normal(size=300))) for _ in range(300)]
    for name in ("slope_p_value", "offset_p_value"):
        assert stats.kstest([getattr(null, name) for null in nulls], "uniform").pvalue > 0.01


def test_a_limit_is_where_the_bias_crosses_the_tolerance():
    rng = np.random.default_rng(0)
    x, scatter = rng.uniform(1, 10, 3000), rng.normal(0, 0.02, 3000)
    crossing = changes.limit(x, scatter - 0.4 / x, 0.1)
    assert crossing.low == pytest.approx(4, abs=0.15) and np.isnan(crossing.high)
    assert changes.limit(x, scatter + x / 50, 0.1).high == pytest.approx(5, abs=0.2)
    holding = changes.limit(x, scatter, 0.1)
    assert holding.verdict == "reliable" and np.isnan(holding.low)
    assert changes.limit(x, scatter + 1, 0.1).verdict == "never"
    assert changes.limit(x[:40], scatter[:40], 0.1).verdict == "unknown"
    assert changes.strictest([holding, crossing]).low == crossing.low


def test_a_correction_recovers_a_known_bias_and_never_extrapolates():
    rng = np.random.default_rng(0)
    first, truth = rng.random((2, 1000))
    rows = np.column_stack([first, first + rng.normal(0, 0.05, 1000), truth + 0.3 * first**2])
    rows[:50, -1] += rng.normal(0, 0.1, 50)
    model = MedianChange.fit(rows, truth)
    inside, beyond, between = model(np.array([[0.5, 0.5, 0.575], [1.2, 1.0, 0.7], [0.2, 0.8, 0.5]]))
    assert inside == pytest.approx(0.5, abs=0.003) and np.isnan(beyond) and np.isnan(between)


def test_scores_come_from_galaxies_that_were_not_fitted():
    rng = np.random.default_rng(0)
    rows, change = np.repeat(rng.random((1, 160, 7)), 2, axis=0), rng.normal(0, 0.01, 160)
    truth = rows[..., -1] - change
    model, held_out = fit_and_hold_out(rows, truth)
    assert (
        np.nanmean(abs(model(rows[0]) - truth[0])) < np.mean(abs(change)) < np.nanmean(abs(held_out - truth))
    )


def test_noise_and_blur_act_as_expected(study):
    folder, summary = study
    biases = Table.read(folder / "biases.ecsv")
    for condition, name in ((HOSTILE, "asymmetry"), ('FWHM 0.4"', "concentration"), ('FWHM 0.4"', "gini")):
        (row,) = select(biases, condition=condition, statistic=name)
        assert row["mean_change"] < -3 * row["error"]
        assert abs(row["median_after"]) < 0.5 * abs(row["median_before"])
    first, shallow, blurred = summary["conditions"]
    assert first["depth"] - shallow["depth"] == pytest.approx(2, abs=0.05) and blurred["fwhm"] == 0.4
    assert len(Table.read(folder / "changes.ecsv")) == 2 * 4 * 3 * 5
    assert "<b>" not in (folder / "report.html").read_text()


def test_every_galaxy_is_accounted_for(study):
    folder, summary = study
    galaxies = Table.read(folder / "galaxies.ecsv")
    for condition in summary["conditions"]:
        rows = select(galaxies, condition=condition["condition"])
        assert len(rows) == condition["n"] and np.mean(~rows["found"]) == pytest.approx(condition["lost"])
    first = {row["method"]: row["fraction"] for row in summary["merger_fractions"][:4]}
    classifier = summary["merger_fractions"][3]
    error = (classifier["hi68"] - classifier["lo68"]) / 2
    assert error < 0.05 and first["classifier"] == pytest.approx(first["truth"], abs=3 * error)
    # The truth also counts targets that a fit can use, but whose whole blend runs off the stamp.
    targets = summary["merger_fractions"][0]["n"]
    assert 0 <= round(first["truth"] * targets) - rows["merger"].sum() <= targets - len(rows) < 0.03 * targets


@pytest.mark.slow
def test_the_classifier_follows_a_fraction_that_it_is_not_told(tmp_path):
    given = {"conditions": {"shallower_by": 1}, "merger_fractions": ["classifier"]}

    def experiment(f0):
        observed = {**SMALL["observed"], "mock": {"n": 200, "truth": {"f0": f0, "m": 0}}}
        return load(write(tmp_path, observed=observed, bias=given), BiasExperiment)

    for f0 in (0.05, 0.6):
        study = BiasStudy.prepare(its := experiment(f0), ForwardModel.from_experiment(its), 1)
        deep = study.views(1)[:1]
        table, _ = merger_fractions(its, deep, None, 1)
        truth, counted = table["fraction"]
        assert counted == pytest.approx(truth, abs=0.08)
    assert merger_fractions(experiment(0.05), deep, None, 1)[0]["fraction"][1] == counted


def test_measure_applies_a_correction_to_fresh_mocks(study, cli, tmp_path):
    observed = {**SMALL["observed"], "mock": {"n": 100}}
    deep, shallow = views(
        write(tmp_path, seed=9, observed=observed, bias={"conditions": {"shallower_by": 2}})
    )
    cube = np.array([shallow.galaxies.pixels[row].image for row in range(100)])
    fits.writeto(tmp_path / "cube.fits", cube)
    fits.writeto(tmp_path / "other_units.fits", 1000 * cube[:10])
    correction = study[0] / "correction-depth.json"
    assert (
        cli("measure", "cube.fits", "--statistics", "A", "--correction", correction, "-o", "a.ecsv")[0] == 0
    )
    table = Table.read(tmp_path / "a.ecsv")
    before, after = (
        np.nanmedian(np.array(table[name]) - deep["asymmetry"])
        for name in ("asymmetry", "asymmetry_corrected")
    )
    assert abs(after) < 0.5 * abs(before) and "gini_corrected" not in table.colnames
    status, printed = cli("measure", "other_units.fits", "--correction", correction, "-o", "b.ecsv")
    assert status == 1 and "has a depth" in printed
    fits.setval("other_units.fits", "MAGZERO", value=25.9463 + 7.5)
    assert cli("measure", "other_units.fits", "--correction", correction, "-o", "b.ecsv")[0] == 0
    np.testing.assert_allclose(
        Table.read("b.ecsv")["asymmetry_corrected"], table["asymmetry_corrected"][:10], atol=1e-4
    )
    assert (
        "PSF FWHM of 0.3"
        in cli("measure", "cube.fits", "--fwhm", 0.3, "--correction", correction, "-o", "c.ecsv")[1]
    )
    status, printed = cli(
        "measure", "cube.fits", "--smoothing", 2, "--correction", correction, "-o", "c.ecsv"
    )
    assert status == 1 and "--smoothing 1.0, not 2.0" in printed


def test_other_files_are_not_taken_for_corrections(study, tmp_path):
    content = json.loads((study[0] / "correction-depth.json").read_text())
    (tmp_path / "newer.json").write_text(json.dumps({**content, "format": 2}))
    content["models"]["gini"]["coefficients"].pop()
    (tmp_path / "damaged.json").write_text(json.dumps(content))
    for path, message in {
        tmp_path / "newer.json": "has format 2",
        tmp_path / "damaged.json": "not a correction",
        study[0] / "summary.json": "not a correction",
        study[0]: "name one of correction-depth.json, correction-fwhm-0.4.json",
    }.items():
        with pytest.raises(InputError, match=message):
            Correction.read(path)


@pytest.mark.slow
def test_the_fit_follows_galaxies_to_a_higher_redshift(tmp_path, short_chains):
    fixed = {name: value for name, value in USUAL.items() if name not in ("f0", "m", "size_offset")}
    path = write(
        tmp_path,
        observed={"mock": {"n": 120, "truth": {"f0": 0.3, "m": 0}}, "stamp_size": 48},
        selection={"magnitude": [21, 22.5]},
        parameters=fixed,
        fit={"bank_size": 1000, "simulations": 2000},
        bias={
            "redshift": 0.7,
            "conditions": {"redshift": 1},
            "statistics": ["G"],
            "merger_fractions": ["fit"],
        },
    )
    rows = simfit.run(path, tmp_path / "out", workers=1).summary["merger_fractions"]
    assert [row["method"] for row in rows] == ["truth", "fit"] * 2
    for truth, fit in zip(rows[::2], rows[1::2], strict=True):
        assert fit["lo95"] < truth["fraction"] < fit["hi95"] < fit["lo95"] + 0.4


@pytest.fixture
def pair(tmp_path):
    """A deep and a shallow mosaic of nine round galaxies. The shallow one lacks the last."""
    rng = np.random.default_rng(0)
    parts = [gaussian(4, 50 + 100 * (i % 3), 50 + 100 * (i // 3), 8000, side=300) for i in range(9)]
    fits.writeto(tmp_path / "deep.fits", sum(parts) + noise(rng, (300, 300)))
    fits.writeto(tmp_path / "shallow.fits", sum(parts[:8]) + 3 * noise(rng, (300, 300)))
    return {"observed": {"images": "deep.fits"}, "instrument": CAMERA, "selection": {}}


def test_a_real_pair_is_matched_by_position(cli, pair, tmp_path):
    path = write(tmp_path, **pair, bias={"conditions": [{"images": "shallow.fits"}, {"pixel_noise": 3}]})
    status, printed = cli("bias", path, "-o", "out")
    _, real, degraded = json.loads((tmp_path / "out/summary.json").read_text())["conditions"]
    assert status == 0 and "too few galaxies" in printed and "11% of the galaxies are lost" in printed
    assert (real["n"], degraded["lost"]) == (9, 0) and real["depth"] == pytest.approx(
        degraded["depth"], abs=0.1
    )


def test_lengths_are_compared_in_the_new_pixels_on_any_number_of_workers(pair, tmp_path):
    path = write(tmp_path, **pair, bias={"conditions": {"pixel_scale": 0.12}})
    (_, coarse), (_, again) = views(path), views(path, 2)
    assert coarse.before("r50") == pytest.approx(2 * np.sqrt(2 * np.log(2)), rel=0.03)
    assert np.abs(coarse.change("r50")).max() < 0.15 and coarse.records.tobytes() == again.records.tobytes()


def test_lists_make_a_grid(tmp_path):
    path = write(tmp_path, bias={"exposure_ks": 9, "conditions": {"exposure_ks": [4, 1], "fwhm": [0.2, 0.3]}})
    assert [(one.exposure_ks, one.fwhm) for one in load(path, BiasExperiment).bias.conditions] == [
        (4, 0.2),
        (4, 0.3),
        (1, 0.2),
        (1, 0.3),
    ]


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"conditions": {"exposure_ks": 2}}, "need bias.exposure_ks"),
        ({"exposure_ks": 1, "conditions": {"exposure_ks": 2}}, "2 ks: cannot deepen"),
        ({"conditions": {"pixel_noise": 0.5}}, "cannot deepen"),
        ({"conditions": {"fwhm": 0.1}}, "cannot sharpen"),
        ({"conditions": {"redshift": 2}}, "catalogue with a 'redshift' column"),
        ({"redshift": 1, "conditions": {"redshift": 0.5}}, "from redshift 1 to 0.5"),
        ({"conditions": {"shallower_by": 1, "pixel_noise": 2}}, "not both"),
        ({"conditions": {"shalower_by": 1}}, "did you mean 'shallower_by'"),
        ({"conditions": {"shallower_by": [1, 1]}}, "two conditions are called"),
        ({"statistics": ["r50"]}, "no default tolerance"),
        ({"statistics": ["flux"]}, "not a measure of size or shape"),
    ],
)
def test_bad_settings_are_named(pair, tmp_path, given, message):
    with pytest.raises(InputError, match=message):
        views(write(tmp_path, **pair, bias=given))


@pytest.mark.parametrize("name", ["depth_bias", "redshift_bias"])
def test_the_shipped_experiments_are_valid(name):
    assert (
        len(load(Path(__file__).parents[1] / "experiments" / f"{name}.yaml", BiasExperiment).bias.conditions)
        > 2
    )
