"""Validation of a user's table, and identification of its time axis."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

import cftime
import numpy as np
import pandas as pd

from uqdyn.core.date_formats import UTC_OFFSET, list_date_formats
from uqdyn.core.long_format import find_series_key
from uqdyn.core.time_axis import TimeStep, to_time_index

Table: TypeAlias = pd.DataFrame | pd.Series | np.ndarray

MAX_VALUE_COUNT = 200_000_000
MAX_LISTED_NAME_COUNT = 20

# Heuristics that recognise a time axis outside the index. A capital "T" is a temperature.
TIME_NAME = re.compile(r"(t|ts|(?i:time|time_?stamp|date_?time|date))( ?[(\[].*|_(s|ms|min|h))?")
TIME_TEXT = re.compile(
    r"\s*(\d{1,4}([-/.])\d{1,2}\2\d{1,4}(?![.\d])|\d{1,2}:\d\d|(19|20)\d\d-(\d\d|Q\d)$"
    r"|(\d{1,2}[ -])?(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*[ -]\d)"
)
MIN_DISTINCT_TIME_FRACTION = 0.1  # a column with fewer distinct dates is a label
INTEGER_DATE_FORMATS = {"%Y%m%d": (1900_01_01, 2100_12_31), "%Y%m": (1900_01, 2100_12)}
MAX_DAYS_PER_MONTH = 31


@dataclass(frozen=True, eq=False)
class ParsedTable:
    """A table with text column names and an index of times or row numbers, in its given order.

    Attributes:
        frame: The columns, without the one that became the index.
        column_labels: The original label of each column of `frame`.
        row_numbers: Each row's original label, if that index was integer and unnamed.
        has_index: False for arrays, lists and dicts of lists, whose rows have no labels.
        notes: What `read_table` reported about the file.
    """

    frame: pd.DataFrame
    column_labels: pd.Index
    row_numbers: pd.Index | None
    has_index: bool
    notes: list[str]

    @property
    def is_numbered(self) -> bool:
        """Whether the index of `frame` holds row numbers rather than times."""
        return _holds_row_numbers(self.frame.index)

    def check_numeric_columns(self, names: Iterable[str]) -> None:
        """Raise ValueError unless each of `names` is a column of finite or missing numbers."""
        missing = [name for name in names if name not in self.frame]
        if missing:
            raise ValueError(
                f"The table lacks {format_names(missing)}; it has {format_names(self.frame)}."
            )
        for name in names:
            column = self.frame[name]
            if not is_numeric(column) and column.notna().any():
                raise ValueError(f"The column {name!r} must hold numbers; got {column.dtype}.")
            is_infinite = column.isin([np.inf, -np.inf])
            if is_infinite.any():
                raise ValueError(
                    f"The column {name!r} is infinite at {is_infinite.idxmax()}. "
                    "Replace such values with NaN."
                )

    def check_wide_format(self, step: TimeStep) -> None:
        """Raise ValueError if a column assigns the rows, `step` or so apart, to several series."""
        frame = self.frame[self.frame.index.notna()] if self.frame.index.hasnans else self.frame
        name = find_series_key(frame.set_axis(step.compute_positions(frame.index)))
        if name is not None:
            raise ValueError(
                f"The table is in long format: {name!r} assigns its rows to several series. Pivot "
                "it to one column per series, pass one table per series, or drop that column."
            )


def parse_table(table: Table | Mapping[str, Any]) -> ParsedTable:
    """Validate `table` and index it by its time axis.

    The time axis is the index, unless that holds only row numbers and a column holds dates.

    Raises:
        ValueError: If names repeat, the table is too large, or its time axis is ambiguous.
    """
    frame = pd.DataFrame(table)
    labels = {str(label): position for position, label in enumerate(frame.columns)}
    original_columns = frame.columns
    frame = frame.set_axis([str(label) for label in original_columns], axis=1)
    if frame.columns.has_duplicates:
        raise ValueError(f"Two columns are named {frame.columns[frame.columns.duplicated()][0]!r}.")
    if frame.size > MAX_VALUE_COUNT:
        raise ValueError(f"The table has {frame.size:,} values; the limit is {MAX_VALUE_COUNT:,}.")

    attributes = getattr(table, "attrs", {})
    frame = frame.set_axis(_parse_index(frame.index))
    row_numbers = frame.index if _holds_row_numbers(frame.index) else None
    if row_numbers is not None:
        # `read_table` sets "notes", and its `time` option has already ruled on text and numbers.
        frame = _index_by_time_column(frame, is_resolved="notes" in attributes)
    elif frame.index.dtype.kind in "iu":
        _reject_reversed_dates(frame)
    parts = table.values() if isinstance(table, Mapping) else [table]
    return ParsedTable(
        frame=frame,
        column_labels=original_columns[[labels[name] for name in frame]],
        row_numbers=row_numbers,
        has_index=any(isinstance(part, pd.DataFrame | pd.Series) for part in parts),
        notes=list(attributes.get("notes", [])),
    )


def is_numeric(column: pd.Series) -> bool:
    """Whether `column` holds real numbers or booleans."""
    return column.dtype.kind in "fiub"


def format_names(names: Iterable[Any]) -> str:
    """Join the first `MAX_LISTED_NAME_COUNT` of `names` for a message."""
    texts = [repr(name) for name in names]
    suffix = ", ..." if len(texts) > MAX_LISTED_NAME_COUNT else ""
    return ", ".join(texts[:MAX_LISTED_NAME_COUNT]) + suffix


def _holds_row_numbers(index: pd.Index) -> bool:
    return index.name is None and index.dtype.kind in "iu"


def _parse_index(index: pd.Index) -> pd.Index:
    """Return `index` as times or row numbers, without the constant levels of a MultiIndex."""
    if isinstance(index, pd.MultiIndex):
        levels = [index.get_level_values(level) for level in range(index.nlevels)]
        varying = [level for level in levels if level.nunique() > 1] or levels[-1:]
        if len(varying) > 1:
            raise ValueError(
                f"The index must be one time axis; got a MultiIndex with levels {index.names}. "
                "Combine the levels into one date, `unstack` a level into columns, or pass a list "
                "with one table per series."
            )
        index = varying[0]
    if index.inferred_type == "string":
        return _parse_date_text(index, "The index")
    if index.dtype.kind in "iu":
        _reject_integer_dates(index)
    try:
        return to_time_index(index)
    except ValueError as error:
        raise ValueError(f"The index must hold times or row numbers. {error}") from error


def _reject_integer_dates(index: pd.Index) -> None:
    """Raise ValueError if `index` holds dates such as 20240131, which don't count evenly."""
    for date_format, (minimum, maximum) in INTEGER_DATE_FORMATS.items():
        if len(index) <= MAX_DAYS_PER_MONTH or index.min() < minimum or index.max() > maximum:
            continue
        if np.ptp(np.diff(index)) == 0:
            continue
        dates = pd.to_datetime(index.astype(str), format=date_format, errors="coerce")
        if dates.notna().all():
            raise ValueError(
                f"The index holds dates as integers, such as {index[0]}. Convert it with "
                f"pandas.to_datetime(index.astype(str), format={date_format!r})."
            )


