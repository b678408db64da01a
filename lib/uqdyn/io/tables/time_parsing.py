"""Conversion of a table's time columns to an index."""

import re

import numpy as np
import pandas as pd

from uqdyn.core.date_formats import UTC_OFFSET, list_date_formats
from uqdyn.io.tables.cells import CLOCK, MISSING_MARKERS, NUMBER, describe_row
from uqdyn.io.tables.numeric import SAMPLE_ROW_COUNT, NumberFormat, convert_numbers

CALENDAR_FIELDS = ("year", "month", "day", "hour", "minute", "second")
COMPACT_FORMATS = {6: "%Y%m", 8: "%Y%m%d", 10: "%Y%m%d%H", 12: "%Y%m%d%H%M", 14: "%Y%m%d%H%M%S"}
MIN_CLOCK_ROW_COUNT = 5
MIN_VALID_DATE_FRACTION = 0.9
ONE_DAY = pd.Timedelta(days=1)
END_OF_DAY = r"([T ])24(:00(?::00(?:\.0+)?)?(?:$|[ Z+-]))"


def build_time_index(
    columns: pd.DataFrame,
    date_format: str | None,
    timezone: str | None,
    number_format: NumberFormat,
) -> pd.Index:
    """Return the index that `columns` describe.

    Args:
        columns: One column of dates, clock times or numbers; dates and their clock times; or
            columns named by `CALENDAR_FIELDS`.
        date_format: As for `read_table`.
        timezone: As for `read_table`.
        number_format: The format of numeric times.

    Returns:
        A DatetimeIndex in microseconds, or nanoseconds where needed, for dates; a TimedeltaIndex
        for clock times; an int64 or float64 index for numbers.

    Raises:
        ValueError: If a cell can't be read, or the dates are ambiguous.
    """
    column = columns.iloc[:, 0]
    if column.isna().all():
        raise ValueError(f"the time column {column.name!r} is empty. Name another with `time`.")
    if columns.shape[1] > 1 and all(name.lower() in CALENDAR_FIELDS for name in columns):
        times = _assemble_dates(columns)
    else:
        times = _parse_column(column, date_format, number_format)
        if columns.shape[1] > 2 or (columns.shape[1] == 2 and times.dtype.kind != "M"):
            raise ValueError(
                f"can't combine {list(columns)}: `time` takes one column, a date's and a clock's, "
                f"or columns named from {CALENDAR_FIELDS}."
            )
        if columns.shape[1] == 2:
            times = _add_clock_times(times, columns.iloc[:, 1])
    index = pd.Index(times)
    if not isinstance(index, pd.DatetimeIndex):
        return index
    if index.unit != "ns" or not (index.nanosecond > 0).any():
        index = index.as_unit("us")
    return _apply_timezone(index, timezone) if timezone else index


def get_time_text(column: pd.Series) -> pd.Series:
    """Return `column` as stripped text, with whole numbers as integers and markers as missing."""
    if column.dtype.kind == "f" and (column.dropna() % 1 == 0).all():
        column = column.map("{:.0f}".format, na_action="ignore")
    text = column.astype("string[pyarrow]").str.strip()
    return text.mask(text.str.lower().isin(MISSING_MARKERS))


def find_compact_format(column: pd.Series) -> str | None:
    """Return the one of `COMPACT_FORMATS` that reads nearly all first rows of `column`."""
    sample = column.iloc[:SAMPLE_ROW_COUNT].dropna()
    if sample.empty or not re.match(r"(?:18|19|20)\d{4}", str(sample.iloc[0])):
        return None
    text = get_time_text(sample).dropna()
    digit_count = len(text.iloc[0])
    date_format = COMPACT_FORMATS.get(digit_count)
    if date_format is None or not text.str.fullmatch(rf"\d{{{digit_count}}}").all():
        return None
    is_valid = pd.to_datetime(text, format=date_format, errors="coerce").notna()
    return date_format if is_valid.mean() >= MIN_VALID_DATE_FRACTION else None


def _parse_column(
    column: pd.Series, date_format: str | None, number_format: NumberFormat
) -> pd.Series:
    if column.dtype.kind in "Mm":
        return column
    date_format = date_format or find_compact_format(column)
    if column.dtype.kind in "fiub" and not date_format:
        return _parse_numeric_times(column, number_format)
    text = get_time_text(column)
    first_cell = text.loc[text.first_valid_index()] if text.notna().any() else ""
    if date_format:
        if column.dtype.kind in "fiu":  # a number has lost its leading zeros
            text = text.str.zfill(len(pd.Timestamp(2000, 1, 1).strftime(date_format)))
        dates = _parse_dates(text, [date_format])
        if re.search("%[HIM]", date_format) and not re.search("%[YymdjbBG]", date_format):
            return _unwrap_midnight(dates - dates.dt.normalize())
        return dates
    if CLOCK.fullmatch(first_cell):
        return _unwrap_midnight(_parse_clock_times(text))
    if NUMBER.fullmatch(first_cell):
        return _parse_numeric_times(text, number_format)
    text = _normalize_dates(text, first_cell)
    return _parse_dates(text, list_date_formats(text))


