"""What all commands promise alike: real files are read, the reading is described, and text stays text."""

import base64
import csv
import html
import json
import re
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from ratiokit._cli.main import app, main

# Each of these would break a plot, a page, a query, a spreadsheet or a terminal that ran it.
X, Y, GROUP = "$x^$ <script>", "=cmd|'y'!A0 $y^$", '@"group"\'); DROP TABLE cells;--'
LEVELS = ["-2+cmd|'$a^$'!A0", '<script>"$b^$"\x1b[2J']

ARGUMENTS = {
    "weights": ["A", "B", "--mean", GROUP, "--method", "ulsif"],
    "estimate": ["A", "--mean", GROUP, "--by", "member", "--regression", Y, "--predictors", X, "--predictors", "size"],
    "score": ["A", "B", "--response", Y, "--prediction", X, "--method", "ulsif"],
    "adapt": ["A", "B", "--response", GROUP, "--probabilities", "--cv", "2", "--method", "ulsif"],
    "shares": ["A", "B", "--response", GROUP, "--method", "ulsif"],
    "intervals": ["A", "B", "--response", Y, "--prediction", X, "--method", "ulsif"],
    "effect": ["A", "--treatment", "member", "--outcome", Y, "--method", "ulsif"],
    "dose": ["A", "--dose", X, "--outcome", Y, "--method", "ulsif"],
    "explain": ["A", "B", "--values", Y, "--method", "ulsif"],
    "compare": ["A", "B", "--fail-above", "0.99"],
    "outliers": ["A", "B"],
    "changes": ["A"],
    "independence": ["A", "--x", X, "--x", "size", "--y", GROUP],
    "rank": ["A", "--response", Y],
    "reduce": ["A", "--response", Y, "--n-components", "1", "--apply", "B"],
    "density": ["A", "--response", Y, "--apply", "B"],
    "classify": ["A", "B", "--response", GROUP],
    "cluster": ["A"],
    "separate": ["A", "--columns", X, "--columns", Y],
    "match": ["A", "B"],
    "canonical": ["A", "--x", X, "--x", GROUP, "--y", Y, "--y", "size"],
    "cause": ["A", "--x", X, "--y", Y],
}


def released_keys(command):
    releases = Path(__file__).parents[1].glob("releases/*.txt")
    lines = [line.split() for path in releases for line in path.read_text(encoding="utf-8").splitlines()]
    return {key for words in lines if words[:2] == ["json", command] for key in words[2:]}


def keys_of(data):
    """Its own, and those of the records in its lists."""
    for key, value in data.items():
        yield key
        if isinstance(value, list) and value and isinstance(value[0], dict):
            yield from (f"{key}.{each}" for each in value[0])


def table(seed):
    rng = np.random.default_rng(seed)
    x, noise, size = rng.normal(seed, 1, (3, 40)).round(2)
    size[[3, 9]] = np.nan
    columns = {X: x, Y: (x**3 + noise).round(2), GROUP: np.where(x + noise > 2 * seed, *LEVELS), "size": size}
    return pd.DataFrame(columns | {"day": pd.date_range("2024-01-01", periods=40), "member": noise > seed})


def messy(table):
    text = table.rename(columns=" {} ".format).to_csv(
        index=False, sep=";", decimal=",", na_rep="n/a", date_format="%d/%m/%Y"
    )
    lines = text.splitlines()
    return "\r\n".join(["\ufeffSurvey, wave 2", "", *lines[:5], "", ";;;;;", *lines[5:], ""]).encode()


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, rows in (("A", table(0)), ("B", table(1))):
        rows.to_csv(f"clean{name}.csv", index=False)
        Path(f"messy{name}.csv").write_bytes(messy(rows).swapcase() if name == "B" else messy(rows))


def test_no_command_is_missed():
    """The monitor has two commands, and tests of its own."""
    assert set(ARGUMENTS) == {name for name in app if not name.startswith("-")} - {"monitor"}


@pytest.mark.parametrize("command", ARGUMENTS)
def test_a_messy_file_with_hostile_text(command, capsys):
    def run(style, *flags):
        typed = [f"{style}{each}.csv" if each in "AB" else each for each in ARGUMENTS[command]]
        output = [] if command in ("score", "cause") else ["--output", f"{style}.csv"]
        assert main([command, *typed, *output, *flags]) == 0
        return capsys.readouterr().out

    data = json.loads(run("clean", "--json"))
    assert json.loads(run("messy", "--json")) == data
    assert released_keys(command) | {"diagnostics"} <= set(keys_of(data))

    summary, page = run("messy", "--report", "report.html"), Path("report.html").read_text(encoding="utf-8")
    facts = {name: html.unescape(text) for name, text in re.findall("<dt>(.*)</dt><dd>(.*)</dd>", page)}
    read = [f"messy{each}.csv" for each in "AB" if each in ARGUMENTS[command]]
    assert facts["Rows"] == ", ".join(f"40 in {name} (header on line 3, decimal commas)" for name in read)
    assert facts["Rows"] in " ".join(summary.split())
    said = " ".join(f"{name.lower()}: {text}." for name, text in facts.items())
    assert re.search(rf"numbers: {re.escape(X)}|{re.escape(X)}( \(|, as )numbers", said)
    if command not in ("separate", "cause"):
        assert re.search(rf"categories: {re.escape(GROUP)}|{re.escape(GROUP)}( \(categories|, as two)", said)
    if command not in ("separate", "cause", "cluster"):  # these do not use the column
        assert facts["Missing values"] == "; ".join(f"size (2) in {name}" for name in read)

    plots = [base64.b64decode(each).decode() for each in re.findall('base64,([^"]+)"', page)]
    assert plots
    assert "\x1b" not in summary
    assert not any("<script>" in each.lower() for each in [page, *plots])
    for plot in plots:
        ElementTree.fromstring(plot)  # a browser draws nothing of a malformed picture

    if command not in ("score", "cause"):
        with Path("messy.csv").open(encoding="utf-8", newline="") as file:
            cells = {cell.strip() for row in csv.reader(file, delimiter=";") for cell in row}
        assert not [cell for cell in cells if re.match(r"[=@]|[-+].*\|", cell)]
        if command not in ("independence", "estimate"):
            assert f"'{GROUP}".lower() in {re.sub("^' ", "'", cell.lower()) for cell in cells}


def test_the_list_of_commands_loads_none_of_the_library():
    script = "import sys; from ratiokit._cli.main import main; main(['--help']); assert 'numpy' not in sys.modules"
    assert (
        "weights" in subprocess.run([sys.executable, "-c", script], check=True, capture_output=True, text=True).stdout
    )
