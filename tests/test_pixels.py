"""Sky left in, dithered padding, spikes and crowding: each gives the right value, or NaN and a flag."""

import io

import galsim
import numpy as np
import pytest
from astropy.io import fits
from scenery import central_segment, noise, sersic
from scipy import ndimage

import simfit
from simfit.morphology.engine import Planes, Settings, empty_rows, measure_source
from simfit.morphology.sky import inspect_image, map_gaps
from simfit.survey import detection
from simfit.survey.detection import Detector

Y, X = np.indices((84, 84)) - 41.5


def disc(shape=(84, 84), x=41.3, y=41.8, peak=60.0, scale=3.5):
    rows, columns = np.indices(shape)
    return peak * np.exp(-np.sqrt((columns - x) ** 2 + ((rows - y) / 0.7) ** 2 + 1) / scale)


def drawn(profile, side=84, offset=(0.2, -0.3)):
    return profile.drawImage(nx=side, ny=side, scale=1, method="no_pixel", offset=offset, dtype=float).array


def blurred(profile, fwhm=3.0):
    return drawn(galsim.Convolve(profile, galsim.Moffat(3, fwhm=fwhm)))


def noisy(image, count, seed=0, drizzled=False):
    rng = np.random.default_rng(seed)
    return np.array([image + noise(rng, image.shape, drizzled) for _ in range(count)])


def nearest(table, x, y):
    return table[np.nanargmin(np.hypot(table["xc_centroid"] - x, table["yc_centroid"] - y))]


def flagged(table, name):
    return np.array([name in flags.split("|") for flags in table["flags"]])


def fpacked(image, level=4):
    file = io.BytesIO()
    unit = fits.CompImageHDU(image.astype("f4"), quantize_level=level, quantize_method=1, dither_seed=3)
    fits.HDUList([fits.PrimaryHDU(), unit]).writeto(file)
    file.seek(0)
    return np.array(fits.getdata(file, 1), float)


@pytest.mark.parametrize(
    ("level", "slope"), [(0.15, 0), (-0.15, 0), (0.5, 0), (-1, 0.02), (1, 0.01), (0, 0.02), (300, 0.2)]
)
def test_a_faint_or_sloping_sky_is_taken_out(level, slope):
    images = noisy(disc(peak=30, scale=3), 20)
    truth = simfit.measure(images, sky=0)
    table = simfit.measure(images + level + slope * (0.6 * X - 0.8 * Y))
    assert np.median(table["sky_level"]) == pytest.approx(level + slope * (0.6 * -0.2 - 0.8 * 0.3), abs=0.03)
    for name, allowed in (("flux", 0.02), ("size", 0.02), ("concentration", 0.01), ("gini", 0.01)):
        assert np.median(abs(table[name] / truth[name] - 1)) < allowed, name
    assert np.max(abs(table["asymmetry"] - truth["asymmetry"])) < 0.015


@pytest.mark.parametrize("shape", [(200, 200), (420, 420), (120, 1100)])
@pytest.mark.parametrize(("level", "slope"), [(0.12, 0), (1, 0.01)])
def test_the_sky_of_larger_images(shape, level, slope):
    image = noisy(disc(shape, 100, 60, peak=30), 1)[0]
    truth, table = (
        simfit.measure(image, sky=0),
        simfit.measure(image + level + slope * (np.arange(shape[1]) - 100)),
    )
    assert len(table) <= len(truth) + 2
    row = nearest(table, 100, 60)
    assert row["sky_level"] == pytest.approx(level, abs=0.04)
    assert row["flux"] == pytest.approx(nearest(truth, 100, 60)["flux"], rel=0.04)


@pytest.mark.parametrize(("index", "radius", "flux"), [(4, 6, 3e4), (4, 18, 3e5), (1, 16, 1e5)])
def test_wings_are_not_taken_for_sky(index, radius, flux):
    galaxy = blurred(galsim.Sersic(index, half_light_radius=radius, flux=flux).shear(g1=0.2))
    images = np.array([galaxy, *noisy(galaxy, 6)])
    assert not simfit.measure(images)["sky_level"].any()
    lifted = simfit.measure(images[1:] + 50)
    assert np.median(lifted["flux"] / simfit.measure(images[1:])["flux"]) == pytest.approx(1, abs=0.04)


def test_a_halo_is_not_taken_for_sky():
    galaxy = disc(peak=600, scale=5) + 1500 / (100 + X**2 + Y**2)
    assert not simfit.measure(noisy(galaxy, 6))["sky_level"].any()


