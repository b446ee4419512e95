"""A family made for galaxies: measures on rings that scale with the galaxy, whichever way it is turned."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy import fft, ndimage

from ...morphology.jit import Floats
from .distributions import median
from .ellipse import ANGLES, Ellipse, find_galaxy, opposite, rings
from .framing import border, view

SIDE = 96
_MIDDLE = (SIDE - 1) / 2
_NEAR, _FAR = 1.6, 3.6
_SIGMAS = (0.7, 1.4, 2.8, 5.6)

Measures = Iterator[tuple[str, Floats]]


@cache
def _blurs() -> Floats:
    return np.array([ndimage.gaussian_filter1d(np.eye(SIDE), sigma, axis=0) for sigma in _SIGMAS])


def _blurred(stamp: Floats) -> Floats:
    return _blurs() @ stamp @ _blurs().swapaxes(1, 2)


def _profile(stamp: Floats, ellipse: Ellipse) -> Measures:
    samples = rings(stamp, ellipse, np.linspace(0.03, 1.5, 32))
    harmonics = (fft.rfft(samples)[:, :7] / len(ANGLES)).reshape(16, 2, -1).mean(axis=1)
    level = harmonics[:, 0].real
    yield "level", level
    yield "slope", np.diff(level)
    yield "curvature", np.diff(level, 2)
    yield "harmonic", abs(harmonics[:, 1:])
    yield "aligned", harmonics[:, 2::2].real
    twist = (harmonics[1:, 1:5] * harmonics[:-1, 1:5].conj()).imag
    yield "winding", abs(twist.reshape(3, 5, -1).sum(axis=1))


def _bands(blurred: Floats, ellipse: Ellipse, radii: Floats) -> Measures:
    samples = rings(blurred[:-1] - blurred[1:], ellipse, radii)
    shape = len(samples), len(radii) // 4, -1
    zones, turned = samples.reshape(shape), opposite(samples).reshape(shape)
    yield "mean", zones.mean(axis=2)
    yield "spread", zones.std(axis=2)
    yield "peak", zones.max(axis=2)
    yield "trough", zones.min(axis=2)
    yield "residual", abs(zones - turned).mean(axis=2)


def _measures(picture: Floats) -> Measures:
    image = picture - median(border(picture))
    galaxy = find_galaxy(image)
    radii = np.linspace(0.05, 1, 20)
    unit = radii @ abs(rings(image, galaxy, radii)).mean(axis=1) / radii.sum() or 1.0
    yield "shape__ellipse", np.array([galaxy.ratio, np.log(galaxy.radius)])
    near, far = (
        np.arcsinh(view(image, 2 * reach * galaxy.radius, SIDE, galaxy[:2]) * (2 / unit))
        for reach in (_NEAR, _FAR)
    )
    ellipse = Ellipse(_MIDDLE, _MIDDLE, SIDE / 2 / _NEAR, galaxy.ratio, galaxy.angle)
    blurred = _blurred(near)
    for name, shape in {"circles": ellipse._replace(ratio=1.0), "ellipses": ellipse}.items():
        yield from ((f"{name}__{label}", values) for label, values in _profile(blurred[0], shape))
    for label, values in _bands(blurred, ellipse, np.linspace(0.03, 1.5, 24)):
        yield f"bands__{label}", values
    for label, values in _bands(
        _blurred(far), Ellipse(_MIDDLE, _MIDDLE, SIDE / 2 / _FAR), np.linspace(0.6, 3.4, 24)
    ):
        yield f"surroundings__{label}", values


def polar_features(picture: Floats) -> Floats:
    return np.concatenate([values.ravel() for _, values in _measures(picture)])


@cache
def polar_names() -> list[str]:
    return [
        f"polar__{name}_{'_'.join(map(str, index))}"
        for name, values in _measures(np.zeros((8, 8)))
        for index in np.ndindex(values.shape)
    ]
