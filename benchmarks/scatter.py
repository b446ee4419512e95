"""Are the main job's error bars true? Fit fresh surveys at its truth with its bank, and compare."""

from dataclasses import replace
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from simfit.experiment import load_experiment
from simfit.fit.design import Design
from simfit.fit.fitting import fit_survey
from simfit.fit.observed import field_batch, observe, selected_mocks
from simfit.fit.setup import Setup
from simfit.inference.mcmc import find_mode

SURVEYS = 60


def main():
    experiment = load_experiment(Path(__file__).parents[1] / "experiments" / "merger_frac.yaml")
    setup, n = Setup.from_experiment(experiment), experiment.observed.mock.n
    fit = fit_survey(
        Design(experiment=experiment, setup=setup, survey=observe(experiment, setup, None), workers=None)
    )
    fresh = selected_mocks(replace(field_batch(experiment, setup), seed=12345, size=SURVEYS * n), None)
    priors, fitted = fit.comparison.parameters.priors, []
    for survey in fresh.reshape(SURVEYS, n):
        comparison = replace(fit.comparison, targets=survey["target"], redshifts=survey["truth"]["redshift"])
        theta = priors.values(find_mode(comparison.log_likelihood, priors)[None])
        fitted.append([comparison.merger_fraction(theta)[0], *theta[0, :2]])
    truths = fresh["truth"]["merger"].mean(), *experiment.observed.mock.truth.values()
    widths = fit.merger_fraction.std(), *fit.posterior.draws[:, :2].std(axis=0)
    for name, truth, values, width in zip(
        ("merger_fraction", "f0", "m"), truths, np.transpose(fitted), widths, strict=True
    ):
        print(
            f"{name}: true {truth:.3f}, mean fit {values.mean():.3f}, "
            f"scatter {values.std(ddof=1):.4f}, quoted {width:.4f}"
        )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
