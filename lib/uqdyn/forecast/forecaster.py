"""The fitted model of a table: fitting, prediction and serialization."""

import numbers
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from uqdyn.core.model_file import write_model
from uqdyn.core.serialization import Arrays, flatten_dataclass, unflatten_dataclass
from uqdyn.forecast.candidates import (
    KINDS_WITH_INPUTS,
    STATE_SPACE,
    Candidate,
    FitConfig,
    get_model_type,
    list_kinds,
    list_kinds_with_physics,
)
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.forecast.future_inputs import FutureInputs
from uqdyn.forecast.grey_box import GreyBoxModel
from uqdyn.forecast.missing_rows import count_missing_rows
from uqdyn.forecast.physics_parser import parse_physics
from uqdyn.forecast.prediction import (
    MAX_SAMPLE_VALUE_COUNT,
    MIN_MEMBER_COUNT,
    Container,
    OutputFormat,
    SeriesPrediction,
)
from uqdyn.forecast.sampler import Sampler
from uqdyn.forecast.schema import Schema, interpolate_gaps
from uqdyn.forecast.selection import select_model
from uqdyn.forecast.table_parsing import ParsedTable, Table, parse_table

VALIDATION_FRACTION = 0.2
MIN_WINDOW, MAX_WINDOW, MAX_HORIZON = 4, 4000, 4000
MAX_DEFAULT_WINDOW, MAX_DEFAULT_HORIZON = 720, 300
# Heuristic defaults, as divisors of the longest table's row count.
HORIZON_DIVISOR, SHORTEST_WINDOW_DIVISOR, LONGEST_WINDOW_DIVISOR = 20, 12, 8


