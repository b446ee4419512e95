"""A fit in words and pictures."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..report.page import Page, Section
from ..report.style import sheet
from .fitting import BankFit
from .result import FitResult, headline

_SHOWN = 8  # stamps in a row


def estimates(summary: dict[str, Any], names: tuple[str, ...] | None = None) -> list[list[str]]:
    """A table of the named quantities that were fitted, with a header row; by default the main ones."""
    if names is None:
        names = tuple(headline(summary))
    fitted = {**summary, **summary["parameters"]}
    rows = [["", "Median", "68% interval", "95% interval", *(["Truth"] if summary["mock"] else [])]]
    for name in (name for name in names if name in fitted):
        ranges = [
            f"{fitted[name][f'lo{level}']:.3f} to {fitted[name][f'hi{level}']:.3f}" for level in (68, 95)
        ]
        rows.append(
            [
                name,
                f"{fitted[name]['median']:.3f}",
                *ranges,
                *([f"{summary['truth'][name]:.3f}"] if summary["mock"] else []),
            ]
        )
    return rows


def _definition(given: dict[str, Any]) -> str:
    if given["labelled_by_library"]:
        return "A merger is a system like those that the library's table marks as one."
    (low, high), (near, far), unit = given["mass_ratio"], given["separation"], given["separation_unit"]
    stages = {
        "pair": f"a pair {near:g} to {far:g} {unit} apart",
        "tidal": f"a pair with tails under {far:g} {unit} apart",
        "post": "a remnant with tails or shells",
    }
    described = ", or ".join(stages[stage] for stage in given["stages"])
    return f"A merger has mass ratio {low:g} to {high:g}, and is {described}."


def notes(summary: dict[str, Any]) -> list[str]:
    """What was fitted, and whether the model fits."""
    left_out = ", ".join(f"{n:,} {outcome}" for outcome, n in summary["targets"].items() if outcome != "used")
    lines = [
        f"{summary['n_observed']:,} {'MOCK galaxies with known truth' if summary['mock'] else 'galaxies'} were fitted"
        + (f" (left out: {left_out})." if left_out else "."),
    ]
    lines += [*summary["read"], f"Sampled by {summary['sampler']['method']}."]
    if "definition" in summary:
        lines.append(_definition(summary["definition"]))
    if summary.get("sky") == "inserted":
        lines.append("Mocks were inserted into the observed images.")
    if summary["fit"]["adequate"]:
        lines.append(f"The model fits: p = {summary['fit']['p_value']:.2g}.")
    if (error := summary.get("systematic", {}).get("error")) is not None:
        lines.append(f"Variants of the model move merger_fraction by {error:.3f} (rms), a systematic error.")
    if "models" in summary:
        odds = ", ".join(f"{name} {model['probability']:.2f}" for name, model in summary["models"].items())
        lines.append(f"Probabilities of the laws for f(z): {odds}.")
    return lines


def _corner(result: FitResult, text: str) -> Section:
    text += " Contours hold 68% and 95%." + " Orange lines mark the truth." * result.summary["mock"]
    return Section("Posterior", text, [result.plot_posterior()])


def _statistics(result: FitResult) -> Section:
    return Section(
        "Each statistic, observed against predicted",
        f"Over all of them together p = {result.p_value:.2g}, the share of surveys drawn from the fit that "
        "differ from it more than this one; 0.001 is the least it can show. "
        "End bins include the values beyond them (statistics.ecsv).",
        [result.plot_statistics()],
    )


def _alternatives(summary: dict[str, Any]) -> Iterator[Section]:
    if variants := summary["systematic"]["variants"]:
        yield Section(
            "Systematic error",
            "Refitting with one ingredient changed at a time moves the merger fraction by "
            f"{summary['systematic']['error']:.3f} (root mean square), which the intervals above leave out. "
            "The data disfavour a variant whose log likelihood falls by more than a few, but it still "
            "shows how much rests on that ingredient.",
            rows=[["Variant", "Change in merger fraction", "Change in log likelihood"]]
            + [
                [name, f"{one['shift']:+.3f}", f"{one['log_likelihood_change']:+.1f}"]
                for name, one in variants.items()
            ],
        )
    if "models" in summary:
        yield Section(
            "Which law?",
            "Posterior probabilities, if the laws were equally likely beforehand. They depend on the priors' widths.",
            rows=[["Law", "Probability", "Log evidence"]]
            + [
                [
                    name,
                    f"{one['probability']:.3f}",
                    f"{one['log_evidence']:.2f} \N{PLUS-MINUS SIGN} {one['error']:.2f}",
                ]
                for name, one in summary["models"].items()
            ],
        )


def custom_page(result: FitResult, name: str) -> Page:
    """The report on a user's own simulator."""
    summary = result.summary
    text = f"The experiment's simulator rendered {summary['sampler']['simulations']:,} surveys."
    sections = [
        Section("Result", text, rows=estimates(summary)),
        _corner(result, "The draws are in posterior.nc."),
        _statistics(result),
    ]
    return Page(
        f"Fit: {name}{' (mock survey)' * summary['mock']}", sections, notes(summary), summary["warnings"]
    )


