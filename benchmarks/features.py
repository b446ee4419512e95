"""Time the image features beside statmorph, and score both classifiers on Galaxy Zoo 2's pictures in $SIMFIT_DATA.

Name any of the parts speed, survey and accuracy to run those alone. The survey needs 4 GB of scratch disk.
"""

import os
import shutil
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import loky
import numpy as np
import pandas as pd
from commands import run_simfit
from peer import run_statmorph, stamps
from sklearn.model_selection import StratifiedKFold, cross_val_score

import simfit
from simfit.labels.wnd import image_classifier, wndchrm_classifier
from simfit.labels.wndchrm import bank, feature_table
from simfit.labels.wndchrm.framing import view
from simfit.survey.pictures import read_picture

ZOO = Path(os.environ.get("SIMFIT_DATA", "../shared/data")) / "galaxy-zoo"
SURVEY, DRAWS = 245_609, 5

# Each task's answers, the answer that leads to it, and the agreement asked of both.
TASKS = {
    "1 smooth or featured": (["1.1", "1.2"], None, 0.8),
    "2 edge-on": (["2.1", "2.2"], "1.2", 0.8),
    "6 odd": (["6.1", "6.2"], None, 0.8),
    "7 roundness": (["7.1", "7.2", "7.3"], "1.1", 0.6),
}
REFERENCE = (0.821, 0.892, 0.774, 0.781)  # wnd-charm 1.60 on the binned pictures


def binned(path):
    """The central 240 px, binned 2 x 2."""
    return view(read_picture(path), 240)


def cpu_ms(function, count):
    start = time.process_time()
    function()
    return 1e3 * (time.process_time() - start) / count


def speed(paths):
    images, segmaps = stamps(40)
    pictures = [binned(path) for path in paths[:200]]
    run_statmorph(images[0], segmaps[0])
    simfit.features(pictures[0])
    peer = cpu_ms(lambda: list(map(run_statmorph, images, segmaps, strict=True)), len(images))
    print(f"statmorph takes {peer:.0f} ms of CPU a stamp")
    cases = {
        "the bank, 120 px": partial(simfit.features, pictures, workers=1, polar=False),
        "with the polar family": partial(simfit.features, pictures, workers=1),
        "both, from a JPEG of 424 px": partial(feature_table, paths[: len(pictures)], 1),
    }
    for name, function in cases.items():
        each = cpu_ms(function, len(pictures))
        print(f"  {name:<30}{each:5.1f} ms, or {each * 94 / peer:.1f} ms where statmorph takes 94")


def survey(paths, count=1000):
    """The time for a survey is projected from ``count`` JPEGs; its memory is measured on repeats of them."""
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        (folder / "pictures").mkdir()
        for path in paths[1 : count + 1]:
            shutil.copy(path, folder / "pictures")
        env = {**os.environ, "SIMFIT_CACHE": str(folder / "cache"), "NUMBA_CACHE_DIR": str(folder / "numba")}
        run = partial(run_simfit, "features", "-o", folder / "out.parquet", env=env)
        print(f"first run, which compiles: {run(paths[0])[0]:.1f} s")
        start, (fresh, _) = run(paths[0])[0], run(folder / "pictures")
        minutes = (fresh - start) * SURVEY / count / 60
        print(
            f"{count:,} JPEGs of 424 px on {loky.cpu_count()} cores: {fresh:.1f} s, or {minutes:.0f} min for {SURVEY:,}"
        )
        repeats = -(-SURVEY // count)
        cost = run(*[folder / "pictures"] * repeats)
        print("{:,} rows resumed from the cache: {:.0f} s and {:.2f} GB".format(repeats * count, *cost))


def clean_samples(votes, answers, parent, agreement):
    """`DRAWS` balanced samples, each as rows of ``votes`` and their classes."""
    reached = votes[f"Class{parent}"] if parent else 1.0
    classes = [
        np.flatnonzero((reached >= agreement) & (votes[f"Class{answer}"] / reached >= agreement))
        for answer in answers
    ]
    size, rng = min(map(len, classes)), np.random.default_rng(0)
    return [
        (
            np.concatenate([rng.choice(rows, size, replace=False) for rows in classes]),
            np.repeat(answers, size),
        )
        for _ in range(DRAWS)
    ]


def score(estimator, values, samples):
    """The mean accuracy over ten 90/10 splits of each sample, and the binomial error of one sample."""
    folds = StratifiedKFold(10, shuffle=True, random_state=0)
    mean = np.mean(
        [cross_val_score(estimator, values.loc[rows].to_numpy(), y, cv=folds) for rows, y in samples]
    )
    return f"{mean:.3f} +- {np.sqrt(mean * (1 - mean) / len(samples[0][0])):.3f}"


def accuracy(paths):
    votes = pd.read_csv(ZOO / "labels.csv")
    samples = {name: clean_samples(votes, *task) for name, task in TASKS.items()}
    rows = np.unique(np.concatenate([rows for task in samples.values() for rows, _ in task]))
    paths = [ZOO / "images" / f"{galaxy}.jpg" for galaxy in votes["GalaxyID"][rows]]
    tables = {"binned": simfit.features(list(map(binned, paths))), "whole JPEGs": feature_table(paths)}
    for kind, table in tables.items():
        values = pd.DataFrame({name: table[name] for name in table.colnames if "__" in name}, rows)
        print(f"{kind:<24}{'per class':<11}{'reference':<11}{'wndchrm':<17}default")
        for (name, task), reference in zip(samples.items(), REFERENCE, strict=True):
            paper = score(wndchrm_classifier(), values[bank.NAMES], task)
            size = len(task[0][1]) // len(set(task[0][1]))
            print(
                f"  {name:<22}{size:<11}{reference:<11}{paper:<17}{score(image_classifier(), values, task)}"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as os.environ["SIMFIT_CACHE"]:
        for part in (speed, survey, accuracy):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(sorted((ZOO / "images").glob("*.jpg")))
