"""Reading of workbooks and Parquet files, whose cells are typed."""

import datetime
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pyarrow as pa

from uqdyn.io.tables.cells import RawTable
from uqdyn.io.tables.header import PREVIEW_ROW_COUNT, Row, build_column_names, split_preamble


def read_parquet(path: Path) -> RawTable:
    """Read the Parquet file at `path`. Timestamps with a time zone are converted to UTC.

    Raises:
        ValueError: If `path` isn't a Parquet file.
    """
    try:
        table = pd.read_parquet(path).rename(columns=lambda name: str(name).strip())
    except pa.ArrowInvalid as error:
        raise ValueError(f"it isn't a Parquet file: {error}") from error
    index_names = [
        f"__index_level_{level}__" if name is None or name in table else str(name)
        for level, name in enumerate(table.index.names)
    ]
    is_default_index = isinstance(table.index, pd.RangeIndex) and table.index.name is None
    table = table.reset_index(names=index_names, drop=is_default_index)
    columns = {name: _convert_parquet_column(column) for name, column in table.items()}
    cells = pd.DataFrame(columns, copy=False)
    cells.index += 1
    return RawTable(cells)


def _convert_parquet_column(column: pd.Series) -> pd.Series:
    """Return `column` as numbers, timestamps, durations or text."""
    if isinstance(column.dtype, pd.PeriodDtype):
        return column.dt.to_timestamp()
    if isinstance(column.dtype, pd.DatetimeTZDtype):
        return column.dt.tz_convert("UTC")
    if pd.api.types.infer_dtype(column) == "decimal":
        return column.astype(float)
    if column.dtype.kind == "O":
        return column.astype("string[pyarrow]")
    return pd.Series(column.to_numpy(), column.index) if column.dtype.kind in "fiu" else column


def read_workbook(path: Path, sheet: str | int, skip: int | None, decimal: str | None) -> RawTable:
    """Read one sheet of the workbook at `path`. The parameters are those of `read_table`.

    Raises:
        ValueError: If `path` isn't a workbook, or the sheet is missing or has no unique header.
    """
    import python_calamine

    try:
        grid = pd.read_excel(
            path, sheet, header=None, dtype=object, na_filter=False, engine="calamine"
        )
    except python_calamine.CalamineError as error:
        raise ValueError(f"it isn't a workbook: {error}") from error
    grid.index += 1
    grid = grid.iloc[skip:]
    grid = grid.mask(grid == "").dropna(axis="columns", how="all")
    filled_rows = grid.dropna(how="all")
    rows = [
        Row(line_number, [str(cell).strip() for cell in cells])
        for line_number, *cells in filled_rows.iloc[:PREVIEW_ROW_COUNT].fillna("").itertuples()
    ]
    preamble = split_preamble(rows, starts_at_header=skip is not None)
    header = preamble.header
    if header and len(header.fields) > 2 and not any(header.fields[1:]):
        preamble = replace(preamble, titles=[*preamble.titles, header], header=None)
    names = build_column_names(preamble, grid.shape[1])
    # In a sheet of one column, an inner blank row is a missing value.
    body = grid if len(names) == 1 else filled_rows
    body = body.loc[preamble.first_data_row.line_number :].set_axis(names, axis="columns")
    columns = {name: _convert_sheet_column(column, decimal) for name, column in body.items()}
    return RawTable(pd.DataFrame(columns), preamble.list_notes())


def _convert_sheet_column(column: pd.Series, decimal: str | None) -> pd.Series:
    """Return `column` as numbers or timestamps if all its cells are, and as text otherwise."""
    column = column.infer_objects()
    if column.dtype.kind in "fiubMm":
        return column

    def format_cell(cell: object) -> str:
        if isinstance(cell, float):
            return repr(cell).replace(".", decimal or ".")
        if isinstance(cell, datetime.timedelta):
            return str(pd.Timedelta(cell))
        return str(cell).strip()

    return column.map(format_cell, na_action="ignore")
