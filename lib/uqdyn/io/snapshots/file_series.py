"""One run from several files, each of which holds one step or consecutive steps."""

import glob
import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import xarray as xr

from uqdyn.core.progress import track_progress
from uqdyn.io.snapshots.dimensions import ReadOptions, name_axes, select_coordinates
from uqdyn.io.snapshots.formats import SNAPSHOT_SUFFIXES, open_file
from uqdyn.io.snapshots.lazy import BlockKey, make_lazy_variable
from uqdyn.io.snapshots.single_file import SnapshotFile, prefix_errors, read_file

NUMBER = re.compile(r"(\d+(?:\.\d+)?(?:[eE][-+]\d+)?)")
MIN_DATE_LIKE_NUMBER = 100_000  # 202401 in a file name is a month, not a step number


def is_file_series(path: Path) -> bool:
    """Return whether `path` is a directory or a glob pattern. An existing file is neither."""
    return path.is_dir() or (not path.exists() and glob.escape(str(path)) != str(path))


def list_files(path: Path) -> list[Path]:
    """Return the snapshot files of a directory, the matches of a glob pattern, or the file itself.

    Raises FileNotFoundError if there are none.
    """
    if not is_file_series(path):
        return [path]
    if path.is_dir():
        paths = [file for file in path.glob("[!.]*") if file.suffix.lower() in SNAPSHOT_SUFFIXES]
    else:
        paths = [Path(name) for name in glob.glob(str(path), recursive=True)]
    if not paths:
        raise FileNotFoundError(f"{path} has no NetCDF, HDF5, .npy, .npz or .mat files.")
    return paths


def make_natural_sort_key(path: Path) -> list[str | float]:
    """Return a key that orders the numbers in `path` by value: step_2 before step_10."""
    parts = NUMBER.split(str(path))
    return [float(part) if index % 2 else part for index, part in enumerate(parts)]


@dataclass(frozen=True)
class _SeriesReader:
    """Reads blocks of one field. Step i is step `step_indices[i]` of `step_paths[i]`."""

    name: str
    field_names: Sequence[str]
    step_paths: np.ndarray
    step_indices: np.ndarray
    stored_time_axis: int | None
    space_shape: tuple[int, ...]
    dtype: np.dtype

    def __call__(self, key: BlockKey) -> np.ndarray:
        steps = np.arange(len(self.step_paths))[key[0]]
        space_dims = [str(axis) for axis in range(len(self.space_shape))]
        template = xr.Variable(space_dims, np.broadcast_to(False, self.space_shape))
        block = np.empty((steps.size, *template[key[1:]].shape), self.dtype)
        open_path = None
        for row, step in enumerate(np.atleast_1d(steps)):
            with prefix_errors(self.step_paths[step]):
                if self.step_paths[step] != open_path:
                    open_path = self.step_paths[step]
                    field = open_file(open_path, self.field_names).variables[self.name]
                snapshot = field
                if self.stored_time_axis is not None:
                    snapshot = field.isel(
                        {field.dims[self.stored_time_axis]: self.step_indices[step]}
                    )
                values = snapshot.values.reshape(self.space_shape)
            block[row] = xr.Variable(space_dims, values)[key[1:]].values
        return block if steps.ndim else block[0, ...]


def read_file_series(paths: Sequence[Path], options: ReadOptions) -> xr.Dataset:
    """Return the run in `paths`, with lazy fields. At most two files are in memory at a time.

    Steps are ordered by the files' times, or without times by the natural order of `paths`.
    Scalars that are equal in all files are the run's parameters. In files with no time dimension,
    an array is a field unless it is equal in all files. Raises ValueError, naming the files, if
    they differ in their variables or grids, or repeat a time.
    """
    paths = sorted(paths, key=make_natural_sort_key)
    first = read_file(paths[0], options, allow_single_step=True)
    constants = {name: value.compute() for name, value in first.coordinates.items()}
    if not first.has_time_dimension:
        constants |= {
            name: field.compute()
            for name, field in first.fields.items()
            if name not in options.field_names
        }
    dtypes = {name: field.dtype for name, field in first.fields.items()}
    step_counts, file_times = [], []
    for path in track_progress(paths, "opening files"):
        file = read_file(path, options, allow_single_step=True)
        _check_compatibility(file, path, first, paths[0])
        step_counts.append(file.step_count)
        if file.times is not None:
            file_times.append(file.times.values)
        dtypes = {name: np.result_type(dtypes[name], file.fields[name].dtype) for name in dtypes}
        variables = file.fields | file.coordinates
        for name, constant in list(constants.items()):
            if name in variables and constant.equals(variables[name]):
                continue
            if name in first.coordinates and constant.ndim:
                raise ValueError(f"{path}: the coordinate {name!r} differs from {paths[0]}.")
            del constants[name]

    step_paths = np.repeat(np.array(paths, object), step_counts)
    step_indices = np.concatenate([np.arange(count) for count in step_counts])
    if first.times is None:
        times = _infer_times_from_names(paths) if len(step_paths) == len(paths) else None
    else:
        values = np.concatenate(file_times)
        order = _sort_times(values, step_paths)
        step_paths, step_indices = step_paths[order], step_indices[order]
        times = xr.Variable("time", values[order], first.times.attrs, first.times.encoding)

    run = _separate_constants(first, constants, options)
    if not run.fields:
        raise ValueError(f"{paths[0]}: none of {list(first.fields)} differs between the files.")
    fields = {}
    for name, field in run.fields.items():
        space = {dim: size for dim, size in field.sizes.items() if dim != "time"}
        time_axis = field.dims.index("time") if first.has_time_dimension else None
        shape, dtype = tuple(space.values()), dtypes[name]
        reader = _SeriesReader(
            name, options.field_names, step_paths, step_indices, time_axis, shape, dtype
        )
        fields[name] = make_lazy_variable(
            ("time", *space), (len(step_paths), *shape), dtype, reader, field.attrs
        )
    return replace(run, fields=fields, times=times).to_dataset()


