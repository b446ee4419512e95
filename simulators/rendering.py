"""Scenes to noise-free pixels, on a fixed Fourier grid.

GalSim supplies the transforms of the profiles and of the PSF. They are cached, so a scene costs a table
look-up per component and one inverse FFT. The result is `Scene.to_galsim` convolved with the PSF.
"""

import math
from functools import lru_cache

import galsim
import numba
import numpy as np
from numpy.typing import NDArray
from scipy import fft

from . import profiles
from .instruments import AnalyticPSF, ImagePSF
from .scenes import Scene

_SAMPLED = 2.8  # pixels per FWHM from which aliasing is under about 1% of a star's peak
_SPLAT = 0.7  # the narrowest blob that a grid samples well, in cells
_PADDING = 1.5, 2.25  # times the stamp, for small and large sources: light that leaves the grid wraps round


@lru_cache(maxsize=128)
def psf_transfer(psf: AnalyticPSF | ImagePSF, cell: float, size: int) -> tuple[NDArray, NDArray]:
    """The PSF's transform in rfft2's layout, and the factor that takes `_SPLAT` back out of the blobs."""
    image = galsim.ImageCD(
        galsim.BoundsI(-size // 2, size // 2, -size // 2, size // 2), scale=2 * np.pi / (size * cell)
    )
    centred = psf.profile.drawKImage(image, recenter=False).array
    transfer = np.fft.ifftshift(centred[:-1, size // 2 :], axes=0)
    k2 = np.add.outer(fft.fftfreq(size) ** 2, fft.rfftfreq(size) ** 2) * (2 * np.pi) ** 2
    sharpen = np.exp(0.5 * _SPLAT**2 * np.minimum(k2, np.pi**2))
    return transfer.astype(np.complex64), sharpen.astype(np.float32)


def render(scene: Scene, psf: AnalyticPSF | ImagePSF, pixel_scale: float, shape: tuple[int, int]) -> NDArray:
    """The scene through the PSF, as float32 pixels."""
    fine = min(math.ceil(_SAMPLED * pixel_scale / psf.fwhm), 4)
    cell = pixel_scale / fine
    largest = max((part.radius for part in scene.components), default=0.0) / pixel_scale
    size = 32 * math.ceil(max(shape) * fine * _PADDING[int(largest >= max(shape) / 6)] / 32)
    transfer, sharpen = psf_transfer(psf, cell, size)
    centre = 0.5 * fine * (shape[1] - 1), 0.5 * fine * (shape[0] - 1)
    if scene.blobs:
        spectrum = fft.rfft2(_splat(np.concatenate(scene.blobs), cell, *centre, size))
        spectrum *= sharpen
        if blur := round(min(scene.blur / psf.fwhm, 1.0), 1) * psf.fwhm:
            # Only the rest of the PSF is applied: blobs are never sharpened.
            spectrum /= np.maximum(
                np.abs(psf_transfer(AnalyticPSF(fwhm=blur), cell, size)[0]), np.abs(transfer) + 1e-4
            )
    else:
        spectrum = np.zeros(transfer.shape, np.complex64)
    if near := [part for part in scene.components if max(abs(part.x), abs(part.y)) < 0.5 * size * cell]:
        _add_components(spectrum, np.array(near), profiles.transforms(), cell, *centre)
    spectrum *= transfer
    image = fft.irfft2(spectrum, (size, size), overwrite_x=True)
    return image[: fine * shape[0] : fine, : fine * shape[1] : fine] * np.float32(fine**2)


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _add_components(
    spectrum: NDArray, components: NDArray, table: NDArray, cell: float, x0: float, y0: float
) -> None:
    size, half = spectrum.shape
    step = 2 * np.pi / size
    samples, knee = np.float32(table.shape[1] - 2), np.float32(profiles.KNEE)
    shift_x, kxs = np.empty(half, np.complex64), np.empty(half, np.float32)
    places, amplitudes = np.empty(half, np.float32), np.empty(half, np.float32)
    for part in components:
        radial, flux = table[int(part[0])], part[1]
        x, y, major = x0 + part[2] / cell, y0 + part[3] / cell, part[4] / cell
        minor, cos, sin = major * part[5], math.cos(part[6]), math.sin(part[6])
        along_x, across_x = np.float32(major * cos), np.float32(-minor * sin)
        for i in range(half):
            kxs[i], shift_x[i] = step * i, complex(math.cos(step * i * x), -math.sin(step * i * x))
        for j in range(size):
            ky = step * (j if j < size // 2 else j - size)
            along_y, across_y = np.float32(major * sin * ky), np.float32(minor * cos * ky)
            for i in range(half):
                along, across = along_x * kxs[i] + along_y, across_x * kxs[i] + across_y
                t = np.sqrt(along * along + across * across)
                places[i] = samples * t / (t + knee)
            for i in range(half):
                k = np.uint32(places[i])
                amplitudes[i] = radial[k] + (places[i] - np.float32(k)) * (
                    radial[k + np.uint32(1)] - radial[k]
                )
            shift_y, row = np.complex64(flux * complex(math.cos(ky * y), -math.sin(ky * y))), spectrum[j]
            for i in range(half):
                shift = shift_x[i] * shift_y
                row[i] += np.complex64(complex(shift.real * amplitudes[i], shift.imag * amplitudes[i]))


@numba.njit(cache=True, fastmath=True, error_model="numpy")
def _splat(blobs: NDArray, cell: float, x0: float, y0: float, size: int) -> NDArray:
    """Draw blobs, each widened by `_SPLAT`, on the periodic grid. Light far off the stamp is dropped."""
    grid = np.zeros((size, size), np.float32)
    weights = np.empty(size, np.float32)
    for blob in blobs:
        x, y = x0 + blob[1] / cell, y0 + blob[2] / cell
        sigma = math.hypot(blob[3] / cell, _SPLAT)
        reach = 4.0 * sigma + 0.5
        left = math.ceil(max(x - reach, x0 - size / 2 + 1))
        right = math.floor(min(x + reach, x0 + size / 2 - 1))
        low = math.ceil(max(y - reach, y0 - size / 2 + 1))
        high = math.floor(min(y + reach, y0 + size / 2 - 1))
        for i in range(left, right + 1):
            weights[i - left] = math.exp(-0.5 * ((i - x) / sigma) ** 2)
        for j in range(low, high + 1):
            height = np.float32(blob[0] / (2 * np.pi * sigma**2) * math.exp(-0.5 * ((j - y) / sigma) ** 2))
            row = grid[j]  # negative indices wrap, as the grid does
            for i in range(left, right + 1):
                row[i] += height * weights[i - left]
    return grid
