import subprocess
import sys
from dataclasses import replace

import galsim
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from photutils.aperture import CircularAperture
from scipy import optimize
from small_fits import USUAL

from simfit.inference.bank import Bank
from simulators.galaxies import FAMILIES, Galaxy, add_galaxy
from simulators.instruments import AnalyticPSF, ImagePSF
from simulators.mocks import Simulator
from simulators.noise import unit_noise
from simulators.population import counts
from simulators.population.companions import redshift_context
from simulators.population.field import count_context
from simulators.population.latents import Chooser
from simulators.population.mergers import Mergers
from simulators.population.model import Population
from simulators.population.structure import size_context
from simulators.presets import PRESETS
from simulators.rendering import render
from simulators.samples import Conditions, FieldSample
from simulators.scenes import Scene

HST = PRESETS["hst-wfc3-f160w"]
POPULATION = Population(mergers=Mergers(separation=(0.5, 1.5)))
SIMULATOR = Simulator(
    instrument=HST,
    population=POPULATION,
    sample=FieldSample(magnitudes=(20, 25), noise=0.01, correlation=0, shape=(84, 84)),
)
STAR = Scene(blobs=[np.array([[1.0, 0.0, 0.0, 0.0]])])


def draw_scenes(theta, n, seed=0):
    choose, rng = Chooser(POPULATION.latents, theta), np.random.default_rng(seed)
    drawn = [(SIMULATOR.scene(SIMULATOR.sample.draw(rng), choose, rng)[1], choose.record) for _ in range(n)]
    return np.rec.fromrecords([tuple(truth) for truth, _ in drawn], names=drawn[0][0]._fields), np.array(
        [record for _, record in drawn]
    )


def test_simulators_stand_alone():
    code = "import sys, simulators.mocks; sys.exit('simfit' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


@pytest.mark.parametrize("family", FAMILIES[::4] + FAMILIES[1:3])
@pytest.mark.parametrize(("fwhm", "pixel_scale"), [(0.18, 0.06), (0.066, 0.03), (0.128, 0.11)])
def test_rendering_is_galsims(family, fwhm, pixel_scale):
    scene, psf = Scene(), AnalyticPSF(fwhm=fwhm)
    add_galaxy(scene, Galaxy(family, 5.0, 0.1 - 0.07j, 5 * pixel_scale, 0.5), np.random.default_rng(1))
    plain = (
        galsim.Convolve(scene.to_galsim(), psf.profile)
        .drawImage(nx=71, ny=64, scale=pixel_scale, method="no_pixel")
        .array
    )
    assert scene.to_galsim().flux == pytest.approx(5.0)
    np.testing.assert_allclose(render(scene, psf, pixel_scale, (64, 71)), plain, atol=4e-3 * plain.max())


def test_an_image_psf_keeps_its_own_scale_and_is_centred_and_normalised():
    star = galsim.Gaussian(fwhm=0.2, flux=1.1).drawImage(
        nx=50, ny=50, scale=0.04, offset=(0.5, 0.5), method="no_pixel"
    )
    psf, expected = (
        ImagePSF(star.array, 0.04),
        render(STAR, AnalyticPSF(fwhm=0.2, model="gaussian"), 0.06, (33, 33)),
    )
    assert psf.fwhm == pytest.approx(0.2, rel=0.01)
    np.testing.assert_allclose(render(STAR, psf, 0.06, (33, 33)), expected, atol=5e-3 * expected.max())


@pytest.mark.parametrize("name", PRESETS)
def test_presets_have_their_fwhm(name):
    instrument = PRESETS[name]

    def central_pixel(offset):
        scene = Scene(blobs=[np.array([[1.0, offset, 0.0, 0.0]])])
        return render(scene, instrument.psf, instrument.pixel_scale, (33, 33))[16, 16]

    half_width = optimize.brentq(
        lambda offset: central_pixel(offset) - central_pixel(0) / 2, 0, instrument.psf.fwhm
    )
    assert 2 * half_width == pytest.approx(instrument.psf.fwhm, rel=0.04)