def _parse_numeric_times(column: pd.Series, number_format: NumberFormat) -> pd.Series:
    """Return int64 if all times are whole, without rounding through float64, else float64."""
    if column.dtype.kind == "O" and column.str.fullmatch(r"-?\d{1,19}", na=False).all():
        numbers = column.astype("int64[pyarrow]").astype("int64")
    elif column.dtype.kind in "iu":
        numbers = column.astype("int64")
    else:
        numbers = convert_numbers(column, number_format)
        if numbers.dtype.kind != "f":
            _check_parsed(column, pd.to_numeric(column, errors="coerce"), "a time")
        if not ((numbers % 1 == 0) & (numbers.abs() < 2**63)).all():
            return numbers
        numbers = numbers.astype("int64")
    _check_not_encoded(numbers)
    return numbers


def _check_not_encoded(numbers: pd.Series) -> None:
    """Raise a ValueError if the integers `numbers` encode dates or clock times (a heuristic)."""
    values = numbers.to_numpy()[:SAMPLE_ROW_COUNT]
    is_date = "date" in str(numbers.name).lower() and 10**5 <= values.max() < 10**8
    # Digits such as hhmmss are evenly spaced in base 60, and unevenly in base 100.
    sexagesimal = values // 10**4 * 3600 + values // 100 % 100 * 60 + values % 100
    is_clock = (
        len(values) >= MIN_CLOCK_ROW_COUNT
        and values.min() >= 0
        and values.max() <= 240000
        and (values % 100 < 60).all()
        and len(set(np.diff(values))) > 1
        and any(len(set(np.diff(sexagesimal) % period)) == 1 for period in (1440, 86400))
    )
    if is_date or is_clock:
        raise ValueError(
            f"{numbers.name!r} seems to encode dates or clock times, such as {values[-1]} in line "
            f"{numbers.index[len(values) - 1]}. Give `date_format`, such as '%d%m%Y' or '%H%M%S'."
        )


def _normalize_dates(text: pd.Series, first_cell: str) -> pd.Series:
    """Rewrite quarters, the suffix UTC and decimal commas as ISO 8601 has them."""
    if re.fullmatch(r"\d{4}[ -]?Q[1-4]|Q[1-4][ /-]?\d{4}", first_cell):
        text = text.str.replace(r"^(Q\d)[ /-]?(\d{4})$", r"\2\1", regex=True)
        for quarter in range(4):
            text = text.str.replace(f"[ -]?Q{quarter + 1}$", f"-{3 * quarter + 1:02}", regex=True)
    elif re.fullmatch(r"\d{4}-.* UTC", first_cell):
        text = text.str.replace(" UTC", "Z")
    elif re.search(r":\d\d,\d", first_cell):
        text = text.str.replace(r"(:\d\d),(\d)", r"\1.\2", regex=True)
    return text


def _parse_dates(text: pd.Series, formats: list[str]) -> pd.Series:
    """Parse `text` by the one of `formats` that reads every cell. UTC offsets give UTC times.

    Raises:
        ValueError: If no format reads every cell, or two do and disagree.
    """
    has_offset = text.str.contains(UTC_OFFSET, na=False)
    if has_offset.any() and not has_offset[text.notna()].all():
        cell, location = describe_row(text, text.notna() & ~has_offset)
        raise ValueError(f"{cell!r} in {location} has no UTC offset, unlike other dates.")
    is_end_of_day = text.str.contains("[T ]24:00", na=False).astype(bool)
    valid_text = text
    if is_end_of_day.any():
        valid_text = text.str.replace(END_OF_DAY, r"\g<1>00\2", regex=True)
        is_end_of_day &= (valid_text != text).fillna(False)
    candidates = {}
    for date_format in formats:
        is_zoned = has_offset.any() or "%z" in date_format
        dates = pd.to_datetime(valid_text, format=date_format, errors="coerce", utc=is_zoned)
        candidates[date_format] = dates.mask(is_end_of_day, dates + ONE_DAY)
    best = max(candidates.values(), key=pd.Series.count, default=pd.Series(pd.NaT, text.index))
    _check_parsed(text, best, "a date")
    for date_format, dates in candidates.items():
        if dates.count() < best.count() or dates.equals(best):
            continue
        # A leading two-digit year is rare: it competes only if it makes the record shorter.
        is_year_first = date_format.startswith("%y")
        if not is_year_first or dates.max() - dates.min() < best.max() - best.min():
            cell, location = describe_row(text, text.notna())
            order = "the year" if is_year_first else "the month"
            raise ValueError(
                f"dates such as {cell!r} in {text.name!r}, {location}, could start with the day "
                f"or with {order}. Give `date_format`, as one of {formats}."
            )
    return best


