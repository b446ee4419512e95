import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st

from simfit import InputError
from simfit.labels.matching import match
from simfit.labels.schema import Voting
from simfit.labels.votes import read_votes, union
from simfit.survey import delimited
from simfit.survey.tables import read_table

BIG = 8647474690312307154  # an SDSS id, which a float cannot hold


@pytest.fixture
def read(tmp_path):
    def read(text, **given):
        (tmp_path / "votes.csv").write_text(text, encoding="utf-8")
        return read_votes(read_table(tmp_path / "votes.csv"), Voting(**given))

    return read


@pytest.mark.parametrize(
    ("text", "given"),
    [
        ("id,merger\na,0.25\nb,1\nc,\n", {}),
        ("\ufeffID;Merger\r\na;0,25\r\nb;1\r\nc;NA\r\n", {}),
        ("id,remarks,merger\na,checked,0.25\nb,,1\nc,see 2,\n", {}),
        ("id,merger\na,25%\nb,100 %\nc,\n", {}),
        ("id,merger\na,25\nb,100\nc,\n", {"total": 100}),
        ("id,merger,n_votes\na,1,4\nb,3,3\nc,0,0\n", {}),
        ("id,merger,num_votes\na,0.25,4\nb,1.0,3\nc,0,0\n", {}),
        ("key,m,seen\na,1,4\nb,1,1\nc,0,0\n", {"id": "key", "total": "seen", "questions": {"merger": "M"}}),
        ("id,user,merger\na,1,1\na,2,0\na,3,0\na,4,0\nb,1,1\nc,1,\n", {}),
        ("id,user,merger\nb,1,Yes\na,1,TRUE\na,2,no\na,3,n\na,4,False\nc,1,\n", {}),
        (
            "id,annotator,class\na,p,disc\na,p,Merger\na,q,disc\na,r,disc\na,s,star\nb,p,disc|merger\nc,p,\n",
            {"questions": {"merger": {"columns": "class", "answers": "merger"}}},
        ),
    ],
)
def test_every_layout_gives_the_same_fractions(read, text, given):
    votes = read(text, **given)
    assert votes.ids == ["a", "b", "c"]
    assert list(votes.questions) == ["merger"]
    np.testing.assert_allclose(votes.questions["merger"].fractions, [0.25, 1, np.nan])


@pytest.mark.parametrize(
    ("text", "given", "words"),
    [
        ("id,merger\na,3\nb,1\n", {}, "row 1: 3 is not a fraction"),
        ("id,merger,total\na,2,4\nb,5,4\n", {}, "row 2: 5 is more than the total"),
        ("id,merger,total\na,1,4\nb,0,4\n", {}, "may be counts or fractions"),
        ("id,merger,total\na,2,inf\nb,3,4\n", {}, "row 1: inf is not a number of votes"),
        ("id,merger\na,-99\nb,1\n", {}, "is negative"),
        ("id,merger\na,0.5\nb,maybe\n", {}, "'maybe' is not a number"),
        ("id,merger\na,0.5\na,0.1\n", {}, "repeats 1 ids"),
        ("id,merger\n8.64747E+18,0.5\nb,0.1\n", {}, "has lost digits"),
        ("id,merger\na,0.5\n", {"questions": "mergers"}, "did you mean 'merger'"),
        ("id,user,merger\na,p,0.5\n", {}, "is not one annotator's vote"),
        (
            "id,user,class\na,p,disc\n",
            {"questions": {"m": {"columns": "class", "answers": "x"}}},
            "no vote is for x",
        ),
    ],
)
def test_bad_votes_are_refused_with_their_cause(read, text, given, words):
    with pytest.raises(InputError, match=words):
        read(text, **given)


@pytest.mark.parametrize(("estimate", "expected"), [("low", [2, 4]), ("high", [3, 5]), ("mean", [2.5, 4.5])])
def test_overlapping_counts_never_exceed_the_total(read, estimate, expected):
    question = {"columns": ["irregular", "merger"], "estimate": estimate}
    votes = read("irregular merger votes\n2 1 5\n4 3 5\n", questions={"odd": question})
    assert votes.ids is None
    np.testing.assert_allclose(5 * votes.questions["odd"].fractions, expected)


@given(st.lists(st.tuples(st.booleans(), st.booleans()), min_size=1, max_size=12))
def test_the_true_union_lies_between_the_estimates(ballots):
    first, second = np.mean(ballots, axis=0)
    assert (
        union([first, second], "low") - 1e-12
        <= np.any(ballots, axis=1).mean()
        <= union([first, second], "high") + 1e-12
    )


