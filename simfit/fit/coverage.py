"""A calibration's results, as a summary, tables and a report."""

from collections.abc import Iterator, Sequence

import numpy as np
from astropy.table import Table
from numpy.typing import NDArray

from ..inference.calibration import LEVELS, PLACING, assess
from ..inference.posterior import LEVEL
from ..io.results import Json, rows_table
from ..report import calibration_figures as figures
from ..report.page import Page, Section
from .plan import FitPlan

FILES = ("fits.ecsv", "surveys.ecsv")
_FAR = 3.0  # binomial errors from which a coverage is remarked on


class CoverageStudy:
    """``fits`` has a record per survey, whose placings have shape (samplers, names, 4)."""

    def __init__(self, plan: FitPlan, fits: NDArray, samplers: Sequence[str], banks: int) -> None:
        self._names = *plan.parameters.priors.names, "merger_fraction"
        self._headline = [
            name for name in ("merger_fraction", *plan.model.population.headline) if name in self._names
        ]
        self._count, self._size, self._banks = len(fits), len(plan.targets), banks
        self._rejected, self._worth = np.mean(fits["p_value"] < LEVEL), np.median(fits["effective_mocks"])
        self._unadjusted = dict(zip(samplers, np.sum(~fits["adjusted"], axis=0), strict=True))
        placings = {
            (sampler, name): fits["placings"][:, i, j]
            for i, sampler in enumerate(samplers)
            for j, name in enumerate(self._names)
        }
        self._found = {key: assess(rows) for key, rows in placings.items()}
        rows = ((survey, *key, *row) for key, its in placings.items() for survey, row in enumerate(its))
        surveys = Table(fits[["p_value", "effective_mocks"]])
        surveys.add_column(np.arange(len(fits)), 0, "survey")
        self.tables = {
            FILES[0]: rows_table(rows, ("survey", "sampler", "parameter", *PLACING)),
            FILES[1]: surveys,
        }

    def summary(self) -> Json:
        return {
            "mock": True,
            "surveys": self._count,
            "n_observed": self._size,
            "banks": self._banks,
            "headline": self._headline,
            "samplers": {
                one: {
                    "unadjusted_fits": n,
                    "parameters": {name: self._found[one, name] for name in self._names},
                }
                for one, n in self._unadjusted.items()
            },
            "rejected_share": self._rejected,
            "effective_mocks": self._worth,
        }

    def _warnings(self) -> Iterator[str]:
        for (sampler, name), found in self._found.items():
            for level, (share, error) in zip(LEVELS, map(found.at, LEVELS), strict=True):
                if name in self._headline and abs(share - level / 100) > _FAR * error:
                    yield (
                        f"{sampler}'s {level}% intervals for {name} are too "
                        f"{'narrow' if 100 * share < level else 'wide'}: they hold the truth {share:.0%} of the time."
                    )

    def _rows(self, names: Sequence[str]) -> list[list[str]]:
        table = [["", "Sampler", "68% covers", "95% covers", "Bias", "Typical error", "Ranks' p"]]
        for name, sampler in ((name, sampler) for name in names for sampler in self._unadjusted):
            one = self._found[sampler, name]
            cells = (
                f"{one.coverage68:.1%}",
                f"{one.coverage95:.1%}",
                f"{one.bias:+.4f} ± {one.bias_error:.4f}",
            )
            table.append([name, sampler, *cells, f"{one.typical_sigma:.4f}", f"{one.rank_p_value:.2g}"])
        return table

    def _notes(self) -> Iterator[str]:
        one = next(iter(self._found.values()))
        yield (
            f"{self._count:,} MOCK surveys of {self._size:,} galaxies were drawn from the prior, and fitted on "
            f"{self._banks} other sets of mocks, each worth about {self._worth:,.0f} at a fit."
        )
        yield f"Chance alone moves the coverages by {one.coverage68_error:.1%} and {one.coverage95_error:.1%}."
        yield f"The test of the model rejected {self._rejected:.1%} of these surveys; it should reject {LEVEL:.0%}."
        for sampler, count in self._unadjusted.items():
            if count:
                yield f"{count} of {sampler}'s fits went without the regression adjustment, so they are wide."

    def page(self, name: str) -> Page:
        (fits, surveys), headline = self.tables.values(), self._headline
        sections = [
            Section(
                "Coverage and bias",
                "How often each central interval holds the truth, and the mean of the median less the truth "
                "(fits.ecsv).",
                [figures.coverage_plot(fits, headline), figures.recovery_plot(fits, headline)],
                self._rows(headline),
                printed=True,
            ),
            Section(
                "Ranks",
                "The share of each posterior that lies below the truth. Flat is right; a U means that the "
                "intervals are too narrow, a hump too wide, and a slope biased. "
                "The band holds 95% of chance's scatter.",
                [figures.rank_plot(fits, headline)],
            ),
            Section(
                "The test of the model",
                "Every survey here comes from the model, so its p-values should be spread evenly (surveys.ecsv).",
                [figures.p_value_plot(surveys["p_value"])],
            ),
        ]
        if others := [key for key in self._names if key not in headline]:
            text = (
                "The parameters of ordinary galaxies and neighbours are drawn once for each of the "
                f"{self._banks} banks, so with fewer banks than surveys their ranks scatter by more than the band."
            )
            sections.append(
                Section("Nuisance parameters", text, [figures.rank_plot(fits, others)], self._rows(others))
            )
        return Page(
            f"Calibration: {name} (mock surveys)", sections, list(self._notes()), list(self._warnings())
        )
