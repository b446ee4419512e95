"""The tables that a fit leaves behind, from which its figures are drawn."""

import numpy as np
from astropy.table import Column, Table, vstack

from ..density.kde import KernelDensity
from ..inference.posterior import Estimate
from ..report.style import label
from ..samples.measured import measured_with, target_columns
from .checks import histograms
from .fitted import BankFit, Fit
from .space import by_blocks

_REDSHIFTS = 60


def tables(fit: Fit) -> dict[str, Table]:
    rng = np.random.default_rng(0)
    statistics = histograms(fit.plan.targets, fit.predicted, fit.predicted_weights(rng), rng)
    found = {"catalog.ecsv": _catalogue(fit), "statistics.ecsv": statistics}
    if isinstance(fit, BankFit):
        found |= {"evolution.ecsv": _evolution(fit), "densities.ecsv": _densities(fit)}
    return found


def _catalogue(fit: Fit) -> Table:
    """Every target as measured, with the merger probability of those used."""
    galaxies = fit.plan.galaxies
    columns = [
        Column(galaxies.ids, "id", description="The target's id"),
        Column(galaxies.redshifts, "redshift", unit="", description="Redshift; NaN if unknown"),
        *target_columns(galaxies.targets),
    ]
    if isinstance(fit, BankFit):
        chances = np.full(len(galaxies), np.nan)
        chances[galaxies.used] = fit.merger_probabilities()
        about = "Chance of being a merger under the fitted model"
        columns.insert(2, Column(chances, "merger_probability", unit="", description=about))
        if galaxies.mergers is not None:
            columns.append(
                Column(galaxies.mergers, "true_merger", description="Whether this mock is a merger")
            )
    meta = {"mock": galaxies.truth is not None, **measured_with(fit.plan.model, galaxies.measurement)}
    return Table(columns, meta=meta)


def _evolution(fit: BankFit) -> Table:
    """f(z) over the sample's redshifts."""
    fraction = fit.plan.model.population.merger_fraction
    theta = fit.plan.parameters.named(fit.posterior.draws)
    low, high = np.quantile(fit.plan.galaxies.used_redshifts, [0.01, 0.99])
    redshifts = (
        np.linspace(low, high, _REDSHIFTS) if high > low else np.linspace(0, 2 * high + 0.1, _REDSHIFTS)
    )
    table = Table([{"redshift": z, **Estimate.of(fraction(theta, z))._asdict()} for z in redshifts])
    if fit.truth:
        table["truth"] = fraction(fit.truth, redshifts)
    if fit.plan.experiment.model.mergers.observability_gyr:
        for name in ("median", "lo68", "hi68"):
            table[f"rate_{name}"] = Column(table[name] / fit.observability(redshifts), unit="1 / Gyr")
    return table


def _densities(fit: BankFit) -> Table:
    """Observed and fitted kernel densities on the first axis and one other, by slice."""
    observed, (records, weights), given = fit.likelihood.observed, fit.shown, fit.plan.experiment.comparison
    space, redshifts = observed.space, records["truth"]["redshift"]
    mock, real = (
        np.column_stack([by_blocks(space.reduce, targets, z), targets["magnitude"]])
        for targets, z in ((records["target"], redshifts), (observed.targets, observed.redshifts))
    )
    names = {
        "statistics": [f"{label(name)}, normal score" for name in given.statistics],
        "learned": ["Log-odds of a merger", "Leading nuisance axis"],
        "pca": ["Component 1", "Component 2"],
    }[given.space][: mock.shape[1] - 1]
    other = 1 + int(np.argmax(mock[:, 1:-1].std(axis=0))) if given.space == "learned" and names[1:] else 1
    centre, scale = mock[:, [0, other]].mean(axis=0), mock[:, [0, other]].std(axis=0) + 1e-9
    mock, real = ((points[:, [0, other]] - centre) / scale for points in (mock, real))
    kde = KernelDensity.for_figure(mock, len(real) / space.shape[0])
    (x, y), parts = (centre + scale * kde.nodes).T, []
    for index in range(space.shape[0]):
        ours, theirs = space.slices(observed.redshifts) == index, space.slices(redshifts) == index
        span = f"z = {observed.redshifts[ours].min():.3g} to {observed.redshifts[ours].max():.3g}"
        masses = {"observed": kde(real[ours]), "fitted": kde(mock[theirs], weights[theirs])}
        name = span if fit.plan.galaxies.has_redshifts else "All targets"
        parts.append(Table({"slice": [name] * len(x), "x": x, "y": y, **masses}))
    table = vstack(parts)
    table["x"].description, table["y"].description = [*names, "Magnitude"][:2]
    return table
