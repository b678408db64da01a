"""`read_table`: selection and parsing of the time, and long format."""

import numpy as np
import pandas as pd
import pytest

import uqdyn

TIMES = pd.date_range("2024-03-10", periods=30, freq="7h")
MONTHS = pd.date_range("2023-11-01", periods=5, freq="MS")
QUARTERS = pd.date_range("2023-07-01", periods=5, freq="QS")
DAYS = pd.date_range("2024-02-27", periods=5)
MIDNIGHT = pd.date_range("2024-03-13 23:58", periods=5, freq="min")


def read_columns(tmp_path, columns, **options):
    """Write `columns` and a channel `x` to a file, and read it."""
    table = pd.DataFrame(columns)
    table.assign(x=np.sin(np.arange(len(table)))).to_csv(tmp_path / "log.csv", index=False)
    return uqdyn.read_table(tmp_path / "log.csv", **options)


def assert_times_equal(table, expected):
    assert list(table) == ["x"]
    assert list(table.index) == list(expected)


@pytest.mark.parametrize(
    ("times", "date_format"),
    [
        (TIMES, "%d.%m.%Y %H:%M"),
        (TIMES, "%d.%m.%y %H:%M"),
        (TIMES, "%d/%m/%Y %H:%M"),
        (TIMES, "%d/%m/%y %H:%M"),
        (TIMES, "%m/%d/%Y %I:%M %p"),
        (TIMES, "%m/%d/%y %I:%M %p"),
        (TIMES, "%Y/%m/%d %H:%M:%S"),
        (TIMES, "%d %b %Y %H:%M"),
        (TIMES, "%d-%b-%y %H:%M:%S"),
        (TIMES, "%B %d, %Y %H:%M"),
        (TIMES, "%a %b %d %H:%M:%S %Y"),
        (TIMES, "%Y-%m-%d %H:%M:%S,000"),
        (TIMES, "%Y%m%dT%H%M%S"),
        (TIMES, "%Y%m%d%H%M%S"),
        (DAYS, "%Y%m%d"),
        (DAYS, "%m/%d/%Y %I:%M:%S %p"),
        (MONTHS, "%Y%m"),
        (MONTHS, "%Y-%m"),
        (MONTHS, "%m/%Y"),
        (MONTHS, "%b %Y"),
        (MONTHS, "%B %Y"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_date_format_is_inferred_under_any_name(tmp_path, times, date_format):
    assert_times_equal(read_columns(tmp_path, {"when": times.strftime(date_format)}), times)


@pytest.mark.parametrize(
    ("columns", "expected"),
    [
        ({"when": QUARTERS.to_period("Q")}, QUARTERS),
        ({"when": QUARTERS.to_period("Q").strftime("Q%q %Y")}, QUARTERS),
        ({"when": TIMES.strftime("%Y-%m-%d %H:%M:%S UTC")}, TIMES.tz_localize("UTC")),
        ({"day": TIMES.date, "clock": TIMES.time}, TIMES),
        ({"date": TIMES.strftime("%Y%m%d"), "time": TIMES.strftime("%I:%M %p")}, TIMES),
        ({"timestamp": TIMES, "clock": TIMES.time}, TIMES),
        ({"timestamp": TIMES, "epoch": TIMES.as_unit("s").asi8}, TIMES),
        ({"timestamp": TIMES, "elapsed": np.arange(30) * 7}, TIMES),
        ({"Year": TIMES.year, "Month": TIMES.month, "Day": TIMES.day, "Hour": TIMES.hour}, TIMES),
        ({"year": MONTHS.year, "month": MONTHS.month_name()}, MONTHS),
        ({"date": ["2024-02-27 00:00:00", "2024-02-27 24:00:00"]}, DAYS[:2]),
        ({"date": ["2024-02-27"] * 2, "time": ["00:00", "24:00"]}, DAYS[:2]),
        ({"time": MIDNIGHT.time}, MIDNIGHT - MIDNIGHT[0].normalize()),
        ({"time": MIDNIGHT.time[::-1]}, MIDNIGHT[::-1] - MIDNIGHT[0].normalize()),
        ({"time": ["00:59.5", "01:00.0"]}, pd.to_timedelta([59.5, 60], unit="s")),
        ({"ts": [1710500400, 1710500000, 1710400000]}, [1710500400, 1710500000, 1710400000]),
        ({"ts": [1.0, 2.0, 3.0]}, [1, 2, 3]),
        ({"t": [0, 0.01, 0.1, 0.15, 1]}, [0, 0.01, 0.1, 0.15, 1]),
        ({"Time, s": [0, 2, 4]}, [0, 2, 4]),
        ({"time_hr": [0, 2, 4]}, [0, 2, 4]),
        ({"time in ms": [0, 2, 4]}, [0, 2, 4]),
        ({"year": [2001, 2002, 2003]}, [2001, 2002, 2003]),
        ({"time": range(0, 400, 50)}, range(0, 400, 50)),
    ],
    ids=lambda value: ",".join(value) if isinstance(value, dict) else "",
)
def test_time_columns_become_index(tmp_path, columns, expected):
    assert_times_equal(read_columns(tmp_path, columns), expected)


@pytest.mark.parametrize(
    ("times", "date_format"),
    [
        (TIMES[:9], "%d/%m/%Y %H:%M"),
        (TIMES, "%y/%m/%d %H:%M"),
        (DAYS, "%d%m%Y"),
        (DAYS, "%y%m%d"),
        (MONTHS, "%b-%y"),
        (MONTHS, "%YM%m"),
    ],
)
def test_ambiguous_dates_require_date_format(tmp_path, times, date_format):
    columns = {"date": times.strftime(date_format)}
    with pytest.raises(ValueError, match=r"line \d+.*`date_format`"):
        read_columns(tmp_path, columns)
    assert_times_equal(read_columns(tmp_path, columns, date_format=date_format), times)


def test_numeric_clock_requires_date_format(tmp_path):
    columns = {"time": MIDNIGHT.strftime("%H%M%S")}
    with pytest.raises(ValueError, match="`date_format`"):
        read_columns(tmp_path, columns)
    table = read_columns(tmp_path, columns, date_format="%H%M%S")
    assert_times_equal(table, MIDNIGHT - MIDNIGHT[0].normalize())


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"start": TIMES, "end": TIMES}, "could be the time.*`time`"),
        ({"date": ["2024-03-10", "2024-33-10"]}, "can't read '2024-33-10'.*line 3"),
        ({"when": ["2024-W01", "2024-W02"]}, "can't read '2024-W01'"),
        ({"when": ["13 März 2024", "14 März 2024"]}, "can't read '13 März 2024'"),
        ({"logged": 1710500400 + 60 * np.arange(9)}, "'logged' looks like a time"),
        ({"year": [2023, 2023, 2024, 2024], "doy": [364, 365, 1, 2]}, "'year' looks like a time"),
        ({"t": [9, 8, 5, 4.5, 1]}, "'t' looks like a time"),
        ({"date": TIMES.date, "hour": TIMES.hour}, "'hour' seems to hold their clock times"),
        ({"time": ["09:00", "12:00", "15:00", "09:30", "12:30"]}, "go back.*line 5"),
        ({"time": ["2024-03-10 00:00Z", "2024-03-10 01:00"]}, "line 3.*no UTC offset"),
        ({"date": TIMES, "clock": ["01:30"] * 30}, "own clock times.*`time`"),
    ],
)
def test_unreadable_time_is_error(tmp_path, columns, message):
    with pytest.raises(ValueError, match=message):
        read_columns(tmp_path, columns)


