"""Inference of a time step, and continuation of each kind of time axis."""

import json

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from uqdyn.core.time_axis import TimeStep, compute_elapsed, to_time_index

LENGTH, HISTORY_LENGTH = 90, 60
EPOCH_NANOSECONDS = 1_700_000_000_000_000_001


def make_dates(frequency, start="2019-01-01", **options):
    return pd.date_range(start, periods=LENGTH, freq=frequency, **options)


def make_cf_dates(frequency, calendar, length=LENGTH):
    return xr.date_range(
        "0001-01-01", periods=length, freq=frequency, calendar=calendar, use_cftime=True
    )


def make_monthly_dates(day):
    return pd.DatetimeIndex([start + pd.DateOffset(day=day) for start in make_dates("MS")])


def compute_midpoints(starts):
    return starts[:-1] + (starts[1:] - starts[:-1]) / 2


MONTH_STARTS = pd.date_range("2019-01-01", periods=LENGTH + 1, freq="MS")
AXES = {
    "float": pd.Index(np.arange(LENGTH) * 0.25, name="t"),
    "unsigned": pd.Index(np.arange(LENGTH, dtype=np.uint8)),
    "epoch_nanoseconds": pd.Index(EPOCH_NANOSECONDS + np.arange(LENGTH) * 1_000),
    "ten_digit_step": pd.Index(EPOCH_NANOSECONDS + np.arange(LENGTH) * 1_000_000_007),
    "nanosecond_dates": make_dates("1001ns", unit="ns"),
    "second_dates": make_dates("7s", "1500-01-01", unit="s"),
    "nanosecond_durations": pd.to_timedelta(np.arange(LENGTH) * 3, "ns"),
    "hours_across_clock_change": make_dates("h", "2024-03-28", tz="Europe/Berlin"),
    "days_before_clock_change": make_dates("D", "2024-01-20", tz="Europe/Berlin"),
    "days_after_clock_change": make_dates("D", "2024-03-01 09:00", tz="America/New_York"),
    "weeks": make_dates("W-WED", tz="Europe/Berlin"),
    "thirty_days": make_dates("30D"),
    "business_days": make_dates("B"),
    "sunday_to_thursday": make_dates(pd.offsets.CustomBusinessDay(weekmask="1111001")),
    "business_month_ends": make_dates("BME"),
    "month_starts": make_dates("MS", tz="Europe/Berlin"),
    "month_ends": make_dates("ME", "2019-01-31 18:00"),
    "day_15": make_monthly_dates(15),
    "day_30": make_monthly_dates(30),
    "month_midpoints": compute_midpoints(MONTH_STARTS),
    "month_midpoint_dates": compute_midpoints(MONTH_STARTS).normalize(),
    "quarter_ends": make_dates("QE"),
    "years": make_dates("YS-JUL"),
    "monthly_periods": pd.period_range("2019-01", periods=LENGTH, freq="M"),
    "fiscal_quarters": pd.period_range("2019Q1", periods=LENGTH, freq="Q-MAR"),
    "weekly_periods": pd.period_range("2019-01-01", periods=LENGTH, freq="W"),
    "noleap_days": make_cf_dates("D", "noleap"),
    "noleap_month_ends": make_cf_dates("ME", "noleap"),
    "noleap_midpoints": xr.CFTimeIndex(
        compute_midpoints(make_cf_dates("MS", "noleap", LENGTH + 1).to_numpy())
    ),
    "360_day_months": make_cf_dates("MS", "360_day"),
    "julian_years": make_cf_dates("YS", "julian"),
}


@pytest.mark.parametrize("missing", [[], [3, 17, 18, 55]], ids=["complete", "gaps"])
@pytest.mark.parametrize("name", AXES)
def test_axis_is_located_and_continued(name, missing):
    times, rows = AXES[name], np.delete(np.arange(HISTORY_LENGTH), missing)
    description = json.dumps(TimeStep.infer(times[rows]).to_dict())
    step = TimeStep.from_dict(json.loads(description))
    np.testing.assert_allclose(step.compute_positions(times[rows]), rows, atol=1e-9)
    for history in times[rows], times[rows][-1:]:
        future = step.compute_future_times(history, np.arange(1, LENGTH - HISTORY_LENGTH + 1))
        assert list(future) == list(times[HISTORY_LENGTH:])
        assert (type(future), future.name) == (type(times), times.name)
        assert future.dtype == times.dtype or name == "unsigned"


def test_history_anchor_overrides_inferred_anchor():
    step = TimeStep.infer(make_dates("MS"))
    future = step.compute_future_times(make_dates("ME")[:2], np.array([1, 2]))
    assert list(future) == list(make_dates("ME")[2:4])


def test_clock_change_in_utc_does_not_bias_step():
    times = make_dates("D", "2024-03-01", tz="Europe/Berlin").tz_convert("UTC")
    assert TimeStep.infer(times).size == 86_400


def test_numpy_month_unit_is_monthly():
    times = np.arange("2020-01", "2020-07", dtype="M8[M]")
    future = TimeStep.infer(times).compute_future_times(times, np.array([6]))
    assert future[0] == pd.Timestamp("2020-12-01")


def test_elapsed_time_keeps_nanosecond_resolution():
    assert compute_elapsed(EPOCH_NANOSECONDS + np.arange(3)).tolist() == [0, 1, 2]


def test_single_time_has_no_step():
    assert TimeStep.infer([1.0, 1.0]) is None


def test_text_is_rejected():
    with pytest.raises(ValueError, match="such as 'north'"):
        to_time_index(["north", "south"])
