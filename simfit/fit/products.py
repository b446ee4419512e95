"""What a fit leaves behind: its summary, its tables and its posterior file."""

from collections.abc import Iterable
from typing import Any

import numpy as np
from astropy.table import Column, Table, vstack
from numpy.typing import NDArray

from ..config.priors import Parameters
from ..density.kde import KernelDensity
from ..inference.posterior import Posterior, interval
from ..morphology.columns import NOISE_MISMATCH
from ..progress import progress
from ..report.style import label
from .alternatives import compare_laws, systematic_error
from .checks import Check, histograms
from .comparison import by_blocks
from .design import BankPlan
from .fitting import ENOUGH_MOCKS, MOST_SHOWN, BankFit
from .measured import measured_with, target_columns
from .mocks import Stream
from .observed import Survey
from .result import RATE

_GRID = 36


def draws_by_name(fit: BankFit) -> dict[str, NDArray]:
    """The free parameters, the merger fraction and, given an observability time, the merger rate."""
    draws = dict(zip(fit.posterior.names, fit.posterior.draws.T, strict=True))
    draws["merger_fraction"] = fit.merger_fraction
    if fit.design.experiment.model.mergers.observability_gyr:
        draws[RATE] = _rate(fit, fit.comparison.parameters.named(fit.posterior.draws), fit.merger_fraction)
    return draws


def _observability(fit: BankFit, redshift: NDArray) -> NDArray:
    given = fit.design.experiment.model.mergers
    return (given.observability_gyr or np.nan) * (1 + redshift) ** given.observability_exponent


def _rate(fit: BankFit, theta: dict[str, Any], fraction: Any) -> Any:
    """Mergers per target per Gyr: the fraction over the time, averaged over the mergers' redshifts."""
    redshifts = np.quantile(fit.comparison.redshifts, np.linspace(0.005, 0.995, 100))[:, None]
    shares = fit.design.setup.population.merger_fraction(theta, redshifts) + 1e-300
    return fraction * np.sum(shares / _observability(fit, redshifts), axis=0) / shares.sum(axis=0)


def true_values(fit: BankFit) -> dict[str, float]:
    """A mock survey's parameters, and the share of mergers that they give these targets; else nothing."""
    survey = fit.design.survey
    if survey.theta is None:
        return {}
    weights = fit.comparison.weights(survey.theta)
    truth = {**survey.theta, "merger_fraction": float(weights @ fit.comparison.mocks.truth["merger"])}
    if fit.design.experiment.model.mergers.observability_gyr:
        truth[RATE] = float(_rate(fit, survey.theta, truth["merger_fraction"])[0])
    return truth


def _constraint(prior: Any, draws: NDArray) -> str:
    """Whether the data or the prior set a parameter."""
    ranks = prior.cdf(draws)
    if np.std(ranks) > 0.8 / np.sqrt(12):
        return "prior"
    low, high = np.quantile(ranks, [0.02, 0.98])
    near = 0.04 * (high - low)
    return "lower bound" if low < near else "upper bound" if high > 1 - near else "data"


def overview(
    survey: Survey, parameters: Parameters, posterior: Posterior, check: Check, sampler: str
) -> dict[str, Any]:
    """The part of a summary that does not depend on the simulator."""
    return {
        "mock": survey.theta is not None,
        "n_observed": int(survey.used.sum()),
        "targets": survey.outcomes(),
        "read": survey.read,
        "noise_mismatch": bool(np.mean(survey.targets["flag"][survey.used] & NOISE_MISMATCH != 0) > 0.5),
        "parameters": {
            name: {**interval(draws), "set_by": _constraint(prior, draws)}
            for (name, prior), draws in zip(
                parameters.priors.distributions.items(), posterior.draws.T, strict=True
            )
        },
        "fixed": parameters.fixed,
        "fit": check.summary(),
        "sampler": {
            "name": sampler,
            "method": "emcee on the likelihood of the kernel densities",
            **posterior.diagnostics,
        },
    }


