"""The wake's scores, against closed-form values for a sinusoidal flow."""

import numpy as np
import pytest
import xarray as xr

from uqdyn.experiments.updrom import rom_scores

TIMES = np.arange(400) * 0.1


def make_flow(amplitude=0.5, frequency=0.2, phase=0.0):
    """Return u = 1 + amplitude · cos and v = amplitude · sin, uniform on a 2 × 2 grid."""
    angle = (2 * np.pi * frequency * TIMES + phase)[:, None, None] * np.ones((2, 2))
    dimensions = ("time", "x", "y")
    return xr.Dataset(
        {
            "u": (dimensions, 1 + amplitude * np.cos(angle)),
            "v": (dimensions, amplitude * np.sin(angle)),
        },
        {"time": TIMES, "x": [0.0, 4.0], "y": [-0.5, 0.5]},
    )


@pytest.mark.parametrize("phase", [0.3, np.pi])
def test_errors_of_phase_shift_match_closed_form(phase):
    errors = rom_scores.compute_errors(make_flow(phase=phase), make_flow())
    variance = 0.5**2 / 2
    signal = 1 / 2 + variance
    mse = 2 * variance * (1 - np.cos(phase))
    expected = {
        "mse": mse,
        "signal": signal,
        "relative_mse": 100 * mse / signal,
        "time_mean_mse": 100 * variance / signal,
        "fluctuation_error": 100 * mse / variance,
        "locally_scaled_mse": mse,  # the local range is 1
    }
    assert errors == pytest.approx(expected, rel=0.005)


def test_cycle_errors_recover_amplitude_and_frequency_ratios():
    errors = rom_scores.compute_cycle_errors(make_flow(amplitude=0.45, frequency=0.25), make_flow())
    assert errors == pytest.approx({"amplitude_error": 10, "frequency_error": 25}, abs=0.3)


@pytest.mark.filterwarnings("error")
def test_extreme_ratio_ignores_constant_cells():
    oscillation = np.tile([0.0, 1, 0, -1], 5)
    signal = np.column_stack([oscillation, np.ones(20)])
    spread = np.column_stack([1 + 2 * np.abs(oscillation), np.ones(20)])
    assert rom_scores.compute_extreme_ratio(signal, spread) == pytest.approx(3)


@pytest.mark.filterwarnings("error")
def test_extreme_ratio_of_constant_forecast_is_one():
    assert rom_scores.compute_extreme_ratio(np.ones((20, 3)), np.full((20, 3), 0.1)) == 1
