"""A table of sensor readings, from a text, Parquet or workbook file."""

import codecs
from collections.abc import Sequence
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from uqdyn.core.long_format import find_series_key
from uqdyn.io.tables.binary import read_parquet, read_workbook
from uqdyn.io.tables.cells import GENERATED_NAME, RawTable, describe_row
from uqdyn.io.tables.delimited import read_delimited
from uqdyn.io.tables.numeric import (
    NumberFormat,
    convert_numbers,
    detect_decimal_comma,
    find_sentinel,
)
from uqdyn.io.tables.text_layout import WHITESPACE
from uqdyn.io.tables.time_columns import find_redundant_times, find_row_counter, select_time_columns
from uqdyn.io.tables.time_parsing import build_time_index

WORKBOOK_SUFFIXES = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
PARQUET_SUFFIXES = (".parquet", ".pq")


def read_table(
    path: str | PathLike[str],
    *,
    time: str | Sequence[str] | None = None,
    date_format: str | None = None,
    timezone: str | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    skip: int | None = None,
    encoding: str = "utf-8",
    sheet: str | int = 0,
    na_values: str | float | Sequence[str | float] | None = None,
) -> pd.DataFrame:
    """Read a table from delimited or whitespace-separated text, Parquet or a workbook.

    Args:
        path: The file. Its suffix selects the format, and the decompression of text.
        time: The name of the time column, or the names of a date's and a clock's. "" means that
            there is none. By default the column is found by its values and its name.
        date_format: The strptime format of the dates.
        timezone: The zone of dates with no UTC offset, such as "Europe/Berlin".
        separator: The character between fields, or "whitespace".
        decimal: The decimal mark, "." or ",". The other one may then group thousands.
        skip: The number of lines above the header.
        encoding: The name of the Python codec of a text file.
        sheet: The name or 0-based index of a workbook's sheet.
        na_values: Numbers or strings that mark missing values, in addition to blank cells, NA,
            NaN and the like. By default a probable sentinel such as -9999 is an error; with any
            list, even an empty one, the unlisted values are kept.

    Returns:
        The file's columns, indexed by time if it has one and by row number otherwise. Numeric
        columns are float64. `attrs["notes"]` lists what was skipped.

    Raises:
        FileNotFoundError: If `path` doesn't exist.
        ValueError: If the file is malformed or ambiguous. The message names the file, the line
            and the option that settles it.
    """
    path = Path(path).expanduser()
    if not path.stat().st_size:
        raise ValueError(f"{path} is empty.")
    if separator == r"\t":  # as typed in a shell
        separator = "\t"
    if isinstance(na_values, str | int | float | np.number):
        na_values = [na_values]
    try:
        _check_options(separator, decimal, skip, encoding)
        if path.suffix.lower() in WORKBOOK_SUFFIXES:
            raw_table = read_workbook(path, sheet, skip, decimal)
        elif path.suffix.lower() in PARQUET_SUFFIXES:
            raw_table = read_parquet(path)
        else:
            raw_table = read_delimited(path, separator, decimal, skip, encoding)
        table = _convert_table(raw_table, time, date_format, timezone, decimal, na_values)
    except ValueError as error:
        raise ValueError(f"{path}: {error}") from error
    # Arrow's allocator would retain the memory of the text cells, which numpy can't reuse.
    del raw_table
    pa.default_memory_pool().release_unused()
    return table


def _check_options(
    separator: str | None, decimal: str | None, skip: int | None, encoding: str
) -> None:
    if separator not in (None, WHITESPACE) and len(str(separator).encode()) != 1:
        raise ValueError(
            f"`separator` must be one ASCII character or 'whitespace'; got {separator!r}."
        )
    if decimal not in (None, ".", ","):
        raise ValueError(f"`decimal` must be '.' or ','; got {decimal!r}.")
    if skip is not None and skip < 0:
        raise ValueError(f"`skip` must not be negative; got {skip}.")
    try:
        codecs.lookup(encoding)
    except LookupError as error:
        raise ValueError(f"`encoding` must name a Python codec; got {encoding!r}.") from error


def _convert_table(
    raw_table: RawTable,
    time: str | Sequence[str] | None,
    date_format: str | None,
    timezone: str | None,
    decimal: str | None,
    na_values: Sequence[str | float] | None,
) -> pd.DataFrame:
    """Convert `raw_table` to numbers with a time index. The options are those of `read_table`."""
    cells, notes = raw_table.cells, list(raw_table.notes)
    if cells.empty:
        raise ValueError("it has no rows.")
    unnamed = [name for name in cells if GENERATED_NAME.fullmatch(name)]
    cells = cells.drop(columns=[name for name in unnamed if cells[name].isna().all()])
    if cells.empty:
        raise ValueError("it has no values.")
    time_names = select_time_columns(cells, time, date_format)
    excluded_names = time_names + (find_row_counter(cells) if time_names else [])

    time_format = NumberFormat(decimal, detect_decimal_comma(cells))
    channel_format = replace(time_format, na_values=() if na_values is None else na_values)
    columns = {
        name: convert_numbers(column, channel_format)
        for name, column in cells.items()
        if name not in excluded_names
    }
    channels = [column for column in columns.values() if column.dtype.kind == "f"]
    if not channels:
        raise ValueError(
            f"no column holds numbers, apart from any time; the first is {cells.columns[0][:60]!r}."
            " Give `separator` or `skip`."
        )
    for sentinel in filter(None, map(find_sentinel, channels)):
        if na_values is None:
            raise ValueError(
                f"{sentinel}. If it marks missing data, list it in `na_values`; to keep it, give "
                "`na_values=[]`."
            )
        notes.append(f"{sentinel}. It is kept, since `na_values` doesn't list it.")

    table = pd.DataFrame(columns, copy=False)
    if time_names:
        table.index = build_time_index(cells[time_names], date_format, timezone, time_format)
    else:
        table.index = pd.RangeIndex(len(table))
        skipped_count = cells.index[-1] - cells.index[0] + 1 - len(cells)
        if skipped_count:
            notes.append(f"Skipped {skipped_count:,} empty rows, which aren't gaps.")
    if time_names or time is None:
        _check_wide_format(table, cells.index)
    if time_names and time is None:
        for name in find_redundant_times(table):
            del table[name]
            notes.append(f"Left out {name!r}, which restates the time.")
    table.attrs["notes"] = notes
    return table


def _check_wide_format(table: pd.DataFrame, line_numbers: pd.Index) -> None:
    """Raise ValueError if `table`, whose rows are in `line_numbers`, is in long format."""
    name = find_series_key(table)
    if name is not None:
        labels = table[name].set_axis(line_numbers)
        label, location = describe_row(labels, labels != labels.iloc[0])
        raise ValueError(
            f"it is in long format: {name!r} assigns its rows to several series, such as "
            f"{label!r} in {location}. Pivot it to one column per series; `time=''` reads "
            "the rows as they are."
        )
