"""Alignment of the columns and rows of `future` with a model's inputs and forecast steps."""

import difflib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from uqdyn.forecast.schema import GriddedTable, Schema
from uqdyn.forecast.table_parsing import ParsedTable, Table, format_names, is_numeric, parse_table
from uqdyn.forecast.time_grid import assign_rows_to_grid, format_step_mismatch, sort_and_merge_rows

# Heuristics, in steps. The history's own jitter adds to the first.
MAX_PHASE_ERROR = 0.25
MAX_STEP_ERROR = 0.1
MAX_STEP_SHORTFALL = 0.4  # whatever the jitter, rows closer than 1 − this have a finer step

OVERLAP_TOLERANCE = 1e-6  # relative; values of `future` this close to the history's repeat them


@dataclass(frozen=True, eq=False)
class FutureInputs:
    """Known input values, in `frame` with one column per input and ascending leads from 1."""

    frame: pd.DataFrame

    @classmethod
    def align(
        cls,
        future: Table | Mapping[str, Any],
        inputs: list[str],
        schema: Schema,
        history: ParsedTable,
        gridded_history: GriddedTable,
    ) -> "FutureInputs":
        """Match the columns of `future` with `inputs`, and its rows with the steps after `history`.

        Rows up to the end of `history` are dropped.

        Raises:
            ValueError: If a column or row can't be matched, or could be matched in two ways.
        """
        table = _parse_future(future, inputs, history)
        names = _select_input_columns(table, inputs, schema, history)
        table.check_numeric_columns(names)
        frame = sort_and_merge_rows(table.frame[names], [])
        if table.is_numbered:
            frame = _align_by_row_number(frame, table, history, gridded_history)
        else:
            frame = _align_by_time(frame, gridded_history)
        return cls(frame)

    @property
    def last_lead(self) -> int:
        """The lead of the last row."""
        return int(self.frame.index[-1])

    def to_array(self, schema: Schema, times: pd.Index) -> np.ndarray:
        """Return shape (step, channel) for the forecast `times`, with NaN for unknown values.

        Raises:
            ValueError: If no value lies within `times`, or a constant of `schema` changes.
        """
        frame = self.frame.reindex(range(1, len(times) + 1))
        if frame.isna().all(axis=None):
            raise ValueError(f"`future` has no values from {times[0]} to {times[-1]}.")
        for name, value in schema.constants.items():
            if name in frame and (frame[name].dropna() != value).any():
                raise ValueError(
                    f"`future` changes {name!r}, which never changed in training from {value:g}, "
                    "so its effect is unknown."
                )
        return frame.reindex(columns=schema.channels).to_numpy(float, na_value=np.nan, copy=True)


def _parse_future(
    future: Table | Mapping[str, Any], inputs: list[str], history: ParsedTable
) -> ParsedTable:
    """Parse `future`, and name unlabelled columns after `inputs` or the columns of `history`."""
    if not inputs:
        raise ValueError("`future` was given, but the model has no inputs. Fit it with `inputs`.")
    parts = list(future.values()) if isinstance(future, Mapping) else [future]
    if all(np.ndim(part) == 0 for part in parts):
        raise ValueError(f"`future` must have one value per step for each input; got {future!r}.")
    table = parse_table(future)
    column_count = table.frame.shape[1]
    if isinstance(future, pd.Series):
        is_labelled = future.name is not None
    else:
        is_labelled = table.has_index or not isinstance(table.column_labels[0], int | np.integer)
    if is_labelled or isinstance(future, Mapping):
        return table
    for names in inputs, list(history.frame):
        if column_count == len(names):
            return replace(table, frame=table.frame.set_axis(names, axis=1))
    raise ValueError(
        f"Without column names, `future` must have one column per input, in the order {inputs}, "
        f"or all {history.frame.shape[1]} columns of the history; got {column_count}."
    )


def _select_input_columns(
    table: ParsedTable, inputs: list[str], schema: Schema, history: ParsedTable
) -> list[str]:
    """Return the `inputs` that `table` has. Its other numeric columns must be known ones."""
    frame = table.frame
    known = {*schema.channels, *schema.constants, *history.frame}
    inputs_by_folded_name = {name.casefold(): name for name in inputs}
    for name in frame:
        if name in known:
            continue
        matches = difflib.get_close_matches(name.casefold(), inputs_by_folded_name, n=1)
        if matches or (is_numeric(frame[name]) and frame[name].notna().any()):
            hint = f"Rename it to {inputs_by_folded_name[matches[0]]!r}" if matches else "Rename it"
            raise ValueError(
                f"`future` has the unknown column {name!r}; the model's inputs are {inputs}. "
                f"{hint} or drop it."
            )
    names = [name for name in inputs if name in frame]
    if not names:
        raise ValueError(
            f"`future` has {format_names(frame)}, but none of the model's inputs, {inputs}. "
            "Name them with `inputs` when you fit."
        )
    has_default_labels = list(frame) == [str(position) for position in range(len(inputs))]
    if has_default_labels and len(names) < len(inputs):
        raise ValueError(
            f"The columns {format_names(frame)} of `future` could be names or positions in the "
            f"inputs {inputs}. Name the columns after the inputs, or pass an array."
        )
    return names


