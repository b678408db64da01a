"""Each column and row of `future` is used at its intended input and step, or rejected."""

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter

from tests.forecast.fitting import fit_small_forecaster

END, STEP_COUNT = 400, 30
INPUTS = ["pump", "heat"]


def make_tank_table():
    rng = np.random.default_rng(0)
    heat, pump = rng.normal(size=(2, END + STEP_COUNT))
    temperature = lfilter([1], [1, -0.8], heat - 0.5 * pump)
    return pd.DataFrame({"temperature": temperature, "heat": heat, "pump": pump})


NUMBERED = make_tank_table()
DATED = NUMBERED.set_axis(
    pd.date_range("2024-03-01", periods=len(NUMBERED), freq="h", tz="Europe/Berlin", name="time")
)
PLAN, DATED_PLAN = NUMBERED[END:][INPUTS], DATED[END:][INPUTS]


@pytest.fixture(scope="module")
def model():
    return fit_small_forecaster(DATED[:END], inputs=INPUTS, model="grey box")


@pytest.fixture(scope="module")
def array_model():
    return fit_small_forecaster(NUMBERED.to_numpy()[:END], inputs=[2, 1], model="grey box")


def assert_forecast_is_exact(prediction, step_count=STEP_COUNT):
    np.testing.assert_allclose(prediction.mean, NUMBERED[END : END + step_count], atol=1e-4)


UNTIMED_FUTURES = {
    "array": PLAN.to_numpy(),
    "array_of_all_columns": NUMBERED.to_numpy()[END:],
    "list": PLAN.to_numpy().tolist(),
    "dict_of_lists": PLAN.to_dict("list"),
    "dict_of_series": dict(PLAN.items()),
    "numbered_from_zero": PLAN.reset_index(drop=True),
    "continuing_numbers": PLAN,
    "shuffled_numbers": PLAN.sample(frac=1, random_state=0),
    "text_column": PLAN.assign(comment="checked"),
}


@pytest.mark.parametrize("history", [DATED[:END], NUMBERED[:END]], ids=["dated", "numbered"])
@pytest.mark.parametrize("name", UNTIMED_FUTURES)
def test_future_without_times_is_aligned(model, history, name):
    assert_forecast_is_exact(model.predict(history, future=UNTIMED_FUTURES[name]))


@pytest.mark.parametrize(
    "history",
    [NUMBERED[:END], NUMBERED[END - 50 : END], DATED.reset_index()[:END]],
    ids=["whole", "tail", "time_column"],
)
@pytest.mark.parametrize("future", [NUMBERED, NUMBERED[INPUTS], NUMBERED[END - 5 :]])
def test_overlapping_integer_index_is_aligned_by_label(model, history, future):
    assert_forecast_is_exact(model.predict(history, future=future))


def test_future_from_zero_that_is_longer_than_history_is_used_in_order(model):
    history = NUMBERED[END - 50 : END].reset_index(drop=True)
    future = pd.concat([PLAN] * 3, ignore_index=True)
    assert_forecast_is_exact(model.predict(history, future=future, steps=STEP_COUNT))


@pytest.mark.parametrize(
    "future",
    [
        DATED,
        DATED_PLAN[::-1],
        DATED_PLAN.tz_convert("Asia/Tokyo"),
        DATED_PLAN.reset_index(),
        pd.concat([DATED_PLAN[:20], DATED_PLAN[10:]]),
    ],
    ids=["whole_table", "descending", "other_zone", "time_column", "repeated_rows"],
)
def test_dated_future_is_aligned_by_time(model, future):
    assert_forecast_is_exact(model.predict(DATED[:END], future=future))


@pytest.mark.parametrize("table", [DATED, NUMBERED], ids=["dated", "numbered"])
def test_forecast_ends_with_future_that_has_missing_rows(model, table):
    future = table[END:][INPUTS].drop(table.index[END + 10 : END + 15])
    prediction = model.predict(table[:END], future=future)
    assert prediction.mean.index.equals(table.index[END:])
    np.testing.assert_allclose(prediction.mean.loc[future.index, INPUTS], future, atol=1e-5)
    np.testing.assert_allclose(prediction.std.heat.iloc[10:15], 1, atol=0.3)


def test_steps_truncates_or_extends_future(model):
    assert_forecast_is_exact(model.predict(DATED[:END], future=DATED_PLAN, steps=7), 7)
    std = model.predict(DATED[:END], future=DATED_PLAN[:7], steps=9).std.heat
    np.testing.assert_allclose(std, [0] * 7 + [1] * 2, atol=0.3)


def test_series_sets_only_named_input(model):
    std = model.predict(DATED[:END], future=DATED_PLAN.heat).std
    np.testing.assert_allclose(std[["heat", "pump"]].mean(), [0, 1], atol=0.3)


@pytest.mark.parametrize(
    "future", [NUMBERED.to_numpy()[END:, [2, 1]], NUMBERED.to_numpy()[END:]], ids=["inputs", "all"]
)
def test_array_columns_follow_order_of_inputs(array_model, future):
    assert_forecast_is_exact(array_model.predict(NUMBERED.to_numpy()[:END], future=future))


def test_default_column_labels_are_rejected_where_ambiguous(array_model):
    with pytest.raises(ValueError, match="names or positions"):
        array_model.predict(NUMBERED.to_numpy()[:END], future=pd.DataFrame(PLAN.to_numpy()))


@pytest.mark.parametrize(
    ("table", "future", "message"),
    [
        (DATED, DATED_PLAN.rename(columns={"heat": "Heat"}), "'Heat'.*Rename it to 'heat'"),
        (DATED, DATED_PLAN.rename(columns={"heat": "Q"}), "unknown column 'Q'"),
        (DATED, PLAN.heat.to_numpy(), "one column per input"),
        (DATED, {"heat": 1.0}, "one value per step"),
        (DATED, DATED_PLAN[:0], "no rows"),
        (DATED, DATED_PLAN[::2], "another time step"),
        (DATED, DATED_PLAN.resample("30min").ffill(), "another time step"),
        (DATED, DATED_PLAN.shift(freq="20min"), "between forecast steps"),
        (DATED, DATED_PLAN.tz_localize(None), "must be dates with a time zone"),
        (DATED, pd.concat([DATED_PLAN, DATED_PLAN + 1]), "disagree"),
        (NUMBERED, DATED_PLAN, "must be numbers"),
        (NUMBERED, NUMBERED[100:130], "ambiguous"),
        (NUMBERED, NUMBERED[END + 10 :], "ambiguous"),
        (NUMBERED, NUMBERED[:END], "ambiguous"),
    ],
)
def test_mismatched_future_is_rejected(model, table, future, message):
    with pytest.raises(ValueError, match=message):
        model.predict(table[:END], future=future)


def test_month_end_future_is_rejected_after_month_start_history():
    table = NUMBERED.set_axis(pd.date_range("1980-01-01", periods=len(NUMBERED), freq="MS"))
    model = fit_small_forecaster(table[:END], inputs=INPUTS, model="grey box")
    with pytest.raises(ValueError, match="between forecast steps"):
        model.predict(table[:END], future=table[END:].shift(freq="ME"))
