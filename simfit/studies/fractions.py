"""The merger fraction under each condition: by two cuts, by a classifier and by a fit."""

from collections.abc import Callable

import numpy as np
from astropy.table import Table
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray
from statsmodels.stats.proportion import proportion_confint

from simulators.population.laws import Constant

from ..config.priors import fixed_values
from ..errors import InputError
from ..fit.checks import LEVEL
from ..fit.design import BankPlan
from ..fit.fitting import fit_survey
from ..fit.mocks import Batch, Stream
from ..fit.observed import Survey, selected_mocks
from ..inference.posterior import interval
from ..labels.classifier import VoteClassifier
from ..labels.prevalence import corrected_fraction
from ..parallel import Workers
from ..survey.targets import STATISTICS
from .experiment import BiasExperiment
from .galaxies import StudiedGalaxies
from .views import View

FEWEST = 30
_TRAINING = 4000  # mocks; with fewer, the threshold suits their noise and false alarms are undercounted
_TRAINING_MIX = 0.5  # of them are mergers, which measures sensitivity and specificity equally well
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


def _train(experiment: BiasExperiment, view: View, survey: Survey, workers: Workers) -> VoteClassifier:
    """A random forest on the eight statistics of other mocks, cut where its risk is least.

    Half of those mocks are mergers at every redshift, whatever the share among the galaxies to be counted.
    """
    setup = view.setup.with_law(Constant())
    batch = Batch(
        simulator=setup.simulator(survey.sample()),
        rule=view.setup.rule,
        theta=setup.population.usual | fixed_values(experiment.parameters) | Constant.at(_TRAINING_MIX),
        seed=experiment.seed,
        stream=Stream.TRAINING,
        size=_TRAINING,
    )
    records = selected_mocks([batch], workers, "Mocks for the classifier")[0]
    if len(set(mergers := records["truth"]["merger"])) < 2:
        raise InputError("the model has no mergers for it to learn from")
    return VoteClassifier(random_state=0).fit(_statistics(records["target"]), mergers)


def _classified(classifier: VoteClassifier, targets: NDArray) -> dict[str, float] | None:
    """The flagged share, corrected by the sensitivity and specificity on the training mocks, if above chance."""
    return corrected_fraction(classifier.predict(_statistics(targets)), classifier.confusion_)["corrected"]


def _counted(mergers: NDArray) -> list[float]:
    """A share with Wilson's 68% and 95% intervals."""
    ends = [proportion_confint(mergers.sum(), len(mergers), alpha, "wilson") for alpha in (0.32, 0.05)]
    return [mergers.mean(), *ends[0], *ends[1]]


def merger_fractions(
    experiment: BiasExperiment, views: list[View], galaxies: StudiedGalaxies, workers: Workers
) -> tuple[Table, list[str]]:
    """A row for each condition and method, among the targets that can be measured there; and any warnings.

    For mocks, the method ``truth`` is the share of those same targets that are mergers.
    """
    methods, surveys = experiment.bias.merger_fractions, [_survey(view, galaxies.ids) for view in views]
    classifier, rows, warnings = None, [], []
    if "classifier" in methods and surveys[0].used.sum() >= FEWEST:
        try:
            classifier = _train(experiment, views[0], surveys[0], workers)
        except InputError as error:
            warnings.append(f"There is no classifier: {error}.")
    for view, survey in zip(views, surveys, strict=True):
        if not methods or (n := survey.used.sum()) < FEWEST:
            continue
        if galaxies.mergers is not None:
            rows.append([view.name, "truth", n, *_counted(galaxies.mergers[survey.used])])
        targets = survey.targets[survey.used]
        rows += [
            [view.name, name, n, *_counted(cut(targets))] for name, cut in CUTS.items() if name in methods
        ]
        if classifier and (found := _classified(classifier, targets)):
            rows.append([view.name, "classifier", n, *found.values()])
        elif classifier:
            warnings.append(f"The classifier is too near chance to give a fraction at {view.name}.")
        if "fit" in methods:
            its = experiment if np.ptp(survey.used_redshifts) else experiment.without_evolution()
            setup = view.setup.with_law(its.model.population.law)
            try:
                fit = fit_survey(BankPlan(experiment=its, setup=setup, survey=survey, workers=workers))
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
