import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import yaml
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from simfit import InputError
from simfit.labels.schema import Zoo
from simfit.labels.zoo.answers import read_answers
from simfit.labels.zoo.protocol import BalancedTrial, balanced_split
from simfit.labels.zoo.tree import Tree

SHIPPED = Path(__file__).parents[1] / "experiments"
TREE = Tree.load()
NAMES = list(TREE.tasks)


def fractions(seed, n=300):
    rng = np.random.default_rng(seed)
    return {name: rng.dirichlet(np.full(len(task.answers), 0.3), n) for name, task in TREE.tasks.items()}


def test_the_tree_has_11_tasks_and_37_answers():
    assert [len(task.answers) for task in TREE.tasks.values()] == [3, 2, 2, 2, 4, 2, 3, 7, 3, 3, 6]


@given(st.integers(0, 1000), st.floats(0.51, 0.95))
def test_clean_samples_follow_each_path(seed, level):
    votes = fractions(seed)
    t = {TREE.number(name): values for name, values in votes.items()}
    featured, galaxy = t[1][:, 1] >= level, t[1][:, :2].sum(axis=1) >= level
    face_on = featured & (t[2][:, 1] >= level)
    spiral = face_on & (t[4][:, 0] >= level)
    paths = {1: t[1].argmax(axis=1) < 2, 2: featured, 3: face_on, 4: face_on, 5: face_on, 6: galaxy}
    paths |= {7: t[1][:, 0] >= level, 8: galaxy & (t[6][:, 0] >= level), 9: featured & (t[2][:, 0] >= level)}
    for number, reached in (paths | {10: spiral, 11: spiral}).items():
        expected = np.where(reached & (t[number].max(axis=1) >= level), t[number].argmax(axis=1), -1)
        np.testing.assert_array_equal(TREE.clean(NAMES[number - 1], votes, level), expected)


def test_ties_and_unasked_galaxies_are_in_no_class():
    votes = {NAMES[0]: np.array([[0.5, 0.5, 0], [np.nan] * 3, [0.5, 0.4, 0.1]])}
    assert TREE.clean(NAMES[0], votes, 0.5).tolist() == [-1, -1, 0]


@pytest.mark.parametrize(
    ("tasks", "words"),
    [
        ("a: {answers: {x: b, y: end}}", "not a task"),
        ("a: {answers: {x: b, y: end}}, b: {answers: {x: a, y: end}}", "leads back to itself"),
        ("a: {answers: {x: end, y: end}}, b: {answers: {x: end, y: end}}", "no answer leads to b"),
        ("a: {answers: {x: end, y: end}, ignore: z}", "not one of its answers"),
    ],
)
def test_broken_trees_are_refused(tmp_path, tasks, words):
    (tmp_path / "tree.yaml").write_text(f"tasks: {{{tasks}}}")
    with pytest.raises(InputError, match=words):
        Tree.load(tmp_path / "tree.yaml")


def test_kaggles_weighted_values_become_conditional_fractions(tmp_path):
    header = "GalaxyID,Class1.1,Class1.2,Class1.3,Class2.1,Class2.2"
    (tmp_path / "k.csv").write_text(f"{header}\n100008,0.2,0.8,0,0.2,0.6\n100023,1,0,0,0,0\n")
    answers = read_answers(Zoo(catalog=tmp_path / "k.csv"), TREE)
    (found,) = answers.kinds.values()
    assert (answers.ids, list(found)) == (["100008", "100023"], NAMES[:2])
    np.testing.assert_allclose(found[NAMES[1]], [[0.25, 0.75], [np.nan, np.nan]])


def test_catalogues_give_each_kind_of_fraction_and_name_their_images(tmp_path):
    columns = {
        "dr8objid": [1, 2],
        "dr7objid": [587732591714893851, 587732591714893852],
        "sample": ["extra"] * 2,
    }
    values = {
        "count": [6, 2, 0],
        "weight": [5, 2, 0],
        "weighted_fraction": [0.7, 0.3, 0],
        "debiased": [0.5, 0.7, 0],
    }
    for suffix, row in values.items():
        for answer, value in zip(TREE.tasks[NAMES[0]].answers, row, strict=True):
            columns[f"{NAMES[0]}_{answer}_{suffix}"] = [value, value * (suffix != "count")]
    pd.DataFrame(columns).to_csv(tmp_path / "gz2.csv.gz", index=False)
    first, second = columns["dr7objid"]
    mapping = f"objid,sample,asset_id\n{first},original,5\n{first},extra,6\n{second},original,7\n"
    (tmp_path / "map.csv").write_text(mapping)
    zoo = Zoo(
        catalog=tmp_path / "gz2.csv.gz",
        mapping=tmp_path / "map.csv",
        fractions=["raw", "weighted", "debiased"],
    )
    answers = read_answers(zoo, TREE)
    assert answers.ids == ["6", "7"]
    found = np.array([kind[NAMES[0]] for kind in answers.kinds.values()])
    np.testing.assert_allclose(found[:, 0], [[0.75, 0.25, 0], [0.7, 0.3, 0], [0.5, 0.7, 0]])
    assert np.isnan(found[:, 1]).all()


def test_splits_are_balanced_and_apart():
    classes = np.repeat([0, 1, 2], [50, 400, 31])
    training, test = balanced_split(classes, np.random.default_rng(0))
    assert (np.bincount(classes[training]).tolist(), np.bincount(classes[test]).tolist()) == (
        [28] * 3,
        [3] * 3,
    )
    assert not set(training) & set(test)


def test_features_chosen_inside_each_split_find_nothing_in_noise():
    """Chosen once for all the splits, the best 5% of these would score near 1."""
    x = np.random.default_rng(0).normal(size=(100, 2000))
    matrix = sum(map(BalancedTrial(method="wndchrm", x=x, classes=np.arange(100) % 2, seed=0), range(20)))
    assert np.trace(matrix) / matrix.sum() == pytest.approx(0.5, abs=0.15)