def _describe_structure(file: SnapshotFile) -> str:
    shapes = {
        name: tuple(size for dim, size in field.sizes.items() if dim != "time")
        for name, field in sorted(file.fields.items())
    }
    if file.times is None:
        times = "no times"
    elif file.times.dtype.kind in "fiu":
        times = "numeric times"
    else:
        times = f"times of type {type(file.times.values[0]).__name__}"
    return f"the fields {shapes} and {times}{' along a dimension' * file.has_time_dimension}"


def _check_compatibility(
    file: SnapshotFile, path: Path, first: SnapshotFile, first_path: Path
) -> None:
    """Raise ValueError unless `file` has the fields, dimensions and kind of times of `first`."""
    actual, expected = _describe_structure(file), _describe_structure(first)
    if actual != expected:
        raise ValueError(
            f"{path} has {actual}, but {first_path} has {expected}. Give only one run's files, "
            "or choose fields with `variables`."
        )
    for name, field in file.fields.items():
        if field.dims != first.fields[name].dims:
            raise ValueError(
                f"{path}: {name!r} has the dimensions {field.dims}, but "
                f"{first.fields[name].dims} in {first_path}."
            )


def _sort_times(times: np.ndarray, step_paths: np.ndarray) -> np.ndarray:
    """Return the indices that sort `times`. Raises ValueError if a time occurs twice."""
    order = np.argsort(times, kind="stable")
    repeats = np.flatnonzero(times[order][1:] == times[order][:-1])
    if len(repeats):
        earlier, later = order[repeats[0]], order[repeats[0] + 1]
        raise ValueError(
            f"{step_paths[earlier]} and {step_paths[later]} both hold the time {times[later]}. "
            "Give one run's files once each, or name another variable with `time`."
        )
    return order


def _infer_times_from_names(paths: Sequence[Path]) -> xr.Variable | None:
    """Return the step numbers in the sorted `paths` if they are unevenly spaced, else None.

    Heuristic: uneven numbers mean that files are missing, and the remaining steps must not be
    taken as consecutive. It applies if exactly one number varies, and isn't a date.
    """
    keys = [make_natural_sort_key(path) for path in paths]
    if len({len(key) for key in keys}) > 1:
        return None
    varying = [column for column in zip(*keys, strict=True) if len(set(column)) > 1]
    if len(varying) != 1 or isinstance(varying[0][0], str):
        return None
    numbers = np.array(varying[0])
    increments = np.diff(numbers)
    if numbers.max() >= MIN_DATE_LIKE_NUMBER or np.allclose(increments, increments[0]):
        return None
    return xr.Variable("time", numbers, {"long_name": "number in the file name"})


def _separate_constants(
    first: SnapshotFile, constants: dict[str, xr.Variable], options: ReadOptions
) -> SnapshotFile:
    """Return `first` with its constant arrays moved out of `fields`, and names for all axes."""
    arrays = {name: array for name, array in constants.items() if name in first.fields}
    vectors = {name: array for name, array in arrays.items() if array.ndim == 1}
    named = {
        name: name_axes(field, vectors, None, is_reversed=first.has_reversed_axes)
        for name, field in first.fields.items()
    }
    fields = {name: named[name] for name in options.field_names or named if name in named}
    fields = {name: field for name, field in fields.items() if name not in arrays}
    coordinates = {name: constants[name] for name in first.coordinates if name in constants}
    coordinates |= select_coordinates(vectors, fields)
    static_variables = {name: named[name] for name in arrays if name not in coordinates}
    return replace(
        first,
        fields=fields,
        coordinates=coordinates,
        static_variables=first.static_variables | static_variables,
    )
