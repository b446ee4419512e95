"""The merger fraction under each condition: by two cuts, by a classifier and by a fit."""

import math
from collections.abc import Callable

import numpy as np
from astropy.table import Table
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray
from sklearn.ensemble import RandomForestClassifier

from ..errors import InputError
from ..fit.checks import LEVEL
from ..fit.design import Design
from ..fit.fitting import fit_survey
from ..fit.mocks import Batch, Stream
from ..fit.observed import Survey, selected_mocks, true_parameters
from ..inference.posterior import interval
from ..parallel import Workers
from ..survey.targets import STATISTICS
from .experiment import BiasExperiment
from .galaxies import Galaxies
from .views import View

FEWEST = 30
_TRAINING = 1000, 4000  # the fewest and the most mocks that a classifier learns from
_COLUMNS = ("condition", "method", "n", "fraction", "lo68", "hi68", "lo95", "hi95")

Counter = Callable[[NDArray], NDArray]
"""Says which `TARGET` records are mergers."""

CUTS: dict[str, Counter] = {
    "gini_m20": lambda targets: targets["gini"] > -0.14 * targets["m20"] + 0.33,  # Lotz et al. 2008
    "asymmetry": lambda targets: targets["asymmetry"] > 0.35,  # Conselice 2003
}


def _survey(view: View, ids: list[str]) -> Survey:
    records = view.records
    return Survey(
        ids=ids,
        targets=records["target"],
        redshifts=view.redshifts,
        shapes=records["shape"],
        image=view.image,
    )


def _statistics(targets: NDArray) -> NDArray:
    return structured_to_unstructured(targets[list(STATISTICS)], float)


def _train(experiment: BiasExperiment, view: View, survey: Survey, workers: Workers) -> Counter:
    """A random forest on the eight statistics of other mocks, with the threshold that counts those rightly."""
    batch = Batch(
        simulator=view.setup.simulator(survey.sample()),
        rule=view.setup.rule,
        theta=true_parameters(experiment),
        seed=experiment.seed,
        stream=Stream.TRAINING,
        size=int(np.clip(2 * survey.used.sum(), *_TRAINING)),
    )
    records = selected_mocks([batch], workers, "Mocks for the classifier")[0]
    if len(set(mergers := records["truth"]["merger"])) < 2:
        raise InputError("the model has no mergers for it to learn from")
    forest = RandomForestClassifier(100, min_samples_leaf=5, oob_score=True, random_state=0)
    forest.fit(_statistics(records["target"]), mergers)
    threshold = np.quantile(forest.oob_decision_function_[:, 1], 1 - mergers.mean())
    return lambda targets: forest.predict_proba(_statistics(targets))[:, 1] > threshold


def _counted(mergers: NDArray) -> list[float]:
    """A share with Wilson's 68% and 95% intervals."""
    n, share, out = len(mergers), mergers.mean(), []
    for z in (1.0, 1.96):
        centre, half = share + z**2 / (2 * n), z * math.sqrt(share * (1 - share) / n + z**2 / (4 * n**2))
        out += [(centre - half) / (1 + z**2 / n), (centre + half) / (1 + z**2 / n)]
    return [share, *out]


def merger_fractions(
    experiment: BiasExperiment, views: list[View], galaxies: Galaxies, workers: Workers
) -> tuple[Table, list[str]]:
    """A row for each condition and method, among the targets that can be measured there; and any warnings.

    For mocks, the method ``truth`` is the share of those same targets that are mergers.
    """
    methods, surveys = experiment.bias.merger_fractions, [_survey(view, galaxies.ids) for view in views]
    counters, rows, warnings = {name: cut for name, cut in CUTS.items() if name in methods}, [], []
    if "classifier" in methods and surveys[0].used.sum() >= FEWEST:
        try:
            counters["classifier"] = _train(experiment, views[0], surveys[0], workers)
        except InputError as error:
            warnings.append(f"There is no classifier: {error}.")
    for view, survey in zip(views, surveys, strict=True):
        if not methods or (n := survey.used.sum()) < FEWEST:
            continue
        if galaxies.mergers is not None:
            rows.append([view.name, "truth", n, *_counted(galaxies.mergers[survey.used])])
        rows += [
            [view.name, name, n, *_counted(count(survey.targets[survey.used]))]
            for name, count in counters.items()
        ]
        if "fit" in methods:
            its = experiment if np.ptp(survey.used_redshifts) else experiment.without_evolution()
            try:
                fit = fit_survey(Design(experiment=its, setup=view.setup, survey=survey, workers=workers))
            except InputError as error:
                warnings.append(f"There is no fit at {view.name}: {error}.")
                continue
            rows.append([view.name, "fit", n, *interval(fit.merger_fraction).values()])
            if fit.check.p_value < LEVEL / len(views):  # one test for the whole study
                warnings.append(
                    f"The model does not fit the galaxies at {view.name} (p = {fit.check.p_value:.2g}); "
                    f"it fails on {', '.join(fit.check.at_fault)}. "
                    "The fitted fraction there may be biased by more than its error."
                )
    return Table(rows=rows or None, names=_COLUMNS, dtype=[str, str, int, *[float] * 5]), warnings
