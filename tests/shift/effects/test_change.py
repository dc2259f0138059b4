import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from numpy.testing import assert_allclose

from ratiokit import RatioWarning, explain_change


def homes(size, shift, rise, seed):
    rng = np.random.default_rng(seed)
    area, age, idle, noise = rng.normal(size=(4, size))
    town = np.where(rng.random(size) < 0.3 + shift / 2, "city", "village")
    rows = pd.DataFrame({"area": area + shift, "age": age + shift / 2, "idle": idle, "town": town})
    return rows.assign(price=2 * rows.area - rows.age + (town == "city") + rise + noise / 5)


BEFORE, AFTER = homes(450, 0, 0, seed=1), homes(300, 0.5, 0.3, seed=2)


@pytest.fixture(scope="module")
def found():
    return explain_change(BEFORE, AFTER, "price")


def test_the_split_finds_the_rise_and_adds_up(found):
    assert found.change == pytest.approx(AFTER.price.mean() - BEFORE.price.mean())
    assert found.composition + found.remainder == pytest.approx(found.change)
    assert sum(found.column_parts.values()) == pytest.approx(found.composition)
    assert 0.2 < found.remainder_interval[0] < 0.3 < found.remainder_interval[1] < 0.4
    assert found.composition_interval[0] < 1 < found.composition_interval[1]


def test_a_linear_outcome_has_oaxaca_and_blinder_s_parts(found):
    before, after = (rows.assign(town=rows.town == "city").mean() for rows in (BEFORE, AFTER))
    expected = (after - before) * pd.Series({"area": 2, "age": -1, "idle": 0, "town": 1})
    assert_allclose(list(found.column_parts.values()), expected[list(found.column_parts)], atol=0.03)
    assert next(iter(found.column_parts)) == "area"


def test_the_weights_give_the_earlier_rows_the_later_mix(found):
    area = found.balance.set_index("column").loc["area"]
    assert_allclose([area.before, area.after], [BEFORE.area.mean(), AFTER.area.mean()])
    assert np.mean(found.weights * BEFORE.area) == pytest.approx(area.before_weighted)
    assert area.before_weighted == pytest.approx(area.after, abs=0.05)


def test_a_rise_in_every_later_row_goes_to_the_remainder_alone(found):
    raised = explain_change(BEFORE, AFTER.assign(price=AFTER.price + 40)[AFTER.columns[::-1]], "price")
    assert raised.remainder == pytest.approx(found.remainder + 40, abs=1e-3)
    assert raised.column_parts == pytest.approx(found.column_parts, abs=1e-3)


def test_the_waterfall_s_bars_join_and_end_at_the_change(found):
    *parts, mix, remainder, whole = found.plot(Figure().subplots()).patches
    starts, ends = np.array([(bar.get_x(), bar.get_x() + bar.get_width()) for bar in [*parts, remainder]]).T
    assert_allclose(starts, [0, *ends[:-1]])
    assert_allclose([mix.get_width(), whole.get_width(), ends[-1]], [found.composition, found.change, found.change])


def test_the_same_homes_at_both_dates_are_compared_in_pairs(found):
    before = BEFORE[:200].assign(home=range(200))
    after = before.assign(price=before.price + np.random.default_rng(0).normal(0.3, 0.1, 200))
    paired = explain_change(before, after, "price", groups="home")
    assert np.ptp(paired.change_interval) == pytest.approx(2 * 1.97 * 0.1 / 200**0.5, rel=0.1)
    assert paired.composition == pytest.approx(0, abs=0.01)


def test_tables_that_do_not_meet_are_called_so():
    with pytest.warns(RatioWarning) as caught:
        apart = explain_change(BEFORE[:100], AFTER[:80].assign(idle=AFTER.idle + 20), "price")
    assert (apart.verdict, apart.revealing) == ("no overlap", {"idle": "a row's table"})
    assert "differ most in 'idle'" in str(caught[-1].message)


@pytest.mark.parametrize(
    ("after", "options", "message"),
    [
        (AFTER.drop(columns="price"), {}, "values names 'price'.*after"),
        (AFTER.assign(price=AFTER.price.mask(AFTER.index < 7)), {}, r"values=price is missing in 7 row\(s\) of after"),
        (AFTER, {"positive": "yes"}, "values=price has .* must have two"),
        (AFTER, {"groups": np.arange(450)}, "groups must name columns"),
    ],
)
def test_bad_input_is_named(after, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        explain_change(BEFORE, after, "price", **options)
