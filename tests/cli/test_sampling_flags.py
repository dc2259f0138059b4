"""`--weight`, `--count` and `--groups` give what a `Sample` gives in Python."""

import json

import numpy as np
import pandas as pd
import pytest

import ratiokit as rk
from ratiokit._cli.main import main

PARTS = {"weight": "w", "count": "n", "groups": "site"}


def table(seed, size=240):
    rng = np.random.default_rng(seed)
    x, noise = rng.normal(seed / 2, size=(2, size))
    design = {"w": rng.integers(1, 5, size), "n": rng.integers(1, 3, size), "site": np.arange(size) // 4 + 100 * seed}
    return pd.DataFrame({"x": x, "took": rng.random(size) < 0.5, "y": x + noise, **design})


@pytest.fixture
def run(tmp_path, capsys, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table(0).to_parquet("a.parquet")
    table(1).drop(columns="w").to_parquet("b.parquet")

    def run(line):
        assert main([*line.split(), *(f"--{part}={name}" for part, name in PARTS.items()), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run


def test_an_effect_allows_for_all_three(run):
    found = rk.treatment_effect(rk.Sample(table(0), **PARTS), "took", "y")
    assert run("effect a.parquet --treatment took --outcome y")["interval"] == pytest.approx(found.interval)


def test_a_flag_applies_to_each_file_that_has_its_column(run):
    later = rk.Sample(table(1).drop(columns="w"), count="n", groups="site")
    found = rk.explain_change(rk.Sample(table(0), **PARTS), later, "y")
    assert run("explain a.parquet b.parquet --values y")["remainder_interval"] == pytest.approx(
        found.remainder_interval
    )


@pytest.mark.usefixtures("run")
def test_a_column_that_no_file_has_is_named(capsys):
    assert main(["compare", "a.parquet", "b.parquet", "--weight", "wgt"]) == 2
    assert "wgt" in capsys.readouterr().err
