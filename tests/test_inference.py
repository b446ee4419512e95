"""The samplers and the bank on problems whose posteriors are known."""

import numpy as np
import pytest
from scipy import stats

import simfit
from simfit.inference.bank import Bank
from simfit.inference.calibration import assess, place
from simfit.inference.evidence import choose
from simfit.inference.mcmc import find_mode, sample_likelihood
from simfit.inference.priors import Priors
from simfit.inference.proposals import Mixture
from simfit.inference.smc import abc_smc

SIGMA = 0.3
OBSERVED = np.array([0.5, -0.1, 1.0])
PRIORS = Priors(
    {"free": stats.uniform(-5, 10), "bounded": stats.uniform(0, 3), "normal": stats.norm(0, SIGMA)}
)
POSTERIORS = [
    stats.norm(0.5, SIGMA),
    stats.truncnorm(0.1 / SIGMA, np.inf, -0.1, SIGMA),
    stats.norm(0.5, SIGMA / np.sqrt(2)),
]


class Toy:
    """Data are a function of the parameters plus normal noise."""

    def __init__(self, observed, mean=lambda theta: theta, sigma=SIGMA):
        self.observed, self.mean, self.sigma, self.calls = observed, mean, sigma, 0

    def simulate(self, theta, rng):
        self.calls += len(theta)
        return rng.normal(self.mean(theta), self.sigma)

    def distance(self, data):
        return np.linalg.norm(data - self.observed, axis=1)

    def regressors(self, theta):
        return theta

    def summariser(self, theta):
        return lambda data: data


def assert_matches(posterior):
    assert posterior.diagnostics["converged"]
    for draws, known in zip(posterior.sample(4000).T, POSTERIORS, strict=True):
        assert stats.ks_1samp(draws, known.cdf).statistic < 0.06


def log_likelihood(theta):
    return stats.norm.logpdf(OBSERVED, theta, SIGMA).sum(axis=1)


def test_emcee():
    assert_matches(sample_likelihood(log_likelihood, PRIORS, np.random.default_rng(0)))


def test_emcee_depends_on_its_seed_alone():
    first, second = (
        sample_likelihood(log_likelihood, PRIORS, np.random.default_rng(1)).draws for _ in range(2)
    )
    np.testing.assert_array_equal(first, second)


def test_emcee_says_when_it_has_not_converged():
    def ring(theta):
        return -0.5 * ((np.hypot(theta[:, 0], theta[:, 1] - 1.5) - 1.2) / 1e-4) ** 2

    assert not sample_likelihood(ring, PRIORS, np.random.default_rng(0), max_steps=500).diagnostics[
        "converged"
    ]


def test_adjusted_abc_within_its_budget():
    toy = Toy(OBSERVED)
    posterior = abc_smc(toy, PRIORS, 20_000, np.random.default_rng(0))
    assert_matches(posterior)
    assert posterior.diagnostics["adjusted"]
    assert posterior.diagnostics["simulations"] == toy.calls <= 20_000
    assert posterior.diagnostics["tolerances"][-1] < 0.5 * posterior.diagnostics["tolerances"][0]


def test_abc_keeps_every_mode():
    toy = Toy(np.array([0.0]), mean=lambda theta: np.sin(3 * theta), sigma=0.05)
    posterior = abc_smc(toy, Priors({"x": stats.uniform(-2.5, 5)}), 20_000, np.random.default_rng(0))
    mode = np.rint(posterior.draws[:, 0] / (np.pi / 3))
    assert np.bincount(mode.astype(int) + 2) / len(mode) == pytest.approx([0.2] * 5, abs=0.08)
    assert np.std(posterior.draws[:, 0] - mode * np.pi / 3) == pytest.approx(0.05 / 3, rel=0.2)


@pytest.mark.parametrize("prior", [stats.uniform(2, 3), stats.loguniform(1e-4, 1), stats.norm(1, 2)])
def test_normal_scores_give_the_prior(prior):
    z, priors = np.linspace(-3, 3, 41)[:, None], Priors({"x": prior})
    assert prior.cdf(priors.values(z)) == pytest.approx(stats.norm.cdf(z), abs=1e-5)
    assert priors.scores(priors.values(z)) == pytest.approx(z, abs=1e-9)


