"""Changes to a table that must not change a task's answer."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

# Hypothesis begins with the simplest example, so the strategies below make that one a real change too.
quick = settings(max_examples=2, derandomize=True, database=None, deadline=None, phases=[Phase.generate])
NUMBERS = ["area", "staff", "rent"]


def for_each_number(values):
    return st.fixed_dictionaries(dict.fromkeys(NUMBERS, values))


def assert_close(found, expected):
    """Single precision can tip a choice between near-equal settings, which moves an answer a little."""
    assert np.abs(found - expected).mean() <= 0.02 * np.abs(expected).mean()


@quick
@given(factors=for_each_number(st.floats(2, 10).map(lambda each: each**6) | st.floats(1e-6, 0.1)))
def test_units_do_not_matter(task, tables, factors):
    moved = [table.assign(**table[NUMBERS] * pd.Series(factors)) for table in tables]
    assert_close(task.answer(*moved), task.expected)


@quick
@given(offsets=for_each_number(st.floats(1e3, 1e7) | st.floats(-1e7, -1)))
def test_offsets_do_not_matter(task, tables, offsets):
    moved = [table.assign(**table[NUMBERS] + pd.Series(offsets)) for table in tables]
    assert_close(task.answer(*moved), task.expected)


@quick
@given(data=st.data())
def test_the_order_of_columns_does_not_matter(task, tables, data):
    moved = [table[data.draw(st.permutations(list(table)[::-1]))] for table in tables]
    assert_close(task.answer(*moved), task.expected)


@quick
@pytest.mark.filterwarnings("ignore:The rows are not in order:ratiokit.RatioWarning")
@given(copied=st.lists(st.integers(0, 159), min_size=10, max_size=60))
def test_copies_of_a_row_get_its_answer(task, tables, copied):
    a, b = tables
    found = task.answer(pd.concat([a, a.iloc[copied]]), b)
    assert np.isfinite(found).all()
    if task.per_row:
        assert_allclose(found[len(a) :], found[copied], rtol=1e-3, atol=1e-4)
