"""A file that is read in parts, against the same file read whole."""

import errno
import json

import numpy as np
import pandas as pd
import pytest

from ratiokit._cli.main import main


@pytest.fixture
def files(tmp_path):
    for name, size, shift in (("source", 1300, 0.0), ("target", 900, 0.5)):
        rng = np.random.default_rng(size)
        table = pd.DataFrame(
            {
                "age": rng.normal(40 + 10 * shift, 10, size).round(1),
                "visits": rng.poisson(2 + shift, size),
                "plan": rng.choice(["free", "paid"], size),
                "day": pd.Timestamp("2024") + pd.to_timedelta(rng.integers(90, size=size), "D"),
                "design": rng.uniform(1, 2, size),
            }
        )
        table.loc[size - 8 :, "plan"] = "trial"  # only the last part has this level
        table.loc[size - 3, "age"] = np.nan  # and this gap
        table.to_csv(tmp_path / f"{name}.csv", index=False)
        table.to_parquet(tmp_path / f"{name}.parquet")
    return tmp_path


def in_parts(monkeypatch):
    monkeypatch.setattr("ratiokit._files.reading.PART_CELLS", 5 * 400)


def weigh(files, *flags, kind="csv"):
    return main(["weights", str(files / f"source.{kind}"), str(files / f"target.{kind}"), *map(str, flags)])


@pytest.mark.parametrize(("kind", "written"), [("csv", "csv"), ("csv", "parquet"), ("parquet", "parquet")])
def test_parts_give_the_result_of_the_whole(files, monkeypatch, capsys, kind, written):
    flags = [
        "--source-weight",
        "design",
        "--calibrate",
        "plan",
        "--exclude",
        "visits",
        "--mean",
        "visits",
        "--by",
        "plan",
        "--json",
        "--output",
    ]
    tables, means = [], []
    for name in ("whole", "parts"):
        path = files / f"{name}.{written}"
        assert weigh(files, *flags, path, kind=kind) == 0
        tables.append(pd.read_csv(path) if written == "csv" else pd.read_parquet(path))
        means.append(pd.DataFrame(json.loads(capsys.readouterr().out)["means"]["visits"]["table"]))
        in_parts(monkeypatch)
    pd.testing.assert_frame_equal(*tables, rtol=1e-4)
    pd.testing.assert_frame_equal(*means, rtol=1e-4)


@pytest.mark.parametrize(("cell", "message"), [("inf", "row 801) is infinite in row 200"), ("old", "row 1,000 has")])
def test_a_bad_cell_in_a_later_part_is_placed(files, monkeypatch, capsys, cell, message):
    table = pd.read_csv(files / "source.csv", dtype=str)
    table.loc[999, "age"] = cell
    table.to_csv(files / "source.csv", index=False)
    in_parts(monkeypatch)
    assert weigh(files) == 2
    assert message in capsys.readouterr().err


def test_a_bad_cell_in_a_later_part_of_an_unused_column_stops_nothing(files, monkeypatch):
    table = pd.read_csv(files / "source.csv", dtype=str)
    table.loc[999, ["age", "day"]] = "old"
    table.loc[:399, "visits"] = None  # the first part has no kind
    table.to_csv(files / "source.csv", index=False)
    in_parts(monkeypatch)
    assert weigh(files, "--exclude", "age,day,visits", "--output", files / "out.parquet") == 0
    written = pd.read_parquet(files / "out.parquet")
    assert written.age[999] == written.day[999] == "old"
    assert written.visits.equals(table.visits.astype(float))


@pytest.mark.parametrize(("fault", "status"), [(KeyboardInterrupt(), 130), (OSError(errno.ENOSPC, "No space left"), 2)])
def test_a_run_that_is_cut_short_leaves_the_earlier_output_alone(files, monkeypatch, fault, status):
    def half_written(path, **_):
        path.write_text("age,vis")
        raise fault

    (files / "out.csv").write_text("earlier")
    before = sorted(files.iterdir())
    monkeypatch.setattr("ratiokit._cli.job.write", half_written)
    assert weigh(files, "--output", files / "out.csv") == status
    assert (files / "out.csv").read_text() == "earlier"
    assert sorted(files.iterdir()) == before


def test_files_in_parts_are_compared_ranked_and_watched(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr("ratiokit._files.reading.PART_CELLS", 3 * 2000)
    monkeypatch.setattr("ratiokit._tables.thinning._LEAST_ROWS", 3000)
    monkeypatch.setattr("ratiokit._monitor.monitor.MANY_CELLS", 1)
    x, noise = np.random.default_rng(0).normal(size=(2, 6000))
    table = pd.DataFrame({"x": x, "y": x + noise, "day": np.arange(6000) // 200})
    table.to_parquet(path := str(tmp_path / "t.parquet"))

    def run(*words):
        status = main([*words, "--json"])
        return status, json.loads(capsys.readouterr().out)

    assert run("rank", path, "--response", "y")[1]["ranking"] == ["x", "day"]
    assert run("compare", path, path, "--n-resamples", "19")[1]["n_a"] == 6000
    saved = str(tmp_path / "m.rkm")
    assert run("monitor", "fit", path, "--groups", "day", "--output", saved)[1]["n_rows"] == 3000
    # Whole days are twice as large as those that the monitor saw, and must pass as ordinary.
    batches = run("monitor", "check", saved, path, "--by", "day")[1]["batches"]
    assert {each["n_rows"] for each in batches} == {200}
    assert sum(each["passed"] for each in batches) >= 25
