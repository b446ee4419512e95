import json
import pickle
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import yaml
from astropy.io import fits
from astropy.table import Table
from PIL import Image
from scipy.special import expit
from scipy.stats import norm
from sklearn import metrics
from sklearn.ensemble import RandomForestRegressor
from sklearn.utils.estimator_checks import check_estimator

from simfit.density.reduction import NormalScores
from simfit.labels import storage
from simfit.labels.classify import classify
from simfit.labels.consistency import check_labels
from simfit.labels.methods import METHODS
from simfit.labels.schema import Consistency
from simfit.labels.splits import SplitScores, Trial, chosen_on_training, run_trials
from simfit.learning.classifier import VoteClassifier
from simfit.learning.novelty import Novelty
from simfit.learning.prevalence import corrected_fraction
from simfit.learning.regressions import Lasso, PrincipalComponents, SupportVectors
from simfit.learning.scores import best_threshold, confusion, halves, majority, measures
from simfit.learning.trees import Boosting, Forest

ROOT = Path(__file__).parents[1]
RISK = 2


def voted(n, seed=0):
    """Three columns, of which the first two decide the votes of five annotators."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, 3))
    return x, rng.binomial(5, expit(2.5 * x[:, 0] + x[:, 1] - 1.5)) / 5


def write(path, **experiment):
    path.write_text(yaml.safe_dump(experiment, sort_keys=False), encoding="utf-8")
    return path


def test_measures_agree_with_scikit_learn():
    classes, calls = np.random.default_rng(0).integers(2, size=(2, 101))
    expected = [
        metrics.recall_score(classes, calls),
        metrics.recall_score(classes, calls, pos_label=0),
        2 - 2 * metrics.balanced_accuracy_score(classes, calls),
        1 - metrics.accuracy_score(classes, calls),
        metrics.precision_score(classes, calls),
        metrics.precision_score(classes, calls, pos_label=0),
    ]
    np.testing.assert_allclose(measures(confusion(classes, calls)), expected)


def test_the_threshold_lies_midway_between_two_normals_however_rare_one_is():
    common, rare = (norm.ppf((np.arange(n) + 0.5) / n, mean, 0.06) for n, mean in ((5000, 0.2), (300, 0.4)))
    classes = np.repeat([0, 1], [5000, 300])
    assert best_threshold(np.concatenate([common, rare]), classes) == pytest.approx(0.3, abs=0.003)


def test_ties_are_broken_at_random_by_the_seed_and_halves_share_each_class():
    fractions = np.repeat([0.4, 0.5, 0.6], 400)
    classes = majority(fractions, np.random.default_rng(1))
    np.testing.assert_array_equal(classes, majority(fractions, np.random.default_rng(1)))
    np.testing.assert_allclose(classes.reshape(3, -1).mean(axis=1), [0, 0.5, 1], atol=0.07)
    training, test = halves(classes, np.random.default_rng(2))
    assert sorted([*training, *test]) == list(range(1200))
    assert abs(classes[training].sum() - classes[test].sum()) <= 1


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize(
    "estimator",
    [Forest(10), Boosting(20), Lasso(), PrincipalComponents(), SupportVectors(), VoteClassifier(Lasso())],
    ids=lambda one: type(one).__name__,
)
def test_estimators_pass_scikit_learns_checks(estimator):
    check_estimator(estimator)


def test_the_forest_is_the_papers_and_agrees_with_scikit_learns():
    x, fractions = voted(600)
    ours = Forest(random_state=0).fit(x, fractions)
    leaves = [tree["num_leaves"] for one in ours.boosters_ for tree in one.dump_model()["tree_info"]]
    assert (len(leaves), max(leaves)) == (500, 8)
    theirs = RandomForestRegressor(200, max_leaf_nodes=8, max_features=1, random_state=0).fit(x, fractions)
    new = voted(500, 1)[0]
    assert np.corrcoef(ours.predict(new), theirs.predict(new))[0, 1] > 0.98
    np.testing.assert_allclose(ours.feature_importances_, theirs.feature_importances_, atol=0.07)


def test_out_of_bag_predictions_have_not_seen_their_own_votes():
    x, noise = voted(300)[0], np.random.default_rng(1).random(300)
    forest = Forest(random_state=0).fit(x, noise)
    assert np.corrcoef(forest.predict(x), noise)[0, 1] > 0.4
    assert abs(np.corrcoef(forest.oob_prediction_, noise)[0, 1]) < 0.17


def test_normal_scores_are_normal_and_centre_ties_and_gaps():
    x = np.column_stack([np.exp(voted(2000)[0][:, 0]), np.ones(2000), np.full(2000, np.nan)])
    z = NormalScores().fit_transform(x)
    assert np.median(np.abs(z[:, 0] - np.log(x[:, 0]))) < 0.05
    np.testing.assert_allclose(z[:, 1:], 0, atol=1e-9)


@pytest.mark.parametrize("method", METHODS)
def test_each_method_learns_votes_but_not_shuffled_ones_and_survives_saving(method, tmp_path):
    x, fractions = voted(240)
    x[::17, 2] = np.nan
    trials = [
        Trial(method=method, x=x, fractions=fractions, seed=0, shuffle=shuffle) for shuffle in (False, True)
    ]
    (real,), (shuffled,) = run_trials(trials[:1], 2, 1), run_trials(trials[1:], 8, 1)
    assert real.measures[:, RISK].mean() < 0.55
    assert shuffled.measures[:, RISK].mean() == pytest.approx(1, abs=0.11)  # three standard errors
    fitted = VoteClassifier(METHODS[method].make(0), random_state=0).fit(x, fractions > 0.5)
    storage.save({"it": fitted}, tmp_path / "model.npz")
    np.testing.assert_array_equal(
        storage.load(tmp_path / "model.npz")["it"].predict_proba(x), fitted.predict_proba(x)
    )


def test_a_sweep_chooses_by_the_training_risk_alone():
    lucky = SplitScores(np.zeros((2, 6)), np.array([0.5, 0.1]), None)
    other = SplitScores(np.ones((2, 6)), np.array([0.3, 0.3]), None)
    chosen, found = chosen_on_training([lucky, other])
    assert (chosen.tolist(), found[:, RISK].tolist()) == ([1, 0], [1, 0])


@pytest.mark.parametrize("method", ["forest", "wndchrm"])
def test_probabilities_are_calibrated_on_new_galaxies(method):
    (x, fractions), (new, votes) = voted(1500), voted(4000, 1)
    chances = (
        VoteClassifier(METHODS[method].make(0), random_state=0)
        .fit(x, fractions > 0.5)
        .predict_proba(new)[:, 1]
    )
    errors = [np.mean(chances[rows] - (votes[rows] > 0.5)) for rows in np.array_split(np.argsort(chances), 5)]
    assert np.mean(np.abs(errors)) < 0.035  # sampling alone gives about 0.015


def test_corrected_fractions_cover_the_truth_of_a_sample_with_another_mix():
    rng, covered = np.random.default_rng(0), []
    for _ in range(60):
        hits, alarms = rng.binomial(100, 0.78), rng.binomial(900, 0.14)
        calls = rng.random(3000) < 0.3 * 0.78 + 0.7 * 0.14
        found = corrected_fraction(calls, np.array([[900 - alarms, alarms], [100 - hits, hits]])).corrected
        covered.append(found.lo68 < 0.3 < found.hi68)
    assert np.mean(covered) == pytest.approx(0.68, abs=0.15)
    assert corrected_fraction(calls, np.array([[450, 450], [48, 52]])).corrected is None


@pytest.mark.parametrize("odds", [1.0, 0.3])
def test_the_label_check_recovers_a_bias_against_small_faint_galaxies(odds):
    rng = np.random.default_rng(0)
    statistic, size = rng.normal(size=(2, 3000))
    statistic += 0.5 * size  # large galaxies differ in earnest, which is no fault of the labels
    fractions = rng.binomial(4, expit(statistic - 1 + np.log(odds) * (size < 0))) / 4
    found = check_labels(
        np.column_stack([statistic, size, size]), fractions, Consistency(size_cut=0, signal_cut=0)
    )
    assert found.odds_ratio["value"] == pytest.approx(odds, rel=0.13)
    assert (found.p_value < 0.01) == (odds != 1)


def test_novelty_ranks_a_galaxy_off_the_sequence_first():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(400, 1)) + 0.1 * rng.normal(size=(400, 4))
    x[7] = [1, -1, 1, -1]  # ordinary in each column by itself
    scores = Novelty().fit(x).score_samples(x)
    assert (scores.argmax(), np.median(scores)) == (7, pytest.approx(1))


@pytest.fixture(scope="module")
def two_files(tmp_path_factory):
    """The paper's layout, with no ids, and a run on it."""
    folder, (x, fractions) = tmp_path_factory.mktemp("two"), voted(200)
    np.savetxt(folder / "statistics.txt", x, header="M I D", comments="")
    np.savetxt(
        folder / "votes.txt", np.column_stack([np.zeros(200), fractions]), header="nonreg merger", comments=""
    )
    (folder / "fit.json").write_text(
        json.dumps({"merger_fraction": dict.fromkeys(("median", "lo68", "hi68", "lo95", "hi95"), 0.123)})
    )
    path = write(
        folder / "two.yaml",
        observed={"table": "statistics.txt"},
        votes={"table": "votes.txt"},
        classify={
            "methods": ["forest", "pcr"],
            "sets": {"MID": list("MID"), "<b>$D$": "deviation"},
            "splits": 6,
            "label_free": "fit.json",
        },
    )
    return folder, classify(path, folder / "out", workers=1).summary


