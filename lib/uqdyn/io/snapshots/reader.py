"""Reading a run's snapshots from NetCDF, HDF5, NumPy or MATLAB files."""

from collections.abc import Iterable, Sequence
from os import PathLike
from pathlib import Path

import xarray as xr

from uqdyn.io.snapshots.dimensions import ReadOptions
from uqdyn.io.snapshots.file_series import is_file_series, list_files, read_file_series
from uqdyn.io.snapshots.single_file import read_file

FilePath = str | PathLike[str]


def read_snapshots(
    path: FilePath | Iterable[FilePath],
    *,
    variables: Sequence[str] | None = None,
    time: str | None = None,
    time_axis: int | None = None,
) -> xr.Dataset:
    """Return one run: fields along a dimension "time", and parameters as scalar coordinates.

    Values and times are decoded by the CF conventions, with NaN for missing values. Trailing steps
    that were never written are omitted. Fields are read on demand, except from a single .npz file
    or MATLAB file before v7.3.

    Args:
        path: A file, or the files of one run as a list, a glob pattern or a directory. Several
            files are ordered by their times, or else by the natural order of their names.
        variables: The fields to keep. By default, every numeric variable that depends on time.
        time: The dimension, vector or (in single-step files) scalar that holds the times.
        time_axis: The position of time among a field's axes, where the file doesn't identify it.

    Raises:
        FileNotFoundError: If `path` doesn't exist or matches no file.
        ValueError: If a file is damaged or ambiguous. The message names the file and the cause.
    """
    options = _make_options(variables, time, time_axis)
    is_single_path = isinstance(path, str | PathLike)
    entries = [path] if isinstance(path, str | PathLike) else list(path)
    if not entries:
        raise ValueError("`path` must name at least one file; got an empty list.")
    paths = [Path(entry).expanduser() for entry in entries]
    if is_single_path and not is_file_series(paths[0]):
        return read_file(paths[0].absolute(), options, allow_single_step=False).to_dataset()
    files = [file.absolute() for entry in paths for file in list_files(entry)]
    return read_file_series(files, options)


def count_steps(
    path: FilePath,
    *,
    variables: Sequence[str] | None = None,
    time: str | None = None,
    time_axis: int | None = None,
) -> int | None:
    """Return the number of steps in the file `path`, or None if nothing in it identifies time.

    The keywords and errors are those of `read_snapshots`.
    """
    options = _make_options(variables, time, time_axis)
    file = read_file(Path(path).expanduser(), options, allow_single_step=True)
    return file.step_count if file.has_time_dimension or file.times is not None else None


def _make_options(
    variables: Sequence[str] | None, time: str | None, time_axis: int | None
) -> ReadOptions:
    field_names = [variables] if isinstance(variables, str) else list(variables or [])
    return ReadOptions(field_names, time, time_axis)
