"""What a script can rely on: the gate, the exit status, and that a column or a file stops it only with cause."""

import errno
import io
import json
import signal
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ratiokit import read_table, two_sample_test
from ratiokit._cli.main import main


def people(size=40):
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "age": rng.normal(40, 9, size).round(1),
            "pay": rng.normal(size=size).round(3),
            "kids": rng.choice(["0", "1", "two or more", "unsure"], size),
            "owner": rng.random(size) < 0.5,
        }
    )


A = people()


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    A.to_csv("a.csv", index=False)


def run(arguments):
    return main(arguments.split())


@pytest.mark.parametrize("by", ["", "--by lot"])
@pytest.mark.parametrize(
    ("b", "broken"),
    [
        (A.drop(columns="pay"), "missing"),
        (A.rename(columns={"pay": "wage"}), "missing"),
        (A.assign(pay=np.where(A.pay > 0, "high", "low")), "number became category"),
        (A.assign(pay="2024-03-01"), "number became date"),
        (A.assign(pay=A.pay > 0), "number became flag"),
    ],
)
def test_a_broken_column_fails_the_gate_unless_it_is_left_out(capsys, b, broken, by):
    b.assign(lot="x").to_csv("b.csv", index=False)
    gate = f"compare a.csv b.csv --fail-below 0.01 {by}"
    for flags in ("", "--columns pay,age", "--columns pay"):
        assert run(f"{gate} {flags} --json") == 1
        found = json.loads(capsys.readouterr().out)
        assert (found["failed"], found["broken_columns"]) == (True, {"pay": broken})
    assert (run(f"{gate} --exclude pay"), run(f"{gate} --columns age")) == (0, 0)


def test_a_gate_with_nothing_left_to_test_still_says_why_and_writes_its_files(capsys):
    A[["age"]].to_csv("b.csv", index=False)
    assert run("compare a.csv b.csv --columns pay --fail-above 0.1 --output out.csv --report r.html") == 1
    assert "pay (missing)" in capsys.readouterr().out
    assert "pay (missing)" in Path("r.html").read_text(encoding="utf-8")
    assert pd.read_csv("out.csv").column.tolist() == ["pay"]


def test_another_spelling_a_new_column_or_an_absent_answer_breaks_nothing(capsys):
    A[A.kids.str.isdigit()].astype({"owner": int}).rename(columns=str.upper).assign(new=1).to_csv("b.csv", index=False)
    assert run("compare a.csv b.csv --fail-above 0.99 --json") == 0
    assert json.loads(capsys.readouterr().out)["broken_columns"] == {}


def test_a_notebook_and_a_command_see_the_same_table(capsys):
    odd = A.assign(zip=["01234", "20095"] * 20, code=range(1000, 1040), at="13/01/2024 10:00").iloc[::-1]
    odd.to_excel("b.xlsx", sheet_name="Data", index=False, startrow=2)
    odd.assign(age=A.age + 5).to_csv("a.csv.gz", index=False, sep=";", decimal=",")
    assert run("compare a.csv.gz b.xlsx --sheet Data --exclude code --json") == 0
    expected = two_sample_test(read_table("a.csv.gz"), read_table("b.xlsx", sheet="Data"), exclude="code")
    assert json.loads(capsys.readouterr().out) == expected.to_dict()


def test_header_rows_are_given_for_each_file_and_written_as_one(capsys):
    lines = A.to_csv(index=False).splitlines()
    Path("b.csv").write_text("\n".join([lines[0], "Your age,Pay a month,Children,Own a home", *lines[1:]]))
    assert run("outliers a.csv b.csv") == 2
    assert "Pass --header-rows 2 if so" in (error := capsys.readouterr().err)
    assert "give --header-rows once for each" in error
    assert run("outliers a.csv b.csv --header-rows 1 --header-rows 2 --output out.csv") == 0
    assert "40 in b.csv (2 header rows)" in capsys.readouterr().out
    pd.testing.assert_frame_equal(pd.read_csv("out.csv")[list(A)], A)


@pytest.fixture
def faulty():
    extra = {"code": ["G-8", *range(39)], "day": ["01/02/2024", "02/01/2024"] * 20, "size": ["1", "2", "3", "4+"] * 10}
    table = A.assign(**extra, why="", also=["a", "b"] * 20, downloaded="01/02/24 23:00")
    table.rename(columns={"also": "why"}).to_csv("f.csv", index=False)


@pytest.mark.usefixtures("faulty")
@pytest.mark.parametrize(
    "arguments",
    [
        "compare f.csv f.csv --exclude code,day,size,why",
        "compare f.csv a.csv",
        "cluster f.csv --columns age --n-clusters 1 --output out.parquet",
        "independence f.csv --x age --y pay",
        "weights a.csv a.csv --apply f.csv --output out.csv",
        "weights f.csv margins.csv --margins",
    ],
)
def test_a_column_that_is_not_used_stops_nothing_and_warns_of_nothing(capsys, arguments):
    Path("margins.csv").write_text("column,level,value\nage,,40\n")
    assert (run(arguments), capsys.readouterr().err) == (0, "")