@pytest.mark.parametrize("correlation", [0.0, 0.5])
@pytest.mark.parametrize("name", PRESETS)
def test_presets_have_their_depth(name, correlation):
    instrument, rng = replace(PRESETS[name], noise_correlation=correlation), np.random.default_rng(0)
    simulator, depth = replace(SIMULATOR, instrument=instrument), instrument.depth
    conditions = Conditions(0, 0, instrument.pixel_noise, correlation, (72, 72))
    inside = (
        CircularAperture((35.3, 35.6), depth.radius / instrument.pixel_scale)
        .to_mask(method="exact")
        .to_image((72, 72))
    )
    scatter = np.std([np.sum(inside * simulator.observe(Scene(), conditions, rng)) for _ in range(600)])
    scatter *= np.sqrt(
        inside.sum() / np.sum(inside**2)
    )  # partial pixels hold less than their share of variance
    assert instrument.zero_point - 2.5 * np.log10(depth.sigma * scatter) == pytest.approx(
        depth.magnitude, abs=0.1
    )


def test_correlated_noise():
    pixels = unit_noise((300, 300), 0.4, np.random.default_rng(0))
    assert (
        pixels.std(),
        np.mean(pixels[1:] * pixels[:-1]),
        np.mean(pixels[:, 1:] * pixels[:, :-1]),
    ) == pytest.approx((1, 0.4, 0.4), abs=0.02)


def test_shot_noise():
    simulator, rng = replace(SIMULATOR, instrument=replace(HST, gain=1e4)), np.random.default_rng(0)
    sums = [simulator.observe(STAR, Conditions(0, 0, 0.0, 0.0, (33, 33)), rng).sum() for _ in range(400)]
    assert np.std(sums) == pytest.approx(0.01, rel=0.1)


def test_field_counts_and_redshifts():
    rng = np.random.default_rng(0)
    assert 3600 * counts.density(25) == pytest.approx(68, rel=0.02)
    assert np.median([counts.draw_redshift(23.5, rng) for _ in range(4000)]) == pytest.approx(1.18, abs=0.05)


@given(
    st.fixed_dictionaries(
        {name: st.floats(*parameter.prior) for name, parameter in POPULATION.parameters.items()}
    )
)
def test_every_choice_is_normalised(theta):
    contexts = {"companion": redshift_context(2.0), "neighbours": count_context(3.0)}
    for name, choice in POPULATION.latents.items():
        context = size_context(23.0, 1.5) if name.endswith("size") else contexts.get(name, 0)
        assert choice.probability(theta, np.array(context), np.arange(choice.levels)).sum() == pytest.approx(
            1, abs=1e-3
        )


def test_mergers_follow_their_law_and_definition():
    truth, _ = draw_scenes({**USUAL, "f0": 0.1, "m": 1.0, "mass_ratio_slope": -2.0}, 6000)
    for part in (truth[truth.redshift < 1], truth[truth.redshift > 1.5]):
        assert part.merger.mean() == pytest.approx(np.mean(0.1 * (1 + part.redshift)), abs=0.025)
    np.testing.assert_array_equal(truth.merger, (truth.mass_ratio >= 0.25) & (truth.separation >= 0.5))
    assert np.median(truth.mass_ratio[truth.merger]) == pytest.approx(0.4, abs=0.02)


def test_a_reweighted_bank_matches_fresh_draws():
    proposal = {**USUAL, "f0": 0.1}
    other = {
        **USUAL,
        "size_offset": 0.1,
        "size_scatter": 0.25,
        "spheroid_share": 0.4,
        "neighbour_density": 0.7,
    }
    (banked, records), (fresh, _) = draw_scenes(proposal, 6000), draw_scenes(other, 6000, seed=1)
    weights = Bank(
        [choice.probability for choice in POPULATION.latents.values()], records, [(proposal, 6000)]
    ).weights(other)
    for quantity in (
        lambda t: t.merger,
        lambda t: np.log10(t.radius),
        lambda t: t.family < 2,
        lambda t: t.chance_neighbours,
    ):
        assert np.average(quantity(banked), weights=weights) == pytest.approx(
            quantity(fresh).mean(), abs=0.08 * quantity(fresh).std()
        )
