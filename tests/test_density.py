import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy import special, stats

from simfit.density.divergences import DIVERGENCES
from simfit.density.kde import KernelDensity
from simfit.density.reduction import LearnedAxes, normal_axes, principal_axes

STEP, SHIFT = 0.002, 0.8
GRID = np.arange(-12, 12, STEP)
masses = arrays(float, 6, elements=st.floats(0.01, 1)).map(lambda values: values / values.sum())


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("kl", SHIFT**2 / 2),
        ("hellinger", -np.expm1(-(SHIFT**2) / 8)),
        ("tv", 2 * special.ndtr(SHIFT / 2) - 1),
        ("chi2", np.expm1(SHIFT**2)),
        ("l2", -STEP * np.expm1(-(SHIFT**2) / 4) / np.sqrt(np.pi)),
    ],
)
def test_divergences_of_shifted_normals(name, expected):
    p, q = STEP * stats.norm.pdf(GRID), STEP * stats.norm.pdf(GRID, SHIFT)
    assert DIVERGENCES[name](p, q) == pytest.approx(expected, rel=1e-5)


def test_jensen_shannon_of_half_overlapping_uniforms():
    assert DIVERGENCES["js"](np.array([0.5, 0.5, 0]), np.array([0, 0.5, 0.5])) == pytest.approx(np.log(2) / 2)


@given(masses, masses)
def test_divergences_agree_with_scipy_and_obey_pinsker(p, q):
    assert DIVERGENCES["js"](p, q) == pytest.approx(
        stats.entropy(p + q) - (stats.entropy(p) + stats.entropy(q)) / 2, abs=1e-7
    )
    assert DIVERGENCES["kl"](p, q) == pytest.approx(stats.entropy(p, q), abs=1e-12)
    assert 2 * DIVERGENCES["tv"](p, q) ** 2 <= DIVERGENCES["kl"](p, q) + 1e-12


@pytest.mark.parametrize("name", DIVERGENCES)
def test_slopes_are_derivatives(name):
    p, q = np.random.default_rng(0).dirichlet(np.full(8, 5), 2)
    term, slope = DIVERGENCES[name]
    assert slope(p, q) == pytest.approx((term(p, q + 1e-7) - term(p, q - 1e-7)) / 2e-7, abs=1e-6)


def test_kde_on_a_grid_is_scipys():
    rng = np.random.default_rng(0)
    points, weights, axis = rng.normal(size=(300, 1)), rng.random(300), np.arange(-6, 6, 0.02)
    reference = stats.gaussian_kde(points.T, 0.3, weights)
    kde = KernelDensity.on_grid([axis], np.sqrt(reference.covariance[0, 0]))
    assert kde(points, weights) / 0.02 == pytest.approx(reference(axis), abs=2e-3)


def test_kde_on_adaptive_nodes_tells_samples_apart():
    first, second, third = np.random.default_rng(0).normal(size=(3, 5000, 5))
    kde = KernelDensity.following(first, 60)
    assert kde(second).sum() == pytest.approx(1)
    assert DIVERGENCES["kl"](kde(third + 0.3), kde(second)) > 5 * DIVERGENCES["kl"](kde(third), kde(second))


def test_normal_scores_tame_tails_atoms_and_nan():
    values = np.r_[np.zeros(500), np.random.default_rng(0).pareto(0.5, 500) + 1][:, None]
    scores = normal_axes(values)(np.array([[0.0], [1e300], [np.nan]]))[:, 0]
    assert scores[0] == pytest.approx(special.ndtri(0.25))
    assert scores[2] < scores[0] < scores[1] < 3


def test_principal_axes_find_the_shared_direction():
    rng = np.random.default_rng(0)
    shared = rng.normal(size=1000)
    rows = np.exp(shared[:, None] + 0.2 * rng.normal(size=(1000, 3)))
    assert abs(np.corrcoef(principal_axes(rows, [0, 1, 2], 1)(rows)[:, 0], shared)[0, 1]) > 0.98


def test_learned_log_odds_are_the_true_ones():
    rng = np.random.default_rng(0)
    label, hidden = rng.random(6000) < 0.5, rng.normal(size=(6000, 2))
    rows = np.column_stack([rng.normal(2.0 * label - 1), hidden[:, 0]])
    axes = LearnedAxes(rows, label, hidden)(rows)
    assert np.median(abs(axes[:, 0] - 2 * rows[:, 0])) < 0.3
    assert axes[:, 1].std() > 0.9 > 0.2 > axes[:, 2].std()
