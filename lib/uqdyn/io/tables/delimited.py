"""Parsing of delimited text with `pyarrow.csv`, and verification that no line is lost."""

import io
import re
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from uqdyn.io.tables.cells import QUOTED, RawTable
from uqdyn.io.tables.header import PREVIEW_ROW_COUNT
from uqdyn.io.tables.numeric import DECIMAL_COMMA, MAX_EXACT_INTEGER, cast_plain_numbers
from uqdyn.io.tables.text_layout import (
    COMMENT,
    NO_SEPARATOR,
    WHITESPACE,
    TextLayout,
    describe_field_count,
    find_layout,
    split_rows,
    split_whitespace,
)

BLOCK_BYTE_COUNT = 2**22
BYTE_ORDER_MARK = "\ufeff"


def read_delimited(
    path: Path, separator: str | None, decimal: str | None, skip: int | None, encoding: str
) -> RawTable:
    """Read the text table at `path`. The other parameters are those of `read_table`.

    Raises:
        ValueError: If the text isn't in `encoding`, or a line isn't a title, the header, its
            units, a comment or a row with the header's field count.
    """
    try:
        lines = _read_preview(path, skip or 0, encoding)
        layout = find_layout(lines, separator, decimal, starts_at_header=skip is not None)
        # Beside decimal commas, a point may group thousands, so the text must be kept.
        keep_text = decimal == "," or _contains_decimal_comma(lines, layout)
        has_padded_quotes = any(f'{layout.separator} "' in line for line in lines.values())
        rewrite = layout.separator == WHITESPACE or has_padded_quotes
        return _parse_rows(path, layout, encoding, keep_text=keep_text, rewrite=rewrite)
    except OSError as error:
        if error.errno:
            raise
        raise ValueError(f"it can't be read or decompressed: {error}") from error
    except (UnicodeError, pa.ArrowInvalid) as error:
        if isinstance(error, pa.ArrowInvalid) and "UTF8" not in str(error):
            raise ValueError(
                f"its lines can't be parsed ({error}). Check that every quote is closed."
            ) from error
        raise ValueError(
            f"it isn't {encoding} text ({error}). Save it as UTF-8, or give `encoding`, such as "
            "'cp1252' or 'utf-16'."
        ) from error


def _open_text(path: Path, encoding: str) -> io.TextIOWrapper:
    """Open `path` with universal newlines, decompressing by its suffix."""
    return io.TextIOWrapper(pa.input_stream(path), encoding)


def _read_preview(path: Path, skip: int, encoding: str) -> dict[int, str]:
    """Return the lines after the first `skip`, by line number, up to `PREVIEW_ROW_COUNT` rows."""
    lines, row_count = {}, 0
    with _open_text(path, encoding) as file:
        for line_number, line in islice(enumerate(file, start=1), skip, None):
            if "\0" in line:
                raise UnicodeError(f"line {line_number} contains a NUL character")
            lines[line_number] = line.removeprefix(BYTE_ORDER_MARK)
            row_count += bool(line.strip()) and not COMMENT.match(line)
            if row_count == PREVIEW_ROW_COUNT:
                break
    return lines


def _contains_decimal_comma(lines: dict[int, str], layout: TextLayout) -> bool:
    rows = split_rows(lines, layout.separator)
    return any(re.fullmatch(DECIMAL_COMMA, field) for row in rows for field in row.fields)


def _rewrite_lines(path: Path, encoding: str, separator: str) -> pa.Buffer:
    """Return the text at `path` as UTF-8, without the padding that `pyarrow.csv` doesn't accept.

    Whitespace that separates fields becomes `NO_SEPARATOR`. After any other `separator`, spaces
    before an opening quote are removed.
    """
    output = pa.BufferOutputStream()
    with _open_text(path, encoding) as file:
        while lines := file.readlines(BLOCK_BYTE_COUNT):
            lines[0] = lines[0].removeprefix(BYTE_ORDER_MARK)
            if separator == WHITESPACE:
                text = "".join(NO_SEPARATOR.join(split_whitespace(line)) + "\n" for line in lines)
            else:
                text = re.sub(f'(?<={re.escape(separator)}) +"', '"', "".join(lines))
            output.write(text.encode())
    return output.getvalue()


