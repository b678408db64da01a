"""Selection of the columns that hold a table's time. All rules here are heuristics."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd

from uqdyn.io.tables.cells import CLOCK, DATE, GENERATED_NAME, PERIOD, TIME_NAME, UNIT_SUFFIX
from uqdyn.io.tables.numeric import SAMPLE_ROW_COUNT
from uqdyn.io.tables.time_parsing import CALENDAR_FIELDS, find_compact_format, get_time_text

# Names that also occur for channels, so their values must advance as a time's do.
CALENDAR_UNIT = r"year|month|days?|hours?|minutes?|secs?|second|ms"
POSSIBLE_TIME_NAME = re.compile(
    rf"(?:{CALENDAR_UNIT}|t|ts|tstamp|epoch|unix|utc|zeit|datum|temps|tiempo|fecha|x_value"
    r"|millis|m?jd"
    r"|(?:unix|epoch|posix|elapsed|rel|relative|abs|absolute|sample|sim|simulation|test|log|utc"
    r"|local|flow|physical|gps|system)[ _.-]?(?:time|timestamp|ts|seconds|epoch)"
    r"|(?:t|time|timestamp|epoch|elapsed)(?:[ _.,-]+|[ _]in[ _]|(?<=time))"
    r"(?:[mµun]?s|m?secs?|seconds|mins?|minutes|h|hrs?|hours|days|years|unix|epoch))" + UNIT_SUFFIX,
    re.I,
)
# Names of calendar features and temperatures, which are the time only if no other column can be.
FALLBACK_TIME_NAME = re.compile(rf"T|(?i:(?:{CALENDAR_UNIT}){UNIT_SUFFIX})")
TEMPERATURE_UNIT = re.compile(r"[(\[](?:°|deg ?)?[CKF][)\]]")
EPOCH_SECONDS_RANGE = (6e8, 2.5e9)  # 1989 to 2049
STEP_TOLERANCE = 0.2
MIN_EVEN_STEP_FRACTION = 0.8
MAX_REVERSAL_FRACTION = 0.25  # of a time column's steps; independent noise has 0.5


def select_time_columns(
    cells: pd.DataFrame, time: str | Sequence[str] | None, date_format: str | None
) -> list[str]:
    """Return the names of the columns of `cells` that together give the time, if any.

    In order of precedence these are: those named by `time`; dates and clock times; a column with
    a `TIME_NAME`; calendar fields; a column with a `POSSIBLE_TIME_NAME` that advances; and an
    evenly spaced first column with no name.

    Raises:
        ValueError: If `time` names a missing column, several columns could be the time, or one
            looks like a time but nothing confirms it.
    """
    if time is not None:
        names = [name for name in ([time] if isinstance(time, str) else time) if name]
        for name in names:
            if name not in cells:
                raise ValueError(f"`time` names {name!r}, but the columns are {list(cells)}.")
        return names
    sample = cells.iloc[:SAMPLE_ROW_COUNT].dropna(axis="columns", how="all")
    dated = [name for name in sample if _contains_dates(sample[name], date_format)]
    clocks = [
        name for name in sample if _contains_pattern(sample[name], CLOCK) and name not in dated
    ]
    named = [name for name in sample if TIME_NAME.fullmatch(name)]
    if len(clocks) > 1:
        clocks = [name for name in clocks if name in named or name.lower() == "clock"] or clocks
    possible = [name for name in sample if _is_possible_time(sample[name])]
    preferred = [name for name in possible if not FALLBACK_TIME_NAME.fullmatch(name)]
    if not clocks and (preferred or set(named) - set(dated)):
        # A date that is the same in every row labels the log, whose time is the other column.
        labels = [name for name in dated if len(cells) > 1 and cells[name].nunique() == 1]
        dated = [name for name in dated if name not in labels]
        named = [name for name in named if name not in labels]
    if dated:
        return _require_unique(dated) + _require_unique(clocks)

    fields = {name.lower(): name for name in sample}
    calendar = [fields[field] for field in CALENDAR_FIELDS if field in fields]
    has_calendar = "year" in fields and "month" in fields and not named and not clocks
    if has_calendar and not (preferred and sample[calendar].duplicated().any()):
        return calendar
    compact = [name for name in sample if _contains_compact_dates(sample[name])]
    if clocks:
        dates = compact or [name for name in named if name.lower() == "date"]
        return _require_unique([n for n in dates if n not in clocks]) + _require_unique(clocks)
    if named or compact:
        (name,) = _require_unique(list(dict.fromkeys(named + compact)))
        if name not in compact and _is_measured_duration(cells[name]):
            raise ValueError(
                f"{name!r} is named like a time, but is neither ordered nor evenly spaced. "
                f"Give `time={name!r}` if it is the time, or `time=''` if it is a channel."
            )
        return [name]
    periods = [name for name in sample if _contains_pattern(sample[name], PERIOD)]
    candidates = _require_unique(preferred or periods or possible) or find_row_counter(cells)
    if not candidates:
        _reject_ambiguous_times(sample)
    return candidates


def _reject_ambiguous_times(sample: pd.DataFrame) -> None:
    """Raise a ValueError if a column of `sample` could be either the time or a channel."""
    for name, column in sample.items():
        is_even_epoch = _contains_epochs(column) and _is_even(column)
        is_year = name.lower() == "year" and _is_sorted(column)
        # Uneven times, newest first, resemble a countdown or a cooling curve.
        is_reversed_time = _is_possible_time(column.iloc[::-1])
        if is_even_epoch or is_year or is_reversed_time:
            raise ValueError(
                f"{name!r} looks like a time, or part of one. Give `time={name!r}` if it is the "
                "time, or `time=''` if it is a channel."
            )


def find_row_counter(cells: pd.DataFrame) -> list[str]:
    """Return the name of an unnamed, evenly spaced first column, as pandas and R write it."""
    name = cells.columns[0]
    is_counter = cells.shape[1] > 1 and GENERATED_NAME.fullmatch(name) and _is_even(cells[name])
    return [name] if is_counter else []


def find_redundant_times(table: pd.DataFrame) -> list[str]:
    """Return the names of the numeric columns that restate the time index of `table`.

    Raises:
        ValueError: If the index repeats and a numeric column seems to hold the time of day.
    """
    sample = table.iloc[:SAMPLE_ROW_COUNT].select_dtypes("number", exclude="timedelta")
    times = sample.index
    if len(times) < 3 or times.hasnans:
        return []
    offsets = np.asarray(times - times[0]).astype(float)
    names = []
    for name, column in sample.items():
        has_time_name = TIME_NAME.fullmatch(name) or name.lower() in ("hour", "hhmm", "minute")
        if has_time_name and times.dtype.kind == "M" and times.duplicated().mean() > 0.4:
            raise ValueError(
                f"the dates in {times.name!r} repeat, and {name!r} seems to hold their clock times "
                "as numbers. Write those as hh:mm, or give `time=''`."
            )
        is_epoch = POSSIBLE_TIME_NAME.fullmatch(name) and _contains_epochs(column)
        is_time = TIME_NAME.fullmatch(name) or is_epoch or _contains_compact_dates(column)
        if is_time and column.nunique() > 1 and _is_sorted(column.iloc[np.argsort(offsets)]):
            names.append(name)
    return names


def _require_unique(names: list[str]) -> list[str]:
    if len(names) > 1:
        raise ValueError(f"any of {names} could be the time. Name one with `time`.")
    return names


def _contains_pattern(column: pd.Series, pattern: re.Pattern[str]) -> bool:
    """Return whether at least half of the first cells of the text `column` match `pattern`."""
    if column.dtype.kind != "O":
        return False
    cells = get_time_text(column.dropna().iloc[:20]).dropna()
    return 2 * sum(bool(pattern.fullmatch(cell)) for cell in cells) >= max(len(cells), 1)


def _contains_dates(column: pd.Series, date_format: str | None) -> bool:
    if column.dtype.kind == "M":
        return True
    if date_format and column.dtype.kind == "O":
        first_cell = get_time_text(column.dropna().iloc[:1])
        return bool(pd.to_datetime(first_cell, format=date_format, errors="coerce").notna().all())
    if not _contains_pattern(column, DATE):
        return False
    # A version number such as 1.2.3 has a date's punctuation, but no year.
    return not re.fullmatch(r"\d\d?\.\d\d?\.\d|\d\.\d\.\d\d", str(column.dropna().iloc[0]))


def _contains_compact_dates(column: pd.Series) -> bool:
    """Return whether `column` holds sorted dates without punctuation, such as 20240131."""
    date_format = find_compact_format(column)
    name = str(column.name)
    has_time_name = TIME_NAME.fullmatch(name) or POSSIBLE_TIME_NAME.fullmatch(name)
    # A slow six-digit counter also parses as months, but unlike them it repeats its values.
    if date_format == "%Y%m" and not has_time_name and not column.is_unique:
        return False
    return date_format is not None and _is_sorted(column)


def _is_possible_time(column: pd.Series) -> bool:
    name = str(column.name)
    if column.dtype.kind == "m":
        return _is_even(column.dt.total_seconds())
    if not POSSIBLE_TIME_NAME.fullmatch(name) or TEMPERATURE_UNIT.search(name):
        return False
    if FALLBACK_TIME_NAME.fullmatch(name) and not _is_sorted(column):
        return False  # such as the hour of the day, which is cyclic
    if _is_even(column) or _contains_epochs(column):
        return True
    # Capitalized, T and Ts are usually temperatures, which may also rise throughout.
    is_temperature = re.match(r"T[sS]?(?![a-zA-Z])", name)
    steps = _get_numbers(column).diff().dropna()
    return not is_temperature and len(steps) > 2 and bool((steps > 0).all())


def _is_measured_duration(column: pd.Series) -> bool:
    """Return whether `column` often changes direction, and isn't a shuffled even grid either."""
    steps = _get_numbers(column).diff()
    reversal_fraction = min((steps > 0).mean(), (steps < 0).mean())
    if not reversal_fraction > MAX_REVERSAL_FRACTION:
        return False
    return not _is_even(_get_numbers(column, max_row_count=None).sort_values())


