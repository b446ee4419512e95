"""The presets against outside references. docs/simulators.md gives the sources."""

import math
import re
from pathlib import Path

import galsim
import numpy as np
import pytest
from astropy import units as u
from astropy.io import fits
from astropy.stats import sigma_clip
from scipy import signal

from simulators.instruments import ImagePSF
from simulators.presets import PRESETS
from simulators.rendering import render
from simulators.scenes import Scene


def star(psf, pixel_scale, offset=0.0):
    """A point source of unit flux, `offset` pixels along each axis from the centre of a pixel."""
    blob = [1.0, offset * pixel_scale, offset * pixel_scale, 0.0]
    return render(Scene(blobs=[np.array([blob])]), psf, pixel_scale, (65, 65))


def hst_zero_point(photflam, photplam):
    return (photflam * u.erg / u.s / u.cm**2 / u.AA).to_value(u.ABmag, u.spectral_density(photplam * u.AA))


def blank_aperture_depth(sky, instrument):
    """The limiting magnitude from apertures placed all over an image of empty sky."""
    depth = instrument.depth
    radius = depth.radius / instrument.pixel_scale
    offsets = np.arange(-math.ceil(radius), math.ceil(radius) + 1)
    aperture = np.clip(radius + 0.5 - np.hypot(*np.meshgrid(offsets, offsets)), 0, 1)
    scatter = signal.fftconvolve(sky.astype(float), aperture, mode="valid").std()
    return instrument.zero_point - 2.5 * math.log10(depth.sigma * scatter)


NIRCAM_UNIT = (u.MJy / u.sr * (0.03 * u.arcsec) ** 2).to(u.Jy)


@pytest.mark.parametrize(
    ("name", "expected", "tolerance"),
    [
        ("hst-wfc3-f160w", hst_zero_point(1.927564e-20, 15369.18), 0.001),
        ("hst-wfc3-f125w", hst_zero_point(2.248341e-20, 12486.06), 0.001),
        ("hst-acs-f814w", hst_zero_point(7.076763e-20, 8058.78), 0.005),
        ("jwst-nircam-f150w", NIRCAM_UNIT.to_value(u.ABmag), 0.001),
        ("jwst-nircam-f200w", NIRCAM_UNIT.to_value(u.ABmag), 0.001),
        ("jwst-nircam-f444w", NIRCAM_UNIT.to_value(u.ABmag), 0.001),
        ("euclid-vis", 24.6, 0.001),
        ("rubin-r", (1 * u.nJy).to_value(u.ABmag), 0.001),
        ("sdss-r", (3.631e-6 * u.Jy).to_value(u.ABmag), 0.001),
    ],
)
def test_zero_point_is_that_of_the_public_images(name, expected, tolerance):
    assert PRESETS[name].zero_point == pytest.approx(expected, abs=tolerance)


@pytest.mark.parametrize(
    ("name", "one_count_per_second", "electrons_per_count", "seconds"),
    [
        ("hst-wfc3-f160w-hudf", 25.9463, 1, 146_711),
        ("hst-wfc3-f125w-hudf", 26.2303, 1, 94_500),
        ("hst-acs-f814w", 25.94, 1, 2028),
        ("jwst-nircam-f150w", 27.116, 2.05, 2830),
        ("jwst-nircam-f200w", 27.311, 2.05, 2830),
        ("jwst-nircam-f444w", 27.509, 1.82, 2830),
        ("euclid-vis", 24.57, 3.48, 4 * 560.52),
        ("rubin-r", 28.36, 1, 179 * 30),
        ("roman-f158", 26.32, 1, 642),
    ],
)
def test_a_source_yields_the_electrons_that_the_survey_collects(
    name, one_count_per_second, electrons_per_count, seconds
):
    instrument = PRESETS[name]
    electrons = instrument.flux(one_count_per_second) * instrument.gain
    assert electrons == pytest.approx(electrons_per_count * seconds, rel=0.1)


@pytest.mark.parametrize(("offset", "peak", "effective_pixels"), [(0.0, 0.291, 9.65), (0.5, 0.143, 12.63)])
def test_roman_star_matches_the_published_pixels(offset, peak, effective_pixels):
    roman = PRESETS["roman-f158"]
    pixels = star(roman.psf, roman.pixel_scale, offset)
    assert pixels.max() == pytest.approx(peak, rel=0.1)
    assert 1 / np.sum(pixels**2) == pytest.approx(effective_pixels, rel=0.25)  # a Moffat has no rings


@pytest.mark.parametrize("name", PRESETS)
def test_a_star_keeps_its_flux_wherever_it_falls(name):
    """A PSF that is too narrow to include the pixel gains flux at a pixel's centre and loses it at a corner."""
    instrument = PRESETS[name]
    for offset in 0.0, 0.5:
        assert star(instrument.psf, instrument.pixel_scale, offset).sum() == pytest.approx(1, abs=0.01)


def test_roman_point_source_limit():
    roman = PRESETS["roman-f158"]
    noise = roman.pixel_noise * math.sqrt((9.65 + 12.63) / 2)
    assert roman.zero_point - 2.5 * math.log10(5 * noise) == pytest.approx(26.4, abs=0.1)


