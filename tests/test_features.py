import math
from collections import Counter
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import pywt
from astropy.io import fits
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from scipy import ndimage, signal, special, stats
from skimage import feature, filters, measure

import simfit
from simfit import InputError
from simfit.labels.wndchrm import (
    Extractor,
    bank,
    contrasts,
    distributions,
    extraction,
    feature_table,
    framing,
    haralick,
    histograms,
    lines,
    polynomials,
    streaming,
    textures,
    transforms,
    unpacked,
)
from simfit.labels.wndchrm.ellipse import find_galaxy
from simfit.labels.wndchrm.galaxy import polar_features, polar_names
from simfit.survey.pictures import read_picture

Y, X = np.indices((120, 120), float)


def galaxy(side=120, scale=8.0, ratio=0.6, angle=0.5, noise=0.3, seed=0):
    """An exponential disc, a little off centre."""
    y, x = np.indices((side, side)) - (side - 1) / 2
    turned = (x - 0.7 + 1j * (y + 0.4)) * np.exp(-1j * angle)
    light = 100 * np.exp(-np.hypot(turned.real, turned.imag / ratio) / scale)
    return light + noise * np.random.default_rng(seed).normal(size=light.shape)


def named(family, plane):
    values = family.compute(distributions.ascending(plane) if family.ordered else plane)
    return dict(zip(family.labels, values, strict=True))


def counts(values, bins):
    return np.histogram(values, bins)[0]


def matrix(table):
    return np.transpose([table[name] for name in table.colnames if "__" in name])


@pytest.fixture(params=[120, 128])
def plane(request):
    """Signed and textured, at each size that planes have."""
    texture = np.random.default_rng(1).normal(size=(request.param,) * 2)
    return galaxy(request.param) + 30 * ndimage.gaussian_filter(texture, (1, 2))


@pytest.fixture
def pictures(tmp_path, monkeypatch):
    """Three pictures in a folder, and an empty cache."""
    monkeypatch.setenv("SIMFIT_CACHE", str(tmp_path / "cache"))
    (tmp_path / "pictures").mkdir()
    paths = [tmp_path / "pictures" / f"{i}.png" for i in (1, 2, 10)]
    for seed, path in enumerate(paths):
        Image.fromarray((galaxy(60 * seed + 60, seed=seed) + 5).astype(np.uint8)).save(path)
    return paths


def test_the_bank_has_every_family_on_every_plane():
    sizes = Counter(name.split("__")[0] for name in bank.NAMES)
    assert sizes == {
        **{"edges": 28, "objects": 34, "inverse_objects": 34, "gabor": 7},
        **{"chebyshev_fourier": 8 * 32, "chebyshev": 8 * 32, "zernike": 8 * 72},
        **{"comb": 12 * 48, "haralick": 12 * 28, "multiscale": 12 * 24, "tamura": 12 * 6},
        **{"radon": 12 * 12, "fractal": 12 * 20, "pixels": 12 * 5, "gini": 12},
    }
    image = galaxy()
    row = simfit.features(image[None])[0]
    assert row.colnames == bank.NAMES + polar_names() and len(bank.NAMES) == 2919
    assert simfit.features(image, polar=False).colnames == bank.NAMES
    assert_allclose(row["pixels__raw__mean"], image.mean(), 1e-6)
    assert_allclose(row["pixels__edge_wavelet__max"], transforms.wavelet(transforms.edge(image)).max(), 1e-6)


def test_transforms(plane):
    n = len(plane)
    approximation, (horizontal, vertical, diagonal) = pywt.dwt2(plane, "sym5", "zero")
    assert_allclose(
        transforms.wavelet(plane), np.block([[diagonal, vertical], [horizontal, approximation]]), atol=1e-9
    )
    modulus = abs(np.fft.fftshift(np.fft.fft2(plane)))
    assert_allclose(np.expm1(transforms.fourier(plane)), modulus / modulus.mean())
    u = 2 * np.arange(1, n + 1) / n - 1
    assert_allclose(transforms.chebyshev(plane)[3, 0], np.mean(plane * special.eval_chebyt(3, u)) / 2)
    assert_array_equal(
        polynomials.chebyshev_histogram(plane), counts(transforms.chebyshev(plane)[:20, :20], 32)
    )
    steps = [abs(plane - np.roll(plane, shift, axis)) for shift in (1, -1) for axis in (0, 1)]
    assert_allclose(transforms.edge(plane)[1:-1, 1:-1], np.max(steps, axis=0)[1:-1, 1:-1])
    assert_allclose(transforms.edge(plane)[0, 1:-1], np.maximum(steps[1], steps[3])[0, 1:-1])


