"""What was measured of a bias study's galaxies under one condition."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ..morphology.columns import COLUMNS, ROW
from ..samples.forward import ForwardModel
from ..samples.galaxies import Galaxies
from ..survey.targets import TARGET, shapes
from .experiment import Condition

_SAME_PLACE = 2.5  # px
_POWERS = {"pix": 1, "pix2": 2}

RECORD = np.dtype([("row", ROW), ("target", TARGET), ("zoom", "f8")])
"""``row`` is what `simfit measure` gives and ``target`` what a fit sees. ``zoom`` is NaN for a galaxy
that is beyond the condition already."""


@dataclass(frozen=True, kw_only=True)
class View:
    """A `RECORD` for each galaxy under one condition. ``first`` has those at full depth."""

    name: str
    condition: Condition | None
    model: ForwardModel
    galaxies: Galaxies
    records: NDArray
    first: NDArray

    @cached_property
    def tried(self) -> NDArray:
        """The galaxies that were measured at full depth, and could be taken to this condition."""
        return np.isfinite(self.records["zoom"]) & np.isfinite(self.first["row"]["flux"])

    @cached_property
    def found(self) -> NDArray:
        """Those of them that were found again, within their first segment's radius of their first place."""
        here, there = _offsets(self.records), _offsets(self.first) / self.records["zoom"][:, None]
        radius = np.maximum(self.first["row"]["size"] / self.records["zoom"], _SAME_PLACE)
        return self.tried & np.isfinite(self.records["row"]["flux"]) & (np.hypot(*(here - there).T) <= radius)

    @property
    def flagged(self) -> NDArray:
        """Those found with a flag that they did not have at full depth."""
        return self.found & (self.records["row"]["flag"] & ~self.first["row"]["flag"] != 0)

    @property
    def magnitudes(self) -> NDArray:
        """At full depth, as they were selected."""
        return self.first["target"]["magnitude"]

    def __getitem__(self, name: str) -> NDArray:
        """A column, NaN for galaxies not found; or ``resolution``, or ``size_arcsec``."""
        instrument = self.model.instrument
        if name == "resolution":
            return self["r50"] * instrument.pixel_scale / instrument.psf.fwhm
        if name == "size_arcsec":
            return self["size"] * instrument.pixel_scale
        values = self.records["row"][name]
        return np.where(self.found & np.isfinite(values), values, np.nan)

    def before(self, name: str) -> NDArray:
        """A column at full depth, with lengths in this condition's pixels."""
        scaled = self.first["row"][name] / self.records["zoom"] ** _POWERS.get(COLUMNS[name].unit, 0)
        return np.where(self.tried, scaled, np.nan)

    def change(self, name: str) -> NDArray:
        return self[name] - self.before(name)

    @property
    def depth(self) -> float:
        """The 5 sigma magnitude within one FWHM, from the measured noise; NaN if there is none."""
        noise = [self.records["target"][name][self.tried] for name in ("sky_sigma", "sky_correlation")]
        if not (known := np.isfinite(noise).all(axis=0)).any():
            return math.nan
        depth = self.model.instrument.limiting_magnitude(*(float(np.median(part[known])) for part in noise))
        return depth if math.isfinite(depth) else math.nan


def _offsets(records: NDArray) -> NDArray:
    centroids = np.column_stack([records["row"]["xc_centroid"], records["row"]["yc_centroid"]])
    return centroids - 0.5 * (shapes(records["target"])[:, ::-1] - 1)