@dataclass(eq=False, repr=False)
class Forecaster:
    """A calibrated probabilistic forecaster of a table. `uqdyn.fit_forecaster` creates one.

    Attributes:
        schema: The columns and time step of the training tables.
        window: The rows of a history that the model reads.
        horizon: The steps for which intervals are calibrated.
        inputs: The columns whose future values `predict` accepts.
        kind: The selected model, by its name in the `model` option.
        held_out_crps: The CRPS of each kind that was tried, on z-scored validation rows.
        notes: The repairs made to the training tables.
        model: The uncalibrated sampler.
        inflation_factors: Shape (channel,). Calibration scales samples about their mean by these.
    """

    schema: Schema
    window: int
    horizon: int
    inputs: list[str]
    kind: str
    held_out_crps: dict[str, float]
    notes: list[str]
    model: Sampler
    inflation_factors: np.ndarray

    @classmethod
    def fit(
        cls,
        tables: Table | Sequence[Table],
        *,
        window: int | None,
        horizon: int | None,
        inputs: Sequence[str],
        validation: Table | None,
        physics: Mapping[str, str],
        model: str,
        seed: int,
        device: str | None,
        budget: float,
        extra_candidates: Sequence[Candidate],
    ) -> "Forecaster":
        """Select, calibrate and fit a model.

        `extra_candidates` are the kinds of model on offer besides this package's.
        `uqdyn.fit_forecaster` documents the other parameters.

        Raises:
            ValueError: If a table or parameter is invalid, or the tables are too short.
        """
        is_table_list = isinstance(tables, list | tuple) and all(map(np.ndim, tables[:1]))
        parsed_tables = [parse_table(table) for table in (tables if is_table_list else [tables])]
        if not parsed_tables:
            raise ValueError("`tables` must hold at least one table; got none.")
        input_labels = [inputs] if isinstance(inputs, str | numbers.Integral) else inputs
        inputs = list(dict.fromkeys(map(str, input_labels)))

        notes = [note for table in parsed_tables for note in table.notes]
        schema = Schema.infer(parsed_tables, notes)
        _check_model_options(model, inputs, physics, budget, extra_candidates)
        _check_inputs(inputs, schema, model)
        equations = {str(name): text for name, text in physics.items()}
        config = FitConfig(model, seed, device, budget, parse_physics(equations, schema.channels))

        arrays = [schema.place_on_grid(table, notes).values for table in parsed_tables]
        window, horizon = _resolve_window_and_horizon(window, horizon, max(map(len, arrays)))
        input_indices = [schema.channels.index(name) for name in inputs if name in schema.channels]
        dataset = TimeSeriesDataset(arrays, window, horizon, input_indices)
        validation_values = None
        if validation is not None:
            validation_values = schema.place_on_grid(parse_table(validation), []).values
        dataset, training, held_out = _split_dataset(dataset, validation_values, notes)

        best, held_out_crps, inflation_factors = select_model(
            training, held_out, config, extra_candidates
        )
        if physics and best.kind not in list_kinds_with_physics(extra_candidates):
            notes.append(f"The {best.kind} model scored best, and doesn't use `physics`.")
        return cls(
            schema=schema,
            window=window,
            horizon=horizon,
            inputs=inputs,
            kind=best.kind,
            held_out_crps=held_out_crps,
            notes=notes,
            model=best.fit(dataset) if validation is None else best.model,
            inflation_factors=inflation_factors,
        )

    def __repr__(self) -> str:
        scores = ", ".join(f"{kind} {crps:.3g}" for kind, crps in self.held_out_crps.items())
        return (
            f"The {self.kind} model (held-out CRPS: {scores}): {len(self.schema.channels)} "
            f"channels, window {self.window}, horizon {self.horizon}. Its intervals rest on "
            "held-out times, up to that horizon."
        )

    @property
    def equations(self) -> dict[str, str]:
        """Each channel's identified difference equation. Empty unless the model is a grey box."""
        if isinstance(self.model, GreyBoxModel):
            return self.model.format_equations(self.schema.channels)
        return {}

    def predict(
        self,
        table: Table,
        *,
        steps: int | None = None,
        future: Table | Mapping[str, Any] | None = None,
    ) -> SeriesPrediction:
        """Forecast the rows after the last time of `table`.

        Args:
            table: The history, of at least `window` rows.
            steps: The number of rows to forecast. By default the forecast ends where `future`
                ends or, without it, after `horizon` rows.
            future: Values of the inputs. Columns are matched by name, and those of an array follow
                the order of `inputs`. Rows are matched by time or by an integer index that
                continues that of `table`; rows numbered from 0 are used in order. Omitted and NaN
                values are forecast.

        Raises:
            ValueError: If `table` is too short or doesn't match the training tables, `steps` is
                out of range, or `future` can't be matched unambiguously.
        """
        parsed = parse_table(table)
        gridded = self.schema.place_on_grid(parsed, [])
        if len(gridded.values) < self.window:
            raise ValueError(f"A history needs {self.window} rows; got {len(gridded.values)}.")
        history = gridded.values[-self.window :].copy()
        if np.isnan(history).all():
            raise ValueError(f"The history's last {self.window} rows are empty.")

        known_inputs = None
        if future is not None:
            known_inputs = FutureInputs.align(future, self.inputs, self.schema, parsed, gridded)
        if steps is None:
            steps = known_inputs.last_lead if known_inputs else self.horizon
        channel_count = len(self.schema.channels)
        max_steps = MAX_SAMPLE_VALUE_COUNT // (MIN_MEMBER_COUNT * channel_count)
        steps = _check_integer("steps", steps, 1, max_steps)
        times = gridded.step.compute_future_times(gridded.times, np.arange(1, steps + 1))
        if known_inputs:
            future_inputs = known_inputs.to_array(self.schema, times)
        else:
            future_inputs = np.full((steps, channel_count), np.nan)
        output_format = _create_output_format(table, parsed, self.schema, times)
        return SeriesPrediction(
            self.draw_samples, self.horizon, history, future_inputs, output_format
        )

    def draw_samples(
        self,
        histories: np.ndarray,
        future_inputs: np.ndarray,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Draw calibrated samples of shape (case, step, channel, member).

        The inflation factors were fitted on complete histories, so they say nothing about the
        uncertainty that a trailing gap adds. Factors below 1 are not applied to such a history.

        Args:
            histories: Shape (case, window, channel), with NaN where a value is missing.
            future_inputs: Shape (case, step, channel), with NaN but for the inputs' known values.
            member_count: The samples per case.
            rng: The source of randomness.

        Raises:
            FloatingPointError: If a sample isn't finite.
        """
        samples = self.model.sample(histories, future_inputs, member_count, rng)
        is_stale = count_missing_rows(histories).any(axis=1)
        for channel in np.flatnonzero(self.inflation_factors != 1):
            factor = self.inflation_factors[channel]
            case_factors = np.where(is_stale, np.maximum(factor, 1), factor)[:, None, None]
            channel_samples = samples[:, :, channel]
            mean = channel_samples.mean(axis=-1, keepdims=True)
            inflated = mean + case_factors * (channel_samples - mean)
            # A bound observed in training holds unless the forecast mean itself exceeds it.
            lower_bound = np.minimum(self.model.statistics.lower_limit[channel], mean)
            upper_bound = np.maximum(self.model.statistics.upper_limit[channel], mean)
            channel_samples[:] = np.clip(inflated, lower_bound, upper_bound)
        if not np.isfinite(samples.sum()):
            raise FloatingPointError("The forecast diverged.")
        return samples

    def save(self, path: str | PathLike[str]) -> None:
        """Write one file that `uqdyn.load` opens. It replaces only another uqdyn model."""
        settings = {
            "schema": self.schema.to_dict(),
            "window": self.window,
            "horizon": self.horizon,
            "inputs": self.inputs,
            "kind": self.kind,
            "held_out_crps": self.held_out_crps,
            "notes": self.notes,
        }
        arrays = flatten_dataclass(self.model, "model") | {"widths": self.inflation_factors}
        write_model(Path(path), {"model": "forecaster", "settings": settings}, arrays)

    @classmethod
    def deserialize(
        cls, description: dict[str, Any], arrays: Arrays, extra_candidates: Sequence[Candidate]
    ) -> "Forecaster":
        """Rebuild a forecaster from the `description` and `arrays` that `save` wrote.

        Raises:
            ValueError: If its kind is neither this package's nor among `extra_candidates`.
        """
        settings = description["settings"]
        model_type = get_model_type(settings["kind"], extra_candidates)
        return cls(
            schema=Schema.from_dict(settings["schema"]),
            window=settings["window"],
            horizon=settings["horizon"],
            inputs=settings["inputs"],
            kind=settings["kind"],
            held_out_crps=settings["held_out_crps"],
            notes=settings["notes"],
            model=unflatten_dataclass(model_type, arrays, "model"),
            inflation_factors=arrays["widths"],
        )


def _check_model_options(
    model: str,
    inputs: list[str],
    physics: Mapping[str, str],
    budget: float,
    extra_candidates: Sequence[Candidate],
) -> None:
    """Raise ValueError unless `model` exists and uses `inputs` and `physics`, and `budget` > 0."""
    choices = ["auto", *list_kinds(extra_candidates)]
    if model not in choices:
        raise ValueError(f"Unknown model {model!r}; use one of {choices}.")
    if not 0 < budget < np.inf:
        raise ValueError(f"`budget` must be a positive number; got {budget}.")
    for name, value, kinds in (
        ("inputs", inputs, KINDS_WITH_INPUTS),
        ("physics", physics, list_kinds_with_physics(extra_candidates)),
    ):
        if value and model not in ("auto", *kinds):
            raise ValueError(
                f"The {model} model can't use `{name}`. Omit `{name}`, or set `model` to one of "
                f"{['auto', *kinds]}."
            )


def _check_inputs(inputs: list[str], schema: Schema, model: str) -> None:
    """Raise ValueError unless `inputs` are columns of `schema` that leave a channel to forecast."""
    unknown = [name for name in inputs if name not in [*schema.channels, *schema.constants]]
    if unknown:
        raise ValueError(f"The inputs {unknown} aren't among the channels {schema.channels}.")
    if set(schema.channels) <= set(inputs):
        raise ValueError(f"Every channel is in `inputs` {inputs}, so there is nothing to forecast.")
    if model == STATE_SPACE and not set(inputs) & set(schema.channels):
        raise ValueError(f"The state space model needs `inputs` that change; got {inputs}.")


def _check_integer(name: str, value: object, minimum: int, maximum: int) -> int:
    """Return `value` as an int, or raise ValueError if it isn't one in [`minimum`, `maximum`]."""
    if not isinstance(value, numbers.Integral) or not minimum <= int(value) <= maximum:
        raise ValueError(f"`{name}` must be an integer from {minimum} to {maximum:,}; got {value}.")
    return int(value)


def _resolve_window_and_horizon(
    window: int | None, horizon: int | None, row_count: int
) -> tuple[int, int]:
    """Validate `window` and `horizon`, and replace None by a heuristic default.

    The default horizon is a fraction of `row_count`. The default window is twice the horizon,
    limited to between two other fractions of it.
    """
    if horizon is None:
        horizon = int(np.clip(row_count // HORIZON_DIVISOR, 1, MAX_DEFAULT_HORIZON))
    horizon = _check_integer("horizon", horizon, 1, MAX_HORIZON)
    if window is None:
        window = min(2 * horizon, row_count // LONGEST_WINDOW_DIVISOR)
        window = max(window, row_count // SHORTEST_WINDOW_DIVISOR)
        window = int(np.clip(window, MIN_WINDOW, MAX_DEFAULT_WINDOW))
    return _check_integer("window", window, MIN_WINDOW, MAX_WINDOW), horizon


def _split_dataset(
    dataset: TimeSeriesDataset, validation_values: np.ndarray | None, notes: list[str]
) -> tuple[TimeSeriesDataset, TimeSeriesDataset, TimeSeriesDataset]:
    """Return the whole, training and validation datasets, interpolating gaps if necessary.

    Without `validation_values`, the end of each table is held out. Raises ValueError if either
    part is shorter than a window and a horizon.
    """

    def split_training_rows(whole: TimeSeriesDataset) -> Sequence[TimeSeriesDataset]:
        return whole.split_by_time(VALIDATION_FRACTION) if validation_values is None else [whole]

    parts = split_training_rows(dataset)
    if not all(part.has_complete_window for part in parts):
        notes.append("Too few windows are complete, so every gap is interpolated linearly.")
        dataset = replace(dataset, tables=[interpolate_gaps(table) for table in dataset.tables])
        parts = split_training_rows(dataset)
    window, horizon = dataset.window, dataset.horizon
    if not all(part.has_complete_window for part in parts):
        raise ValueError(
            f"A window of {window} and a horizon of {horizon} need {window + len(parts) * horizon} "
            f"rows, but the longest table has {max(map(len, dataset.tables))}. "
            "Reduce `window` or `horizon`."
        )
    if validation_values is None:
        return dataset, parts[0], parts[1]
    held_out = replace(dataset, tables=[validation_values])
    if not held_out.has_complete_window:
        raise ValueError(
            f"`validation` needs {window + horizon} consecutive rows without a long gap, for a "
            f"window of {window} and a horizon of {horizon}; it has {len(validation_values)} rows."
        )
    return dataset, dataset, held_out


def _create_output_format(
    table: Table, parsed: ParsedTable, schema: Schema, times: pd.Index
) -> OutputFormat:
    """Describe a forecast at `times` in the type and column order of the history `table`.

    A constant column keeps its latest value in `table`.
    """
    frame = parsed.frame
    constants = {}
    for name in frame.columns.intersection(list(schema.constants)):
        observed = frame[name].dropna()
        has_value = observed.index.notna().any()
        constants[name] = (
            observed.iloc[observed.index.argmax()] if has_value else schema.constants[name]
        )
    is_output = frame.columns.isin([*schema.channels, *constants])
    column_labels = parsed.column_labels[is_output]
    container: Container
    if isinstance(table, pd.Series):
        container, column_labels = "series", pd.Index([table.name], dtype=object)
    elif isinstance(table, pd.DataFrame | Mapping):
        container = "frame"
    else:
        container = "matrix" if np.ndim(table) > 1 else "vector"
    columns = list(frame.columns[is_output])
    return OutputFormat(times, schema.channels, constants, columns, column_labels, container)