def _reject_reversed_dates(frame: pd.DataFrame) -> None:
    """Raise ValueError if a column of dates descends as the integer index of `frame` ascends."""
    for name in frame:
        if frame[name].dtype.kind == "M":
            dates = frame[name].sort_index().dropna()
            if dates.is_monotonic_decreasing and dates.nunique() > 1:
                raise ValueError(
                    f"The dates in {name!r} descend as the index {frame.index.name!r} ascends. "
                    f"Call `set_index({name!r})`, or drop that column."
                )


def _parse_date_text(texts: pd.Index, subject: str) -> pd.Index:
    """Parse dates that are ISO 8601, or valid in exactly one order of day and month."""
    example = texts.dropna()[0]
    is_utc = bool(re.search(UTC_OFFSET, example))
    candidates = [
        pd.to_datetime(texts, format=date_format, errors="coerce", utc=is_utc)
        for date_format in list_date_formats(texts.to_series())
    ]
    valid = [dates for dates in candidates if dates.isna().sum() == texts.isna().sum()]
    if not valid or not all(dates.equals(valid[0]) for dates in valid):
        raise ValueError(
            f"{subject} holds text such as {example!r}, which isn't an unambiguous date. Set the "
            "index to the times with pandas.to_datetime(..., format=...), or read the file with "
            "uqdyn.read_table."
        )
    return valid[0]