def test_the_papers_two_files_give_its_tables(two_files):
    folder, summary = two_files
    merger = summary["questions"]["merger"]
    assert merger["sets"]["MID"]["risk"]["mean"] < 0.5 < 0.8 < merger["sets"]["<b>$D$"]["risk"]["mean"]
    assert list(merger["importances"]) == ["m", "i", "d"]
    assert (
        summary["merger_fraction"]["lo68"] < merger["fraction"]["voted"] < summary["merger_fraction"]["hi68"]
    )
    assert "nonreg has too few galaxies" in summary["warnings"][0]
    report = (folder / "out/report.html").read_text(encoding="utf-8")
    assert "&lt;b&gt;$D$" in report and "0.123" in report and "SIMULATED" not in report


def test_results_do_not_depend_on_the_workers(two_files):
    folder, summary = two_files
    with ThreadPoolExecutor(2) as pool:
        assert classify(folder / "two.yaml", folder / "again", workers=pool).summary == summary


def test_predict_takes_a_table_in_any_order_of_columns(two_files, cli):
    x, fractions = voted(300, 5)
    x[3] = np.nan
    Table({"name": [f"=g{i}" for i in range(300)], "D": x[:, 2], "intensity": x[:, 1], "M": x[:, 0]}).write(
        "new.csv"
    )
    status, printed = cli("predict", two_files[0] / "out", "new.csv", "-o", "out.csv", "--uncertain", 2)
    table = Table.read("out.csv")
    assert (status, table["id"][0], table["merger_class"].mask.nonzero()[0].tolist()) == (0, "'=g0", [3])
    assert np.mean(table["merger_class"] == (fractions > 0.5)) > 0.78
    assert f"=g{np.nanargmin(table['merger_certainty'])} " in printed
    assert "corrected" in printed and "1 galaxies have nothing measured" in printed


