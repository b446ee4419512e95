"""The polar family's measures. Each takes a stamp, or its ever smoother copies, and an ellipse on it.

None changes when the stamp is turned or mirrored. Axes of the results run over smoothing, then over radius.
"""

from collections.abc import Iterator

import numpy as np
from scipy import fft

from ...morphology.jit import Floats
from .ellipse import ANGLES, SPOKES, Ellipse, opposite, rings, symmetric

Measures = Iterator[tuple[str, Floats]]

ZONES = 6
_FINE = np.linspace(0.03, 1.5, 32)
_ISOPHOTES = np.array([0.1, 0.2, 0.35, 0.5, 0.65, 0.8])
_PEAKS = 3
_TINY = 1e-9  # stamps are in units of the galaxy's mean brightness


def _zones(samples: Floats) -> Floats:
    """`rings` of several images, gathered into annuli."""
    return samples.reshape(len(samples), ZONES, -1)


def _means(samples: Floats) -> Floats:
    zones = _zones(samples)
    return zones.sum(axis=2) / zones.shape[2]


def profile(stamp: Floats, ellipse: Ellipse) -> Measures:
    """The mean on 16 rings, and the Fourier terms around them: amplitudes, alignment with the axis, and twist."""
    harmonics = (fft.rfft(rings(stamp, ellipse, _FINE))[:, :7] / SPOKES).reshape(16, 2, -1).mean(axis=1)
    level = harmonics[:, 0].real
    yield "level", level
    yield "slope", np.diff(level)
    yield "bend", np.diff(level, 2)
    yield "amplitude", abs(harmonics[:, 1:]).reshape(8, 2, -1).mean(axis=1)
    yield "aligned", harmonics[:, 2::2].real.reshape(8, 2, -1).mean(axis=1)
    twist = (harmonics[1:, 1:5] * harmonics[:-1, 1:5].conj()).imag
    yield "winding", abs(twist.reshape(3, 5, -1).sum(axis=1))


def bands(smoothed: Floats, ellipse: Ellipse, radii: Floats) -> Measures:
    """Statistics of the differences between successive smoothings."""
    samples = -np.diff(rings(smoothed, ellipse, radii), axis=0)
    yield "mean", _means(samples)
    yield "spread", _zones(samples).std(axis=2)
    yield "peak", _zones(samples).max(axis=2)
    yield "trough", _zones(samples).min(axis=2)
    yield "asymmetry", _means(abs(samples - opposite(samples)))


def residuals(smoothed: Floats, ellipse: Ellipse, radii: Floats) -> Measures:
    """What is left by a model that is the median on each ring, and by one that is the stamp turned half round."""
    samples = rings(smoothed, ellipse, radii)
    excess, turned = samples - np.median(samples, axis=2, keepdims=True), opposite(samples)
    asymmetry = abs(samples - turned)
    yield "excess", _means(np.maximum(excess, 0))
    yield "deficit", _means(np.maximum(-excess, 0))
    yield "peak", _zones(excess).max(axis=2)
    yield "asymmetry", _means(asymmetry)
    yield "median_asymmetry", np.median(_zones(asymmetry), axis=2)
    yield "symmetric_spread", _means(np.minimum(samples, turned).std(axis=2))