def _get_numbers(column: pd.Series, max_row_count: int | None = SAMPLE_ROW_COUNT) -> pd.Series:
    column = column.iloc[:max_row_count]
    if column.dtype.kind not in "fiu":
        column = pd.to_numeric(column.astype(str).str.replace(",", "."), errors="coerce")
    return column.dropna()


def _contains_epochs(column: pd.Series) -> bool:
    """Return whether `column` varies within the Unix times of this era, in s, ms, µs or ns."""
    numbers = _get_numbers(column)
    lower, upper = EPOCH_SECONDS_RANGE
    in_range = any(numbers.between(lower * unit, upper * unit).all() for unit in (1, 1e3, 1e6, 1e9))
    return in_range and numbers.nunique() > 1


def _is_sorted(column: pd.Series) -> bool:
    """Return whether `column` varies, and never changes direction."""
    numbers = _get_numbers(column)
    is_monotonic = numbers.is_monotonic_increasing or numbers.is_monotonic_decreasing
    return is_monotonic and numbers.nunique() > 1


def _is_even(column: pd.Series) -> bool:
    """Return whether most steps of `column` are about equal and not zero."""
    steps = _get_numbers(column).diff().iloc[1:].astype(float)
    is_typical = (steps / steps.median() - 1).abs() < STEP_TOLERANCE
    return bool(is_typical.mean() > MIN_EVEN_STEP_FRACTION)
