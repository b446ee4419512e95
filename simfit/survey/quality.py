"""The pixel scale, PSF and depth of a set of images: what a classifier or a correction holds for."""

import math
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from ..errors import InputError
from ..morphology.sky import inspect_image
from .headers import Calibration

_AB_OF_NANOJANSKY = 31.4
_SAMPLED = 200  # stamps


class _Quantity(NamedTuple):
    """A range leaves out ``outliers`` at each end, and another may pass it by the factor ``slack``."""

    words: str
    unit: str
    outliers: float
    slack: float


_QUANTITIES = {
    "pixel_scale": _Quantity("a pixel scale", " arcsec", 0.0, 1.03),
    "psf_fwhm": _Quantity("a PSF FWHM", " arcsec", 0.05, 1.15),
    "noise_njy": _Quantity("a depth, as noise per pixel,", " nJy", 0.05, 1.4),  # a factor 2 in exposure
    "noise": _Quantity("a depth, as noise per pixel,", " in the images' units", 0.05, 1.4),
}

KEYS = tuple(f"{name}_{end}" for name in _QUANTITIES for end in ("low", "high"))
"""Where a table's metadata and a model's settings keep the ranges."""


@dataclass(frozen=True)
class Quality:
    """The lowest and highest value of each quantity that is known."""

    ranges: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, calibrations: Sequence[Calibration], noise: ArrayLike, *, trim: bool = True) -> Self:
        """From each galaxy's header and noise per pixel, or from one header for all. ``trim`` drops outliers."""
        scales, widths, zero_points = (
            np.array([(one.pixel_scale, one.fwhm, one.zero_point) for one in calibrations], float)
            .reshape(-1, 3)
            .T
        )
        noise = np.where(np.asarray(noise, float) > 0, noise, np.nan)
        values = scales, widths, noise * 10 ** (0.4 * (_AB_OF_NANOJANSKY - zero_points)), noise
        return cls(
            {
                name: tuple(np.quantile(known, [trim * kind.outliers, 1 - trim * kind.outliers]).tolist())
                for (name, kind), its in zip(_QUANTITIES.items(), values, strict=True)
                if (known := its[np.isfinite(its)]).size
            }
        )

    @classmethod
    def sampled(cls, read: Callable[[int], tuple[Calibration, NDArray]], count: int) -> Self:
        """From the headers and pixels of stamps spread over the ``count``. Any that cannot be read are passed over."""
        calibrations, noise = [], []
        for row in np.linspace(0, count - 1, min(count, _SAMPLED)).astype(int).tolist():
            with suppress(InputError):
                calibration, pixels = read(row)
                if np.ndim(pixels) == 2:
                    calibrations.append(calibration)
                    noise.append(inspect_image(np.array(pixels, float, order="C"))[2])
        return cls.of(calibrations, noise)

    @classmethod
    def from_meta(cls, meta: Mapping[str, Any]) -> Self:
        ends = {name: (f"{name}_low", f"{name}_high") for name in _QUANTITIES}
        return cls({name: (meta[low], meta[high]) for name, (low, high) in ends.items() if low in meta})

    @property
    def meta(self) -> dict[str, float]:
        return {
            f"{name}_{end}": float(f"{value:.6g}")
            for name, ends in self.ranges.items()
            for end, value in zip(("low", "high"), ends, strict=True)
        }

    def check(self, other: Self, name: str, owner: str) -> list[str]:
        """Refuse images ``name`` that lie outside these ranges, and warn of what they do not state."""
        shared = [key for key in _QUANTITIES if key in self.ranges and key in other.ranges]
        for key in shared:
            (low, high), kind = self.ranges[key], _QUANTITIES[key]
            within = low / kind.slack <= other.ranges[key][0] and other.ranges[key][1] <= high * kind.slack
            if not within and not (key == "noise" and "noise_njy" in shared):
                raise InputError(
                    f"{name} has {kind.words} of {_span(*other.ranges[key])}{kind.unit}, but {owner} holds only "
                    f"for {_span(low, high)}; make it again from images like these"
                )
        return [
            f"{name} does not state {_QUANTITIES[key].words}, and {owner} holds only for "
            f"{_span(*self.ranges[key])} arcsec."
            for key in ("pixel_scale", "psf_fwhm")
            if key in self.ranges and key not in shared
        ]


def _span(low: float, high: float) -> str:
    return f"{low:.3g}" if math.isclose(low, high, rel_tol=0.01) else f"{low:.3g} to {high:.3g}"
