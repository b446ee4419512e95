"""Which file goes with which, and which source is the target."""

from pathlib import Path

import numpy as np
import pytest
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scenery import gaussian, noise

import simfit
from simfit import InputError
from simfit.labels.galaxies import from_images, from_table
from simfit.survey.naming import file_ids, pair_files

FLUXES = {"1": 2000, "2": 4000, "10": 8000}


def paths(text):
    return list(map(Path, text.split()))


@given(
    st.lists(st.integers(0, 120), min_size=2, max_size=6, unique=True),
    st.sampled_from(["sci/g{}.fits", "{}/data.fits", "run2/g{}_sci_v1.fits.gz", "tile_{}_2.fits"]),
    st.sampled_from(["seg/g{:03d}.fits", "{}/noise_map.fits", "v1/seg-{}.fits", "tile_{}_2_wht.fits"]),
    st.randoms(),
)
def test_files_pair_by_name_in_any_order(numbers, image, other, random):
    images, expected = ([Path(form.format(n)) for n in numbers] for form in (image, other))
    assert pair_files(images, random.sample(expected, len(expected)), "mask") == expected


def test_spare_files_are_passed_over():
    others = paths("seg/g1_a.fits seg/g1_b.fits seg/g2_a.fits")
    assert pair_files(paths("sci/g1_b.fits sci/g1_a.fits"), others, "mask") == [others[1], others[0]]
    assert pair_files(paths("sci/g2_a.fits"), others, "mask") == [others[2]]


@pytest.mark.parametrize(
    ("images", "others"),
    [
        ("g1.fits g2.fits", "seg/g1.fits seg/g3.fits"),
        ("a.fits b.fits", "seg/1.fits seg/2.fits"),
        ("g1.fits g2.fits", "seg.fits"),
        ("g3.fits", "seg/g1.fits seg/g2.fits"),
        ("g1.fits g2.fits", "m/g1_wht.fits m/g1_rms.fits m/g2_wht.fits m/g2_rms.fits"),
    ],
)
def test_files_that_do_not_pair_by_name_are_refused(images, others):
    with pytest.raises(InputError, match="cannot tell which"):
        pair_files(paths(images), paths(others), "mask")


@pytest.mark.parametrize(
    ("files", "ids"),
    [
        ("a/x.fits b/y.fits.gz", "x y"),
        ("set/7/data.fits set/8/data.fits", "7 8"),
        ("a/x.fits a/y.fits b/x.fits", "a/x a/y b/x"),
        ("x.fits[1] x.fits[2]", "x.fits[1] x.fits[2]"),
    ],
)
def test_every_file_has_its_own_id(files, ids):
    assert file_ids(paths(files)) == ids.split()


@pytest.fixture
def folders(cli):
    """A folder per galaxy, whose segment's label is its id."""
    for name, flux in FLUXES.items():
        Path(name).mkdir()
        fits.writeto(f"{name}/data.fits", gaussian(flux=flux) + noise(np.random.default_rng(flux)))
        fits.writeto(f"{name}/seg.fits", int(name) * (gaussian(flux=flux) > 1).astype("i2"))
    Path("ids.csv").write_text("id\n10\n1\n2\n")


@pytest.mark.parametrize("segmap", ["*/seg.fits", "{id}/seg.fits"])
@pytest.mark.parametrize(
    "images",
    [
        "1/data.fits 10/data.fits 2/data.fits",
        "{id}/data.fits",
        "{id}/data.fits --catalog ids.csv",
        "*/data.fits --catalog ids.csv",
    ],
)
def test_each_image_gets_its_own_map(cli, folders, images, segmap):
    assert cli("measure", *images.split(), "--segmap", segmap, "--statistics", "G", "-o", "out.ecsv")[0] == 0
    table = Table.read("out.ecsv")
    assert [f"{label}/data.fits" for label in table["label"]] == table["file"].tolist()
    assert from_table(Path("out.ecsv")).ids == list(map(str, table["label"]))


def test_files_of_one_name_keep_their_own_figures_and_ids(cli, folders):
    assert cli("measure", "*/data.fits", "--central", "--diagnostics", "figures", "-o", "out.ecsv")[0] == 0
    assert {path.name for path in Path("figures").iterdir()} == {"1-0.png", "2-0.png", "10-0.png"}
    assert from_images([Path("*/data.fits")]).ids == ["1", "2", "10"]