def _parse_rows(
    path: Path, layout: TextLayout, encoding: str, *, keep_text: bool, rewrite: bool
) -> RawTable:
    """Parse every data row, through `_rewrite_lines` if `rewrite`.

    Unless `keep_text`, plain numbers are converted block by block, which bounds the memory.
    """
    first_line_number = layout.preamble.first_data_row.line_number
    skipped_rows, invalid_rows = [], []

    def handle_invalid_row(row: pa.csv.InvalidRow) -> str:
        if COMMENT.match(row.text) or not row.text.strip(f" \t\x1a{layout.delimiter}"):
            skipped_rows.append(row.number)
            return "skip"
        invalid_rows.append(row)
        return "error"

    source = _rewrite_lines(path, encoding, layout.separator) if rewrite else path
    read_options = pa.csv.ReadOptions(
        use_threads=False,  # row numbers are known only in a serial read
        block_size=BLOCK_BYTE_COUNT,
        skip_rows=first_line_number - 1,
        column_names=layout.names,
        encoding="utf8" if rewrite else encoding,
    )
    parse_options = pa.csv.ParseOptions(
        delimiter=layout.delimiter,
        newlines_in_values=True,
        ignore_empty_lines=False,
        invalid_row_handler=handle_invalid_row,
    )
    convert_options = pa.csv.ConvertOptions(
        column_types=dict.fromkeys(layout.names, pa.string()),
        null_values=[""],
        strings_can_be_null=True,
    )
    chunks: dict[str, list[pa.Array]] = {name: [] for name in layout.names}
    try:
        with pa.csv.open_csv(source, read_options, parse_options, convert_options) as reader:
            for batch in reader:
                for name, column_chunks in chunks.items():
                    is_text = keep_text or (column_chunks and column_chunks[-1].type == pa.string())
                    column_chunks.append(batch[name] if is_text else _convert_chunk(batch[name]))
    except pa.ArrowInvalid as error:
        if not invalid_rows:
            raise
        row = invalid_rows[0]
        line_number = _find_line_number(path, encoding, row)
        message = describe_field_count(line_number, row.actual_columns, row.expected_columns)
        if row.text.count('"') % 2:
            message = f"line {line_number} has a quote that is never closed."
        raise ValueError(message) from error
    cells = _assemble_cells(chunks, layout, skipped_rows)
    return RawTable(cells, layout.preamble.list_notes())


def _find_line_number(path: Path, encoding: str, row: pa.csv.InvalidRow) -> int:
    """Return the line of `row`, which exceeds `row.number` after quoted line breaks."""
    text = row.text.splitlines()[0]
    with _open_text(path, encoding) as file:
        lines = islice(enumerate(file, start=1), row.number - 1, None)
        return next((number for number, line in lines if line.rstrip("\n") == text), row.number)


def _convert_chunk(text: pa.Array) -> pa.Array:
    """Return `text` as float64 if that loses nothing. Empty cells stay null; markers become NaN."""
    try:
        numbers = cast_plain_numbers(text)
    except pa.ArrowInvalid:
        return text
    return text if (pc.max(pc.abs(numbers)).as_py() or 0) > MAX_EXACT_INTEGER else numbers


def _assemble_cells(
    chunks: dict[str, list[pa.Array]], layout: TextLayout, skipped_rows: list[int]
) -> pd.DataFrame:
    """Consume `chunks` and return their rows, indexed by line number, without blank rows.

    Raises:
        ValueError: If a quoted field contains data rows, or a value has no header field.
    """
    row_count = sum(map(len, chunks[layout.names[0]]))
    first_line_number = layout.preamble.first_data_row.line_number
    line_numbers = first_line_number + np.arange(row_count + len(skipped_rows))
    line_numbers = np.delete(line_numbers, np.array(skipped_rows, int) - first_line_number)
    is_blank = np.ones(row_count, bool)
    is_comment = np.zeros(row_count, bool)
    columns = {}
    for index, name in enumerate(layout.names):
        column_chunks = chunks.pop(name)
        data_type = column_chunks[-1].type
        column = pa.chunked_array([chunk.cast(data_type) for chunk in column_chunks])
        is_empty = column.is_null()
        if data_type == pa.string():
            line_numbers = line_numbers + _count_quoted_breaks(column, layout, line_numbers)
            column = pc.utf8_trim_whitespace(column)
            if any(pc.any(pc.starts_with(column, quote)).as_py() for quote in "'\""):
                column = pc.replace_substring_regex(column, QUOTED, r"\1\2")
            is_empty = pc.equal(column, "").fill_null(True)
            column = pc.if_else(is_empty, None, column)
            if index == 0:
                is_comment = pc.starts_with(column, "# ").fill_null(False).to_numpy()
        is_filled = ~is_empty.to_numpy()
        if index >= layout.header_field_count and is_filled.any():
            line_number = line_numbers[is_filled.argmax()]
            message = describe_field_count(line_number, index + 1, layout.header_field_count)
            raise ValueError(message)
        is_blank &= ~is_filled
        columns[name] = column.to_pandas()
        del column, column_chunks
        pa.default_memory_pool().release_unused()
    cells = pd.DataFrame(columns, copy=False)
    cells.index = pd.Index(line_numbers)
    # In a file of one column, an inner blank line is a missing value.
    if layout.header_field_count == 1 and not is_blank.all():
        is_blank[: np.flatnonzero(~is_blank)[-1]] = False
    is_dropped = is_blank | is_comment
    return cells[~is_dropped] if is_dropped.any() else cells


def _count_quoted_breaks(
    column: pa.ChunkedArray, layout: TextLayout, line_numbers: np.ndarray
) -> np.ndarray:
    """Return, for each row, the number of line breaks inside the earlier cells of `column`.

    Raises:
        ValueError: If a cell contains a data row, as after an unclosed quote.
    """
    break_counts = pc.count_substring(column, "\n").fill_null(0).to_numpy()
    offsets = np.cumsum(break_counts) - break_counts
    for index in np.flatnonzero(break_counts):
        for line in column[index].as_py().splitlines()[1:]:
            if line.count(layout.delimiter) == len(layout.names) - 1 and re.search(r"\d", line):
                line_number = line_numbers[index] + offsets[index]
                raise ValueError(f"line {line_number} has a quote that is never closed.")
    return offsets