@given(arrays(np.float32, st.integers(1, 50), elements=st.floats(allow_nan=False, width=32)))
def test_the_radix_sort_sorts(values):
    assert_array_equal(distributions.ascending(values), np.sort(values))


def test_histograms_and_otsu(plane):
    assert_array_equal(histograms.histogram(plane, 7), counts(plane, 7))
    assert_array_equal(histograms.histogram(np.full(5, 2.0), 3), [5, 0, 0])
    half_a_bin = np.ptp(plane) / 2048
    assert_allclose(histograms.otsu(plane), filters.threshold_otsu(plane, 1024) + half_a_bin)


def test_distributions(plane):
    assert_array_equal(np.flatnonzero(distributions.multiscale_histograms(np.ones(9))), [0, 3, 8, 15])
    ordered = distributions.ascending(plane)
    expected = np.concatenate([counts(plane, bins) for bins in (3, 5, 7, 9)])
    assert_allclose(distributions.multiscale_histograms(ordered), expected / expected.max())
    expected = plane.mean(), np.median(plane), plane.std(ddof=1), plane.min(), plane.max()
    assert_allclose(distributions.pixel_statistics(ordered), expected, 1e-6)
    positive = plane[:30, :30][plane[:30, :30] > 0]
    expected = abs(positive - positive[:, None]).sum() / (2 * (positive.size - 1) * positive.sum())
    assert_allclose(named(distributions.GINI, plane[:30, :30])["coefficient"], expected, 1e-6)


def test_comb_moments(plane):
    n, expected = len(plane), []
    places = (np.arange(20) + 0.5) / 20
    straight, slanted = np.floor(places * n + 1e-9).astype(int), np.rint((2 * places - 1) * n).astype(int)
    combs = [plane[straight], plane.T[straight], *(map(p.diagonal, slanted) for p in (plane, plane[:, ::-1]))]
    for comb in combs:
        moments = [(stats.kurtosis(v, fisher=False), v.mean(), stats.skew(v), v.std(ddof=1)) for v in comb]
        expected += [counts(values, 3) for values in np.transpose(moments)]
    assert_array_equal(lines.comb_moments(plane), np.ravel(expected))


def test_radon_projections(plane):
    y, x = np.indices(plane.shape) - (len(plane) - 1) // 2
    found = lines.projections(plane)
    assert found.shape == (4, {120: 173, 128: 185}[len(plane)])
    for projection, angle in zip(found, np.radians([0, 135, 45, 90]), strict=True):
        expected = np.zeros(len(projection))
        for dx, dy in 0.25 * np.array([(1, 1), (1, -1), (-1, 1), (-1, -1)]):
            whole, part = np.divmod(
                (x + dx) * np.cos(angle) - (y + dy) * np.sin(angle) + len(expected) // 2, 1
            )
            np.add.at(expected, whole.astype(int), plane * (1 - part) / 4)
            np.add.at(expected, whole.astype(int) + 1, plane * part / 4)
        assert_allclose(projection, expected, atol=1e-8)


def test_haralick(plane):
    levels = np.minimum((plane - plane.min()) * 32 / np.ptp(plane), 31).astype(np.uint8)
    matrices = feature.graycomatrix(levels, [1], np.arange(4) * np.pi / 4, 32, symmetric=True, normed=True)
    theirs = {"second_moment": "ASM", "inverse_difference": "homogeneity"}
    theirs |= {name: name for name in ("contrast", "correlation", "variance")}
    expected = {ours: feature.graycoprops(matrices, name)[0] for ours, name in theirs.items()}
    i, j = np.indices((32, 32))
    for joint in np.moveaxis(matrices[:, :, 0], 2, 0):
        marginal = joint.sum(axis=0)
        both, alone = stats.entropy(joint.ravel()), stats.entropy(marginal)
        conditional = joint[marginal > 0][:, marginal > 0] / marginal[marginal > 0]
        plain = {
            "entropy": both / math.log(2),
            "information_1": (both - 2 * alone) / alone,
            "information_2": math.sqrt(1 - math.exp(-2 * (2 * alone - both))),
            "maximal_correlation": math.sqrt(np.sort(np.linalg.eigvals(conditional @ conditional).real)[-2]),
            "sum_average": np.sum(joint * (i + j)),
        }
        for name, values in {"sum": (i + j).ravel(), "difference": abs(i - j).ravel()}.items():
            plain[f"{name}_variance"] = np.cov(values, aweights=joint.ravel(), ddof=0)
            plain[f"{name}_entropy"] = stats.entropy(np.bincount(values, joint.ravel()), base=2)
        for name, value in plain.items():
            expected.setdefault(name, []).append(value)
    found = named(haralick.HARALICK, plane)
    assert len(expected) == 14
    for name, values in expected.items():
        assert_allclose(
            [found[f"{name}_mean"], found[f"{name}_range"]], [np.mean(values), np.ptp(values)], 1e-6
        )


