"""Classification of a table's leading rows as title, header, units or data."""

import re
from collections import Counter
from dataclasses import dataclass
from itertools import zip_longest

import numpy as np

from uqdyn.io.tables.cells import NUMBER, TIME_NAME, is_text, is_value

PREVIEW_ROW_COUNT = 200
MIN_UNAMBIGUOUS_LABEL_COUNT = 4
UNIT = re.compile(
    r"[(\[].*[)\]]|[^\s/]{0,3}(?:[/°%²³^][^\s/]{0,3})+|deg ?\w*|[yY]{2,4}-.*|hh:mm.*"
    r"|[kMGhcmµμun]?(?:s|m|g|l|L|V|A|W|Wh|J|N|Nm|Pa|Hz|bar|K|S|[oO]hm)|[CFh1]|[-=]+|sec|min|rpm|psi|ppm"
    r"|rad|dB|pH|ft|UTC|(?i:seconds?|volts?|amps?|celsius|kelvin|percent|meters|metres)"
    r"|TS|RN|Avg|Smp|Min|Max|Tot|Std"  # Campbell Scientific TOA5
)


@dataclass(frozen=True)
class Row:
    """A non-blank row: its 1-based first line and its stripped fields."""

    line_number: int
    fields: list[str]


@dataclass(frozen=True)
class Preamble:
    """The rows above a table's data.

    Attributes:
        titles: The rows above the header.
        header: The row of column names, or None if the table has none.
        units: The rows between the header and the data.
        first_data_row: The row at which the data starts.
    """

    titles: list[Row]
    header: Row | None
    units: list[Row]
    first_data_row: Row

    def list_notes(self) -> list[str]:
        """Return one note for the title rows and one for each row of units."""
        notes = [f"Read line {row.line_number} as units, not as data." for row in self.units]
        if self.titles:
            notes.insert(0, f"Skipped the title, which ends at line {self.titles[-1].line_number}.")
        return notes