def test_time_option_selects_column(tmp_path):
    table = read_columns(tmp_path, {"start": TIMES, "end": TIMES + pd.Timedelta("1h")}, time="end")
    assert list(table.index) == list(TIMES + pd.Timedelta("1h"))
    assert list(read_columns(tmp_path, {"time": [1, 2]}, time="")) == ["time", "x"]


@pytest.mark.parametrize(
    "columns",
    [
        {"T": np.random.default_rng(0).normal(20, 1, 50).round(3)},
        {"T": 80 - 60 * np.exp(-np.arange(50) / 10)},
        {"T (K)": np.arange(300.0, 350)},
        {"meter": 201001.0 + np.arange(40) // 4},
        {"time_to_failure": np.arange(50.0)[::-1]},
        {"hour": np.arange(50.0) % 24},
        {"day": np.arange(50.0) % 7},
        {"month": ["Jan", "Feb", "Mar"]},
        {"week": np.r_[202330.0:202353, 202401:202420]},
        {"count": np.arange(50.0)},
        {"energy": 1.5e9 + np.random.default_rng(0).integers(1, 99, 50).cumsum()},
        {"volume": 200101.0 + np.arange(50)},
    ],
    ids=lambda columns: next(iter(columns)),
)
def test_ordinary_column_stays_channel(tmp_path, columns):
    table = read_columns(tmp_path, columns)
    pd.testing.assert_frame_equal(table.drop(columns="x"), pd.DataFrame(columns), check_dtype=False)


@pytest.mark.parametrize(
    "columns",
    [
        {"meter": 201001 + np.arange(40) // 4},
        {"year": 2024, "month": 1},
        {"hour": np.arange(40) % 24},
        {"day": np.arange(40) / 24},
        {"quarter": "2024Q1"},
    ],
)
def test_date_like_channels_are_kept_beside_time(tmp_path, columns):
    table = read_columns(tmp_path, {"t": np.arange(40), **columns})
    assert list(table) == [*columns, "x"]
    assert list(table.index) == list(range(40))


def test_parquet_restores_range_and_period_indexes(tmp_path):
    steps = pd.RangeIndex(0, 10, 2)
    for index, expected in [(steps, steps), (MONTHS.to_period("M"), MONTHS)]:
        pd.DataFrame({"x": 1.0}, index.rename("time")).to_parquet(tmp_path / "log.parquet")
        assert_times_equal(uqdyn.read_table(tmp_path / "log.parquet"), expected)


def test_nanoseconds_are_exact(tmp_path):
    epochs = 1710500400_000000001 + 1000 * np.arange(5)
    assert_times_equal(read_columns(tmp_path, {"timestamp": epochs}), epochs.tolist())
    times = pd.to_datetime(epochs)
    assert_times_equal(read_columns(tmp_path, {"timestamp": times}), times)
    for values in epochs, times:
        pd.DataFrame({"timestamp": values, "x": 1.0}).to_parquet(tmp_path / "log.parquet")
        assert_times_equal(uqdyn.read_table(tmp_path / "log.parquet"), values.tolist())


def test_daylight_saving_change_keeps_even_steps(tmp_path):
    times = pd.date_range("2024-10-26 12:00", periods=30, freq="h", tz="Europe/Berlin")
    with_offsets = read_columns(tmp_path, {"time": times})
    local = read_columns(tmp_path, {"time": times.tz_localize(None)}, timezone="Europe/Berlin")
    assert_times_equal(with_offsets, times)
    assert_times_equal(local, times)
    assert (str(with_offsets.index.tz), str(local.index.tz)) == ("UTC", "Europe/Berlin")


@pytest.mark.parametrize(
    "columns",
    [
        {"time": np.repeat(np.arange(10), 2), "kind": ["a", "b"] * 10},
        {"time": np.repeat(np.arange(10), 2), "sensor_id": [1, 2] * 10},
        {"time": np.repeat(np.arange(10), 2) + np.tile([0, 0.01], 10), "kind": ["a", "b"] * 10},
        {"time": np.r_[0:10, 0.5:10], "kind": ["a"] * 10 + ["b"] * 10},
        {"time": np.arange(20), "tag": ["a", "b"] * 10, "value": [20, 5] * 10},
    ],
)
def test_long_format_is_error(tmp_path, columns):
    with pytest.raises(ValueError, match="long format"):
        read_columns(tmp_path, columns)
    assert len(read_columns(tmp_path, columns, time="")) == 20


@pytest.mark.parametrize("states", [["on", "off"] * 10, ["on"] * 10 + ["off"] * 10])
def test_state_column_is_not_long_format(tmp_path, states):
    flow = [5.0 * (state == "on") for state in states]
    table = read_columns(tmp_path, {"time": np.arange(20), "pump": states, "flow": flow})
    assert table.flow.tolist() == flow


@pytest.mark.parametrize("name", ["t", "time"])
def test_constant_date_is_label_beside_numeric_time(tmp_path, name):
    path = tmp_path / "log.csv"
    pd.DataFrame({"date": "2024-03-01", name: np.arange(20) / 4, "level": 1.5}).to_csv(
        path, index=False
    )
    assert uqdyn.read_table(path).index.tolist() == (np.arange(20) / 4).tolist()


def test_measured_duration_is_distinguished_from_shuffled_time(tmp_path):
    path, rng = tmp_path / "log.csv", np.random.default_rng(0)
    pd.DataFrame({"elapsed": rng.gamma(2, size=50), "load": 1.5}).to_csv(path, index=False)
    with pytest.raises(ValueError, match="'elapsed' is named like a time"):
        uqdyn.read_table(path)
    times = rng.permutation(50) / 4
    pd.DataFrame({"elapsed": times, "load": 1.5}).to_csv(path, index=False)
    assert uqdyn.read_table(path).index.tolist() == times.tolist()


def test_date_format_reads_minutes_and_seconds(tmp_path):
    path = tmp_path / "log.csv"
    path.write_text("time,level\n00:58,1\n00:59,2\n01:00,3\n")
    assert uqdyn.read_table(path, date_format="%M:%S").index.total_seconds().tolist() == [
        58,
        59,
        60,
    ]
