"""Samples, argument checks and serialization of a fitted forecaster."""

import numpy as np
import pandas as pd
import pytest

import uqdyn
from tests.factories import make_valve_table
from tests.forecast.fitting import fit_small_forecaster, fit_valve_model


@pytest.fixture
def valve_model():
    return fit_valve_model()


def test_samples_satisfy_system_equation(valve_model):
    samples = list(valve_model.predict(make_valve_table()).sample(3, seed=1))
    assert len(samples) == 3
    for sample in samples:
        np.testing.assert_allclose(
            (sample.level - 0.9 * sample.level.shift())[1:], 0.3 * sample.valve[1:], atol=1e-5
        )


def test_unseen_input_level_is_not_treated_as_sensor_fault(valve_model):
    table = 2 * make_valve_table(1520)
    forecast = valve_model.predict(table[:1500], future=table[1500:][["valve"]])
    np.testing.assert_allclose(forecast.mean, table[1500:], atol=1e-5)


@pytest.mark.parametrize(
    ("table", "arguments", "message"),
    [
        (make_valve_table(70), {}, "need 80 rows"),
        (
            pd.concat([make_valve_table(), make_valve_table()[:1] + 1]),
            {},
            "2024-03-01 00:00:00 disagree on 'valve'",
        ),
        (make_valve_table().replace(0, np.inf), {}, "'valve' is infinite at 2024"),
        (make_valve_table().astype(str), {}, "columns of numbers"),
        (make_valve_table(), {"inputs": ["valv"]}, "aren't among"),
        (make_valve_table(), {"inputs": ["valve", "level"]}, "nothing to forecast"),
        (make_valve_table(), {"horizon": 0}, "`horizon`"),
        (make_valve_table(), {"model": "arima"}, "Unknown model"),
        (make_valve_table(), {"physics": {"level": "open('x')"}}, "isn't a sum"),
        (make_valve_table(), {"physics": {"level": "k * valve"}}, "'k' isn't a channel"),
        (np.zeros((100, 300)).cumsum(axis=0) + np.arange(100)[:, None], {}, "1 to 200 columns"),
    ],
)
def test_invalid_training_arguments_are_rejected(table, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit_small_forecaster(table, **arguments)


@pytest.mark.parametrize(
    ("history", "arguments", "message"),
    [
        (make_valve_table(30), {}, "needs 40 rows"),
        (make_valve_table()[["level"]], {}, "lacks 'valve'"),
        (make_valve_table()[::2], {}, "60 apart"),
        (make_valve_table(), {"steps": 10**9}, "`steps`"),
        (
            make_valve_table(),
            {"future": make_valve_table()[["level"]]},
            "none of the model's inputs",
        ),
        (make_valve_table(), {"future": make_valve_table()[:20]}, "no values from"),
    ],
)
def test_invalid_prediction_arguments_are_rejected(valve_model, history, arguments, message):
    with pytest.raises(ValueError, match=message):
        valve_model.predict(history, **arguments)


def test_short_validation_table_is_named():
    with pytest.raises(ValueError, match="`validation` needs 60 consecutive rows"):
        fit_small_forecaster(make_valve_table(), validation=make_valve_table(50))


def test_loaded_model_retains_calendar(tmp_path):
    times = pd.date_range("2000-01-01", periods=201, freq="MS") + pd.Timedelta(days=14)
    table = make_valve_table(200).set_axis(times[:200])
    model = fit_small_forecaster(table, inputs=["valve"])
    model.save(tmp_path / "model")
    loaded = uqdyn.load(tmp_path / "model")
    assert loaded.schema == model.schema
    assert loaded.predict(table).mean.index[0] == times[200]
