"""The labelled route: its speed, its null test, and its results on the real votes in $SIMFIT_DATA.

Name any of the parts forest, shipped, shuffled, ceers, odd, tree and zoo to run those alone; by default, the first
three. Results are kept in the folder that $SIMFIT_RESULTS names, if it is set.
"""

import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import yaml
from astropy.table import Table
from commands import run_simfit
from peer import stamps, statmorph_seconds
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits

from simfit.config.settings import load
from simfit.labels.predictors import Predictors, resolve
from simfit.labels.schema import Classification
from simfit.labels.splits import Trial, run_trials
from simfit.labels.voted import open_voted
from simfit.learning.scores import MEASURES, Spread, best_threshold, halves, majority, risk

SHIPPED = Path(__file__).parents[1] / "experiments"
DATA = Path(os.environ.get("SIMFIT_DATA", "../shared/data")).absolute()
ZOO = DATA / "galaxy-zoo"
FIVE = ["forest", "lasso", "svm", "pcr", "boosting"]
PLAIN_SPLITS = 40


def run(command, folder, name, experiment, *options):
    path = folder / f"{name}.yaml"
    path.write_text(yaml.safe_dump(json.loads(json.dumps(experiment, default=str)), sort_keys=False))
    seconds, _ = run_simfit(command, path, "-o", folder / name, "--overwrite", *options)
    print(f"\nsimfit {command}, {name}: {seconds:.0f} s")
    return json.loads((folder / name / "summary.json").read_text())


def show(rows):
    print("\n".join("  " + " | ".join(row) for row in rows))


def risks(summary):
    for name, question in summary["questions"].items():
        for comparison, group in {
            "sets": question["sets"],
            "methods": question["methods"],
            **question["sweeps"],
        }.items():
            for label, entry in group.items():
                yield f"{name}, {comparison}, {label}", entry["risk"]


def forest(folder):
    """A thousand splits on one core, beside a plain loop over scikit-learn's forest on the first of them."""
    experiment = load(SHIPPED / "classify_mergers.yaml", Classification)
    voted = open_voted(experiment, None)
    x = Predictors.measured(voted.galaxies, resolve(voted.galaxies, (), ""), experiment.measure, None).values
    fractions, plain, spent = voted.questions["merger"].fractions, [], 0.0
    with threadpool_limits(1):
        start = time.process_time()
        (outcome,) = run_trials([Trial(method="forest", x=x, fractions=fractions, seed=0)], 1000, 1)
        each = (time.process_time() - start) / 1000
        for index in range(PLAIN_SPLITS):
            rng = np.random.default_rng([0, index])
            classes = majority(fractions, rng)
            training, test = halves(classes, rng)
            model = RandomForestRegressor(500, max_leaf_nodes=8, max_features=1 / 3, random_state=index)
            start = time.process_time()
            scores = model.fit(x[training], fractions[training]).predict(x[test])
            spent += time.process_time() - start
            # The out-of-bag scores are left off the clock, which favours the plain loop.
            unseen = [~np.isin(np.arange(len(training)), rows) for rows in model.estimators_samples_]
            held_out = np.average([tree.predict(x[training]) for tree in model.estimators_], 0, unseen)
            plain.append(
                risk(classes[test], (scores > best_threshold(held_out, classes[training])).astype(int))
            )
    ours, theirs = outcome.measures[:, list(MEASURES).index("risk")], spent / PLAIN_SPLITS
    change = ours[:PLAIN_SPLITS] - plain
    print(
        f"A split of {len(x):,} galaxies: {each:.3f} s against {theirs:.3f} s, "
        f"{theirs / each:.1f} times faster (target 5)"
    )
    print(
        f"Risk on the same {PLAIN_SPLITS} splits: {ours[:PLAIN_SPLITS].mean():.3f} against {np.mean(plain):.3f}, "
        f"a difference of {change.mean():.3f} ± {change.std(ddof=1) / PLAIN_SPLITS**0.5:.3f}"
    )


def shipped(folder):
    limit = 2000 * statmorph_seconds(*stamps(40))
    for command, name in (
        ("classify", "classify_mergers"),
        ("annotators", "annotators"),
        ("classify", "galaxy_zoo_offline"),
    ):
        cold = {**os.environ, "SIMFIT_CACHE": str(folder / f"cache-{name}")}
        seconds, memory = run_simfit(
            command, SHIPPED / f"{name}.yaml", "-o", folder / name, "--overwrite", env=cold
        )
        print(f"{name}.yaml: {seconds:.0f} s, {memory:.2f} GB (statmorph on 2,000 stamps: {limit:.0f} s)")


