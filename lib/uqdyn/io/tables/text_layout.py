"""The separator, column names and first data line of a text table."""

import csv
import re
from contextlib import suppress
from dataclasses import dataclass, replace

from uqdyn.io.tables.cells import CLOCK, DATE, NUMBER, QUOTED, is_value
from uqdyn.io.tables.header import (
    Preamble,
    Row,
    build_column_names,
    find_value_columns,
    split_preamble,
)

WHITESPACE = "whitespace"
SEPARATORS = ("\t", ";", "|", ",", WHITESPACE)
NO_SEPARATOR = "\x1f"  # the ASCII unit separator, which a file of one column doesn't contain
# Spreadsheet error values such as #N/A, and labels such as #1, are data.
COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?]|\d|#+[,;\t])", re.I)
PROSE_WORD = re.compile(r"by|of|the|from|with|for|and|data|results?|output|log|file|\S*:", re.I)
VECTOR = re.compile(r"\(+([-+\d.eE]+(?: [-+\d.eE]+)+)\)+")  # OpenFOAM's (x y z)
WHITESPACE_FIELD = re.compile(r'"([^"]*)"|(\S+)')


@dataclass(frozen=True)
class TextLayout:
    """How a text file divides into fields.

    Attributes:
        separator: One character, or `WHITESPACE`.
        preamble: The rows above the data.
        names: One name per field of a data row.
        header_field_count: The number of leading fields that may hold data. The others follow a
            trailing separator.
    """

    separator: str
    preamble: Preamble
    names: list[str]
    header_field_count: int

    @property
    def delimiter(self) -> str:
        """The character between the fields that the parser receives."""
        return NO_SEPARATOR if self.separator == WHITESPACE else self.separator


def split_whitespace(line: str) -> list[str]:
    """Split `line` at runs of whitespace outside double quotes, dropping a trailing comment."""
    if "#" in line:
        line = re.sub(r"\s#(\s.*|[a-z].*)", "", line)
    if "(" in line:
        line = VECTOR.sub(r" \1 ", line)
    if '"' not in line:
        return line.split()
    return [quoted or bare for quoted, bare in WHITESPACE_FIELD.findall(line)]


def describe_field_count(line_number: int, actual_count: int, expected_count: int) -> str:
    """Return the error message for a line with `actual_count` fields, not `expected_count`."""
    return (
        f"line {line_number} has {actual_count} fields, but {expected_count} are expected. Every "
        "row must have as many fields as the header: complete or remove a truncated line or a "
        "footer, or give `separator` or `skip`."
    )


def find_layout(
    lines: dict[int, str], separator: str | None, decimal: str | None, starts_at_header: bool
) -> TextLayout:
    """Return the layout under which the header and the data have equal field counts.

    Without `separator`, the one of `SEPARATORS` that yields the most value columns is used. One
    that yields fewer is accepted only if a header confirms it.

    Args:
        lines: The file's first lines, by 1-based line number.
        separator: As for `read_table`.
        decimal: As for `read_table`.
        starts_at_header: As for `split_preamble`.

    Raises:
        ValueError: If no separator gives a consistent layout.
    """
    comments = {number: line for number, line in lines.items() if COMMENT.match(line)}
    content = {number: line for number, line in lines.items() if number not in comments}
    candidates = [separator] if separator else _list_separators(content, decimal)
    rows = {candidate: split_rows(content, candidate) for candidate in candidates}
    scores = {candidate: len(find_value_columns(rows[candidate])) for candidate in candidates}
    errors = []
    headerless_layouts: list[TextLayout] = []
    for candidate in sorted(candidates, key=lambda name: -scores[name]):
        if headerless_layouts and scores[candidate] < max(scores.values()):
            break
        try:
            preamble = split_preamble(rows[candidate], starts_at_header)
            layout = _match_header(preamble, candidate, lines, comments)
        except ValueError as error:
            errors.append(error)
            continue
        if layout.preamble.header:
            return layout
        if scores[candidate] == max(scores.values()):
            headerless_layouts.append(layout)
    if errors and not headerless_layouts:
        raise errors[0]
    return headerless_layouts[0]


def split_rows(lines: dict[int, str], separator: str) -> list[Row]:
    """Return the non-blank rows in `lines`, a mapping from line number to text."""
    if separator == WHITESPACE:
        rows = [Row(number, split_whitespace(line)) for number, line in lines.items()]
    else:
        line_numbers = list(lines)
        reader = csv.reader(lines.values(), delimiter=separator, skipinitialspace=separator != " ")
        rows, line_index = [], 0
        with suppress(csv.Error):  # an oversized field ends the preview; the parser reports it
            for fields in reader:
                unquoted = [re.sub(QUOTED, r"\1\2", field.strip()) for field in fields]
                rows.append(Row(line_numbers[line_index], unquoted))
                line_index = reader.line_num
    return [row for row in rows if any(row.fields)]