def test_a_pedestal_under_bright_wings_is_not_taken_for_a_halo():
    images = noisy(blurred(galsim.Sersic(4, half_light_radius=6, flux=1.2e4)), 10)
    np.testing.assert_allclose(
        simfit.measure(images + 0.5)["flux"], simfit.measure(images)["flux"], rtol=0.08
    )


def test_subtracted_images_are_left_alone():
    rng = np.random.default_rng(4)
    images = [3000 * sersic(rng, lumpy=i % 2) + noise(rng, drizzled=i % 3 == 0) for i in range(60)]
    table, given = simfit.measure(images), simfit.measure(images, sky=0)
    for name in ("flux", "concentration", "asymmetry", "gini", "multimode_area"):
        np.testing.assert_array_equal(table[name], given[name])
    assert not (flagged(table, "repaired") | flagged(table, "padding")).any()


ROWS, COLUMNS = np.indices((200, 200))
PADDING = {
    "strips": (COLUMNS < 28) | (ROWS > 150),
    "most": (COLUMNS > 75) | (ROWS > 100),
    "wedge": COLUMNS + 0.8 * ROWS > 125,
    "gap": abs(COLUMNS - 72) < 5,
}


@pytest.mark.parametrize("where", PADDING)
@pytest.mark.parametrize(("level", "sky"), [(4, 0), (16, 0), (4, 200)])
def test_dithered_padding_is_missing_data(where, level, sky):
    image = np.where(PADDING[where], 0, noisy(disc((200, 200), 50, 55), 1)[0] + sky)
    packed = fpacked(image, level)
    missing = np.isnan(inspect_image(packed)[0])
    assert missing[PADDING[where]].mean() > 0.99
    assert missing[~PADDING[where]].mean() < 0.01
    table, truth = simfit.measure(packed), simfit.measure(np.where(PADDING[where], np.nan, packed))
    assert len(table) == len(truth)
    for name in ("sky_sigma", "asymmetry", "concentration"):
        assert nearest(table, 50, 55)[name] == pytest.approx(nearest(truth, 50, 55)[name], abs=0.02), name


@pytest.mark.parametrize("where", ["strips", "most", "wedge"])
@pytest.mark.parametrize("power", [-0.5, 1])
def test_dithered_padding_in_a_noise_map(where, power):
    image = noisy(disc((200, 200), 50, 55), 1)[0]
    packed = fpacked(~PADDING[where] * (1 + 0.05 * noise(np.random.default_rng(1), (200, 200))))
    sigma = np.where(packed > 0, packed, np.nan) ** power
    gaps = map_gaps(sigma)
    assert gaps[PADDING[where]].all()
    assert not gaps[~ndimage.binary_dilation(PADDING[where], np.ones((7, 7)))].any()
    table = simfit.measure(image, sigma=sigma)
    assert len(table) <= 2
    assert nearest(table, 50, 55)["asymmetry"] == pytest.approx(0, abs=0.03)


@pytest.mark.parametrize("depth", [0.3, 0.1])
def test_a_deeper_part_is_not_padding(depth):
    assert np.isfinite(inspect_image(noise(np.random.default_rng(0)) * np.where(X < 0, depth, 1))[0]).all()


SPIKES = {
    "on the disc": ([46], [37], 300),
    "by the nucleus": ([42], [43], 300),
    "on the sky": ([30], [52], 5000),
    "faint": ([48], [47], 25),
    "cold": ([44], [46], -200),
    "pair": ([36, 36], [45, 46], [400, 250]),
    "track": ([35] * 6, range(44, 50), [90, 200, 60, 150, 120, 80]),
    "diagonal": (range(38, 46), range(33, 41), 150),
    "steps": ([44, 44, 45, 45, 46, 46, 47], [44, 45, 45, 46, 46, 47, 47], 200),
}


@pytest.mark.parametrize("kind", SPIKES)
@pytest.mark.parametrize("drizzled", [False, True])
def test_spikes_are_repaired(kind, drizzled):
    images = noisy(disc(), 6, drizzled=drizzled)
    rows, columns, heights = SPIKES[kind]
    hit = images.copy()
    hit[:, list(rows), list(columns)] += heights
    table, truth = simfit.measure(hit), simfit.measure(images)
    assert flagged(table, "repaired").all()
    assert (
        max(abs(inspect_image(image)[0] - clean).max() for image, clean in zip(hit, images, strict=True)) < 5
    )
    for name, allowed in (
        ("asymmetry", 0.006),
        ("smoothness", 0.004),
        ("gini", 0.01),
        ("concentration", 0.02),
    ):
        np.testing.assert_allclose(table[name], truth[name], atol=allowed, err_msg=name)
    turned = simfit.measure(np.rot90(hit, axes=(1, 2))[:, ::-1] * 1e-9)
    np.testing.assert_allclose(turned["asymmetry"], table["asymmetry"], atol=1e-6)


