"""The merger fraction under each condition: by two cuts, by a classifier and by a fit."""

from collections.abc import Callable, Mapping, Sequence
from typing import Protocol

import numpy as np
from astropy.table import Table
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray
from statsmodels.stats.proportion import proportion_confint

from simulators.population.laws import Constant

from ..config.experiment import Experiment
from ..config.priors import fixed_values
from ..errors import InputError
from ..inference.posterior import LEVEL, Check, Estimate
from ..learning.classifier import VoteClassifier
from ..learning.prevalence import corrected_fraction
from ..parallel import Workers
from ..samples.forward import ForwardModel
from ..samples.galaxies import Galaxies
from ..samples.mocks import Batch, Stream
from ..samples.surveys import selected_mocks
from ..survey.targets import STATISTICS
from .experiment import BiasExperiment
from .views import View

FEWEST = 30
_TRAINING = 4000  # mocks; with fewer, the threshold suits their noise and false alarms are undercounted
_TRAINING_MIX = 0.5  # of them are mergers, which measures sensitivity and specificity equally well
_COLUMNS = ("condition", "method", "n", "fraction", "lo68", "hi68", "lo95", "hi95")

type Counter = Callable[[NDArray], NDArray]
"""Says which `TARGET` records are mergers."""

CUTS: dict[str, Counter] = {
    "gini_m20": lambda targets: targets["gini"] > -0.14 * targets["m20"] + 0.33,  # Lotz et al. 2008
    "asymmetry": lambda targets: targets["asymmetry"] > 0.35,  # Conselice 2003
}


class Fitted(Protocol):
    """What a study reads of a fit."""

    @property
    def estimates(self) -> Mapping[str, Estimate]: ...

    @property
    def check(self) -> Check: ...


type Fitter = Callable[[Experiment, ForwardModel, Galaxies, Workers], Fitted]
"""Fits measured galaxies. The caller supplies it, since studies know nothing of how that is done."""


def _statistics(targets: NDArray) -> NDArray:
    return structured_to_unstructured(targets[list(STATISTICS)], float)


def _train(experiment: BiasExperiment, view: View, workers: Workers) -> VoteClassifier:
    """A random forest on the eight statistics of other mocks, cut where its risk is least.

    Half of those mocks are mergers at every redshift, whatever the share among the galaxies to be counted.
    """
    batch = Batch(
        model=view.model.with_law(Constant()).like(view.galaxies),
        theta=view.model.population.usual | fixed_values(experiment.parameters) | Constant.at(_TRAINING_MIX),
        seed=experiment.seed,
        stream=Stream.TRAINING,
        size=_TRAINING,
    )
    records = selected_mocks([batch], workers, "Mocks for the classifier")[0]
    if len(set(mergers := records["truth"]["merger"])) < 2:
        raise InputError("the model has no mergers for it to learn from")
    return VoteClassifier(random_state=0).fit(_statistics(records["target"]), mergers)


def _counted(mergers: NDArray) -> list[float]:
    """A share with Wilson's 68% and 95% intervals."""
    ends = [proportion_confint(mergers.sum(), len(mergers), alpha, "wilson") for alpha in (0.32, 0.05)]
    return [mergers.mean(), *ends[0], *ends[1]]


def merger_fractions(
    experiment: BiasExperiment, views: list[View], fitter: Fitter, workers: Workers
) -> tuple[Table, list[str]]:
    """A row for each condition and method, among the targets that can be measured there; and any warnings.

    For mocks, the method ``truth`` is the share of those same targets that are mergers.
    """
    methods, classifier, rows, warnings = experiment.bias.merger_fractions, None, [], []
    if "classifier" in methods and views[0].galaxies.used.sum() >= FEWEST:
        try:
            classifier = _train(experiment, views[0], workers)
        except InputError as error:
            warnings.append(f"There is no classifier: {error}.")
    for view in views:
        galaxies, found = view.galaxies, dict[str, Sequence[float]]()
        if not methods or len(targets := galaxies.targets[galaxies.used]) < FEWEST:
            continue
        if galaxies.mergers is not None:
            found["truth"] = _counted(galaxies.mergers[galaxies.used])
        found |= {name: _counted(cut(targets)) for name, cut in CUTS.items() if name in methods}
        if classifier:
            if share := corrected_fraction(
                classifier.predict(_statistics(targets)), classifier.confusion_
            ).corrected:
                found["classifier"] = share
            else:
                warnings.append(f"The classifier is too near chance to give a fraction at {view.name}.")
        if "fit" in methods:
            its = experiment if np.ptp(galaxies.used_redshifts) else experiment.without_evolution()
            try:
                fit = fitter(its, view.model.with_law(its.model.population.law), galaxies, workers)
            except InputError as error:
                warnings.append(f"There is no fit at {view.name}: {error}.")
            else:
                found["fit"] = fit.estimates["merger_fraction"]
                if fit.check.p_value < LEVEL / len(views):  # one test for the whole study
                    warnings.append(
                        f"The model does not fit the galaxies at {view.name} (p = {fit.check.p_value:.2g}); "
                        f"it fails on {', '.join(fit.check.at_fault)}. "
                        "The fitted fraction there may be biased by more than its error."
                    )
        rows += [[view.name, name, len(targets), *values] for name, values in found.items()]
    return Table(rows=rows or None, names=_COLUMNS, dtype=[str, str, int, *[float] * 5]), warnings
