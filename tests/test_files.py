"""`simfit measure` on files as people have them."""

import bz2
import csv
import gzip
from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS
from PIL import Image
from scenery import galaxies, gaussian, noise

import simfit
from simfit.config.experiment import load_experiment
from simfit.samples.forward import ForwardModel
from simfit.samples.observed import observe
from simfit.survey import images as image_files
from simfit.survey.catalogues import read_catalogue

STAMPS, SEGMAPS = galaxies(12)
MOSAIC = np.block([list(row) for row in STAMPS.reshape(3, 4, 84, 84)])
SEGMAP = np.block([list(row) for row in (SEGMAPS * np.arange(1, 13)[:, None, None]).reshape(3, 4, 84, 84)])
X, Y = 41.5 + 84 * (np.arange(12) % 4), 41.5 + 84 * (np.arange(12) // 4)
SKY = WCS(
    {
        "CTYPE1": "RA---TAN",
        "CTYPE2": "DEC--TAN",
        "CRVAL1": 150,
        "CRVAL2": 2,
        "CDELT1": -0.06 / 3600,
        "CDELT2": 0.06 / 3600,
    }
)


@pytest.fixture
def measure(cli):
    fits.writeto("mosaic.fits", MOSAIC, SKY.to_header())
    fits.writeto("seg.fits", SEGMAP.astype("i2"))

    def run(*arguments, output="out.ecsv"):
        status, printed = cli("measure", *arguments, "-o", output)
        assert status == 0, printed
        return Table.read(output)

    return run


@pytest.fixture(scope="module")
def expected():
    return simfit.measure(MOSAIC, SEGMAP)


@pytest.mark.parametrize("suffix", [".ecsv", ".csv", ".fits", ".parquet"])
def test_output_formats(measure, expected, suffix):
    table = measure("mosaic.fits", "--segmap", "seg.fits", output=f"out{suffix}")
    np.testing.assert_allclose(table["gini"], expected["gini"])
    np.testing.assert_allclose(
        SKY.world_to_pixel_values(table["ra"], table["dec"])[0], table["xc_centroid"], atol=1e-4
    )


@pytest.mark.parametrize("form", ["gz", "bz2", "fz", "integer", "extensions", "pieces"])
def test_image_forms(measure, expected, monkeypatch, form):
    name = f"image.fits.{form}" if len(form) < 4 else "image.fits"
    if form in ("gz", "bz2"):
        Path(name).write_bytes((gzip if form == "gz" else bz2).compress(Path("mosaic.fits").read_bytes()))
    elif form == "fz":
        fits.CompImageHDU(MOSAIC.astype("f4"), quantize_level=500).writeto(name)
    elif form == "integer":
        fits.writeto(name, np.rint(100 * MOSAIC + 1000).astype("u2"))
    else:
        fits.HDUList(
            [fits.PrimaryHDU(), fits.ImageHDU(MOSAIC * 0 + 1, name="ERR"), fits.ImageHDU(MOSAIC, name="SCI")]
        ).writeto(name)
    if form == "pieces":
        monkeypatch.setattr(image_files, "_HELD_WHOLE", 1000)
    table = measure(name, "--segmap", "seg.fits", *(["--sky", 1000] if form == "integer" else []))
    np.testing.assert_allclose(table["concentration"], expected["concentration"], atol=0.01)


def test_cubes_folders_and_patterns(measure):
    expected = simfit.measure(STAMPS)["gini"]
    fits.writeto("cube.fits", STAMPS)
    Path("my stamps é").mkdir()
    for i, stamp in enumerate(STAMPS):
        fits.writeto(f"my stamps é/gal_{i}.fits", stamp)
    Path("ids.csv").write_text("ID\n" + "\n".join(map(str, range(11, -1, -1))))
    np.testing.assert_allclose(measure("cube.fits")["gini"], expected)
    np.testing.assert_allclose(measure("my stamps é", "--central")["gini"], expected)
    for images in ("my stamps é/gal_{id}.fits", "my stamps é/*.fits"):
        np.testing.assert_allclose(measure(images, "--catalog", "ids.csv")["gini"], expected[::-1])


def test_each_kind_of_noise_map_means_what_it_says(measure, cli):
    for kind, value in {"weight": 0.25, "rms": 2.0, "variance": 4.0}.items():
        fits.writeto(f"{kind}.fits", np.where(SEGMAP == 1, 0, value))
        table = measure("mosaic.fits", "--segmap", "seg.fits", f"--{kind}", f"{kind}.fits")
        np.testing.assert_allclose(
            table["sn_per_pixel"][1:],
            simfit.measure(MOSAIC, SEGMAP, sigma=2.0)["sn_per_pixel"][1:],
            rtol=0.05,
        )
        assert "masked_core" in table["flags"][0]
    fits.writeto("wrong.fits", np.full(MOSAIC.shape, 0.01))
    assert (
        "--rms standard deviation"
        in cli("measure", "mosaic.fits", "--weight", "wrong.fits", "-o", "out.csv")[1]
    )


@pytest.mark.parametrize("form", ["csv", "ecsv", "fits", "vot", "parquet", "cat"])
@pytest.mark.parametrize("on_sky", [False, True])
def test_catalogues_give_a_row_per_target_in_order(measure, expected, form, on_sky):
    x, y = np.array([X[7], X[2], -500]), np.array([Y[7], Y[2], 5])
    columns = (
        dict(zip(("RA", "Dec"), SKY.pixel_to_world_values(x, y), strict=True)) if on_sky else {"x": x, "y": y}
    )
    if form == "cat":
        names, values = (
            (("ALPHA_J2000", "DELTA_J2000"), columns.values())
            if on_sky
            else (("X_IMAGE", "Y_IMAGE"), (x + 1, y + 1))
        )
        np.savetxt(
            "c.cat", np.c_[[5, 6, 7], *values], "%.12g", header=f"  1 NUMBER\n  2 {names[0]}\n  3 {names[1]}"
        )
        assert on_sky or read_catalogue(Path("c.cat")).pixels[0, 0] == X[7]
    else:
        Table({"id": [5, 6, 7], **columns}).write(f"c.{form}", format="votable" if form == "vot" else None)
    table = measure("mosaic.fits", "--segmap", "seg.fits", "--catalog", f"c.{form}")
    assert (list(table["id"]), table["flags"][2]) == (["5", "6", "7"], "no_source")
    np.testing.assert_allclose(table["gini"][:2], expected["gini"][[7, 2]])


def test_users_text_stays_text(measure):
    Path("c.csv").write_text(f"id,x,y\n=1+1,{X[0]},{Y[0]}\n-5,{X[1]},{Y[1]}\n")
    Path("mosaic.fits").rename("<b>$x^$.fits")
    measure("<b>$x^$.fits", "--catalog", "c.csv", "--report", output="<i>.csv")
    assert [row[0] for row in csv.reader(Path("<i>.csv").read_text().splitlines())] == ["id", "'=1+1", "-5"]
    assert read_catalogue(Path("<i>.csv")).ids == ["=1+1", "-5"]
    assert "&lt;i&gt;" in Path("<i>.html").read_text(encoding="utf-8")


def test_a_figure_for_each_source(measure):
    fits.writeto("two.fits", MOSAIC[:84, 38:168])
    table = measure(
        "two.fits", "--diagnostics", "figures", "--report", "page.html", "--footprint", "quantile"
    )
    assert {path.name for path in Path("figures").iterdir()} == {
        f"two-{label}.png" for label in table["label"]
    }
    assert Path("page.html").read_text(encoding="utf-8").count("<img") >= 3


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["block.fits"], ["--hdu", "0 (PRIMARY, 336 x 252, all zeros)", "1 ("]),
        (["block.fits", "--hdu", "0"], ["all zeros", "--hdu"]),
        (["block.fits", "--hdu", "SCI"], ["'SCI'", "1 ("]),
        (["short.fits"], ["truncated"]),
        (["absent*.fits"], ["no FITS image"]),
        (["mosaic.fits", "--mask", "small.fits"], ["small.fits has shape (5, 5)"]),
        (["mosaic.fits", "--weight", "seg.fits", "--rms", "seg.fits"], ["one noise map"]),
        (["mosaic.fits", "-o", "out.xlsx"], [".parquet"]),
        (["mosaic.fits", "-o", "mosaic.fits"], ["one of the inputs"]),
        (["mosaic.fits", "-o", "seg.fits"], ["holds an image"]),
    ],
)
def test_errors(measure, cli, arguments, words):
    fits.HDUList([fits.PrimaryHDU(0 * MOSAIC), fits.ImageHDU(MOSAIC)]).writeto("block.fits")
    fits.writeto("small.fits", np.ones((5, 5)))
    Path("short.fits").write_bytes(Path("mosaic.fits").read_bytes()[:50_000])
    status, printed = cli("measure", "-o", "out.csv", *arguments)
    assert status == 1
    assert all(word in printed for word in words), printed
    assert not Path("out.csv").exists()


