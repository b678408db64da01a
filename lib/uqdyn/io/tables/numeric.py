"""Conversion of a column to numbers, and detection of undeclared missing-value sentinels."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from uqdyn.io.tables.cells import MISSING_MARKERS, describe_row

MAX_EXACT_INTEGER = 2**53
SAMPLE_ROW_COUNT = 1000
PLAIN_NUMBER = r"[+-]?(?:(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?|inf|infinity)"
DECIMAL_COMMA = r"[+-]?\d*,\d+(?:[eEdD][+-]?\d+)?"
AMBIGUOUS_COMMA = r"[+-]?[1-9]\d{0,2},\d{3}"
AMBIGUOUS_POINT = r"[+-]?[1-9]\d{0,2}\.\d{3}"

MIN_SENTINEL_MAGNITUDE = 999  # a smaller one, such as -99, needs more evidence
NINES = [
    float("9" * digit_count + "." + "9" * decimal_count)
    for digit_count in range(3, 11)
    for decimal_count in range(5)
]
SENTINELS = (
    *NINES,
    *(-value for value in NINES),
    *(-float(digit * digit_count) for digit in "12345678" for digit_count in range(3, 7)),
    *(-(10.0**exponent) for exponent in range(6, 20)),
    *(-99, -99.9, -99.99, -99.999, -999.25, -6999, -7999, 7777, 8888),
    *(-32768, -32767, 32767, 65535, -(2**31), 2**31 - 1, 2**32 - 1),
)
MIN_FILL_MAGNITUDE = 1e20  # fill values of NetCDF, SCPI instruments and float32's maximum
MIN_SENTINEL_DISTANCE = 1.5  # in units of the range of the column's other values
MIN_RELATIVE_SENTINEL_DISTANCE = 1 / 3  # in units of the sentinel's magnitude
MAX_NEGATIVE_FRACTION = 0.05  # of the sentinel, as in a nonnegative quantity with an offset
MIN_FILL_RATIO = 1e10


@dataclass(frozen=True)
class NumberFormat:
    """How a file writes numbers.

    Attributes:
        decimal: The decimal mark that the caller gave, or None.
        has_decimal_comma: Whether some cell of the file can only be read with a decimal comma.
        na_values: The caller's additional missing-value markers.
    """

    decimal: str | None = None
    has_decimal_comma: bool = False
    na_values: Sequence[str | float] = ()


def cast_plain_numbers(text: pa.Array) -> pa.Array:
    """Cast `text` to float64, with NaN for `MISSING_MARKERS` and null for blank cells.

    Raises:
        pyarrow.ArrowInvalid: If a cell is neither such a marker nor a number with a decimal point.
    """
    try:
        text[:SAMPLE_ROW_COUNT].cast(pa.float64())  # a failing cast is slow, so sample first
        return text.cast(pa.float64())
    except pa.ArrowInvalid:
        text = pc.ascii_lower(pc.ascii_trim_whitespace(text))
        text = pc.if_else(pc.equal(text, ""), None, text)
        text = pc.if_else(pc.is_in(text, pa.array(MISSING_MARKERS)), "nan", text)
        text[:SAMPLE_ROW_COUNT].cast(pa.float64())
        return text.cast(pa.float64())


def detect_decimal_comma(cells: pd.DataFrame) -> bool:
    """Return whether the first rows of `cells` hold a number whose comma can't group thousands."""
    for _, column in cells.iloc[:SAMPLE_ROW_COUNT].items():
        if column.dtype.kind == "O":
            text = _get_text(column)
            if (_match_pattern(text, DECIMAL_COMMA) & ~_match_pattern(text, AMBIGUOUS_COMMA)).any():
                return True
    return False


def convert_numbers(column: pd.Series, number_format: NumberFormat) -> pd.Series:
    """Return `column` as float64, or unchanged if it holds times or mostly text.

    Raises:
        ValueError: If numbers are mixed with text, or their decimal mark is ambiguous.
    """
    if column.dtype.kind in "Mm":
        return column
    markers = [str(value).strip().lower() for value in number_format.na_values]
    if column.dtype.kind in "fiub":
        numbers = column.astype(float)
    else:
        text = _get_text(column).str.lower()
        text = text.mask(text.isin([*MISSING_MARKERS, *markers]))
        text = _normalize_numbers(text, number_format)
        is_number = _match_pattern(text, PLAIN_NUMBER)
        is_invalid = text.notna() & ~is_number
        is_mostly_text = is_invalid.sum() > is_number.sum()
        if is_mostly_text and not _match_pattern(text[is_invalid], r"[+-]?\d[\d\s',.;]*").all():
            return column
        if is_invalid.any():
            cell, location = describe_row(column, is_invalid)
            raise ValueError(
                f"{column.name!r} holds numbers, but also {cell!r} in {location}. Correct that "
                "cell, list it in `na_values` or, if it groups thousands, give `decimal`."
            )
        values = pa.array(text).cast(pa.float64()).to_numpy(zero_copy_only=False)
        numbers = pd.Series(values, column.index, name=column.name)
    if not markers:
        return numbers
    marker_text = [marker.replace("−", "-").replace(",", ".") for marker in markers]
    marker_values = pd.to_numeric(marker_text, errors="coerce").astype(float)
    # The tolerance matches a marker that was stored in single precision.
    is_marker = np.zeros(len(numbers), bool)
    for value in marker_values:
        tolerance = 0 if value % 1 == 0 and abs(value) < MAX_EXACT_INTEGER else 1e-7
        is_marker |= np.isclose(numbers, value, rtol=tolerance, atol=0)
    return numbers.mask(is_marker)