def page(fit: BankFit, result: FitResult, name: str) -> Page:
    summary, population = result.summary, fit.design.setup.population
    nuisance = tuple(key for key in summary["parameters"] if key not in result.headline)
    about = [["Set by", "Meaning"]] + [
        [summary["parameters"][key]["set_by"], population.parameters[key].description] for key in nuisance
    ]
    sampler, bank = summary["sampler"], summary["bank"]
    sections = [
        Section(
            "Result",
            "merger_fraction is the expected share of mergers among targets selected as these were, "
            f"and {population.law.formula}. "
            f"The posterior has {sampler['effective_draws']:,.0f} effective draws, and rests "
            + (
                "on surveys rendered afresh."
                if fit.design.experiment.fit.direct
                else f"on a bank of {bank['size']:,} mocks, worth {bank['effective_size']:,.0f} at the fit."
            ),
            rows=estimates(summary),
        ),
        Section(
            "Evolution",
            "The merger fraction against redshift (evolution.ecsv).",
            [result.plot_evolution()],
        ),
        _corner(
            result,
            "With the nuisance parameters that bear most on the merger fraction (posterior.nc).",
        ),
        *_alternatives(summary),
        Section(
            "Observed and fitted densities",
            "Two axes of the space that the fit compares in, smoothed alike. "
            "Contours hold 40%, 80% and 95% (densities.ecsv).",
            [result.plot_densities()],
        ),
        _statistics(result),
        *([_stamps(fit, fit.design.survey.image, result.catalog)] if fit.design.survey.image else []),
        Section(
            "Nuisance parameters",
            "These describe the galaxies that are not mergers. The fit averages over them.",
            rows=[row + extra for row, extra in zip(estimates(summary, nuisance), about, strict=True)],
        ),
    ]
    return Page(
        f"Merger fraction: {name}{' (mock survey)' if summary['mock'] else ''}",
        sections,
        notes(summary),
        summary["warnings"],
    )


def _stamps(fit: BankFit, image: Callable[[int], NDArray], catalogue: Table) -> Section:
    """Observed targets over mocks of the same magnitudes, and then the likeliest mergers."""
    survey, mocks, rng = fit.design.survey, fit.comparison.mocks, np.random.default_rng(0)
    used = np.flatnonzero(survey.used)
    by_magnitude = used[np.argsort(survey.targets["magnitude"][used])]
    chosen = by_magnitude[((np.arange(2 * _SHOWN) + 0.5) / (2 * _SHOWN) * len(used)).astype(int)]
    weights, images, captions = fit.comparison.weights(fit.median), [], []
    for rows in chosen.reshape(2, _SHOWN):
        images += [image(row) for row in rows]
        captions += [f"{survey.ids[row]}: {survey.targets['magnitude'][row]:.1f} mag" for row in rows]
        for row in rows:
            alike = np.argsort(np.abs(mocks.targets["magnitude"] - survey.targets["magnitude"][row]))[:50]
            match = rng.choice(alike, p=(weights[alike] + 1e-300) / (weights[alike] + 1e-300).sum())
            images.append(mocks.image(match))
            captions.append("fitted merger" if mocks.truth["merger"][match] else "fitted mock")
    likeliest = used[np.argsort(-catalogue["merger_probability"][used])[:_SHOWN]]
    mergers = sheet(
        [image(row) for row in likeliest],
        [f"{survey.ids[row]}: p = {catalogue['merger_probability'][row]:.2f}" for row in likeliest],
    )
    return Section(
        "Galaxies beside mocks",
        "Targets from bright to faint, each above a mock of its magnitude drawn from the fit. "
        "The last row shows the targets likeliest to be mergers (catalog.ecsv).",
        [sheet(images, captions), mergers],
    )
