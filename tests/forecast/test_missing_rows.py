"""Coverage and accuracy of forecasts from histories whose last rows are missing."""

from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from scipy.signal import lfilter

import uqdyn
from uqdyn.core.calibration import compute_central_interval
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.forecast.grey_box import GreyBoxModel
from uqdyn.forecast.missing_rows import count_missing_rows, regress_missing_errors
from uqdyn.forecast.ridge import RidgeModel
from uqdyn.forecast.state_space import StateSpaceModel

WINDOW, HORIZON, TRAINING_ROW_COUNT, CASE_COUNT, MEMBER_COUNT = 32, 12, 3000, 80, 96
DRIVER, OUTPUT, BOTH = [0], [1], [0, 1]


@cache
def simulate_plant(plant):
    """Return (row, channel) values of a driver and of the output that it drives."""
    rng = np.random.default_rng(0)
    row_count = TRAINING_ROW_COUNT + CASE_COUNT * (WINDOW + HORIZON)
    driver_noise, output_noise = rng.normal(size=(2, row_count))
    switch = np.cumsum(rng.random(row_count) < 0.05) % 2.0
    if plant == "arx":
        driver = lfilter([1], [1, -0.9], driver_noise)
        forcing = 0.5 * np.r_[0, driver[:-1]] + 0.4 * output_noise
        return np.c_[driver, lfilter([1], [1, -0.8], forcing)]
    if plant == "second order":
        return np.c_[switch, lfilter([0.1], [1, -1.7, 0.8], switch + 0.2 * output_noise)]
    if plant == "cycle":
        phase = np.arange(row_count) * 2 * np.pi / 13
        return np.c_[np.cos(phase) + 0.3 * driver_noise, np.sin(phase) + 0.3 * output_noise]
    return np.c_[switch, lfilter([0.3], [1, -0.9], switch)]


@cache
def fit_model(plant, kind):
    inputs = DRIVER if kind == "state space" else []
    dataset = TimeSeriesDataset(
        [simulate_plant(plant)[:TRAINING_ROW_COUNT]], WINDOW, HORIZON, inputs
    )
    if kind == "state space":
        return StateSpaceModel.fit(dataset, seed=0, device="cpu", budget=0.15)
    return (
        GreyBoxModel.fit(dataset)
        if kind == "grey box"
        else RidgeModel.fit(dataset, lag_count=None, penalty=1e-3)
    )


def sample_forecasts(
    plant, kind, channels, gap_length, *, has_future_inputs=False, case_count=CASE_COUNT
):
    """Return the output's sorted (case, lead, member) samples and its (case, lead) true values."""
    spans = simulate_plant(plant)[TRAINING_ROW_COUNT:].reshape(CASE_COUNT, -1, 2)[:case_count]
    histories, futures = spans[:, :WINDOW].copy(), spans[:, WINDOW:]
    histories[:, WINDOW - gap_length :, channels] = np.nan
    future_inputs = np.where([has_future_inputs, False], futures, np.nan)
    samples = fit_model(plant, kind).sample(
        histories, future_inputs, MEMBER_COUNT, np.random.default_rng(0)
    )
    return np.sort(samples[:, :, 1]), futures[:, :, 1]


def compute_coverage(samples, truth, level):
    lower, upper = compute_central_interval(samples, level)
    return np.mean((lower <= truth) & (truth <= upper))


@pytest.mark.parametrize(
    ("plant", "kind", "channels", "gap_length", "has_future_inputs", "max_rmse"),
    [
        ("arx", "grey box", BOTH, 8, False, 3.6),
        ("arx", "grey box", BOTH, 28, True, 5.5),
        ("arx", "grey box", DRIVER, 20, False, 0.85),
        ("switch", "grey box", BOTH, 20, True, 1.1),
        ("second order", "grey box", BOTH, 8, False, 0.55),
        ("arx", "linear", DRIVER, 12, False, 0.9),
        ("arx", "linear", OUTPUT, 20, False, 0.9),
        ("cycle", "linear", BOTH, 4, False, 0.4),
        ("arx", "state space", OUTPUT, 12, True, 1.0),
        ("arx", "state space", BOTH, 8, True, 3.6),
    ],
)
def test_intervals_are_calibrated_after_trailing_gap(
    plant, kind, channels, gap_length, has_future_inputs, max_rmse
):
    samples, truth = sample_forecasts(
        plant, kind, channels, gap_length, has_future_inputs=has_future_inputs
    )
    for leads in slice(None, 2), slice(-2, None):
        assert compute_coverage(samples[:, leads], truth[:, leads], 0.95) > 0.85
        assert 0.3 < compute_coverage(samples[:, leads], truth[:, leads], 0.5) < 0.7
    assert np.sqrt(np.mean((samples[:, 0].mean(axis=-1) - truth[:, 0]) ** 2)) < max_rmse


