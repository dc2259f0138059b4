"""Unanswered questions, and tables that were sampled by cluster."""

import numpy as np
import pandas as pd
import pytest

from ratiokit import Margins, RatioWarning, importance_weights

SKIPPED = np.arange(400) % 8 == 0


@pytest.mark.parametrize("names", [["x"], ["group"], ["x", "group"]])
@pytest.mark.parametrize("way", ["rows", "calibrated", "margins"])
def test_rows_that_skip_a_question_keep_an_ordinary_weight(source, target, names, way):
    gappy = source.assign(**{name: source[name].mask(SKIPPED) for name in names})
    margins = Margins({"x": target.x.mean(), "group": target.group.value_counts()})
    found = importance_weights(gappy, margins if way == "margins" else target, calibrate=names * (way == "calibrated"))
    assert found.weights[SKIPPED].mean() == pytest.approx(1, abs=0.25)
    assert found.mean("x").estimate == pytest.approx(
        target.x.mean(), abs=0.03 if way == "rows" or "x" not in names else 1e-7
    )
    assert found.mean("group").estimate["c"] == pytest.approx(np.mean(target.group == "c"), abs=0.01)
    assert found.weights_for(gappy)[SKIPPED].mean() == pytest.approx(1, abs=0.25)
    assert (found.verdict, f"{names[0]} (12.5%)" in repr(found)) == ("usable", True)


@pytest.mark.parametrize("as_margins", [False, True])
def test_a_skipper_s_weight_is_that_of_rows_with_its_other_answers(source, target, as_margins):
    skipped = (source.group == "c") & (source.index % 2 == 0)
    wanted = Margins({"x": target.x.mean(), "group": target.group.value_counts()}) if as_margins else target
    weights = importance_weights(source.assign(x=source.x.mask(skipped)), wanted).weights
    assert weights[skipped].mean() == pytest.approx(weights[(source.group == "c") & ~skipped].mean(), rel=0.25)


def test_the_interval_allows_for_the_bias_that_skippers_keep(people):
    source, target = people(3000, 0, seed=3), people(6000, 0.8, seed=4)
    mean = importance_weights(source.assign(x=source.x.mask(source.index % 4 == 0)), target).mean(source.x)
    assert mean.estimate < 0.7 < 0.8 < mean.interval[1]


def test_where_both_tables_have_gaps_they_are_an_answer(source, target):
    gappy = source.assign(x=source.x.mask(SKIPPED))
    found = importance_weights(gappy, target.assign(x=target.x.mask(target.index % 4 == 0)))
    assert (found.weights[SKIPPED].sum() / 400, found.notes) == (pytest.approx(0.25, abs=0.02), {})
    with pytest.warns(RatioWarning, match=r"missing in 12.5% of the source and 2.33% of the target"):
        importance_weights(gappy, target.assign(x=target.x.mask(target.index < 14)))


def villages(count, rng, shift=0.0):
    village = np.repeat(np.arange(count), 15)
    x, y = rng.normal(size=(2, count))[:, village] + 0.5 * rng.normal(size=(2, len(village)))
    return pd.DataFrame({"village": village, "x": x + shift, "y": x + shift + y})


@pytest.mark.parametrize("clustered", ["source", "target"])
def test_intervals_match_the_spread_of_estimates_under_clusters(clustered):
    rng, errors = np.random.default_rng(0), []
    for _ in range(40):
        tables = {"source": villages(600, rng)[::15], "target": villages(600, rng, 0.3)[::15]}
        tables[clustered] = villages(30, rng, 0.3 * (clustered == "target"))
        found = importance_weights(**tables, columns="x", method="ulsif", **{f"{clustered}_groups": "village"})
        mean = found.mean("y")
        errors.append(4.1 * (mean.estimate - 0.3) / np.ptp(mean.interval))
    assert np.sqrt(np.mean(np.square(errors))) == pytest.approx(1, abs=0.3)
    spread = np.std(tables["source"].y.to_numpy() @ found.replicates(100)) / len(found.weights)
    assert 4.1 * spread == pytest.approx(np.ptp(mean.interval), rel=0.3)


def test_the_quirks_of_clusters_are_no_shift():
    rng = np.random.default_rng(1)
    source, target = (
        each.assign(size=np.repeat(rng.normal(size=40), 15)) for each in (villages(40, rng), villages(40, rng))
    )
    found = importance_weights(source, target, source_groups="village", target_groups=["village"])
    assert (found.verdict, found.left_out) == ("no shift", {"village": "groups"})
    assert found.notes == {"Groups": "40 in the source, 40 in the target"}
    with pytest.warns(RatioWarning, match="Verdict"):
        assert importance_weights(source, target, exclude="village").effective_size < found.effective_size / 2


@pytest.mark.filterwarnings("ignore:Verdict")
def test_few_groups_warn_and_faulty_ones_are_refused(source, target):
    with pytest.warns(RatioWarning, match="fragile. There are only 4 groups in the target"):
        importance_weights(source, target, target_groups=target.index % 4)
    for groups, message in [
        ([7] * 400, "groups= puts all of source in one group"),
        ([None, *range(399)], "source_groups.*missing in 1 row"),
        (["x", "gruop"], "source_groups.*Did you"),
    ]:
        with pytest.raises(ValueError, match=message):
            importance_weights(source, target, source_groups=groups)
