import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ratiokit import causal_direction
from ratiokit._cli.main import main

RNG = np.random.default_rng(0)
TRUTH, GROUP = RNG.exponential(size=(200, 2)), np.repeat([0, 1], [120, 80])
TABLE = pd.DataFrame(TRUTH @ [[1, 0.6], [0.8, 1]], columns=["left", "right"])
TABLE["dose"] = RNG.normal(size=200)
TABLE["effect"] = TABLE.dose**3 + RNG.normal(size=200)
TABLE["level"] = RNG.normal(size=200) + 20 * GROUP
TABLE = TABLE.round(4)


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    TABLE.to_csv("t.csv", index=False)
    TABLE[:30].to_csv("a.csv", index=False)
    TABLE[29::-1].add_prefix("their ").to_csv("b.csv", index=False)
    TABLE.assign(cluster=1, source_1=1, match=1, canonical_y1=1).to_csv("taken.csv", index=False)


@pytest.fixture
def run(capsys):
    def run_command(arguments):
        assert main([*arguments.split(), "--json"]) == 0
        return json.loads(capsys.readouterr().out)

    return run_command


def test_cluster_labels_the_file_s_rows(run):
    found = run("cluster t.csv --columns level,dose --output out.csv")
    assert found["labels"] == GROUP.tolist()
    pd.testing.assert_frame_equal(pd.read_csv("out.csv"), TABLE.assign(cluster=GROUP))


def test_separate_adds_a_column_for_each_source(run):
    found = run("separate t.csv --columns left,right --output out.csv")
    sources = pd.read_csv("out.csv")[["source_1", "source_2"]]
    assert_allclose(sources, found["sources"])
    assert np.corrcoef(TRUTH.T, sources.T)[:2, 2:].max(axis=1).min() > 0.99


def test_match_gives_each_row_its_partner_s_position(run):
    assert run("match a.csv b.csv --output out.csv")["matching"] == list(range(29, -1, -1))
    assert_array_equal(pd.read_csv("out.csv").match, range(29, -1, -1))


def test_canonical_adds_both_projections(run):
    found = run("canonical t.csv --x dose,left --y effect,level --output out.csv")
    written = pd.read_csv("out.csv")
    assert found["x_features"] == ["dose", "left"]
    assert written.canonical_x1.corr(written.dose) > 0.95
    assert written.canonical_y1.corr(written.effect) > 0.95


def test_cause_gives_the_library_s_answer(run):
    found = run("cause t.csv --x effect --y DOSE")
    assert found["direction"] == "y->x"
    assert found["score"] == pytest.approx(causal_direction(TABLE.effect, TABLE.dose).score)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("cluster t.csv --n-clusters 101 --output out.csv", "from 1 to 100"),
        ("cluster taken.csv --output out.csv", "--label-name"),
        ("separate taken.csv --output out.csv", "--prefix"),
        ("match taken.csv t.csv --output out.csv", "--match-name"),
        ("match a.csv t.csv --output out.csv", "equally many"),
        ("match a.csv b.csv --output b.csv", "would overwrite"),
        ("canonical taken.csv --x dose --y effect --output out.csv", "--prefix"),
        ("canonical t.csv --x dose,left --y left", "both name 'left'"),
        ("canonical t.csv --x dose --y effect --n-components 2", "spans 1"),
        ("cause t.csv --x dose --y dose", "both name 'dose'"),
        ("cause t.csv --x dos --y effect", "Did you mean 'dose'"),
        ("cause t.csv --x dose,left --y effect", "one column"),
    ],
)
def test_bad_input_is_one_line_and_no_file(arguments, message, capsys):
    assert main(arguments.split()) == 2
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line
    assert not Path("out.csv").exists()
