import json
from pathlib import Path

import numpy as np
import pytest
import yaml
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import binom

from simfit.labels.panels import Panel, Repeat
from simfit.labels.risks import enough
from simfit.labels.votes import Ballots, Tally


def binomial(fractions):
    return Panel(Tally(np.asarray(fractions), np.full(len(fractions), np.nan)))


@given(st.lists(st.floats(0, 1), min_size=1, max_size=8), st.integers(0, 100))
def test_each_new_annotator_adds_one_vote_to_the_earlier_ones(fractions, seed):
    votes = binomial(fractions).draw(12, np.random.default_rng(seed)) * np.arange(1, 13)[:, None]
    assert set(np.round(np.diff(votes, axis=0, prepend=0), 9).ravel()) <= {0, 1}


def test_votes_are_binomial():
    votes = np.rint(7 * binomial(np.full(20_000, 0.3)).draw(7, np.random.default_rng(0))[-1]).astype(int)
    np.testing.assert_allclose(
        np.bincount(votes, minlength=8) / 20_000, binom.pmf(range(8), 7, 0.3), atol=0.01
    )


def test_real_annotators_are_drawn_whole_and_end_at_the_recorded_fractions():
    votes = np.random.default_rng(0).random((30, 5)) < 0.5
    galaxy, annotator = np.indices(votes.shape).reshape(2, -1)
    seen = (galaxy > 0) | (annotator < 2)  # only two people saw the first galaxy
    tally = Tally.of(Ballots(galaxy[seen], annotator[seen], votes.ravel()[seen]), 30)
    draws = [Panel(tally, real=True).draw(5, np.random.default_rng(seed)) for seed in range(30)]
    firsts = {int(np.flatnonzero((drawn[0, 1:] == votes[1:].T).all(axis=1))[0]) for drawn in draws}
    assert firsts == set(range(5))
    np.testing.assert_allclose(draws[0][-1], tally.fractions)
    assert draws[0][1, 0] == tally.fractions[0]


def test_the_risk_of_a_perfect_statistic_is_that_of_the_panels_mistakes():
    """Votes are right 70% of the time, so with equal classes the risk is twice the chance of a wrong majority."""
    x = np.repeat([0.0, 1.0], 400)
    job = Repeat(
        method="forest",
        x=x[:, None],
        panel=binomial(0.3 + 0.4 * x),
        counts=(1, 5, 21),
        shares=((40, 21),),
        seed=0,
    )
    own, reference, shared = (np.mean(part, axis=0) for part in zip(*map(job, range(5)), strict=True))
    np.testing.assert_allclose(own, 2 * binom.cdf([0, 2, 10], [1, 5, 21], 0.7), atol=0.05)
    assert (reference.tolist(), shared.tolist()) == ([0, 0, 0], [1])  # one galaxy teaches nothing


def test_enough_is_where_the_curve_flattens():
    counts = (1, 3, 5, 11, 21, 43)
    assert enough(counts, np.array([[0.8, 0.6, 0.55, 0.51, 0.49, 0.51]]), 0.03) == 11
    assert enough(counts, np.array([[0.8, 0.7, 0.6, 0.5, 0.4, 0.3]]), 0.03) is None


@pytest.fixture
def run(cli):
    rng = np.random.default_rng(0)
    x = rng.normal(size=120)
    Table({"id": np.arange(120), "a": x}).write("table.csv")
    galaxy, person = np.indices((120, 9)).reshape(2, -1)
    Table({"id": galaxy, "annotator": person, "odd": rng.random(1080) < expit(2 * x[galaxy])}).write(
        "ballots.csv"
    )
    Table({"id": np.arange(120), "odd": expit(2 * x)}).write("fractions.csv")

    def run(votes, **annotators):
        experiment = {"observed": {"table": "table.csv"}, "votes": {"table": votes}, "annotators": annotators}
        Path("it.yaml").write_text(yaml.safe_dump(experiment))
        return cli("annotators", "it.yaml", "-o", "out", "--workers", 1)

    return run


def test_the_command_resamples_annotators_and_shares_out_a_budget(run):
    status, printed = run(
        "ballots.csv", draw="annotators", repeats=6, change=[1, 9], budgets=60, method="pcr"
    )
    odd = json.loads(Path("out/summary.json").read_text())["questions"]["odd"]
    assert status == 0 and "60 votes are best spent" in printed
    assert odd["counts"] == [1, 3, 5, 7, 9]
    assert odd["risk"][-1] == odd["reference_risk"][-1]
    assert odd["change"]["mean"] == pytest.approx(odd["risk"][0]["mean"] - odd["risk"][-1]["mean"])
    assert odd["change"]["mean"] > 0.1
    assert [(way["annotators"], way["galaxies"]) for way in odd["budgets"][0]["ways"]] == [
        (1, 60),
        (3, 20),
        (5, 12),
    ]
    assert len(Table.read("out/change.ecsv")) == 6


@pytest.mark.parametrize(
    ("votes", "annotators", "words"),
    [
        ("fractions.csv", {"draw": "annotators"}, "needs votes with a row per annotator"),
        ("ballots.csv", {"draw": "annotators", "counts": [1, 10]}, "a typical galaxy has 9"),
        ("fractions.csv", {"counts": 3}, "at least two"),
        ("fractions.csv", {"change": [11, 3]}, "the smaller first"),
        ("fractions.csv", {"budgets": 5}, "5 votes cannot be spent"),
    ],
)
def test_impossible_requests_are_refused(run, votes, annotators, words):
    status, printed = run(votes, **annotators)
    assert status == 1 and words in printed