def spread(rows, columns, height, sigma=0.45):
    hit = np.zeros((84, 84))
    hit[rows, columns] = height
    return ndimage.gaussian_filter(hit, sigma)


WIDE_HITS = {
    "spread track": spread(50, np.s_[44:52], 800, 0.4),
    "spread diagonal": spread(range(46, 53), range(30, 37), 800, 0.4),
    "3 x 3": spread(np.s_[33:36], np.s_[47:50], 500, 0),
    "2 x 2 by the nucleus": spread(np.s_[43:45], np.s_[43:45], 900, 0),
}


@pytest.mark.parametrize("kind", WIDE_HITS)
def test_wide_hits_are_repaired(kind):
    images = noisy(disc(), 6)
    table, truth = simfit.measure(images + WIDE_HITS[kind]), simfit.measure(images)
    assert set(table["flags"]) == {"repaired"}
    for name in ("asymmetry", "smoothness", "gini"):
        np.testing.assert_allclose(table[name], truth[name], atol=0.03, err_msg=name)


def test_a_wide_track_over_the_nucleus_leaves_nothing_to_measure():
    table = simfit.measure(noisy(disc(), 6) + spread(42, np.s_[36:48], 2000, 0.4))
    assert flagged(table, "masked_core").all()
    assert np.isnan(table["asymmetry"]).all()


@pytest.mark.parametrize(("fwhm", "sharp"), [(1.4, True), (1.55, True), (1.9, False), (3, False)])
def test_what_could_be_a_hit_or_a_star_is_flagged(fwhm, sharp):
    stars = [
        drawn(galsim.Gaussian(fwhm=fwhm, flux=3000), offset=(7 + shift, 5.3)) for shift in (0, 0.25, 0.5)
    ]
    assert set(simfit.measure(noisy(disc(), 3) + stars)["flags"]) <= (
        {"sharp", "unresolved|sharp"} if sharp else {"", "unresolved"}
    )


@pytest.mark.parametrize("width", [1.4, 1.9, 2.4])
def test_a_diffraction_ring_is_not_a_track(width):
    star = galsim.Convolve(galsim.Airy(lam_over_diam=width, obscuration=0.33), galsim.Pixel(1))
    rng = np.random.default_rng(0)
    for flux in np.geomspace(2000, 20_000, 12):
        image = disc() + drawn(star.withFlux(flux), offset=rng.normal(0, 4, 2)) + noise(rng)
        np.testing.assert_array_equal(inspect_image(image)[0], image)


def test_a_cosmic_ray_is_no_source():
    image = noise(np.random.default_rng(0))
    image[20, 20:25] += 500
    assert len(simfit.measure(image)) == 0


@pytest.mark.parametrize("fwhm", [1.4, 1.8, 3.3])
@pytest.mark.parametrize("peak", [15, 100, 1e4])
def test_stars_nuclei_and_clumps_are_kept(fwhm, peak):
    rng = np.random.default_rng(0)
    for psf in (galsim.Gaussian(fwhm=fwhm), galsim.Moffat(3, fwhm=fwhm)):
        for offset in ((0.5, 0.5), (0, 0.5), (0, 0), (0.3, 0.15), (7.5, -4.4), (25.2, 20.5)):
            star = drawn(psf, offset=offset)
            model = peak * star / star.max() + disc(peak=20)
            for image in (model, model + noise(rng)):
                np.testing.assert_array_equal(inspect_image(image)[0], image)


@pytest.mark.parametrize("index", [2, 4])
def test_an_unblurred_cusp_is_kept(index):
    model = 10 * np.exp(-(2 * index - 1 / 3) * ((np.hypot(X + 0.5, Y + 0.5) / 6) ** (1 / index) - 1))
    for image in (model, noisy(model, 1)[0]):
        np.testing.assert_array_equal(inspect_image(image)[0], image)


