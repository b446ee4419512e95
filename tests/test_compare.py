"""Comparing two samples: false alarms, power, matching, and users' tables."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from small_fits import SMALL

import simfit
from simfit.config.experiment import load_experiment
from simfit.density.permutation import Strata
from simfit.samples.forward import ForwardModel
from simfit.samples.observed import observe


def sample(rng, n, redshift=1.0, shift=0.0):
    """Statistics that are skewed, tied and correlated, and that follow the redshift."""
    z = rng.gamma(6, redshift / 6, n)
    hidden = rng.standard_normal(n) + 1.5 * z + shift
    return {
        "redshift": z,
        "I": np.maximum(np.exp(hidden + rng.standard_normal(n)) - 5, 0),
        "A": hidden + rng.standard_normal(n),
        "G": np.where(rng.random(n) < 0.1, np.nan, rng.standard_normal(n)),
    }


@pytest.mark.parametrize(("redshift", "match"), [(1.0, ()), (1.6, "redshift")])
@pytest.mark.slow
def test_false_alarms(redshift, match):
    rng = np.random.default_rng(0)
    p_values = [
        simfit.compare(sample(rng, 150), sample(rng, 250, redshift), match=match, permutations=99).p_value
        for _ in range(150)
    ]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01
    assert 0.01 < np.mean(np.less_equal(p_values, 0.05)) < 0.1


def test_matching_keeps_a_real_difference_and_says_where():
    rng = np.random.default_rng(1)
    near, far = sample(rng, 600), sample(rng, 600, 1.6)
    assert simfit.compare(near, far).p_value == 0.001
    found = simfit.compare(near, sample(rng, 600, 1.6, shift=-0.6), match="redshift")
    rows = {row["name"]: row for row in found.statistics}
    assert rows["asymmetry"]["p_value"] == 0.001 < 0.05 < rows["gini"]["p_value"]
    assert rows["asymmetry"]["median_first"] - rows["asymmetry"]["median_second"] == pytest.approx(
        0.6, abs=0.3
    )
    assert found.matched_in["gap"][0] < 0.03


def test_a_difference_that_no_one_statistic_shows():
    rng = np.random.default_rng(2)
    tables = [
        dict(zip("AG", rng.multivariate_normal([0, 0], [[1, r], [r, 1]], 500).T, strict=True))
        for r in (0.7, 0)
    ]
    found = simfit.compare(*tables)
    assert found.p_value < 0.01 < 0.05 < found.statistics["p_value"].min()


def test_gaps_and_divergences_against_known_answers():
    rng = np.random.default_rng(3)
    first, second = rng.normal(0, 1, 20_000), rng.normal(0.5, 1, 30_000)
    found = simfit.compare({"A": first}, {"A": second}, permutations=99)
    assert found.statistics["gap"][0] == pytest.approx(stats.ks_2samp(first, second).statistic)
    assert found.statistics["median_second"][0] == pytest.approx(np.median(second), abs=1e-3)
    exact = {"kl": 0.125, "hellinger": 1 - np.exp(-0.25 / 8), "tv": 2 * stats.norm.cdf(0.25) - 1}
    assert {name: found.divergences[name] for name in exact} == pytest.approx(exact, rel=0.12)


@given(st.integers(0, 1000), st.integers(1, 3), st.sampled_from([0, 1, 6]))
def test_matched_samples_give_each_group_one_weight(seed, columns, decimals):
    rng = np.random.default_rng(seed)
    second = rng.random(400) < 0.3
    strata = Strata.matching(np.round(rng.normal(0.5 * second[:, None], 1, (400, columns)), decimals), second)
    weights, matched = strata.weights(), strata.groups >= 0
    first, other = (
        np.bincount(strata.groups[matched], (weights[k] * (second == k))[matched]) for k in (0, 1)
    )
    assert first == pytest.approx(other)
    assert first.sum() == pytest.approx(1)
    assert not weights[:, ~matched].any()


@pytest.mark.slow
def test_a_tenth_of_pairs_is_told_from_a_quarter():
    def measured(seed, fraction):
        observed, model = (
            {"mock": {"n": 800, "truth": {"f0": fraction}}},
            {**SMALL["model"], "evolution": "constant"},
        )
        given = load_experiment(
            {**SMALL, "seed": seed, "observed": observed, "model": model, "parameters": {}}
        )
        return Table(observe(given, ForwardModel.from_experiment(given), 1).targets)

    few, again, many = measured(1, 0.1), measured(2, 0.1), measured(3, 0.25)
    assert simfit.compare(few, many).p_value < 0.01 < 0.05 < simfit.compare(few, again).p_value


def test_the_command_and_every_kind_of_table(cli):
    rng = np.random.default_rng(4)
    first, second = sample(rng, 200), sample(rng, 300, shift=0.8)
    pd.DataFrame(first).to_csv("a.csv", sep=";", decimal=",", encoding="utf-8-sig", index=False)
    renamed = {
        "z": second["redshift"],
        "SM_I": second["I"],
        "$a<b$": second["A"],
        "gini": np.nan_to_num(second["G"], nan=-99),
    }
    Table(renamed).write("b.ecsv")
    pairs = "I=sm_i,A=$a<b$"
    status, printed = cli(
        "compare", "a.csv", "b.ecsv", "--columns", pairs, "--columns", "G", "--match", "redshift", "-o", "out"
    )
    summary = json.loads(Path("out/summary.json").read_text())
    found = simfit.compare(
        pd.DataFrame(first), Table(second), columns=["I", "A", "G"], match={"redshift": "redshift"}
    )
    assert status == 0
    assert "The samples differ (p = 0.001), in " in printed
    assert summary["divergences"] == pytest.approx(found.divergences)
    assert set(summary["divergences"]) == {"kl", "js", "hellinger", "tv", "chi2", "l2"}
    report = Path("out/report.html").read_text(encoding="utf-8")
    assert report.count("data:image/png") == 3
    assert "$a&lt;b$" in report


@pytest.mark.parametrize(
    ("second", "options", "words"),
    [
        ({"x": np.arange(50.0)}, {}, "share none of the eight statistics"),
        ({"A": np.arange(5.0)}, {}, "the second table has 5 galaxies"),
        ({"A": np.full(50, np.nan)}, {}, "column 'a' has no values"),
        ({"A": np.arange(50.0)}, {"columns": "A=B"}, "the second table has no column 'b'"),
        (
            {"A": np.arange(50.0), "mass": np.geomspace(1e6, 1e11, 50)},
            {"match": "mass"},
            "mass runs from 1e\\+06",
        ),
        ({"A": np.arange(50.0)}, {"permutations": 5}, "permutations"),
        (7, {}, "the second table is not a table"),
    ],
)
def test_bad_input_is_explained(second, options, words):
    with pytest.raises(simfit.InputError, match=words):
        simfit.compare({"A": np.arange(50.0), "mass": np.linspace(9, 11, 50)}, second, **options)


def test_real_against_simulated_galaxies(data):
    tables = data / "candels-statistics/statistics_iband.csv", data / "tng100-statistics/f200w.txt.gz"
    found = simfit.compare(*tables, columns="G=sm_gini,M20=sm_m20,C=sm_c,A=sm_a", match="redshift")
    assert found.p_value == 0.001
    assert found.matched_in["gap"][0] < 0.15
