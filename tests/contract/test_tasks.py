"""The rules that every task function keeps."""

import inspect
import json
import pickle
from dataclasses import FrozenInstanceError, fields

import numpy as np
import pandas as pd
import polars as pl
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import config_context
from sklearn.utils.validation import check_is_fitted

import ratiokit as rk
from ratiokit._display.html import page

FORMS = {
    "polars": pl.from_pandas,
    "lists": lambda table: table.to_dict("list"),
    "nullable": lambda table: table.convert_dtypes().astype({"kind": "category"}).set_axis([7] * len(table)),
}


def test_no_public_function_is_missing_from_these_tests(all_tasks):
    functions = {name for name in rk.__all__ if inspect.isfunction(getattr(rk, name))}
    assert {task.function.__name__ for task in all_tasks} == functions - {"read_table", "smi_score"}


def test_options_are_keyword_only_and_have_their_common_defaults(task):
    options = task.options
    common = {"method": "auto", "columns": None, "exclude": None, "n_resamples": 999, "alpha": 0.05}
    if task.function is rk.prediction_intervals:
        common["alpha"] = 0.1  # the share of misses that conformal prediction usually allows
    assert task.function.__wrapped__.__defaults__ == ((None,) if task.function is rk.logged_score else None)
    assert (options["random_state"], options["n_jobs"]) == (0, None)
    assert all(options.get(name, default) == default for name, default in common.items())


def test_a_call_is_silent_repeatable_and_changes_nothing(task, tables, capfd):
    state, copies = pickle.dumps(np.random.get_state()), [each.copy() for each in tables]  # noqa: NPY002
    assert_array_equal(task.answer(*copies, n_jobs=1), task.expected)
    assert capfd.readouterr() == ("", "")
    assert pickle.dumps(np.random.get_state()) == state  # noqa: NPY002
    assert all(map(pd.DataFrame.equals, copies, tables))


def test_scikit_learn_s_global_settings_do_not_matter(task, tables):
    with config_context(transform_output="pandas", enable_metadata_routing=True):
        found = task()
        assert_array_equal(task.read(found, tables[0]), task.expected)
        assert repr(found) == repr(task.result)


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_answer(task, tables, form):
    assert_allclose(task.answer(*map(FORMS[form], tables)), task.expected, rtol=1e-6)


def test_a_result_is_frozen_and_pickles(task, tables):
    with pytest.raises(FrozenInstanceError):
        setattr(task.result, fields(task.result)[0].name, None)
    assert_array_equal(task.read(pickle.loads(pickle.dumps(task.result)), tables[0]), task.expected)


def test_a_result_is_strict_json_keyed_by_its_fields(task):
    data = task.result.to_dict()
    assert json.loads(json.dumps(data, allow_nan=False)) == data
    assert set(data) - {"segments"} == {each.name for each in fields(task.result) if each.name[0] != "_"} - {
        "estimator"
    }


def test_a_result_prints_plots_and_has_a_notebook_view(task):
    summary, ax = repr(task.result).splitlines(), Figure().subplots()
    assert len(summary) <= 30
    assert max(map(len, summary)) <= 110
    assert summary[0].partition(":")[0] in task.result._repr_html_()
    assert task.result.plot(ax) is ax
    assert ax.has_data()
    assert "data:image/svg" in page(task.result._view())


def test_a_result_that_answers_for_new_rows_exposes_its_model(task):
    methods = ("predict", "transform", "weights_for")
    assert hasattr(task.result, "estimator") or not any(hasattr(task.result, name) for name in methods)
    if hasattr(task.result, "estimator"):
        check_is_fitted(task.result.estimator)


@pytest.mark.with_option("exclude")
def test_an_excluded_column_has_no_say(task, tables):
    spoilt = [table.assign(staff=np.inf) for table in tables]
    assert_array_equal(task.answer(*spoilt, exclude="staff"), task.answer(exclude=["staff"]))


@pytest.mark.with_option("exclude")
@pytest.mark.parametrize("option", ["columns", "exclude"])
def test_a_mistyped_column_is_named_with_a_guess(task, option):
    with pytest.raises(ValueError, match=f"{option} names 'aera'.*Did you mean 'area'"):
        task(**{option: ["aera"]})


@pytest.mark.with_option("method")
def test_a_method_is_a_name_or_an_instance_and_takes_a_subspace(task):
    instance = rk.ULSIF()
    assert_array_equal(task.answer(method=instance), task.answer(method="ulsif"))
    assert not hasattr(instance, "bandwidth_")
    assert np.isfinite(task.answer(method="ulsif", n_components=1)).all()
    with pytest.raises(ValueError, match=r"method must be one of .*'ulsif'"):
        task(method="lsdd")


def test_every_option_refuses_nonsense_by_name(task):
    for option in task.options:
        with pytest.raises((ValueError, TypeError), match=option):
            task(**{option: "nonsense" if option == "at" else -2.5})


def test_infinity_is_refused_by_column_and_row(task, tables):
    a, b = tables
    with pytest.raises(ValueError, match=r"'area'.* row 4\b"):
        task(a.assign(area=a.area.mask(a.index == 3, np.inf)), b)


@pytest.mark.parametrize("size", [1, 2])
def test_too_few_rows_are_refused(task, tables, size):
    with pytest.raises(ValueError, match=r"row\(s\), and at least"):
        task(*(table[:size] for table in tables))


@pytest.mark.parametrize(
    "compare", [rk.density_ratio, rk.importance_weights, rk.two_sample_test, rk.divergence, rk.detect_outliers]
)
def test_names_and_categories_spelled_otherwise_in_one_table_are_pointed_out(compare, tables):
    a, b = tables
    with pytest.warns(rk.RatioWarning) as caught:
        compare(a, b.assign(kind=b.kind.replace("kiosk", "Kiosk")).rename(columns={"rent": " Rent"}))
    said = " ".join(str(each.message) for each in caught if "only in case or spacing" in str(each.message))
    assert "'Kiosk'" in said
    assert "' Rent'" in said


def test_every_task_can_show_progress(task, monkeypatch):
    class ShownError(Exception):
        pass

    def bar(*_, **__):
        raise ShownError

    monkeypatch.setattr("rich.progress.Progress", bar)
    with pytest.raises(ShownError):
        task(progress=True)