def _align_by_time(frame: pd.DataFrame, history: GriddedTable) -> pd.DataFrame:
    """Index the rows of `frame` that follow `history` by their leads."""
    last, times = _convert_to_common_type(history.times[-1:], frame.index)
    positions = history.step.compute_positions(last.append(times))[1:]
    is_future = positions > 0.5
    if not is_future.any():
        raise ValueError(
            f"`future` has no values from after {history.times[-1]}, the history's last time; "
            f"it ends at {frame.index[-1]}."
        )
    frame, times, positions = frame[is_future], times[is_future], positions[is_future]

    differences = np.diff(positions)
    tolerance = MAX_STEP_ERROR + history.max_jitter
    if len(differences):
        median = float(np.median(differences))
        is_finer = median < 1 - min(tolerance, MAX_STEP_SHORTFALL)
        is_coarser = differences.min() > 1 + tolerance
        if is_finer or is_coarser:
            mismatch = format_step_mismatch(history.step, median)
            raise ValueError(f"`future` has another time step. {mismatch} Resample it.")

    grid = assign_rows_to_grid(np.r_[0, positions])
    rows, leads = grid.rows[1:] - 1, grid.slots[1:]
    first_row, first_lead = (rows[0], leads[0]) if len(rows) else (0, 1)
    nearest = history.step.compute_future_times(last, np.array([first_lead]))[0]
    is_off_grid = abs(positions[first_row] - first_lead) > MAX_PHASE_ERROR + history.max_jitter
    is_monthly = history.step.month_count is not None and hasattr(nearest, "month")
    if len(rows) == 0 or is_off_grid or (is_monthly and nearest.month != times[first_row].month):
        raise ValueError(
            f"The row of `future` at {frame.index[first_row]} lies between forecast steps; the "
            f"nearest is {nearest}. Give `future` the forecast's times."
        )
    return frame.iloc[rows].set_axis(leads)


def _convert_to_common_type(last: pd.Index, times: pd.Index) -> tuple[pd.Index, pd.Index]:
    """Return the history's `last` time and the `times` of `future` in one type and time zone."""
    last, times = (
        index.to_timestamp() if isinstance(index, pd.PeriodIndex) else index
        for index in (last, times)
    )
    expected, actual = _describe_time_type(last), _describe_time_type(times)
    if actual != expected:
        raise ValueError(
            f"The times of `future` must be {expected}, like the history's {last[0]}; got {actual} "
            f"such as {times[0]}. Convert them, or call `reset_index(drop=True)` to use the rows "
            "in order."
        )
    if isinstance(last, pd.DatetimeIndex) and last.tz is not None:
        times = times.tz_convert(last.tz)
    return last, times


def _describe_time_type(times: pd.Index) -> str:
    if isinstance(times, xr.CFTimeIndex):
        return f"dates of the {times.calendar} calendar"
    if isinstance(times, pd.DatetimeIndex):
        return "dates without a time zone" if times.tz is None else "dates with a time zone"
    return "durations" if times.dtype.kind == "m" else "numbers"


def _align_by_row_number(
    frame: pd.DataFrame, future: ParsedTable, history: ParsedTable, gridded_history: GriddedTable
) -> pd.DataFrame:
    """Index `frame`, the sorted inputs of `future`, by lead, given its unnamed integer index.

    The integers are labels if they continue those of `history`. Otherwise the rows are taken in
    order, provided that they are numbered from 0 or that `history` has no such labels.
    """
    numbers = frame.index.astype(np.int64)
    first, last = int(numbers[0]), int(numbers[-1])
    in_order = frame.set_axis(numbers - first + 1)
    is_integer_indexed = history.frame.index.dtype.kind in "iu"
    labels = history.frame.index if is_integer_indexed else history.row_numbers
    if not future.has_index or labels is None:
        return in_order
    label_step = gridded_history.step.size if is_integer_indexed else 1
    if label_step != 1 and last - first == len(numbers) - 1 and last < labels.max():
        return in_order  # consecutive row numbers, where the history has times

    history_end = int(labels.max())
    continues_history = first <= history_end + label_step and last > history_end
    repeats_history, contradicts_history = _compare_overlap(future, history, labels)
    if first == 0 or not history.has_index:  # numbers that pandas assigns by default
        if last < history_end or contradicts_history or first > history_end:
            return in_order
        if last == history_end and not repeats_history:
            return in_order
        continues_history = continues_history and repeats_history
    # Where dates replaced the history's row numbers, these must ascend with time.
    if continues_history and is_integer_indexed:
        return _align_by_time(frame, gridded_history)
    if continues_history and history.frame.index.argmax() == labels.argmax():
        return frame.set_axis(numbers - history_end)[numbers > history_end]
    raise ValueError(
        f"The index of `future`, {first} to {last}, is ambiguous after a history that ends at row "
        f"{history_end}. Pass the rows from {history_end + label_step:.0f} on to match them by "
        "index, or a dict of arrays to use them in order."
    )


def _compare_overlap(
    future: ParsedTable, history: ParsedTable, history_labels: pd.Index
) -> tuple[bool, bool]:
    """Compare the rows that have the same integer label in `future` and `history`.

    Returns:
        Whether `future` repeats a varying column of `history`; and whether it doesn't and some
        column differs. Neither holds if the shared rows are equal and constant.
    """
    past = history.frame.set_axis(history_labels)
    past, given = (part[~part.index.duplicated()] for part in (past, future.frame))
    past, given = past.align(given, join="inner")
    differs = False
    for name in past:
        if not (is_numeric(past[name]) and is_numeric(given[name])):
            continue
        pairs = np.column_stack(
            [part[name].to_numpy(float, na_value=np.nan) for part in (past, given)]
        )
        pairs = pairs[~np.isnan(pairs).any(axis=1)]
        if not np.allclose(pairs[:, 0], pairs[:, 1], rtol=OVERLAP_TOLERANCE, atol=0):
            differs = True
        elif len(np.unique(pairs[:, 0])) > 1:
            return True, False
    return False, differs
