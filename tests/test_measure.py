"""`simfit.measure` on the cases where statmorph goes wrong, and its invariances."""

import numpy as np
import pytest
from astropy import units
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scenery import central_segment, galaxies, gaussian, noise, sersic
from scipy import ndimage

import simfit
from simfit.morphology.columns import COLUMNS, FLUX, LETTERS
from simfit.survey import sources

IMAGES, SEGMAPS = galaxies(24)
EIGHT = list(LETTERS.values())
INVARIANT = [
    name
    for name, column in COLUMNS.items()
    if column.unit != FLUX and not name.startswith(("xc", "yc", "orientation"))
]


def assert_same(first, second, names=INVARIANT, tolerance=1e-3):
    for name in names:
        np.testing.assert_allclose(first[name], second[name], atol=tolerance, rtol=0, err_msg=name)


@pytest.fixture(scope="module")
def plain():
    return simfit.measure(IMAGES, SEGMAPS)


@pytest.mark.parametrize("drizzled", [False, True])
@pytest.mark.parametrize(("flux", "signal"), [(950, (2.3, 2.8)), (3000, (4, 10)), (12_000, (10, 50))])
def test_symmetric_galaxies_have_no_asymmetry(flux, signal, drizzled):
    rng = np.random.default_rng(0)
    table = simfit.measure([flux * sersic(rng) + noise(rng, drizzled=drizzled) for _ in range(600)])
    assert signal[0] < np.median(table["sn_per_pixel"]) < signal[1]
    assert np.median(abs(table["asymmetry"])) < 0.03
    # Choosing the centre of least asymmetry takes a little of the noise out too.
    assert abs(np.median(table["rms_asymmetry2"])) < max(0.5 * np.std(table["rms_asymmetry2"]), 0.003)


@pytest.mark.parametrize("detect", [False, True])
@pytest.mark.parametrize(
    "turn", [lambda a: a[:, ::-1], lambda a: a[:, :, ::-1], lambda a: np.rot90(a, axes=(1, 2))]
)
def test_flips_and_quarter_turns(turn, detect):
    first, second = (
        simfit.measure(how(IMAGES), None if detect else how(SEGMAPS)) for how in (np.asarray, turn)
    )
    assert_same(first, second)


@pytest.mark.parametrize("detect", [False, True])
@pytest.mark.parametrize("scale", [1e-20, 1e10])
def test_flux_units(scale, detect):
    first, second = (
        simfit.measure((IMAGES * factor).astype("f4"), None if detect else SEGMAPS) for factor in (1, scale)
    )
    assert_same(first, second)
    np.testing.assert_allclose(second["flux"], scale * first["flux"], rtol=1e-4)


@given(x=st.integers(0, 300), y=st.integers(0, 100))
def test_position_in_a_mosaic(plain, x, y):
    margins = (y + 2, 102 - y), (x + 2, 302 - x)
    row = simfit.measure(np.pad(IMAGES[1], margins), 2**40 * np.pad(SEGMAPS[1], margins))[0]
    assert_same(row, plain[1])
    assert (row["label"], row["xc_asymmetry"] - x - 2) == pytest.approx((2**40, plain["xc_asymmetry"][1]))


def test_tiles_change_nothing(monkeypatch):
    mosaic = np.block([list(row) for row in IMAGES.reshape(4, 6, 84, 84)])[:330, :380]
    segmap = ndimage.label(ndimage.gaussian_filter(mosaic, 2) > 0.8)[0]
    whole, detected = simfit.measure(mosaic, segmap), simfit.measure(mosaic)
    monkeypatch.setattr(sources, "_TILE", 130)
    monkeypatch.setattr(sources, "_MARGIN", 60)
    assert_same(simfit.measure(mosaic, segmap), whole)
    tiled = simfit.measure(mosaic)
    assert len(set(tiled["label"])) == len(tiled)
    assert np.sort(-tiled["flux"].data)[:16] == pytest.approx(np.sort(-detected["flux"].data)[:16], rel=0.05)