def test_magnitudes_come_from_the_header(measure):
    fits.writeto("stamp.fits", STAMPS[0], fits.Header({"BUNIT": "uJy"}))
    row = measure("stamp.fits")[0]
    assert row["magnitude"] + 2.5 * np.log10(row["flux"]) == pytest.approx(23.9, abs=1e-3)


@pytest.mark.parametrize("catalog", ["", ", catalog: c.csv"])
def test_a_fit_takes_a_pair_in_a_mosaic_as_one_target(measure, catalog):
    pair = gaussian(2.5, flux=3000) + gaussian(2.5, 57.5, flux=1500) + noise(np.random.default_rng(0))
    fits.writeto("field.fits", np.hstack([MOSAIC, np.vstack([pair, *STAMPS[[0, 2]]])]), SKY.to_header())
    ra, dec = SKY.pixel_to_world_values([*X, 393.5, 377.5], [*Y, 41.5, 41.5])
    Table({"ra": ra, "dec": dec}).write("c.csv")
    Path("e.yaml").write_text(
        f"observed: {{images: field.fits{catalog}}}\ninstrument: {{preset: hst-wfc3-f160w}}\n"
        "parameters: {m: 0}\nselection: {magnitude: [10, 19]}"
    )
    experiment = load_experiment(Path("e.yaml"))
    survey = observe(experiment, ForwardModel.from_experiment(experiment), 1)
    assert survey.used.sum() == (13 if catalog else 15)
    assert not catalog or survey.used[-2:].tolist() == [False, True]


