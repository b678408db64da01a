"""Detection of long format: one row per time and series, with a column that names the series."""

import re

import numpy as np
import pandas as pd

SAMPLE_ROW_COUNT = 200_000
KEY_NAME = re.compile(
    r"(?:tag|sensor|variable|channel|signal|parameter|metric|series|station|device|field|point)"
    r"[ _]?(?:name|id)?|name|id|key",
    re.I,
)
MIN_REPEATED_TIME_FRACTION = 0.3
MAX_STEP_RATIO = 0.5  # of a value's mean step within one series to its mean step between rows


def find_series_key(table: pd.DataFrame) -> str | None:
    """Return the name of a column that assigns the rows of `table` to several series, if any.

    `table` is indexed by its times, as dates, durations or numbers.
    """
    sample = table.iloc[:SAMPLE_ROW_COUNT]
    for name, column in sample.items():
        is_candidate = column.dtype.kind == "O" or KEY_NAME.fullmatch(name)
        if is_candidate and _is_series_key(column, sample.drop(columns=name)):
            return name
    return None


def _is_series_key(column: pd.Series, others: pd.DataFrame) -> bool:
    """Return whether the labels in `column` share times, restart the time, or alternate.

    This is a heuristic. Alternating labels, unlike a state or a weekday, must also separate the
    values, and either have a `KEY_NAME` or arrive in bursts.
    """
    codes, labels = pd.factorize(column)
    if not 2 <= len(labels) <= len(column) / 2 or (codes < 0).mean() > 0.5:
        return False
    times = column.index
    repeats_time = times.duplicated() & ~pd.MultiIndex.from_arrays([times, codes]).duplicated()
    if repeats_time.mean() > MIN_REPEATED_TIME_FRACTION:
        return True
    changes = np.diff(codes) != 0
    steps = np.asarray(times[1:] - times[:-1]).astype(float)
    if changes.sum() == len(labels) - 1:
        return bool((steps[changes] * np.median(steps) < 0).all())
    has_bursts = np.quantile(np.abs(steps), 0.3) < 0.5 * np.abs(steps).mean()
    if not KEY_NAME.fullmatch(str(column.name)) and not (has_bursts and changes.mean() > 0.9):
        return False
    values = others.select_dtypes("number").reset_index(drop=True)
    step_ratios = values.groupby(codes).diff().abs().mean() / values.diff().abs().mean()
    is_cyclic = changes.mean() > 0.9
    return bool((step_ratios < MAX_STEP_RATIO).any() or (is_cyclic and has_bursts))