def test_an_equal_pair_in_one_segment():
    image = gaussian(2.5, 34, 42, 3000) + gaussian(2.5, 49, 42, 3000) + noise(np.random.default_rng(0))
    segmap = np.hypot(*(np.indices(image.shape) - 42)) < 17
    rows = {
        name: simfit.measure(image, segmap, footprint=name)[0]
        for name in ("segment", "quantile", "statmorph")
    }
    for name in ("segment", "quantile"):
        assert rows[name]["intensity"] > 0.95
        assert rows[name]["multimode_area"] > 30
    assert rows["statmorph"]["intensity"] == 0
    assert simfit.measure(image, segmap, footprint="quantile", blend=1)["intensity"] == 0
    assert simfit.measure(image, segmap, smoothing=8)["intensity"] < 1e-3


@pytest.mark.parametrize("sky", [0, 500])
@pytest.mark.parametrize("fill", [0.0, np.nan])
def test_padding_is_missing_data(plain, fill, sky):
    padded = IMAGES + sky
    padded[:, :, :20] = padded[:, -24:] = fill
    table = simfit.measure(padded, SEGMAPS)
    assert np.median(abs(table["asymmetry"] - plain["asymmetry"])) < 0.005
    reached = table["yc_centroid"] + 1.5 * table["rpetro_circ"] > 62
    assert reached.any()
    assert all("padding" in flags for flags in table["flags"][reached])


@pytest.mark.parametrize("offset", [0, 2])
@pytest.mark.parametrize("as_mask", [False, True])
def test_a_hole_at_the_peak(offset, as_mask):
    image, hole = gaussian(4, 42, 42, 5000) + noise(np.random.default_rng(0)), np.zeros((84, 84), bool)
    segmap, hole[42, 42 + offset] = central_segment(image), True
    row = (
        simfit.measure(image, segmap, mask=hole)
        if as_mask
        else simfit.measure(np.where(hole, np.nan, image), segmap)
    )
    assert "masked_core" in row["flags"][0]
    assert all(np.isnan(row[name][0]) for name in EIGHT)


def test_an_edge_near_the_peak():
    image = gaussian(5, flux=8000) + noise(np.random.default_rng(0))
    row = simfit.measure(image[:, 38:], central_segment(image)[:, 38:])[0]
    assert {"edge", "cut_off", "truncated_aperture"} <= set(row["flags"].split("|"))
    assert np.isnan(row["concentration"])


def test_small_galaxies_have_no_smoothness():
    row = simfit.measure((gaussian(2, flux=3000) + noise(np.random.default_rng(0)))[None])[0]
    assert (row["flags"], np.isnan(row["smoothness"]), np.isfinite(row["gini"])) == ("unresolved", True, True)


@pytest.mark.parametrize("cut", [None, 1e-2, 0.0])
def test_noise_free_images(cut):
    rng = np.random.default_rng(1)
    images = np.array([sersic(rng) for _ in range(10)])
    table = simfit.measure(
        images, None if cut is None else images > cut * images.max(axis=(1, 2), keepdims=True)
    )
    assert set("|".join(table["flags"]).split("|")) <= {"", "unresolved", "edge"}
    assert np.all((table["asymmetry"] > -0.002) & (table["asymmetry"] < 0.05))


def test_no_sky_unless_the_noise_is_given():
    everything = np.ones((84, 84), int)
    assert "no_sky" in (row := simfit.measure(IMAGES[0], everything)[0])["flags"]
    assert np.isnan(row["asymmetry"])
    assert abs(simfit.measure(IMAGES[0], everything, sigma=1.0)["asymmetry"][0]) < 0.03


def test_failures_are_named_and_stop_nothing():
    images = np.array([IMAGES[0], -IMAGES[0], np.full((84, 84), np.nan), IMAGES[0]])
    table = simfit.measure(images, SEGMAPS[0] * np.array([1, 1, 1, 0])[:, None, None])
    assert list(table["flags"][1:]) == ["no_flux", "masked_core|no_sky", "no_source"]
    assert np.isfinite(table["gini"]).tolist() == [True, False, False, False]


@given(
    arrays(float, (14, 17), elements=st.sampled_from([0, 0, 1, -1, 2.5, 1e6, -1e6, np.nan, np.inf])),
    arrays(int, (14, 17), elements=st.integers(0, 2)),
    st.sampled_from(["segment", "quantile", "statmorph"]),
)
def test_whatever_is_missing_has_a_flag(image, segmap, footprint):
    for table in (simfit.measure(image, segmap, footprint=footprint), simfit.measure(image[None])):
        for row in table:
            assert row["flag"] or not any(np.isnan(row[name]) for name in EIGHT)


