"""Dask ways in, on a real cluster of two worker processes, against the same calls in memory."""

import os
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster
from numpy.testing import assert_allclose

import ratiokit as rk
from ratiokit._cli.main import main
from ratiokit._tables import partitioned

LOCAL = {"threads_per_worker": 1, "host": "127.0.0.1", "dashboard_address": None}


@pytest.fixture(scope="module")
def client():
    with LocalCluster(n_workers=2, **LOCAL) as cluster, Client(cluster) as found:
        yield found


def people(n_rows, shift, seed):
    rng = np.random.default_rng(seed)
    age = rng.normal(40 + 5 * shift, 10, n_rows)
    plan = rng.choice(["free", "paid", "trial"], n_rows, p=[0.6 - 0.2 * shift, 0.3 + 0.2 * shift, 0.1])
    return pd.DataFrame(
        {"age": age, "plan": plan, "design": rng.uniform(1, 2, n_rows), "spend": age + rng.normal(size=n_rows)}
    )


def test_ulsif_on_dask_arrays_equals_the_fit_in_memory(client):
    numerator, denominator, _ = rk.datasets.make_gaussian_shift(7000, 9000, n_columns=3)
    local = rk.ULSIF().fit_samples(numerator, denominator)
    spread = rk.ULSIF().fit_samples(da.from_array(numerator, (2500, 2)), da.from_array(denominator, (4000, 3)))
    predicted = spread.predict(da.from_array(denominator, (5000, 3)))
    assert isinstance(predicted, da.Array)
    # Other blocks round their single-precision products otherwise, and a tiny penalty magnifies that.
    gaps = np.abs(predicted.compute() - local.predict(denominator))
    assert gaps.mean() < 1e-3
    assert gaps.max() < 0.03


def test_rulsif_takes_dask_labels_and_weights(client):
    X = np.vstack(rk.datasets.make_gaussian_shift(600, 900)[:2])
    y, weights = (np.arange(1500) < 600) * 1, np.random.default_rng(0).uniform(0.5, 2, 1500)
    local = rk.RuLSIF().fit(X, y, weights)
    spread = rk.RuLSIF().fit(da.from_array(X, 500), da.from_array(y, 700), weights)
    assert_allclose(spread.predict(X), local.predict(X), atol=2e-3)


def test_what_cannot_take_dask_says_so(client):
    rows = da.from_array(np.random.default_rng(0).normal(size=(40, 2)), 20)
    with pytest.raises(TypeError, match="Use ULSIF"):
        rk.KLIEP().fit_samples(rows, rows)
    with pytest.raises(TypeError, match="table is a Dask collection"):
        rk.treatment_effect(rows, 0, 1)
    with pytest.raises(ValueError, match="NaN or infinity"):
        rk.ULSIF().fit_samples(rows, da.where(rows > 1, np.inf, rows))


def test_weights_on_dask_frames_equal_those_in_memory(client):
    source, target = people(3000, 0, 0), people(2000, 1, 1).drop(columns="spend")
    options = {"source_weight": "design", "calibrate": "plan", "weight_power": 0.8}
    local, frame = rk.importance_weights(source, target, **options), dd.from_pandas(source, npartitions=3)
    spread = rk.importance_weights(frame, dd.from_pandas(target, npartitions=2), **options)
    assert isinstance(spread.weights, da.Array)
    assert_allclose(frame.assign(weight=spread.weights).compute().weight, local.weights, rtol=1e-4)
    assert_allclose(spread.weights_for(frame).compute(), local.weights_for(source), rtol=1e-4)
    pd.testing.assert_frame_equal(spread.balance, local.balance, atol=1e-5)
    pd.testing.assert_frame_equal(*(each.mean("spend", by="plan").table for each in (spread, local)), rtol=1e-4)
    assert repr(spread) == repr(local)
    assert len(spread.to_dict()["weights"]) == len(source)


