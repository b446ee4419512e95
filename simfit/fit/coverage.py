"""A calibration's results, as a summary, tables and a report."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from astropy.table import Table, vstack
from numpy.typing import NDArray

from ..inference.calibration import LEVELS, PLACING, assess
from ..report import calibration_figures
from ..report.page import Page, Section
from .checks import LEVEL

FILES = ("fits.ecsv", "surveys.ecsv")
_FAR = 3.0  # binomial errors from which a coverage is remarked on


def summarise(
    fits: NDArray, samplers: Sequence[str], names: Sequence[str], law: Sequence[str], about: dict[str, Any]
) -> tuple[dict[str, Any], dict[str, Table]]:
    """``fits`` has a record per survey, whose placings have shape (samplers, names, 4)."""
    count, parts, found = len(fits), [], {}
    for i, sampler in enumerate(samplers):
        placings = dict(zip(names, fits["placings"][:, i].transpose(1, 0, 2), strict=True))
        found[sampler] = {
            "unadjusted_fits": int(np.sum(~fits["adjusted"][:, i])),
            "parameters": {name: assess(rows) for name, rows in placings.items()},
        }
        for name, rows in placings.items():
            keys = {"survey": np.arange(count), "sampler": [sampler] * count, "parameter": [name] * count}
            parts.append(Table({**keys, **dict(zip(PLACING, rows.T, strict=True))}))
    summary = {
        "mock": True,
        "surveys": count,
        **about,
        "headline": [name for name in ("merger_fraction", *law) if name in names],
        "samplers": found,
        "rejected_share": float(np.mean(fits["p_value"] < LEVEL)),
        "effective_mocks": float(np.median(fits["effective_mocks"])),
    }
    surveys = Table(
        {"survey": np.arange(count), **{name: fits[name] for name in ("p_value", "effective_mocks")}}
    )
    return {**summary, "warnings": _warnings(summary)}, dict(
        zip(FILES, (vstack(parts), surveys), strict=True)
    )


def _warnings(summary: dict[str, Any]) -> list[str]:
    warnings = []
    for sampler, found in summary["samplers"].items():
        for name in summary["headline"]:
            for level in LEVELS:
                share, error = (found["parameters"][name][f"coverage{level}{end}"] for end in ("", "_error"))
                if abs(share - level / 100) > _FAR * error:
                    warnings.append(
                        f"{sampler}'s {level}% intervals for {name} are too "
                        f"{'narrow' if 100 * share < level else 'wide'}: they hold the truth {share:.0%} of the time."
                    )
    return warnings


def rows(summary: dict[str, Any], names: Sequence[str]) -> list[list[str]]:
    """A table of the named quantities, with a header row."""
    table = [["", "Sampler", "68% covers", "95% covers", "Bias", "Typical error", "Ranks' p"]]
    for name in names:
        for sampler, found in summary["samplers"].items():
            one = found["parameters"][name]
            table.append(
                [
                    name,
                    sampler,
                    *(f"{one[f'coverage{level}']:.1%}" for level in LEVELS),
                    f"{one['bias']:+.4f} \N{PLUS-MINUS SIGN} {one['bias_error']:.4f}",
                    f"{one['typical_sigma']:.4f}",
                    f"{one['rank_p_value']:.2g}",
                ]
            )
    return table


def notes(summary: dict[str, Any]) -> list[str]:
    errors = next(iter(summary["samplers"].values()))["parameters"]["merger_fraction"]
    lines = [
        f"{summary['surveys']:,} MOCK surveys of {summary['n_observed']:,} galaxies were drawn from the "
        f"prior, and fitted on {summary['banks']} other sets of mocks, each worth about "
        f"{summary['effective_mocks']:,.0f} at a fit.",
        f"Chance alone moves the coverages by {errors['coverage68_error']:.1%} and {errors['coverage95_error']:.1%}.",
        f"The test of the model rejected {summary['rejected_share']:.1%} of these surveys; it should reject "
        f"{LEVEL:.0%}.",
    ]
    for sampler, found in summary["samplers"].items():
        if found["unadjusted_fits"]:
            lines.append(
                f"{found['unadjusted_fits']} of {sampler}'s fits went without the regression adjustment, so "
                "they are wide."
            )
    return lines


def page(name: str, summary: dict[str, Any], tables: dict[str, Table]) -> Page:
    fits, headline = tables["fits.ecsv"], summary["headline"]
    others = [key for key in dict.fromkeys(fits["parameter"].tolist()) if key not in headline]
    sections = [
        Section(
            "Coverage and bias",
            "How often each central interval holds the truth, and the mean of the median less the truth (fits.ecsv).",
            [
                calibration_figures.coverage_plot(fits, headline),
                calibration_figures.recovery_plot(fits, headline),
            ],
            rows(summary, headline),
        ),
        Section(
            "Ranks",
            "The share of each posterior that lies below the truth. Flat is right; a U means that the "
            "intervals are too narrow, a hump too wide, and a slope biased. The band holds 95% of chance's scatter.",
            [calibration_figures.rank_plot(fits, headline)],
        ),
        Section(
            "The test of the model",
            "Every survey here comes from the model, so its p-values should be spread evenly (surveys.ecsv).",
            [calibration_figures.p_value_plot(tables["surveys.ecsv"]["p_value"])],
        ),
    ]
    if others:
        text = (
            "The parameters of ordinary galaxies and neighbours are drawn once for each of the "
            f"{summary['banks']} banks, so with fewer banks than surveys their ranks scatter by more than the band."
        )
        sections.append(
            Section(
                "Nuisance parameters",
                text,
                [calibration_figures.rank_plot(fits, others)],
                rows(summary, others),
            )
        )
    return Page(f"Calibration: {name} (mock surveys)", sections, notes(summary), summary["warnings"])
