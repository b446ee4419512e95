"""Finding and deblending sources with sep."""

import threading
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import sep
from numpy.typing import NDArray

from ..errors import InputError
from ..morphology.sky import inspect_image, map_gaps, refit_sky

_TAPS = np.exp(-0.5 * np.arange(-2.0, 3.0) ** 2)
_TAPS /= _TAPS.sum()
_FILTER = np.outer(_TAPS, _TAPS).astype(np.float32)
_TAP_PAIRS = np.correlate(_TAPS, _TAPS, "full")
_LAGS_SQUARED = np.arange(-4, 5) ** 2
_MESH = 128  # px over which a large image's sky and depth are taken to be constant
_NOISE_FLOOR = 1e-4  # of the peak, so that noise-free images have a threshold too
_SAME_SKY = 0.05  # sigma, by which two fits of the sky may differ and give the same segments
_LEVELS = 16  # thresholds at which a blend is searched for branches; with 1, sep does not deblend
_MOST_BRANCHES = 32_000  # sep numbers a blend's branches with 16 bits
_UNSPLIT = -1  # in place of sep's own flags
_SEP_LIMITS = threading.Lock()  # sep keeps its buffer sizes in globals
_DEEPEST = 0.3  # of the typical noise; a cell of the mesh that is quieter is mostly padding


class Sources(NamedTuple):
    """What was found in an image. Source ``i`` has label ``i + 1``; positions are of the filtered peaks.

    ``unsplit`` has the labels of any blends with too many peaks to be parted.
    """

    segmap: NDArray[np.int64]
    x: NDArray
    y: NDArray
    flux: NDArray
    sigma: float
    correlation: float
    unsplit: tuple[int, ...] = ()


