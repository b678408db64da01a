import numpy as np
import pandas as pd
import pytest
import xarray as xr

import uqdyn
from tests.rom.helpers import (
    FUTURE,
    HISTORY,
    STEP_COUNT,
    TRAINING_LENGTH,
    compute_relative_error,
    fit_small_rom,
    make_hopf_run,
    make_phase,
    reduce_data,
    reload_model,
)


def test_uneven_times_are_interpolated_and_continued():
    times = np.cumsum(np.random.default_rng(0).uniform(0.15, 0.35, 600))
    forecast = uqdyn.fit_rom(make_hopf_run(1.0, times)).predict(make_hopf_run(1.0, times), steps=50)
    future_times = forecast.mean.time.values
    np.testing.assert_allclose(np.diff([times[-1], *future_times]), np.median(np.diff(times)))
    assert compute_relative_error(forecast, make_hopf_run(1.0, future_times)) < 1e-3


def make_calendars():
    count = TRAINING_LENGTH + STEP_COUNT
    calendars = {
        frequency: pd.date_range("2001-01-01", periods=count, freq=frequency)
        for frequency in ("MS", "ME", "QS", "B", "1001ns")
    }
    for name, frequency in ("noleap", "MS"), ("360_day", "5D"):
        calendars[name] = xr.date_range(
            "2001-01-01", periods=count, freq=frequency, calendar=name, use_cftime=True
        )
    return calendars | {"epoch": 1_700_000_000_000_000_001 + 1000 * np.arange(count)}


@pytest.mark.parametrize("calendar", make_calendars())
def test_forecast_continues_calendar(calendar, tmp_path):
    run = np.sin(make_phase()).assign_coords(time=make_calendars()[calendar])
    model = reload_model(fit_small_rom(run.isel(HISTORY)), tmp_path)
    assert not model.layout.uneven
    # Three business days without a weekend don't reveal the calendar; the model stores it.
    history = run.isel(time=slice(TRAINING_LENGTH - 3, TRAINING_LENGTH))
    forecast = model.predict(history, steps=STEP_COUNT)
    np.testing.assert_array_equal(forecast.mean.time, run.isel(FUTURE).time)
    np.testing.assert_array_equal(forecast[5::3].mean.time, run.isel(FUTURE).time[5::3])
    np.testing.assert_allclose(forecast.mean, run.isel(FUTURE), atol=0.02)


@pytest.mark.parametrize("frequency", ["D", "QS"])
def test_monthly_model_rejects_other_frequency(frequency):
    def make_run(frequency):
        times = pd.date_range("2001", periods=TRAINING_LENGTH + STEP_COUNT, freq=frequency)
        return np.sin(make_phase()).assign_coords(time=times)

    with pytest.raises(ValueError, match="Expected snapshots"):
        reduce_data([make_run("MS"), make_run(frequency)])
