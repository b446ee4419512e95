"""simfit.abc beside pyABC on four tasks of Lueckmann et al. (2021), from $SIMFIT_DATA/sbibm.

python benchmarks/sbibm.py [--observations 5] [--tasks two_moons slcp] [--no-peer]
"""

import argparse
import logging
import os
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy import stats
from sklearn.model_selection import KFold, cross_val_score
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

import simfit

BUDGET = 100_000


def two_moons(theta, rng):
    angle, radius = rng.uniform(-np.pi / 2, np.pi / 2, len(theta)), rng.normal(0.1, 0.01, len(theta))
    first, second = theta.T / np.sqrt(2)
    return np.column_stack(
        [radius * np.cos(angle) + 0.25 - abs(first + second), radius * np.sin(angle) + second - first]
    )


def gaussian_mixture(theta, rng):
    return rng.normal(theta, rng.choice([1.0, 0.1], (len(theta), 1)))


def gaussian_linear_uniform(theta, rng):
    return rng.normal(theta, np.sqrt(0.1))


def slcp(theta, rng):
    a, b, c, d, e = theta.T[..., None]
    across, along = np.sqrt(c**4 + 1e-6), np.sqrt(d**4 + 1e-6)
    rho = np.tanh(e) * c**2 * d**2 / (across * along)
    first, second = rng.standard_normal((2, len(theta), 4))
    points = a + across * first, b + along * (rho * first + np.sqrt(1 - rho**2) * second)
    return np.stack(points, axis=-1).reshape(len(theta), 8)


# The simulator, its parameters, and the half-width of their uniform priors.
TASKS = {
    task[0].__name__: task
    for task in ((two_moons, 2, 1), (gaussian_mixture, 2, 10), (gaussian_linear_uniform, 10, 1), (slcp, 5, 3))
}


def c2st(reference, draws):
    """The accuracy with which a classifier tells the two samples apart; 0.5 is the best."""
    rows = (np.vstack([reference, draws]) - reference.mean(axis=0)) / reference.std(axis=0, ddof=1)
    network = MLPClassifier((10 * rows.shape[1],) * 2, max_iter=10_000, random_state=1)
    labels, folds = np.repeat([0, 1], [len(reference), len(draws)]), KFold(5, shuffle=True, random_state=1)
    return cross_val_score(network, rows, labels, cv=folds).mean()


def run_pyabc(simulate, names, half, observed):
    """Its defaults on one core, with 1,000 particles. Gives the simulations spent, since it ends a generation first."""
    import pyabc

    logging.getLogger("ABC").setLevel(logging.ERROR)
    rng = np.random.default_rng(0)
    run = pyabc.ABCSMC(
        lambda theta: {"x": simulate(np.array([[theta[name] for name in names]]), rng)[0]},
        pyabc.Distribution(**{name: pyabc.RV("uniform", -half, 2 * half) for name in names}),
        pyabc.PNormDistance(p=2),
        population_size=1000,
        sampler=pyabc.SingleCoreSampler(),
    )
    with tempfile.TemporaryDirectory() as scratch:
        run.new(f"sqlite:///{scratch}/run.db", {"x": observed})
        return run.run(max_total_nr_simulations=BUDGET).total_nr_simulations


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--tasks", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--observations", type=int, default=5)
    parser.add_argument("--no-peer", action="store_true")
    options = parser.parse_args()
    for task in options.tasks:
        (simulate, count, half), scores, times = TASKS[task], [], []
        priors = {f"p{i}": stats.uniform(-half, 2 * half) for i in range(count)}
        for number in range(options.observations, 0, -1):
            folder = Path(
                os.environ.get("SIMFIT_DATA", "../shared/data"), "sbibm", task, f"num_observation_{number}"
            )
            observed, reference = (
                np.loadtxt(folder / name, delimiter=",", skiprows=1)
                for name in ("observation.csv", "reference_posterior_samples.csv.bz2")
            )
            start = time.process_time()
            draws = simfit.abc(simulate, priors, observed, budget=BUDGET, seed=number).sample(10_000)
            times.append(time.process_time() - start)
            scores.append(c2st(reference, draws))
        print(
            f"{task}: C2ST {np.mean(scores):.3f} {np.round(scores[::-1], 3)}, {np.mean(times):.1f} CPU s",
            flush=True,
        )
        if not options.no_peer:
            start = time.process_time()
            spent = run_pyabc(simulate, list(priors), half, observed)
            print(
                f"  pyABC: {(time.process_time() - start) * BUDGET / spent:.0f} CPU s for that budget",
                flush=True,
            )


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
