"""Identifying a file's time dimension, and naming the axes of arrays that have no names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import xarray as xr

from uqdyn.io.snapshots.cf import has_date_units, is_marked_as_time
from uqdyn.io.snapshots.contents import FileContents, get_base_name, is_unnamed

TIME_NAMES = ("time", "t", "times", "tt", "tspan", "sim_time")
# Case matters for scalars, because `T` is usually a temperature or a period.
SCALAR_TIME_NAMES = ("time", "Time", "TIME", "t", "sim_time")


@dataclass(frozen=True)
class ReadOptions:
    """The keywords of `read_snapshots`. Empty `field_names` selects every field."""

    field_names: Sequence[str] = ()
    time: str | None = None
    time_axis: int | None = None


@dataclass(frozen=True)
class TimeAxis:
    """The dimension of time, and the variable that holds the times. Either may be absent."""

    dim: str | None
    variable_name: str | None


def find_scalar_time(contents: FileContents, time: str | None) -> xr.Variable | None:
    """Return the time of a single-step file, from a scalar variable or a global attribute."""
    scalars = {
        name: xr.Variable((), value)
        for name, value in contents.attrs.items()
        if isinstance(value, np.number)
    }
    scalars |= {
        name: variable
        for name, variable in contents.variables.items()
        if variable.size == 1 and variable.dtype.kind in "fiuMm"
    }
    if time:
        return scalars.get(contents.find_name(time) or time)
    names = (
        [name for name in scalars if is_marked_as_time(scalars[name])]
        or [name for name in scalars if get_base_name(name) in SCALAR_TIME_NAMES]
        or [name for name in scalars if has_date_units(scalars[name])]
    )
    return scalars[names[0]] if names else None


def has_time_name(name: object) -> bool:
    """Return whether `name`, without its group and in lower case, is in `TIME_NAMES`."""
    return get_base_name(name).lower() in TIME_NAMES


def find_named_time_axis(contents: FileContents, options: ReadOptions) -> TimeAxis | None:
    """Return the time axis of a file with dimension names, or None if it has none.

    Without `options.time` or `options.time_axis`, the first of these decides: a dimension's name,
    CF attributes, a vector's name. Raises ValueError if several dimensions qualify.
    """
    arrays = [contents.variables[name] for name in options.field_names]
    arrays = arrays or list(contents.variables.values())
    dims = list(dict.fromkeys(str(dim) for array in arrays for dim in array.dims))
    vectors = {
        name: variable
        for name, variable in _get_numeric_arrays(contents).items()
        if variable.ndim == 1 and variable.dims[0] in dims and name not in options.field_names
    }
    marked_names = [name for name in vectors if is_marked_as_time(vectors[name])]
    dated_names = [name for name in vectors if has_date_units(vectors[name])]
    conventional_names = [
        name
        for name, vector in vectors.items()
        if has_time_name(name) and (get_base_name(name) != "T" or name in dims)
    ]
    requested_name = options.time and contents.find_name(options.time)
    if options.time_axis is not None:
        widest_dims = max(arrays, key=lambda array: array.ndim).dims
        is_in_range = -len(widest_dims) <= options.time_axis < len(widest_dims)
        time_dims = [str(widest_dims[options.time_axis])] if is_in_range else []
    elif requested_name in vectors:
        return TimeAxis(str(vectors[requested_name].dims[0]), requested_name)
    elif options.time:
        time_dims = [dim for dim in dims if dim == options.time]
    else:
        names = marked_names or dated_names or conventional_names
        time_dims = (
            [dim for dim in dims if dim == "time"]
            or [dim for dim in dims if has_time_name(dim)]
            or list(dict.fromkeys(str(vectors[name].dims[0]) for name in names))
        )
    if not time_dims:
        return None
    if len(time_dims) > 1:
        raise ValueError(f"which of {time_dims} is time? Name it with `time`.")
    (dim,) = time_dims
    # A NetCDF dimension has one coordinate variable. An HDF5 axis may have several scales.
    preferred_names = [dim] if contents.is_netcdf else []
    preferred_names += [*marked_names, *dated_names, *conventional_names, dim]
    preferred_names += sorted(contents.scale_names)
    names = [name for name in preferred_names if name in vectors and vectors[name].dims == (dim,)]
    return TimeAxis(dim, names[0] if names else None)


def _is_vector(array: xr.Variable) -> bool:
    return 1 < array.size == max(array.shape)


def infer_dimensions(
    contents: FileContents, options: ReadOptions
) -> tuple[dict[str, xr.Variable], TimeAxis] | None:
    """Return the fields, coordinates and scalars of a file of bare arrays, and their time axis.

    Time is the axis `options.time_axis`, or else the one as long as the vector of times. Returns
    None if the file has neither. Raises ValueError if the axis or the vector is ambiguous.
    """
    arrays = _get_numeric_arrays(contents)
    vectors = {
        name: array
        for name, array in arrays.items()
        if _is_vector(array) and name not in options.field_names
    }
    if options.time:
        time_names = [name for name in vectors if name == contents.find_name(options.time)]
    else:
        time_names = [name for name in vectors if is_marked_as_time(vectors[name])]
        time_names = time_names or [name for name in vectors if has_time_name(name)]
        if find_scalar_time(contents, None) is not None:
            time_names = [name for name in time_names if get_base_name(name) != "T"]
    if not time_names and options.time_axis is None:
        return None
    if not time_names and not options.time and options.time_axis is not None:
        axis = options.time_axis
        dims = [
            array.dims[axis]
            for array in arrays.values()
            if array.ndim > 1 and -array.ndim <= axis < array.ndim
        ]
        scale_names = [name for name in vectors if name in contents.scale_names]
        time_names = [name for name in scale_names if vectors[name].dims[0] in dims]
    if len(time_names) > 1 or (options.time and not time_names):
        raise ValueError(f"name the vector of times with `time`, from {list(vectors)}.")
    times = vectors.pop(time_names[0]) if time_names else None
    fields = {
        name: arrays[name]
        for name in options.field_names or arrays
        if name in arrays and arrays[name].size > 1 and name not in [*vectors, *time_names]
    }
    if times is not None and not options.field_names:
        fields = {name: field for name, field in fields.items() if times.size in field.shape}
    if not fields:
        raise ValueError(
            f"none of {list(arrays)} has axes of both space and time."
            + contents.describe_unsupported()
        )

    is_reversed = contents.has_reversed_axes
    for name, field in fields.items():
        time_index = _find_time_index(name, field, times, options.time_axis, is_reversed)
        fields[name] = name_axes(field, vectors, time_index, is_reversed=is_reversed)
    lengths = {name: field.sizes["time"] for name, field in fields.items()}
    if times is not None:
        lengths[time_names[0]] = times.size
    if len(set(lengths.values())) > 1:
        raise ValueError(
            f"these differ in their number of times: {lengths}. Choose with `variables`."
        )
    variables = fields | select_coordinates(vectors, fields) | _get_scalars(arrays)
    if times is None:
        return variables, TimeAxis("time", None)
    variables[time_names[0]] = xr.Variable("time", times.values.ravel(), times.attrs)
    return variables, TimeAxis("time", time_names[0])


def _get_numeric_arrays(contents: FileContents) -> dict[str, xr.Variable]:
    return {
        name: array
        for name, array in contents.variables.items()
        if array.dtype.kind in "fiucMm" and (array.size or contents.is_netcdf)
    }


def _get_scalars(arrays: Mapping[str, xr.Variable]) -> dict[str, xr.Variable]:
    return {name: array.squeeze() for name, array in arrays.items() if array.size == 1}


def get_bare_step_arrays(contents: FileContents) -> dict[str, xr.Variable]:
    """Return the numeric arrays of a single-step file, without their axes of length 1."""
    return {name: array.squeeze() for name, array in _get_numeric_arrays(contents).items()}


def _find_time_index(
    name: str, field: xr.Variable, times: xr.Variable | None, axis: int | None, is_reversed: bool
) -> int:
    """Return the index of time among the stored axes. `axis` counts in the writer's order."""
    indices = []
    if axis is not None:
        if -field.ndim <= axis < field.ndim:
            indices = [(-1 - axis if is_reversed else axis) % field.ndim]
    elif times is not None:
        indices = [index for index, dim in enumerate(field.dims) if dim in times.dims]
        indices = indices or [index for index, size in enumerate(field.shape) if size == times.size]
    if len(indices) != 1:
        shape = field.shape[::-1] if is_reversed else field.shape
        raise ValueError(f"which axis of {name!r}, of shape {shape}, is time? Give `time_axis`.")
    return indices[0]