@pytest.mark.parametrize(
    ("arguments", "fewest"),
    [
        ("ceers/f150w --central", 115),
        ("candels/*/*.fits --hdu 1", 60),
        ("candels-edge --hdu 1", 3),
        ("acs-profiles --central", 76),
        ("vela --hdu 1 --central", 15),
        ("xdf/*_sci.fits --rms xdf/*_rms.fits", 20),
        ("sdss/frame-r-001006-6-0011.fits.bz2", 300),
        ("formats/statmorph/slice.fits --hdu 0 --segmap [1] --mask [2]", 1),
        ("formats/mpdaf/image.fits --variance [STAT] --segmap formats/mpdaf/segmap.fits", 3),
        ("formats/sep/image.fits --catalog formats/sep/image.cat", 40),
        (
            "formats/sextractor/*.fz --catalog formats/sextractor/gdn7220.ldac --segmap formats/sextractor/*_seg.fits",
            8,
        ),
        ("formats/decam/*ooi* --weight formats/decam/*oow* --mask formats/decam/*ood*", 1),
        ("formats/hst_hsc/Cut_HSC.fits[:2]", 2),
    ],
    ids=lambda value: str(value).split()[0],
)
@pytest.mark.slow
def test_real_files(data, measure, arguments, fewest):
    words = [
        data / word if word[0] not in "-[" and not word.isdigit() else word for word in arguments.split()
    ]
    assert np.isfinite(measure(*words)["gini"]).sum() >= fewest


def test_sky_positions_match_sextractors(data, measure):
    """This drizzled image's header still has the distortion terms that drizzling removed."""
    folder = data / "formats" / "sextractor"
    table = measure(folder / "gdn7220_f160w.fits", "--catalog", folder / "gdn7220.cat", "--contrast", 0.05)
    theirs = Table.read(folder / "gdn7220.cat", format="ascii.sextractor")
    assert np.nanmedian(abs(table["xc_centroid"] + 1 - theirs["X_IMAGE"])[:3]) < 1
    assert 3600 * np.nanmedian(abs(table["dec"] - theirs["DELTA_J2000"])[:3]) < 0.06


def test_pictures_are_measured_as_their_grey_levels_are(cli):
    stamps = np.clip(np.rint(40 + 3 * galaxies(3)[0]), 0, 255).astype(np.uint8)
    Path("pictures").mkdir()
    for stamp, name in zip(stamps, ("a.png", "b.TIF", "c.jpg"), strict=True):
        Image.fromarray(stamp).save(f"pictures/{name}", quality=98)
    assert cli("measure", "pictures", "--central", "-o", "out.ecsv", "--report")[0] == 0
    table, expected = Table.read("out.ecsv"), simfit.measure(stamps)
    np.testing.assert_allclose(table["gini"][:2], expected["gini"][:2])
    assert table["concentration"][2] == pytest.approx(expected["concentration"][2], abs=0.1)
    Path("fit.yaml").write_text(
        "observed: {images: pictures}\ninstrument: {preset: sdss-r}\nparameters: {m: 0}"
    )
    status, printed = cli("abc", "fit.yaml")
    assert status
    assert "grey levels are not fluxes" in printed
