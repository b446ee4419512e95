"""The statistics of shapes whose answers are known in closed form."""

import numpy as np
import pytest
from scenery import gaussian
from scipy import optimize

import simfit


def measure(image, **options):
    return simfit.measure(image, image > 1e-5 * image.max(), **options)[0]


def test_gaussian():
    sigma = 12.0
    row = measure(gaussian(sigma, 80.2, 79.6, side=161))
    u = optimize.brentq(
        lambda u: u / np.expm1(u) - 0.2, 0.1, 10
    )  # u = r^2 / (2 sigma^2) at the Petrosian radius
    held = -np.expm1(-(1.5**2) * u)
    r20, r80 = (sigma * np.sqrt(-2 * np.log1p(-share * held)) for share in (0.2, 0.8))
    inside = -np.expm1(-u)
    u20 = -np.log1p(-0.2 * inside)
    assert row["rpetro_circ"] == pytest.approx(sigma * np.sqrt(2 * u), abs=0.03)
    assert (row["r20"], row["r80"]) == pytest.approx((r20, r80), abs=0.03)
    assert row["concentration"] == pytest.approx(5 * np.log10(r80 / r20), abs=0.005)
    assert row["gini"] == pytest.approx(1 - 2 * (inside - u * np.exp(-u)) / (u * inside), abs=0.003)
    assert row["m20"] == pytest.approx(
        np.log10((1 - (1 + u20) * np.exp(-u20)) / (1 - (1 + u) * np.exp(-u))), abs=0.01
    )
    assert row["flux"] == pytest.approx(1000, rel=1e-3)
    assert (row["xc_asymmetry"], row["yc_asymmetry"]) == pytest.approx((80.2, 79.6), abs=0.03)
    assert abs(row["asymmetry"]) < 0.003
    assert row["multimode_area"] == row["intensity"] == row["flag"] == 0


def test_a_peak_between_pixels_is_one_peak():
    row = measure(gaussian(4.0, 41.5, 41.5))
    assert (row["intensity"], row["deviation"], row["asymmetry"]) == pytest.approx((0, 0, 0), abs=1e-9)


def test_elliptical_gaussian():
    row = measure(gaussian(8.0, q=0.5))
    assert (row["ellipticity"], row["orientation"]) == pytest.approx((0.5, 0), abs=1e-3)
    assert row["rpetro_ellip"] == pytest.approx(measure(gaussian(8.0))["rpetro_circ"], abs=0.1)


def test_uniform_disc():
    row = measure((np.hypot(*(np.indices((121, 121)) - 60)) <= 30).astype(float), sigma=0.0)
    assert row["concentration"] == pytest.approx(5 * np.log10(2), abs=0.005)
    assert row["size"] == pytest.approx(30, abs=0.05)


def test_unequal_pair():
    image = gaussian(2.0, 32, 42, 3000) + gaussian(2.0, 52, 42, 1000)
    row = simfit.measure(image, (np.hypot(*(np.indices(image.shape) - 42)) < 25))[0]
    assert (row["intensity"], row["peak_ratio"], row["peak_separation"]) == pytest.approx(
        (1 / 3, 1 / 3, 20), abs=1e-3
    )
    assert row["deviation"] == pytest.approx(5 / row["size"], abs=1e-3)


def test_a_knot_adds_twice_its_share_to_asymmetry():
    row = measure(gaussian(8.0, 42, 42, 950) + gaussian(1.0, 54, 42, 50))
    assert row["asymmetry"] == pytest.approx(0.1, abs=0.003)
