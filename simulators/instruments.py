"""Telescopes and cameras: pixel scale, zero point, depth and point-spread function."""

import hashlib
import math
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

import galsim
import numpy as np
from numpy.typing import NDArray

from .noise import aperture_noise


@dataclass(frozen=True, kw_only=True)
class Depth:
    """A limiting AB magnitude: ``sigma`` times the noise in a blank aperture of this radius (arcsec)."""

    magnitude: float
    radius: float
    sigma: float = 5.0


@dataclass(frozen=True, kw_only=True)
class AnalyticPSF:
    """A star's image as recorded, so ``fwhm`` (arcsec) includes the pixel. ``beta`` is Moffat's."""

    fwhm: float
    model: Literal["moffat", "gaussian", "airy"] = "moffat"
    beta: float = 3.0

    @cached_property
    def profile(self) -> galsim.GSObject:
        if self.model == "gaussian":
            return galsim.Gaussian(fwhm=self.fwhm)
        if self.model == "airy":
            return galsim.Airy(lam_over_diam=self.fwhm / 1.028993969962188)
        return galsim.Moffat(beta=self.beta, fwhm=self.fwhm)


@dataclass(frozen=True)
class ImagePSF:
    """A star's image as recorded, sampled at its own pixel scale (arcsec). It is normalised and centred."""

    pixels: NDArray = field(compare=False, repr=False)
    pixel_scale: float
    digest: str = field(init=False)

    def __post_init__(self) -> None:
        pixels = np.array(self.pixels, float, order="C")
        if pixels.ndim != 2 or min(pixels.shape) < 3:
            raise ValueError(f"a PSF must be one image of at least 3 x 3 pixels, not of shape {pixels.shape}")
        if not np.isfinite(pixels).all():
            raise ValueError(
                f"the PSF has {np.sum(~np.isfinite(pixels))} NaN or infinite pixels; fill them first"
            )
        if not pixels.sum() > 0:
            raise ValueError("the PSF's pixels must have a positive sum")
        object.__setattr__(self, "pixels", pixels)
        object.__setattr__(
            self, "digest", hashlib.sha256(repr(pixels.shape).encode() + pixels.tobytes()).hexdigest()
        )

    @cached_property
    def profile(self) -> galsim.GSObject:
        core = np.maximum(self.pixels - 0.3 * self.pixels.max(), 0.0)
        y, x = (np.average(axis, weights=core) - 0.5 * (axis.max()) for axis in np.indices(core.shape))
        image = galsim.Image(self.pixels, scale=self.pixel_scale)
        return galsim.InterpolatedImage(image, flux=1.0, offset=(x, y))

    @cached_property
    def fwhm(self) -> float:
        """Diameter of a circle with the area that lies above half the peak."""
        step = self.pixel_scale / 8
        side = 8 * (math.ceil(2 * math.sqrt(np.sum(self.pixels > 0.5 * self.pixels.max()))) + 4) + 1
        star = self.profile.drawImage(nx=side, ny=side, scale=step, method="no_pixel").array
        return 2 * step * math.sqrt(np.sum(star > 0.5 * star.max()) / math.pi)


@dataclass(frozen=True, kw_only=True)
class Instrument:
    """A camera and filter at some depth.

    Attributes
    ----------
    pixel_scale
        Arcseconds per pixel.
    zero_point
        The AB magnitude of one unit of the image.
    depth
        A limiting magnitude, or the noise per pixel in the image's units.
    noise_correlation
        Correlation of the noise in adjacent pixels, as drizzling leaves it.
    gain
        Electrons per unit of the image, for the sources' own shot noise; None for none.
    """

    pixel_scale: float
    zero_point: float
    psf: AnalyticPSF | ImagePSF
    depth: Depth | float
    noise_correlation: float = 0.0
    gain: float | None = None

    def flux(self, magnitude: float) -> float:
        return 10 ** (-0.4 * (magnitude - self.zero_point))

    @cached_property
    def pixel_noise(self) -> float:
        if not isinstance(self.depth, Depth):
            return self.depth
        in_aperture = aperture_noise(self.depth.radius / self.pixel_scale, self.noise_correlation)
        return self.flux(self.depth.magnitude) / self.depth.sigma / in_aperture

    def limiting_magnitude(self, pixel_noise: float, correlation: float) -> float:
        """The 5 sigma limit within one FWHM of a point, at a given noise."""
        noise = pixel_noise * aperture_noise(self.psf.fwhm / self.pixel_scale, correlation)
        return self.zero_point - 2.5 * math.log10(5 * noise) if noise > 0 else math.inf
