"""An image as a poorer observation would have recorded it: shallower, blurrier, coarser or farther away."""

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np
from numpy.typing import NDArray
from scipy import fft, ndimage

from .instruments import AnalyticPSF, ImagePSF, Instrument
from .noise import unit_noise
from .population.cosmology import kpc_per_arcsec
from .rendering import psf_transfer

_SLACK = 1.05  # noise levels and PSF widths are known no better than this
_MARGIN = 256  # px of mirrored image, at most, that keep light from wrapping round
_FWHM2_OF_PIXEL = 8 * math.log(2) / 12


def _power(rho: float, frequencies: NDArray) -> NDArray:
    """The power spectrum of `unit_noise` along one axis, at frequencies in cycles per pixel."""
    lags = np.arange(-8, 9)
    return np.cos(2 * np.pi * np.outer(frequencies, lags)) @ float(rho) ** (lags**2)


def _spread(rho: float) -> float:
    """The factor by which correlation raises the noise of a large aperture."""
    return float(_power(rho, np.zeros(1))[0])


def _spectrum(rho: float, shape: tuple[int, int]) -> NDArray:
    return np.outer(_power(rho, fft.fftfreq(shape[0])), _power(rho, fft.rfftfreq(shape[1])))


def _binning(frequencies: NDArray, zoom: float) -> NDArray:
    """The response of summing ``zoom`` pixels, held down where a fractional number would raise white noise."""
    aliases = frequencies + np.arange(-math.ceil(zoom), math.ceil(zoom) + 1)[:, None] / zoom
    sampled = np.abs(aliases - 1e-9) < 0.5
    folded = np.sum(sampled * (np.sinc(aliases * zoom) / np.sinc(aliases * sampled)) ** 2, axis=0)
    return np.sinc(frequencies * zoom) / np.sinc(frequencies) / np.sqrt(np.maximum(folded, 1.0))


def worsened(
    instrument: Instrument,
    *,
    magnitudes: float = 0.0,
    fwhm: float | None = None,
    pixel_scale: float | None = None,
) -> Instrument:
    """The instrument with an exposure that is ``magnitudes`` shallower, a stretched PSF or larger pixels.

    Larger pixels keep the noise of large apertures, and without ``fwhm`` they widen the PSF as binning does.
    """
    psf, rho, old = instrument.psf, instrument.noise_correlation, instrument.pixel_scale
    pixel_scale = pixel_scale or old
    binning = max(pixel_scale / old, 1.0)
    fwhm = fwhm or math.hypot(psf.fwhm, old * math.sqrt(_FWHM2_OF_PIXEL * (binning**2 - 1)))
    if isinstance(psf, AnalyticPSF):
        psf = replace(psf, fwhm=fwhm)
    elif fwhm != psf.fwhm:
        psf = ImagePSF(psf.pixels, psf.pixel_scale * fwhm / psf.fwhm)
    correlation = rho / (binning + 2 * (binning - 1) * rho)
    return replace(
        instrument,
        pixel_scale=pixel_scale,
        psf=psf,
        depth=instrument.pixel_noise
        * 10 ** (0.4 * magnitudes)
        * binning
        * _spread(rho)
        / _spread(correlation),
        noise_correlation=correlation,
        gain=instrument.gain and instrument.gain * 10 ** (-0.8 * magnitudes),
    )


