"""The centre, size and shape of the galaxy in the middle of a picture, and sampling on rings about it."""

import math
from typing import NamedTuple

import numpy as np

from ...morphology.jit import Floats, entry_point

SPOKES = 64
ANGLES = 2 * np.pi * np.arange(SPOKES) / SPOKES
_COS, _SIN = np.cos(ANGLES), np.sin(ANGLES)
_ETA = 0.2
_SMALLEST, _THINNEST = 2.0, 0.12  # a radius in pixels, and an axis ratio


class Ellipse(NamedTuple):
    """``radius`` is the semi-major axis in pixels, ``ratio`` is minor over major, and ``angle`` runs from x to y."""

    x: float
    y: float
    radius: float
    ratio: float = 1.0
    angle: float = 0.0


@entry_point
def _sample(images: Floats, x0: float, y0: float, radii: Floats, dx: Floats, dy: Floats) -> Floats:
    count, ny, nx = images.shape
    out = np.zeros((count, radii.size, dx.size))
    for ring in range(radii.size):
        for spoke in range(dx.size):
            x, y = x0 + radii[ring] * dx[spoke], y0 + radii[ring] * dy[spoke]
            if 0.0 <= x < nx - 1 and 0.0 <= y < ny - 1:
                i, j = np.uint32(x), np.uint32(y)
                u, v = x - i, y - j
                for k in range(count):
                    near = (1.0 - u) * images[k, j, i] + u * images[k, j, i + 1]
                    far = (1.0 - u) * images[k, j + 1, i] + u * images[k, j + 1, i + 1]
                    out[k, ring, spoke] = (1.0 - v) * near + v * far
    return out


def rings(images: Floats, ellipse: Ellipse, radii: Floats) -> Floats:
    """One image or a stack, interpolated at `ANGLES` from the major axis on the ellipse scaled by each of ``radii``.

    The last two axes become ring and angle. What lies off the image is 0.
    """
    spokes = (_COS + 1j * ellipse.ratio * _SIN) * ellipse.radius * np.exp(1j * ellipse.angle)
    stack = np.ascontiguousarray(images).reshape(-1, *images.shape[-2:])
    samples = _sample(
        stack, float(ellipse.x), float(ellipse.y), radii, spokes.real.copy(), spokes.imag.copy()
    )
    return samples.reshape(*images.shape[:-2], len(radii), SPOKES)


def opposite(samples: Floats) -> Floats:
    """`rings` turned by 180 degrees."""
    return np.concatenate([samples[..., SPOKES // 2 :], samples[..., : SPOKES // 2]], axis=-1)


def symmetric(image: Floats, ellipse: Ellipse, radii: Floats) -> Floats:
    """The fainter of each two opposite samples, which leaves the neighbours out."""
    samples = rings(image, ellipse, radii)
    return np.minimum(samples, opposite(samples))


def _petrosian(image: Floats, ellipse: Ellipse) -> Ellipse:
    """Resized to where the surface brightness falls to `_ETA` of the mean inside, or else to the picture."""
    radii = np.geomspace(0.3, max(max(image.shape) / 2, 1.0), 96)
    profile = symmetric(image, ellipse._replace(radius=1.0), radii).mean(axis=1)
    inside = np.cumsum(profile * np.diff(radii**2, prepend=0)) / radii**2
    excess = np.convolve(profile - _ETA * inside, np.ones(5), "same")
    if not (beyond := np.flatnonzero((excess < 0) & (radii > _SMALLEST))).size:
        return ellipse._replace(radius=radii[-1])
    i, before = beyond[0], max(excess[beyond[0] - 1], 0)
    return ellipse._replace(radius=radii[i - 1] + (radii[i] - radii[i - 1]) * before / (before - excess[i]))


def _reshaped(image: Floats, ellipse: Ellipse) -> Ellipse:
    """With the ratio and angle of the second moments of the light in and just around it."""
    radii = np.linspace(0.05, 1.2, 24)
    weights = radii**3 @ symmetric(image, ellipse, radii).clip(0)
    spokes = _COS + 1j * ellipse.ratio * _SIN
    trace, stretch = weights @ abs(spokes) ** 2, weights @ spokes**2
    if not trace > 0:
        return ellipse
    ratio = math.sqrt(max(trace - abs(stretch), 0) / (trace + abs(stretch)))
    return ellipse._replace(ratio=max(ratio, _THINNEST), angle=ellipse.angle + float(np.angle(stretch)) / 2)


def _recentred(image: Floats, ellipse: Ellipse) -> Ellipse:
    """Moved up the slope of the light within the ellipse, which is taken as a circle."""
    radii = np.linspace(0.125, 1, 8)
    for _ in range(4):
        weights = rings(image, Ellipse(*ellipse[:3]), radii).clip(0) ** 2 * radii[:, None]
        if not (total := weights.sum()):
            break
        step = ellipse.radius * radii @ weights / total
        ellipse = ellipse._replace(x=ellipse.x + step @ _COS, y=ellipse.y + step @ _SIN)
    return ellipse


def find_galaxy(image: Floats) -> Ellipse:
    """The Petrosian ellipse of the source at the centre of a sky-subtracted image."""
    ny, nx = image.shape
    ellipse = _recentred(image, Ellipse((nx - 1) / 2, (ny - 1) / 2, max(min(ny, nx) / 25, 4.0)))
    ellipse = _petrosian(image, ellipse)
    for _ in range(3):
        ellipse = _petrosian(image, _reshaped(image, ellipse))
    return ellipse