def test_each_annotators_overlap_is_exact(read):
    text = "id,user,irregular,merger\na,p,1,1\na,q,0,1\na,r,0,0\na,s,0,0\n"
    assert read(text, questions={"odd": ["irregular", "merger"]}).questions["odd"].fractions == [0.5]


@pytest.mark.parametrize("suffix", [".csv", ".fits", ".parquet"])
@pytest.mark.parametrize("large", [0, 2**23])
def test_long_ids_keep_every_digit(tmp_path, monkeypatch, suffix, large):
    monkeypatch.setattr(delimited, "_LARGE", large)
    Table({"objid": [BIG, BIG + 1], "merger": [0.1, 0.9]}).write(path := tmp_path / f"votes{suffix}")
    votes = read_votes(read_table(path), Voting())
    assert votes.ids == [str(BIG), str(BIG + 1)]
    assert votes.questions["merger"].fractions.tolist() == [0.1, 0.9]


def test_a_join_reports_both_sides(read):
    votes = read("id,user,merger\n7,p,1\n9,p,0\n8,p,0\n8,q,1\n")
    joined = match(["008", "001", "007"], votes.ids, ("images", "votes"))
    assert (joined.only_galaxies, joined.only_other) == (["001"], ["9"])
    tally = votes.questions["merger"].take(joined.rows)
    np.testing.assert_array_equal(tally.fractions, [0.5, np.nan, 1])
    assert sorted(zip(tally.ballots.galaxy, tally.ballots.yes, strict=True)) == [
        (0, False),
        (0, True),
        (2, True),
    ]
    assert match(["07", "7"], ["7"], ("", "")).rows.tolist() == [-1, 0]
    with pytest.raises(InputError, match="no id matches"):
        match(["stamp_7"], ["7"], ("images", "votes"))


ANSWERS = "id,none,minor,major,merging\na,1,1,3,5\nb,8,6,4,2\n"
PARTS = ["none", "minor", "major", "merging"]


@pytest.mark.parametrize(
    ("text", "total"),
    [
        (ANSWERS, PARTS),
        (ANSWERS, " + ".join(PARTS)),
        ("id,major,merging,n_votes\na,3,5,10\nb,4,2,20\n", None),
        ("id,none,minor,major,merging\na,0.1,0.1,0.3,0.5\nb,0.4,0.3,0.2,0.1\n", None),
        ("id,none,minor,major,merging\na,0.05,0.05,0.15,0.25\nb,0.04,0.03,0.02,0.01\n", PARTS),
    ],
)
def test_answers_that_exclude_each_other_add_up(read, text, total):
    votes = read(text, total=total, questions={"merger": ["merging", "major"]})
    np.testing.assert_allclose(votes.questions["merger"].fractions, [0.8, 0.3])


def test_any_number_of_answers_and_the_totals_that_they_make(read):
    votes = read(ANSWERS, total=PARTS, questions={"disturbed": PARTS[1:]})
    np.testing.assert_allclose(votes.questions["disturbed"].fractions, [0.9, 0.6])
    assert (votes.questions["disturbed"].totals.tolist(), votes.columns >= set(PARTS)) == ([10, 20], True)


def test_answers_that_overlap_are_not_added(read):
    votes = read("irregular merger votes\n2 1 5\n4 3 5\n", questions={"odd": ["irregular", "merger"]})
    np.testing.assert_allclose(5 * votes.questions["odd"].fractions, [2.5, 4.5])
    assert "in 1 rows, so they are taken to overlap" in votes.warnings[0]


def test_one_unknown_answer_among_known_ones_is_refused(read):
    text = "id,user,class\na,p,merger\na,q,none\na,r,N/A\n"
    with pytest.raises(InputError, match="no vote is for interactng"):
        read(text, questions={"m": {"columns": "class", "answers": ["merger", "interactng"]}})
    assert read(text, questions={"m": {"columns": "class", "answers": "merger"}}).questions[
        "m"
    ].fractions == [0.5]


def test_no_column_of_votes_is_dropped_in_silence(read):
    votes = read("id,merger,class\n1,6.00E-01,disc\n2,0.00E+00,star\n")
    assert votes.questions["merger"].fractions.tolist() == [0.6, 0]
    assert votes.warnings[0].endswith("not questions: class.")
