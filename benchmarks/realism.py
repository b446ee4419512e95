"""Can a classifier on the eight statistics tell real galaxies from the best-fit mocks?

    python benchmarks/realism.py ceers-f200w candels [--sheets FOLDER]

Accuracy is cross-validated on balanced classes and averaged over fresh draws of the mocks; 0.5 is chance.
"""

import argparse
import os
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold, cross_val_score

from simfit.config.experiment import Experiment
from simfit.density.reduction import normal_axes
from simfit.fit.fitting import fit_on_bank
from simfit.fit.plan import FitPlan
from simfit.fit.space import features
from simfit.report.style import sheet
from simfit.samples.forward import ForwardModel
from simfit.survey.targets import STATISTICS

DATA = Path(os.environ.get("SIMFIT_DATA", "../shared/data")).absolute()
SAMPLES = {
    **{
        f"ceers-{band}": {
            "observed": {
                "images": DATA / f"ceers/{band}/ceers_{band}_{{id}}.fits",
                "catalog": DATA / "ceers/id_list.csv",
            },
            "instrument": {"preset": f"jwst-nircam-{band}"},
        }
        for band in ("f200w", "f150w")
    },
    "candels": {
        "observed": {"images": DATA / "candels/*/*.gf*.fits", "hdu": 1, "stamp_size": 84},
        "instrument": {"preset": "hst-wfc3-f160w"},
        "selection": {"magnitude": [18, 24.5]},
    },
}


def compare(name, bank_size, sheets):
    experiment = Experiment.model_validate(
        {**SAMPLES[name], "parameters": {"m": 0}, "fit": {"bank_size": bank_size, "sampler": "emcee"}}
    )
    fit = fit_on_bank(FitPlan.of(experiment, ForwardModel.from_experiment(experiment), None))
    survey = fit.plan.galaxies
    mocks, weights, rng = fit.likelihood.mocks, fit.likelihood.weights(fit.median), np.random.default_rng(0)
    real, mock = (features(targets)[:, : len(STATISTICS)] for targets in (fit.plan.targets, mocks.targets))
    scores, label = normal_axes(mock), np.repeat([0, 1], len(real))
    models = {
        "forest": RandomForestClassifier(100, min_samples_leaf=2, random_state=0),
        "logistic": LogisticRegression(),
    }
    accuracy, areas = {key: [] for key in models}, []
    for repeat in range(10):
        rows = scores(np.vstack([mock[rng.choice(len(mock), len(real), replace=False, p=weights)], real]))
        for key, model in models.items():
            accuracy[key].append(
                cross_val_score(
                    model, rows, label, cv=StratifiedKFold(5, shuffle=True, random_state=repeat)
                ).mean()
            )
        areas.append([roc_auc_score(label, column) for column in rows.T])
    print(
        f"{name}: {len(real)} galaxies, "
        f"merger fraction {fit.estimates['merger_fraction'].median:.3f}, "
        f"p = {fit.check.p_value:.2g} {fit.check.at_fault}"
    )
    print(
        "  accuracy:",
        ", ".join(f"{key} {np.mean(values):.3f} +- {np.std(values):.3f}" for key, values in accuracy.items()),
    )
    print(
        "  chance that a real value exceeds a mock's:",
        ", ".join(f"{key} {area:.2f}" for key, area in zip(STATISTICS, np.mean(areas, axis=0), strict=True)),
    )
    print("  fitted:", ", ".join(f"{key} {value:.2f}" for key, value in fit.median.items()), flush=True)
    if sheets:
        pairs = zip(
            rng.permutation(np.flatnonzero(survey.used))[:42].reshape(-1, 6),
            rng.choice(len(mock), (7, 6), p=weights),
            strict=False,
        )
        images = [
            image
            for ours, theirs in pairs
            for image in (*(survey.pixels[row].image for row in ours), *map(mocks.image, theirs))
        ]
        sheet(images, (["real"] * 6 + ["mock"] * 6) * (len(images) // 12), 12).savefig(
            sheets / f"{name}.png", dpi=110
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("samples", nargs="+", choices=SAMPLES)
    parser.add_argument("--bank-size", type=int)
    parser.add_argument("--sheets", type=Path)
    options = parser.parse_args()
    for sample in options.samples:
        compare(sample, options.bank_size, options.sheets)
