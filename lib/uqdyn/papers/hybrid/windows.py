"""Chronological splits and sliding windows (sections 3.1 and 3.2, Table 1)."""

from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

TRAINING_PERCENT = 70
VALIDATION_PERCENT = 10


@dataclass(frozen=True, eq=False)
class Windows:
    """Sliding windows, each a history (equation 2) followed by its future (equation 3).

    Only the start indices are stored. `gather_pairs` copies the values.

    Attributes:
        series: The z-scored values, with shape (time, channel).
        history_length: The number of rows in a history.
        horizon: The number of rows in a future.
        start_indices: The index in `series` of each history's first row, with shape (window,).
    """

    series: Tensor
    history_length: int
    horizon: int
    start_indices: Tensor

    @classmethod
    def from_series(cls, series: Tensor, window: int, horizon: int) -> "Windows":
        """Return all windows of `series`. Raise ValueError if it is too short for one."""
        window_count = len(series) - window - horizon + 1
        if window_count < 1:
            raise ValueError(
                f"With window={window} and horizon={horizon}, each split needs "
                f"{window + horizon} rows, but one has {len(series)}."
            )
        return cls(series, window, horizon, torch.arange(window_count))

    def __len__(self) -> int:
        return len(self.start_indices)

    def gather_pairs(self) -> tuple[Tensor, Tensor]:
        """Return the histories (window, time, channel) and the futures (window, lead, channel)."""
        all_segments = self.series.unfold(0, self.history_length + self.horizon, 1).mT
        segments = all_segments.index_select(0, self.start_indices.to(all_segments.device))
        return segments[:, : self.history_length], segments[:, self.history_length :]

    def select_windows(self, selection: Tensor | slice) -> "Windows":
        """Return the subset given by `selection`: indices, a boolean mask or a slice."""
        return replace(self, start_indices=self.start_indices[selection])

    def sample_random(self, count: int) -> "Windows":
        """Draw `count` windows uniformly with replacement, from torch's default generator."""
        return self.select_windows(torch.randint(len(self), (count,)))

    def select_evenly_spaced(self, max_count: int) -> "Windows":
        """Return at most `max_count` evenly spaced windows, from the first to the last."""
        count = min(max_count, len(self))
        return self.select_windows(torch.arange(count) * (len(self) - 1) // max(count - 1, 1))

    def exclude_rows(self, row_mask: Tensor) -> "Windows":
        """Return the windows that contain no row where `row_mask`, of shape (time,), is true."""
        cumulative_counts = torch.cat([torch.zeros(1, dtype=torch.long), row_mask.cumsum(0)])
        ends = self.start_indices + self.history_length + self.horizon
        return self.select_windows(cumulative_counts[ends] == cumulative_counts[self.start_indices])


@dataclass(frozen=True, eq=False)
class DataSplits:
    """The windows of a chronological 70/10/20 split, z-scored with the training statistics.

    Attributes:
        training: The windows of the first 70 % of the rows.
        validation: The windows of the next 10 %.
        test: The windows of the last 20 %.
        mean: The training mean, with shape (channel,).
        std: The training standard deviation, or 1 for a constant channel.
        value_range: The training maximum minus the minimum, or 1 for a constant channel.
    """

    training: Windows
    validation: Windows
    test: Windows
    mean: np.ndarray
    std: np.ndarray
    value_range: np.ndarray

    @classmethod
    def from_values(cls, values: np.ndarray, *, window: int, horizon: int) -> "DataSplits":
        """Split and z-score `values`, of shape (time, channel). No window crosses a split boundary.

        Raises:
            ValueError: If a split has fewer than `window + horizon` rows.
        """
        training_end = len(values) * TRAINING_PERCENT // 100
        validation_end = len(values) * (TRAINING_PERCENT + VALIDATION_PERCENT) // 100
        training_values = values[:training_end]
        mean = training_values.mean(axis=0)
        extent = np.ptp(training_values, axis=0)
        scale = np.where(extent > 0, training_values.std(axis=0), 1)

        def build_windows(split_values: np.ndarray) -> Windows:
            series = torch.tensor((split_values - mean) / scale).float().contiguous()
            return Windows.from_series(series, window, horizon)

        return cls(
            training=build_windows(training_values),
            validation=build_windows(values[training_end:validation_end]),
            test=build_windows(values[validation_end:]),
            mean=mean,
            std=scale,
            value_range=np.where(extent > 0, extent, 1),
        )