def name_axes(
    field: xr.Variable,
    vectors: Mapping[str, xr.Variable],
    time_index: int | None,
    *,
    is_reversed: bool,
) -> xr.Variable:
    """Return `field` with the axis `time_index` named "time", and names for its unnamed axes.

    Heuristic: an axis takes the name of the only one of `vectors` with its length, unless another
    axis has that length too. Other axes are named `axis<position>_<length>`.
    """
    dims = list(field.dims)
    for index, size in enumerate(field.shape):
        matches = [name for name, vector in vectors.items() if vector.size == size]
        if index == time_index:
            dims[index] = "time"
        elif not is_unnamed(dims[index]):
            continue
        elif len(matches) == 1 and field.shape.count(size) == 1:
            dims[index] = matches[0]
        else:
            dims[index] = f"axis{field.ndim - 1 - index if is_reversed else index}_{size}"
    renamed = field.copy(deep=False)
    renamed.dims = tuple(dims)
    return renamed


def select_coordinates(
    vectors: Mapping[str, xr.Variable], fields: Mapping[str, xr.Variable]
) -> dict[str, xr.Variable]:
    """Return those of `vectors` that label a dimension of `fields`."""
    dims = {dim for field in fields.values() for dim in field.dims}
    coordinates = {}
    for name, vector in vectors.items():
        dim = name if is_unnamed(vector.dims[0]) else vector.dims[0]
        if dim in dims:
            coordinates[name] = xr.Variable([dim], vector.values.ravel(), vector.attrs)
    return coordinates
