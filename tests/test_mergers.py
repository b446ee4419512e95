"""Encounters, stages, and the forms of f(z)."""

import numpy as np
import pytest
from astropy.cosmology import Planck18
from scipy.spatial.transform import Rotation
from small_fits import USUAL

from simulators import encounters
from simulators.galaxies import Family, Galaxy
from simulators.population.latents import Chooser
from simulators.population.laws import Binned, Constant, CutOffPowerLaw, PowerLaw
from simulators.population.mergers import KINDS, Mergers
from simulators.population.model import Population
from simulators.scenes import Scene
from simulators.systems import System, add_system, draw_system

PROGRADE, RETROGRADE = (Rotation.from_euler("x", [[angle], [angle]], degrees=True) for angle in (0, 180))


def test_without_drag_the_orbit_has_its_pericentre_and_never_returns():
    nuclei = encounters.simulate(0.5, 4.0, PROGRADE, np.random.default_rng(0), drag=0).nuclei
    apart = np.linalg.norm(nuclei[:, 1] - nuclei[:, 0], axis=1)
    assert apart.min() == pytest.approx(4.0, rel=0.04)
    assert np.all(np.diff(apart[apart.argmin() :]) > 0)
    np.testing.assert_allclose(nuclei[:, 0] + 0.5 * nuclei[:, 1], 0, atol=1e-4)


def test_a_lone_disc_stays_as_it_is():
    encounter = encounters.simulate(1e-6, 12.0, PROGRADE, np.random.default_rng(0), drag=0)
    radii = np.linalg.norm(encounter.stars[:, 0], axis=-1)
    np.testing.assert_allclose(radii[-1], radii[0], rtol=0.01)
    assert np.median(radii[0]) == pytest.approx(1, rel=0.1)


def test_prograde_passages_raise_the_tails():
    """The Toomres' central result."""
    loose = [
        encounters.simulate(1.0, 4.0, spins, np.random.default_rng(0), drag=0).loose[20].mean()
        for spins in (PROGRADE, RETROGRADE)
    ]
    assert loose[0] > 0.1
    assert loose[0] > 4 * loose[1]


def test_every_orbit_in_the_library_decays():
    for encounter in (one for group in encounters.library().values() for one in group):
        assert np.linalg.norm(np.diff(encounter.nuclei[encounter.post], axis=1), axis=-1).max() < 0.6
        assert encounter.loose[encounter.post].mean() > 0.05


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind.tails])
def test_tails_conserve_flux(kind):
    scene, offset = Scene(), 0j if kind.nuclei == "post" else 0.8j
    galaxies = [
        Galaxy(Family("spheroid"), flux, place, 0.3, 0.5) for flux, place in {2.0: 0j, 1.0: offset}.items()
    ][: 1 + bool(offset)]
    add_system(scene, System(True, kind, 0.5, offset), galaxies, np.random.default_rng(0))
    assert sum(len(rows) for rows in scene.blobs) > 0
    assert scene.to_galsim().flux == pytest.approx(sum(galaxy.flux for galaxy in galaxies))


@pytest.mark.parametrize(
    ("stages", "kinds"),
    [(("pair",), {0, 1}), (("tidal",), {1, 3}), (("post",), {4}), (("pair", "tidal", "post"), {0, 1, 3, 4})],
)
def test_stages_decide_what_counts_and_the_rest_is_still_simulated(stages, kinds):
    mergers, rng = Mergers(separation=(0.5, 1.5), stages=stages), np.random.default_rng(0)
    choose = Chooser(Population(mergers=mergers).latents, {**USUAL, "f0": 0.3})
    systems = []
    for _ in range(4000):
        choose.start()
        systems.append(draw_system(choose("companion", 0, rng), mergers, 0.0, rng))
    assert np.mean([system.merger for system in systems]) == pytest.approx(0.3, abs=0.025)
    assert {KINDS.index(system.kind) for system in systems if system.merger} == kinds
    assert {system.kind for system in systems} == {None, *KINDS}


def test_separations_in_kpc():
    expected = np.array([5, 20]) * Planck18.arcsec_per_kpc_proper(0.7).value
    assert Mergers(separation=(5, 20), physical=True).arcsec(0.7) == pytest.approx(expected, rel=1e-3)


def test_forms_of_evolution():
    z = np.array([0.5, 2.0, 4.0])

    def fraction(law, **theta):
        return Population(law=law).merger_fraction(theta, z)

    assert fraction(Constant(), f0=0.2) == pytest.approx([0.2] * 3)
    assert fraction(PowerLaw(), f0=0.02, m=2) == pytest.approx(0.02 * (1 + z) ** 2)
    assert fraction(CutOffPowerLaw(), f0=0.02, m=2, cutoff=0.5) == pytest.approx(
        0.02 * (1 + z) ** 2 * np.exp(-z / 2)
    )
    assert fraction(Binned((0, 1, 3)), f_1=0.1, f_2=0.3) == pytest.approx([0.1, 0.3, 0.3])
