"""A fit in words and pictures."""

from collections.abc import Iterable, Iterator

import numpy as np
from astropy.table import Table

from ..report.page import Page, Section
from ..report.style import evenly, sheet
from .fitted import BankFit, Fit
from .result import FitResult
from .summary import sampler_method

_SHOWN = 8  # stamps in a row
_ALIKE = 50  # mocks nearest in magnitude, among which a target's match is drawn


def _estimates(fit: Fit, names: Iterable[str]) -> list[list[str]]:
    header = ["", "Median", "68% interval", "95% interval", *["Truth"] * bool(fit.truth)]
    truths = {name: [f"{value:.3f}"] for name, value in fit.truth.items()}
    return [header, *([name, *fit.estimates[name].cells(), *truths.get(name, [])] for name in names)]


def _definition(fit: BankFit) -> str:
    mergers, library = fit.plan.model.population.mergers, fit.plan.model.simulator.library
    if library and library.has_mergers:
        return "A merger is a system like those that the library's table marks as one."
    (low, high) = mergers.mass_ratio
    (near, far) = mergers.separation
    unit = "kpc" if mergers.physical else "arcsec"
    stages = {
        "pair": f"a pair {near:g} to {far:g} {unit} apart",
        "tidal": f"a pair with tails under {far:g} {unit} apart",
        "post": "a remnant with tails or shells",
    }
    described = ", or ".join(stages[stage] for stage in mergers.stages)
    return f"A merger has mass ratio {low:g} to {high:g}, and is {described}."


def _notes(fit: Fit) -> Iterator[str]:
    """What was fitted, and whether the model fits."""
    galaxies = fit.plan.galaxies
    left_out = f" (left out: {galaxies.left_out()})" * bool(galaxies.left_out())
    kind = "MOCK galaxies with known truth" if fit.truth else "galaxies"
    yield f"{len(fit.plan.targets):,} {kind} were fitted{left_out}."
    yield from galaxies.notes
    yield f"Sampled by {sampler_method(fit)}."
    if galaxies.sky:
        yield "Mocks were inserted into the observed images."
    if fit.check.adequate:
        yield f"The model fits: p = {fit.check.p_value:.2g}."
    if isinstance(fit, BankFit):
        yield _definition(fit)
        if (error := fit.systematic.error) is not None:
            yield f"Variants of the model move merger_fraction by {error:.3f} (rms), a systematic error."
        if odds := ", ".join(f"{name} {law.probability:.2f}" for name, law in fit.laws.items()):
            yield f"Probabilities of the laws for f(z): {odds}."


def page(fit: Fit, result: FitResult, name: str) -> Page:
    sampler, title = fit.posterior.diagnostics, "Fit"
    text = f"The posterior has {sampler['effective_draws']:,.0f} effective draws, and rests on "
    if isinstance(fit, BankFit) and not fit.plan.experiment.fit.direct:
        size = sum(batch.size for batch in fit.likelihood.mocks.batches)
        text += f"a bank of {size:,} mocks, worth {fit.effective_mocks:,.0f} at the fit."
    else:
        text += f"{sampler['simulations']:,} surveys rendered afresh."
    sections = [
        Section(
            "Posterior",
            "The fitted quantities, and any nuisance parameters that bear most on them (posterior.nc). "
            "Contours hold 68% and 95%." + " Orange lines mark the truth." * bool(fit.truth),
            [result.plot_posterior()],
        ),
        Section(
            "Each statistic, observed against predicted",
            f"Over all of them together p = {result.p_value:.2g}, the share of surveys drawn from the fit that "
            "differ from it more than this one; 0.001 is the least it can show. "
            "End bins include the values beyond them (statistics.ecsv).",
            [result.plot_statistics()],
        ),
    ]
    if isinstance(fit, BankFit):
        meaning = "merger_fraction is the expected share of mergers among targets selected as these were"
        title, text = "Merger fraction", f"{meaning}, and {fit.plan.model.population.law.formula}. {text}"
        sections = list(_merger_sections(fit, result, *sections))
    sections.insert(0, Section("Result", text, rows=_estimates(fit, result.headline), printed=True))
    return Page(
        f"{title}: {name}{' (mock survey)' * bool(fit.truth)}", sections, list(_notes(fit)), result.warnings
    )