def find_sentinel(column: pd.Series) -> str | None:
    """Describe a value of the float `column` that probably marks missing data, or return None.

    This is a heuristic. The value must be a conventional sentinel, and be distant from the other
    values. Unless it is large and negative, it needs three distinct other values, since it may be
    one level of a switch.
    """
    values = column.to_numpy()
    for extreme in (np.fmin.reduce(values), np.fmax.reduce(values)):
        is_fill = MIN_FILL_MAGNITUDE <= abs(extreme) < np.inf
        if not is_fill and not np.isclose(extreme, SENTINELS, rtol=1e-7, atol=0).any():
            continue
        others = values[np.isfinite(values) & (values != extreme) & ~np.isin(values, SENTINELS)]
        is_large_negative = extreme <= -MIN_SENTINEL_MAGNITUDE
        if not len(others):
            is_sentinel = is_large_negative
        elif is_fill:
            is_sentinel = abs(extreme) > MIN_FILL_RATIO * np.abs(others).max()
        else:
            is_distant = _is_distant(extreme, others)
            is_sentinel = is_distant and (is_large_negative or len(np.unique(others)) > 2)
        if is_sentinel:
            _, location = describe_row(column, column == extreme)
            return f"{column.name!r} holds {extreme:.10g} in {location}, far from its other values"
    return None


def _is_distant(extreme: float, others: np.ndarray) -> bool:
    """Return whether `extreme` is an outlier of `others`, or their only clearly negative value."""
    if extreme < 0 and others.min() > MAX_NEGATIVE_FRACTION * extreme:
        return True
    min_distance = max(
        MIN_SENTINEL_DISTANCE * np.ptp(others), MIN_RELATIVE_SENTINEL_DISTANCE * abs(extreme)
    )
    return bool(np.abs(others - extreme).min() > min_distance)


def _get_text(column: pd.Series) -> pd.Series:
    return column.astype("string[pyarrow]").str.strip()


def _match_pattern(text: pd.Series, pattern: str) -> pd.Series:
    return text.str.fullmatch(f"(?:{pattern})", na=False).astype(bool)


def _normalize_numbers(text: pd.Series, number_format: NumberFormat) -> pd.Series:
    """Rewrite the numbers in the lower-case `text` with a decimal point and no digit grouping."""
    text = text.str.replace("−", "-").replace({"true": "1", "false": "0"})
    if text.str.contains("d", regex=False).any():  # Fortran's double-precision exponent
        text = text.str.replace(r"([\d.])d([+-]?\d+)$", r"\1e\2", regex=True)
    decimal = number_format.decimal or _infer_decimal(text, number_format.has_decimal_comma)
    group_marks = " '’\xa0\u202f" + {",": ".", ".": ",", None: ""}[decimal]
    grouped = rf"[+-]?[1-9]\d{{0,2}}(?:[{group_marks}]\d{{2,3}})*[{group_marks}]\d{{3}}"
    is_grouped = _match_pattern(text, rf"{grouped}(?:[{decimal or '.'}]\d*)?")
    if decimal == ",":
        has_decimal_point = text.str.contains(".", regex=False, na=False) & ~is_grouped
        if has_decimal_point.any() and not text.str.contains(",", regex=False).any():
            return text  # this column, unlike the file's others, is written with points
    if is_grouped.any():
        text = text.mask(is_grouped, text.str.replace(f"[{group_marks}]", "", regex=True))
    return text.str.replace(",", ".") if decimal == "," else text


def _infer_decimal(text: pd.Series, has_decimal_comma: bool) -> str | None:
    """Return the decimal mark that `text` proves, or None if it has no comma to interpret.

    Raises:
        ValueError: If a comma or a point could also group thousands.
    """
    if _match_pattern(text, r"[+-]?\d{1,3}(?:,\d{3})+\.\d+").any():
        return "."
    if _match_pattern(text, "[+-]?\\d{1,3}(?:[. \xa0\u202f]\\d{3})+,\\d+").any():
        return ","
    has_comma = _match_pattern(text, DECIMAL_COMMA)
    has_point = _match_pattern(text, r"[+-]?\d*\.\d.*")
    if has_comma.any():
        is_grouping = (
            not has_decimal_comma and _match_pattern(text[has_comma], AMBIGUOUS_COMMA).all()
        )
        if not is_grouping and not has_point.any():
            return ","
        mark, is_ambiguous = "comma", has_comma
    elif (
        has_decimal_comma
        and has_point.any()
        and _match_pattern(text[has_point], AMBIGUOUS_POINT).all()
    ):
        mark, is_ambiguous = "point", has_point
    else:
        return None
    cell, location = describe_row(text, is_ambiguous)
    raise ValueError(
        f"in {text.name!r}, the {mark} of {cell!r} in {location} could mark decimals or "
        "thousands. Give `decimal`."
    )