def test_files_that_are_not_models_are_refused(two_files, cli):
    model, table = two_files[0] / "out/model.npz", two_files[0] / "statistics.txt"
    Path("pickle.npz").write_bytes(pickle.dumps({}))
    Path("cut.npz").write_bytes(model.read_bytes()[:-200])
    for name, manifest in {
        "other": {"format": 1, "content": {"estimator": "Popen", "state": {}}},
        "new": {"format": 2},
    }.items():
        np.savez(name, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8))
    for name, words in {
        "pickle": "not a model",
        "cut": "damaged",
        "other": "not a model",
        "new": "format 2",
    }.items():
        status, printed = cli("predict", f"{name}.npz", table, "-o", "out.csv")
        assert status == 1 and words in printed
    fits.writeto("cube.fits", np.ones((2, 30, 30)))
    assert "does not record how it was measured" in cli("predict", model, "cube.fits", "-o", "out.csv")[1]


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    """Stamps in two bands, of which every third has a second nucleus in the first band alone; and a run on them."""
    folder, rng, (y, x) = tmp_path_factory.mktemp("pairs"), np.random.default_rng(0), np.mgrid[-20:21, -20:21]
    for i in range(60):
        body = rng.uniform(20, 60) * np.exp(-np.hypot(x, y) / rng.uniform(2, 3))
        second = 25 * np.exp(-np.hypot(x - 6, y) / 1.5) * (i % 3 == 0)
        fits.writeto(folder / f"h_{i}.fits", body + second + rng.normal(size=x.shape))
        fits.writeto(folder / f"j_{i}.fits", body + rng.normal(size=x.shape))
    Table({"id": np.arange(2, 63)[::-1], "merger": (np.arange(2, 63)[::-1] % 3 == 0) * 0.8}).write(
        folder / "votes.csv"
    )
    path = write(
        folder / "pairs.yaml",
        observed={"images": "h_{id}.fits"},
        measure={"contrast": 1, "smoothing": 0.8},
        votes={"table": "votes.csv"},
        classify={"splits": 4},
        sweeps={"band": {"J": "j_{id}.fits"}, "eta": [0.2], "smoothing": [0.8, 2]},
    )
    return folder, classify(path, folder / "out", workers=1).summary


def test_images_are_joined_by_id_and_swept(pairs):
    folder, summary = pairs
    assert (summary["matched"], summary["galaxies_without_votes"], summary["votes_without_galaxies"]) == (
        58,
        2,
        3,
    )
    assert sorted(Table.read(folder / "out/unmatched.ecsv")["id"]) == ["0", "1", "60", "61", "62"]
    sweeps = summary["questions"]["merger"]["sweeps"]
    assert sweeps["band"]["observed"]["risk"]["mean"] < 0.15 < 0.7 < sweeps["band"]["J"]["risk"]["mean"]
    assert sweeps["band"]["observed"]["chosen"] == 1
    assert list(sweeps["eta"]) == ["segment", "0.2", "chosen in training"]