def _mesh(image: NDArray) -> tuple[sep.Background, NDArray]:
    """sep's mesh for an image in units of its noise, and the sky at each pixel.

    The mesh flattens a slope towards the image's edges, so it is fitted to what a plane leaves.
    """
    y, x = (np.linspace(-0.5, 0.5, side) for side in image.shape)
    gaps, plane = np.isnan(image), np.zeros((1, 1))
    for last in (False, False, True):
        mesh = sep.Background(image - plane, mask=gaps, bw=_MESH, bh=_MESH)
        sky = mesh.back()
        rise_y, rise_x = sky.mean(axis=1) @ y / (y @ y), sky.mean(axis=0) @ x / (x @ x)
        if last or abs(rise_y) * _MESH / y.size + abs(rise_x) * _MESH / x.size < _SAME_SKY:
            break
        plane = plane + rise_y * y[:, None] + rise_x * x
    return mesh, sky + plane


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
        pattern = None
        if isinstance(sigma, np.ndarray):
            pattern = np.array(sigma, np.float64, order="C")
            if (gaps := map_gaps(pattern)).all():
                pattern = None
            else:
                data[gaps] = pattern[gaps] = np.nan
                pattern /= np.nanmedian(pattern)
        data, level, noise, correlation = inspect_image(data)
        given = sigma if isinstance(sigma, float) else None
        large = min(data.shape) > 3 * _MESH or max(data.shape) > 8 * _MESH
        fixed: NDArray | float | None = sky
        if large and noise > 0:
            mesh, back = _mesh(data / noise)
            fixed = noise * back if sky is None else sky
            if pattern is None and mesh.globalrms > 0:
                pattern = np.maximum(mesh.rms() / mesh.globalrms, _DEEPEST)
        signal = data - (level if fixed is None else fixed)
        found = self._find(signal, pattern, given, noise, correlation)
        # A faint or sloping sky can only be told from sources that are known, and it changes them in turn.
        for _ in range(3 if fixed is None else 0):
            brightest = int(found.flux.argmax()) + 1 if found.flux.size else 0
            if not refit_sky(data, signal, found.segmap, brightest, noise, correlation) > _SAME_SKY * noise:
                break
            found = self._find(signal, pattern, given, noise, correlation)
        return found

    def _find(
        self, signal: NDArray, pattern: NDArray | None, given: float | None, noise: float, correlation: float
    ) -> Sources:
        """The sources of a sky-subtracted image, whose noise is ``given`` or else as measured."""
        if pattern is not None:
            signal, _, noise, correlation = inspect_image(signal / np.where(pattern > 0, pattern, np.nan))
        if given is not None:
            noise = given
        signal = np.where(np.isnan(signal), 0.0, signal)
        scale, top = noise, signal.max()
        if not noise > _NOISE_FLOOR * top and np.mean(signal < -0.01 * _NOISE_FLOOR * top) < 0.02:
            scale, correlation = _NOISE_FLOOR * top, 0.0
        if not scale > 0:
            nothing = np.empty(0)
            return Sources(np.zeros(signal.shape, np.int64), nothing, nothing, nothing, noise, correlation)
        filtered_noise = _TAP_PAIRS @ correlation**_LAGS_SQUARED
        segmap, x, y, found = self._extract(signal / scale, self.threshold * filtered_noise)
        unsplit = np.flatnonzero(found["flag"] == _UNSPLIT) + 1
        return Sources(segmap, x, y, found["flux"] * scale, noise, correlation, tuple(unsplit.tolist()))

    def _extract(self, signal: NDArray, threshold: float) -> tuple[NDArray, NDArray, NDArray, NDArray]:
        # sep's deblending depends on the order of its scan. Turning the image so that its light leans
        # the same way every time makes the result independent of flips and quarter turns.
        ny, nx = signal.shape
        lean_y = signal.sum(axis=1) @ (np.arange(ny) - 0.5 * (ny - 1))
        lean_x = signal.sum(axis=0) @ (np.arange(nx) - 0.5 * (nx - 1))
        flips = np.s_[:: -1 if lean_y < 0 else 1, :: -1 if lean_x < 0 else 1]
        swap = abs(lean_y) > abs(lean_x)
        turned = np.ascontiguousarray(signal[flips].T if swap else signal[flips], np.float32)
        found, segmap = self._deblend(turned, threshold)
        x, y = (found["ycpeak"], found["xcpeak"]) if swap else (found["xcpeak"], found["ycpeak"])
        segmap = np.ascontiguousarray((segmap.T if swap else segmap)[flips], np.int64)
        return segmap, nx - 1 - x if lean_x < 0 else x, ny - 1 - y if lean_y < 0 else y, found

    def _deblend(self, image: NDArray, threshold: float) -> tuple[NDArray, NDArray]:
        """sep's catalogue and segmap. A blend with more peaks than sep can number is left whole."""
        if self.contrast == 1:
            return self._run_sep(image, threshold, 1, 1)
        for branches in (max(1024, min(image.size // 256, _MOST_BRANCHES)), _MOST_BRANCHES):
            try:
                return self._run_sep(image, threshold, _LEVELS, branches)
            except Exception as error:  # sep has no class of its own
                if "deblending overflow" not in str(error):
                    raise
        blends, whole = self._run_sep(image, threshold, 1, 1)
        largest = blends["npix"].argmax()
        inside = whole == largest + 1
        found, segmap = self._deblend(np.where(inside, np.float32(0), image), threshold)
        segmap[inside], blends["flag"] = len(found) + 1, _UNSPLIT
        return np.append(found, blends[largest]), segmap

    def _run_sep(
        self, image: NDArray, threshold: float, levels: int, branches: int
    ) -> tuple[NDArray, NDArray]:
        with _SEP_LIMITS:
            before = sep.get_extract_pixstack(), sep.get_sub_object_limit()
            sep.set_extract_pixstack(image.size + 2 * sum(image.shape) + 16)
            sep.set_sub_object_limit(branches)
            try:
                return sep.extract(
                    image,
                    threshold,
                    minarea=self.min_area,
                    filter_kernel=_FILTER,
                    deblend_nthresh=levels,
                    deblend_cont=self.contrast,
                    segmentation_map=True,
                )
            finally:
                sep.set_extract_pixstack(before[0])
                sep.set_sub_object_limit(before[1])
