"""Sorting one file's variables into fields, times, coordinates and parameters."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from uqdyn.io.snapshots.cf import (
    decode_times,
    get_references,
    has_date_units,
    is_marked_as_time,
    restore_integers,
)
from uqdyn.io.snapshots.contents import FileContents, get_base_name
from uqdyn.io.snapshots.dimensions import (
    SCALAR_TIME_NAMES,
    ReadOptions,
    TimeAxis,
    find_named_time_axis,
    find_scalar_time,
    get_bare_step_arrays,
    has_time_name,
    infer_dimensions,
)
from uqdyn.io.snapshots.formats import open_file


@dataclass(frozen=True)
class SnapshotFile:
    """One file's part of a run.

    If `has_time_dimension`, `fields` have a dimension "time". Otherwise the file is one step, and
    `fields` also holds arrays that may prove constant over the run's files.
    """

    fields: dict[str, xr.Variable]
    coordinates: dict[str, xr.Variable]  # in space, and the scalar parameters
    static_variables: dict[str, xr.Variable]  # such as cell areas, bounds and grid mappings
    times: xr.Variable | None
    attrs: dict[Any, Any]
    has_time_dimension: bool
    has_reversed_axes: bool

    @property
    def step_count(self) -> int:
        return next(iter(self.fields.values())).sizes["time"] if self.has_time_dimension else 1

    def to_dataset(self) -> xr.Dataset:
        """Return the variables as a dataset, without loading the fields."""
        times = {} if self.times is None else {"time": self.times}
        static_variables, coordinates = (
            {name: restore_integers(variable) for name, variable in variables.items()}
            for variables in (self.static_variables, self.coordinates)
        )
        return xr.Dataset(self.fields | static_variables, coordinates | times, self.attrs)


@contextmanager
def prefix_errors(path: Path) -> Iterator[None]:
    """Put `path` before the message of any ValueError that doesn't start with it."""
    try:
        yield
    except ValueError as error:
        if str(error).startswith(str(path)):
            raise
        raise ValueError(f"{path}: {error}") from error


def read_file(path: Path, options: ReadOptions, *, allow_single_step: bool) -> SnapshotFile:
    """Read `path`, omitting trailing steps that were allocated and never written.

    Raises ValueError, naming `path`, if the file is damaged or ambiguous, or if it has no time
    dimension and `allow_single_step` is false.
    """
    with prefix_errors(path):
        contents = open_file(path, options.field_names)
        variables, time_axis = _locate_time(contents, options)
        if time_axis:
            return _read_steps(contents, variables, time_axis, options)
        time = find_scalar_time(contents, options.time)
        has_unmatched_option = options.time_axis is not None or (options.time and time is None)
        fields, coordinates, static_variables = _classify_variables(
            contents, variables, None, options
        )
        if has_unmatched_option or not allow_single_step or not fields:
            raise ValueError(_describe_missing_time(contents, options, time is not None))
        if time is not None and time.isnull().any():
            raise ValueError("its time is missing, so the step was never written. Omit the file.")
        time_attrs = {} if time is None else time.attrs
        static_variables.pop(time_attrs.get("bounds", ""), None)
        return SnapshotFile(
            fields,
            coordinates,
            static_variables,
            None if time is None else decode_times(time),
            _get_global_attributes(contents),
            has_time_dimension=False,
            has_reversed_axes=contents.has_reversed_axes,
        )


def _locate_time(
    contents: FileContents, options: ReadOptions
) -> tuple[dict[str, xr.Variable], TimeAxis | None]:
    """Return the variables with dimension names, and their time axis unless they are one step."""
    if not contents.has_dimension_names:
        return infer_dimensions(contents, options) or (get_bare_step_arrays(contents), None)
    time_axis = find_named_time_axis(contents, options)
    if time_axis and time_axis.variable_name:
        # Some writers give a step's time a dimension of length 1 that no field has.
        dim, variables = time_axis.dim, contents.variables
        metadata_names = get_references(variables[time_axis.variable_name], "bounds")
        names = [name for name in variables if dim in variables[name].dims]
        if all(variables[name].size == 1 or name in metadata_names for name in names):
            return variables | {name: variables[name].isel({dim: 0}) for name in names}, None
    return contents.variables, time_axis


def _describe_missing_time(contents: FileContents, options: ReadOptions, has_time: bool) -> str:
    arrays = {name: contents.variables[name] for name in options.field_names} or contents.variables
    if all(array.size <= 1 for array in arrays.values()):
        return "it has no numeric array." + contents.describe_unsupported()
    name = max(arrays, key=lambda name: arrays[name].size)
    if contents.has_dimension_names:
        dims = list(dict.fromkeys(dim for array in arrays.values() for dim in array.dims))
        message = f"which of {dims} is time? Name it with `time`."
    elif options.time:
        message = f"name the vector of times with `time`, from {list(contents.variables)}."
    else:
        shape = arrays[name].shape[:: -1 if contents.has_reversed_axes else 1]
        message = f"which axis of {name!r}, of shape {shape}, is time? Give `time_axis`."
    if has_time:
        message += " If the file is a single step, give all of the run's files together."
    return message + contents.describe_unsupported()


