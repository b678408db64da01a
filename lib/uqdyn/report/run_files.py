"""The runs in the files of `uqdyn rom`: their grouping, names, parameters and output files."""

from collections.abc import Mapping, Sequence
from os.path import commonpath
from pathlib import Path
from typing import Any

import xarray as xr

from uqdyn.io.snapshots.file_series import is_file_series, make_natural_sort_key
from uqdyn.io.snapshots.reader import count_steps
from uqdyn.io.tables.reader import read_table

MIN_RUN_STEP_COUNT = 16

# What `read_snapshots` takes for one run: a file, a directory, a glob pattern or a list of files.
RunFiles = Path | list[Path]


def group_files(files: Sequence[str | Path], options: Mapping[str, Any]) -> list[RunFiles]:
    """Return the files of each run. `options` are keywords of `read_snapshots`.

    Each of `files` is a run, unless the first holds a single step. Then they are one run, or one
    run per directory if several directories have the same file names. Files in which nothing
    identifies time count as steps only if there are at least `MIN_RUN_STEP_COUNT`.
    """
    paths = [Path(file).expanduser().absolute() for file in files]
    if len(paths) == 1 or any(map(is_file_series, paths)):
        return list(paths)
    step_count = count_steps(paths[0], **options)
    if not (step_count == 1 or (step_count is None and len(paths) >= MIN_RUN_STEP_COUNT)):
        return list(paths)
    by_directory: dict[Path, list[Path]] = {}
    for path in paths:
        by_directory.setdefault(path.parent, []).append(path)
    has_repeated_names = len({path.name for path in paths}) < len(paths)
    if has_repeated_names and min(map(len, by_directory.values())) > 1:
        return list(by_directory.values())
    return [paths]


def get_run_name(files: RunFiles) -> str:
    """Return a run's file name, or for several files their directory and range of names."""
    if isinstance(files, Path):
        return files.name
    directory = Path(commonpath(files))
    first, *_, last = sorted(files, key=make_natural_sort_key)
    return f"{directory.name}/{first.relative_to(directory)} to {last.relative_to(directory)}"


def assign_parameters(
    runs: Sequence[xr.Dataset], run_names: Sequence[str], table_file: str
) -> list[xr.Dataset]:
    """Return `runs` with the numeric columns of `table_file` as scalar coordinates.

    The table has one row per run: in their order, or matched by its first text column against the
    file or directory in `run_names`. Raises ValueError if a run hasn't exactly one row.
    """
    table = read_table(table_file, time="", na_values=[])
    text_columns = table.select_dtypes(exclude="number").columns
    if len(text_columns):
        listed_names = [Path(name.strip()).name for name in table[text_columns[0]].astype(str)]
        row_indices = []
        for run_name in run_names:
            file = Path(run_name.partition("/")[0])
            matches = [i for i, name in enumerate(listed_names) if name in (file.name, file.stem)]
            if len(matches) != 1:
                raise ValueError(f"{table_file} must name {file} once in {text_columns[0]!r}.")
            row_indices.append(matches[0])
        table = table.iloc[row_indices]
    if len(table) != len(runs):
        raise ValueError(f"{table_file} has {len(table)} rows, for {len(runs)} runs.")
    rows = table.select_dtypes("number").to_dict("records")
    return [run.assign_coords(row) for run, row in zip(runs, rows, strict=True)]


def list_forecast_file_names(run_count: int) -> list[str]:
    """Return the output file of each run. The names are numbered if `run_count` exceeds 1."""
    if run_count == 1:
        return ["forecast.nc"]
    return [f"forecast_{number}.nc" for number in range(1, run_count + 1)]
