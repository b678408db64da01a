"""The unconverted cells of a table, and the syntax of the values that a cell may hold."""

import re
from dataclasses import dataclass, field

import pandas as pd

from uqdyn.core.date_formats import MONTH_PATTERN

MISSING_MARKERS = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-", "--", "–", "—", "?")
NUMBER = re.compile(
    r"[+−-]?(?:(?:\d+|\d{1,3}(?:[\s'.,]\d{3})+)(?:[.,]\d*)?|[.,]\d+|inf)(?:[ed][+−-]?\d+)?", re.I
)
CLOCK = re.compile(r"(?:\d+ days?,? )?\d+:\d\d(?::\d\d)?(?:[.,]\d+)?(?: ?[AP]M)?", re.I)
DATE = re.compile(
    r"(?:[a-z]{3,9},? )?"  # weekday
    r"(?:\d{1,4}(?P<mark>[-/.])\d\d?(?P=mark)(?:\d{4}|\d\d?)|\d{4}-\d\d$|\d{8}(?=[T _]\d)"
    r"|\d\d?[ ./-]+[^\W\d]{3,9}[ .,/-]+(?:19|20)\d\d"  # a month's name in any language
    rf"|\d{{1,4}}[ ./-]*{MONTH_PATTERN}[ .,/-]*\d{{2,4}}"
    rf"|{MONTH_PATTERN}\.? \d\d?,?(?: [\d:]+)? \d{{4}})"
    r"(?:[T ,_:-]+\d.*|Z)?",
    re.I,
)
# Quarters, weeks and months, such as 2024Q1, 2024-W05, 03/2024 and Mar-24.
PERIOD = re.compile(
    r"\d{4}[ -]?[QWM]\d\d?(?:-\d)?|Q[1-4][ /-]?\d{2,4}|\d\d?/\d{4}|\d{4}/\d\d?"
    rf"|\d{{1,4}}[ -]{MONTH_PATTERN}|{MONTH_PATTERN}[ ./-]*\d{{1,4}}",
    re.I,
)
UNIT_SUFFIX = r" ?(?:\(.*\)|\[.*\]|[/_ ](?:s|sec|ms|us|ns|min|h|stamp|utc))?"
TIME_NAME = re.compile(
    rf"(?:% )?(?:times?|timestamp|date[ _/]?time|date|elapsed|seconds){UNIT_SUFFIX}", re.I
)
QUOTED = r"""^(?:"(.*)"|'(.*)')$"""
GENERATED_NAME = re.compile(r"column\d+|Unnamed: \d+|__index_level_0__")


@dataclass
class RawTable:
    """A table's data rows before conversion.

    Attributes:
        cells: One column per field, as text unless the file format or the parser typed it. The
            index holds each row's 1-based line number, or its row number in a binary file.
        notes: Descriptions of the file's content that is not in `cells`.
    """

    cells: pd.DataFrame
    notes: list[str] = field(default_factory=list)


def is_value(cell: str) -> bool:
    """Return whether the stripped `cell` is a number, a boolean, a date or a clock time."""
    if cell.lower() in ("true", "false"):
        return True
    return any(pattern.fullmatch(cell) for pattern in (NUMBER, DATE, CLOCK))


def is_text(cell: str) -> bool:
    """Return whether the stripped `cell` is neither a value nor a missing-value marker."""
    return cell.lower() not in MISSING_MARKERS and not is_value(cell)


def describe_row(column: pd.Series, is_selected: pd.Series) -> tuple[str, str]:
    """Return the text and the location of the first cell of `column` where `is_selected` holds."""
    position = int(is_selected.to_numpy(bool).argmax())
    location = f"data row {position + 1:,} (line {column.index[position]})"
    return str(column.iloc[position]).strip(), location
