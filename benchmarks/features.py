"""Time the feature bank beside statmorph, and score both classifiers on Galaxy Zoo 2's pictures in $SIMFIT_DATA."""

import os
from pathlib import Path

import numpy as np
import pandas as pd

ZOO = Path(os.environ.get("SIMFIT_DATA", "../shared/data")) / "galaxy-zoo"
DRAWS = 5

# Each task's answers, the answer that leads to it, and the agreement asked of both.
TASKS = {
    "1 smooth or featured": (["1.1", "1.2"], None, 0.8),
    "2 edge-on": (["2.1", "2.2"], "1.2", 0.8),
    "6 odd": (["6.1", "6.2"], None, 0.8),
    "7 roundness": (["7.1", "7.2", "7.3"], "1.1", 0.6),
}


def clean_samples(votes, answers, parent, agreement):
    """`DRAWS` balanced samples, each as rows of ``votes`` and their classes."""
    reached = votes[f"Class{parent}"] if parent else 1.0
    classes = [
        np.flatnonzero((reached >= agreement) & (votes[f"Class{answer}"] / reached >= agreement)) for answer in answers
    ]
    size, rng = min(map(len, classes)), np.random.default_rng(0)
    return [
        (np.concatenate([rng.choice(rows, size, replace=False) for rows in classes]), np.repeat(answers, size))
        for _ in range(DRAWS)
    ]