@pytest.fixture(scope="module")
def cluster():
    """Over 1,024 peaks in one blend, and a pair apart from it."""
    rng, stars = np.random.default_rng(0), np.zeros((400, 460))
    stars[20:380, 20:380] = 5
    stars[24:376:9, 24:376:9] = rng.uniform(1000, 3000, (40, 40))
    stars[200, 425] = stars[207, 425] = 2000
    return ndimage.gaussian_filter(stars, 1.2) + noise(rng, stars.shape)


@pytest.mark.parametrize("most", [1024, detection._MOST_BRANCHES])
def test_a_crowded_blend_stops_nothing(cluster, most, monkeypatch):
    monkeypatch.setattr(detection, "_MOST_BRANCHES", most)
    found = Detector()(cluster, sky=0.0, sigma=1.0)
    assert len(found.unsplit) == (most == 1024)
    assert found.segmap[cluster > 20].all()
    assert found.segmap[200, 425] != found.segmap[207, 425]
    assert found.segmap.max() == len(found.flux)


def test_a_blend_that_cannot_be_parted_is_not_measured(cluster, monkeypatch):
    monkeypatch.setattr(detection, "_MOST_BRANCHES", 1024)
    table = simfit.measure(cluster, sky=0.0, sigma=1.0, statistics=["flux", "xc_centroid", "yc_centroid"])
    assert list(table["flags"][np.isnan(table["flux"])]).count("crowded|hidden") == 1
    assert np.nanmax(table["flux"]) < 0.01 * cluster.sum()
    assert nearest(table, 425, 200)["flux"] == pytest.approx(2000, rel=0.1)


def test_without_deblending_a_source_is_a_connected_piece(cluster):
    segmap = Detector(contrast=1)(cluster, sky=0.0, sigma=1.0).segmap
    pieces, count = ndimage.label(segmap > 0, np.ones((3, 3)))
    assert len(set(zip(pieces[pieces > 0], segmap[pieces > 0], strict=True))) == count


def clumpy():
    galaxy = galsim.Exponential(half_light_radius=7)
    for x, y in ((6, 2), (-5, 6), (-8, -3), (2, -9)):
        galaxy += galsim.Gaussian(sigma=1, flux=0.05).shift(x, y)
    return galaxy


@pytest.mark.parametrize("drizzled", [False, True])
@pytest.mark.parametrize("flux", [4000, 12_000, 40_000])
@pytest.mark.parametrize(
    "galaxy",
    [
        galsim.Exponential(half_light_radius=6).shear(g1=0.2),
        galsim.DeVaucouleurs(half_light_radius=6),
        clumpy(),
    ],
    ids=["disc", "spheroid", "clumpy"],
)
def test_smoothness_scatters_about_its_noise_free_value(galaxy, flux, drizzled, request):
    if request.node.callspec.id == "clumpy-12000-True":
        request.applymarker(pytest.mark.xfail(reason="the clumps' faint edges are lost, and S is 14% low"))
    model = blurred(galaxy.withFlux(flux))
    truth = simfit.measure(model[None], sigma=0.0, sky=0.0)["smoothness"][0]
    values = simfit.measure(noisy(model, 40, drizzled=drizzled), statistics=["S"])["smoothness"]
    assert abs(np.mean(values) - truth) < max(np.std(values), 0.1 * truth, 0.001)


def test_the_first_measurement_keeps_its_smoothness_and_sky():
    image = noisy(disc(), 1)[0] + 0.15
    out = empty_rows(1)
    segmap = central_segment(image)
    rows, columns = ndimage.find_objects(segmap)[0]
    bounds = rows.start, rows.stop, columns.start, columns.stop
    measure_source(Planes(image, segmap), 1, bounds, Settings(measurement=1), out)
    assert (out["smoothness"][0], out["sky_level"][0]) == pytest.approx((-0.00771580923, 0), abs=1e-9)


@pytest.mark.parametrize(("edge", "flags"), [(30, ""), (10, "crowded"), (4, "crowded|hidden")])
def test_a_neighbour_over_the_apertures(edge, flags):
    image = noisy(disc(), 1)[0]
    segmap = central_segment(image)
    alone, row = (simfit.measure(image, labels)[0] for labels in (segmap, np.where(edge < X, 2, segmap)))
    assert row["flags"] == flags
    assert np.isfinite(row["intensity"])
    for name in ("concentration", "asymmetry", "gini", "m20"):
        assert np.isnan(row[name]) if "hidden" in flags else row[name] == pytest.approx(alone[name], abs=0.1)