def _classify_variables(
    contents: FileContents,
    variables: Mapping[str, xr.Variable],
    time_axis: TimeAxis | None,
    options: ReadOptions,
) -> tuple[dict[str, xr.Variable], dict[str, xr.Variable], dict[str, xr.Variable]]:
    """Return the fields, coordinates and static variables among `variables`, without the times."""

    def find_referenced_names(*attributes: str) -> set[str | None]:
        return {
            contents.find_name(reference)
            for variable in contents.variables.values()
            for attribute in attributes
            for reference in get_references(variable, attribute)
        }

    coordinate_names = find_referenced_names("coordinates") | contents.scale_names
    coordinate_names |= set(str(contents.attrs.get("coordinates", "")).split())
    metadata_names = find_referenced_names("bounds", "climatology", "grid_mapping")
    time_names = {options.time and contents.find_name(options.time), "time"}
    if time_axis:
        time_names.add(time_axis.variable_name)
    fields: dict[str, xr.Variable] = {}
    coordinates: dict[str, xr.Variable] = {}
    static_variables: dict[str, xr.Variable] = {}
    for name, stored in variables.items():
        variable = stored.copy(deep=False)
        variable.attrs.pop("coordinates", None)
        is_numeric = variable.dtype.kind in "fiuc"
        is_coordinate = name in coordinate_names or name in variable.dims
        is_scalar_time = variable.ndim == 0 and get_base_name(name) in SCALAR_TIME_NAMES
        is_time = is_scalar_time or is_marked_as_time(variable) or has_date_units(variable)
        if name in options.field_names and variable.ndim and name not in time_names:
            fields[name] = variable
        elif name in time_names or is_time:
            continue
        elif time_axis and time_axis.dim in variable.dims:
            is_field = is_numeric and not is_coordinate and name not in metadata_names
            if is_field and not options.field_names:
                fields[name] = variable
        elif time_axis and any(map(has_time_name, variable.dims)):
            continue  # it is on another time axis, such as that of another group
        elif variable.ndim == 0 and is_numeric:
            is_metadata = name in metadata_names or "grid_mapping_name" in variable.attrs
            is_parameter = not is_metadata and np.isfinite(variable.values)
            (coordinates if is_parameter else static_variables)[name] = variable.load()
        elif is_coordinate:
            coordinates[name] = variable
        elif time_axis or not is_numeric or name in metadata_names:
            static_variables[name] = variable
        else:
            fields[name] = variable
    return fields, coordinates, static_variables


def _read_steps(
    contents: FileContents,
    variables: Mapping[str, xr.Variable],
    time_axis: TimeAxis,
    options: ReadOptions,
) -> SnapshotFile:
    fields, coordinates, static_variables = _classify_variables(
        contents, variables, time_axis, options
    )
    for name, field in list(fields.items()):
        if time_axis.dim in field.dims:
            field.dims = tuple("time" if dim == time_axis.dim else dim for dim in field.dims)
        else:
            static_variables[name] = fields.pop(name)
    step_counts = {name: _count_written_steps(field) for name, field in fields.items()}
    if not options.field_names:
        step_counts = {name: count for name, count in step_counts.items() if count}
    if not any(step_counts.values()):
        raise ValueError(
            f"none of {list(options.field_names or variables)} has values along "
            f"{time_axis.dim!r}." + contents.describe_unsupported()
        )
    # A writer that is interrupted during a step leaves the variables one step apart.
    step_count = min(step_counts.values())
    if max(step_counts.values()) > step_count + 1:
        raise ValueError(
            f"these differ in their number of written steps: {step_counts}. "
            "Choose with `variables`."
        )
    times = None
    if time_axis.variable_name:
        stored_times = variables[time_axis.variable_name][:step_count]
        is_written = stored_times.notnull().values
        if not is_written[: step_count - 1].all() or len(is_written) < max(step_count - 1, 1):
            raise ValueError(
                f"{time_axis.variable_name!r} has {is_written.sum()} times for {step_count} steps."
            )
        step_count = int(is_written.sum())
        times = decode_times(stored_times[:step_count])
    return SnapshotFile(
        {name: fields[name].isel(time=slice(step_count)) for name in step_counts},
        coordinates,
        static_variables,
        times,
        _get_global_attributes(contents),
        has_time_dimension=True,
        has_reversed_axes=contents.has_reversed_axes,
    )


def _get_global_attributes(contents: FileContents) -> dict[Any, Any]:
    """Return the file's attributes, except those that were converted to coordinates."""
    converted_names = ("coordinates", *SCALAR_TIME_NAMES)
    return {name: value for name, value in contents.attrs.items() if name not in converted_names}


def _count_written_steps(field: xr.Variable) -> int:
    """Return the number of steps up to the last one in which `field` isn't entirely NaN."""
    step_count = field.sizes["time"]
    while step_count and np.isnan(field.isel(time=step_count - 1).values).all():
        step_count -= 1
    return step_count
