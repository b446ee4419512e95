"""What `simfit classify` compares: sets of statistics, methods, and ways of measuring."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from astropy.table import Table

from ..errors import InputError
from ..parallel import Workers
from ..samples.galaxies import Galaxies
from .galaxies import from_settings
from .pixels import statistics
from .predictors import Predictors, is_feature, resolve
from .schema import Classification, Measuring
from .voted import Voted, join_rows


class Variant(NamedTuple):
    """A method on some columns, measured in some way, in a band that is None for the observed one."""

    method: str
    columns: tuple[str, ...]
    way: Measuring
    band: str | None = None


@dataclass(frozen=True)
class Comparisons:
    """
    Attributes
    ----------
    main
        The first method on the first set. Each of the ``groups`` varies one thing about it.
    groups
        For sets, methods and each sweep, the variants by label.
    checked
        The columns for the check of the labels; empty if the galaxies lack them.
    """

    main: Variant
    groups: dict[str, dict[str, Variant]]
    checked: tuple[str, ...]

    @classmethod
    def plan(cls, experiment: Classification, voted: Voted) -> Self:
        galaxies, given, way = voted.galaxies, experiment.classify, experiment.measure
        methods = given.methods or ("forest",)
        sets = {
            label: resolve(galaxies, names, f"classify.sets.{label}", voted.reserved)
            for label, names in (given.sets or {"full": ()}).items()
        }
        first = next(iter(sets.values()))
        by_method = {
            name: Variant(name, resolve(galaxies, first, "classify.sets", method=name), way)
            for name in methods
        }
        main = by_method[methods[0]]
        if main.columns != first:
            sets = {"features": main.columns, **(sets if given.sets else {})}
        groups = {
            "sets": {label: main._replace(columns=names) for label, names in sets.items()},
            "methods": by_method,
            **_sweeps(experiment, main),
        }
        return cls(main, groups, _checked(experiment, galaxies))

    @property
    def variants(self) -> list[Variant]:
        return list(dict.fromkeys(one for group in self.groups.values() for one in group.values()))

    def measure(
        self, experiment: Classification, galaxies: Galaxies, workers: Workers
    ) -> tuple[dict[Variant, Predictors], Table]:
        """Each variant's values, and the table of statistics as the experiment measures them."""
        assert experiment.observed is not None
        bands = {
            name: from_settings(experiment.observed, path) for name, path in experiment.sweeps.band.items()
        }
        rows = {
            name: join_rows(galaxies, None if one.numbered else one.ids, len(one.ids), one.name).rows
            for name, one in bands.items()
        }
        columns = {
            name: resolve(one, self.main.columns, f"sweeps.band.{name}") for name, one in bands.items()
        }
        here = [one for one in self.variants if one.band is None]
        on_bank = [one for one in here if galaxies.stamps and is_feature(one.columns[0])]
        others = [one for one in here if one not in on_bank]
        names = list(dict.fromkeys([*(name for one in others for name in one.columns), *self.checked]))
        ways = list(dict.fromkeys([self.main.way, *(one.way for one in others)]))
        tables = dict(zip(ways, statistics(galaxies, names, ways, workers), strict=True))
        found = {one: Predictors.of(tables[one.way], one.columns) for one in others}
        for wanted in dict.fromkeys(one.columns for one in on_bank):
            bank = Predictors.measured(galaxies, wanted, self.main.way, workers)
            found |= {one: bank for one in on_bank if one.columns == wanted}
        for name, other in bands.items():
            predictors = Predictors.measured(other, columns[name], self.main.way, workers).take(rows[name])
            predictors.values[rows[name] < 0] = np.nan
            found[self.main._replace(band=name)] = predictors
        return found, tables[self.main.way]


def _sweeps(experiment: Classification, main: Variant) -> dict[str, dict[str, Variant]]:
    given, groups = experiment.sweeps, {}
    for key in ("smoothing", "footprint", "eta", "blend"):
        if not (values := getattr(given, key)):
            continue
        if is_feature(main.columns[0]):
            raise InputError(f"sweeps.{key} changes the statistics, but the first method is given features")
        # As in the paper's Table 5, quantile footprints are set beside the segment.
        switch = key in ("eta", "blend") and main.way.footprint == "segment"
        changes = {"footprint": "quantile"} if switch else {}
        groups[key] = ({"segment": main} if switch else {}) | {
            value if isinstance(value, str) else f"{value:g}": main._replace(
                way=main.way.model_copy(update={**changes, key: value})
            )
            for value in values
        }
    if given.band:
        groups["band"] = {"observed": main} | {name: main._replace(band=name) for name in given.band}
    return groups


def _checked(experiment: Classification, galaxies: Galaxies) -> tuple[str, ...]:
    given = experiment.consistency
    try:
        return tuple(
            resolve(galaxies, [name], "consistency")[0]
            for name in (given.statistic, given.size, given.signal)
        )
    except InputError:
        if "consistency" in experiment.model_fields_set:
            raise
        return ()
