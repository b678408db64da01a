"""Training tables as arrays, and the windows and splits taken from them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from uqdyn.core.subsample import sample_stratified_indices
from uqdyn.forecast.channel_statistics import ChannelStatistics
from uqdyn.forecast.schema import interpolate_gaps

# Training interpolates gaps of up to a tenth of the window, and always those of up to two rows.
SHORT_GAP_WINDOW_DIVISOR, MIN_SHORT_GAP_LENGTH = 10, 2


@dataclass(frozen=True, eq=False)
class TimeSeriesDataset:
    """A dataset of independent tables, from which training windows are cut."""

    tables: list[np.ndarray]  # each (row, channel), with NaN where a value is missing
    window: int  # rows of a history
    horizon: int  # rows of a forecast
    inputs: list[int]  # indices of the channels whose future may be given

    @property
    def channel_count(self) -> int:
        """The number of columns of each table."""
        return self.tables[0].shape[1]

    @cached_property
    def values(self) -> np.ndarray:
        """The tables as one (row, channel) array, separated by rows of NaN."""
        return _concatenate_tables(self.tables)

    @cached_property
    def interpolated_values(self) -> np.ndarray:
        """`values`, with short gaps interpolated linearly."""
        max_gap_length = max(MIN_SHORT_GAP_LENGTH, self.window // SHORT_GAP_WINDOW_DIVISOR)
        return _concatenate_tables(
            [interpolate_gaps(table, max_gap_length) for table in self.tables]
        )

    @cached_property
    def statistics(self) -> ChannelStatistics:
        """The statistics of `values`."""
        return ChannelStatistics.from_values(self.values)

    @property
    def has_complete_window(self) -> bool:
        """Whether `interpolated_values` has `window` + `horizon` consecutive complete rows."""
        return bool(len(self.sample_window_starts(self.window + self.horizon, 1)))

    def sample_window_starts(
        self, length: int, max_count: int, values: np.ndarray | None = None
    ) -> np.ndarray:
        """Return at most `max_count` stratified indices at which `length` complete rows begin.

        The rows are those of `values`, by default `interpolated_values`.
        """
        values = self.interpolated_values if values is None else values
        missing_counts = np.r_[0, np.isnan(values.sum(axis=1)).cumsum()]
        start_count = max(0, len(missing_counts) - length)
        starts = np.flatnonzero(missing_counts[length:] == missing_counts[:start_count])
        return starts[sample_stratified_indices(len(starts), max_count)]

    def sample_windows(self, max_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return at most `max_count` histories and their futures, each (case, row, channel)."""
        length = self.window + self.horizon
        starts = self.sample_window_starts(length, max_count)
        spans = self.interpolated_values[starts[:, None] + np.arange(length)]
        return spans[:, : self.window], spans[:, self.window :]

    def split_by_time(self, fraction: float) -> tuple["TimeSeriesDataset", "TimeSeriesDataset"]:
        """Return training and validation sets, holding out the last `fraction` of each table.

        At least `horizon` rows are held out, unless fewer than `window` rows would remain. Each
        validation table starts with the `window` training rows that precede it.
        """
        training, validation = [], []
        for table in self.tables:
            end = len(table) - max(int(fraction * len(table)), self.horizon)
            end = end if end >= self.window else len(table)
            training.append(table[:end])
            validation.append(table[max(0, end - self.window) :])
        return replace(self, tables=training), replace(self, tables=validation)

    def split_blocked_folds(
        self, fold_count: int
    ) -> list[tuple["TimeSeriesDataset", "TimeSeriesDataset"]]:
        """Return (training, validation) sets for blocked `fold_count`-fold cross-validation.

        Each validation block starts with its history. Folds without a complete window are omitted.
        """
        folds = []
        for fold in range(fold_count):
            training, validation = [], []
            for table in self.tables:
                start, end = len(table) * fold // fold_count, len(table) * (fold + 1) // fold_count
                training += [table[:start], table[end:]]
                validation.append(table[max(0, start - self.window) : end])
            folds.append((replace(self, tables=training), replace(self, tables=validation)))
        return [fold for fold in folds if all(dataset.has_complete_window for dataset in fold)]

    def select_channels(self, channels: list[int]) -> "TimeSeriesDataset":
        """Return a dataset of only `channels`, none of which is an input."""
        return replace(self, tables=[table[:, channels] for table in self.tables], inputs=[])


def _concatenate_tables(tables: list[np.ndarray]) -> np.ndarray:
    """Stack (row, channel) `tables`. If there are several, a row of NaN follows each."""
    if len(tables) == 1:
        return tables[0]
    separator = np.full((1, tables[0].shape[1]), np.nan)
    return np.vstack([rows for table in tables for rows in (table, separator)])
