"""Support for notebook 31: the history to continue, a backtest, and the forecast as a CSV file."""

import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd

from uqdyn.api import fit_forecaster
from uqdyn.core import scoring
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.forecast.forecaster import VALIDATION_FRACTION, Forecaster
from uqdyn.forecast.prediction import SeriesPrediction
from uqdyn.forecast.table_parsing import parse_table

TEST_FRACTION = 0.2
MAX_BACKTEST_CASE_COUNT, BACKTEST_MEMBER_COUNT = 100, 100
FORMULA_PREFIXES = ("=", "+", "-", "@")


def select_history(
    tables: Sequence[pd.DataFrame], file_names: Sequence[str], window: int
) -> tuple[pd.DataFrame, str]:
    """Return the history that a forecast of several files continues, and its last file's name.

    That file is the one that ends latest. If it has fewer than `window` rows, the earlier rows of
    the other files precede it. Files whose times don't order them (row numbers, or elapsed times
    with a common start) are separate runs, of which the last is continued.
    """
    if not _share_time_axis(tables):
        last = _find_last_file(file_names)
        return tables[last], file_names[last]
    order = sorted(range(len(tables)), key=lambda file_index: tables[file_index].index.max())
    history = tables[order[-1]]
    for file_index in reversed(order[:-1]):
        if history.index.nunique() >= window:
            break
        earlier = tables[file_index]
        if isinstance(history.index, pd.DatetimeIndex) and history.index.tz is not None:
            earlier = earlier.tz_convert(history.index.tz)
        history = pd.concat([earlier[earlier.index < history.index.min()], history])
    return history, file_names[order[-1]]


def _share_time_axis(tables: Sequence[pd.DataFrame]) -> bool:
    """Whether the times of `tables` are comparable, rather than restarting in each table."""
    indexes = [table.index for table in tables]
    if all(isinstance(index, pd.DatetimeIndex) for index in indexes):
        if len({index.tz is None for index in indexes}) > 1:
            raise ValueError("Only some files' dates have a time zone. Set `timezone`.")
        return True
    time_types = {index.dtype.kind if index.dtype.kind in "Mm" else "number" for index in indexes}
    if len(time_types) > 1:
        return False
    spans = sorted((index.min(), index.max()) for index in indexes)
    # Consecutive pieces may overlap a little; separate runs overlap by most of their length.
    return all(
        next_start > start + (end - start) / 2 for (start, end), (next_start, _) in pairwise(spans)
    )


def _find_last_file(file_names: Sequence[str]) -> int:
    """Return the index of the last name or, if a shell sorted them, the highest-numbered one.

    A glob lists "day10" before "day9". Some locales ignore punctuation when they sort.
    """
    names = list(file_names)
    alphanumeric = [re.sub(r"[\W_]", "", name).casefold() for name in names]
    is_series = len({re.sub(r"\d+", "0", name) for name in names}) == 1
    if is_series and (names == sorted(names) or alphanumeric == sorted(alphanumeric)):
        numbers = [[int(digits) for digits in re.findall(r"\d+", name)] for name in names]
        return max(range(len(names)), key=lambda file_index: (numbers[file_index], file_index))
    return len(names) - 1


def build_dataset(
    model: Forecaster, tables: Sequence[pd.DataFrame], notes: list[str]
) -> TimeSeriesDataset:
    """Place `tables` on the time grid of `model`, and append their repairs to `notes`."""
    arrays = [model.schema.place_on_grid(parse_table(table), notes).values for table in tables]
    return TimeSeriesDataset(arrays, model.window, model.horizon, [])


def refit_without_test_rows(
    model: Forecaster, dataset: TimeSeriesDataset
) -> tuple[Forecaster, TimeSeriesDataset]:
    """Return a model like `model` fitted without the end of each table, and those test rows."""
    remainder, test = dataset.split_by_time(TEST_FRACTION)
    training, validation = remainder.split_by_time(VALIDATION_FRACTION)

    def create_frame(values: np.ndarray) -> pd.DataFrame:
        index = pd.RangeIndex(len(values), name="row")
        return pd.DataFrame(values, index, model.schema.channels, copy=False)

    refitted = fit_forecaster(
        [create_frame(values) for values in training.tables],
        validation=create_frame(validation.values),
        model=model.kind,
        window=model.window,
        horizon=model.horizon,
        inputs=[name for name in model.inputs if name in model.schema.channels],
    )
    return refitted, test


def run_backtest(
    model: Forecaster, dataset: TimeSeriesDataset, channels: Sequence[str]
) -> pd.DataFrame:
    """Score forecasts of `dataset`, whose columns are `channels`, with future inputs unknown.

    Returns:
        By lead and channel, the mean squared errors of the forecast and two baselines, and the
        percentage of observations inside the 95 % interval.

    Raises:
        ValueError: If `dataset` has no complete window and horizon.
    """
    if not dataset.has_complete_window:
        raise ValueError(f"A backtest needs {model.window + model.horizon} rows with no long gap.")
    columns = [list(channels).index(name) for name in model.schema.channels]
    histories, futures = dataset.sample_windows(MAX_BACKTEST_CASE_COUNT)
    histories, futures = histories[..., columns], futures[..., columns]
    unknown_inputs = np.full_like(futures[:1], np.nan)
    rng = np.random.default_rng(0)
    scores = scoring.average_over_windows(
        scoring.score_samples(
            model.draw_samples(history[None], unknown_inputs, BACKTEST_MEMBER_COUNT, rng),
            future[None],
        )
        for history, future in zip(histories, futures, strict=True)
    )
    metrics = {
        "forecast": scores["mse"],
        "last value": np.mean((futures - histories[:, -1:]) ** 2, axis=0),
        "training mean": np.mean((futures - model.model.statistics.mean) ** 2, axis=0),
        "coverage": scores["coverage"],
    }
    index = pd.MultiIndex.from_product(
        [range(1, model.horizon + 1), model.schema.channels], names=["lead", "channel"]
    )
    return pd.DataFrame({name: values.ravel() for name, values in metrics.items()}, index)


def write_forecast(forecast: SeriesPrediction, path: Path) -> pd.DataFrame:
    """Write each channel's mean and 95 % bounds to the CSV file `path`, and return that table."""
    lower, upper = forecast.interval(0.95)
    parts = {"": forecast.mean, " lower 95%": lower, " upper 95%": upper}
    columns = [
        part[name].rename(f"{name}{suffix}")
        for name in forecast.mean
        for suffix, part in parts.items()
    ]
    table = pd.concat(columns, axis=1)
    table = table.rename_axis(table.index.name or "row")
    escaped = table.rename(columns=_escape_formula).rename_axis(_escape_formula(table.index.name))
    escaped.to_csv(path, encoding="utf-8-sig")
    return table


def _escape_formula(name: str) -> str:
    """Prefix an apostrophe to a `name` that a spreadsheet would evaluate as a formula."""
    return f"'{name}" if name.lstrip().startswith(FORMULA_PREFIXES) else name


def convert_times_for_plot(times: pd.Index) -> pd.Index:
    """Return `times` with durations as seconds, since matplotlib can't draw durations."""
    return times.total_seconds() if isinstance(times, pd.TimedeltaIndex) else times
