import datetime
import decimal

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from ratiokit import RatioWarning, TableEncoder

CELLS = {
    "age": [30.0, None, 50.0, 70.0, 20.0, 60.0, 40.0, 80.0],
    "plan": ["free", "paid", None, "free", "paid", "free", "paid", "trial"],
    "member": [True, False] * 4,
    "joined": [datetime.date(1970, 1, day) for day in range(1, 9)],
}
NAMES = ["age", "age=(missing)", "plan=free", "plan=paid", "plan=(other)", "plan=(missing)", "member", "joined"]
ENCODED = [
    [30, 0, 1, 0, 0, 0, 1, 0],
    [50, 1, 0, 1, 0, 0, 0, 1],
    [50, 0, 0, 0, 0, 1, 1, 2],
    [70, 0, 1, 0, 0, 0, 0, 3],
    [20, 0, 0, 1, 0, 0, 1, 4],
    [60, 0, 1, 0, 0, 0, 0, 5],
    [40, 0, 0, 1, 0, 0, 1, 6],
    [80, 0, 0, 0, 1, 0, 0, 7],
]
POLARS_CATEGORIES = pl.DataFrame(CELLS).cast({"plan": pl.Categorical})
FORMS = {
    "dict": CELLS,
    "records": pd.DataFrame(CELLS).to_dict("records"),
    "rows": [list(row) for row in zip(*CELLS.values(), strict=True)],
    "object array": pd.DataFrame(CELLS).to_numpy(),
    "pandas": pd.DataFrame(CELLS),
    "pandas nullable": pd.DataFrame(CELLS).convert_dtypes(),
    "pandas categories": pd.DataFrame(CELLS).astype({"plan": "category", "joined": "datetime64[s]"}),
    "ISO text": pd.DataFrame(CELLS).astype({"joined": str}),
    "polars": pl.DataFrame(CELLS),
    "polars categories": POLARS_CATEGORIES,
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_of_a_table_gives_the_same_numbers(form):
    encoder = TableEncoder().fit(FORMS[form])
    assert_array_equal(encoder.transform(FORMS[form]), ENCODED)
    assert encoder.get_feature_names_out(list(CELLS)).tolist() == NAMES
    assert list(encoder.columns_.values()) == ["number", "category", "flag", "date"]


def test_an_arrow_category_keeps_its_gaps():
    pytest.importorskip("pyarrow")
    assert_array_equal(TableEncoder().fit_transform(POLARS_CATEGORIES.to_arrow()), ENCODED)


@pytest.mark.parametrize(
    "table",
    [
        np.ma.masked_equal([[1], [-9], [3]], -9),
        pl.DataFrame({"x": [decimal.Decimal(1), None, decimal.Decimal(3)]}),
        pl.DataFrame({"x": [datetime.timedelta(1), None, datetime.timedelta(3)]}),
    ],
)
def test_other_numbers_with_gaps(table):
    assert_array_equal(TableEncoder().fit_transform(table), [[1, 0], [2, 1], [3, 0]])


@pytest.mark.parametrize("cells", [[[1], [2, 3]], [{"a": 1}, {"a": 2}]])
def test_nested_cells_are_categories(cells):
    assert_array_equal(TableEncoder().fit_transform(pl.DataFrame({"x": cells * 3})), [[1, 0], [0, 1]] * 3)


def test_new_rows_are_matched_by_name_and_unseen_levels_join_the_rare_ones():
    new = {"joined": ["1970-01-11"], "extra": [1], "member": ["TRUE"], "plan": ["gold"], "age": ["25"]}
    assert_array_equal(TableEncoder().fit(CELLS).transform(new), [[25, 0, 0, 0, 1, 0, 1, 10]])


def test_two_tables_share_their_levels_and_list_what_is_left_out():
    first = {"kids": [0, 1] * 3, "only": [1, 2] * 3, "same": ["x"] * 6}
    second = {"kids": ["1", "2 or more"] * 3, "same": ["x"] * 6}
    encoder = TableEncoder().fit_samples(first, second)
    assert encoder.get_feature_names_out().tolist() == ["kids=0", "kids=1", "kids=2 or more"]
    assert encoder.left_out_ == {"only": "only in numerator", "same": "constant"}


@pytest.mark.parametrize(
    ("name", "cells", "reason"),
    [
        ("row", np.arange(100), "identifier"),
        ("customer_id", np.random.default_rng(0).permutation(100) * 977, "identifier"),
        ("email", [f"person{at}@example.org" for at in range(100)], "identifier"),
        ("when", pd.date_range("2020", periods=100), "time ranges do not meet"),
        ("created_at", 1.6e9 + 1.5 * np.arange(100), "time ranges do not meet"),
        ("year", [2023] * 40 + [2024] * 60, "time ranges do not meet"),
    ],
)
def test_a_column_that_gives_the_table_away_is_left_out_unless_asked_for(name, cells, reason):
    table = pd.DataFrame({"x": np.random.default_rng(0).normal(size=100), name: cells})
    with pytest.warns(RatioWarning, match=name):
        assert TableEncoder().fit_samples(table[:40], table[40:]).left_out_ == {name: reason}
    assert name in TableEncoder(columns=["x", name]).fit_samples(table[:40], table[40:]).columns_


def test_measurements_and_dates_that_meet_are_kept():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"income": rng.integers(10**6, size=100), "when": pd.date_range("2020", periods=100)})
    assert TableEncoder().fit_samples(table[::3], table[1::3]).left_out_ == {}


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        ([1, 2], "mostly numbers, but 'unknown' in row 11"),
        (["2020-01-01", "2020-01-02"], "'unknown' counts as missing"),
    ],
)
def test_stray_text_is_pointed_out(cells, said):
    with pytest.warns(RatioWarning, match=said):
        TableEncoder().fit({"x": [*cells * 5, "unknown"]})


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        ({"x": [1, np.inf]}, {}, "'x' of X is infinite in row 2"),
        ({"x": [1, -1e200]}, {}, "'x' of X is too large"),
        ({"x": [1, 2], "y": [1]}, {}, "X must map each name to a column"),
        ([[1, 2], [3]], {}, "rows of X differ in length"),
        (pd.DataFrame([[1, 2], [3, 4]], columns=["x", "x"]), {}, "several columns named 'x'"),
        ({"x": [1, 1]}, {}, "No column is left"),
        (CELLS, {"columns": "aeg"}, "Did you mean 'age'"),
        (CELLS, {"exclude": "colour"}, "exclude names 'colour'"),
        ("table.csv", {}, "must be a table"),
        (pl.LazyFrame(CELLS), {}, "Collect it"),
    ],
)
def test_bad_tables_are_refused_by_name(table, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        TableEncoder(**options).fit(table)


@pytest.mark.parametrize(
    ("new", "message"),
    [
        ({"age": [1]}, "lacks the column 'plan'"),
        (CELLS | {"age": ["old"] * 8}, r"'age' holds text \('old' in row 1\) in X, but numbers"),
        (CELLS | {"joined": ["1970-01-01", "soon"] * 4}, r"\('soon' in row 2\) in X, but dates"),
    ],
)
def test_new_rows_must_have_the_fitted_columns(new, message):
    with pytest.raises(ValueError, match=message):
        TableEncoder().fit(CELLS).transform(new)
