"""From a stamp to a fit's target: the one function that mocks and observations both pass through."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from ..morphology import MEASUREMENT, columns
from ..morphology.engine import Planes, Settings, empty_rows, measure_source, segment_near
from ..morphology.sky import map_gaps
from ..morphology.surroundings import MISMATCH
from .detection import Detector, Sources

STATISTICS = tuple(columns.LETTERS.values())
_FROM_ENGINE = (
    *STATISTICS,
    *("rpetro_circ", "r50", "size", "ellipticity", "sn_per_pixel"),
    *("peak_separation", "peak_ratio", "peak_dip"),
)
DESCRIPTIONS = {
    "magnitude": ("mag", "AB magnitude of the footprint and the circle of 1.5 rp"),
    "companion_ratio": ("", "Flux of the footprint's second brightest segment over its brightest; 0 for one"),
    "companion_separation": ("pix", "Distance between those segments' peaks; 0 for one"),
    "neighbours": ("", "Number of sources in the stamp outside the footprint"),
    "reach": ("pix", "Distance from the brightest segment within which others join the footprint"),
}
FEATURES = (*_FROM_ENGINE, *DESCRIPTIONS)
"""What a fit knows about a target."""

SIDES = ("stamp_height", "stamp_width")

DETECTOR = Detector(contrast=0.02)  # fine enough to part a minor companion from its primary
_CENTRAL_REACH, _CENTRAL_SIDE = 0.6, 0.35  # shares of each, within which a peak may be the stamp's own galaxy
_NOISY = 5.0  # times a stamp's typical noise
_ON_CENTRE = 2.5  # px
_OUTSHONE = 1.4  # flux ratio; nearer to 1, noise would decide which of a pair is the brighter

TARGET = np.dtype(
    [(name, "f4") for name in (*FEATURES, "sky_sigma", "sky_correlation", "x", "y")]
    + [(name, "i4") for name in (*SIDES, "flag", "outcome")]
)
"""``x`` and ``y`` locate the peak of the footprint's brightest segment in the stamp."""

OUTCOMES = (
    "used",
    "not detected",
    "not measurable",
    "outside the magnitude range",
    "without a redshift",
    "part of another target",
    "not simulated",
)
USED, NOT_DETECTED, NOT_MEASURABLE, OUT_OF_RANGE, NO_REDSHIFT, REPEATED, FAILED = range(len(OUTCOMES))


