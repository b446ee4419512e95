import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from sklearn.datasets import make_circles
from sklearn.metrics.pairwise import rbf_kernel
from sklearn.utils.estimator_checks import check_estimator

from simfit import InputError
from simfit.labels import wnd


def sample(seed, per_class=(12, 20, 9), columns=6):
    rng = np.random.default_rng(seed)
    y = np.repeat(np.arange(len(per_class)), per_class)
    return rng.normal(size=(len(y), columns)) + rng.normal(size=(len(per_class), columns))[y], y


@pytest.mark.parametrize("kind", [wnd.FisherSelector, wnd.WNDClassifier, wnd.SoftScaler, wnd.KernelMap])
def test_estimators_pass_scikit_learns_checks(kind):
    check_estimator(kind(), on_skip=None)


def test_fisher_scores_by_hand():
    x = np.array([[0, 5, 0], [2, 5, 0], [4, 5, 1], [6, 5, 1], [8, 5, 1.0]])
    scores = wnd.fisher_scores(x, np.array([0, 0, 1, 1, 1]))
    assert_allclose(scores[:2], [(3**2 + 2**2) / ((2 + 4) / 2), 0])
    assert_allclose(
        scores[2], (0.6**2 + 0.4**2) / (1e-3 * 0.24)
    )  # constant in each class: the floor holds it


def test_selection_keeps_the_best_twentieth():
    x, y = sample(0, columns=2919)
    selector = wnd.FisherSelector().fit(x, y)
    kept = selector.get_support()
    assert kept.sum() == 146
    assert selector.scores_[kept].min() > selector.scores_[~kept].max()
    with pytest.raises(InputError, match="fraction"):
        wnd.FisherSelector(5).fit(x, y)


@given(st.integers(0, 1000))
def test_probabilities_follow_the_papers_equation(seed):
    (x, y), new = sample(seed), 2 * sample(seed + 1)[0]
    train, test = ((100 * (part - x.min(axis=0)) / np.ptp(x, axis=0)).clip(0, 100) for part in (x, new))
    squares = (test[:, None] - train) ** 2 @ wnd.fisher_scores(train, y) ** 2
    similarities = np.transpose([np.mean(squares[:, y == label] ** -5, axis=1) for label in range(3)])
    expected = similarities / similarities.sum(axis=1, keepdims=True)
    assert_allclose(wnd.WNDClassifier().fit(x, y).predict_proba(new), expected, rtol=1e-8)


def test_logarithms_survive_where_powers_would_not():
    x, y = sample(1)
    classifier = wnd.WNDClassifier(power=500).fit(x, y)
    assert np.isfinite(classifier.predict_log_proba(np.vstack([x, x + 0.5]))).all()
    assert (classifier.predict(x) == y).all()


@given(st.floats(-20, 20), st.sampled_from([wnd.wndchrm_classifier, wnd.image_classifier]))
def test_the_features_units_do_not_matter(exponent, make):
    x, y = sample(2, columns=40)
    scaled = (x + 7) * 10 ** np.linspace(0, exponent, 40)
    plain, other = (make().fit(values[::2], y[::2]).predict_proba(values[1::2]) for values in (x, scaled))
    assert_allclose(other, plain, atol=1e-4)


def test_the_leading_columns_get_their_share():
    x = np.random.default_rng(0).standard_cauchy((200, 12))
    variances = wnd.SoftScaler(10, 0.2).fit_transform(x).var(axis=0)
    assert_allclose(variances, [0.02] * 10 + [0.4] * 2)
    assert_allclose(wnd.SoftScaler(12).fit_transform(x).var(axis=0), 1 / 12)
    assert not wnd.SoftScaler().fit(np.ones((5, 2))).transform(x[:, :2]).any()


def test_the_map_reproduces_the_kernel_even_when_samples_repeat():
    x = np.tile(sample(3)[0], (2, 1))
    mapped = wnd.KernelMap().fit_transform(x)
    assert_allclose(mapped @ mapped.T, rbf_kernel(x, gamma=0.3), atol=1e-5)
    assert wnd.KernelMap(size=10).fit_transform(x).shape == (len(x), 10)


def test_the_default_learns_a_curved_boundary():
    x, y = make_circles(400, noise=0.1, factor=0.4, random_state=0)
    assert wnd.image_classifier().fit(x[:200], y[:200]).score(x[200:], y[200:]) > 0.95
