"""The test of the model, on statistics drawn from known distributions."""

import numpy as np
import pytest

from simfit.fit.checks import CHECKED, check
from simfit.survey.targets import TARGET


def draw(n, rng, shift=0.0):
    """Correlated statistics that all move with ``shift``, one of them often missing."""
    records, common = np.zeros(n, TARGET), rng.normal(shift, 1, n)
    for name in CHECKED:
        records[name] = common + rng.normal(size=n)
    records["smoothness"][common < -1] = np.nan
    return records, common


def test_right_models_give_even_p_values_though_the_bank_is_small_and_was_fitted():
    rng, p_values = np.random.default_rng(0), []
    for _ in range(60):
        (targets, theirs), (mocks, common) = draw(60, rng, 0.3), draw(600, rng)
        weights = np.exp(theirs.mean() * common)
        weights /= weights.sum()
        p_values.append(check(targets, mocks, weights, [weights * (common - weights @ common)], rng).p_value)
    assert np.mean(p_values) == pytest.approx(0.5, abs=0.11)
    assert np.mean(np.array(p_values) < 0.05) < 0.14


def test_the_statistic_at_fault_is_named():
    rng = np.random.default_rng(0)
    targets, mocks = draw(500, rng)[0], draw(10_000, rng)[0]
    targets["gini"] += 0.6
    found = check(targets, mocks, np.full(10_000, 1e-4), [], rng)
    assert (found.adequate, found.at_fault[0]) == (False, "gini")
