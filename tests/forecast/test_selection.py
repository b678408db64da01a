"""Model selection and calibration, on systems with known equations."""

import numpy as np
import pandas as pd
import pytest
import scoringrules
from scipy.signal import lfilter

import uqdyn
from tests.factories import make_valve_table
from tests.forecast.fitting import fit_small_forecaster
from uqdyn.core.metrics import compute_fair_crps


def test_ar1_forecast_matches_analytic_moments():
    values = lfilter([1], [1, -0.8], np.random.default_rng(0).normal(size=4500))
    forecast = fit_small_forecaster(values).predict(values)
    exact = np.sqrt(np.cumsum(0.64 ** np.arange(20)))
    assert forecast.mean.shape == (20,)
    np.testing.assert_allclose(forecast.std, exact, rtol=0.2)
    np.testing.assert_allclose(forecast.mean, values[-1] * 0.8 ** np.arange(1, 21), atol=0.4)


def test_noisy_cycle_selects_linear_model_and_extends_past_horizon():
    cycle = np.sin(np.arange(2100) * np.pi / 12)
    series = pd.Series(cycle + 0.3 * np.random.default_rng(0).normal(size=2100), name="load")
    model = fit_small_forecaster(series[:2000], window=96)
    forecast = model.predict(series[:2000], steps=100)
    assert (model.kind, forecast.mean.name, forecast.mean.index[0]) == ("linear", "load", 2000)
    np.testing.assert_allclose(forecast.mean, cycle[2000:], atol=0.3)


def test_hidden_state_with_noisy_sensor_selects_state_space_model(tmp_path):
    rng = np.random.default_rng(0)
    table = make_valve_table(1700)
    exact = lfilter([0.1], [1, -0.9], np.tanh(table.level - 1.5))
    table["level"] = exact + 0.1 * rng.normal(size=1700)
    model = fit_small_forecaster(table[:1500], inputs="valve", budget=0.3)
    model.save(tmp_path / "model")
    forecast = uqdyn.load(tmp_path / "model").predict(table[:1500], future=table[1500:][["valve"]])
    lower, upper = forecast.interval(0.95)
    assert model.kind == "state space"
    assert np.std(forecast.mean.level - exact[1500:]) < 0.05
    assert 0.88 < table.level[1500:].between(lower.level, upper.level).mean() < 0.995
    assert (upper.level - lower.level).mean() == pytest.approx(2 * 1.96 * 0.1, rel=0.25)
    assert forecast.mean.equals(model.predict(table[:1500], future=table[1500:][["valve"]]).mean)


def test_fair_crps_matches_scoringrules():
    rng = np.random.default_rng(0)
    samples, truth = np.sort(rng.normal(size=(6, 9))), rng.normal(size=6)
    expected = scoringrules.crps_ensemble(truth, samples, estimator="fair")
    np.testing.assert_allclose(compute_fair_crps(samples, truth), expected)