@dataclass(frozen=True, kw_only=True)
class TargetRule:
    """How a stamp's target is found, measured and selected.

    Targets are used if their magnitude, from ``zero_point``, lies in the range ``magnitudes``. ``measurement`` is
    as in `Settings`.
    """

    zero_point: float
    magnitudes: tuple[float, float] = (-math.inf, math.inf)
    measurement: int = MEASUREMENT

    @cached_property
    def _settings(self) -> Settings:
        return Settings(columns=_FROM_ENGINE, measurement=self.measurement)

    def measure(
        self, stamp: NDArray, radius: float, *, mask: NDArray | None = None, sigma: NDArray | None = None
    ) -> NDArray:
        """One `TARGET` record, as an array of length 1.

        Segments that peak within ``radius`` pixels of the brightest central one join its footprint, so
        that a pair is one target. Other segments are masked. Mocks have no noise map, so ``sigma`` only marks
        gaps, and the noise of every stamp is measured from its own sky.
        """
        if sigma is not None:
            stamp = np.where(noise_gaps(stamp, sigma), np.nan, stamp)
        sources = DETECTOR(stamp, mask=mask)
        members = self._members(sources, radius)
        row, extra, outcome = empty_rows(1), dict.fromkeys(DESCRIPTIONS, math.nan), NOT_DETECTED
        row["flag"] = columns.NO_SOURCE * (members.size == 0)
        peak = math.nan, math.nan
        if members.size:
            peak = float(sources.x[members[0]]), float(sources.y[members[0]])
            labels = np.full(sources.flux.size + 1, 2, np.int64)
            labels[0], labels[members + 1] = 0, 1
            segmap = labels.take(sources.segmap)
            bounds = segment_near(segmap, *peak, 2.0)[1]
            measure_source(Planes(stamp, segmap, mask), 1, bounds, self._settings, row)
            extra = self._describe(sources, members, row["flux"][0], radius)
            outcome = REPEATED if _is_outshone(sources, members) else self.select(row[0], extra["magnitude"])
        values = row[0]
        noise = values["sky_sigma"], values["sky_correlation"]
        if math.isnan(noise[1]):  # no sky beside the target: take the whole stamp's estimate
            noise = sources.sigma, sources.correlation
        if (
            sigma is not None
            and members.size
            and not 1 / MISMATCH < noise[0] / np.nanmedian(sigma) < MISMATCH
        ):
            values["flag"] |= columns.NOISE_MISMATCH
        measured = *(values[name] for name in _FROM_ENGINE), *extra.values(), *noise, *peak
        return np.array([(*measured, *stamp.shape, values["flag"], outcome)], TARGET)

    def _members(self, sources: Sources, radius: float) -> NDArray:
        """Indices of the segments in the target's footprint, brightest first."""
        ny, nx = sources.segmap.shape
        x, y = 0.5 * (nx - 1), 0.5 * (ny - 1)
        central = np.hypot(sources.x - x, sources.y - y) <= min(
            _CENTRAL_REACH * radius, _CENTRAL_SIDE * min(ny, nx)
        )
        if under_centre := segment_near(sources.segmap, x, y, 1.0)[0]:
            central[under_centre - 1] = True
        if not central.any():
            return np.empty(0, int)
        anchor = np.argmax(np.where(central, sources.flux, -np.inf))
        near = np.flatnonzero(
            np.hypot(sources.x - sources.x[anchor], sources.y - sources.y[anchor]) <= radius
        )
        return near[np.argsort(-sources.flux[near])]

    def _describe(self, sources: Sources, members: NDArray, flux: float, radius: float) -> dict[str, float]:
        ratio = separation = 0.0
        if members.size > 1:
            first, second = members[:2]
            ratio = sources.flux[second] / sources.flux[first]
            separation = math.hypot(
                sources.x[first] - sources.x[second], sources.y[first] - sources.y[second]
            )
        magnitude = self.zero_point - 2.5 * math.log10(flux) if flux > 0 else math.nan
        values = magnitude, ratio, separation, sources.flux.size - members.size, radius
        return dict(zip(DESCRIPTIONS, values, strict=True))

    def select(self, row: np.void, magnitude: float) -> int:
        """The outcome for a target that was found."""
        if not all(
            math.isfinite(row[name]) for name in ("multimode_area", "intensity", "concentration", "gini")
        ):
            return NOT_MEASURABLE
        return USED if self.magnitudes[0] <= magnitude <= self.magnitudes[1] else OUT_OF_RANGE


def shapes(targets: NDArray) -> NDArray:
    """Each `TARGET` record's stamp's height and width, shape (n, 2)."""
    return np.column_stack([targets[name] for name in SIDES])


def noise_gaps(stamp: NDArray, sigma: NDArray) -> NDArray:
    """Pixels that a noise map has no value for, or marks as far noisier than the rest.

    A bright core's shot noise is no gap: there the light around a pixel exceeds its noise.
    """
    if (unknown := map_gaps(np.array(sigma, float, order="C"))).all():
        return unknown
    light = ndimage.uniform_filter(np.nan_to_num(np.asarray(stamp, float), posinf=0, neginf=0), 3)
    return unknown | ((sigma > _NOISY * np.median(sigma[~unknown])) & (light < sigma))


def _is_outshone(sources: Sources, members: NDArray) -> bool:
    """Whether the stamp is centred on the fainter galaxy of a pair, which is the brighter one's target."""
    ny, nx = sources.segmap.shape
    on_centre = np.hypot(sources.x - 0.5 * (nx - 1), sources.y - 0.5 * (ny - 1)) <= _ON_CENTRE
    return bool(on_centre.any() and sources.flux[members[0]] > _OUTSHONE * sources.flux[on_centre].max())
