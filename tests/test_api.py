"""The Python API: the manual's tasks, every exported name's example, and the result as an object."""

import doctest
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.io import fits
from astropy.table import Table
from small_fits import SMALL, TINY

import simfit
import simulators

ROOT = Path(__file__).parents[1]
EXPORTED = {name: getattr(package, name) for package in (simfit, simulators) for name in package.__all__}
WHOLE_FITS = "calibrate", "infer", "FitResult"
CAMERA = simulators.preset("hst-wfc3-f160w")
EXPERIMENT = {**SMALL, **TINY}


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch, short_chains):
    monkeypatch.chdir(tmp_path)


@pytest.fixture(scope="module")
def stamps():
    """Every other one is a pair."""
    return np.array(
        [simulators.render_merger(CAMERA, mass_ratio=0.6 * (i % 2), size=56, seed=i) for i in range(40)]
    )


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name in WHOLE_FITS)) for name in EXPORTED]
)
def test_every_exported_name_has_an_example_that_runs(name, stamps):
    given = {
        **EXPORTED,
        "simfit": simfit,
        "np": np,
        "Table": Table,
        "stamps": stamps,
        "experiment": EXPERIMENT,
    }
    test = doctest.DocTestParser().get_doctest(EXPORTED[name].__doc__, given, name, None, 0)
    failed, tried = doctest.DocTestRunner().run(test)
    assert tried
    assert not failed


def test_the_manuals_tasks_are_short_and_write_nothing():
    made, page = {}, (ROOT / "docs/python.md").read_text(encoding="utf-8")
    for task in re.findall(r"```python\n(.*?)```", page, re.DOTALL):
        assert len(task.strip().splitlines()) <= 10
        assert set(re.findall(r"(?m)^(?:import|from) (\w+)", task)) <= {"simfit", "simulators"}
        exec(task, made)
        assert made["figure"]._repr_png_().startswith(b"\x89PNG")
    assert not list(Path().iterdir())
    assert simfit.divergence(made["p"], made["q"], "tv") > 0.5
    assert made["result"].merger_fraction.lo95 < 1 / 3 < made["result"].merger_fraction.hi95
    assert float(made["draws"].posterior["merger_fraction"].median()) == made["result"].merger_fraction.median
    assert made["predicted"]["merger_class"][0] == 1


def test_a_rendered_merger_is_as_it_was_asked_for():
    camera = simulators.preset("jwst-nircam-f200w", depth=32, fwhm=0.1)
    image = simulators.render_merger(
        camera, mass_ratio=0.4, separation=4.5, angle=90, magnitude=25, size=400, seed=2
    )
    primary, companion = sorted(simfit.measure(image), key=lambda row: -row["flux"])[:2]
    assert image.sum() == pytest.approx(camera.flux(25), rel=0.1)
    assert companion["flux"] / primary["flux"] == pytest.approx(0.4, abs=0.05)
    assert (companion["xc_centroid"], companion["yc_centroid"]) == pytest.approx((199.5, 349.5), abs=3)
    assert image[:40].std() == pytest.approx(camera.pixel_noise, rel=0.03)
    with pytest.raises(ValueError, match="raise its size"):
        simulators.render_merger(camera, separation=4.5)


def test_degrading_adds_only_the_missing_noise(stamps):
    poorer = np.array(
        [simulators.degrade(stamp, CAMERA, magnitudes=0.5, seed=i) for i, stamp in enumerate(stamps)]
    )
    assert np.median(poorer[:, :5].std(axis=(1, 2))) == pytest.approx(10**0.2 * CAMERA.pixel_noise, rel=0.04)


def test_arrays_give_the_fit_that_their_file_does_and_a_folder_reopens(stamps):
    given = {key: EXPERIMENT[key] for key in ("instrument", "model", "fit")} | {
        "parameters": {**TINY["parameters"], "m": 1}
    }
    redshifts = np.r_[np.nan, np.linspace(0.3, 2, 39)]
    fits.writeto("cube.fits", stamps)
    Table({"redshift": redshifts, "id": np.arange(40)}).write("cube.ecsv")
    stored = simfit.run({**given, "observed": {"images": "cube.fits", "catalog": "cube.ecsv"}}, "out")
    for other in (simfit.infer(given, list(stamps), redshifts=redshifts), simfit.load_fit("out")):
        assert other.estimates == stored.estimates
        np.testing.assert_array_equal(other.posterior.chains, stored.posterior.chains)
        np.testing.assert_array_equal(
            other.catalog["merger_probability"], stored.catalog["merger_probability"]
        )
        assert other.plot_densities().axes
        assert other.plot_statistics().axes
        assert other.plot_evolution().axes[0].lines[0].get_ydata() == pytest.approx(
            stored.tables["evolution.ecsv"]["median"]
        )


def test_a_released_fit_reopens():
    for name in ("summary.json", "posterior.nc", "catalog.ecsv"):
        shutil.copy(ROOT / "tests/released" / name, name)
    result = simfit.load_fit(".")
    assert np.median(result.draws["merger_fraction"]) == pytest.approx(
        result.merger_fraction.median, abs=0.02
    )
    assert result.plot_posterior().axes
    Path("posterior.nc").write_bytes(b"half")
    with pytest.raises(simfit.InputError, match="does not hold a whole fit"):
        simfit.load_fit(".")


@pytest.mark.parametrize(
    ("changes", "options", "words"),
    [
        ({}, {}, "needs redshifts"),
        ({}, {"redshifts": [1, 2]}, "there are 40 images"),
        ({}, {"redshifts": np.full(40, 45.0)}, "is not a redshift"),
        ({}, {"masks": np.ones((40, 56, 56))}, "invert it"),
        ({"observed": {"images": "a.fits"}}, {}, "no 'observed' section"),
        ({"instrument": {"fwhm": 0.2}}, {}, "pixel_scale"),
    ],
)
def test_bad_arrays_are_explained(changes, options, words, stamps):
    with pytest.raises(simfit.InputError, match=words):
        simfit.infer({"instrument": SMALL["instrument"], **changes}, stamps, **options)


def test_votes_join_by_id_and_a_model_can_be_stored():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"id": [f"g{i}" for i in range(200)], "A": rng.random(200), "G": rng.random(200)})
    votes = pd.DataFrame({"id": table["id"], "odd": rng.binomial(9, table["A"])}).sample(
        frac=1, random_state=0
    )
    model = simfit.train(table, votes, total=9)
    predicted = simfit.predict(model, {"A": [0.05, 0.95], "G": [0.5, 0.5]})
    assert list(predicted["odd_class"]) == [0, 1]
    model.save("model")
    assert list(simfit.predict("model", {"A": [0.05, 0.95], "G": [0.5, 0.5]})["odd_score"]) == list(
        predicted["odd_score"]
    )
    assert simfit.train(table.merge(votes), questions="odd", total=9).columns == ("a", "g")
