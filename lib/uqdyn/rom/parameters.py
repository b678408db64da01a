"""The parameters ξ of a run: their conversion from a user's arguments, and their scaling."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np
import pandas as pd

ParameterValues: TypeAlias = (
    Mapping[str, float] | Sequence[float] | pd.Series | pd.DataFrame | float | None
)
Point = dict[str, float]

CONSTANT_TOLERANCE = 1e-6  # relative, for a parameter that is constant in training


def split_parameters(parameters: Any) -> list[ParameterValues]:
    """Return one entry of `parameters` per run: a DataFrame's rows, or a sequence's items.

    A Series holds one parameter's value for each run, and its name is that parameter's.
    """
    if isinstance(parameters, pd.Series) and isinstance(parameters.name, str):
        parameters = parameters.to_frame()
    if isinstance(parameters, pd.DataFrame):
        return parameters.to_dict("records")
    if isinstance(parameters, list | tuple):
        return list(parameters)
    return list(np.atleast_1d(parameters))


def resolve_point(
    coordinates: Point, parameters: ParameterValues, names: Sequence[str] | None = None
) -> Point:
    """Return a run's scalar `coordinates`, overridden by the parameters in `parameters`.

    Unlabelled values are assigned to `names`, by default `parameter_0`, `parameter_1` and so on.

    Raises:
        ValueError: The number of unlabelled values isn't that of `names`, or a value isn't finite.
    """
    point = dict(coordinates)
    labelled = _get_labelled_values(parameters, names or ())
    if labelled is not None:
        point |= labelled
    elif parameters is not None:
        values = np.asarray(parameters, float).ravel().tolist()
        if names is None:
            names = [f"parameter_{index}" for index in range(len(values))]
        if len(values) != len(names):
            raise ValueError(f"Expected values for the parameters {list(names)}, but got {values}.")
        point |= dict(zip(names, values, strict=True))
    if not np.isfinite(list(point.values())).all():
        raise ValueError(f"Parameters must be finite, but got {point}.")
    return point


def _get_labelled_values(parameters: ParameterValues, known_names: Collection[str]) -> Point | None:
    """Return `parameters` by name, or None if it has no labels. Row numbers aren't labels."""
    if isinstance(parameters, pd.DataFrame):
        if len(parameters) != 1:
            raise ValueError(
                f"The parameters of one run must be one row; got {len(parameters)} rows."
            )
        parameters = parameters.iloc[0]
    if isinstance(parameters, pd.Series):
        if not all(
            isinstance(label, str) or str(label) in known_names for label in parameters.index
        ):
            return None
        if parameters.index.has_duplicates:
            raise ValueError(f"Parameter names must be unique; got {list(parameters.index)}.")
    elif not isinstance(parameters, Mapping):
        return None
    return {str(name): float(value) for name, value in parameters.items()}


@dataclass(frozen=True)
class ParameterScaling:
    """Maps each parameter's (low, high) range to [−½, ½], logarithmically if low > 0."""

    ranges: dict[str, Sequence[float]]

    @classmethod
    def from_points(cls, points: Sequence[Point]) -> "ParameterScaling":
        """Return the scaling that spans `points`. Raise ValueError if their names differ."""
        if any(point.keys() != points[0].keys() for point in points):
            raise ValueError(f"Every run needs the same parameters, but got {list(points)}.")
        columns = {name: [point[name] for point in points] for name in points[0]}
        return cls({name: (min(values), max(values)) for name, values in columns.items()})

    @property
    def varying_names(self) -> list[str]:
        """The parameters that have more than one training value."""
        return [name for name, (low, high) in self.ranges.items() if low < high]

    def complete_point(self, coordinates: Point, parameters: ParameterValues) -> Point:
        """Return every parameter's value, from a run's scalar `coordinates` and from `parameters`.

        Parameters that never varied may be omitted.

        Raises:
            ValueError: `parameters` names an unknown parameter, or a varied one has no value.
        """
        labelled = _get_labelled_values(parameters, self.ranges)
        unknown = set(labelled or ()) - self.ranges.keys()
        if unknown:
            raise ValueError(f"Unknown parameters {sorted(unknown)}; use {list(self.ranges)}.")
        is_complete = labelled is not None or np.size(np.array(parameters)) == len(self.ranges)
        names = list(self.ranges) if is_complete else self.varying_names
        point = resolve_point(coordinates, parameters, names)
        missing = [name for name in self.varying_names if name not in point]
        if missing:
            raise ValueError(f"No value for {missing}: pass `parameters`.")
        return {name: point.get(name, low) for name, (low, _) in self.ranges.items()}

    def extend_ranges(self, points: Sequence[Point]) -> "ParameterScaling":
        """Return a scaling with ranges for the constant parameters that vary in `points`.

        Each new range is centred on the constant, so existing points keep their scaled values.
        """
        ranges = dict(self.ranges)
        for name in ranges.keys() - set(self.varying_names):
            centre = ranges[name][0]
            values = np.array([point[name] for point in points])
            if centre > 0 and values.min() > 0:
                ratio = float(np.exp(np.abs(np.log(values / centre)).max()))
                ranges[name] = (centre / ratio, centre * ratio)
            else:
                half_width = float(np.abs(values - centre).max())
                ranges[name] = (centre - half_width, centre + half_width)
        return ParameterScaling(ranges)

    def __call__(self, point: Point) -> list[float]:
        """Return the scaled values of `point`, in the order of `ranges`.

        Raises:
            ValueError: A constant parameter differs, or a logarithmic one isn't positive.
        """
        return [_scale_value(name, point[name], *limits) for name, limits in self.ranges.items()]


def _scale_value(name: str, value: float, low: float, high: float) -> float:
    if low == high:
        if not np.isclose(value, low, rtol=CONSTANT_TOLERANCE, atol=0):
            raise ValueError(f"{name} is constant at {low:g} in training; got {value:g}.")
        return 0.0
    if low <= 0:
        return (value - low) / (high - low) - 0.5
    if value <= 0:
        raise ValueError(
            f"{name} must be positive, because the model scales it logarithmically; got {value:g}."
        )
    return float(np.log(value / low) / np.log(high / low) - 0.5)
