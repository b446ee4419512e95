"""Fits with the wider models: other definitions, real sky, and libraries of images."""

from pathlib import Path

import numpy as np
import pytest
import yaml
from astropy.io import fits
from astropy.table import Table
from scenery import gaussian, noise
from small_fits import USUAL

import simfit
from simfit.config.experiment import load_experiment
from simfit.samples.forward import ForwardModel
from simulators.instruments import AnalyticPSF
from simulators.rendering import render
from simulators.scenes import Scene

FIXED = {name: value for name, value in USUAL.items() if name not in ("f0", "m", "size_offset")}


@pytest.fixture
def write(tmp_path, monkeypatch, short_chains):
    monkeypatch.chdir(tmp_path)

    def experiment(**changes):
        settings = {
            "observed": {"mock": {"n": 300}},
            "instrument": {"preset": "hst-wfc3-f160w"},
            "selection": {"magnitude": [20, 23.5]},
            "parameters": FIXED,
            "fit": {"bank_size": 2500, "sampler": "emcee"},
        }
        Path("e.yaml").write_text(yaml.safe_dump({**settings, **changes}))
        return Path("e.yaml")

    return experiment


def assert_near(interval, truth):
    assert abs(interval["median"] - truth) < 1.5 * (interval["hi68"] - interval["lo68"]) < 0.45


@pytest.mark.slow
def test_binned_evolution_in_kpc_with_a_rate(write):
    mergers = {"stages": ["pair", "tidal"], "separation_kpc": [4, 11], "observability_gyr": 0.5}
    model = {"evolution": "binned", "redshift_bins": [0, 1, 6], "mergers": mergers}
    summary = simfit.run(
        write(observed={"mock": {"n": 300, "truth": {"f_1": 0.05, "f_2": 0.5}}}, model=model)
    ).summary
    assert_near(summary["parameters"]["f_1"], 0.05)
    assert_near(summary["parameters"]["f_2"], 0.5)
    assert summary["merger_rate_per_gyr"]["median"] == pytest.approx(2 * summary["merger_fraction"]["median"])


@pytest.mark.slow
def test_a_power_law_times_an_exponential(write):
    observed = {"mock": {"n": 300, "truth": {"f0": 0.3, "m": 2.0, "cutoff": 1.2}}}
    summary = simfit.run(write(observed=observed, model={"evolution": "power_law_exponential"})).summary
    assert_near(summary["merger_fraction"], summary["truth"]["merger_fraction"])
    assert "cutoff" in summary["parameters"]


@pytest.mark.slow
def test_mocks_go_into_a_mosaics_own_sky(write, cli):
    """The sky is striped, as no simulated noise is, and the mocks must be too."""
    rng = np.random.default_rng(0)
    mosaic = 0.01 * (noise(rng, (2000, 2000)) + np.arange(2000) % 2 - 0.5)
    corners = rng.permutation(np.mgrid[100:1800:170, 100:1800:170].reshape(2, -1).T)[:60]
    for y, x in corners:
        mosaic[y : y + 84, x : x + 84] += gaussian(rng.uniform(2, 5), flux=30)
    fits.writeto("mosaic.fits", mosaic.astype("f4"))
    Table({"x": corners[:, 1] + 41.5, "y": corners[:, 0] + 41.5}).write("c.csv")
    for sky, striped in (("auto", True), ("simulated", False)):
        path = write(
            observed={"images": "mosaic.fits", "catalog": "c.csv"}, model={"sky": sky}, parameters={"m": 0}
        )
        assert cli("simulate", path, "-o", sky)[0] == 0
        cube = fits.getdata(f"{sky}/images.fits")
        stripes = np.abs(
            np.mean(cube * (-1) ** np.arange(84), axis=(1, 2))
            + np.mean(cube * (-1) ** np.arange(84)[:, None], axis=(1, 2))
        )
        assert (np.median(stripes) > 0.004) == striped
    summary = simfit.run(
        write(
            observed={"images": "mosaic.fits", "catalog": "c.csv"},
            parameters={**FIXED, "m": 0},
            fit={"bank_size": 4000, "sampler": "emcee"},
        )
    ).summary
    assert (summary["sky"], summary["n_observed"]) == ("inserted", 60)
    assert summary["merger_fraction"]["median"] < 0.05


def write_library(fwhm=0.0):
    """Single Gaussians and, marked as mergers, double ones; 0.02 arcsec pixels."""
    Path("library").mkdir()
    for i in range(8):
        blobs = [[1.0, -0.2, 0, 0.12 + 0.01 * i], [0.6 * (i >= 5), 0.6, 0, 0.12]]
        image = render(Scene(blobs=[np.array(blobs)]), AnalyticPSF(fwhm=fwhm or 0.02), 0.02, (141, 141))
        fits.writeto(f"library/g{i}.fits", image)
    Table(
        {"id": [f"g{i}" for i in range(8)], "Merger": ["no"] * 5 + ["yes"] * 3, "redshift": np.ones(8)}
    ).write("library.csv")
    return {"images": "library", "table": "library.csv", "pixel_scale": 0.02, "fwhm": fwhm}


@pytest.mark.slow
def test_a_labelled_library_serves_as_a_bank(write):
    observed = {"mock": {"n": 300, "truth": {"f0": 0.3}}}
    summary = simfit.run(
        write(observed=observed, model={"library": write_library()}, parameters={"m": 0})
    ).summary
    assert_near(summary["merger_fraction"], 0.3)
    assert set(summary["parameters"]) == {"f0", "neighbour_density"}


@pytest.mark.parametrize("fwhm", [0.0, 0.1])
def test_library_images_get_only_the_blur_that_they_lack(write, fwhm):
    model = ForwardModel.from_experiment(load_experiment(write(model={"library": write_library(fwhm)})))
    scene, sharp = Scene(), Scene(blobs=[np.array([[5.0, 0, 0, 6 * 0.02]])])
    model.simulator.library.add(
        scene, 0, 5.0, 0j, model.simulator.library.physical_radius(0, 1.0), np.random.default_rng(0)
    )
    drawn, expected = (render(one, model.instrument.psf, 0.06, (64, 64)) for one in (scene, sharp))
    assert drawn.sum() == pytest.approx(expected.sum(), rel=0.005)
    assert drawn.max() == pytest.approx(expected.max(), rel=0.05)


def test_a_library_is_never_sharpened(write):
    with pytest.raises(simfit.InputError, match="cannot be sharpened"):
        simfit.run(write(model={"library": write_library(0.3)}))


@pytest.mark.parametrize(
    "library",
    [
        {"images": "acs-profiles", "pixel_scale": 0.03},
        {"images": "vela", "hdu": 1, "pixel_scale": 0.06, "fwhm": 0.18},
    ],
)
@pytest.mark.slow
def test_real_libraries_are_made_into_pairs(data, write, library):
    observed, model = (
        {"mock": {"n": 300, "truth": {"f0": 0.3}}},
        {"library": {**library, "images": str(data / library["images"])}},
    )
    summary = simfit.run(write(observed=observed, model=model, parameters={**FIXED, "m": 0})).summary
    assert_near(summary["merger_fraction"], summary["truth"]["merger_fraction"])
