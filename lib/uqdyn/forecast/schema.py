"""Conversion of a table to one evenly spaced (row, channel) array, with NaN for gaps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from uqdyn.core.time_axis import TimeStep
from uqdyn.forecast.table_parsing import MAX_VALUE_COUNT, ParsedTable, format_names, is_numeric
from uqdyn.forecast.time_grid import assign_rows_to_grid, format_step_mismatch, sort_and_merge_rows

MAX_CHANNEL_COUNT = 200
MAX_GAP_LENGTH = 5000  # a longer gap is shortened to this many rows, which exceeds any window
MIN_REPORTED_JITTER = 1e-3  # in steps
# The accepted relative error of a table's median step, which is noisier in a short table.
STEP_TOLERANCE, SHORT_TABLE_STEP_TOLERANCE, SHORT_TABLE_LENGTH = 0.05, 0.4, 30
ROW_NUMBER_STEP = TimeStep(1.0)


@dataclass(frozen=True, eq=False)
class GriddedTable:
    """A table's channels on the time grid of a schema.

    Attributes:
        values: Shape (row, channel), with NaN where a value is missing.
        times: The times of the rows that were kept. The last is that of `values[-1]`.
        step: The step that continues `times`.
        max_jitter: The largest distance by which a row was moved, in steps.
    """

    values: np.ndarray
    times: pd.Index
    step: TimeStep
    max_jitter: float


@dataclass(frozen=True)
class Schema:
    """The columns and time step of the training tables.

    Attributes:
        channels: The numeric columns that vary.
        constants: The value of each numeric column that doesn't.
        time_step: None if no table has two distinct times.
    """

    channels: list[str]
    constants: dict[str, float]
    time_step: TimeStep | None

    @classmethod
    def infer(cls, tables: Sequence[ParsedTable], notes: list[str]) -> "Schema":
        """Take the columns from the first of `tables` and the time step from the longest.

        Appends the columns that aren't channels to `notes`.

        Raises:
            ValueError: If a table lacks a column or is in long format, or the channel count is
                out of range.
        """
        first = tables[0].frame
        numeric = [name for name in first if is_numeric(first[name])]
        non_numeric = [name for name in first if name not in numeric]
        if non_numeric:
            notes.append(f"Left out the columns that aren't numbers: {format_names(non_numeric)}.")
        for table in tables:
            table.check_numeric_columns(numeric)

        minima = pd.DataFrame([table.frame[numeric].min() for table in tables]).astype(float).min()
        maxima = pd.DataFrame([table.frame[numeric].max() for table in tables]).astype(float).max()
        empty = list(minima.index[minima.isna()])
        constants = minima[minima == maxima].to_dict()
        channels = list(minima.index[minima < maxima])
        if empty:
            notes.append(f"Left out the empty columns {format_names(empty)}.")
        if constants:
            notes.append(f"These never change, and are forecast not to: {format_names(constants)}.")
        if not 1 <= len(channels) <= MAX_CHANNEL_COUNT:
            raise ValueError(
                f"A table needs 1 to {MAX_CHANNEL_COUNT} columns of numbers that change; got "
                f"{len(channels)} among {format_names(first)}."
            )
        longest = max(tables, key=lambda table: len(table.frame))
        time_step = TimeStep.infer(longest.frame.index)
        if time_step:
            longest.check_wide_format(time_step)
        return cls(channels, constants, time_step)

    def place_on_grid(self, table: ParsedTable, notes: list[str]) -> GriddedTable:
        """Return the channels of `table` at this time step, and append its repairs to `notes`.

        Raises:
            ValueError: If a channel is missing or invalid, rows conflict, or the step differs.
        """
        table.check_numeric_columns(self.channels)
        frame = sort_and_merge_rows(table.frame[self.channels], notes)
        values = frame.to_numpy(float, na_value=np.nan)
        missing_count = int(np.isnan(values).sum())
        if missing_count:
            notes.append(f"{missing_count:,} empty cells count as missing.")

        step = self.time_step or ROW_NUMBER_STEP
        if table.is_numbered and TimeStep.infer(frame.index) == ROW_NUMBER_STEP:
            step = ROW_NUMBER_STEP
        if len(frame) == 1:
            return GriddedTable(values, frame.index, step, 0.0)
        positions = step.compute_positions(frame.index)
        _check_median_step(np.diff(positions), step)

        grid = assign_rows_to_grid(positions)
        max_jitter = float(np.abs(grid.offsets).max())
        if max_jitter > MIN_REPORTED_JITTER:
            notes.append(
                f"Moved uneven times, by up to {max_jitter:.0%} of a step, to steps of "
                f"{step.size:g}."
            )
        if len(grid.rows) < len(values):
            notes.append(
                f"Left out {len(values) - len(grid.rows):,} rows that lie between steps of "
                f"{step.size:g}."
            )
            values = values[grid.rows]
        values = _insert_gaps(values, grid.slots, notes)
        return GriddedTable(values, frame.index[grid.rows], step, max_jitter)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serialisable description that `from_dict` reads."""
        return {
            "channels": self.channels,
            "constants": self.constants,
            "time_step": self.time_step.to_dict() if self.time_step else None,
        }

    @classmethod
    def from_dict(cls, description: dict[str, Any]) -> "Schema":
        """Invert `to_dict`."""
        time_step = description["time_step"]
        return cls(
            channels=description["channels"],
            constants=description["constants"],
            time_step=TimeStep.from_dict(time_step) if time_step else None,
        )


