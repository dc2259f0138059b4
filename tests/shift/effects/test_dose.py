import numpy as np
import pandas as pd
import pytest

from ratiokit import InputError, RatioWarning, Sample, dose_response

AGE, WHIM, NOISE = np.random.default_rng(0).normal(size=(3, 800))
DOSE = 0.6 * AGE + WHIM
TABLE = pd.DataFrame({"age": AGE, "dose": DOSE, "y": 2 * AGE + np.tanh(DOSE) * (1 + AGE / 2) + NOISE / 3})


def test_the_curve_is_the_mean_had_all_got_each_dose():
    found = dose_response(TABLE, "dose", "y")
    truth = 2 * AGE.mean() + np.tanh(found.doses) * (1 + AGE.mean() / 2)
    assert found.estimate == pytest.approx(truth, abs=0.15)
    assert found.verdict == "usable"
    assert (found.doses[0], found.doses[-1]) == found.supported
    before, after = found.balance.loc[0, ["gap_before", "gap_after"]]
    assert before == pytest.approx(np.corrcoef(AGE, DOSE)[0, 1], abs=0.001)
    assert abs(after) < before / 3


def test_the_band_covers_a_line_without_confounders():
    rng, covered = np.random.default_rng(1), []
    for dose, noise in rng.normal(size=(60, 2, 100)):
        found = dose_response({"dose": dose, "y": dose + noise}, "dose", "y", at=[-1, 0, 1])
        covered += [*((found.low <= found.doses) & (found.doses <= found.high))]
    assert 0.9 < np.mean(covered) < 0.99


def test_design_weights_set_the_population():
    weights = np.where(AGE > 0, 3.0, 1.0)
    found = dose_response(Sample(TABLE, weight=weights), "dose", "y", at=0)
    assert found.estimate == pytest.approx([2 * np.average(AGE, weights=weights)], abs=0.1)


def test_the_verdict_says_which_doses_the_data_speak_for():
    with pytest.warns(RatioWarning, match="speak only for doses from -.* got 5,"):
        assert dose_response(TABLE[:200], "dose", "y", at=[0, 5]).verdict == "fragile"
    with pytest.warns(RatioWarning):
        assert dose_response(TABLE[:200].assign(dose=AGE[:200] + WHIM[:200] / 4), "dose", "y").verdict == "no overlap"


@pytest.mark.parametrize(
    ("table", "at", "message"),
    [
        (TABLE.assign(dose=np.sign(DOSE)), None, "use treatment_effect"),
        (TABLE[:20], None, "at least 30"),
        (TABLE[["dose", "y"]], [0, np.nan], "at must be a dose"),
    ],
)
def test_bad_input_is_named(table, at, message):
    with pytest.raises(InputError, match=message):
        dose_response(table, "dose", "y", at=at)


def test_the_summary_names_a_column_that_reveals_the_outcome():
    with pytest.warns(RatioWarning, match="later"):
        curve = dose_response(TABLE.assign(later=TABLE.y + np.sin(TABLE.index) / 20), "dose", "y")
    assert any("Suspect" in line and "later" in line for line in str(curve).splitlines())