def _index_by_time_column(frame: pd.DataFrame, *, is_resolved: bool) -> pd.DataFrame:
    """Replace the row numbers of `frame` by its column of times, if it has one.

    Only datetime64 columns count if `is_resolved`.
    """
    candidates = {}
    for name in frame:
        column = frame[name]
        if column.dtype.kind == "M" or (not is_resolved and _is_time_column(name, column)):
            is_categorical = isinstance(column.dtype, pd.CategoricalDtype)
            index = pd.Index(column.astype(object) if is_categorical else column)
            if index.inferred_type == "time":
                index = index.astype(str)
            is_text = index.dropna().inferred_type == "string"
            candidates[name] = (
                _parse_date_text(index, f"The column {name!r}") if is_text else to_time_index(index)
            )
    if candidates:
        name = _select_time_column(candidates)
        return frame.drop(columns=name).set_axis(candidates[name])
    if len(frame) > 1 and frame.index.is_unique and frame.index.is_monotonic_decreasing:
        raise ValueError(
            f"The row numbers descend from {frame.index[0]} to {frame.index[-1]}, so the direction "
            "of time is ambiguous. Call `reset_index(drop=True)` if the first row is the earliest, "
            "or `sort_index()` if it is the latest."
        )
    if not is_resolved:
        for name in frame:
            if TIME_NAME.fullmatch(name) and is_numeric(frame[name]):
                _check_rows_follow_time(frame[name].sort_index().dropna())
    return frame


def _is_time_column(name: str, column: pd.Series) -> bool:
    """Whether a column that isn't datetime64 evidently holds the rows' times."""
    if is_numeric(column):
        return False
    values = column.dropna()
    if values.empty:
        return False
    first = values.iloc[0]
    has_time_name = bool(TIME_NAME.fullmatch(name))
    if isinstance(first, str):
        looks_like_time = bool(
            TIME_TEXT.match(first) or (has_time_name and re.search(r"\d", first))
        )
    elif column.dtype.kind == "m":  # otherwise a measured duration
        is_monotonic = values.is_monotonic_increasing or values.is_monotonic_decreasing
        looks_like_time = has_time_name or is_monotonic
    else:
        is_date = pd.api.types.infer_dtype(values) in ("date", "datetime", "period", "time")
        looks_like_time = is_date or isinstance(first, cftime.datetime)
    if not looks_like_time:
        return False
    distinct_count = values.nunique()
    if distinct_count == 1:
        return has_time_name and len(column) == 1
    return has_time_name or distinct_count >= MIN_DISTINCT_TIME_FRACTION * len(column)


def _select_time_column(candidates: dict[str, pd.Index]) -> str:
    """Return the first column with the most distinct times, preferring a name such as "time"."""
    named = [name for name in candidates if TIME_NAME.fullmatch(name)] or list(candidates)
    max_count = max(candidates[name].nunique() for name in named)
    names = [name for name in named if candidates[name].nunique() == max_count]
    order = candidates[names[0]].argsort()
    if any(not np.array_equal(candidates[name].argsort(), order) for name in names[1:]):
        raise ValueError(
            f"The columns {format_names(names)} hold times in different orders. "
            "Select the time axis with `set_index`."
        )
    return names[0]


def _check_rows_follow_time(column: pd.Series) -> None:
    """Raise ValueError if numeric `column` is a time axis that the row numbers contradict."""
    times = column.to_numpy(float)
    step = TimeStep.infer(times)
    if step is None:
        return
    is_monotonic = column.is_monotonic_increasing or column.is_monotonic_decreasing
    is_permuted_grid = np.all(np.round(np.diff(np.sort(times)) / step.size) == 1)
    row_differences = np.diff(column.index)
    expected = row_differences / np.median(row_differences).clip(min=1)
    actual = np.round(np.diff(times) / step.size)
    if (is_monotonic or is_permuted_grid) and np.any(actual != expected):
        raise ValueError(
            f"The column {column.name!r} looks like the time, but doesn't rise evenly with the row "
            f"numbers. Call `set_index({column.name!r})`, or `rename_axis('row')` if it is a "
            "channel."
        )
