"""The one type for a sample of galaxies, whatever they came from."""

from collections import Counter
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from simulators.population.counts import PIVOT_REDSHIFT
from simulators.samples import ObservedSample
from simulators.sky import RealSky

from ..morphology import MEASUREMENT
from ..survey.targets import OUTCOMES, TARGET, USED, shapes
from .stamps import Stamps

CORRELATIONS = -0.2, 0.9
"""Of adjacent pixels: the range over which noise can be simulated."""


@dataclass(frozen=True, kw_only=True)
class Galaxies:
    """Galaxies from FITS images, pictures, arrays, a table or mocks. Lists and arrays have a row for each.

    Attributes
    ----------
    name
        What messages call the sample.
    numbered
        Whether they came without ids, and have their places instead.
    stamps, table
        Their pixels, or the columns that a user gave in place of those.
    targets, redshifts
        `TARGET` records, and redshifts with NaN where unknown. Both are empty until the sample is measured.
    measurement
        The version that it was measured by.
    truth, theta
        For mocks, their `TRUTH` records and the true parameters.
    sky
        Pieces of the mosaics, if mocks are to be inserted into them.
    notes
        Lines on what was taken from the user's files.
    """

    name: str
    ids: list[str]
    numbered: bool = False
    stamps: Stamps | None = None
    table: Table | None = None
    targets: NDArray = field(default_factory=lambda: np.empty(0, TARGET))
    redshifts: NDArray = field(default_factory=lambda: np.empty(0))
    measurement: int = MEASUREMENT
    truth: NDArray | None = None
    theta: dict[str, float] | None = None
    sky: RealSky | None = None
    notes: list[str] = field(default_factory=list)

    def __len__(self) -> int:
        return len(self.ids)

    def take(self, rows: NDArray) -> Self:
        parts = {name: getattr(self, name) for name in ("table", "targets", "redshifts", "truth")}
        return replace(
            self,
            ids=[self.ids[row] for row in rows],
            stamps=self.stamps and self.stamps.take(rows),
            **{name: part[rows] for name, part in parts.items() if part is not None and len(part)},
        )

    @property
    def pixels(self) -> Stamps:
        """The ``stamps``, for a caller that cannot do without."""
        if not self.stamps:
            raise ValueError(f"{self.name} has no images")
        return self.stamps

    @property
    def mergers(self) -> NDArray | None:
        """For mocks, which really are mergers."""
        return None if self.truth is None else self.truth["merger"]

    @property
    def used(self) -> NDArray:
        return self.targets["outcome"] == USED

    @property
    def has_redshifts(self) -> bool:
        return bool(np.isfinite(self.redshifts[self.used]).any())

    @property
    def used_redshifts(self) -> NDArray:
        """Those of the targets used, with the median for any that are unknown."""
        return np.nan_to_num(self.redshifts[self.used], nan=typical_redshift(self.redshifts[self.used]))

    def outcomes(self) -> dict[str, int]:
        return {OUTCOMES[code]: n for code, n in sorted(Counter(self.targets["outcome"].tolist()).items())}

    def left_out(self) -> str:
        """How many targets were not used, and why."""
        return ", ".join(f"{n:,} {why}" for why, n in self.outcomes().items() if why != OUTCOMES[USED])

    def conditions(self) -> ObservedSample:
        """Those under which mocks resemble the targets used."""
        used = self.targets[self.used]
        return ObservedSample(
            magnitude=used["magnitude"],
            redshift=self.used_redshifts,
            noise=np.nan_to_num(used["sky_sigma"]),
            shape=shapes(used).astype(np.int16),
            correlation=round(float(np.clip(np.median(used["sky_correlation"]), *CORRELATIONS)), 2),
        )


def places(count: int) -> list[str]:
    """Ids for galaxies that have none."""
    return [str(row) for row in range(count)]


def typical_redshift(redshifts: NDArray) -> float:
    """What stands in for one that is unknown."""
    return float(np.nanmedian(redshifts)) if np.isfinite(redshifts).any() else PIVOT_REDSHIFT