def test_mixture_weights_recover_the_prior():
    rng = np.random.default_rng(0)
    mixture = Mixture(rng.normal(0.3, 1.2, (2000, 3)), 2000)
    z = mixture.sample(40_000, rng)
    weights = np.exp(Priors.log_density(z) - mixture.log_density(z))
    assert weights.mean() == pytest.approx(1, abs=0.02)
    assert np.average(z, axis=0, weights=weights) == pytest.approx(np.zeros(3), abs=0.03)


def test_bank_reweights_seven_coins_to_a_binomial():
    def coin(theta, context, level):
        return np.where(level == 1, theta["p"], 1 - theta["p"])

    rng = np.random.default_rng(0)
    tosses = np.vstack([rng.random((30_000, 7)) < 0.3, rng.random((10_000, 7)) < 0.7])
    records = np.stack([np.zeros_like(tosses), tosses], axis=-1).astype(np.int16)
    never = np.full((len(records), 1, 2), np.nan)
    bank = Bank([coin] * 8, np.hstack([records, never]), [({"p": 0.3}, 30_000), ({"p": 0.7}, 10_000)])
    p = np.linspace(0.2, 0.8, 70)
    counted = bank.counter(tosses.sum(axis=1), 8)({"p": p})
    assert counted / len(bank) == pytest.approx(stats.binom.pmf(np.arange(8), 7, p[:, None]), abs=0.012)
    assert counted[-1] == pytest.approx(np.bincount(tosses.sum(axis=1), bank.weights({"p": 0.8})), rel=1e-3)


def test_any_simulator_of_vectors():
    def simulate(theta, rng):
        return rng.normal(theta, SIGMA) * [1, 1000, 1e-3]

    assert_matches(
        simfit.abc(simulate, PRIORS.distributions, OBSERVED * [1, 1000, 1e-3], budget=20_000, seed=0)
    )


def test_any_simulator_of_samples():
    rows = np.random.default_rng(0).normal(1.0, 1.0, (200, 1))
    posterior = simfit.abc(
        lambda theta, rng: rng.normal(theta[:, None], 1, (len(theta), 200, 1)),
        {"mean": stats.uniform(-3, 6)},
        rows,
        budget=5000,
        seed=0,
    )
    assert posterior.draws.mean() == pytest.approx(rows.mean(), abs=0.04)
    assert posterior.draws.std() == pytest.approx(200**-0.5, rel=0.25)


def test_failed_simulations_are_rejected_and_counted():
    failures = []

    def simulate(theta, rng):
        failures.append(np.sum(theta < 0))
        return np.where(theta < 0, np.nan, rng.normal(theta, SIGMA))

    posterior = simfit.abc(simulate, {"x": stats.uniform(-3, 6)}, [0.0], budget=20_000, seed=0)
    assert posterior.diagnostics["failed"] == sum(failures) > 0
    assert stats.ks_1samp(posterior.draws[:, 0], stats.halfnorm(0, SIGMA).cdf).statistic < 0.1
    with pytest.raises(simfit.InputError, match="failed"):
        simfit.abc(lambda theta, rng: theta * np.nan, {"x": stats.norm()}, [0.0], budget=1000, seed=0)


def test_a_simulator_that_raises_is_never_called_past_the_budget(caplog):
    calls = []

    def simulate(theta, rng):
        calls.append(len(theta))
        if (theta > 2).any():
            raise ZeroDivisionError("too far")
        return rng.normal(theta, SIGMA)

    posterior = simfit.abc(simulate, {"x": stats.uniform(-3, 6)}, [0.0], budget=10_000, seed=0)
    assert sum(calls) <= 10_000
    assert posterior.diagnostics["failed"] > 0
    assert posterior.diagnostics["first_error"] == "ZeroDivisionError: too far"
    assert "too far" in caplog.text
    assert stats.ks_1samp(posterior.draws[:, 0], stats.norm(0, SIGMA).cdf).statistic < 0.06
    with pytest.raises(simfit.InputError, match="ZeroDivisionError: too far"):
        simfit.abc(simulate, {"x": stats.uniform(3, 1)}, [0.0], budget=1000, seed=0)