def test_the_tree_runs_on_stripe_82(data, cli):
    path = data / "galaxy-zoo/gz2_stripe82.csv.gz"
    Path("it.yaml").write_text(
        yaml.safe_dump({"zoo": {"catalog": str(path), "fractions": "debiased", "agreement": 0.8}})
    )
    assert cli("classify", "it.yaml", "-o", "out")[0] == 0
    summary, rows = json.loads(Path("out/summary.json").read_text()), pd.read_csv(path)
    assert (summary["n_galaxies"], list(summary["tasks"])) == (19_761, NAMES)
    steps = ["t01_smooth_or_features_a02_features_or_disk", "t02_edgeon_a05_no", "t03_bar_a06_bar"]
    barred = (rows[[f"{step}_debiased" for step in steps]] >= 0.8).all(axis=1)
    asked = rows["t03_bar_a06_bar_count"] + rows["t03_bar_a07_no_bar_count"] > 0
    counts = summary["tasks"]["t03_bar"]["samples"][0]["counts"]
    assert counts["bar"] == pytest.approx(
        (barred & asked).sum(), abs=2
    )  # debiasing can put both answers over 0.8


def test_a_missing_download_says_where_to_get_one(cli):
    status, printed = cli("classify", SHIPPED / "galaxy_zoo.yaml", "-o", "out")
    assert status == 1 and "https://data.galaxyzoo.org" in printed and "galaxy_zoo_offline" in printed
    assert not Path("out").exists()


def test_a_users_tree_and_pictures_give_a_report_and_a_model(cli):
    rng, (y, x), flat = np.random.default_rng(0), np.mgrid[-24:24, -24:24], np.arange(44) % 2
    Path("images").mkdir()
    for i, is_flat in enumerate(flat):
        light = 200 * np.exp(-np.hypot(x, y * (4 if is_flat else 1)) / rng.uniform(4, 7))
        Image.fromarray((light + rng.uniform(0, 10, x.shape)).astype(np.uint8)).save(f"images/{i}.jpg")
    Path("images/43.jpg").write_bytes(b"cut short")
    Path("tree.yaml").write_text(
        "tasks: {edge-on: {answers: {yes: dust, no: end}}, dust: {answers: {yes: end, no: end}}}"
    )
    votes = {
        "edge-on_yes": 1 + 8 * flat,
        "edge-on_no": 9 - 8 * flat,
        "dust_yes": 0 * flat,
        "dust_no": 9 * flat,
    }
    Table({"id": np.arange(44), **votes}).write("votes.csv")
    zoo = {"catalog": "votes.csv", "tree": "tree.yaml", "agreement": [0.8, 0.95]}
    Path("it.yaml").write_text(
        yaml.safe_dump({"observed": {"images": "images"}, "zoo": zoo, "classify": {"splits": 3}})
    )
    status, printed = cli("classify", "it.yaml", "-o", "out", "--workers", 1)
    assert status == 0 and "too few galaxies" in printed and "1 galaxies could not be measured" in printed
    clean, strict = json.loads(Path("out/summary.json").read_text())["tasks"]["edge-on"]["samples"]
    assert (clean["counts"], strict["too_few"]) == ({"yes": 21, "no": 22}, True)
    assert clean["confusion"] == {"image": [[6, 0], [0, 6]], "wndchrm": [[6, 0], [0, 6]]}
    assert sum(clean["families"].values()) == pytest.approx(1)
    assert cli("predict", "out", "images/[01].jpg", "-o", "direct.ecsv")[0] == 0
    direct = Table.read("direct.ecsv")
    assert direct["edge-on_class"].tolist() == ["no", "yes"]
    np.testing.assert_allclose(direct["edge-on_yes_probability"] + direct["edge-on_no_probability"], 1)
    cli("features", "images/[01].jpg", "-o", "features.parquet")
    assert cli("predict", "out", "features.parquet", "-o", "table.ecsv")[0] == 0
    np.testing.assert_allclose(
        Table.read("table.ecsv")["edge-on_certainty"], direct["edge-on_certainty"], rtol=1e-5
    )


@pytest.mark.slow
def test_the_offline_variant_simulates_votes_on_five_tasks(cli):
    experiment = yaml.safe_load((SHIPPED / "galaxy_zoo_offline.yaml").read_text())
    experiment["observed"]["mock"]["n"], experiment["classify"] = 180, {"methods": "lasso", "splits": 2}
    Path("small.yaml").write_text(yaml.safe_dump(experiment))
    status, printed = cli("classify", "small.yaml", "-o", "out", "--workers", 1)
    assert status == 0 and "SIMULATED" in printed
    assert [
        task["number"] for task in json.loads(Path("out/summary.json").read_text())["tasks"].values()
    ] == [1, 2, 4, 6, 7]


def test_votes_in_the_table_of_statistics_are_not_used_to_predict_themselves(cli):
    smooth = np.arange(200) % 2
    columns = {"Class1.1": smooth, "Class1.2": 1 - smooth, "Class1.3": 0 * smooth}
    Table({"id": np.arange(200), "noise": np.random.default_rng(0).random(200), **columns}).write("all.csv")
    experiment = {"observed": {"table": "all.csv"}, "zoo": {"catalog": "all.csv", "agreement": 0.8}}
    Path("it.yaml").write_text(yaml.safe_dump(experiment | {"classify": {"methods": "pcr", "splits": 10}}))
    assert cli("classify", "it.yaml", "-o", "out", "--workers", 1)[0] == 0
    assert Table.read("out/accuracy.ecsv")["accuracy"][0] < 0.7