def _check_parsed(text: pd.Series, parsed: pd.Series, description: str) -> None:
    """Raise a ValueError for the first cell of `text` that is missing only in `parsed`."""
    is_invalid = parsed.isna() & text.notna()
    if is_invalid.any():
        cell, location = describe_row(text, is_invalid)
        raise ValueError(
            f"can't read {cell!r} in {text.name!r}, {location}, as {description}. Correct it, "
            "give `date_format`, or name another column with `time`."
        )


def _parse_clock_times(text: pd.Series) -> pd.Series:
    """Return the durations since midnight of h:mm, h:mm:ss or mm:ss.f, with or without AM/PM."""
    is_valid = text.str.fullmatch(CLOCK.pattern, case=False, na=False)
    clock = text.where(is_valid).str.replace(r",(\d)", r".\1", regex=True)
    if clock.str.contains("M$", case=False).any():
        dates = pd.to_datetime(clock, format="mixed", errors="coerce")
        durations = dates - dates.dt.normalize()
    else:
        clock = clock.str.replace(r"^(\d+:\d\d)$", r"\1:00", regex=True)
        clock = clock.str.replace(r"^(\d+:\d\d\.\d+)$", r"00:\1", regex=True)
        durations = pd.to_timedelta(clock, errors="coerce")
    _check_parsed(text, durations, "a clock time")
    return durations


def _unwrap_midnight(durations: pd.Series) -> pd.Series:
    """Add a day at each midnight to clock times without dates, in oldest- or newest-first order.

    Raises:
        ValueError: If the clock runs backwards by a long step that isn't a passage of midnight.
    """
    steps = durations.ffill().diff()
    direction = -1 if steps.median() < pd.Timedelta(0) else 1
    steps = direction * steps
    is_midnight = (steps <= -ONE_DAY / 2) & (durations.max() <= ONE_DAY)
    is_restart = (steps < -(durations.max() - durations.min()) / 2) & ~is_midnight
    if is_restart.any():
        cell, location = describe_row(durations, is_restart)
        raise ValueError(
            f"the clock times in {durations.name!r} go back to {cell.removeprefix('0 days ')} in "
            f"{location}, so their days are unknown. Add a column of dates, or give `time=''`."
        )
    days = direction * is_midnight.cumsum()
    return durations + pd.to_timedelta((days - days.min()).rename(durations.name), unit="D")


def _add_clock_times(dates: pd.Series, column: pd.Series) -> pd.Series:
    """Add the clock times in `column` to `dates`, unless `dates` already include them."""
    if column.dtype.kind == "m":
        clock = column
    elif column.dtype.kind == "M":
        clock = column - column.dt.normalize()
    else:
        clock = _parse_clock_times(get_time_text(column))
    time_of_day = dates - dates.dt.normalize()
    if not (time_of_day > pd.Timedelta(0)).any():
        return (dates + clock).rename(dates.name)
    differs = (time_of_day - clock).abs() >= pd.Timedelta(minutes=1)
    if differs.any():
        cell, location = describe_row(column, differs)
        raise ValueError(
            f"{dates.name!r} has its own clock times, which differ from {cell!r} in "
            f"{column.name!r}, {location}. Name one column with `time`."
        )
    # Of two columns that agree, the clock may have the seconds that the timestamp omits.
    if (time_of_day == time_of_day.dt.floor("min")).all() and clock.notna().all():
        return (dates.dt.normalize() + clock).rename(dates.name)
    return dates


def _assemble_dates(columns: pd.DataFrame) -> pd.Series:
    """Return the dates given by `columns`, which are named by `CALENDAR_FIELDS`."""
    fields = columns.rename(columns=str.lower)
    if "month" in fields and fields["month"].dtype.kind == "O":
        months = pd.to_datetime(fields["month"].str[:3], format="%b", errors="coerce").dt.month
        fields["month"] = months.fillna(pd.to_numeric(fields["month"], errors="coerce"))
    fields = fields.apply(pd.to_numeric, errors="coerce")
    dates = pd.to_datetime(fields if "day" in fields else fields.assign(day=1), errors="coerce")
    if dates.isna().any():
        _, location = describe_row(dates, dates.isna())
        raise ValueError(
            f"{list(columns)} don't form a date in {location}. Correct it, or give `time`."
        )
    return dates.rename("time")


def _apply_timezone(index: pd.DatetimeIndex, timezone: str) -> pd.DatetimeIndex:
    try:
        if index.tz:
            return index.tz_convert(timezone)
        return index.tz_localize(timezone, ambiguous="infer")
    except KeyError as error:
        raise ValueError(
            f"`timezone` {timezone!r} isn't a time zone, such as 'Europe/Berlin'."
        ) from error
