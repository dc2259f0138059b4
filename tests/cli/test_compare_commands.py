import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import false_discovery_control

from ratiokit import detect_outliers, two_sample_test
from ratiokit._cli.main import main


def orders(size, shift=0.0):
    rng = np.random.default_rng(size)
    return pd.DataFrame({"=price": (rng.normal(size=size) + shift).round(2), "shop": rng.choice(["a", "b"], size)})


REFERENCE, SAME, SHIFTED = orders(150), orders(100), orders(110, 1)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # Four days of 40 rows, the third shifted, and a fifth day of three rows.
    days = orders(163, 2.0 * (np.arange(163) // 40 == 2))
    days["at"] = pd.date_range("2024-03-01", periods=163, freq="36min")
    for name, table in {"a": REFERENCE, "same": SAME, "shifted": SHIFTED, "days": days}.items():
        table.to_csv(f"{name}.csv", index=False)


def run(arguments):
    return main(arguments.split())


def test_compare_gives_the_library_s_answer_as_json_and_as_a_table(capsys):
    assert run("compare a.csv shifted.csv --json --output out.csv") == 0
    expected = two_sample_test(REFERENCE, SHIFTED)
    assert json.loads(capsys.readouterr().out) == expected.to_dict()
    written = pd.read_csv("out.csv")
    assert written.column.tolist() == ["'=price", "shop"]
    assert_allclose(written.effect_size, list(expected.column_effects.values()))
    assert_allclose(written.pvalue, list(expected.column_pvalues.values()))


def test_the_summary_names_the_tables_and_counts_only_the_gaps_that_matter(capsys):
    SAME.assign(note=[None] * 99 + ["late"]).to_csv("noted.csv", index=False)
    assert run("compare a.csv noted.csv") == 0
    summary = capsys.readouterr().out
    assert "a is a.csv, b is noted.csv" in summary
    assert "note (only in b)" in summary
    assert "Missing values" not in summary


@pytest.mark.parametrize(
    ("arguments", "status"),
    [
        ("same.csv --fail-below 0.01", 0),
        ("shifted.csv --fail-below 0.01", 1),
        ("shifted.csv --fail-below 0.0005", 1),  # past what 999 permutations can show
        ("shifted.csv --fail-above 0.2", 1),
        ("shifted.csv --fail-above 0.8", 0),
        ("shifted.csv --fail-below 0.01 --fail-above 0.2", 1),
        ("shifted.csv --fail-below 0.01 --fail-above 0.8", 0),
    ],
)
def test_the_gate(capsys, arguments, status):
    assert run(f"compare a.csv {arguments} --json --output out.parquet") == status
    assert json.loads(capsys.readouterr().out)["failed"] == status
    assert pd.read_parquet("out.parquet").column.tolist() in (["=price", "shop"], ["shop", "=price"])


def test_each_day_is_compared_and_the_gate_is_corrected_for_their_number(capsys):
    assert run("compare a.csv days.csv --by AT --fail-below 0.002 --output out.tsv --report report.html") == 1
    printed, days = capsys.readouterr(), pd.read_csv("out.tsv", sep="\t")
    assert days.batch.tolist() == [f"2024-03-0{day}" for day in range(1, 6)]
    assert days.rows.tolist() == [40, 40, 40, 40, 3]
    assert days.drift.tolist() == [False, False, True, False, False]
    assert_allclose(days.adjusted_pvalue, [*false_discovery_control(days.pvalue[:4]), np.nan])
    assert "drift in 1 of 4" in printed.out
    assert "not tested: 2024-03-05" in printed.err
    assert "<img" in Path("report.html").read_text(encoding="utf-8")


def test_a_day_is_that_of_the_column_s_own_zone(capsys):
    evenings = pd.date_range("2024-03-01 12:00", periods=100, freq="7min", tz="America/Chicago")
    SAME.assign(at=evenings).to_parquet("zoned.parquet")
    assert run("compare a.csv zoned.parquet --by at --json") == 0
    batches = json.loads(capsys.readouterr().out)["batches"]
    assert [(batch["batch"], batch["rows"]) for batch in batches] == [("2024-03-01", 100)]


def test_named_batches_keep_the_file_s_order_and_missing_names_are_a_batch(capsys):
    SAME.assign(lot=np.repeat(["z", None, "b", "b"], 25)).to_csv("lots.csv", index=False)
    assert run("compare a.csv lots.csv --by lot --json --fail-below 0.01") == 0
    found = json.loads(capsys.readouterr().out)
    assert list(found) == ["by", "batches", "n_a", "columns", "left_out", "diagnostics", "failed", "broken_columns"]
    sizes = [(each["batch"], each["rows"]) for each in found["batches"]]
    assert sizes == [("z", 25), ("(missing)", 25), ("b", 50)]


def test_outliers_adds_its_columns_to_the_new_rows(capsys):
    assert run("outliers a.csv shifted.csv --alpha 0.1 --output out.csv") == 0
    expected, written = detect_outliers(REFERENCE, SHIFTED, alpha=0.1), pd.read_csv("out.csv")
    assert written.shop.equals(SHIFTED.shop)
    assert_allclose(written[["outlier_score", "outlier_pvalue"]], np.c_[expected.scores, expected.pvalues])
    assert written.outlier_flag.tolist() == expected.flags.tolist()
    assert f"{expected.flags.sum()} of 110 rows flagged" in capsys.readouterr().out


@pytest.mark.parametrize(("flag", "periods"), [("", [7]), ("--period 7,30", [7, 30]), ("--period none", [])])
def test_changes_takes_out_seasons_and_numbers_the_segments_of_reversed_rows(capsys, flag, periods):
    rows = np.arange(140)
    sales = np.random.default_rng(0).uniform(size=140) - 3 * (rows % 7 > 4) + 20 * (rows >= 79)
    pd.DataFrame({"day": pd.date_range("2024-01-01", periods=140), "sales": sales})[::-1].to_csv("w.csv", index=False)
    assert run(f"changes w.csv --json --output out.csv {flag}") == 0
    assert json.loads(capsys.readouterr().out)["periods"] == {"sales": periods}
    assert np.diff(pd.read_csv("out.csv").change_segment)[60] == -1


def test_changes_numbers_the_segments(capsys):
    assert run("changes days.csv --time at --json --prefix my_ --output out.csv") == 0
    found, written = json.loads(capsys.readouterr().out), pd.read_csv("out.csv")
    assert_allclose(found["locations"], [80, 120], atol=3)
    assert found["times"] == [each.removesuffix(" 00:00:00") for each in written["at"][found["locations"]]]
    assert (np.flatnonzero(np.diff(written.my_segment)) + 1).tolist() == found["locations"]
    assert_allclose(written.my_score, found["scores"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("changes days.csv --period weekly", "--period must be"),
        ("compare a.csv same.csv --fail-below 5", "--fail-below must be"),
        ("compare a.csv same.csv --fail-above 1", "--fail-above must be"),
        ("compare a.csv same.csv --fail-below 0.01 --n-resamples 99", "Raise --n-resamples"),
        ("compare a.csv same.csv --fail-below 1e-9", "Raise --fail-below"),
        ("compare a.csv same.csv --by shpo", "Did you mean 'shop'"),
        ("compare a.csv same.csv --by =price", "coarser"),
        ("compare a.csv same.csv --by shop --columns shop", "cannot be one of --columns"),
        ("outliers a.csv taken.csv", "--prefix"),
        ("changes taken.csv", "--prefix"),
        ("changes days.csv --window 500", "window must be"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(capsys, arguments, message):
    SAME.assign(outlier_flag=0, change_score=0).to_csv("taken.csv", index=False)
    assert run(f"{arguments} --output out.csv") == 2
    assert message in capsys.readouterr().err
    assert not Path("out.csv").exists()
