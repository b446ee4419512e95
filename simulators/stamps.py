"""One image at a time, for a notebook: choosing an instrument, rendering a merger, and degrading an image."""

import cmath
import math
from dataclasses import replace

import numpy as np
from numpy.typing import ArrayLike, NDArray

from .degradation import Degradation, worsened
from .instruments import AnalyticPSF, Depth, ImagePSF, Instrument
from .mocks import Simulator
from .population.latents import Chooser
from .population.mergers import Kind
from .population.model import Population
from .presets import PRESETS
from .samples import Conditions, FieldSample
from .systems import System

_LARGEST = 2048  # px


def preset(
    name: str,
    *,
    depth: float | None = None,
    fwhm: float | None = None,
    psf: ArrayLike | None = None,
    psf_pixel_scale: float | None = None,
) -> Instrument:
    """A well-known survey's instrument, with another depth or PSF if you give one.

    Parameters
    ----------
    name
        Such as ``"hst-wfc3-f160w"``, ``"jwst-nircam-f200w"``, ``"euclid-vis"`` or ``"sdss-r"``.
    depth
        The limiting AB magnitude, in the preset's own aperture. The exposure, and so the gain, follow it.
    fwhm
        The PSF's width in arcseconds, pixel included.
    psf, psf_pixel_scale
        An image of a star in place of ``fwhm``, and its arcseconds per pixel if not the instrument's.

    Returns
    -------
    Instrument
        With ``pixel_scale`` in arcseconds, the AB ``zero_point``, ``psf.fwhm`` and ``pixel_noise``.

    Examples
    --------
    >>> deeper = preset("hst-wfc3-f160w", depth=29.9)
    >>> round(preset("hst-wfc3-f160w").pixel_noise / deeper.pixel_noise)
    10
    """
    if name not in PRESETS:
        raise ValueError(f"{name!r} is not one of {', '.join(PRESETS)}")
    if fwhm is not None and (psf is not None or not fwhm > 0):
        raise ValueError("give a positive fwhm or a psf, not both")
    camera = PRESETS[name]
    if depth is not None and isinstance(camera.depth, Depth):
        gain = camera.gain and camera.gain * 10 ** (0.8 * (depth - camera.depth.magnitude))
        camera = replace(camera, depth=replace(camera.depth, magnitude=depth), gain=gain)
    if psf is not None:
        return replace(camera, psf=ImagePSF(np.asarray(psf), psf_pixel_scale or camera.pixel_scale))
    return replace(camera, psf=AnalyticPSF(fwhm=fwhm)) if fwhm else camera


def render_merger(
    instrument: Instrument,
    *,
    mass_ratio: float = 0.5,
    separation: float = 1.0,
    tails: bool = False,
    magnitude: float = 22.0,
    redshift: float = 1.0,
    angle: float = 0.0,
    size: int = 84,
    seed: int = 0,
) -> NDArray:
    """A merger on blank, noisy sky. Its galaxies are drawn at random from the usual population.

    Parameters
    ----------
    instrument
        Gives the pixel scale, PSF and depth; see `preset`.
    mass_ratio
        The companion's mass over the primary's, up to 1. Light follows mass. With 0 the galaxy is alone.
    separation
        In arcseconds, from the primary at the centre. With 0 the two have merged, and left tails or shells.
    tails
        Whether a pair has passed once already, and has tidal tails.
    magnitude, redshift
        The AB magnitude of both galaxies together, and their redshift.
    angle
        The companion's direction, in degrees anticlockwise from the x axis.
    size
        The image's side in pixels.
    seed
        Fixes the galaxies and the noise.

    Returns
    -------
    ndarray
        Shape (size, size), in the instrument's units.

    Examples
    --------
    >>> render_merger(preset("hst-wfc3-f160w"), mass_ratio=1 / 3, separation=1.2).shape
    (84, 84)
    """
    if not (0 <= mass_ratio <= 1 and 8 <= size <= _LARGEST and redshift >= 0 and math.isfinite(magnitude)):
        raise ValueError(
            f"a merger needs a mass_ratio from 0 to 1, a size from 8 to {_LARGEST}, and a redshift from 0"
        )
    if not 0 <= separation * bool(mass_ratio) < (half := 0.5 * size * instrument.pixel_scale):
        raise ValueError(
            f"the separation must be from 0 to {half:.3g} arcsec to lie on the image; or raise its size"
        )
    kind = Kind("pair", tails) if separation else Kind("post", True)
    system = (
        System(True, kind, mass_ratio, cmath.rect(separation, math.radians(angle)))
        if mass_ratio
        else System()
    )
    noise, rho, rng = instrument.pixel_noise, instrument.noise_correlation, np.random.default_rng(seed)
    population = Population(neighbours=False)
    sample = FieldSample(magnitudes=(magnitude, magnitude), noise=noise, correlation=rho, shape=(size, size))
    simulator = Simulator(instrument=instrument, population=population, sample=sample)
    conditions = Conditions(magnitude, redshift, noise, rho, (size, size))
    scene = simulator.scene(conditions, Chooser(population.latents, population.usual), rng, system=system)[0]
    return simulator.observe(scene, conditions, rng)


def degrade(
    image: ArrayLike,
    instrument: Instrument,
    *,
    magnitudes: float = 0.0,
    fwhm: float | None = None,
    pixel_scale: float | None = None,
    redshifts: tuple[float, float] | None = None,
    seed: int = 0,
) -> NDArray:
    """An image as a poorer observation would have recorded it. The noise that it already has is allowed for.

    Parameters
    ----------
    image
        Sky-subtracted, in the instrument's units.
    instrument
        The one that took it; see `preset`.
    magnitudes
        By how much the new exposure is shallower.
    fwhm, pixel_scale
        The new PSF's width and the new pixel's, in arcseconds.
    redshifts
        Where the galaxy is and where it is to be, in the same rest-frame band.
    seed
        Fixes the added noise.

    Returns
    -------
    ndarray
        In the same units. It has fewer pixels if they are larger or the galaxy is farther.

    Raises
    ------
    ValueError
        If the result would be deeper, sharper, finer or nearer than the image.

    Examples
    --------
    >>> camera = preset("hst-wfc3-f160w")
    >>> degrade(render_merger(camera), camera, magnitudes=1, pixel_scale=0.12).shape
    (42, 42)
    """
    target = worsened(instrument, magnitudes=magnitudes, fwhm=fwhm, pixel_scale=pixel_scale)
    degradation = Degradation(source=instrument, target=target, redshifts=redshifts)
    return degradation(np.asarray(image), np.random.default_rng(seed))