def shuffled(folder):
    experiment = yaml.safe_load((SHIPPED / "classify_mergers.yaml").read_text())
    experiment["observed"]["mock"]["n"] = 600
    experiment["classify"] |= {"methods": [*FIVE, "image", "wndchrm"], "splits": 30}
    experiment["sweeps"]["footprint"] = ["segment", "quantile", "statmorph"]
    experiment["votes"]["questions"] = ["non_regular"]
    found = dict(risks(run("classify", folder, "shuffled", experiment, "--shuffle")))
    means, worst = (
        [one["mean"] for one in found.values()],
        max(found, key=lambda key: abs(found[key]["mean"] - 1) / found[key]["se"]),
    )
    print(f"{len(found)} risks, from {min(means):.3f} to {max(means):.3f} (target 1 within error)")
    print(f"The farthest from 1 is {worst}: {Spread(**found[worst]).text('se')}")


def real_votes(folder, name, experiment, then):
    """Classify, then draw votes again with the changes ``then``."""
    summary = run("classify", folder, name, experiment)
    show([label, Spread(**one).text()] for label, one in risks(summary))
    experiment = {key: value for key, value in experiment.items() if key != "classify"} | then
    summary = run("annotators", folder, f"{name}-annotators", experiment)
    for question, one in summary["questions"].items():
        show(
            [question, f"{n} annotators", f"{its['median']:.3f}"]
            for n, its in zip(one["counts"], one["risk"], strict=True)
        )


def ceers(folder):
    full = ["C1", "C2", "A0", "A1", "A3", "S3", "G", "M20", "H", "sigma_psi"]
    experiment = {
        "observed": {"table": DATA / "ceers-votes/morphology_morfometryka.csv"},
        "votes": {
            "table": DATA / "ceers-votes/aggregated_classifications.csv",
            "questions": {"peculiar": "pec_frac"},
        },
        "classify": {
            "methods": FIVE,
            "sets": {"full": full, "CAS": ["C1", "A1", "S3"], "G-M20": ["G", "M20"]},
            "splits": 30,
        },
    }
    real_votes(
        folder,
        "ceers",
        experiment,
        {"annotators": {"statistics": full, "counts": [1, 3, 5, 11, 21, 43], "repeats": 30}},
    )


def odd(folder):
    sets = {
        "full": ["M", "I", "D", "C", "A", "S", "G", "M20"],
        "A-MID": ["A", "M", "I", "D"],
        "MID": ["M", "I", "D"],
    }
    experiment = {
        "observed": {"images": ZOO / "images"},
        "votes": {"table": ZOO / "labels.csv", "questions": {"odd": "Class6.1", "merger": "Class8.6"}},
        "classify": {"methods": FIVE, "sets": sets, "splits": 30},
    }
    then = {
        "observed": {"table": folder / "odd/catalog.ecsv"},
        "annotators": {"counts": [1, 3, 5, 11, 21, 43], "repeats": 30},
    }
    real_votes(folder, "odd", experiment, then)


def tree(folder):
    zoo = {"catalog": ZOO / "gz2_stripe82.csv.gz", "fractions": ["raw", "debiased"]}
    summary = run("classify", folder, "tree", {"zoo": zoo})
    print(f"{summary['n_galaxies']:,} rows, {len(summary['tasks'])} tasks (target 19,761 and 11)")


def zoo(folder):
    experiment = {
        "observed": {"images": ZOO / "images"},
        "zoo": {"catalog": ZOO / "labels.csv", "agreement": [0.6, 0.8, 0.9]},
    }
    for name, task in run("classify", folder, "zoo", experiment)["tasks"].items():
        for one in task["samples"]:
            scores = (
                f"{method} {Spread(**its).text('se')}" for method, its in one.get("accuracy", {}).items()
            )
            show([[name, f"{one['agreement']:g}", f"{one['per_class']} per class", *scores]])
    found = Table.read(folder / "zoo/catalog.ecsv")
    votes = pd.read_csv(ZOO / "labels.csv", index_col="GalaxyID").loc[found["id"].astype(int), "Class6.1"]
    is_odd, first = votes.to_numpy() > 0.5, np.argsort(-found["novelty"])[:100]
    print(f"Voted odd: {is_odd[first].mean():.0%} of the 100 most novel, {is_odd.mean():.0%} of all")


if __name__ == "__main__":
    parts = {part.__name__: part for part in (forest, shipped, shuffled, ceers, odd, tree, zoo)}
    with tempfile.TemporaryDirectory() as scratch:
        for part in sys.argv[1:] or list(parts)[:3]:
            parts[part](Path(os.environ.get("SIMFIT_RESULTS", scratch)).absolute())