@dataclass(frozen=True)
class _Optics:
    """Takes images of one shape from one PSF to another, and onto pixels ``zoom`` times as wide.

    ``cells`` are the arcseconds that an input pixel spans under each PSF.
    """

    psfs: tuple[AnalyticPSF | ImagePSF, AnalyticPSF | ImagePSF]
    cells: tuple[float, float]
    zoom: float
    shape: tuple[int, int]

    @cached_property
    def out_shape(self) -> tuple[int, int]:
        return max(round(self.shape[0] / self.zoom), 1), max(round(self.shape[1] / self.zoom), 1)

    @cached_property
    def _size(self) -> int:
        return 2 * fft.next_fast_len(math.ceil((max(self.shape) + min(max(self.shape), _MARGIN)) / 2))

    @cached_property
    def _transfer(self) -> NDArray:
        """The new pixel's response times the kernel that is still needed, which never raises a frequency."""
        pixel = np.outer(*(_binning(k(self._size), self.zoom) for k in (fft.fftfreq, fft.rfftfreq)))
        if self.psfs[0] == self.psfs[1] and self.cells[0] == self.cells[1]:
            return pixel
        old, new = (
            psf_transfer(psf, cell, self._size)[0].astype(complex)
            for psf, cell in zip(self.psfs, self.cells, strict=True)
        )
        kernel = new * np.conj(old * pixel) / (np.abs(old * pixel) ** 2 + 1e-12)
        return pixel * kernel / np.maximum(np.abs(kernel), 1.0) / min(abs(kernel[0, 0]), 1.0)

    def _waves(self, y: NDArray, x: NDArray) -> tuple[NDArray, NDArray]:
        """Matrices that evaluate a transform in rfft2's layout at any rows and columns."""
        rows = np.exp(2j * np.pi * np.outer(y, fft.fftfreq(self._size)))
        columns = np.exp(2j * np.pi * np.outer(fft.rfftfreq(self._size), x))
        rows[:, self._size // 2] = rows[:, self._size // 2].real
        columns[1:-1] *= 2
        return rows * (self.zoom / self._size) ** 2, columns

    def __call__(self, image: NDArray, marked: NDArray, shift: NDArray) -> tuple[NDArray, NDArray]:
        """The new image, whose centre lies ``shift`` new pixels from the old, and its pixels on marked ones."""
        y, x = (
            (np.arange(new) - 0.5 * (new - 1) + step) * self.zoom + 0.5 * (old - 1)
            for old, new, step in zip(self.shape, self.out_shape, shift, strict=True)
        )
        margins = [((self._size - side) // 2, (self._size - side + 1) // 2) for side in self.shape]
        rows, columns = self._waves(y + margins[0][0], x + margins[1][0])
        image = (rows @ (fft.rfft2(np.pad(image, margins, "symmetric")) * self._transfer) @ columns).real
        for axis, places in enumerate((y, x)):
            marked = marked.take(np.rint(places).astype(int), axis, mode="clip")
        return image, marked

    def noise(self, rho: float) -> NDArray:
        """The power spectrum, on the new pixels, of what is left of `unit_noise`."""
        rows, columns = self._waves(*(fft.fftfreq(side, 1 / side) * self.zoom for side in self.out_shape))
        power = _spectrum(rho, (self._size, self._size)) * np.abs(self.zoom * self._transfer) ** 2
        return fft.rfft2((rows @ power @ columns).real).real


@lru_cache(maxsize=16)
def _shared(optics: _Optics) -> _Optics:
    """The first of equal optics, which has its transforms already."""
    return optics


_noise_left = lru_cache(maxsize=64)(_Optics.noise)


@dataclass(frozen=True, kw_only=True)
class Degradation:
    """Turns sky-subtracted images in linear units from the ``source`` instrument's into the ``target``'s.

    Attributes
    ----------
    redshifts
        Where the galaxy is, and where it is to be. Sizes go as 1 / D_A, and surface brightness per unit
        frequency as (1 + z)^-3, for the same rest-frame band.
    brightening
        Magnitudes by which the galaxy is made brighter: its evolution, less any K-correction.

    Raises
    ------
    ValueError
        If the target is nearer, sharper, finer or deeper than the source.
    """

    source: Instrument
    target: Instrument
    redshifts: tuple[float, float] | None = None
    brightening: float = 0.0

    def __post_init__(self) -> None:
        source, target = self.source, self.target
        if self.redshifts and not 0 < self.redshifts[0] <= self.redshifts[1]:
            raise ValueError("cannot move a galaxy from redshift {:g} to {:g}".format(*self.redshifts))
        slack = _SLACK if self.redshifts else 1.01  # beyond redshift 1.6, galaxies slowly look larger again
        if (fwhm := source.psf.fwhm / self.shrink) > slack * target.psf.fwhm:
            raise ValueError(f"cannot sharpen a PSF of {fwhm:.3g} arcsec to {target.psf.fwhm:.3g}")
        if slack * self.zoom < 1:
            raise ValueError(
                f"cannot sharpen pixels of {target.pixel_scale / self.zoom:.3g} arcsec to {target.pixel_scale:.3g}"
            )
        # Blurring lowers the noise of a pixel, but not that of a large aperture.
        left = source.pixel_noise * self.flux_ratio * self.zoom * _spread(source.noise_correlation)
        if left > _SLACK * (wanted := target.pixel_noise * _spread(target.noise_correlation)):
            raise ValueError(
                "cannot deepen an image"
                + (f" by {2.5 * math.log10(left / wanted):.2f} mag" if wanted else " to no noise at all")
            )

    @cached_property
    def shrink(self) -> float:
        """The galaxy's angular size before over its size after."""
        return (
            kpc_per_arcsec(self.redshifts[1]) / kpc_per_arcsec(self.redshifts[0]) if self.redshifts else 1.0
        )

    @property
    def zoom(self) -> float:
        """Old pixels across a new one."""
        return self.shrink * self.target.pixel_scale / self.source.pixel_scale

    @property
    def flux_ratio(self) -> float:
        """The sum of a galaxy's pixels after over their sum before."""
        near, far = self.redshifts or (0.0, 0.0)
        units = self.target.flux(self.source.zero_point - self.brightening)
        return units * ((1 + near) / (1 + far)) ** 3 / self.shrink**2

    def __call__(
        self, image: NDArray, rng: np.random.Generator, side: int = 0, *, dither: bool = False
    ) -> NDArray:
        """The degraded image, with NaN where data were missing. Blank sky pads it to at least ``side`` pixels.

        With ``dither`` the new grid is off centre by up to half a pixel. Otherwise galaxies that were centred
        would all fall on the same part of a larger pixel, which biases D.
        """
        image = np.array(image, float)
        if image.ndim != 2 or not image.size:
            raise ValueError(f"an image has two axes, not the shape {image.shape}")
        missing = ~np.isfinite(image)
        if missing.any():
            nearest = ndimage.distance_transform_edt(missing, return_distances=False, return_indices=True)
            image = np.where(missing, 0.0, image)[tuple(nearest)]
        source, target, rho = self.source, self.target, self.source.noise_correlation
        if self.zoom == self.shrink == 1 and source.psf == target.psf:
            left = _spectrum(rho, image.shape)
        else:
            cells = source.pixel_scale, source.pixel_scale / self.shrink
            optics = _shared(_Optics((source.psf, target.psf), cells, self.zoom, image.shape))
            shift = rng.uniform(-0.5, 0.5, 2) if dither and self.zoom != 1 else np.zeros(2)
            (image, missing), left = optics(image, missing, shift), _noise_left(optics, rho)
        image *= self.flux_ratio
        image += self._missing_noise(image, left * self.flux_ratio**2, rng)
        image[missing] = np.nan
        if not any(margins := [max(math.ceil((side - n) / 2), 0) for n in image.shape]):
            return image
        (ny, nx), (y, x) = image.shape, margins
        sky = target.pixel_noise * unit_noise((ny + 2 * y, nx + 2 * x), target.noise_correlation, rng).astype(
            float
        )
        sky[y : y + ny, x : x + nx] = image
        return sky

    def _missing_noise(self, image: NDArray, left: NDArray, rng: np.random.Generator) -> NDArray:
        """Sky and shot noise that make up the target's power spectrum, given what is ``left`` of unit noise."""
        source, target = self.source, self.target
        wanted = _spectrum(target.noise_correlation, image.shape)

        def field(power: NDArray) -> NDArray:
            # Frequencies that are too noisy already count against the rest, which keeps the pixel variance.
            positive = np.maximum(power, 0.0)
            total, kept = (fft.irfft2(part, image.shape)[0, 0] for part in (power, positive))
            if total <= 0:
                return np.zeros(image.shape)
            white = fft.rfft2(rng.standard_normal(image.shape))
            return fft.irfft2(white * np.sqrt(positive * (total / kept)), image.shape)

        noise = field(target.pixel_noise**2 * wanted - source.pixel_noise**2 * left)
        if target.gain:
            had, needs = (
                1 / ((one.gain or math.inf) * _spread(one.noise_correlation) ** 2) for one in (source, target)
            )
            had /= self.flux_ratio * self.zoom**2  # per unit of a new pixel's value
            noise += np.sqrt(np.maximum(image, 0.0)) * field(needs * wanted - had * left)
        return noise
