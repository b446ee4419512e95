"""A fit as one object, whether it was just made or is read back from its folder."""

import io
from dataclasses import dataclass, field
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import Any

import h5netcdf
import numpy as np
from astropy.table import Table
from matplotlib.figure import Figure
from numpy.typing import NDArray

from .. import __version__
from ..errors import InputError
from ..inference.posterior import Estimate, Posterior
from ..io.files import FORMAT, check_format, read_summary
from ..io.results import Json
from ..report import fit_figures

POSTERIOR = "posterior.nc"
TABLES = "catalog.ecsv", "evolution.ecsv", "densities.ecsv", "statistics.ecsv"
RATE = "merger_rate_per_gyr"
_MOST_SHOWN, _LINKED = 7, 3  # quantities in a corner plot, and how many of them are nuisance parameters


@dataclass(frozen=True, kw_only=True, eq=False)
class FitResult:
    """What `simfit.infer` gives, and `simfit.load_fit` reads from a folder.

    Attributes
    ----------
    summary
        Everything in summary.json.
    tables
        The tables behind the figures, by the names of their files.
    draws
        Shape (chains, draws) for each free parameter, and for the merger fraction and any merger rate (per Gyr).
    folder, text
        Where it is stored, and what ``simfit abc`` printed on storing it.

    Examples
    --------
    >>> result = simfit.infer(experiment)
    >>> result.merger_fraction.lo68 < result.merger_fraction.median
    True
    >>> figure = result.plot_evolution()
    """

    summary: Json = field(repr=False)
    tables: dict[str, Table] = field(repr=False)
    draws: dict[str, NDArray] = field(repr=False)
    folder: Path | None = None
    text: str = field(default="", repr=False)

    @property
    def estimates(self) -> dict[str, Estimate]:
        """An `Estimate` for each of the ``draws``."""
        found = {**self.summary, **self.summary["parameters"]}
        return {name: Estimate.read(found[name]) for name in self.draws}

    @property
    def merger_fraction(self) -> Estimate:
        """The expected share of mergers among targets selected as these were."""
        if "merger_fraction" not in self.draws:
            raise AttributeError("a fit of your own simulator has no merger_fraction; see its estimates")
        return self.estimates["merger_fraction"]

    @property
    def p_value(self) -> float:
        """Of the test of the model. Under 0.05, the model does not fit these galaxies."""
        return self.summary["fit"]["p_value"]

    @property
    def warnings(self) -> list[str]:
        """What a reader must know before quoting the result."""
        return self.summary["warnings"]

    @property
    def catalog(self) -> Table:
        """Every target as it was measured, with its chance of being a merger."""
        return self.tables["catalog.ecsv"]

    @cached_property
    def posterior(self) -> Posterior:
        """The free parameters' draws, with ``sample(n)`` and the sampler's ``diagnostics``."""
        names = tuple(self.summary["parameters"])
        chains = np.stack([self.draws[name] for name in names], axis=-1)
        return Posterior(names, chains, self.summary["sampler"], np.random.default_rng(0))

    @property
    def headline(self) -> list[str]:
        """The quantities that the fit is for, as against its nuisance parameters."""
        names = "merger_fraction", RATE, *(self.summary.get("headline") or self.summary["parameters"])
        return [name for name in names if name in self.draws]

    def plot_posterior(self, names: list[str] | None = None) -> Figure:
        """A corner plot; by default of the `headline`, and the nuisance parameters that bear most on its first."""
        if names is None:
            first = self.draws[(self.headline or list(self.draws))[0]].ravel()
            others = [name for name in self.draws if name not in self.headline]
            others.sort(key=lambda name: -abs(np.corrcoef(self.draws[name].ravel(), first)[0, 1]))
            names = [*(name for name in self.headline if name != RATE), *others[:_LINKED]][:_MOST_SHOWN]
        return fit_figures.corner_plot(
            {name: self.draws[name].ravel() for name in names}, self.summary.get("truth", {})
        )

    def plot_evolution(self) -> Figure:
        """The merger fraction against redshift."""
        return fit_figures.evolution_plot(self._table("evolution.ecsv"))

    def plot_densities(self) -> Figure:
        """The observed and fitted densities, on two axes of the space that they were compared in."""
        return fit_figures.density_plot(self._table("densities.ecsv"))

    def plot_statistics(self) -> Figure:
        """Each statistic's histogram, observed against predicted."""
        return fit_figures.statistics_plot(self._table("statistics.ecsv"), self.summary["fit"]["p_values"])

    def _table(self, name: str) -> Table:
        if name not in self.tables:
            raise InputError(f"this fit has no {name}; one of your own simulator never does")
        return self.tables[name]

    def to_arviz(self) -> Any:
        """The draws as ArviZ holds them. It must be installed."""
        import arviz

        return arviz.from_netcdf(io.BytesIO(self.to_netcdf()))

    def to_netcdf(self) -> bytes:
        """The content of posterior.nc: a ``posterior`` group with dimensions chain and draw."""
        content = io.BytesIO()  # HDF5 does not fail cleanly on a full disk
        with h5netcdf.File(content, "w") as file:
            group = file.create_group("posterior")
            sizes = dict(zip(("chain", "draw"), next(iter(self.draws.values())).shape, strict=True))
            group.dimensions = sizes
            for name, size in sizes.items():
                group.create_variable(name, (name,), data=np.arange(size))
            for name, values in self.draws.items():
                group.create_variable(name, tuple(sizes), data=values)
            group.attrs.update(
                inference_library="simfit",
                inference_library_version=__version__,
                format=FORMAT,
                sampler=self.summary["sampler"]["name"],
            )
        return content.getvalue()


def load_fit(folder: str | PathLike) -> FitResult:
    """Reopen the folder that ``simfit abc`` or `simfit.run` wrote, with this or an earlier version.

    Parameters
    ----------
    folder
        It holds summary.json and posterior.nc.

    Returns
    -------
    FitResult

    Examples
    --------
    >>> made = simfit.run(experiment, "fit")
    >>> load_fit("fit").merger_fraction == made.merger_fraction
    True
    """
    folder = Path(folder)
    try:
        summary = read_summary(folder / "summary.json")
        if summary["command"] != "abc":
            raise InputError(f"{folder} holds the results of simfit {summary['command']}, not of a fit")
        with h5netcdf.File(io.BytesIO((folder / POSTERIOR).read_bytes()), "r") as file:
            group = file["posterior"]
            check_format(group.attrs["format"], folder / POSTERIOR)
            draws = {name: values[:] for name, values in group.variables.items() if values.ndim == 2}
        tables = {name: Table.read(folder / name) for name in TABLES if (folder / name).exists()}
    except InputError:
        raise
    except (OSError, ValueError, KeyError, AttributeError) as error:
        raise InputError(f"{folder} does not hold a whole fit: {error}") from error
    for name, table in tables.items():
        check_format(table.meta.get("format"), folder / name)
    return FitResult(summary=summary, tables=tables, draws=draws, folder=folder)
