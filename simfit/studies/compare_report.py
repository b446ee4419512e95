"""A comparison of two samples as a folder of results, in words and pictures."""

from pathlib import Path
from typing import Any

from pydantic import Field

from ..config.settings import File
from ..io.results import Outcome, Results
from ..report.page import Page, Section
from .compare import CompareOptions, SampleComparison, compare
from .values import number, plain

_LEVEL = 0.05
_LITTLE_MATCHED = 0.5  # share of the smaller sample


class CompareFiles(CompareOptions, frozen=True):
    first: File = Field(description="Statistics, a row per galaxy")
    second: File = Field(description="Those of the other sample")


def run(given: CompareFiles, output: Path | None, overwrite: bool) -> Outcome:
    name = f"{given.first.stem}-{given.second.stem}"
    results = Results.claim(output, name, "compare", given, overwrite, ("statistics.ecsv",))
    found = compare(**dict(given))
    summary = plain(
        {
            "p_value": found.p_value,
            "divergences": found.divergences,
            "divergence_p_values": found.divergence_p_values,
            "divergences_by_chance": found.divergences_by_chance,
            "samples": [
                {"name": name, **size} for name, size in zip(found.samples.names, found.sizes, strict=True)
            ],
            "statistics": found.statistics,
            "matched_in": found.matched_in,
            "warnings": _warnings(found),
        }
    )
    return Outcome(
        results.folder, results.write(summary, {"statistics.ecsv": found.statistics}, _page(found, summary))
    )


def _warnings(found: SampleComparison) -> list[str]:
    warnings = [
        f"{row['name']} is missing for {row['missing_first']:.0%} and {row['missing_second']:.0%} of the galaxies, "
        "which counts as a difference."
        for row in found.statistics
        if abs(row["missing_first"] - row["missing_second"]) > 0.02
    ]
    if min(size["used"] for size in found.sizes) < _LITTLE_MATCHED * min(
        size["rows"] for size in found.sizes
    ):
        warnings.append("Most galaxies were left out, so the result holds only where the samples overlap.")
    return warnings


def column_rows(columns: list[dict[str, Any]]) -> list[list[str]]:
    """A table of statistics or of what was matched, with a header row."""
    tested = "p_value" in columns[0]
    rows = [["Columns", "First median", "Second median", "Largest gap", *["p-value"] * tested]]
    for one in columns:
        medians = [number(one[f"median_{key}"], ".3g") for key in ("first", "second")]
        names = " = ".join(dict.fromkeys([one["first"], one["second"]]))
        rows.append([names, *medians, f"{one['gap']:.2f}", *[number(one.get("p_value"), ".2g")] * tested])
    return rows


def divergence_rows(summary: dict[str, Any]) -> list[list[str]]:
    keys = "divergences", "divergences_by_chance", "divergence_p_values"
    rows = [[name, *(f"{summary[key][name]:.3g}" for key in keys)] for name in summary["divergences"]]
    return [["Divergence", "Value", "By chance", "p-value"], *rows]


def notes(summary: dict[str, Any]) -> list[str]:
    lines = [
        f"The {place} sample, {one['name']}, has {one['rows']:,} galaxies"
        + (f", of which {one['used']:,} were used" if one["used"] < one["rows"] else "")
        + (f"; weighted, they are worth {one['effective']:,}." if summary["matched_in"] else ".")
        for place, one in zip(("first", "second"), summary["samples"], strict=True)
    ]
    if matched := [one["name"] for one in summary["matched_in"]]:
        lines.append(f"They were matched in {' and '.join(matched)}.")
    if summary["p_value"] > _LEVEL:
        return [*lines, f"No difference between the samples was found (p = {summary['p_value']:.2g})."]
    ranked = sorted(summary["statistics"], key=lambda one: -one["gap"])
    names = ", ".join(one["name"] for one in ranked if one["p_value"] <= _LEVEL)
    where = f"in {names}" if names else "in how the statistics go together"
    return [*lines, f"The samples differ (p = {summary['p_value']:.2g}), {where}."]


def _page(found: SampleComparison, summary: dict[str, Any]) -> Page:
    sections = [
        Section(
            "Where they differ",
            "The gap is the largest difference between the two cumulative distributions, from 0 to 1. Each p-value "
            "allows for the number of statistics tested. End bins include the values beyond them (statistics.ecsv).",
            [found.plot_statistics()],
            column_rows(summary["statistics"]),
        ),
        Section(
            "All statistics together",
            "Kernel densities are compared on the leading principal components. Samples of this size never agree "
            "exactly, so each divergence stands beside its median for shuffled samples."
            + " Contours hold 40%, 80% and 95%, and arrows show how each statistic grows."
            * (len(found.statistics) > 1),
            [found.plot_densities()] if len(found.statistics) > 1 else [],
            divergence_rows(summary),
        ),
    ]
    if summary["matched_in"]:
        text = (
            "Dotted lines are the samples as given, and solid ones as they were weighted for the comparison."
        )
        sections.append(
            Section("Matching", text, [found.plot_matching()], column_rows(summary["matched_in"]))
        )
    return Page(" against ".join(found.samples.names), sections, notes(summary), summary["warnings"])