def curvature(smoothed: Floats, ellipse: Ellipse, radii: Floats) -> Measures:
    """Arms, lanes and clumps by the Hessian's eigenvalues, and how they and the gradient lie against the rings."""
    across, down = smoothed[:, :, 2:] - smoothed[:, :, :-2], smoothed[:, 2:] - smoothed[:, :-2]
    twice = 2 * smoothed[:, 1:-1, 1:-1]
    derivatives = [
        smoothed[:, 1:-1, 2:] + smoothed[:, 1:-1, :-2] - twice,
        smoothed[:, 2:, 1:-1] + smoothed[:, :-2, 1:-1] - twice,
        across[:, 2:] - across[:, :-2],
        across[:, 1:-1],
        down[:, :, 1:-1],
    ]
    xx, yy, xy, x, y = rings(np.array(derivatives), ellipse._replace(x=ellipse.x - 1, y=ellipse.y - 1), radii)
    normal = (ellipse.ratio * np.cos(ANGLES) + 1j * np.sin(ANGLES)) * np.exp(1j * ellipse.angle)
    turn = normal.conj() / abs(normal)  # makes the outward direction real
    shear, gradient = (0.5 * (xx - yy) + 0.25j * xy) * turn**2, (x + 1j * y) * (turn / 2)
    strain, steepness, mean = abs(shear), abs(gradient), 0.5 * (xx + yy)
    lower, upper = mean - strain, mean + strain
    yield "valley", _means(np.maximum(upper, 0))
    yield "ridge", _means(np.maximum(-lower, 0))
    yield "blob", _means(np.maximum(-upper, 0))
    yield "strongest_blob", -_zones(upper).min(axis=2)
    yield "strongest_valley", _zones(upper).max(axis=2)
    yield "strongest_saddle", _zones(np.minimum(upper, -lower)).max(axis=2)
    yield "shear", (scale := _means(strain) + _TINY)
    yield "radial_shear", _means(shear.real) / scale
    yield "spiral_shear", abs(_means(shear.imag)) / scale
    yield "oblique_shear", _means(abs(shear.imag)) / scale
    yield "gradient", (scale := _means(steepness) + _TINY)
    yield "gradient_spread", _zones(steepness).std(axis=2) / scale
    yield "radial_gradient", _means(gradient.real) / scale
    yield "rising_gradient", _means(np.maximum(gradient.real, 0)) / scale
    yield "tangential_gradient", _means(abs(gradient.imag)) / scale
    yield "spiral_gradient", abs(_means(gradient.real * gradient.imag)) / scale**2


def isophotes(stamp: Floats, ellipse: Ellipse) -> Measures:
    """The shapes of six contours, at fixed shares of the central brightness."""
    samples = symmetric(stamp, ellipse._replace(ratio=1.0), _FINE)
    shares = samples / (abs(samples[0].mean()) + _TINY)
    radii = (20 * (shares - _ISOPHOTES[:, None, None]) + 0.5).clip(0, 1).sum(axis=1) + 0.5
    stretch = radii**4 @ np.exp(2j * ANGLES) / np.sum(radii**4, axis=1)
    yield "size", np.log(radii.mean(axis=1))
    yield "length", np.log(radii.max(axis=1))
    yield "ratio", radii.min(axis=1) / radii.max(axis=1)
    yield "stretch", abs(stretch)
    yield "twist", abs(stretch.imag)
    yield "disciness", radii @ np.cos(4 * ANGLES) / radii.sum(axis=1)


def shoulders(stamp: Floats, ellipse: Ellipse) -> Measures:
    """Rings and lenses at any radius: quantiles, over the spokes, of how far the light rises again or bends."""
    samples = symmetric(stamp, ellipse, _FINE[:28])[:, : SPOKES // 2]
    bends = 2 * samples[2:-2] - samples[4:] - samples[:-4]
    extremes = (
        (samples - np.minimum.accumulate(samples)).max(axis=0),
        bends[4:].max(axis=0),
        bends[2:-2].min(axis=0),
    )
    quantiles = np.sort(extremes)[:, [2, SPOKES // 8, SPOKES // 4, 3 * SPOKES // 8, -2]]
    yield from zip(("rise", "convex", "concave"), quantiles, strict=True)


def peaks(stamp: Floats, ellipse: Ellipse) -> Measures:
    """The three leading maxima off the centre, by each of four measures. Height and prominence fade with distance.

    A maximum's bridge is the least brightness on the straight way to the centre, and its prominence is above that.
    """
    rows = np.maximum(stamp[:, 2:], stamp[:, :-2])
    triples = np.maximum(rows, stamp[:, 1:-1])
    around = np.maximum(rows[1:-1], np.maximum(triples[2:], triples[:-2]))
    y, x = np.add(np.nonzero(stamp[1:-1, 1:-1] > around + _TINY), 1)
    distance = np.hypot(x - ellipse.x, y - ellipse.y) / ellipse.radius
    y, x, distance = (values[distance > 0.12] for values in (y, x, distance))
    steps = np.linspace(0, 0.95, 16)[:, None]
    way = (
        np.rint(start + (end - start) * steps).astype(int) for start, end in ((y, ellipse.y), (x, ellipse.x))
    )
    height, bridge = stamp[y, x], stamp[tuple(way)].min(axis=0)
    measures = {
        "height": height * np.exp(-(distance**2) / 4),
        "prominence": (height - bridge) * np.exp(-(distance**2) / 2),
        "bridge": bridge,
        "bridged_prominence": np.sqrt((height - bridge) * np.maximum(bridge, 0)),
    }
    for name, values in measures.items():
        yield name, np.sort(np.append(values, np.zeros(_PEAKS)))[: -_PEAKS - 1 : -1]