def test_tamura(plane):
    scaled = (plane - plane.min()) / np.ptp(plane)
    contrast = scaled.std() / stats.kurtosis(scaled, None, fisher=False) ** 0.25
    assert_allclose(named(textures.TAMURA, plane)["contrast"], contrast, 1e-5)
    rng = np.random.default_rng(0)
    tiles = [np.kron(rng.normal(size=(120 // size,) * 2), np.ones((size, size))) for size in (1, 4, 12)]
    assert np.all(np.diff([named(textures.TAMURA, tile)["coarseness"] for tile in tiles]) > 1)
    assert abs(named(textures.TAMURA, tiles[0])["directionality"]) < 0.1
    for stripes in (X, Y, X + Y, X - 2.4 * Y):
        assert named(textures.TAMURA, np.sin(stripes / 4))["directionality"] > 0.99


def test_coarseness_and_directions_against_plain_versions():
    image = np.random.default_rng(0).integers(0, 256, (40, 40)).astype(np.float32)
    contrast = np.full((6, 40, 40), -1.0)
    for octave, y, x in np.ndindex(contrast.shape):
        side = 2**octave
        for values, across, along in ((image, y - side // 2, x), (image.T, x - side // 2, y)):
            if 0 <= across <= 40 - side and side <= along <= 40 - side:
                strip = values[across : across + side]
                step = abs(strip[:, along - side : along].mean() - strip[:, along : along + side].mean())
                contrast[octave, y, x] = max(contrast[octave, y, x], step)
    best = np.where(contrast.max(axis=0) < 0, 0, 5 - contrast[::-1].argmax(axis=0))
    assert_array_equal(textures.best_octaves(image), np.bincount(best.ravel(), minlength=6))
    x, y = np.random.default_rng(0).normal(size=(2, 500))
    strong = (strength := abs(x) + abs(y)) > 0.999 * strength.mean()
    expected = np.bincount(np.rint(np.arctan2(y, x) * 16 / np.pi).astype(int)[strong] % 16)
    assert_array_equal(textures.direction_counts(x, y), expected)


def test_fractal_signature(plane):
    assert_allclose(textures.fractal(3 * X - Y), 2 * np.arange(1, 21))
    expected = np.mean([abs(p[7:] - p[:-7]) for p in (plane, plane.T)])
    assert_allclose(named(textures.FRACTAL, plane)["lag_7"], expected)


def test_chebyshev_fourier(plane):
    axis = np.linspace(-1, 1, len(plane))
    place = (axis + 1j * axis[:, None])[inside := np.hypot(axis, axis[:, None]) < 1]
    orders, turns = np.arange(23)[:, None], np.arange(-11, 12)[:, None]
    radial = special.eval_chebyt(orders, 2 * abs(place) - 1) / (1 + (orders == 0))
    expected = abs(np.exp(1j * turns * np.angle(place)) / (1 + (turns == 0)) * plane[inside] @ radial.T)
    assert_allclose(polynomials.chebyshev_fourier_moduli(plane), expected[11:], atol=1e-6 * expected.max())
    assert_array_equal(polynomials.chebyshev_fourier(plane), counts(expected, 32))


def test_zernike(plane):
    axis = (np.arange(len(plane)) + 0.5) * 2 / len(plane) - 1
    place = (axis + 1j * axis[:, None])[inside := np.hypot(axis, axis[:, None]) <= 1]
    light = plane[inside] / abs(plane[inside]).sum()
    expected = [
        (n + 1)
        / np.pi
        * abs(light @ (place**m * special.eval_jacobi((n - m) // 2, m, 0, 1 - 2 * abs(place) ** 2)))
        for n, m in polynomials.ZERNIKE_ORDERS
    ]
    assert_allclose(polynomials.zernike(plane), expected, atol=1e-9)
    blob = np.exp(-((X - 50.3) ** 2 + (Y - 66) ** 2) / 50)
    assert_allclose(polynomials.zernike(blob, centroid=True)[:2], [1 / np.pi, 0], atol=1e-9)


def test_edges(plane):
    across, down = (-ndimage.prewitt(plane, axis, mode="constant") for axis in (1, 0))
    size, angle = np.hypot(across, down), np.arctan2(down, across)
    bins = counts((angle + np.pi / 8 + np.pi) % (2 * np.pi), np.linspace(0, 2 * np.pi, 9))
    mean = stats.circmean(angle, np.pi, -np.pi)
    middle = np.angle(np.exp(1j * (mean + np.median(np.angle(np.exp(1j * (angle - mean)))))))
    expected = [
        np.sum(size > size.mean()),
        abs(bins[:4] - bins[4:]) / (bins[:4] + bins[4:]),
        bins,
        (max(bins[i] + bins[i - 1] for i in range(8)) / plane.size, mean, middle, stats.circvar(angle)),
        counts(size, 8),
        (size.mean(), np.median(size), size.var(ddof=1)),
    ]
    assert_allclose(contrasts.edges(plane), np.hstack(expected), 1e-5)


@given(arrays(bool, (12, 12), fill=st.nothing()).filter(lambda mask: 0 < mask.sum() < 144))
def test_objects(mask):
    regions, found = measure.regionprops(measure.label(mask)), named(contrasts.OBJECTS, mask * 1.0)
    areas, centroid = [region.area for region in regions], np.mean(np.nonzero(mask), axis=1)
    distances = [math.dist(region.centroid, centroid) for region in regions]
    assert (found["count"], found["euler"]) == (len(regions), measure.euler_number(mask, 2))
    assert_allclose([found["y"], found["x"]], centroid + 1)
    for name, values in {"area": areas, "distance": distances}.items():
        for statistic in (np.max, np.mean, np.median, np.min):
            assert_allclose(found[f"{name}_{statistic.__name__}"], statistic(values), atol=1e-9)
    assert_array_equal(contrasts.inverse_objects(1.0 - mask), list(found.values()))


def test_gabor(plane):
    frequency, sigma = 0.8, 0.56 * 2 * np.pi / 0.8
    kernels = [
        filters.gabor_kernel(
            frequency / (2 * np.pi), k * np.pi / 4, sigma_x=sigma, sigma_y=2 * sigma, n_stds=5
        )
        for k in range(4)
    ]
    wrapped = np.pad((plane - plane.mean()) / np.ptp(plane), 50, "wrap")
    power = sum(abs(signal.fftconvolve(wrapped, kernel, "same")[50:-50, 50:-50]) ** 2 for kernel in kernels)
    energies = contrasts.gabor_energies(plane)
    assert_allclose(energies[2], np.sqrt(power), atol=1e-5)
    area = np.sum(energies[2] > filters.threshold_otsu(energies[2], 1024))
    assert_allclose(contrasts.gabor(plane)[1], area / np.sum(energies[0] > 0.4 * energies[0].max()), 0.01)


def test_views_bin_interpolate_and_pad():
    image = galaxy(424)
    assert_allclose(
        framing.view(image, 240), measure.block_reduce(image[92:332, 92:332], 2, np.mean), atol=1e-9
    )
    assert_allclose(
        framing.view(image[:60, :60], 60),
        ndimage.zoom(image[:60, :60], 2, order=1, grid_mode=True, mode="nearest"),
        atol=1e-9,
    )
    strip = framing.view(image[182:242, 152:272], 120)
    assert_allclose(strip[30:90], image[182:242, 152:272], atol=1e-9)
    assert not np.ptp(strip[:30]) and not np.ptp(strip[90:])


@pytest.mark.parametrize(("radius", "width"), [(30, 120), (70, 180), (100, 240), (190, 420), (290, 424)])
def test_the_frame_widens_until_the_galaxy_fits(radius, width):
    y, x = np.indices((424, 424)) - 211.5
    frame, found = framing.otsu_frame((np.hypot(x, y / 0.5) < radius) * 1.0)
    assert (frame.shape, found) == ((120, 120), width)


@pytest.mark.parametrize(("ratio", "angle"), [(0.9, 0.3), (0.5, -1.0), (0.2, 0.8)])
def test_the_ellipse_is_the_galaxys_despite_a_neighbour(ratio, angle):
    image = galaxy(200, 10, ratio, angle, noise=0.05) + np.roll(galaxy(200, 3, 1, noise=0), (30, -30), (0, 1))
    found = find_galaxy(image)
    assert math.dist(found[:2], (100.2, 99.1)) < 0.3
    assert_allclose([found.radius, found.ratio], [3.62 * 10, ratio], 0.1)  # an exponential's Petrosian radius
    assert abs(np.sin(found.angle - angle)) < 0.05


def test_a_small_galaxy_is_found_in_a_large_picture():
    assert_allclose(find_galaxy(galaxy(800, 2.5, 1, noise=0.1)).radius, 3.62 * 2.5, 0.1)


@pytest.mark.parametrize("change", [np.rot90, np.fliplr, np.transpose, lambda image: 1e-8 * (image + 40)])
def test_the_polar_family_ignores_orientation_and_units(change):
    image = galaxy(noise=1) + np.roll(galaxy(scale=3, noise=0), (9, 20), (0, 1))
    different = ~np.isclose(polar_features(change(image).copy()), polar_features(image), 1e-4, 1e-6)
    assert set(np.array(polar_names())[different]) <= {"polar__overall__log_brightness"}


def test_the_polar_family_sees_arms_rings_and_companions():
    disc, place = galaxy(ratio=1, noise=0.05), X - 60.2 + 1j * (Y - 59.1)
    cases = {
        "circles__winding_1_1": disc * (1 + 0.5 * np.cos(2 * np.angle(place) - abs(place) / 3)),
        "shoulders__rise_2": disc + 20 * np.exp(-((abs(place) - 22) ** 2) / 12),
        "clumps__prominence_0": disc + 50 * np.exp(-(abs(place - 22) ** 2) / 12),
    }
    plain, *others = simfit.features([disc, *cases.values()])
    for name, other in zip(cases, others, strict=True):
        assert other[f"polar__{name}"] > 10 * plain[f"polar__{name}"] + 1e-3


@given(
    arrays(float, st.tuples(st.integers(1, 8), st.integers(1, 30)), elements=st.floats(-1e4, 1e4, width=32)),
    st.sampled_from([1e-200, 1e-25, 1, 1e25]),
)
def test_any_picture_gives_finite_values(image, unit):
    assert np.isfinite(Extractor().row(image * unit)).all()


def test_missing_pixels():
    image, mask = galaxy(), (X < 10) & (Y < 10)
    holed = np.where(mask, np.nan, image)
    patched = np.where(mask, np.nanmedian(holed), image)
    values = matrix(simfit.features([holed, np.ma.array(image, mask=mask), patched, image * np.nan]))
    assert_array_equal(values[:2], values[[2, 2]])
    assert np.isnan(values[3]).all() and np.isnan(holed[0, 0])


@pytest.mark.parametrize(
    ("images", "words"),
    [
        (np.zeros(5), "shape"),
        (["a.jpg"], "for files"),
        (np.zeros((50, 50, 3)), "colour"),
        ([np.zeros((0, 4))], "image 0"),
    ],
)
def test_bad_arrays_are_refused(images, words):
    with pytest.raises(InputError, match=words):
        simfit.features(images)


def test_values_do_not_depend_on_the_workers(pictures, monkeypatch):
    monkeypatch.setattr(extraction, "BATCH", 1)
    images = list(map(read_picture, pictures))
    alone = matrix(simfit.features(images, workers=1))
    assert_array_equal(matrix(feature_table(pictures, 2)), alone)
    with ThreadPoolExecutor(2) as pool:
        assert_array_equal(matrix(simfit.features(images, workers=pool)), alone)


def test_every_format_reads_as_grey(tmp_path):
    grey = (galaxy(40) + 5).astype(np.uint8)
    cases = {"8.png": grey, "16.png": grey * np.uint16(200), "16.tif": grey * np.uint16(200)}
    for name, pixels in {**cases, "float.TIFF": np.float32(grey / 7)}.items():
        Image.fromarray(pixels).save(tmp_path / name)
        assert_array_equal(read_picture(tmp_path / name), pixels)
    for name in ("colour.png", "colour.jpg"):
        Image.fromarray(np.dstack([grey, grey, 0 * grey])).save(tmp_path / name, quality=100)
        assert_allclose(read_picture(tmp_path / name), 0.886 * grey, atol=1.5)
    fits.HDUList([fits.PrimaryHDU(grey), fits.ImageHDU(np.array([grey, grey]))]).writeto(
        tmp_path / "two.fits.gz"
    )
    assert_array_equal(read_picture(tmp_path / "two.fits.gz[0]"), grey)
    with pytest.raises(InputError, match="cube of 2"):
        read_picture(tmp_path / "two.fits.gz[1]")


@pytest.mark.parametrize("suffix", ["csv", "ecsv", "fits", "parquet"])
def test_the_command_writes_every_row_despite_a_bad_file(cli, pictures, monkeypatch, suffix):
    monkeypatch.setattr(extraction, "BATCH", 2)
    odd = pictures[0].rename(pictures[0].parents[1] / '=1,"a".png')
    pictures[0].write_bytes(odd.read_bytes()[:200])
    status, printed = cli("features", odd.name, "pictures", "-o", f"out.{suffix}")
    assert status == 0 and "of 3 images" in printed and "cannot read pictures/1.png" in printed
    table = Table.read(f"out.{suffix}")
    table = unpacked(table) if suffix == "fits" else table
    files = ["'" * (suffix == "csv") + odd.name, *(f"pictures/{path.name}" for path in pictures)]
    assert list(table["file"]) == files and table["flags"][1] == "unreadable"
    values, expected = matrix(table), feature_table([odd, *pictures])
    assert table.colnames == expected.colnames
    assert_array_equal(values.astype(np.float32), matrix(expected))
    assert np.isnan(values[1]).all() and len(expected.meta["problems"]) == 1
    assert suffix == "csv" or table.meta["features"] == Extractor().identifier


def test_a_run_resumes_but_never_with_stale_values(cli, pictures, monkeypatch):
    def reused(*options):
        printed = cli("features", "pictures", "-o", "out.fits", *options)[1]
        return int(printed.partition("(")[2][:1] or 0)

    feature_table(pictures[:2])
    assert (reused(), reused()) == (2, 3)
    Image.fromarray(np.eye(60, dtype=np.uint8)).save(pictures[0])
    assert reused() == 2
    next(streaming.cache_folder().rglob("*.npy")).write_bytes(b"damaged")
    assert reused() >= 2 and reused("--no-frame") == 0
    monkeypatch.setattr(streaming, "CODE", "edited")
    streaming._shelf.cache_clear()
    assert reused() == 0
    streaming._shelf.cache_clear()


def test_a_large_table_stays_on_disk(pictures, monkeypatch):
    held = matrix(feature_table(pictures))
    monkeypatch.setattr(streaming, "_HELD_WHOLE", 0)
    assert_array_equal(matrix(feature_table(pictures)), held)


def test_a_cube_gives_a_row_per_stamp(cli):
    cube = np.array([galaxy(40), np.full((40, 40), np.nan), galaxy(40, 3)])
    fits.HDUList([fits.PrimaryHDU(cube[0]), fits.ImageHDU(cube)]).writeto("cube.fits")
    status, printed = cli("features", "cube.fits", "--hdu", "1", "--no-polar", "-o", "out.csv")
    table = Table.read("out.csv")
    assert status == 0 and "stamp 1 of cube.fits[1] has no finite pixel" in printed
    assert list(table["stamp"]) == [0, 1, 2]
    assert_array_equal(matrix(table).astype(np.float32), matrix(simfit.features(cube, polar=False)))
    assert "one of the inputs" in cli("features", "cube.fits[0]", "-o", "cube.fits")[1]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("absent -o out.csv", "image found at absent"),
        ("pictures -o out.txt", "must end in"),
        ("notes.jpg -o out.csv", "not a JPEG"),
        ("pictures -o out.csv --first-view 2", "first view"),
    ],
)
def test_the_command_names_what_is_wrong(cli, pictures, tmp_path, arguments, words):
    (tmp_path / "notes.jpg").write_text("no picture")
    status, printed = cli("features", *arguments.split())
    assert status == 1 and words in printed
    assert not list(tmp_path.glob("*.csv"))