@pytest.mark.parametrize("way", ["rows", "cells", "margins"])
def test_survey_work_on_dask_frames_equals_that_in_memory(way):
    source = people(1200, 0, 0).assign(area=lambda t: t.index // 30, plan=lambda t: t.plan.mask(t.index % 10 == 0))
    rows = people(900, 1, 1)[["age", "plan"]]
    target, options = {
        "rows": (rows.assign(area=rows.index // 30), {"target_groups": "area", "method": "ulsif"}),
        "cells": (rows.plan.value_counts().reset_index(), {"target_weight": "count", "method": "ulsif"}),
        "margins": (rk.Margins({"plan": rows.plan.value_counts(), "age": 43}), {"max_weight": 3}),
    }[way]
    parted = target if way == "margins" else dd.from_pandas(target, npartitions=2)
    local = rk.importance_weights(source, target, source_groups="area", **options)
    spread = rk.importance_weights(dd.from_pandas(source, npartitions=3), parted, source_groups="area", **options)
    assert_allclose(spread.weights.compute(), local.weights, rtol=1e-3)
    for ask in (lambda each: each.mean("spend", by=["plan", "area"]), lambda each: each.quantile("spend", 0.5)):
        pd.testing.assert_frame_equal(ask(spread).table, ask(local).table, rtol=1e-3)
    assert_allclose(spread.replicates(2), local.replicates(2), rtol=1e-2)


def test_a_worker_that_dies_during_the_fit_changes_nothing(client, tmp_path):
    source, target = people(3000, 0, 0), people(2000, 1, 1)

    def dies_on_the_third_pass(part, folder=str(tmp_path)):
        if len(part) and part.index[0] == 0:
            count = len(os.listdir(folder))  # noqa: PTH208
            os.mkdir(f"{folder}/{count}")  # noqa: PTH102
            if count == 3:
                os._exit(1)
        return part

    frame = dd.from_pandas(source, npartitions=3).map_partitions(dies_on_the_third_pass, meta=source[:0])
    found = rk.importance_weights(frame, target, max_weight=2)
    assert len(list(tmp_path.iterdir())) > 4
    assert_allclose(found.weights.compute(), rk.importance_weights(source, target, max_weight=2).weights, rtol=1e-4)


def test_a_worker_that_always_dies_is_explained():
    source = people(300, 0, 0)
    frame = dd.from_pandas(source, npartitions=1).map_partitions(lambda _: os._exit(1), meta=source[:0])
    with (
        LocalCluster(n_workers=1, scheduler_kwargs={"allowed_failures": 0}, **LOCAL) as cluster,
        Client(cluster),
        pytest.raises(ConnectionError, match="A Dask worker died"),
    ):
        rk.importance_weights(frame, people(200, 1, 1))


def test_rows_from_a_shuffle_stay_with_their_weights(client):
    source, target = people(2000, 0, 0).assign(key=np.arange(2000) % 400), people(1500, 1, 1)
    keys = dd.from_pandas(pd.DataFrame({"key": np.arange(400)}), 4)
    merged = dd.from_pandas(source, 4).merge(keys, on="key", broadcast=False)
    with pytest.warns(rk.RatioWarning, match="comes from a shuffle"):
        found = rk.importance_weights(merged, target, columns="age", method="ulsif")
    assert found.mean("age").estimate == pytest.approx(target.age.mean(), abs=0.1)


def test_weights_can_be_assigned_to_a_frame_with_an_empty_partition(client):
    source, target = people(900, 0, 0).assign(part=np.arange(900) // 300), people(500, 1, 1)
    frame = dd.from_pandas(source, npartitions=3).query("part != 1")
    found = rk.importance_weights(frame, target)
    weighted = frame.assign(weight=found.weights).compute()
    assert_allclose(weighted.weight, rk.importance_weights(source.query("part != 1"), target).weights, rtol=1e-3)


@pytest.fixture
def command(tmp_path):
    for name, shift in (("source", 0), ("target", 1)):
        people(1500, shift, shift).to_csv(tmp_path / f"{name}.csv", index=False)
    return ["weights", str(tmp_path / "source.csv"), str(tmp_path / "target.csv")]


def test_the_command_uses_a_running_cluster(client, command, tmp_path, monkeypatch):
    assert main([*command, "--output", str(tmp_path / "here.csv")]) == 0
    monkeypatch.setattr("ratiokit._files.reading.PART_CELLS", 2400)
    assert main([*command, "--output", str(tmp_path / "there.csv"), "--scheduler", client.scheduler.address]) == 0
    pd.testing.assert_frame_equal(*(pd.read_csv(tmp_path / name) for name in ("here.csv", "there.csv")), rtol=1e-4)


def test_a_refusal_on_a_worker_is_bad_input(client, command, monkeypatch, capsys):
    source = pd.read_csv(command[1])
    source.loc[1400, source.select_dtypes(float).columns[0]] = np.inf
    source.to_csv(command[1], index=False)
    monkeypatch.setattr("ratiokit._files.reading.PART_CELLS", 2400)
    assert main([*command, "--scheduler", client.scheduler.address]) == 2
    assert "is infinite" in capsys.readouterr().err


def test_a_scheduler_that_has_gone_is_named(command, capsys, monkeypatch):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster:
        address = cluster.scheduler_address
        assert main([*command, "--scheduler", address]) == 2
        assert "has no workers" in capsys.readouterr().err
    monkeypatch.setattr("ratiokit._cli.scheduler._PATIENCE", 0.3)
    assert main([*command, "--scheduler", address]) == 2
    assert f"--scheduler {address} cannot be reached" in capsys.readouterr().err


def test_a_missing_extra_gives_the_command_that_installs_it(command, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert main([*command, "--scheduler", "unused"]) == 2
    assert "pip install 'ratiokit[dask]'" in capsys.readouterr().err


def test_level_effects_on_dask_frames_equal_those_in_memory(client):
    rng = np.random.default_rng(0)
    lean = np.exp(rng.normal(size=200) / 2)
    source, target = (
        pd.DataFrame({"county": np.char.add("c", rng.choice(200, n_rows, p=odds / odds.sum()).astype(str))})
        for n_rows, odds in ((1500, lean), (2500, np.ones(200)))
    )
    local = rk.importance_weights(source, target).balance
    spread = rk.importance_weights(dd.from_pandas(source, 2), dd.from_pandas(target, 1)).balance
    assert spread.category.tolist() == local.category.tolist()
    assert "(level propensity)" in local.category.tolist()
    assert_allclose(spread.after, local.after, atol=1e-3)


def test_other_tasks_draw_a_sample_from_all_parts_and_gather_no_more(client, monkeypatch):
    """Only the last fifth of b has moved."""
    monkeypatch.setattr("ratiokit._tables.thinning._LEAST_ROWS", 600)
    for task in (rk.two_sample_test, rk.divergence, rk.rank_features):
        monkeypatch.setattr(sys.modules[task.__module__], "FEW_CELLS", 1)
    for task in (rk.density_ratio, rk.Monitor):
        monkeypatch.setattr(sys.modules[task.__module__], "MANY_CELLS", 1)
    monkeypatch.setattr(partitioned, "_DIGEST_ROWS", 200)
    gathered, joined = [], partitioned._joined
    monkeypatch.setattr(partitioned, "_joined", lambda parts: gathered.append(sum(map(len, parts))) or joined(parts))
    rows = people(10_000, 0, 0)[["age", "spend"]]
    a, b = (
        dd.from_pandas(each, npartitions=5) for each in (rows, rows.assign(age=rows.age + 20 * (rows.index >= 8000)))
    )
    found = [
        rk.two_sample_test(a, b, n_resamples=39),
        rk.divergence(a, b, kind="kl", mixing=0.5),
        rk.density_ratio(a, b),
        rk.rank_features(a[["age"]], a["spend"]),
        rk.Monitor(a),
    ]
    assert all("600 drawn from the 10,000" in repr(each) for each in found)
    assert found[0].column_pvalues["age"] <= 0.05 < found[0].column_pvalues["spend"]
    assert found[3].pvalues[0] < 1e-9
    assert "age" in found[4].check(b).problems
    assert max(gathered) == 600