@pytest.mark.parametrize(("band", "limit"), [("f150w", 29.00), ("f200w", 29.16), ("f444w", 28.54)])
def test_ceers_point_source_limit(band, limit):
    nircam = PRESETS[f"jwst-nircam-{band}"]
    offsets = (np.arange(65) - 32) * nircam.pixel_scale
    inside = (nircam.depth.radius - np.hypot(*np.meshgrid(offsets, offsets))) / nircam.pixel_scale
    enclosed = np.sum(star(nircam.psf, nircam.pixel_scale) * np.clip(inside + 0.5, 0, 1))
    assert nircam.depth.magnitude + 2.5 * math.log10(enclosed) == pytest.approx(limit, abs=0.15)


def test_candels_wide_gain_is_the_exposure_of_a_mosaic(data):
    """The UDS mosaic's header lists its exposures, four at each pointing."""
    header = fits.getheader(data / "candels/grav_arc/uds_H.gf10713.fits", 1)
    seconds = 4 * np.mean(list(header["D*DEXP"].values()))
    assert PRESETS["hst-wfc3-f160w"].gain == pytest.approx(seconds, rel=0.05)


def test_rubin_surface_brightness_limit():
    rubin = PRESETS["rubin-r"]
    per_square_arcsec = 3 * rubin.pixel_noise * (10 / rubin.pixel_scale) / 100
    assert rubin.zero_point - 2.5 * math.log10(per_square_arcsec) == pytest.approx(30.3, abs=0.01)


def test_acs_depth_is_that_of_the_cosmos_noise():
    acs, sky = PRESETS["hst-acs-f814w"], galsim.Image(400, 400, scale=0.03)
    sky.addNoise(galsim.getCOSMOSNoise(rng=galsim.BaseDeviate(1)))
    assert acs.depth.magnitude == pytest.approx(blank_aperture_depth(sky.array, acs), abs=0.1)


@pytest.mark.parametrize(
    ("name", "file", "pixel_scale", "peak_tolerance"),
    [
        ("hst-wfc3-f160w", "psf/psf-ceers-f160w.fits", 0.04, 0.3),
        ("hst-wfc3-f125w", "psf/psf-ceers-f125w.fits", 0.04, 0.3),
        ("hst-acs-f814w", "psf/psf-ceers-f814w.fits", 0.04, 0.15),
        ("jwst-nircam-f150w", "psf/psf-ceers-nrca3-f150w.fits", 0.04, 0.1),
        ("jwst-nircam-f200w", "psf/psf-ceers-nrca3-f200w.fits", 0.04, 0.1),
        ("jwst-nircam-f444w", "cosmos-web/1a0/psf.fits", 0.06, 0.1),
    ],
)
def test_psf_matches_a_model_of_the_mosaic(data, name, file, pixel_scale, peak_tolerance):
    instrument, model = PRESETS[name], ImagePSF(fits.getdata(data / file), pixel_scale)
    expected = model.profile.drawImage(nx=3, ny=3, scale=instrument.pixel_scale, method="no_pixel").array
    assert instrument.psf.fwhm == pytest.approx(model.fwhm, rel=0.04)
    assert star(instrument.psf, instrument.pixel_scale).max() == pytest.approx(
        expected.max(), rel=peak_tolerance
    )


@pytest.mark.slow
def test_sdss_depth_and_gain_match_a_frame(data):
    sdss = PRESETS["sdss-r"]
    with fits.open(data / "sdss/frame-r-001043-5-0025.fits.bz2") as hdus:
        pixels = hdus[0].data[:600, :600]
        sky = np.median(hdus[2].data["ALLSKY"]) * hdus[0].header["NMGY"]
    variance = sigma_clip(np.diff(pixels, axis=0), 4).var() / 2
    assert sdss.gain == pytest.approx(sky / variance, rel=0.1)
    assert sdss.pixel_noise == pytest.approx(math.sqrt(variance), rel=0.05)


def test_documented_table_is_the_presets():
    page = (Path(__file__).parents[1] / "docs" / "simulators.md").read_text(encoding="utf-8")
    documented = set()
    for row in re.findall(r"^\| `.*", page.split("## Instruments")[1].split("\n## ")[0], re.MULTILINE):
        names, _, _, *cells = re.sub(r" \(.*?\)|[†`]", "", row).strip("| ").split(" | ")
        first, *others = names.split(", ")
        stem = first if first + "-deep" in PRESETS else first.rpartition("-")[0]
        for i, name in enumerate([first, *(stem + other for other in others)]):
            one, listed = PRESETS[name], [cell.split(", ") for cell in cells]
            values = [float(options[i % len(options)].replace(",", "")) for options in listed]
            assert values == pytest.approx(
                [
                    one.pixel_scale,
                    one.psf.fwhm,
                    one.zero_point,
                    one.depth.magnitude,
                    one.depth.radius,
                    one.gain,
                ],
                abs=0.003,
            )
            documented.add(name)
    assert all(PRESETS[name] == PRESETS[name.removesuffix("-wide")] for name in PRESETS)
    assert documented == {name.removesuffix("-wide") for name in PRESETS}
