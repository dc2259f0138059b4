import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal

from ratiokit import InputError
from ratiokit._tables import Outcome, Table
from ratiokit._tables.outcome import read_probabilities


def read(values, **options):
    return Outcome.named(
        [Table.read({"arm": values} if isinstance(values, list) else values, "table")],
        "arm",
        "treatment",
        as_classes=True,
        **options,
    )


@pytest.mark.parametrize(
    ("absent", "event"),
    [
        (0, 1),
        (-1, 1),
        (1, 2),
        (False, True),
        ("FALSE", "true"),
        ("no", "yes"),
        ("not fraud", "fraud"),
        ("not_fraud", "Fraud"),
        ("unemployed", "employed"),
        ("inactive", "active"),
        ("non-smoker", "current"),
        ("did not buy", "bought"),
        ("untreated", "drug"),
        ("without", "with"),
        ("placebo", "drug"),
        ("old", "new"),
        ("before", "after"),
        ("ignored", "notified"),
        ("school", "university"),
        ("city", "united"),
        ("A", "b"),
    ],
)
def test_the_event_is_the_one_that_a_reader_would_take(absent, event):
    found = read([event] * 10 + [absent] * 12)
    assert (found.values.tolist(), found.positive) == ([1] * 10 + [0] * 12, event)
    assert read([event] * 10 + [absent] * 12, positive=absent).values.tolist() == [0] * 10 + [1] * 12


def test_a_declared_order_goes_before_the_labels_own_words():
    values, order = ["placebo", "drug"] * 6, ["drug", "placebo"]
    assert read(pd.DataFrame({"arm": pd.Categorical(values, order, ordered=True)})).positive == "placebo"
    assert read(pl.DataFrame({"arm": pl.Series(values, dtype=pl.Enum(order))})).positive == "placebo"
    assert read(pd.DataFrame({"arm": pd.Categorical(values, order)})).positive == "drug"


@pytest.mark.parametrize(
    ("names", "classes", "expected"),
    [
        (["p_water", "p_desert", "p_forest"], ["desert", "forest", "water"], [2, 0, 1]),
        (["probNotFraud", "probFraud"], ["fraud", "not fraud"], [1, 0]),
        (["P(red wine)", "P(red)"], ["red", "red wine"], [1, 0]),
        (["class_10", "class_1", "class_2"], [1, 2, 10], [2, 0, 1]),
        (["p_1", "p_-1"], [-1, 1], [1, 0]),
        (["p_true", "p_false"], [False, True], [1, 0]),
        (["p0", "p1", "p2"], [1, 2, 3], [0, 1, 2]),
        (["first", "second"], ["x", "y"], [0, 1]),
        (["p_fraud"], ["fraud", "not fraud"], [0]),
        (["model_0"], [0, 1], [1]),
    ],
)
def test_probability_columns_are_matched_to_the_classes_in_their_names(names, classes, expected):
    table = pd.DataFrame(np.full((3, len(names)), 1 / len(classes)), columns=names)
    assert_array_equal(read_probabilities(table, classes, "predictions")[1], expected)


def test_names_that_match_only_in_part_are_refused():
    table = pd.DataFrame(np.full((3, 3), 1 / 3), columns=["p_water", "p_dessert", "p_forest"])
    with pytest.raises(InputError, match="none after 'desert'"):
        read_probabilities(table, ["desert", "forest", "water"], "predictions")
