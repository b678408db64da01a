"""A forecast of a table: Monte Carlo samples, summarised with the history's labels."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from uqdyn.core.calibration import compute_central_interval

MIN_MEMBER_COUNT, MAX_MEMBER_COUNT = 100, 1000
MAX_SAMPLE_VALUE_COUNT = 100_000_000  # at `MIN_MEMBER_COUNT`
TARGET_SAMPLE_VALUE_COUNT = MAX_SAMPLE_VALUE_COUNT // 8

# (histories, future inputs, member count, generator) -> samples, as `Forecaster.draw_samples`
SampleFunction = Callable[[np.ndarray, np.ndarray, int, np.random.Generator], np.ndarray]
Container = Literal["frame", "series", "matrix", "vector"]


@dataclass(frozen=True, eq=False)
class OutputFormat:
    """The labels and container type of a forecast.

    Attributes:
        times: The forecast's index.
        channels: The names of the forecast columns.
        constants: The value of each column that is forecast not to change.
        columns: The output's columns, which are channels or constants, in the history's order.
        column_labels: The history's own label for each of `columns`.
        container: The history's type.
    """

    times: pd.Index
    channels: list[str]
    constants: dict[str, float]
    columns: list[str]
    column_labels: pd.Index
    container: Container

    def label_values(self, values: np.ndarray, *, is_deviation: bool = False) -> Any:
        """Return a labelled copy of `values`, of shape (step, channel), with the constants added.

        The constants are 0 if `is_deviation`. The result shares no memory with another result.
        """
        constants = dict.fromkeys(self.constants, 0.0) if is_deviation else self.constants
        columns = dict(zip(self.channels, values.T, strict=True)) | constants
        frame = pd.DataFrame({name: columns[name] for name in self.columns}, self.times.copy())
        frame.columns = self.column_labels.copy()
        if self.container == "frame":
            return frame
        if self.container == "series":
            return frame.iloc[:, 0].rename(self.column_labels[0])
        array = frame.to_numpy(copy=True)
        return array if self.container == "matrix" else array[:, 0]


@dataclass(frozen=True, eq=False)
class SeriesPrediction:
    """The rows after a history, in its type, names and units. Samples are drawn on first use.

    Attributes:
        draw_samples: The model's calibrated sampler.
        horizon: The steps that the model forecasts before it reads its own output.
        history: Shape (window, channel).
        future_inputs: Shape (step, channel), with NaN but for the inputs' known values.
        output_format: The labels of every result.
    """

    draw_samples: SampleFunction
    horizon: int
    history: np.ndarray
    future_inputs: np.ndarray
    output_format: OutputFormat

    def __repr__(self) -> str:
        names = ", ".join(self.output_format.columns)
        return f"Prediction({len(self.future_inputs)} rows of {names})"

    @cached_property
    def mean(self) -> Any:
        """The mean of the samples."""
        return self.output_format.label_values(self._sorted_samples.mean(axis=-1))

    @cached_property
    def std(self) -> Any:
        """The standard deviation of the samples."""
        return self.output_format.label_values(self._sorted_samples.std(axis=-1), is_deviation=True)

    def interval(self, level: float = 0.95) -> tuple[Any, Any]:
        """Return the lower and upper sample quantiles that enclose the probability `level`."""
        lower, upper = compute_central_interval(self._sorted_samples, level)
        return self.output_format.label_values(lower), self.output_format.label_values(upper)

    def sample(self, count: int, *, seed: int = 0) -> Iterator[Any]:
        """Yield `count` whole trajectories, which `seed` determines."""
        rng = np.random.default_rng(seed)
        while count > 0:
            batch = self._draw_batch(rng)
            for member in range(min(count, batch.shape[-1])):
                yield self.output_format.label_values(batch[..., member])
            count -= batch.shape[-1]

    @cached_property
    def _sorted_samples(self) -> np.ndarray:
        samples = self._draw_batch(np.random.default_rng(0))
        samples.sort(axis=-1)
        return samples

    def _draw_batch(self, rng: np.random.Generator) -> np.ndarray:
        """Return shape (step, channel, member), with as many members as memory allows."""
        values_per_member = self.future_inputs.size
        if len(self.future_inputs) > self.horizon:  # each member then carries its own history
            values_per_member += self.history.size
        member_count = TARGET_SAMPLE_VALUE_COUNT // values_per_member
        member_count = int(np.clip(member_count, MIN_MEMBER_COUNT, MAX_MEMBER_COUNT))
        return self.draw_samples(self.history[None], self.future_inputs[None], member_count, rng)[0]