def interpolate_gaps(values: np.ndarray, max_length: int | None = None) -> np.ndarray:
    """Interpolate gaps linearly, and extend each channel's first and last value to the ends.

    Args:
        values: Shape (row, channel), with NaN where a value is missing. It isn't modified.
        max_length: Gaps of more rows stay NaN. None fills every gap.
    """
    if not np.isnan(values.sum()):
        return values
    values = values.copy()
    rows = np.arange(len(values))
    max_length = max_length or len(rows)
    for column in values.T:
        observed_rows = np.flatnonzero(np.isfinite(column))
        if len(observed_rows):
            gap_lengths = np.diff(np.r_[-1, observed_rows, len(rows)]) - 1
            is_short = gap_lengths[np.searchsorted(observed_rows, rows)] <= max_length
            is_filled = np.isnan(column) & is_short
            column[is_filled] = np.interp(rows[is_filled], observed_rows, column[observed_rows])
    return values


def _check_median_step(differences: np.ndarray, step: TimeStep) -> None:
    """Raise ValueError unless the median of `differences`, in steps, is close to 1."""
    median = float(np.median(differences))
    is_short = len(differences) <= SHORT_TABLE_LENGTH
    if abs(median - 1) > (SHORT_TABLE_STEP_TOLERANCE if is_short else STEP_TOLERANCE):
        raise ValueError(f"{format_step_mismatch(step, median)} Resample the table.")


def _insert_gaps(values: np.ndarray, slots: np.ndarray, notes: list[str]) -> np.ndarray:
    """Return `values` with a row of NaN for each slot that `slots` skips."""
    differences = np.diff(slots)
    gap_lengths = differences[differences > 1] - 1
    if len(gap_lengths) == 0:
        return values
    notes.append(
        f"{len(gap_lengths):,} gaps, of {gap_lengths.sum():,} rows in all, count as missing."
    )
    rows = np.r_[0, np.minimum(differences, MAX_GAP_LENGTH).cumsum()]
    if rows[-1] * values.shape[1] > MAX_VALUE_COUNT:
        raise ValueError(
            f"With its gaps the table has over {MAX_VALUE_COUNT:,} values. Resample it."
        )
    gridded = np.full((rows[-1] + 1, values.shape[1]), np.nan)
    gridded[rows] = values
    return gridded