@pytest.mark.parametrize("suffix", [".ecsv", ".fits", ".parquet"])
def test_a_model_measures_images_its_own_way_and_refuses_other_ways(pairs, cli, suffix):
    model, images = pairs[0] / "out/model.npz", pairs[0] / "h_1?.fits"
    assert cli("predict", model, images, "-o", "direct.ecsv")[0] == 0
    cli("measure", images, "--central", "--contrast", 1, "--smoothing", 0.8, "-o", f"same{suffix}")
    status, printed = cli("predict", model, f"same{suffix}", "-o", "same-out.ecsv")
    direct, same = Table.read("direct.ecsv"), Table.read("same-out.ecsv")
    assert status == 0 and "Warning" not in printed
    assert direct["id"].tolist() == same["id"].tolist() == [f"h_{i}" for i in range(10, 20)]
    np.testing.assert_array_equal(direct["merger_score"], same["merger_score"])
    assert direct["merger_class"].tolist() == [i % 3 == 0 for i in range(10, 20)]
    cli("measure", images, "--central", "--contrast", 1, "-o", f"other{suffix}")
    status, printed = cli("predict", model, f"other{suffix}", "-o", "other-out.ecsv")
    assert status == 1 and "smoothing 1.0, but the model was trained with smoothing 0.8" in printed


def test_mosaics_and_pictures_can_be_classified(pairs, cli):
    stamps = [fits.getdata(pairs[0] / f"h_{i}.fits") for i in range(12)]
    fits.writeto("mosaic.fits", np.hstack(stamps))
    Table({"id": list("abcdefghijkl"), "x": 20 + 41 * np.arange(12), "y": [20] * 12}).write("targets.csv")
    for i, stamp in enumerate(stamps):
        Image.fromarray(np.clip(3 * stamp + 20, 0, 255).astype(np.uint8)).save(f"{i}.png")
    for inputs in (["mosaic.fits", "--catalog", "targets.csv"], ["*.png"]):
        assert cli("predict", pairs[0] / "out", *inputs, "-o", "out.fits")[0] == 0
        assert Table.read("out.fits")["merger_class"].tolist() == [i % 3 == 0 for i in range(12)]
    assert cli("novelty", "*.png", "--statistics", "A,I", "-o", "novel.csv")[0] == 0
    assert np.all(np.diff(Table.read("novel.csv")["novelty"]) <= 0)


@pytest.mark.parametrize(
    ("experiment", "words"),
    [
        ({"votes": {}}, "votes: give a 'table'"),
        ({"votes": {"table": "short.txt"}}, "rows are paired in order"),
        ({"votes": {"table": "named.txt"}}, "has no id column"),
        ({"votes": {"questions": "v"}, "classify": {"sets": {"all": ["M", "v"]}}}, "holds the votes"),
        ({"classify": {"sets": {"all": ["M", "G"]}}}, "has no column 'G'"),
        ({"classify": {"methods": "forrest"}}, "not one of forest"),
        ({"sweeps": {"eta": 0.2}}, "sweeps.eta: needs images"),
        ({"consistency": {"size": "radius"}}, "has no column 'radius'"),
    ],
)
def test_bad_experiments_are_refused_before_anything_is_written(cli, experiment, words):
    Path("table.txt").write_text("M v\n" + "1 0\n2 1\n" * 10)
    Path("votes.txt").write_text("merger\n" + "0\n1\n" * 10)
    Path("short.txt").write_text("merger\n" + "0\n1\n" * 9)
    Path("named.txt").write_text("id merger\n" + "".join(f"{i} {i % 2}\n" for i in range(20)))
    write(
        Path("bad.yaml"),
        **{"observed": {"table": "table.txt"}, "votes": {"table": "votes.txt"}, **experiment},
    )
    status, printed = cli("classify", "bad.yaml", "-o", "out")
    assert status == 1 and words in printed
    assert not Path("out").exists()


def test_the_shipped_experiment_says_that_its_votes_are_simulated(cli):
    experiment = yaml.safe_load((ROOT / "experiments/classify_mergers.yaml").read_text())
    experiment["observed"]["mock"]["n"], experiment["classify"] = 150, {"splits": 2}
    del experiment["sweeps"]
    status, printed = cli(
        "classify", write(Path("small.yaml"), **experiment), "-o", "out", "--shuffle", "--workers", 1
    )
    assert status == 0 and "SIMULATED votes" in printed and "SHUFFLED" in printed
    assert "SIMULATED votes" in Path("out/report.html").read_text(encoding="utf-8")
