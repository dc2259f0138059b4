"""`ratiokit monitor`, and the manual's recipe for a scheduled job."""

import base64
import json
import re
import shutil
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from ratiokit import Monitor
from ratiokit._cli.main import main

ROOT = Path(__file__).parents[2]
HOSTILE = "=$x^$ <script>"


def days(first, count, seed):
    rng, day = np.random.default_rng(seed), np.repeat(np.arange(count), 40)
    heat = (rng.normal(15, 4, count)[day] + rng.normal(size=len(day))).round(2)
    dates = (pd.Timestamp(first) + pd.to_timedelta(day, "D")).strftime("%Y-%m-%d")
    return pd.DataFrame({"day": dates, HOSTILE: heat, "shop": rng.choice(["a", "b", "c"], len(day))})


REFERENCE, NEW = days("2024-01-01", 30, 0), days("2024-03-01", 3, 1)
SPOILED = NEW.assign(**{HOSTILE: NEW[HOSTILE].mask(NEW.index == 50, -999)})


def run(arguments):
    return main(["monitor", *arguments.split()])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sales")
    for name, rows in {"reference": REFERENCE, "all": SPOILED, "good": SPOILED[:40], "bad": SPOILED[40:80]}.items():
        rows.to_csv(folder / f"{name}.csv", index=False)
    Monitor(REFERENCE, groups="day").save(folder / "sales.monitor")
    return folder


@pytest.fixture(autouse=True)
def files(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(folder, tmp_path / "copy"))


def test_the_commands_give_what_python_gives(capsys):
    assert run("fit reference.csv --groups day --output own.monitor --json") == 0
    assert list(json.loads(capsys.readouterr().out)) == [
        "alpha",
        "n_rows",
        "n_batches",
        "columns",
        "left_out",
        "scoring",
        "score",
        "diagnostics",
    ]
    assert Path("own.monitor").read_bytes() == Path("sales.monitor").read_bytes()
    assert run("check own.monitor good.csv bad.csv --json") == 1
    check = Monitor.load("own.monitor").check
    batches = [{"batch": name} | check(pd.read_csv(name)).to_dict() for name in ("good.csv", "bad.csv")]
    assert json.loads(capsys.readouterr().out) == {"passed": False, "batches": batches}
    assert run("check own.monitor good.csv") == 0


def test_a_trend_has_a_row_for_each_batch_and_text_stays_text(capsys):
    assert run("check sales.monitor all.csv --by day --output checks.csv --report report.html") == 1
    assert "1 of 3 batches failed" in capsys.readouterr().out
    checks = pd.read_csv("checks.csv")
    assert dict(zip(checks.batch, checks.passed, strict=True)) == {f"2024-03-0{day}": day != 2 for day in (1, 2, 3)}
    assert checks.problems[1].startswith(f"'{HOSTILE} is -999 in 2.5% of rows")
    assert run("check sales.monitor bad.csv --report one.html") == 1
    for page in (Path(name).read_text(encoding="utf-8") for name in ("report.html", "one.html")):
        (plot,) = (base64.b64decode(each).decode() for each in re.findall('src="[^"]*base64,([^"]+)"', page))
        ElementTree.fromstring(plot)
        assert "<script>" not in page + plot


def test_a_model_s_scores_are_in_the_trend():
    for name, rows in (("reference", REFERENCE), ("all", NEW[:80])):
        guess = rows.shop.map({"a": 1.0, "b": 2.0, "c": 4.0})
        rows.assign(guess=guess, y=guess + np.sin(rows.index)).drop(columns=HOSTILE).to_csv(f"{name}.csv", index=False)
    assert run("fit reference.csv --groups day --response y --prediction guess --output m") == 0
    assert run("check m all.csv --by day --output checks.csv --report report.html") == 0
    checks = pd.read_csv("checks.csv")
    assert ((checks.low < checks.actual) & (checks.actual < checks.high)).all()
    assert Path("report.html").read_text(encoding="utf-8").count("<img") == 2


def test_a_column_of_stray_text_fails_the_batch_and_not_the_run(capsys):
    NEW[:40].astype(str).assign(**{HOSTILE: ["12.5"] * 39 + ["n.a.?"]}).to_csv("bad.csv", index=False)
    assert run("check sales.monitor bad.csv") == 1
    assert "held numbers, and now holds text" in capsys.readouterr().out


@pytest.mark.parametrize("order", [1, -1])
def test_each_file_is_judged_alone_with_its_own_flags(order, capsys):
    NEW[:40].assign(shop=NEW.shop.str.upper()).to_csv("bad.csv", index=False, encoding="utf-16-le")
    paths, encodings = ["good.csv", "bad.csv"][::order], ["--encoding utf-8", "--encoding utf-16-le"][::order]
    assert run(" ".join(["check sales.monitor --json", *paths, *encodings])) == 1
    found = json.loads(capsys.readouterr().out)["batches"]
    assert {each["batch"]: each["broken"] for each in found} == {"good.csv": [], "bad.csv": ["shop"]}


def test_batches_by_a_watched_column_bring_one_warning(capsys):
    REFERENCE[:120].to_csv("all.csv", index=False)
    assert run("check sales.monitor all.csv --by shop") == 1
    assert capsys.readouterr().err.count("Fit it with --groups shop") == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit reference.csv --groups day --alpha 0.01 --output sales.monitor", "needs 99 batches"),
        ("fit reference.csv --output reference.csv", "--output reference.csv would overwrite"),
        ("fit reference.csv --output none/m", "in a folder that exists"),
        ("fit reference.csv --output m --report m", "would overwrite"),
        ("fit reference.csv --output m --scoring r2", "needs --response and --prediction"),
        ("check good.csv bad.csv", "is not a saved monitor"),
        ("check sales.monitor none.csv", "none.csv"),
        ("check sales.monitor good.csv --by week", "--by names 'week'"),
        ("check sales.monitor good.csv --report sales.monitor", "would overwrite"),
    ],
)
def test_bad_input_exits_2_and_changes_nothing(arguments, message, capsys):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert run(arguments) == 2
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.skipif(not shutil.which("sh"), reason="the recipe is a shell script")
@pytest.mark.parametrize(
    ("name", "status", "said"),
    [("good", 0, ""), ("bad", 1, "is -999"), ("few", 1, "under 10 rows"), ("none", 2, "could not be checked")],
)
def test_the_recipe_speaks_only_when_something_is_wrong(name, status, said, capsys):
    """Python is slow to start, so the command that the script gives is run here, and its answer played back."""

    def script(stand_in):
        command = ["sh", "-c", f"ratiokit() {{ {stand_in}; }}\n{recipe}", "check.sh", f"{name}.csv"]
        return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8")

    (recipe,) = re.findall(r"```sh\n(#!/bin/sh.*?)```", (ROOT / "docs/monitor.md").read_text(encoding="utf-8"), re.S)
    NEW[:3].to_csv("few.csv", index=False)
    script('printf "%s\\n" "$@" > arguments')
    code = main(Path("arguments").read_text().splitlines())
    for stream, text in zip(("out", "err"), capsys.readouterr(), strict=True):
        Path(stream).write_text(text, encoding="utf-8")
    done = script(f"cat out; cat err >&2; return {code}")
    assert (done.returncode, bool(done.stdout)) == (status, bool(said))
    assert said in done.stdout
    assert Path(f"reports/{name}.csv.html").exists() == (status < 2)


def test_a_check_of_no_file_does_not_pass(capsys):
    assert run("check sales.monitor") == 2
    assert "at least one file" in capsys.readouterr().err
