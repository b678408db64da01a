"""Inference of the strptime formats that a column of dates could have."""

import re
import statistics
import warnings

import pandas as pd
from pandas.tseries.api import guess_datetime_format

MONTH_PATTERN = (
    r"(?:jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)"
)
FORMAT_SAMPLE_COUNT = 20
UTC_OFFSET = r":\d\d(?:\.\d+)? ?(?:Z|UTC|GMT|[+-]\d\d(?::?\d\d)?)$"
TWELVE_HOUR_CLOCK = re.compile(r"\d\d?(:[\d:.]+ ?)[AP]M", re.I)
SHORT_YEAR = re.compile(r"(\d\d?([-/.])\d\d?\2)(\d\d)\b")


def list_date_formats(text: pd.Series) -> list[str]:
    """Return the strptime formats that the dates in `text` could have."""
    cells = text.dropna()
    first_cell = cells.iloc[0] if len(cells) else ""
    if re.match(r"\d{4}-?\d\d(?![/.])", first_cell):
        return ["ISO8601"]
    if re.fullmatch(rf"{MONTH_PATTERN}[ -]\d{{4}}", first_cell, re.I):
        return [f"{month}{first_cell[-5]}%Y" for month in ("%b", "%B")]
    if re.fullmatch(r"\d\d?/\d{4}", first_cell):
        return ["%m/%Y"]
    samples = list(cells.iloc[:: 1 + len(cells) // FORMAT_SAMPLE_COUNT])
    # pandas infers a 12-hour clock's format only from an hour that equals its 24-hour value.
    samples = [TWELVE_HOUR_CLOCK.sub(r"11\1AM", cell) for cell in samples]
    short_year = SHORT_YEAR.match(first_cell)
    samples = [SHORT_YEAR.sub(r"\g<1>20\3", cell, 1) if short_year else cell for cell in samples]
    has_short_named_year = re.match(r"\d\d?[ -][A-Za-z]{3}[ -]\d\d\b", first_cell)
    if has_short_named_year:
        samples = [re.sub(r"(?<=[A-Za-z][ -])(?=\d\d\b)", "20", cell, count=1) for cell in samples]
    # Dates that start with the year put the day last, and dates with dots put it first.
    if re.match(r"\d{4}", first_cell):
        day_first_options = [False]
    elif re.match(r"\d+\.", first_cell):
        day_first_options = [True]
    else:
        day_first_options = [True, False]
    formats = []
    for day_first in day_first_options:
        # A sample such as 05/05/2024 may give another format, so the most frequent is used.
        with warnings.catch_warnings(action="ignore"):
            guesses = list(
                filter(None, (guess_datetime_format(cell, day_first) for cell in samples))
            )
        if guesses and "%Y" in statistics.mode(guesses):
            formats.append(statistics.mode(guesses))
    if short_year or has_short_named_year:
        formats = [date_format.replace("%Y", "%y") for date_format in formats]
    if short_year and formats:
        formats.append(short_year[2].join(["%y", "%m", "%d"]) + formats[0][len("%d.%m.%y") :])
    return list(dict.fromkeys(formats))
