"""A table's time axis: where it is found, how rows are gridded, and how it is continued."""

import numpy as np
import pandas as pd
import pytest
import xarray as xr

from tests.factories import make_valve_table
from tests.forecast.fitting import fit_small_forecaster, fit_valve_model
from uqdyn.forecast.table_parsing import parse_table
from uqdyn.forecast.time_grid import assign_rows_to_grid

LENGTH, HISTORY_LENGTH = 320, 300
TABLE = make_valve_table(LENGTH)
HISTORY = TABLE[:HISTORY_LENGTH]
AXES = {
    "zoned_hours": pd.date_range("2024-03-18", periods=LENGTH, freq="h", tz="Europe/Berlin"),
    "zoned_days": pd.date_range("2023-12-25", periods=LENGTH, freq="D", tz="Europe/Berlin"),
    "month_starts": pd.date_range("1900-01-01", periods=LENGTH, freq="MS"),
    "day_15": pd.date_range("1990-01-01", periods=LENGTH, freq="MS") + pd.Timedelta(days=14),
    "business_days": pd.date_range("2020-01-01", periods=LENGTH, freq="B"),
    "quarters": pd.period_range("1940Q1", periods=LENGTH, freq="Q"),
    "noleap_months": xr.date_range("0001", periods=LENGTH, freq="MS", calendar="noleap"),
    "floats": pd.Index(np.arange(LENGTH) * 0.25, name="t"),
    "epoch_nanoseconds": pd.Index(1_700_000_000_000_000_001 + np.arange(LENGTH) * 1000, name="t"),
    "nanosecond_dates": pd.date_range("2024-01-01", periods=LENGTH, freq="250ns", unit="ns"),
    "durations": pd.timedelta_range("0s", periods=LENGTH, freq="100ms"),
}


@pytest.mark.parametrize("name", AXES)
def test_forecast_continues_index_with_missing_rows(name):
    table = TABLE.set_axis(AXES[name])
    history = table.iloc[np.delete(np.arange(HISTORY_LENGTH), [4, 150])]
    model = fit_small_forecaster(history, inputs=["valve"], model="grey box")
    forecast = model.predict(history, future=table.iloc[290:][["valve"]]).mean
    assert model.notes == ["2 gaps, of 2 rows in all, count as missing."]
    assert list(forecast.index) == list(table.index[HISTORY_LENGTH:])
    assert (forecast.index.dtype, forecast.index.name) == (table.index.dtype, table.index.name)
    np.testing.assert_allclose(forecast, table.iloc[HISTORY_LENGTH:], atol=1e-5)


@pytest.mark.parametrize("fine_row_count", [30, 32, 34])
def test_finer_segment_is_subsampled(fine_row_count):
    minutes = np.r_[np.arange(0, 1001, 5), 1001 + np.arange(fine_row_count)]
    times = pd.Timestamp("2024-01-01") + pd.to_timedelta(minutes, "min")
    table = pd.DataFrame({"x": np.sin(minutes / 40)}, times)
    model = fit_small_forecaster(table, model="linear")
    gridded = model.schema.place_on_grid(parse_table(table), [])
    np.testing.assert_array_equal(gridded.values, table[minutes % 5 == 0])
    assert model.predict(table).mean.index[0] == times[0] + pd.Timedelta(minutes=1035)


@pytest.mark.parametrize("difference", [0.4, 0.6, 0.8, 1.4])
def test_segment_at_different_rate_keeps_duration(difference):
    positions = np.r_[0, np.cumsum([1] * 50 + [difference] * 20 + [1] * 50)]
    grid = assign_rows_to_grid(positions)
    assert grid.slots[-1] == round(positions[-1])
    assert np.abs(grid.slots - positions[grid.rows]).max() < 0.5


def test_clock_drift_creates_no_gaps():
    assert assign_rows_to_grid(np.arange(500) * 1.02).slots.tolist() == list(range(500))


def move_time_to_column(name, convert):
    return HISTORY.reset_index(drop=True).assign(**{name: convert(HISTORY.index)})


def reverse_rows(table):
    return table[::-1].reset_index(drop=True)


@pytest.mark.parametrize(
    "history",
    [
        HISTORY[::-1],
        reverse_rows(HISTORY.reset_index()),
        reverse_rows(move_time_to_column("logged", lambda times: times.astype(str))),
        reverse_rows(move_time_to_column("logged", lambda times: times.strftime("%d %b %Y %H:%M"))),
        reverse_rows(HISTORY.reset_index().assign(installed=pd.Timestamp("2020-01-01"))),
        HISTORY.set_axis(HISTORY.index.astype(str)),
        pd.concat({"north": HISTORY}),
    ],
    ids=["descending", "column", "iso_text", "text", "two_columns", "text_index", "constant_level"],
)
def test_time_axis_is_found(history):
    expected = fit_valve_model().predict(HISTORY).mean
    actual = fit_valve_model().predict(history).mean
    assert list(actual.index) == list(expected.index)
    np.testing.assert_array_equal(actual, expected)


def test_column_of_date_objects_is_time_axis():
    dates = pd.date_range("2024-01-01", periods=HISTORY_LENGTH)
    table = reverse_rows(move_time_to_column("day", lambda _: dates.date))
    assert list(parse_table(table).frame.index) == list(dates[::-1])


@pytest.mark.parametrize(
    ("history", "message"),
    [
        (pd.concat({"north": HISTORY, "south": HISTORY}), "MultiIndex"),
        (HISTORY.reset_index(drop=True)[::-1], "row numbers descend"),
        (move_time_to_column("at", lambda times: times.strftime("%d/%m/%Y %H:%M")), "'at'"),
        (move_time_to_column("at", lambda times: times.strftime("%H:%M")), "'at'"),
        (move_time_to_column("ts", lambda times: -np.arange(len(times))), "set_index"),
        (move_time_to_column("t", lambda times: np.r_[0:100, 150:350]), "set_index"),
        (HISTORY.set_axis(pd.date_range("2024", periods=300).strftime("%Y%m%d").astype(int)), "%Y"),
        (reverse_rows(HISTORY.reset_index()).rename_axis("id"), "dates in 'time' descend"),
        (
            HISTORY.assign(tag=["a", "b"] * 150).set_axis(
                HISTORY.index - pd.to_timedelta([0, 59] * 150, "s")
            ),
            "long format",
        ),
    ],
)
def test_ambiguous_time_axis_is_rejected(history, message):
    with pytest.raises(ValueError, match=message):
        fit_small_forecaster(history)


def test_labels_and_measurements_are_not_time_axes():
    table = HISTORY.reset_index(drop=True).assign(
        batch=np.repeat(["2024-01-01", "2023-05-05"], 150), T=-(np.arange(300.0) ** 2)
    )
    assert parse_table(table).frame.equals(table)


def test_weekday_names_are_not_long_format():
    table = HISTORY.set_axis(AXES["business_days"][:HISTORY_LENGTH])
    model = fit_small_forecaster(table.assign(day=table.index.day_name()), inputs=["valve"])
    assert model.notes == ["Left out the columns that aren't numbers: 'day'."]


def test_row_numbers_continue_under_model_of_dated_tables():
    forecast = fit_valve_model().predict(HISTORY.reset_index(drop=True), steps=2).mean
    assert list(forecast.index) == [300, 301]