def test_inputs_are_untouched_and_may_be_big_endian(plain):
    inputs = [
        IMAGES.astype(">f8"),
        SEGMAPS.astype(">i2"),
        np.zeros(IMAGES.shape, bool),
        np.ones(IMAGES.shape, ">f4"),
    ]
    for array in inputs:
        array.flags.writeable = False
    assert_same(simfit.measure(*inputs[:2], mask=inputs[2], sigma=inputs[3]), plain, EIGHT)
    assert np.isfinite(simfit.measure(inputs[0], mask=inputs[2], sigma=inputs[3])["gini"]).all()


def test_the_sky_may_be_given_or_left_in(plain):
    assert_same(simfit.measure(IMAGES + 100, SEGMAPS, sky=100), plain, EIGHT)
    found = simfit.measure(IMAGES + 100)
    assert np.median(found["sky_level"]) == pytest.approx(100, abs=0.05)
    assert np.median(abs(found["concentration"] - plain["concentration"])) < 0.03


def test_the_noise_may_be_given(plain):
    table = simfit.measure(IMAGES, SEGMAPS, sigma=2.0)
    np.testing.assert_allclose(
        table["sn_per_pixel"], plain["sn_per_pixel"] * plain["sky_sigma"] / 2, rtol=0.05
    )
    assert np.all(table["asymmetry"] < plain["asymmetry"])


def test_apertures_may_exceed_a_small_segment():
    image = gaussian(15, 100, 100, 1e6, side=201) + noise(np.random.default_rng(0), (201, 201))
    small, large = (simfit.measure(image, image > level, sky=0, sigma=1.0)[0] for level in (680, 5))
    assert_same(small, large, ["rpetro_circ", "concentration"], 0.02)


def test_every_column_has_a_unit_and_a_description():
    table = simfit.measure(IMAGES[:2] * units.nJy, zero_point=31.4, errors=3)
    assert all(column.description and column.unit is not None for column in table.itercols())
    assert (table["flux"].unit, table["rpetro_circ"].unit) == (units.nJy, units.pix)
    assert table["magnitude"][0] == pytest.approx((table["flux"].quantity[0]).to_value(units.ABmag))


@pytest.mark.parametrize("name", [*LETTERS, "outer_asymmetry", "sn_median", "rms_asymmetry2"])
def test_a_subset_has_the_same_values(plain, name):
    table = simfit.measure(IMAGES, SEGMAPS, statistics=[name])
    assert_same(table, plain, [LETTERS.get(name, name)])
    assert len(set(table.colnames) & set(EIGHT)) <= 1


def test_workers_change_nothing():
    assert_same(*(simfit.measure(IMAGES, errors=2, workers=n) for n in (1, 2)), [*INVARIANT, "gini_err"], 0)


@pytest.mark.parametrize("drizzled", [False, True])
def test_error_bars_are_the_scatter_over_noise(drizzled):
    rng = np.random.default_rng(0)
    galaxy = 6000 * sersic(rng, lumpy=True)
    table = simfit.measure(
        [galaxy + noise(rng, drizzled=drizzled) for _ in range(60)], central_segment(galaxy), errors=10
    )
    for name in ("flux", "concentration", "asymmetry", "gini", "m20", "rpetro_circ"):
        assert np.mean(table[f"{name}_err"]) == pytest.approx(np.std(table[name]), rel=0.4), name


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"image": np.ones(5)}, "shape"),
        ({"segmap": np.ones((3, 3))}, r"segmap has shape \(3, 3\)"),
        ({"segmap": IMAGES[0]}, "whole numbers"),
        ({"statistics": ["multimode"]}, "multimode_area"),
        ({"statistics": ["Q"]}, "gini"),
        ({"footprint": "ring"}, "quantile"),
        ({"sigma": -1}, "sigma"),
        ({"errors": 1}, "at least 2"),
    ],
)
def test_wrong_arguments(arguments, words):
    with pytest.raises(simfit.InputError, match=words):
        simfit.measure(**{"image": IMAGES[0], **arguments})


def test_nothing_to_measure_gives_an_empty_table():
    table = simfit.measure(np.zeros((50, 50)))
    assert isinstance(table, Table)
    assert (len(table), "gini" in table.colnames) == (0, True)
