"""The polar family: measures on rings that scale and turn with the galaxy."""

from functools import cache

import numpy as np
from scipy import ndimage

from ...morphology.jit import Floats
from . import structure
from .ellipse import Ellipse, find_galaxy, rings
from .framing import border, view
from .structure import Measures

SIDE = 96
NEAR, FAR = 1.6, 3.6
"""How far the two stamps reach, in Petrosian radii."""

_SIGMAS = (0.7, 1.4, 2.8, 5.6)  # in the stamps' pixels
_INSIDE = np.linspace(0.05, 1, 20)
_BODY = np.linspace(0.03, 1.5, 4 * structure.ZONES)
_OUTSKIRTS = np.linspace(0.6, 3.4, 4 * structure.ZONES)


@cache
def _blurs() -> Floats:
    return np.array([ndimage.gaussian_filter1d(np.eye(SIDE), sigma, axis=0) for sigma in _SIGMAS])


def _stamps(image: Floats, galaxy: Ellipse, reach: float, brightness: float) -> tuple[Floats, Ellipse]:
    """The galaxy at a standard size and stretch, smoothed by each of `_SIGMAS`, and its ellipse there."""
    stamp = np.arcsinh(view(image, 2 * reach * galaxy.radius, SIDE, galaxy[:2]) * (2 / brightness))
    ellipse = galaxy._replace(x=(SIDE - 1) / 2, y=(SIDE - 1) / 2, radius=SIDE / 2 / reach)
    return _blurs() @ stamp @ _blurs().swapaxes(1, 2), ellipse


def _overall(image: Floats, galaxy: Ellipse, brightness: float) -> Measures:
    """The grain is the step between neighbouring sky pixels over their scatter: low where noise is correlated."""
    sky, (ny, nx) = border(image), image.shape
    steps = sum(abs(np.diff(edge)).sum() for edge in (image[0], image[-1], image[:, 0], image[:, -1]))
    yield "ratio", np.array(galaxy.ratio)
    yield "log_radius", np.log(galaxy.radius)
    yield "log_brightness", np.log(brightness)
    yield "offset", np.hypot(galaxy.x - (nx - 1) / 2, galaxy.y - (ny - 1) / 2) / galaxy.radius
    yield "grain", np.array(steps / (abs(sky).sum() or 1.0))


def _groups(picture: Floats) -> dict[str, Measures]:
    image = picture - np.median(border(picture))
    galaxy = find_galaxy(image)
    brightness = float(_INSIDE @ abs(rings(image, galaxy, _INSIDE)).mean(axis=1) / _INSIDE.sum()) or 1.0
    (near, ellipse), (far, wide) = (_stamps(image, galaxy, reach, brightness) for reach in (NEAR, FAR))
    return {
        "overall": _overall(image, galaxy, brightness),
        "circles": structure.profile(near[0], ellipse._replace(ratio=1.0)),
        "ellipses": structure.profile(near[0], ellipse),
        "isophotes": structure.isophotes(near[0], ellipse),
        "shoulders": structure.shoulders(near[1], ellipse),
        "bands": structure.bands(near, ellipse, _BODY),
        "residuals": structure.residuals(near[1:3], ellipse, _BODY),
        "curvature": structure.curvature(near[:3], ellipse, _BODY),
        "clumps": structure.peaks(near[0], ellipse),
        "companions": structure.peaks(far[0], wide),
        "surroundings": structure.bands(far, wide._replace(ratio=1.0), _OUTSKIRTS),
    }


def polar_features(picture: Floats) -> Floats:
    """The values that `polar_names` lists, for a finite picture of any shape."""
    return np.concatenate([values.ravel() for group in _groups(picture).values() for _, values in group])


@cache
def polar_names() -> list[str]:
    return [
        "_".join([f"polar__{name}__{label}", *map(str, index)])
        for name, group in _groups(np.zeros((8, 8))).items()
        for label, values in group
        for index in np.ndindex(values.shape)
    ]
