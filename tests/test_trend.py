import json

import numpy as np
import pytest
from astropy.table import Table
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from simfit.studies.redshift_bins import Shares, binned_trend

EDGES = np.linspace(0.4, 2.4, 11)


def summary(folder):
    return json.loads((folder / "summary.json").read_text())


@pytest.fixture
def table(tmp_path):
    """M rises with redshift and I does not. The galaxies of low S/N have a wild M."""
    rng = np.random.default_rng(0)
    z, signal = rng.uniform(0.5, 2.3, 600), rng.uniform(1, 10, 600)
    table = Table(
        {
            "id": np.arange(600),
            "z_lo": z - 0.2,
            "z_hi": z + 0.2,
            "multimode_area": 2 * z + rng.normal(size=600) + 100 * (signal < 1.7),
            "intensity": rng.random(600),
            "deviation": rng.random(600),
            "sn_median": signal,
            "ellipticity": rng.random(600),
        }
    )
    table.write(tmp_path / "in.csv")
    return table


def test_means_follow_the_papers_equations():
    rng = np.random.default_rng(0)
    mean, sigma, values = rng.uniform(0.5, 2.3, 300), rng.uniform(0.02, 0.3, 300), rng.random(300)
    bins, _ = binned_trend(values, Shares.of(mean, sigma, EDGES))
    for row, centre in zip(bins, EDGES[:-1] + 0.1, strict=True):
        weights = stats.norm.cdf((centre + 0.1 - mean) / sigma) - stats.norm.cdf(
            (centre - 0.1 - mean) / sigma
        )
        assert row["mean"] == pytest.approx(np.average(values, weights=weights))
        assert row["n"] == pytest.approx(weights.sum()) and row["low"] < row["redshift"] < row["high"]


def test_exact_redshifts_give_plain_means_and_errors():
    rng = np.random.default_rng(0)
    z = np.r_[EDGES, rng.uniform(0.4, 2.4, 400)]
    values = rng.normal(size=len(z))
    bins, _ = binned_trend(values, Shares.of(z, 0 * z, EDGES))
    for column, statistic in (("n", "count"), ("mean", "mean"), ("error", stats.sem)):
        np.testing.assert_allclose(bins[column], stats.binned_statistic(z, values, statistic, EDGES)[0])
    assert binned_trend(3 * z - 1, Shares.of(z, 0 * z, EDGES))[1].slope == pytest.approx(3)


@given(st.floats(0.01, 100), st.floats(-100, 100))
def test_the_p_value_does_not_depend_on_units(scale, offset):
    rng = np.random.default_rng(0)
    shares, values = Shares.of(rng.uniform(0.5, 2.3, 200), np.full(200, 0.2), EDGES), rng.normal(size=200)
    plain, scaled = (binned_trend(one, shares)[1] for one in (values, scale * values + offset))
    assert scaled.p_value == pytest.approx(plain.p_value, rel=1e-5)


@pytest.mark.parametrize("sigma", [0.0, 0.5])
def test_trendless_samples_are_rejected_as_often_as_stated(sigma):
    rng = np.random.default_rng(1)
    shares = Shares.of(rng.uniform(0.5, 2.3, 300), np.full(300, sigma), EDGES)
    p_values = [binned_trend(rng.exponential(size=300), shares)[1].p_value for _ in range(400)]
    assert stats.kstest(p_values, "uniform").pvalue > 0.01 and 0.025 < np.mean(np.less(p_values, 0.05)) < 0.08


def test_the_command_finds_the_trend_under_the_papers_cuts(cli, table, tmp_path):
    status, printed = cli("trend", "in.csv", "--paper-cuts", "-o", "out")
    columns, signal = summary(tmp_path / "out")["columns"], table["sn_median"]
    assert (
        status == 0
        and "95% interval" in printed
        and "data:image/png" in (tmp_path / "out/report.html").read_text()
    )
    assert columns["multimode_area"]["slope"] == pytest.approx(2, abs=0.3)
    assert columns["multimode_area"]["p_value"] < 1e-10 < 0.01 < columns["intensity"]["p_value"]
    assert [column["cut"] for column in columns.values()] == [
        np.sum(signal < 1.7),
        np.sum(signal < 3.2),
        np.sum((signal < 1.7) | (table["ellipticity"] > 0.48)),
    ]


def test_errors_intervals_and_catalogues_agree(cli, table, tmp_path):
    z, half = (table["z_lo"] + table["z_hi"]) / 2, 0.2 / stats.norm.ppf(0.975)
    Table({"ID": table["id"], "Best Z": z, "width": 0 * z + half})[::-1].write(tmp_path / "z.csv")
    table["id", "multimode_area"].write(tmp_path / "bare.ecsv")
    cli("trend", "in.csv", "--columns", "M", "-o", "a")
    cli("trend", "bare.ecsv", "--catalog", "z.csv", "--redshift", "Best Z", "--error", "width", "-o", "b")
    first, second = (Table.read(tmp_path / name / "trend.ecsv") for name in "ab")
    np.testing.assert_allclose(first["mean"], second["mean"])


def test_a_column_of_truths_gives_fractions(cli, tmp_path):
    table = Table({"z_spec": [0.5] * 10 + [0.7] * 10, "merger": [True] + [False] * 14 + [True] * 5})
    table["z_lo"], table["z_hi"] = 1.0, 2.0
    table.write(tmp_path / "in.csv")
    assert cli("trend", "in.csv", "--columns", "merger", "--redshift", "z_spec", "-o", "out")[0] == 0
    assert Table.read(tmp_path / "out/trend.ecsv")["mean"].tolist() == [0.1, 0.5]


def test_markers_are_missing_and_names_stay_text(cli, tmp_path):
    rows = [f"{0.5 + i / 50:.2f};{i % 7}".replace(".", ",") for i in range(40)]
    (tmp_path / "in.csv").write_text("\n".join(["z;<b>$\\x$", *rows, "-99;1", "1;-99", "1;"]))
    assert cli("trend", "in.csv", "--columns", "<b>$\\x$", "-o", "out")[0] == 0
    result = summary(tmp_path / "out")
    assert result["without_redshift"] == 1 and result["columns"]["<b>$\\x$"]["missing"] == 2
    assert "<b>" not in (tmp_path / "out/report.html").read_text()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--columns", "gini"], "no column 'gini'"),
        (["--interval", "z_hi", "z_lo"], "z_hi is above z_lo"),
        (["--bin-width", "0"], "bin_width: should be greater than 0"),
        (["--bin-width", "0.0001"], "the limit is 200"),
        (["--range", "5", "6"], "no bin holds"),
        (["--level", "0.95"], "level"),
    ],
)
def test_bad_options_are_named(cli, table, tmp_path, options, message):
    status, printed = cli("trend", "in.csv", *options, "-o", "out")
    assert status == 1 and message in printed and not (tmp_path / "out").exists()


def test_real_candels_galaxies(cli, data, tmp_path):
    assert cli("trend", data / "candels-statistics" / "statistics_iband.csv", "-o", "out")[0] == 0
    columns = summary(tmp_path / "out")["columns"]
    assert len(columns) == 7 and all(
        columns[name]["n"] == 2487 and columns[name]["slope"] > 0 for name in "MID"
    )
