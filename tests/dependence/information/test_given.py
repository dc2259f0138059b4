import json

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest

from ratiokit import InputError, Sample, independence_test, mutual_information
from ratiokit._cli.main import main


def through_a_curve_and_a_spread(rng, n=300):
    z, first, second = rng.normal(size=(3, n))
    return z**2 + np.exp(z / 2) * first, np.abs(z) + np.exp(z / 2) * second, z


def through_many_levels(rng, n=300):
    level = rng.integers(80, size=n)
    x, y = rng.normal(size=80)[level] * 2 + rng.normal(size=(2, n))
    return x > 0, y, level.astype(str)


def in_clusters(rng, n=300):
    cluster = np.arange(n) // 6
    z, first, second = rng.normal(size=(3, n // 6))[:, cluster] + rng.normal(0, 0.5, (3, n))
    return Sample(z + first, groups=cluster), z + second, z


@pytest.mark.parametrize("draw", [through_a_curve_and_a_spread, through_many_levels, in_clusters])
def test_the_level_holds(draw):
    rng = np.random.default_rng(0)
    samples = [draw(rng) for _ in range(25)]
    assert independence_test(*samples[0][:2], n_resamples=99).pvalue == 0.01
    # At 10%, 7 or more of 25 come once in a hundred times.
    assert sum(independence_test(x, y, given=z, n_resamples=39).pvalue <= 0.1 for x, y, z in samples) < 7


def test_a_dependence_whose_sign_z_sets_is_found():
    z, x, noise = np.random.default_rng(1).normal(size=(3, 400))
    assert independence_test(x, 0.4 * x * np.sign(z) + noise, given=z).pvalue <= 0.002


def test_information_is_that_of_the_partial_correlation():
    z, first, second = np.random.default_rng(2).normal(size=(3, 1000))
    x, y = z + first, z + 0.6 * first + 0.8 * second
    assert mutual_information(x, y, given=z, kind="shannon").estimate == pytest.approx(-np.log(0.64) / 2, abs=0.04)
    assert mutual_information(x, y, given=z).estimate == pytest.approx(0.36 / 0.64 / 2, abs=0.06)
    assert mutual_information(x, z + second, given=z).estimate < 0.01


def test_a_common_effect_makes_its_causes_dependent():
    a, b = np.random.default_rng(3).random((2, 600)) < 0.5
    assert mutual_information(a, b, given=a ^ b, kind="shannon").estimate == pytest.approx(np.log(2), abs=0.03)


def test_the_result_names_what_is_given_and_draws_residuals():
    table = pd.DataFrame(dict(zip("xyz", through_a_curve_and_a_spread(np.random.default_rng(4)), strict=True)))
    found = independence_test(table.x, table.y > 1, given=table[["z"]], n_resamples=19)
    assert found.given == ["z"]
    ax = found.plot(plt.Figure().subplots())
    assert (ax.get_xlabel(), ax.get_ylabel()) == ("x: residual", "y")


def test_the_command_gives_what_python_does(tmp_path, capsys):
    table = pd.DataFrame(dict(zip("xyz", through_a_curve_and_a_spread(np.random.default_rng(5)), strict=True)))
    table.to_parquet(path := tmp_path / "t.parquet")
    assert main(["independence", str(path), "--x", "x", "--y", "y", "--given", "z", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["pvalue"] == independence_test(table.x, table.y, given=table.z).pvalue
    assert main(["independence", str(path), "--x", "x", "--y", "y", "--given", "x"]) == 2


def test_bad_input_is_named():
    x, y, z = through_a_curve_and_a_spread(np.random.default_rng(6))
    with pytest.raises(InputError, match="given has 10"):
        independence_test(x, y, given=z[:10])
    with pytest.raises(InputError, match="takes no method"):
        mutual_information(x, y, given=z, method="ulsif")