@pytest.mark.slow
def test_a_mixture_of_two_widths():
    def simulate(theta, rng):
        return rng.normal(theta, rng.choice([0.1, 1.0], theta.shape))

    def gap(seed):
        draws = simfit.abc(simulate, {"x": stats.uniform(-10, 20)}, [0.0], budget=30_000, seed=seed).draws[
            :, 0
        ]
        return stats.ks_1samp(draws, lambda x: (stats.norm.cdf(x) + stats.norm.cdf(10 * x)) / 2).statistic

    assert (
        np.mean([gap(seed) for seed in range(5)])  # one run's gap is anywhere from 0.02 to 0.08
        < 0.06
    )


def test_the_mode_of_normal_priors_and_data():
    priors = Priors({"a": stats.norm(0, 1), "b": stats.norm(3, 2)})
    z = find_mode(lambda theta: theta - [1.0, -1.0], priors)
    assert priors.values(z[None])[0] == pytest.approx([0.5, -0.2], abs=0.01)


def test_model_probabilities_match_the_closed_form():
    widths = {"narrow": 0.2, "right": 1.0, "wide": 10.0}
    models = {
        name: (log_likelihood, Priors(dict.fromkeys("abc", stats.norm(0, width))), np.zeros(3))
        for name, width in widths.items()
    }
    evidence = np.array(
        [stats.norm.pdf(OBSERVED, 0, np.hypot(width, SIGMA)).prod() for width in widths.values()]
    )
    found = [model.probability for model in choose(models, np.random.default_rng(0)).values()]
    assert found == pytest.approx(evidence / evidence.sum(), rel=0.05)


@pytest.mark.parametrize(("width", "shift"), [(1.0, 0.0), (0.5, 0.0), (1.0, 0.5)])
def test_calibration_finds_narrow_and_biased_posteriors(width, shift):
    rng = np.random.default_rng(0)
    found = assess(place(np.zeros(2000), rng.normal(shift, 1, 2000) + rng.normal(0, width, (1000, 2000))))
    covered = np.diff(stats.norm(shift).cdf(stats.norm(0, width).interval(0.68)))[0]
    assert found.coverage68 == pytest.approx(covered, abs=3 * found.coverage68_error)
    assert found.bias == pytest.approx(shift, abs=3 * found.bias_error)
    assert (found.rank_p_value > 0.01) == ((width, shift) == (1, 0))


@pytest.mark.parametrize(
    ("adjust", "widths", "ran"),
    [
        (True, [0.1], "regression"),
        (True, [0.02, 0.2], "mixture"),
        ("mixture", [0.1], "mixture"),
        ("regression", [0.02, 0.2], None),
        (False, [0.1], None),
    ],
)
def test_the_adjustment_can_be_chosen_and_is_named(adjust, widths, ran):
    def simulate(theta, rng):
        return rng.normal(theta, rng.choice(widths, theta.shape))

    posterior = simfit.abc(simulate, {"a": stats.uniform(-3, 6)}, [1.0], budget=20_000, seed=0, adjust=adjust)
    assert posterior.diagnostics["adjustment"] == ran
    assert (ran or "no adjustment") in posterior.diagnostics["method"]
    assert np.median(posterior.draws) == pytest.approx(1, abs=0.03)


def test_an_adjustment_that_cannot_run_is_refused():
    for adjust, words in (("mixture", "up to 32 numbers, not 40"), ("linear", "one of regression, mixture")):
        with pytest.raises(simfit.InputError, match=words):
            simfit.abc(None, {"a": stats.norm()}, np.zeros(40), budget=1000, seed=0, adjust=adjust)


@pytest.mark.slow
def test_a_sharp_core_keeps_its_broad_wings():
    def simulate(theta, rng):
        return rng.normal(theta, rng.choice([1.0, 0.1], (len(theta), 1)))

    priors = {name: stats.uniform(-10, 20) for name in "ab"}
    runs = (
        simfit.abc(simulate, priors, [0.5, 0.5], budget=20_000, seed=seed, adjust=False)
        for seed in range(10, 16)
    )
    assert np.mean([run.draws.std() for run in runs]) == pytest.approx(np.sqrt(0.505), rel=0.2)
