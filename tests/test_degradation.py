from dataclasses import replace

import galsim
import numpy as np
import pytest
from astropy.cosmology import Planck18
from hypothesis import given
from hypothesis import strategies as st
from scenery import gaussian

from simulators.degradation import Degradation, worsened
from simulators.instruments import AnalyticPSF, ImagePSF, Instrument
from simulators.noise import unit_noise

FWHM = np.sqrt(8 * np.log(2))
CLEAN = Instrument(pixel_scale=0.06, zero_point=26.0, psf=AnalyticPSF(fwhm=0.18, model="gaussian"), depth=0.0)
NOISY = replace(CLEAN, depth=1.0)


def degrade(image, source, target, seed=0, side=0, **options):
    return Degradation(source=source, target=target, **options)(image, np.random.default_rng(seed), side)


def width(image):
    """Sigma along x, in pixels."""
    profile, x = image.sum(axis=0), np.arange(image.shape[1])
    return np.sqrt(np.average((x - np.average(x, weights=profile)) ** 2, weights=profile))


def correlation(image):
    return np.mean(image[1:] * image[:-1]) / image.var()


@given(st.floats(1, 3), st.floats(1, 2), st.integers(84, 101), st.integers(84, 101))
def test_flux_and_centre_are_kept(binning, blur, ny, nx):
    image = gaussian(3.0, 0.5 * (nx - 1) + 4, 0.5 * (ny - 1), side=101)[:ny, :nx]
    out = degrade(image, CLEAN, worsened(CLEAN, pixel_scale=0.06 * binning, fwhm=0.18 * binning * blur))
    assert out.sum() == pytest.approx(1000, rel=1e-4)
    x = np.average(np.arange(out.shape[1]) - 0.5 * (out.shape[1] - 1), weights=out.sum(axis=0))
    assert x * binning == pytest.approx(4, abs=0.02)


def test_larger_pixels_under_the_same_psf_are_plain_binning():
    image = np.random.default_rng(0).normal(size=(60, 48))
    out = degrade(image, CLEAN, replace(CLEAN, pixel_scale=0.18))
    np.testing.assert_allclose(out, image.reshape(20, 3, 16, 3).sum(axis=(1, 3)), atol=1e-9)


def test_dithering_spreads_a_galaxy_over_the_new_pixel():
    coarser = Degradation(source=CLEAN, target=worsened(CLEAN, pixel_scale=0.18))
    images = [coarser(gaussian(), np.random.default_rng(seed), dither=True) for seed in range(100)]
    x = [np.average(np.arange(28) - 13.5, weights=image.sum(axis=0)) for image in images]
    assert np.std(x) == pytest.approx(12**-0.5, rel=0.15)
    np.testing.assert_allclose(np.sum(images, axis=(1, 2)), 1000, rtol=1e-4)


def test_gaussian_widths_add_in_quadrature():
    out = degrade(gaussian(3.0), CLEAN, worsened(CLEAN, fwhm=0.42))
    assert width(out) == pytest.approx(np.sqrt(9 + (7**2 - 3**2) / FWHM**2), rel=1e-3)


@pytest.mark.parametrize("as_image", [False, True])
def test_a_moved_galaxy_matches_one_drawn_there(as_image):
    psf = AnalyticPSF(fwhm=0.18)
    star = psf.profile.drawImage(nx=81, ny=81, scale=0.04, method="no_pixel").array
    camera = replace(CLEAN, psf=ImagePSF(star, 0.04) if as_image else psf)
    galaxy = galsim.Exponential(half_light_radius=0.5).shear(g1=0.2, g2=0.3).shift(0.3, -0.1)

    def draw(profile, side):
        seen = galsim.Convolve(profile, psf.profile)
        return seen.drawImage(nx=side, ny=side, scale=0.06, method="no_pixel", dtype=float).array

    out = degrade(draw(galaxy, 128), camera, camera, redshifts=(0.2, 1.5), brightening=0.5)
    near, far = Planck18.luminosity_distance([0.2, 1.5]).value
    flux = (2.5 / 1.2) * (near / far) ** 2 * 10**0.2
    expected = draw(flux * galaxy.dilate(near / far * (2.5 / 1.2) ** 2), len(out))
    np.testing.assert_allclose(out, expected, atol=0.003 * expected.max())


def test_zero_points_convert_the_units():
    assert degrade(gaussian(), CLEAN, replace(CLEAN, zero_point=28.5)).sum() == pytest.approx(10_000)


@pytest.mark.parametrize("rho", [0.0, 0.4])
@pytest.mark.parametrize(
    ("changes", "redshifts"),
    [({"magnitudes": 0.5}, None), ({"fwhm": 0.4}, None), ({"pixel_scale": 0.1}, None), ({}, (0.5, 0.6))],
)
def test_only_the_missing_noise_is_added(rho, changes, redshifts):
    source = replace(NOISY, noise_correlation=rho)
    target = worsened(source, **changes)
    sky = unit_noise((300, 300), rho, np.random.default_rng(1))
    out = degrade(sky, source, target, redshifts=redshifts)
    assert out.std() == pytest.approx(target.pixel_noise, rel=0.015)
    assert correlation(out) == pytest.approx(target.noise_correlation, abs=0.02)


def test_a_shorter_exposure_has_its_shot_noise():
    source = replace(NOISY, gain=100.0)
    image = 300 + np.random.default_rng(1).normal(0, np.sqrt(1 + 3), (200, 200))
    out = degrade(image, source, worsened(source, magnitudes=1.25))  # a tenth of the exposure
    assert out.var() == pytest.approx(10 + 30, rel=0.03)


def test_the_same_conditions_change_nothing():
    image = np.random.default_rng(0).normal(size=(40, 50))
    np.testing.assert_array_equal(degrade(image, NOISY, worsened(NOISY)), image)


def test_gaps_stay_gaps_and_padding_is_sky():
    image = np.random.default_rng(0).normal(size=(80, 80))
    image[:20, :10] = np.nan
    target = worsened(NOISY, pixel_scale=0.12)
    out = degrade(image, NOISY, target, side=100)
    assert out.shape == (100, 100) and np.isnan(out[30:40, 30:35]).all() and np.isnan(out).sum() == 50
    assert out[:30].std() == pytest.approx(2, rel=0.05)


@pytest.mark.parametrize(
    ("target", "redshifts", "message"),
    [
        (worsened(NOISY, magnitudes=-0.5), None, "deepen an image by 0.50 mag"),
        (replace(worsened(NOISY, fwhm=1.0), depth=0.5), None, "deepen"),
        (worsened(NOISY, fwhm=0.1), None, "sharpen a PSF"),
        (replace(NOISY, pixel_scale=0.03), None, "sharpen pixels"),
        (NOISY, (1.0, 0.5), "from redshift 1 to 0.5"),
        (NOISY, (1.5, 6.0), "sharpen a PSF"),  # beyond z = 1.6, galaxies look larger again
    ],
)
def test_improvements_are_refused(target, redshifts, message):
    with pytest.raises(ValueError, match=message):
        Degradation(source=NOISY, target=target, redshifts=redshifts)