@pytest.mark.parametrize(("column", "label"), [("NUMBER", 1), ("id", 2)])
def test_sextractors_number_is_the_segments_label(cli, column, label):
    radius = np.hypot(*np.indices((84, 84)) - 41.5)
    ring, core = 20 * np.exp(-0.5 * ((radius - 14) / 2) ** 2), gaussian(1.5)
    fits.writeto("a.fits", ring + core + noise(np.random.default_rng(0)))
    fits.writeto("seg.fits", np.where(ring > 1.5, 1, 2 * (core > 1.5)).astype("i2"))
    Table({column: [1], "X_IMAGE": [42.5], "Y_IMAGE": [42.5]}).write("c.csv")
    assert cli("measure", "a.fits", "--segmap", "seg.fits", "--catalog", "c.csv", "-o", "out.ecsv")[0] == 0
    assert Table.read("out.ecsv")["label"].tolist() == [label]


def test_a_target_keeps_its_companion_unless_told_otherwise(cli):
    pair = gaussian(3, 36, flux=6000) + gaussian(3, 50, flux=3000) + noise(np.random.default_rng(0))
    fits.writeto("pair.fits", pair)
    Path("c.csv").write_text("id,x,y\na,36,41\n")

    def intensities(*options):
        assert cli("measure", "pair.fits", *options, "-o", "out.ecsv")[0] == 0
        return Table.read("out.ecsv")["intensity"].tolist()

    whole = [pytest.approx(0.5, abs=0.03)]
    assert intensities("--central") == intensities("--catalog", "c.csv") == whole
    assert simfit.measure(pair[None])["intensity"].tolist() == whole
    assert simfit.measure(pair, contrast=1)["intensity"].tolist() == whole
    assert simfit.measure(pair, central=True)["intensity"].tolist() == whole
    assert len(intensities()) == len(simfit.measure(pair)) == 2
    assert intensities("--central", "--contrast", 0.05)[0] < 0.05
    assert not len(simfit.measure(pair, threshold=1e4)) + len(simfit.measure(pair, min_area=5000))


def test_a_faint_target_is_parted_from_a_bright_neighbour(cli):
    faint, sky = gaussian(2, 59.5, 59.5, 1500, side=120), noise(np.random.default_rng(0), (120, 120))
    blend = faint + gaussian(7, 86, 59.5, 100_000, side=120) + sky
    fits.writeto("blend.fits", blend)
    Path("c.csv").write_text("id,x,y\nfaint,59.5,59.5\nbright,86,59.5\n")
    assert cli("measure", "blend.fits", "--catalog", "c.csv", "-o", "out.ecsv")[0] == 0
    table = Table.read("out.ecsv")
    assert table["xc_centroid"].tolist() == pytest.approx([59.5, 86], abs=0.7)
    assert len(set(table["label"])) == 2
    assert simfit.measure(blend[None])["xc_centroid"][0] == pytest.approx(table["xc_centroid"][0], abs=0.1)


def test_pictures_pair_with_a_catalogue_and_masks_by_id(cli):
    Path("masks").mkdir()
    for number in (7, 8, 12):
        Image.fromarray(np.full((30, 30), number, np.uint8)).save(f"g_{number}.png")
        Image.fromarray(np.uint8(np.arange(900).reshape(30, 30) < number)).save(f"masks/g_{number}.png")
        fits.writeto(f"masks/g_{number}.fits", np.zeros((30, 30), np.uint8))
    Path("ids.csv").write_text("id\n012\n007\n")
    galaxies = from_images([Path("*.png")], Path("ids.csv"), maps={"mask": Path("masks/*.png")}).take([1, 0])
    assert galaxies.ids == ["007", "012"]
    assert [(galaxies.pixels[row].image[0, 0], galaxies.pixels[row].mask.sum()) for row in (0, 1)] == [
        (7, 7),
        (12, 12),
    ]
    with pytest.raises(InputError, match="both be FITS or both be pictures"):
        from_images([Path("*.png")], maps={"mask": Path("masks/*.fits")})