@pytest.mark.parametrize(("gap_length", "tolerance"), [(1, 1e-4), (20, 1e-4), (WINDOW, 0.2)])
def test_deterministic_output_is_recovered_from_observed_driver(gap_length, tolerance):
    samples, truth = sample_forecasts(
        "switch", "grey box", OUTPUT, gap_length, has_future_inputs=True, case_count=8
    )
    np.testing.assert_allclose(samples.mean(axis=-1), truth, atol=tolerance)


@pytest.mark.parametrize("kind", ["grey box", "linear", "state space"])
def test_batch_mixes_gap_lengths(kind):
    histories = np.repeat(simulate_plant("arx")[None, -WINDOW:], 3, axis=0)
    histories[1, -3:] = histories[2, 1:] = np.nan
    future_inputs = np.full((3, HORIZON + 1, 2), np.nan)
    samples = fit_model("arx", kind).sample(histories, future_inputs, 101, np.random.default_rng(0))
    assert samples.shape == (3, HORIZON + 1, 2, 101)
    complete_std, short_gap_std, long_gap_std = samples[:, 0, 1].std(axis=-1)
    assert 1.5 * complete_std < short_gap_std < long_gap_std / 1.5


@cache
def fit_calibrated_model(kind):
    return uqdyn.fit_forecaster(
        simulate_plant("second order")[:TRAINING_ROW_COUNT],
        window=WINDOW,
        horizon=HORIZON,
        model=kind,
    )


@pytest.mark.parametrize("kind", ["grey box", "linear"])
def test_small_inflation_factor_does_not_reduce_coverage_after_gap(kind, monkeypatch):
    monkeypatch.setattr("uqdyn.forecast.prediction.MAX_MEMBER_COUNT", 128)
    model = replace(fit_calibrated_model(kind), inflation_factors=np.array([1, 0.5]))
    spans = simulate_plant("second order")[TRAINING_ROW_COUNT:].reshape(CASE_COUNT, -1, 2)[:40]
    is_covered = []
    for span in spans:
        history, truth = span[:WINDOW].copy(), span[WINDOW:]
        history[-12:] = np.nan
        lower, upper = model.predict(history).interval(0.95)
        is_covered.append(((lower <= truth) & (truth <= upper))[:, 1])
    assert 0.9 < np.mean(is_covered) < 0.995


@pytest.mark.parametrize(("factor", "stale_factor"), [(0.5, 1), (2, 2)])
def test_inflation_factor_below_one_is_skipped_for_stale_cases(factor, stale_factor):
    histories = np.repeat(simulate_plant("second order")[None, -WINDOW:], 4, axis=0)
    histories[1, 5] = histories[2, -4:, DRIVER] = histories[3, -4:] = np.nan
    future_inputs = np.full((4, HORIZON, 2), np.nan)

    def compute_std(output_factor):
        factors = np.array([1, output_factor])
        model = replace(fit_calibrated_model("linear"), inflation_factors=factors)
        samples = model.draw_samples(histories, future_inputs, 20, np.random.default_rng(0))
        return samples[:, 0, 1].std(axis=-1)

    expected = [factor, factor, stale_factor, stale_factor]
    np.testing.assert_allclose(compute_std(factor) / compute_std(1), expected)


def test_only_trailing_missing_rows_are_counted():
    history = np.ones((6, 3))
    history[[1, 4, 5], 0] = history[4, 1] = history[:, 2] = np.nan
    assert count_missing_rows(history).tolist() == [2, 0, 4]


def test_uninformative_observations_do_not_reduce_residuals():
    rng = np.random.default_rng(0)
    regressors = rng.normal(size=(128, 60))
    targets = np.c_[rng.normal(size=128), regressors[:, 0] + 0.1 * rng.normal(size=128)]
    weights, residuals = regress_missing_errors(regressors, targets)
    np.testing.assert_allclose(residuals.std(axis=0), [1, 0.137], rtol=0.2)
    assert weights[0, 1] == pytest.approx(1, abs=0.05)
