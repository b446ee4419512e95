"""Each survey's header, mask and PSF file, and the instrument that a fit takes from them."""

from pathlib import Path

import galsim
import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from astropy.wcs import WCS, DistortionLookupTable
from scenery import gaussian, noise, tangent

import simfit
from simfit import InputError
from simfit.config.experiment import load_experiment
from simfit.samples.forward import ForwardModel
from simfit.samples.observed import observe
from simfit.survey import images
from simfit.survey.images import open_image
from simfit.survey.psfs import read_psf
from simulators.presets import PRESETS

RNG = np.random.default_rng(0)
GALAXY = gaussian(flux=8000, q=0.7) + noise(RNG)
F160W = {"PHOTFLAM": 1.9275602e-20, "PHOTPLAM": 15369.176}
CASU = {"MAGZPT": 23.0, "EXTINCT": 0.05, "ESO TEL AIRM START": 1.1, "ESO TEL AIRM END": 1.3}

pytestmark = pytest.mark.filterwarnings("ignore:Keyword name .* a HIERARCH card will be created")


@pytest.fixture(autouse=True)
def scratch(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(primary, *extensions, name="a.fits"):
    hdus = [fits.ImageHDU(data, fits.Header(cards)) for data, cards in extensions]
    fits.HDUList([fits.PrimaryHDU(header=fits.Header(primary)), *hdus]).writeto(name, overwrite=True)
    return Path(name)


@pytest.mark.parametrize(
    ("primary", "own", "expected"),
    [
        (F160W, {"BUNIT": "ELECTRONS/S", "INHERIT": True}, 25.946),
        *(
            ({"EXPTIME": 1e3}, {"BUNIT": unit, **F160W}, 25.946)
            for unit in ("COUNTS/S", "ELECTRONS/SEC", "e-/s", "cps")
        ),
        ({"EXPTIME": 1e3}, {"BUNIT": "ELECTRONS", "PHOTZPT": -21.1, **F160W}, 33.446),
        ({"EXPTIME": 100, "INSTRUME": "WFPC2"}, F160W, 30.946),
        ({"EXPTIME": 100}, F160W, None),
        ({}, {"BUNIT": "ELECTRONS", **F160W}, None),
        ({"PHOTFNU": 1e-7}, {"BUNIT": "COUNTS/S"}, 26.4),
        ({}, {"BUNIT": "10.0*nanoJansky", "ZP": 27.5}, 28.9),
        ({}, {"BUNIT": "MJY/SR", "PIXAR_SR": 2.1154e-14, "PHOTMJSR": 1.9}, 28.0865),
        ({}, {"BUNIT": "MJy/sr", **tangent(0.06)}, 26.581),
        ({}, {"BUNIT": "DN/s"}, None),
        *(({}, {"BUNIT": unit}, 23.9) for unit in ("uJy", "microJy", "muJy/pixel", "UJY", "1e-6 Jy")),
        ({}, {"BUNIT": "uJy/arcsec^2", "PIXSCALE": 0.1}, 28.9),
        ({}, {"BUNIT": "mJy"}, 16.4),
        ({}, {"BUNIT": "Jy/pixel"}, 8.9),
        ({}, {"BUNIT": "Jy/beam"}, None),
        ({"MAGZERO": 24.6}, {"BUNIT": "ADU/s"}, 24.6),
        ({"TELESCOP": "Euclid", "EXPTIME": 100}, {"BUNIT": "ADU", "MAGZEROP": 24.57}, 29.57),
        ({"EXPTIME": 100}, {"MAGZEROP": 30.0}, None),
        ({"EXPTIME": 87.2}, {"BUNIT": "ELECTRON", "ZPAB": 29.8}, 29.8),
        *(
            ({**name, "EXPTIME": 87.2, "PHOTFNU": 0.38}, {"BUNIT": "ELECTRON", "ZPAB": 29.8}, 29.8)
            for name in ({"TELESCOP": "Euclid"}, {"INSTRUME": "NISP"})
        ),
        ({}, {"BUNIT": "nJy"}, 31.4),
        ({"FLUXMAG0": 63095734448.0194}, {}, 27.0),
        ({"MAGZERO": 29.78, "MAGZPT": 25.1987, "EXPTIME": 68.0}, {}, 29.78),
        ({"MAGZPT": 25.1987, "EXPTIME": 68.0}, {}, 29.78),
        ({"INSTRUME": "VIRCAM", "ESO INS FILT1 NAME": "Ks", "EXPTIME": 10}, CASU, 23 + 2.5 - 0.01 + 1.827),
        ({"INSTRUME": "VIRCAM", "ESO INS FILT1 NAME": "NB118", "EXPTIME": 10}, CASU, None),
        ({"INSTRUME": "VIRCAM", "PHOTZP": 30.0, "PHOTSYS": "AB", "EXPTIME": 10}, CASU, 30.0),
        (
            {"INSTRUME": "WFCAM", "FILTER": "K", "EXP_TIME": 10, "AMSTART": 1.3, "AMEND": 1.5},
            {"MAGZPT": 24.0, "EXTINCT": 0.05},
            24 + 2.5 - 0.02 + 1.9,
        ),
        ({"PHOTZP": 0.0}, {}, 0.0),
        ({"MAGZERO": 99.0}, {}, None),
        *(({"EXPTIME": "53.9"}, {"BUNIT": unit}, 22.5) for unit in ("nanomaggy", "NANOMAGGIES", "nMgy")),
        ({}, {"FPA.ZP": 25.0, "EXPTIME": 1000.0}, 32.5),
    ],
)
def test_zero_points(primary, own, expected):
    found = open_image(write(primary, (GALAXY, own))).calibration.zero_point
    assert found == (None if expected is None else pytest.approx(expected, abs=1e-3))


@pytest.mark.parametrize(
    ("name", "zero_point", "pixel_scale"),
    [
        ("formats/decam/c4d_150329_083320_ooi_r_v1.fits.fz", 29.78, 0.263),
        ("sdss/frame-r-001006-6-0011.fits.bz2", 22.5, 0.396),
        ("candels/disks/egs_H.gf10518.fits[1]", 25.956, 0.06),
    ],
)
def test_real_headers(data, name, zero_point, pixel_scale):
    found = open_image(data / name, pixels=False).calibration
    assert (found.zero_point, found.pixel_scale) == pytest.approx((zero_point, pixel_scale), abs=2e-3)


def test_casu_seeing_is_in_pixels():
    path = write({}, (GALAXY, tangent(0.34)))
    fits.setval(path, "SEEING", value=2.5, comment="[pixels] Average FWHM", ext=1)
    assert open_image(path).calibration.fwhm == pytest.approx(0.85)


@pytest.mark.parametrize("unit", ["ELECTRONS/S", "nanomaggy", "MJy/sr"])
def test_a_fits_table_keeps_the_images_unit(cli, unit):
    assert cli("measure", write({}, (GALAXY, {"BUNIT": unit})), "-o", "out.fits")[0] == 0
    assert fits.getdata("out.fits").columns["flux"].unit.replace("-1", "").split()[0].lower()[:3] in (
        "ele",
        "nmg",
        "mjy",
    )


@pytest.mark.parametrize("held", [100, 2**24])
def test_pan_starrs_stacks_are_made_linear(monkeypatch, held):
    monkeypatch.setattr(images, "_HELD_WHOLE", held)
    cards = {"BSOFTEN": 1.042, "BOFFSET": 3.0}
    squeezed = 1.0857362 * np.arcsinh((GALAXY - 3) / 2.084)
    for pixels in (squeezed, GALAXY):  # the second is linear already, with its old header
        np.testing.assert_allclose(open_image(write({}, (pixels, cards))).data[:], GALAXY, atol=1e-4)


@pytest.mark.parametrize("held", [100, 2**24])
@pytest.mark.parametrize("axes", [(0,), (0, 1), (2,)])
def test_axes_of_length_one_are_ignored(monkeypatch, held, axes):
    monkeypatch.setattr(images, "_HELD_WHOLE", held)
    data = open_image(write({}, (np.expand_dims(GALAXY, axes), {}))).data
    assert data.shape == (84, 84)
    np.testing.assert_array_equal(data[10:20, 30:50], GALAXY[10:20, 30:50])
    stamps = open_image(write({}, (np.array([GALAXY, -GALAXY])[:, None], {}))).data
    np.testing.assert_array_equal(stamps[1], -GALAXY)


@pytest.mark.parametrize(
    ("cards", "neighbour", "choice"),
    [
        ({"BANDS": "grz"}, 0, ":r"),
        ({"FILTER1": "F115W", "FILTER2": "F200W", "FILTER3": "F444W"}, 0, ":f200w"),
        ({"CTYPE3": "WAVE"}, 0, ":1"),
        (tangent(0.2), 0, ":1"),
        ({}, 2000, ":1"),
    ],
)
def test_bands_are_not_taken_for_stamps(cli, cards, neighbour, choice):
    sky = gaussian(flux=8000, q=0.7) + gaussian(2, 15, 70, neighbour)
    bands = np.array([k * sky + noise(np.random.default_rng(k)) for k in (1, 2, 3)])
    write({}, (bands, {"EXTNAME": "SCI", **cards}), (np.ones_like(bands), {"EXTNAME": "IVAR"}))
    for command in ("measure", "features", "novelty"):
        status, printed = cli(command, "a.fits", "-o", "out.ecsv")
        assert (status, "bands" in printed, "--hdu :" in printed) == (1, True, True)
    assert (
        cli("measure", "a.fits", "--hdu", choice, "--weight", "[IVAR]", "--central", "-o", "out.ecsv")[0] == 0
    )
    assert Table.read("out.ecsv")["flux"].tolist() == [pytest.approx(16_000, rel=0.03)]


def test_distortion_tables_are_applied(cli):
    wcs = WCS(tangent(0.05))
    wcs.cpdis1, wcs.cpdis2 = (
        DistortionLookupTable(np.full((8, 8), 2, "f4"), (1, 1), (1, 1), (32, 32)) for _ in "xy"
    )
    hdus = wcs.to_fits(relax=True)
    fits.HDUList([fits.PrimaryHDU(), fits.ImageHDU(GALAXY, hdus[0].header, name="SCI"), *hdus[1:]]).writeto(
        "flc.fits"
    )
    fits.writeto("cutout.fits", GALAXY, hdus[0].header)
    true = wcs.pixel_to_world(41.5, 41.5)
    Table({"ra": [true.ra.deg, 200], "dec": [true.dec.deg, 40]}).write("c.csv")
    assert cli("measure", "flc.fits", "--catalog", "c.csv", "-o", "out.ecsv")[0] == 0
    table = Table.read("out.ecsv")
    assert table["dec"][0] == pytest.approx(true.dec.deg, abs=0.01 / 3600)
    assert table["flags"][1] == "no_source"
    assert open_image(Path("cutout.fits")).calibration.pixel_scale == pytest.approx(0.05)


def test_pan_starrs_old_wcs_keywords():
    cards = {key: value for key, value in tangent(1).items() if key[:2] != "CD"}
    cards |= {"CDELT1": 0.25 / 3600, "CDELT2": 0.25 / 3600, "PC001001": -1.0, "PC002002": 1.0}
    image = open_image(write({}, (GALAXY, cards)))
    assert image.calibration.pixel_scale == pytest.approx(0.25)
    assert (
        image.wcs.pixel_to_world(50, 0).icrs.separation(WCS(tangent(0.25)).pixel_to_world(50, 0)).arcsec
        < 0.05
    )


@pytest.mark.parametrize(
    ("primary", "cards", "harmless", "bad"),
    [
        (
            {},
            {"EXTNAME": "MASK", "MP_BAD": 0, "MP_SAT": 1, "MP_DETECTED": 5, "MP_INEXACT_PSF": 16},
            32 + 2**16,
            2,
        ),
        ({}, {"EXTNAME": "MASK", "MP_SAT": 1, "MP_INTRP": 2, "MP_CR": 3}, 4 + 8, 2),
        (
            {},
            {"EXTNAME": "MASK", "MSKNAM00": "CR", "MSKVAL00": 8, "MSKNAM01": "SUSPECT", "MSKVAL01": 128},
            128,
            8,
        ),
        ({"TELESCOP": "Euclid"}, {"EXTNAME": "DQ"}, 2**11 + 2**15, 1),
        ({"SOFTNAME": "CT_SWarp", "FILTER": "VIS"}, {"EXTNAME": "MASK"}, 16 + 2**24, 8),
        ({"SOFTNAME": "CT_SWarp", "FILTER": "NIR_H"}, {"EXTNAME": "MASK"}, 2**11 + 2**15, 2**10),
        ({}, {"EXTNAME": "MASKBITS", "MBIT_3": "SATUR_R", "MBIT_12": "GALAXY"}, 4096, 8),
        (
            {},
            {"EXTNAME": "MASK", "MSKNAM00": "SAT", "MSKVAL00": 32, "MSKNAM01": "STARCORE", "MSKVAL01": 64},
            64,
            32,
        ),
        ({"TELESCOP": "JWST"}, {"EXTNAME": "DQ"}, 4, 1),
        ({"INSTRUME": "ACS", "DETECTOR": "WFC"}, {"EXTNAME": "DQ"}, 64, 4096),
        ({"INSTRUME": "WFC3", "DETECTOR": "IR"}, {"EXTNAME": "DQ"}, 512, 4),
        ({"INSTRUME": "DECam"}, {"EXTNAME": "MASK"}, 0, 4),
    ],
)
def test_only_bad_bits_mask_a_pixel(cli, primary, cards, harmless, bad):
    bits, spoiled = np.where(gaussian(flux=8000) > 1, harmless, 0).astype("i4"), GALAXY.copy()
    bits[46:50, 47:51] |= bad
    spoiled[46:50, 47:51] = 500
    write(primary, (spoiled, {"EXTNAME": "SCI"}), (bits, cards))
    assert cli("measure", "a.fits", "--mask", "a.fits", "--central", "-o", "out.ecsv")[0] == 0
    expected = simfit.measure(GALAXY, mask=spoiled == 500, central=True)
    assert Table.read("out.ecsv")["gini"].tolist() == pytest.approx(expected["gini"].tolist())


def test_an_inverted_mask_is_refused(cli):
    good = np.ones((84, 84), "u1")
    good[5:15, 5:9] = 0
    fits.writeto("m.fits", good)
    status, printed = cli("measure", write({}, (GALAXY, {})), "--mask", "m.fits", "-o", "out.ecsv")
    assert (status, "99.4% of the pixels" in printed) == (1, True)
    with pytest.raises(InputError, match="invert"):
        simfit.measure(GALAXY, mask=good)
    assert "masked_core" in simfit.measure(GALAXY, GALAXY > 10, mask=good)["flags"][0]


@pytest.mark.parametrize(
    "cards",
    [
        {"CDELT1": -0.03 / 3600, "CDELT2": 0.03 / 3600},
        {"CD1_1": 0.0, "CD2_1": 0.03 / 3600},
        {"CDELT1": 0.03, "CUNIT1": "arcsec"},
        {"PIXSCALE": 0.03},
        {"PIXEL_SCALE": (30, "[mas]")},
        {"OVERSAMP": 2},
        tangent(0.03),
    ],
)
def test_a_psfs_scale_however_it_is_written(cards):
    header = fits.Header()
    header.update(cards)
    fits.writeto("psf.fits", gaussian(6 / 2.3548, 30, 30, side=61), header)
    assert read_psf(Path("psf.fits"), 0.06).fwhm == pytest.approx(0.18, rel=0.02)


def test_psfex_models():
    model = fits.BinTableHDU(
        Table({"PSF_MASK": [[gaussian(6 / 2.3548, 15, 15, side=31), np.ones((31, 31))]]})
    )
    model.header.update(EXTNAME="PSF_DATA", PSF_SAMP=0.5)
    model.writeto("a.psf")
    assert read_psf(Path("a.psf"), 0.06).fwhm == pytest.approx(0.18, rel=0.02)


@pytest.mark.parametrize("samples", [4, 5])
@pytest.mark.parametrize(
    ("cards", "has_pixel", "lacks_it"),
    [
        ({"DET_SAMP": "n", "OVERSAMP": "n"}, None, True),
        ({"COMMENT": "Made by Tiny Tim"}, None, True),
        ({}, False, True),
        ({}, None, False),
        ({"DET_SAMP": "n", "NUM_PSFS": 1}, None, False),
    ],
)
def test_the_pixel_is_added_to_a_psf_that_lacks_it(samples, cards, has_pixel, lacks_it):
    optics, step = galsim.Airy(lam=1580, diam=2.36, obscuration=0.3), 0.11 / samples
    star = optics.drawImage(nx=41, ny=41, scale=0.11).array
    drawn = optics if lacks_it else galsim.Convolve(optics, galsim.Pixel(0.11))
    fine = drawn.drawImage(
        nx=41 * samples, ny=41 * samples, scale=step, method="auto" if lacks_it else "no_pixel"
    )
    cards = {key: samples if value == "n" else value for key, value in cards.items()}
    fits.writeto("psf.fits", fine.array, fits.Header({"PIXELSCL": step, **cards}))
    psf = read_psf(Path("psf.fits"), 0.11, has_pixel=has_pixel)
    ours = psf.profile.drawImage(nx=41, ny=41, scale=0.11, method="no_pixel").array
    assert np.abs(ours - star / star.sum()).max() < 0.01 * star.max()


def model_of(observed, instrument):
    Path("e.yaml").write_text(f"observed: {observed}\ninstrument: {instrument}\nparameters: {{m: 0}}\n")
    experiment = load_experiment(Path("e.yaml"))
    return experiment, ForwardModel.from_experiment(experiment)


@pytest.mark.parametrize(
    ("preset", "changes", "cards", "zero_point"),
    [
        ("jwst-nircam-f444w", ", pixel_scale: 0.06", None, 26.581),
        ("hst-wfc3-f160w", ", pixel_scale: 0.03", None, 25.946),
        ("rubin-r", ", zero_point: 27", None, 27),
        ("hst-wfc3-f160w", "", {"BUNIT": "nJy"}, 31.4),
        ("hst-wfc3-f160w", "", {"BUNIT": "ELECTRONS", "EXPTIME": 100}, 30.946),
        ("hst-wfc3-f160w", "", {"BUNIT": "MJy/sr"}, 26.581),
    ],
)
def test_a_presets_zero_point_and_gain_follow_the_images(preset, changes, cards, zero_point):
    observed = f"{{images: {write({}, (GALAXY, cards))}}}" if cards else "{mock: {n: 10}}"
    ours, usual = model_of(observed, f"{{preset: {preset}{changes}}}")[1].instrument, PRESETS[preset]
    assert ours.zero_point == pytest.approx(zero_point, abs=1e-3)
    assert ours.flux(22) * ours.gain == pytest.approx(usual.flux(22) * usual.gain)
    assert ours.depth == usual.depth


def stamps_in_their_own_units(cards):
    """Twelve galaxies of 20 mag, each with another zero point or exposure."""
    for i in range(12):
        pixels = (
            (gaussian(3, flux=5000) + noise(np.random.default_rng(i)))
            / 5000
            * 10 ** (0.4 * (25.9463 + i - 20))
        )
        fits.writeto(f"g{i}.fits", pixels, fits.Header(cards(i)))


@pytest.mark.parametrize(
    ("cards", "instrument"),
    [
        (lambda i: {"MAGZERO": 25.9463 + i, **tangent(0.1)}, "{preset: euclid-vis}"),
        (lambda i: {"MAGZERO": 25.9463 + i, "PIXSCALE": 0.1}, "{fwhm: 0.2}"),
        (lambda i: {"BUNIT": "ELECTRONS", "EXPTIME": 10 ** (0.4 * i)}, "{preset: hst-wfc3-f160w}"),
    ],
)
def test_a_fit_uses_each_headers_zero_point(cards, instrument):
    stamps_in_their_own_units(cards)
    survey = observe(*model_of("{images: 'g*.fits'}", instrument), 1)
    np.testing.assert_allclose(survey.targets["magnitude"], 20, atol=0.03)


@pytest.mark.parametrize(
    ("cards", "instrument", "words"),
    [
        (
            lambda i: {"MAGZERO": 24.6},
            "{preset: euclid-vis, zero_point: 25.92}",
            "gives a zero point of 24.600",
        ),
        (lambda i: {"PIXSCALE": 0.1 if i < 9 else 0.2}, "{preset: euclid-vis}", "g9.fits gives 0.2"),
        (lambda i: {"BUNIT": "DN/s"}, "{preset: jwst-nircam-f200w}", "zero_point is needed"),
        (lambda i: {"BUNIT": "ELECTRONS"}, "{preset: hst-wfc3-f160w}", "zero_point is needed"),
        (lambda i: {}, "{fwhm: 0.2}", "'pixel_scale', which no header gives"),
    ],
)
def test_a_fit_refuses_what_the_header_contradicts(cards, instrument, words):
    stamps_in_their_own_units(cards)
    with pytest.raises(InputError, match=words):
        observe(*model_of("{images: 'g*.fits'}", instrument), 1)
