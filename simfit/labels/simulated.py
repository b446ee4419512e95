"""Mock galaxies with SIMULATED votes, for trying the labelled route without labels.

The rates below are plausible, not measured: results on them say nothing about real annotators.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.special import expit, logit

from simulators.galaxies import FAMILIES

from ..config.experiment import Experiment
from ..errors import InputError
from ..parallel import Workers
from ..samples.forward import ForwardModel
from ..samples.galaxies import Galaxies
from ..samples.observed import observe
from .schema import Labelled
from .votes import Ballots, Tally, Votes, share

QUESTIONS = ("non_regular", "merger")
_STREAM = 1000  # clear of the streams of mocks
_PER_GALAXY, _PER_ANNOTATOR = 0.7, 0.4  # scatter in the log-odds of a vote


def mock_galaxies(experiment: Labelled, workers: Workers) -> Galaxies:
    """The mock survey that a fit with the same settings would see."""
    if experiment.model.library:
        raise InputError("model.library: votes are simulated for parametric galaxies only")
    shared = ("seed", "observed", "instrument", "selection", "model")
    fit = Experiment(**{key: getattr(experiment, key) for key in shared})
    return observe(fit, ForwardModel.from_experiment(fit), workers)


def _traits(survey: Galaxies) -> dict[str, NDArray]:
    """What each mock is, as 1 or 0, and under ``clear`` how much of that can be seen."""
    assert survey.truth is not None
    truth, families = survey.truth, [FAMILIES[index] for index in survey.truth["family"]]
    traits: dict[str, Any] = {
        name: [getattr(one, name) for one in families] for name in ("lopsided", "bulge", "clumpy", "spiral")
    }
    traits |= {body: [one.body == body for one in families] for body in ("spheroid", "irregular")}
    traits |= {"merger": truth["merger"], "companion": np.isfinite(truth["mass_ratio"])}
    signal = np.nan_to_num(survey.targets["sn_per_pixel"], nan=np.inf, posinf=np.inf)
    return {name: np.array(values, float) for name, values in traits.items()} | {
        "clear": 1 - 0.6 * np.exp(-np.maximum(signal, 0) / 3)
    }


def _scattered(chances: NDArray, rng: np.random.Generator) -> NDArray:
    return logit(np.clip(chances, 0.02, 0.98)) + rng.normal(0, _PER_GALAXY, chances.shape)


def simulate_votes(survey: Galaxies, experiment: Labelled) -> Votes:
    """Each simulated annotator says whether a galaxy is a merger, and whether it is irregular.

    Faint features are missed more often, and some annotators are readier to say yes than others.
    """
    has, rng = _traits(survey), np.random.default_rng([experiment.seed, _STREAM])
    shape = len(survey.ids), experiment.votes.simulated_annotators
    merging = np.maximum(0.95 * has["merger"], 0.2 * has["companion"] + 0.1 * has["irregular"])
    disturbed = np.maximum(0.85 * has["irregular"], 0.25 * has["lopsided"] + 0.25 * has["clumpy"])
    merger, irregular = (
        rng.random(shape)
        < expit(_scattered(chances * has["clear"], rng)[:, None] + rng.normal(0, _PER_ANNOTATOR, shape[1]))
        for chances in (merging, disturbed)
    )
    galaxy, annotator = np.indices(shape).reshape(2, -1)
    cast = dict(zip(QUESTIONS, (merger | irregular, merger), strict=True))
    wanted = list(experiment.votes.questions or QUESTIONS)
    if unknown := [name for name in wanted if name not in cast]:
        raise InputError(
            f"votes.questions: simulated votes are on {' and '.join(QUESTIONS)}, not {unknown[0]!r}"
        )
    return Votes(
        survey.ids,
        {name: Tally.of(Ballots(galaxy, annotator, cast[name].ravel()), shape[0]) for name in wanted},
    )


def simulate_answers(survey: Galaxies, experiment: Labelled) -> dict[int, NDArray]:
    """Simulated vote fractions, shape (n, answers), on the tasks of Galaxy Zoo 2 that mocks have traits for.

    Edge-on discs and roundness are judged by the measured ellipticity.
    """
    has, rng = _traits(survey), np.random.default_rng([experiment.seed, _STREAM])
    flat = np.nan_to_num(survey.targets["ellipticity"])

    def ask(voters: NDArray, *chances: NDArray) -> NDArray:
        """The last answer takes the chance that the others leave."""
        odds = expit(_scattered(np.column_stack([*chances, 1 - sum(chances)]), rng))
        return rng.multinomial(voters, odds / odds.sum(axis=1, keepdims=True))

    everyone = np.full(len(flat), experiment.votes.simulated_annotators)
    featured = (1 - has["spheroid"]) * has["clear"] * (0.75 + 0.2 * np.maximum(has["spiral"], has["clumpy"]))
    counts = {1: ask(everyone, 1 - featured, featured)}
    counts[2] = ask(counts[1][:, 1], expit((flat - 0.55) / 0.04))
    counts[4] = ask(counts[2][:, 1], 0.9 * has["spiral"] * has["clear"])
    counts[6] = ask(counts[1][:, :2].sum(axis=1), 0.9 * np.maximum(has["merger"], has["irregular"]))
    round_, cigar = expit((0.15 - flat) / 0.03), expit((flat - 0.45) / 0.03)
    counts[7] = ask(counts[1][:, 0], round_, 1 - round_ - cigar)
    return {task: share(votes, votes.sum(axis=1, keepdims=True)) for task, votes in counts.items()}