def summarise(fit: BankFit) -> dict[str, Any]:
    experiment, survey, draws = fit.design.experiment, fit.design.survey, draws_by_name(fit)
    mergers, batches = fit.design.setup.population.mergers, fit.comparison.mocks.batches
    summary = {
        "merger_fraction": interval(fit.merger_fraction),
        **({RATE: interval(draws[RATE])} if RATE in draws else {}),
        "headline": fit.design.setup.population.headline,
        "definition": {
            "stages": list(mergers.stages),
            "mass_ratio": list(mergers.mass_ratio),
            "separation": list(mergers.separation),
            "separation_unit": "kpc" if mergers.physical else "arcsec",
            "labelled_by_library": bool(fit.design.setup.library and fit.design.setup.library.has_mergers),
        },
        "sky": "inserted" if survey.sky else "simulated",
        "systematic": systematic_error(fit.comparison),
        **overview(survey, fit.comparison.parameters, fit.posterior, fit.check, experiment.fit.sampler),
        "bank": {
            "size": sum(batch.size for batch in batches),
            "effective_size": fit.effective_mocks,
            "keys": [batch.key for batch in batches],
        },
    }
    if experiment.fit.compare_models:
        with progress("Comparing models"):
            summary["models"] = compare_laws(fit.comparison, fit.design, Stream.MODELS.rng(experiment.seed))
    if survey.truth is not None:
        summary["truth"] = {**true_values(fit), "mergers_drawn": int(survey.truth["merger"].sum())}
    return {**summary, "warnings": cautions(summary, summary["headline"])}


def cautions(summary: dict[str, Any], of_interest: Iterable[str]) -> list[str]:
    """What a reader must know before quoting the result."""
    fit, sampler, warnings = summary["fit"], summary["sampler"], []
    if summary["noise_mismatch"]:
        warnings.append(
            "The noise map is over 4 times off the sky's scatter. It only marks gaps here, but check its kind: "
            "weight is inverse variance, rms standard deviation and variance variance."
        )
    if not fit["adequate"]:
        warnings.append(
            f"The model does not fit these galaxies (p = {fit['p_value']:.2g}); "
            f"it fails on {', '.join(fit['at_fault'])}. "
            "The result may be biased by more than its error. Check the PSF first."
        )
    if "unreachable" in sampler:
        warnings.append(
            f"The simulator does not reach these galaxies: {sampler['unreachable']}. "
            "The fit has not converged, and its intervals mean nothing. Check the simulator, or widen the priors."
        )
    elif not sampler["converged"]:
        warnings.append("The sampler did not converge, so the intervals are unreliable.")
    if sampler.get("adjusted") is False:
        warnings.append("No adjustment of ABC was applied, so the intervals are wider than the data need.")
    if sampler.get("failed") or sampler.get("failed_mocks"):
        warnings.append(
            f"The simulator failed or gave NaN on {sampler['failed_mocks']:,} mocks, which were left out, "
            f"and {sampler['failed']:,} surveys with too few galaxies were rejected."
            + "".join(f" {count:,} gave {error}." for error, count in sampler["errors"].items())
        )
    if "bank" in summary and summary["bank"]["effective_size"] < 0.5 * ENOUGH_MOCKS * summary["n_observed"]:
        warnings.append(
            f"The bank is worth only {summary['bank']['effective_size']:.0f} mocks at the fit; raise fit.bank_size."
        )
    for name in of_interest:
        set_by = summary["parameters"].get(name, {}).get("set_by", "data")
        if set_by != "data":
            warnings.append(
                f"{name} is set by its prior."
                if set_by == "prior"
                else f"{name} reaches its prior's {set_by}: read it as a limit."
            )
    return warnings


def catalogue(design: BankPlan, merger_probabilities: NDArray | None) -> Table:
    """Every target as measured, with the merger probability of those used."""
    survey = design.survey
    table = Table(
        [
            Column(survey.ids, "id", description="The target's id"),
            Column(survey.redshifts, "redshift", unit="", description="Redshift; NaN if unknown"),
            *target_columns(survey.targets, survey.shapes),
        ],
        meta={"mock": survey.truth is not None, **measured_with(design.setup, survey.measurement)},
    )
    if merger_probabilities is not None:
        chances = np.full(len(survey.ids), np.nan)
        chances[survey.used] = merger_probabilities
        about = "Chance of being a merger under the fitted model"
        table.add_column(Column(chances, "merger_probability", unit="", description=about), 2)
        if survey.truth is not None:
            table["true_merger"] = Column(survey.truth["merger"], description="Whether this mock is a merger")
    return table


