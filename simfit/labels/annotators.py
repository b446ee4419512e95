"""`simfit annotators`: how the risk falls with the number of annotators (Freeman et al. 2013, section 5.2)."""

import numpy as np
from threadpoolctl import threadpool_limits

from ..config.settings import Source, load, title
from ..errors import InputError
from ..io.results import Folder, Outcome, Results
from ..parallel import Workers
from . import annotator_report
from .panels import Panel, Repeat
from .predictors import Predictors, resolve
from .risks import Risks
from .schema import Annotation, Resampling
from .splits import repeat
from .voted import open_voted
from .votes import Tally

_COUNTS = (1, 3, 5, 7, 9, 11, 15, 21, 31, 43)
_FILES = ("risk.ecsv", "change.ecsv", "budgets.ecsv", "unmatched.ecsv")
_MOST = 1000
_FEWEST_GALAXIES, _FEW_VOTES = 10, 10


def annotators(
    experiment: Source,
    output: Folder = None,
    *,
    workers: Workers = None,
    overwrite: bool = False,
) -> Outcome:
    """Run an experiment, as ``simfit annotators`` does."""
    given = load(experiment, Annotation)
    results = Results.claim(output, title(experiment), "annotators", given, overwrite, _FILES)
    asked, voted = given.annotators, open_voted(given, workers)
    counts, galaxies = _counts(asked, list(voted.questions.values())), voted.galaxies
    change = asked.change or (min(counts[:-1], key=lambda n: abs(n - 11)), counts[-1])
    columns = resolve(galaxies, asked.statistics, "annotators.statistics", voted.reserved, asked.method)
    predictors = Predictors.measured(galaxies, columns, given.measure, workers)
    rows, warnings = voted.scorable(predictors.usable)
    jobs = {
        name: Repeat(
            method=asked.method,
            x=predictors.values[its],
            panel=Panel(voted.questions[name].take(its), asked.draw == "annotators"),
            counts=counts,
            shares=_shares(asked, counts, len(its) // 2),
            seed=given.seed,
        )
        for name, its in rows.items()
    }
    with threadpool_limits(1):
        found = repeat(jobs.values(), len(jobs), asked.repeats, workers, "Drawing votes and training")
    questions = {
        name: Risks.of(job, change, asked.tolerance, *map(np.array, zip(*repeats, strict=True)))
        for (name, job), repeats in zip(jobs.items(), found, strict=True)
    }
    totals = np.concatenate([job.panel.tally.totals for job in jobs.values()])
    typical = np.nanmedian(totals) if np.isfinite(totals).any() else np.inf
    if asked.draw == "binomial" and typical < _FEW_VOTES:
        warnings.append(
            f"The fractions come from about {typical:.0f} votes each, but are taken as exact. "
            "So larger counts show what it takes to recover those fractions, not what more people would add."
        )
    summary = {
        "simulated_votes": given.simulated,
        **voted.match.summary(),
        "draw": asked.draw,
        "repeats": asked.repeats,
        "method": asked.method,
        "tolerance": asked.tolerance,
        "questions": questions,
    }
    tables = {**annotator_report.tables(questions), "unmatched.ecsv": voted.match.table()}
    page = annotator_report.page(title(experiment), given, questions, tables, voted.warnings + warnings)
    return results.write(summary, tables, page)


def _counts(asked: Resampling, tallies: list[Tally]) -> tuple[int, ...]:
    counts, most = asked.counts or _COUNTS, _MOST
    if asked.draw == "annotators":
        if any(tally.ballots is None for tally in tallies):
            raise InputError("annotators.draw: 'annotators' needs votes with a row per annotator and galaxy")
        most = int(min(np.median(tally.totals[tally.totals > 0]) for tally in tallies))
        counts = asked.counts or (*(n for n in (range(1, 8) if most < 8 else _COUNTS) if n < most), most)
    if asked.change and not 1 <= asked.change[0] < asked.change[1]:
        raise InputError("annotators.change: must be two counts, the smaller first")
    counts = tuple(sorted({*counts, *(asked.change or ())}))
    if counts[-1] > most:
        limit = f"a typical galaxy has {most}" if asked.draw == "annotators" else f"the limit is {most:,}"
        raise InputError(f"annotators.counts: {counts[-1]:,} annotators are asked for, but {limit}")
    if len(counts) < 2:
        raise InputError("annotators.counts: at least two numbers of annotators are needed")
    return counts


def _shares(asked: Resampling, counts: tuple[int, ...], training: int) -> tuple[tuple[int, int], ...]:
    """The ways to spend each budget on the training half: the budget, and the annotators per galaxy."""
    shares = []
    for budget in (training, 4 * training) if asked.budgets is None else asked.budgets:
        least = -(-budget // training)  # with fewer, there would be votes left over
        ways = [
            n
            for n in sorted({least, *counts})
            if least <= n <= counts[-1] and budget // n >= _FEWEST_GALAXIES
        ]
        if not ways and asked.budgets:
            raise InputError(
                f"annotators.budgets: {budget:,} votes cannot be spent on {_FEWEST_GALAXIES} to {training:,} "
                f"training galaxies with up to {counts[-1]} annotators each"
            )
        shares += [(budget, n) for n in ways]
    return tuple(shares)