def _list_separators(lines: dict[int, str], decimal: str | None) -> list[str]:
    """Return the separators that divide most of the last half of `lines`.

    Raises:
        ValueError: If the lines could be two integer columns or one with decimal commas.
    """
    texts = {number: line.strip() for number, line in lines.items() if line.strip()}
    numbers = {number: text for number, text in texts.items() if NUMBER.fullmatch(text)}
    labels = [text for text in texts.values() if re.match(r"\W*[^\W\d]", text)]
    is_one_number_per_line = len(numbers) + len(labels) >= len(texts) > len(labels)
    commas = {number: text for number, text in numbers.items() if "," in text}
    if is_one_number_per_line and commas and not (labels and "," in labels[-1]):
        if decimal == "," or (decimal and labels) or len(commas) < len(numbers):
            return [NO_SEPARATOR]
        has_zero_padding = any(re.search(r",0\d", text) for text in commas.values())
        if not decimal and (labels or has_zero_padding):
            line_number, text = next(iter(commas.items()))
            raise ValueError(
                f"the comma of {text!r} in line {line_number} could mark decimals or thousands, "
                "or separate two columns. Give `decimal` or `separator`."
            )
    separators = []
    for separator in SEPARATORS:
        rows = split_rows(lines, separator)
        rows = rows[len(rows) // 2 :]
        if 2 * sum(len(row.fields) > 1 for row in rows) >= max(len(rows), 1):
            separators.append(separator)
    return separators or [NO_SEPARATOR]


def _match_header(
    preamble: Preamble, separator: str, lines: dict[int, str], comments: dict[int, str]
) -> TextLayout:
    """Return the layout of `preamble`, after checking its header against the first data row.

    Raises:
        ValueError: If their field counts differ.
    """
    data_row = preamble.first_data_row
    field_count = len(data_row.fields)
    filled_count = _count_filled_fields(data_row.fields)
    header = preamble.header
    if header and separator == WHITESPACE:
        header = replace(header, fields=_split_names(lines[header.line_number], data_row))
    elif header and _is_title(header, preamble):
        preamble, header = replace(preamble, titles=[*preamble.titles, header]), None
    if header is None:
        header = _find_comment_header(comments, separator, data_row)
    header_field_count = field_count
    if header:
        header_field_count = len(header.fields)
        # LabVIEW names a last column, Comment, that its rows omit.
        required_count = _count_filled_fields(header.fields) - (header.fields[-1] == "Comment")
        if required_count > field_count or header_field_count < filled_count:
            raise ValueError(
                describe_field_count(data_row.line_number, field_count, header_field_count)
                + f" The header is line {header.line_number}."
            )
    preamble = replace(preamble, header=header)
    names = build_column_names(preamble, field_count)
    return TextLayout(separator, preamble, names, header_field_count)


def _count_filled_fields(fields: list[str]) -> int:
    """Return the number of `fields` up to the last non-empty one."""
    return max((index + 1 for index, field in enumerate(fields) if field), default=0)


def _is_title(row: Row, preamble: Preamble) -> bool:
    """Return whether `row`, the last above the data, is one phrase above several columns."""
    is_phrase = len(row.fields) == 1 and not re.search(r"[,;|\t]", row.fields[0])
    has_several_columns = _count_filled_fields(preamble.first_data_row.fields) > 1
    is_below_phrases = all(len(title.fields) == 1 for title in preamble.titles)
    return is_phrase and has_several_columns and is_below_phrases


def _split_names(line: str, data_row: Row) -> list[str]:
    """Split a whitespace-separated header `line`, whose names may contain single spaces."""
    words = split_whitespace(line)
    aligned_names = re.split(r"\s{2,}|\t", line.strip())
    names_with_units = re.findall(r"\S+(?: [(\[][^)\]]*[)\]])?", line)
    candidates = [words] if '"' in line else [aligned_names, names_with_units]
    fields = data_row.fields
    for names in candidates:
        if len(names) == len(fields):
            return names
        has_timestamp = len(fields) > 1 and DATE.fullmatch(fields[0]) and CLOCK.fullmatch(fields[1])
        if has_timestamp and len(names) == len(fields) - 1:
            return [names[0], "", *names[1:]]
    return candidates[-1]


def _find_comment_header(comments: dict[int, str], separator: str, data_row: Row) -> Row | None:
    """Return the last comment above `data_row` if it has a name for each field and isn't prose."""
    texts = {
        number: line.lstrip("# \t")
        for number, line in comments.items()
        if number < data_row.line_number and re.search(r"\w", line)
    }
    if not texts:
        return None
    line_number = max(texts)
    names = split_rows({line_number: texts[line_number]}, separator)[0].fields
    if separator == WHITESPACE or len(names) == 1 < len(data_row.fields):
        names = _split_names(texts[line_number], data_row)
    has_equal_width = _count_filled_fields(data_row.fields) <= len(names) <= len(data_row.fields)
    if has_equal_width and not is_value(names[0]) and not any(map(PROSE_WORD.fullmatch, names)):
        return Row(line_number, names)
    return None
