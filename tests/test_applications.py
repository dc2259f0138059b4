import runpy
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

FOLDER = Path(__file__).parents[1] / "applications"


@pytest.fixture
def run(monkeypatch):
    def run_study(path, *arguments):
        monkeypatch.setattr(sys, "argv", [str(path), *map(str, arguments)])
        runpy.run_path(str(path), run_name="__main__")

    plt.switch_backend("agg")
    plt.close("all")
    monkeypatch.setattr(plt, "show", lambda: None)
    yield run_study
    plt.close("all")


@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.py")), ids=lambda path: path.stem)
def test_a_study_draws_a_figure(run, path):
    run(path)
    figures = [plt.figure(number) for number in plt.get_fignums()]
    assert figures
    for figure in figures:
        figure.canvas.draw()
        assert any(ax.has_data() for ax in figure.axes)


def test_the_paper_s_tables_use_the_folder_s_data(run, tmp_path, capsys):
    rows = np.random.default_rng(0).normal(size=(300, 3))
    pd.DataFrame(rows).assign(label=np.tile([1, -1], 150)).to_csv(tmp_path / "titanic.csv", index=False)
    run(FOLDER / "condition_numbers.py", tmp_path, "--repeats", 1, "--max-rows", 30)
    assert capsys.readouterr().out.count("| titanic | 30 | 30 |") == 3


def test_a_folder_without_benchmarks_is_refused(run, tmp_path, capsys):
    with pytest.raises(SystemExit):
        run(FOLDER / "condition_numbers.py", tmp_path)
    assert "holds no IDA benchmark" in capsys.readouterr().err
