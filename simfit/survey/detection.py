"""Finding and deblending sources with sep."""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sep
from numpy.typing import NDArray

from ..errors import InputError
from ..morphology.sky import inspect_image

_TAPS = np.exp(-0.5 * np.arange(-2.0, 3.0) ** 2)
_TAPS /= _TAPS.sum()
_FILTER = np.outer(_TAPS, _TAPS).astype(np.float32)
_TAP_PAIRS = np.correlate(_TAPS, _TAPS, "full")
_LAGS_SQUARED = np.arange(-4, 5) ** 2
_MESH = 128  # px over which a large image's sky and depth are taken to be constant
_NOISE_FLOOR = 1e-4  # of the peak, so that noise-free images have a threshold too
_SEP_LIMITS = threading.Lock()  # sep keeps its buffer sizes in globals


class Sources(NamedTuple):
    """What was found in an image. Source ``i`` has label ``i + 1``; positions are of the filtered peaks."""

    segmap: NDArray[np.int64]
    x: NDArray
    y: NDArray
    flux: NDArray
    sigma: float
    correlation: float


@dataclass(frozen=True, kw_only=True)
class Detector:
    """Sources are groups of ``min_area`` pixels or more that exceed ``threshold`` times the noise of the
    image filtered by a 1 px Gaussian. A branch with ``contrast`` of a source's flux is deblended from it.
    """

    threshold: float = 2.5
    min_area: int = 10
    contrast: float = 0.05

    def __post_init__(self) -> None:
        if not (self.threshold > 0 and self.min_area >= 1 and 0 <= self.contrast <= 1):
            raise InputError("detection needs threshold > 0, min_area >= 1 and a contrast from 0 to 1")

    def __call__(
        self,
        image: NDArray,
        *,
        mask: NDArray | None = None,
        sigma: NDArray | float | None = None,
        sky: float | None = None,
    ) -> Sources:
        """Detect sources. A map in ``sigma`` gives the noise's pattern; its scale is measured."""
        data = np.array(image, np.float64, order="C")
        if mask is not None:
            data[mask] = np.nan
        data, level, noise, correlation = inspect_image(data)
        pattern = (
            sigma / np.nanmedian(sigma)
            if isinstance(sigma, np.ndarray) and np.isfinite(sigma).any()
            else None
        )
        if min(data.shape) > 3 * _MESH and noise > 0:
            background = sep.Background(data / noise, mask=np.isnan(data), bw=_MESH, bh=_MESH)
            level = noise * background.back()
            if pattern is None and background.globalrms > 0:
                pattern = np.maximum(background.rms() / background.globalrms, 0.3)
        signal = data - (level if sky is None else sky)
        if pattern is not None:
            signal, _, noise, correlation = inspect_image(signal / np.where(pattern > 0, pattern, np.nan))
        if isinstance(sigma, float):
            noise = sigma
        signal[np.isnan(signal)] = 0.0
        scale, top = noise, signal.max()
        if not noise > _NOISE_FLOOR * top and np.mean(signal < -0.01 * _NOISE_FLOOR * top) < 0.02:
            scale, correlation = _NOISE_FLOOR * top, 0.0
        if not scale > 0:
            nothing = np.empty(0)
            return Sources(np.zeros(data.shape, np.int32), nothing, nothing, nothing, noise, correlation)
        filtered_noise = _TAP_PAIRS @ correlation**_LAGS_SQUARED
        segmap, x, y, flux = self._extract(signal / scale, self.threshold * filtered_noise)
        return Sources(segmap, x, y, flux * scale, noise, correlation)

    def _extract(self, signal: NDArray, threshold: float) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        # sep's deblending depends on the order of its scan. Turning the image so that its light leans
        # the same way every time makes the result independent of flips and quarter turns.
        ny, nx = signal.shape
        lean_y = signal.sum(axis=1) @ (np.arange(ny) - 0.5 * (ny - 1))
        lean_x = signal.sum(axis=0) @ (np.arange(nx) - 0.5 * (nx - 1))
        flips = np.s_[:: -1 if lean_y < 0 else 1, :: -1 if lean_x < 0 else 1]
        swap = abs(lean_y) > abs(lean_x)
        turned = np.ascontiguousarray(signal[flips].T if swap else signal[flips], np.float32)
        with _SEP_LIMITS:
            pixstack, branches = sep.get_extract_pixstack(), sep.get_sub_object_limit()
            sep.set_extract_pixstack(turned.size + 2 * (nx + ny) + 16)
            sep.set_sub_object_limit(max(branches, turned.size // 256))
            try:
                found, segmap = sep.extract(
                    turned,
                    threshold,
                    minarea=self.min_area,
                    filter_kernel=_FILTER,
                    deblend_nthresh=16,
                    deblend_cont=self.contrast,
                    segmentation_map=True,
                )
            finally:
                sep.set_extract_pixstack(pixstack)
                sep.set_sub_object_limit(branches)
        x, y = (found["ycpeak"], found["xcpeak"]) if swap else (found["xcpeak"], found["ycpeak"])
        segmap = np.ascontiguousarray((segmap.T if swap else segmap)[flips], np.int64)
        return segmap, nx - 1 - x if lean_x < 0 else x, ny - 1 - y if lean_y < 0 else y, found["flux"]