def find_value_columns(rows: list[Row]) -> list[int]:
    """Return the indices of the columns with more values than text in the last half of `rows`."""
    rows_with_values = [row.fields for row in rows if any(map(is_value, row.fields))]
    columns = zip_longest(*rows_with_values[len(rows_with_values) // 2 :], fillvalue="")
    return [
        index
        for index, cells in enumerate(columns)
        if sum(map(is_value, cells)) > sum(map(is_text, cells))
    ]


def split_preamble(rows: list[Row], starts_at_header: bool) -> Preamble:
    """Classify the leading `rows` of a table.

    Args:
        rows: The table's first non-blank rows.
        starts_at_header: Whether the caller gave `skip`, so that a first row that names every
            column is the header.

    Raises:
        ValueError: If there is no data row, or two adjacent rows could each be the header.
    """
    value_columns = find_value_columns(rows)
    if not value_columns:
        if len(rows) < 2:
            raise ValueError("it has no rows.")
        return Preamble([], rows[0], [], rows[1])

    data_start = _find_data_start(rows, value_columns)
    leading_rows, first_data_row = rows[:data_start], rows[data_start]
    if not leading_rows:
        if _has_positional_labels(rows):
            return Preamble([], rows[0], [], rows[1])
        return Preamble([], None, [], first_data_row)

    leading_rows = _merge_index_name_row(leading_rows)
    # A row with repeated names is incomplete: it holds group labels or units.
    is_complete = [
        _has_all_names(row, value_columns) and not _has_duplicates(row.fields)
        for row in leading_rows
    ]
    header_index = len(leading_rows) - 1
    if starts_at_header and is_complete[0]:
        header_index = 0
    while header_index and _is_units_row(leading_rows[header_index]):
        if not any(_has_all_names(row, value_columns) for row in leading_rows[:header_index]):
            break
        if not _is_next_row(leading_rows[header_index], leading_rows[header_index - 1]):
            break
        header_index -= 1
    header = leading_rows[header_index]
    if header_index and is_complete[header_index - 1]:
        previous = leading_rows[header_index - 1]
        is_title = any(map(is_value, previous.fields)) or (
            _has_time_name(header) and not _has_time_name(previous)
        )
        if _is_next_row(header, previous) and not is_title:
            raise ValueError(
                f"line {previous.line_number} or line {header.line_number} could be the header. "
                f"Give `skip`: {previous.line_number - 1} if line {header.line_number} holds "
                f"units, or {header.line_number - 1} if it holds the names."
            )
    units = leading_rows[header_index + 1 :]
    return Preamble(leading_rows[:header_index], header, units, first_data_row)


def build_column_names(preamble: Preamble, column_count: int) -> list[str]:
    """Return `column_count` names as written, with `column<index>` for each unnamed column.

    Repeated names are prefixed with the group labels of the row above, as under merged cells.

    Raises:
        ValueError: If a name is repeated and no group label distinguishes the columns.
    """
    header = preamble.header or Row(0, [])
    names = (header.fields + [""] * column_count)[:column_count]
    if _has_duplicates(names) and preamble.titles:
        labels = preamble.titles[-1].fields
        group = ""
        for index, label in enumerate((labels + [""] * column_count)[:column_count]):
            group = label or group
            if names[index] or label:
                names[index] = f"{group} {names[index]}".strip()
    names = [name or f"column{index}" for index, name in enumerate(names)]
    if _has_duplicates(names):
        name, count = Counter(names).most_common(1)[0]
        raise ValueError(
            f"line {header.line_number} has {count} columns named {name!r}. Rename them or, if "
            "that line isn't the header, give `skip`."
        )
    return names


def _merge_index_name_row(leading_rows: list[Row]) -> list[Row]:
    """Move the index's name into the header, if pandas wrote it on a row below a MultiIndex."""
    if len(leading_rows) < 2:
        return leading_rows
    *titles, header, last_row = leading_rows
    index_name, *other_fields = last_row.fields
    has_only_index_name = index_name and other_fields and not any(other_fields)
    if not has_only_index_name or header.fields[0] or not _is_next_row(last_row, header):
        return leading_rows
    return [*titles, Row(header.line_number, [index_name, *header.fields[1:]])]


def _select_fields(row: Row, indices: list[int]) -> list[str]:
    return [row.fields[index] if index < len(row.fields) else "" for index in indices]


def _has_duplicates(names: list[str]) -> bool:
    given_names = [name for name in names if name]
    return len(set(given_names)) < len(given_names)


def _has_all_names(row: Row, value_columns: list[int]) -> bool:
    """Return whether `row` has text, and a name for each value column but an index column."""
    named_columns = [index for index in value_columns if index] or value_columns
    return all(_select_fields(row, named_columns)) and any(map(is_text, row.fields))


def _is_next_row(row: Row, previous: Row) -> bool:
    """Return whether `row` is on the line after `previous`, and has its field count."""
    return previous.line_number + 1 == row.line_number and len(previous.fields) == len(row.fields)


def _has_time_name(row: Row) -> bool:
    return any(TIME_NAME.fullmatch(field) for field in row.fields)


def _is_units_row(row: Row) -> bool:
    """Return whether at least half of the fields of `row` are unit symbols (a heuristic)."""
    fields = [field for field in row.fields if field]
    return 2 * sum(bool(UNIT.fullmatch(field)) for field in fields) >= len(fields)


def _find_data_start(rows: list[Row], value_columns: list[int]) -> int:
    """Return the index in `rows` of the first data row.

    From the first row with only values in `value_columns`, the data extends upwards over rows with
    missing values or stray text, so that conversion reports those and they never become a header.
    """
    selections = [_select_fields(row, value_columns) for row in rows]
    value_counts = [sum(map(is_value, fields)) for fields in selections]
    has_text = [any(map(is_text, fields)) for fields in selections]
    # A lone date or number may be part of the title, so two values are required where possible.
    scores = [0 if text else min(n, 2) for n, text in zip(value_counts, has_text, strict=True)]
    start = scores.index(max(scores)) if any(scores) else len(rows) - 1
    while start:
        previous = rows[start - 1]
        has_header_above = any(
            _has_all_names(row, value_columns) and not any(map(is_value, row.fields))
            for row in rows[: start - 1]
        )
        is_units = all(UNIT.fullmatch(field) for field in previous.fields if field)
        if is_units and len(previous.fields) > 1 and not value_counts[start - 1]:
            is_data = False
        elif has_text[start - 1]:
            is_data = has_header_above and value_counts[start - 1] > 0 and not is_units
        else:
            is_data = has_header_above or not any(map(is_text, previous.fields))
        if not is_data:
            break
        start -= 1
    return start


def _has_positional_labels(rows: list[Row]) -> bool:
    """Return whether the first row is pandas' default header, 0, 1, 2... (a heuristic).

    Fewer than `MIN_UNAMBIGUOUS_LABEL_COUNT` labels could be data. They are a header if the rows
    below hold no integers and don't continue from them.
    """
    has_index = rows[0].fields[0] == ""
    labels = rows[0].fields[has_index:]
    if len(rows) < 3 or labels != [str(index) for index in range(len(labels))]:
        return False
    if has_index:
        return True
    try:
        first_column = np.array([float(row.fields[0].replace(",", ".")) for row in rows])
    except ValueError:
        return True
    steps = np.abs(np.diff(first_column))
    if np.allclose(steps, steps[0], rtol=0.01):
        return False
    if len(labels) >= MIN_UNAMBIGUOUS_LABEL_COUNT or steps[0] > 10 * steps[1:].max():
        return True
    numbers = [field for row in rows[1:] for field in row.fields if NUMBER.fullmatch(field)]
    return len(labels) > 1 and not any(number.lstrip("-").isdigit() for number in numbers)
