"""The reader of the real DSMTS file (Patrick Fleith; Zenodo record 11526904)."""

from pathlib import Path

import numpy as np
import pandas as pd

COMMANDS = ["aimp", "amud", "arnd", "asin1", "asin2", "adbr", "adfl"]
TELEMETRY = ["bed1", "bed2", "bfo1", "bfo2", "bso1", "bso2", "bso3", "ced1", "cfo1", "cso1"]
CHANNELS = COMMANDS + TELEMETRY

_SEPARATORS = b",;\t"
_MAX_HEADER_BYTES = 10_000
_SAMPLING_INTERVAL = pd.Timedelta(seconds=1)


def read_dsmts(path: Path, row_count: int) -> pd.DataFrame:
    """Return the first `row_count` rows of the file `path`: `CHANNELS`, indexed by timestamp.

    Raises:
        ValueError: The file isn't UTF-8 text, lacks a column, has fewer than `row_count` rows or
            a value that isn't a finite number, or its timestamps aren't one second apart.
    """
    with open(path, "rb") as file:
        header = file.readline(_MAX_HEADER_BYTES)
    separator = chr(max(_SEPARATORS, key=header.count))
    try:
        table = pd.read_csv(
            path, sep=separator, nrows=row_count, skipinitialspace=True, index_col=False
        )
    except ValueError as error:
        raise ValueError(f"{path} isn't a table in UTF-8 text: {error}") from error
    table.columns = table.columns.str.strip().str.lower()
    missing_columns = [name for name in ["timestamp", *CHANNELS] if name not in table]
    if missing_columns:
        raise ValueError(
            f"{path} lacks the columns {', '.join(missing_columns)}. Its first line must name "
            f"them, but starts with {table.columns[0][:40]!r}."
        )
    if len(table) < row_count:
        raise ValueError(f"{path} has {len(table):,} rows, but {row_count:,} are required.")
    return _parse_channels(table, path).set_index(_parse_timestamps(table["timestamp"], path))


def _parse_channels(table: pd.DataFrame, path: Path) -> pd.DataFrame:
    """Return the `CHANNELS` of `table` as finite floats. `path` is for the error message."""
    values = table[CHANNELS].apply(pd.to_numeric, errors="coerce").astype(float)
    invalid_cells = np.argwhere(~np.isfinite(values.to_numpy()))
    if len(invalid_cells):
        row, column = invalid_cells[0]
        channel = CHANNELS[column]
        raise ValueError(
            f"{path}: {channel} isn't a finite number in row {row + 1:,}; "
            f"got {table[channel][row]}."
        )
    return values


def _parse_timestamps(column: pd.Series, path: Path) -> pd.Series:
    """Return `column` as timestamps one second apart. `path` is for the error message."""
    timestamps = pd.to_datetime(column, format="ISO8601", errors="coerce")
    irregular_rows = np.flatnonzero(timestamps.diff()[1:] != _SAMPLING_INTERVAL)
    if len(irregular_rows):
        row = irregular_rows[0]
        raise ValueError(
            f"{path}: timestamps must be like 2023-01-01 00:00:00 and one second apart, but rows "
            f"{row + 1:,} and {row + 2:,} have {column[row : row + 2].tolist()}."
        )
    return timestamps
