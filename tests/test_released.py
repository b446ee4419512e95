"""What 0.1.0 wrote still opens, and gives what it gave. Formats that are newer are refused."""

import json
import shutil
from pathlib import Path

import arviz
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from small_fits import TINY, write

import simfit
from simfit import InputError
from simfit.labels.classify import _label_free
from simfit.labels.galaxies import from_table
from simfit.labels.model import TrainedModel
from simfit.labels.predictors import resolve
from simfit.survey.tables import numbers, read_table

RELEASED = Path(__file__).with_name("released")
SUMMARY = json.loads((RELEASED / "summary.json").read_text())


@pytest.mark.slow
def test_a_fits_catalogue_gives_its_fit_again(tmp_path, short_chains):
    path = write(tmp_path, **{**TINY, "observed": {"catalog": str(RELEASED / "catalog.ecsv")}})
    result = simfit.run(path, tmp_path / "out", workers=1)
    assert result.summary["n_observed"] == SUMMARY["n_observed"]
    assert result.summary["merger_fraction"]["median"] == pytest.approx(
        SUMMARY["merger_fraction"]["median"], abs=0.05
    )
    assert result.catalog.meta["measurement"] == 1


def test_a_model_gives_the_same_scores():
    now, then = simfit.predict(RELEASED, RELEASED / "images.fits"), Table.read(RELEASED / "predicted.ecsv")
    np.testing.assert_allclose(now["merger_score"], then["merger_score"], atol=1e-3)
    for suffix in (".ecsv", ".csv", ".fits", ".parquet"):
        scores = simfit.predict(RELEASED, RELEASED / f"measure{suffix}")["merger_score"]
        np.testing.assert_allclose(scores, then["merger_score"], atol=1e-6)


def test_a_correction_gives_the_same_values(cli):
    assert (
        cli(
            "measure", RELEASED / "images.fits", "--correction", RELEASED / "correction.json", "-o", "a.ecsv"
        )[0]
        == 0
    )
    now, then = Table.read("a.ecsv"), Table.read(RELEASED / "corrected.ecsv")
    for name in ("smoothness", "smoothness_corrected"):
        np.testing.assert_allclose(now[name], then[name], atol=1e-4)


def test_features_the_truth_the_summary_and_the_posterior_open():
    galaxies = from_table(RELEASED / "features.fits")
    names = resolve(galaxies, (), "")
    again = simfit.features(fits.getdata(RELEASED / "images.fits"), workers=1)
    assert (galaxies.ids, names) == (["0", "1", "2", "3"], tuple(again.colnames))
    np.testing.assert_allclose(numbers(galaxies.table, names[100]), again[names[100]], rtol=1e-4)
    assert len(read_table(RELEASED / "truth.ecsv")) == 4
    assert _label_free(RELEASED)._asdict() == SUMMARY["merger_fraction"]
    draws = arviz.from_netcdf(RELEASED / "posterior.nc").posterior["merger_fraction"]
    assert float(draws.median()) == pytest.approx(SUMMARY["merger_fraction"]["median"], abs=0.03)


@pytest.mark.parametrize("name", ["measure.ecsv", "measure.csv", "measure.fits", "measure.parquet"])
def test_its_tables_are_known_as_ours(cli, name):
    shutil.copy(RELEASED / name, name)
    assert cli("measure", RELEASED / "images.fits", "-o", name)[0] == 0


def test_every_reader_refuses_a_newer_format(cli):
    for name in ("catalog.ecsv", "measure.ecsv", "truth.ecsv"):
        (table := Table.read(RELEASED / name)).meta["format"] = 2
        table.write(name)
        with pytest.raises(InputError, match="has format 2"):
            read_table(Path(name))
    for name, hdu in (("images.fits", 0), ("features.fits", 1)):
        fits.setval(shutil.copy(RELEASED / name, name), "FORMAT", value=2, ext=hdu)
        assert "has format 2" in cli("novelty", name, "-o", "out.csv")[1]
    Path("summary.json").write_text(json.dumps({**SUMMARY, "format": 2}))
    with pytest.raises(InputError, match="has format 2"):
        _label_free(Path())
    with np.load(RELEASED / "model.npz") as arrays:
        manifest = arrays["manifest"].tobytes().replace(b'"format": 1', b'"format": 2')
        np.savez("model.npz", **{**arrays, "manifest": np.frombuffer(manifest, np.uint8)})
    with pytest.raises(InputError, match="has format 2"):
        TrainedModel.load(Path())