def _merger_sections(
    fit: BankFit, result: FitResult, corner: Section, statistics: Section
) -> Iterator[Section]:
    yield Section(
        "Evolution", "The merger fraction against redshift (evolution.ecsv).", [result.plot_evolution()]
    )
    yield corner
    if variants := fit.systematic.variants:
        rows = [[name, f"{shift:+.3f}", f"{change:+.1f}"] for name, (shift, change) in variants.items()]
        yield Section(
            "Systematic error",
            "Refitting with one ingredient changed at a time moves the merger fraction by "
            f"{fit.systematic.error:.3f} (root mean square), which the intervals above leave out. "
            "The data disfavour a variant whose log likelihood falls by more than a few, but it still "
            "shows how much rests on that ingredient.",
            rows=[["Variant", "Change in merger fraction", "Change in log likelihood"], *rows],
        )
    if rows := [
        [name, f"{p:.3f}", f"{value:.2f} ± {error:.2f}"] for name, (p, value, error) in fit.laws.items()
    ]:
        yield Section(
            "Which law?",
            "Posterior probabilities, if the laws were equally likely beforehand. They depend on the priors' widths.",
            rows=[["Law", "Probability", "Log evidence"], *rows],
        )
    yield Section(
        "Observed and fitted densities",
        "Two axes of the space that the fit compares in, smoothed alike. "
        "Contours hold 40%, 80% and 95% (densities.ecsv).",
        [result.plot_densities()],
    )
    yield statistics
    if fit.plan.galaxies.stamps:
        yield _stamps(fit, result.catalog)
    header, *rows = _estimates(fit, (name for name in fit.posterior.names if name not in result.headline))
    declared = fit.plan.model.population.parameters
    rows = [[*row, fit.set_by(row[0]), declared[row[0]].description] for row in rows]
    text = "These describe the galaxies that are not mergers. The fit averages over them."
    yield Section("Nuisance parameters", text, rows=[[*header, "Set by", "Meaning"], *rows])


def _stamps(fit: BankFit, catalogue: Table) -> Section:
    """Observed targets over mocks of the same magnitudes, and then the likeliest mergers."""
    galaxies, mocks, rng = fit.plan.galaxies, fit.likelihood.mocks, np.random.default_rng(0)
    used, magnitudes = np.flatnonzero(galaxies.used), galaxies.targets["magnitude"]
    weights, images, captions = fit.likelihood.weights(fit.median) + 1e-300, [], []
    for rows in evenly(used[np.argsort(magnitudes[used])], 2 * _SHOWN).reshape(2, _SHOWN):
        images += [galaxies.pixels[row].image for row in rows]
        captions += [f"{galaxies.ids[row]}: {magnitudes[row]:.1f} mag" for row in rows]
        for row in rows:
            alike = np.argsort(np.abs(mocks.targets["magnitude"] - magnitudes[row]))[:_ALIKE]
            match = int(rng.choice(alike, p=weights[alike] / weights[alike].sum()))
            images.append(mocks.image(match))
            captions.append("fitted merger" if mocks.truth["merger"][match] else "fitted mock")
    likeliest = used[np.argsort(-catalogue["merger_probability"][used])[:_SHOWN]]
    chances = [f"{galaxies.ids[row]}: p = {catalogue['merger_probability'][row]:.2f}" for row in likeliest]
    return Section(
        "Galaxies beside mocks",
        "Targets from bright to faint, each above a mock of its magnitude drawn from the fit. "
        "The last row shows the targets likeliest to be mergers (catalog.ecsv).",
        [sheet(images, captions), sheet([galaxies.pixels[row].image for row in likeliest], chances)],
    )