def statistics(fit: BankFit) -> Table:
    """Each statistic's histogram, observed and predicted by the posterior."""
    comparison, rng = fit.comparison, np.random.default_rng(0)
    weights = (
        comparison.weights(comparison.parameters.named(theta))
        for theta in rng.choice(fit.posterior.draws, 40)
    )
    return histograms(comparison.targets, comparison.mocks.targets, weights, rng)


def evolution(fit: BankFit) -> Table:
    """f(z) over the sample's redshifts."""
    survey, population = fit.design.survey, fit.design.setup.population
    low, high = np.quantile(survey.used_redshifts, [0.01, 0.99])
    redshifts = np.linspace(low, high, 60) if high > low else np.linspace(0, 2 * high + 0.1, 60)
    theta = fit.comparison.parameters.named(fit.posterior.draws)
    table = Table([{"redshift": z, **interval(population.merger_fraction(theta, z))} for z in redshifts])
    if survey.theta is not None:
        table["truth"] = population.merger_fraction(survey.theta, redshifts)
    if fit.design.experiment.model.mergers.observability_gyr:
        for name in ("median", "lo68", "hi68"):
            table[f"rate_{name}"] = Column(table[name] / _observability(fit, redshifts), unit="1 / Gyr")
    return table


def _axis_names(fit: BankFit) -> list[str]:
    given = fit.design.experiment.comparison
    if given.space == "statistics":
        return [f"{label(name)}, normal score" for name in given.statistics]
    return (
        ["Log-odds of a merger", "Leading nuisance axis"]
        if given.space == "learned"
        else ["Component 1", "Component 2"]
    )


def densities(fit: BankFit) -> Table:
    """Observed and fitted kernel densities on the first axis and the longest of the others, by slice."""
    comparison, space = fit.comparison, fit.comparison.space
    few = np.s_[:: 1 + len(comparison.mocks.records) // MOST_SHOWN]
    mocks = comparison.mocks.records[few]
    mock, real = (by_blocks(space.reduce, targets) for targets in (mocks["target"], comparison.targets))
    names = _axis_names(fit)[:2]
    if mock.shape[1] == 1:
        mock, real = (
            np.c_[mock, mocks["target"]["magnitude"]],
            np.c_[real, comparison.targets["magnitude"]],
        )
        names = [names[0], "Magnitude"]
    shown = [
        0,
        1 + int(np.argmax(mock[:, 1:].std(axis=0)))
        if fit.design.experiment.comparison.space == "learned"
        else 1,
    ]
    mock, real = mock[:, shown], real[:, shown]
    centre, scale = mock.mean(axis=0), mock.std(axis=0) + 1e-9
    mock, real = (mock - centre) / scale, (real - centre) / scale
    grid = [
        np.linspace(low - 0.8, high + 0.8, _GRID) for low, high in np.quantile(mock, [0.002, 0.998], axis=0).T
    ]
    kde = KernelDensity.on_grid(grid, 0.8 * (len(real) / space.shape[0]) ** (-1 / 6))  # near Scott's rule
    x, y = (centre + scale * kde.nodes).T
    weights, tables = comparison.weights(fit.median)[few], []
    for index in range(space.shape[0]):
        ours, theirs = (
            space.slices(comparison.redshifts) == index,
            space.slices(mocks["truth"]["redshift"]) == index,
        )
        span = f"z = {comparison.redshifts[ours].min():.3g} to {comparison.redshifts[ours].max():.3g}"
        name = span if fit.design.survey.has_redshifts else "All targets"
        tables.append(
            Table(
                {
                    "slice": [name] * len(x),
                    "x": x,
                    "y": y,
                    "observed": kde(real[ours]),
                    "fitted": kde(mock[theirs], weights[theirs]),
                }
            )
        )
    table = vstack(tables)
    table["x"].description, table["y"].description = names
    return table