@pytest.mark.usefixtures("faulty")
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("compare f.csv f.csv", "'G-8'"),
        ("compare f.csv f.csv --exclude code,day", "several columns named 'why'"),
        ("compare a.csv f.csv --by day", "two ways"),
        ("independence f.csv --x age --y code", "'G-8'"),
        ("match a.csv f.csv", "'G-8'"),
        ("weights f.csv a.csv --mean code", "'G-8'"),
        ("weights f.csv f.csv --columns age --calibrate code", "'G-8'"),
        ("weights f.csv margins.csv --margins", "'G-8'"),
        ("weights c.csv c.csv --apply f.csv --output out.csv", "'G-8'"),
        ("score c.csv f.csv --response pay --prediction code", "'G-8'"),
    ],
)
def test_a_column_that_is_used_in_any_way_is_checked(capsys, arguments, message):
    Path("margins.csv").write_text("column,level,value\ncode,,20\n")
    A.assign(code=A.pay * 2).to_csv("c.csv", index=False)
    assert run(arguments) == 2
    assert message in capsys.readouterr().err


def wide(n_columns):
    return pd.DataFrame(np.random.default_rng(0).integers(1, 4, (12, n_columns))).add_prefix("x")


def test_rank_takes_thousands_of_columns(capsys):
    wide(4000).to_csv("wide.csv", index=False)
    assert run("rank wide.csv --response x0 --columns x1,x3999 --json") == 0
    assert json.loads(capsys.readouterr().out)["names"] == ["x1", "x3999"]


@pytest.mark.parametrize(
    ("command", "width", "limit"), [("cluster", 2100, 2000), ("changes", 400, 300), ("separate", 50, 20)]
)
def test_a_file_past_a_limit_is_refused_before_its_rows_are_read(capsys, monkeypatch, command, width, limit):
    monkeypatch.delattr("ratiokit._files.sheet.Sheet")
    wide(width).to_csv("wide.csv", index=False)
    wide(width).to_parquet("wide.parquet")
    assert run(f"{command} wide.csv") == run(f"{command} wide.parquet") == 2
    assert (
        f"{width:,} columns to use, and the limit is {limit:,}. Choose fewer with --columns" in capsys.readouterr().err
    )


def test_columns_that_will_be_left_out_do_not_count_against_a_limit():
    pd.concat([A.pay**3, wide(40) * 0, wide(40).astype(str).add_prefix("t") + "a"], axis=1)[:12].to_csv("wide.csv")
    assert run("separate wide.csv") == 0


def out_of_memory(*_, **__):
    raise MemoryError


def mismatched(*_, **__):
    return np.zeros(2) + np.zeros(3)


@pytest.mark.parametrize(
    ("name", "fault", "error"),
    [
        ("ratiokit._compare.two_sample.drift.two_sample_test", out_of_memory, "MemoryError"),
        ("ratiokit._compare.two_sample.drift.two_sample_test", mismatched, "ValueError"),
        ("ratiokit._compare.two_sample.drift.two_sample_test", None, "TypeError"),  # at a line of the package's own
        ("ratiokit._files.formats.layout._separator", mismatched, "ValueError"),
        ("ratiokit._cli.job.write", mismatched, "ValueError"),
    ],
)
def test_the_program_s_own_fault_has_its_own_status_and_a_traceback(capsys, monkeypatch, name, fault, error):
    monkeypatch.setattr(name, fault)
    assert run("compare a.csv a.csv --fail-below 0.01 --output out.csv") == 70
    assert error in capsys.readouterr().err.partition("Traceback")[2]
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


def test_a_scorer_that_refuses_the_data_is_bad_input(capsys):
    assert run("score a.csv a.csv --response pay --prediction age --scoring neg_mean_squared_log_error") == 2
    assert "Logarithmic" in capsys.readouterr().err


@pytest.mark.parametrize(("number", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGHUP, 129)])
def test_a_signal_leaves_nothing_even_if_a_library_calls_it_an_error(monkeypatch, number, status):
    def half_written(path, **_):
        path.write_text("age,pa")
        with suppress(KeyboardInterrupt):
            signal.raise_signal(number)
        raise RuntimeError("Query interrupted")

    monkeypatch.setattr("ratiokit._cli.job.write", half_written)
    earlier = signal.signal(number, signal.default_int_handler)  # a background job starts with SIGINT ignored
    assert run("compare a.csv a.csv --output out.csv") == status
    assert signal.signal(number, earlier) is signal.default_int_handler
    assert [path.name for path in Path().iterdir()] == ["a.csv"]


@pytest.mark.parametrize(("code", "status", "is_replaced"), [(errno.ENOSPC, 2, False), (errno.EPIPE, 141, True)])
def test_a_summary_that_cannot_be_printed_undoes_the_output_unless_its_reader_left(
    monkeypatch, code, status, is_replaced
):
    class Failing(io.StringIO):
        def write(self, text):
            raise OSError(code, "Cannot write")

    Path("out.csv").write_text("earlier")
    monkeypatch.setattr(sys, "stdout", Failing())
    assert run("compare a.csv a.csv --output out.csv") == status
    assert (Path("out.csv").read_text() != "earlier") == is_replaced


@pytest.mark.parametrize("arguments", ["loop.csv a.csv", "a.csv a.csv --output loop.csv"])
def test_a_loop_of_links_is_bad_input(arguments):
    Path("loop.csv").symlink_to("loop.csv")
    assert run(f"compare {arguments}") == 2
