"""A comparison of two samples as a folder of results, in words and pictures."""

from pathlib import Path

from astropy.table import Table
from pydantic import Field

from ..config.settings import File
from ..inference.posterior import LEVEL
from ..io.results import Outcome, Results
from ..report.page import Page, Section
from ..report.text import number
from .compare import CompareOptions, SampleComparison, compare

_LITTLE_MATCHED = 0.5  # share of the smaller sample


class CompareFiles(CompareOptions, frozen=True):
    first: File = Field(description="Statistics, a row per galaxy")
    second: File = Field(description="Those of the other sample")


def run(given: CompareFiles, output: Path | None, overwrite: bool) -> Outcome:
    name = f"{given.first.stem}-{given.second.stem}"
    results = Results.claim(output, name, "compare", given, overwrite, ("statistics.ecsv",))
    found = compare(**dict(given))
    summary = {key: value for key, value in vars(found).items() if key not in ("sizes", "samples")}
    summary["samples"] = [
        {"name": name, **size._asdict()} for name, size in zip(found.samples.names, found.sizes, strict=True)
    ]
    return results.write(summary, {"statistics.ecsv": found.statistics}, _page(found))


def _warnings(found: SampleComparison) -> list[str]:
    warnings = [
        f"{row['name']} is missing for {row['missing_first']:.0%} and {row['missing_second']:.0%} of the galaxies, "
        "which counts as a difference."
        for row in found.statistics
        if abs(row["missing_first"] - row["missing_second"]) > 0.02
    ]
    if min(size.used for size in found.sizes) < _LITTLE_MATCHED * min(size.rows for size in found.sizes):
        warnings.append("Most galaxies were left out, so the result holds only where the samples overlap.")
    return warnings


def _column_rows(columns: Table) -> list[list[str]]:
    """A table of statistics or of what was matched, with a header row."""
    tested = "p_value" in columns.colnames
    rows = [["Columns", "First median", "Second median", "Largest gap", *["p-value"] * tested]]
    for one in columns:
        medians = [number(one[f"median_{key}"], ".3g") for key in ("first", "second")]
        names = " = ".join(dict.fromkeys([one["first"], one["second"]]))
        rows.append([names, *medians, f"{one['gap']:.2f}", *[number(one.get("p_value"), ".2g")] * tested])
    return rows


def _divergence_rows(found: SampleComparison) -> list[list[str]]:
    parts = found.divergences, found.divergences_by_chance, found.divergence_p_values
    rows = [[name, *(f"{part[name]:.3g}" for part in parts)] for name in found.divergences]
    return [["Divergence", "Value", "By chance", "p-value"], *rows]


def _notes(found: SampleComparison) -> list[str]:
    matched = [one["name"] for one in found.matched_in]
    lines = [
        f"The {place} sample, {name}, has {size.rows:,} galaxies"
        + (f", of which {size.used:,} were used" if size.used < size.rows else "")
        + (f"; weighted, they are worth {size.effective:,}." if matched else ".")
        for place, name, size in zip(("first", "second"), found.samples.names, found.sizes, strict=True)
    ]
    lines += [f"They were matched in {' and '.join(matched)}."] * bool(matched)
    if found.p_value > LEVEL:
        return [*lines, f"No difference between the samples was found (p = {found.p_value:.2g})."]
    ranked = sorted(found.statistics, key=lambda one: -one["gap"])
    names = ", ".join(one["name"] for one in ranked if one["p_value"] <= LEVEL)
    where = f"in {names}" if names else "in how the statistics go together"
    return [*lines, f"The samples differ (p = {found.p_value:.2g}), {where}."]


def _page(found: SampleComparison) -> Page:
    sections = [
        Section(
            "Where they differ",
            "The gap is the largest difference between the two cumulative distributions, from 0 to 1. Each p-value "
            "allows for the number of statistics tested. End bins include the values beyond them (statistics.ecsv).",
            [found.plot_statistics()],
            _column_rows(found.statistics),
            printed=True,
        ),
        Section(
            "All statistics together",
            "Kernel densities are compared on the leading principal components. Samples of this size never agree "
            "exactly, so each divergence stands beside its median for shuffled samples."
            + " Contours hold 40%, 80% and 95%, and arrows show how each statistic grows."
            * (len(found.statistics) > 1),
            [found.plot_densities()] if len(found.statistics) > 1 else [],
            _divergence_rows(found),
            printed=True,
        ),
    ]
    if len(found.matched_in):
        text = (
            "Dotted lines are the samples as given, and solid ones as they were weighted for the comparison."
        )
        sections.append(Section("Matching", text, [found.plot_matching()], _column_rows(found.matched_in)))
    return Page(" against ".join(found.samples.names), sections, _notes(found), _warnings(found))
