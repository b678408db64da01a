"""The step of a time axis: its inference, positions measured in steps, and future times.

Times may be numbers, datetime64, timedelta64, pandas periods or cftime dates of any CF calendar.
"""

from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import cftime
import numpy as np
import pandas as pd
import xarray as xr

SECONDS_PER_DAY = 86_400
MEAN_DAYS_PER_MONTH = 365.25 / 12
TICKS_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
WEEKDAYS = "1111100"
LAST_DAY = 31
DAYS_PER_WEEK = 7
# A mid-month stamp lies this many days after the start of a month of `length` days.
MID_MONTH_ANCHORS = {
    "midpoint": lambda length: length / 2,
    "midpoint_date": lambda length: length // 2,
    "median_date": lambda length: (length - 1) // 2,
}

# Heuristic thresholds of the inference.
SIGNIFICANT_DIGITS = 9  # of a step that is a mean of unequal or floating-point differences
MAX_RELATIVE_STEP_DEVIATION = 0.5  # from the median; a larger difference is a gap
MIN_EXACT_STEP_FRACTION = 0.9  # the other differences are then clock changes or resets
MIN_CALENDAR_STEP_SECONDS = 80_000  # a day, less a clock change
MAX_MONTH_JITTER_DAYS = 3
MID_MONTH_DAYS = range(13, 18)
FREQUENCY_SAMPLE_LENGTH = 12
MIN_WEEKDAY_FREQUENCY = 0.25  # of a working weekday, relative to the most frequent weekday
MIN_WORKING_DAY_COVERAGE = 0.75
MIN_CUSTOM_WEEKMASK_SPAN_DAYS = 21
MIN_ROUNDED_INTEGER_STEP = 100  # from here on, integer times with jitter continue as integers

MonthAnchor = int | str  # a day of the month, clipped to its length, or a mid-month anchor


@dataclass(frozen=True)
class TimeStep:
    """A fixed step, or a calendar step whose duration varies.

    Attributes:
        size: The step in the times' own unit, or in seconds for dates and durations. For a
            calendar step it is the typical duration.
        frequency: A pandas offset alias such as "7D", "B" or "BME", applied to local time.
        weekmask: The working days of frequency "C", from Monday, such as "1111110".
        month_count: The months per step of a monthly, quarterly or yearly axis.
        month_anchor: The day of those months (31 is the last), or a key of `MID_MONTH_ANCHORS`.
    """

    size: float
    frequency: str | None = None
    weekmask: str | None = None
    month_count: int | None = None
    month_anchor: MonthAnchor | None = None

    @classmethod
    def infer(cls, times: Any) -> "TimeStep | None":
        """Infer the step of `times`, which may be unsorted and have duplicates or gaps.

        Returns None for fewer than two distinct times. Raises ValueError as `to_time_index` does.
        """
        index = _to_instants(times).dropna().unique().sort_values()
        if len(index) < 2:
            return None
        differences = _subtract_times(index[1:], index[:-1])
        size = _estimate_step_size(differences, exact=index.dtype.kind != "f")
        if not _is_dated(index) or differences.min() < MIN_CALENDAR_STEP_SECONDS:
            return cls(size)

        dates = _drop_time_zone(index)
        month_differences = np.diff(_get_month_ordinals(dates))
        monthly, month_jitter = None, np.inf
        if month_differences.min() >= 1:
            anchor, month_jitter = _fit_month_anchor(dates, None)
            month_count = int(np.quantile(month_differences, 0.5, method="lower"))
            monthly = cls(size, month_count=month_count, month_anchor=anchor)
        if month_jitter == 0:
            return monthly
        if isinstance(dates, pd.DatetimeIndex):
            frequency, weekmask = _infer_frequency(dates)
            if frequency:
                return cls(size, frequency, weekmask)
        is_uneven = np.any(differences % differences.min())
        return monthly if is_uneven and month_jitter <= MAX_MONTH_JITTER_DAYS else cls(size)

    @property
    def is_calendar(self) -> bool:
        """Whether the step follows a calendar instead of having a fixed size."""
        return self.frequency is not None or self.month_count is not None

    def compute_positions(self, times: Any) -> np.ndarray:
        """Return each time's distance from `times[0]` in steps, as float64 of shape (time,).

        A time between two steps has a fractional position. `times` needn't be sorted.
        """
        index = _to_instants(times)
        if len(index) == 0:
            return np.empty(0)
        if self.month_count and _is_dated(index):
            dates = _drop_time_zone(index)
            anchor, _ = _fit_month_anchor(dates, self.month_anchor)
            ordinals = _get_month_ordinals(dates)
            residuals = _compute_residual_days(dates, anchor)
            months = ordinals - ordinals[0] + (residuals - residuals[0]) / MEAN_DAYS_PER_MONTH
            return months / self.month_count
        if self.frequency and isinstance(index, pd.DatetimeIndex):
            dates = _drop_time_zone(index)
            offset = self._create_offset()
            grid = pd.date_range(offset.rollback(dates.min()), dates.max() + offset, freq=offset)
            positions = np.interp(
                _subtract_times(dates, grid[0]), compute_elapsed(grid), np.arange(len(grid))
            )
            return positions - positions[0]
        return compute_elapsed(index) / self.size

    def compute_future_times(self, times: Any, leads: np.ndarray) -> pd.Index:
        """Return the times `leads` steps after `times[-1]`, in the type and name of `times`.

        Args:
            times: The ascending times of a history; its last time is enough.
            leads: Non-negative integers of shape (lead,).
        """
        original = to_time_index(times)
        leads = np.asarray(leads, np.int64)
        index = _to_instants(original)
        if self.month_count and _is_dated(index):
            dates = _add_months(_drop_time_zone(index), leads * self.month_count, self.month_anchor)
            future = _restore_time_zone(dates, index)
        elif self.frequency and isinstance(index, pd.DatetimeIndex):
            last = _drop_time_zone(index[-1:])
            offset = self._create_offset()
            grid = pd.date_range(last[0] + offset, periods=leads.max(initial=0), freq=offset)
            future = _restore_time_zone(last.append(grid)[leads], index)
        else:
            future = _add_fixed_steps(index, leads, self.size)
        if isinstance(original, pd.PeriodIndex):
            future = future.to_period(original.freq)
        return future.rename(original.name)

    def to_dict(self) -> dict[str, Any]:
        """Return the JSON-serialisable description that `from_dict` reads."""
        return {
            "size": self.size,
            "frequency": self.frequency,
            "weekmask": self.weekmask,
            "month_count": self.month_count,
            "month_anchor": self.month_anchor,
        }

    @classmethod
    def from_dict(cls, description: dict[str, Any]) -> "TimeStep":
        """Invert `to_dict`. Only the key "size" is required."""
        return cls(
            size=description["size"],
            frequency=description.get("frequency"),
            weekmask=description.get("weekmask"),
            month_count=description.get("month_count"),
            month_anchor=description.get("month_anchor"),
        )

    def _create_offset(self) -> pd.DateOffset:
        if self.weekmask:
            return pd.offsets.CustomBusinessDay(weekmask=self.weekmask)
        return pd.tseries.frequencies.to_offset(self.frequency)


def to_time_index(times: Any) -> pd.Index:
    """Convert a one-dimensional array or index of times to the pandas index of their type.

    Raises:
        ValueError: If `times` holds anything but numbers, dates, durations or periods.
    """
    index = times if isinstance(times, pd.Index) else pd.Index(np.asarray(times))
    if isinstance(index, pd.PeriodIndex | xr.CFTimeIndex):
        return index
    if index.dtype == object and len(index) and isinstance(index[0], cftime.datetime):
        return xr.CFTimeIndex(index.to_numpy(), name=index.name)
    if index.dtype.kind == "M" or index.inferred_type in ("date", "datetime"):
        # Python datetimes with several UTC offsets have no common zone but UTC.
        has_offsets = index.dtype == object and getattr(index[0], "tzinfo", None) is not None
        return pd.DatetimeIndex(pd.to_datetime(index, utc=True) if has_offsets else index)
    if index.dtype.kind == "m" or index.inferred_type == "timedelta":
        return pd.TimedeltaIndex(index)
    if index.dtype == object:
        index = index.infer_objects()
    if index.dtype.kind not in "fiu":
        example = f" such as {index[0]!r}" if len(index) else ""
        raise ValueError(
            f"Times must be numbers, dates, durations or periods; got {index.dtype}{example}."
        )
    return (
        index if isinstance(index.dtype, np.dtype) else pd.Index(index.to_numpy(), name=index.name)
    )


def compute_elapsed(times: Any) -> np.ndarray:
    """Return `times - times[0]` as float64, in seconds for dates and durations.

    The subtraction precedes the conversion, so epoch nanoseconds keep their resolution.
    """
    index = _to_instants(times)
    if index.dtype.kind == "f":
        index = index.astype(float)
    return _subtract_times(index, index[0]) if len(index) else np.empty(0)


def _to_instants(times: Any) -> pd.Index:
    """Apply `to_time_index`, with periods as their start times and integers as int64."""
    index = to_time_index(times)
    if isinstance(index, pd.PeriodIndex):
        return index.to_timestamp()
    return index.astype(np.int64) if index.dtype.kind in "iu" else index


def _is_dated(index: pd.Index) -> bool:
    return isinstance(index, pd.DatetimeIndex | xr.CFTimeIndex)


def _subtract_times(later: pd.Index, earlier: Any) -> np.ndarray:
    """Return `later - earlier` as float64, in seconds for dates and durations."""
    if isinstance(later, xr.CFTimeIndex):
        differences = (later.to_numpy() - np.asarray(earlier)).astype("m8[us]")
    else:
        differences = np.asarray(later - earlier)
    if differences.dtype.kind == "m":
        return differences / np.timedelta64(1, "s")
    return differences.astype(float)


def _estimate_step_size(differences: np.ndarray, *, exact: bool) -> float:
    """Average the differences near their median, unless they are `exact` and nearly all equal."""
    median = np.quantile(differences, 0.5, method="lower")
    typical = differences[np.abs(differences / median - 1) < MAX_RELATIVE_STEP_DEVIATION]
    if exact and np.mean(typical == median) >= MIN_EXACT_STEP_FRACTION:
        return float(median)
    return float(f"{typical.mean():.{SIGNIFICANT_DIGITS}g}")


def _add_fixed_steps(index: pd.Index, leads: np.ndarray, size: float) -> pd.Index:
    """Return `index[-1] + leads * size`, in integer arithmetic unless the times are floats."""
    last = index[-1]
    exact_size = Fraction(str(size))
    if isinstance(index, xr.CFTimeIndex):
        microseconds = _multiply_and_round(leads, exact_size * TICKS_PER_SECOND["us"])
        return xr.CFTimeIndex(last + microseconds.astype("m8[us]").astype(object))
    if index.dtype.kind in "Mm":
        unit = index.unit
        if unit != "ns" and (exact_size * TICKS_PER_SECOND[unit]).denominator != 1:
            unit = "us"  # nanoseconds would span only the years 1678 to 2262
        ticks = _multiply_and_round(leads, exact_size * TICKS_PER_SECOND[unit])
        return last + pd.TimedeltaIndex(ticks.astype(f"m8[{unit}]"))
    if index.dtype.kind == "i" and (size % 1 == 0 or size >= MIN_ROUNDED_INTEGER_STEP):
        return pd.Index(last + _multiply_and_round(leads, exact_size))
    return pd.Index(float(last) + leads * size)


def _multiply_and_round(leads: np.ndarray, factor: Fraction) -> np.ndarray:
    integer_part, fractional_part = divmod(factor, 1)
    return leads * integer_part + np.round(leads * float(fractional_part)).astype(np.int64)


def _drop_time_zone(index: pd.Index) -> pd.Index:
    return index.tz_localize(None) if isinstance(index, pd.DatetimeIndex) else index


def _restore_time_zone(dates: pd.Index, template: pd.Index) -> pd.Index:
    """Give local `dates` the zone and unit of `template`; a repeated hour is its first instance."""
    if not isinstance(template, pd.DatetimeIndex):
        return dates
    return dates.as_unit(template.unit).tz_localize(
        template.tz, ambiguous=np.ones(len(dates), bool), nonexistent="shift_forward"
    )


def _infer_frequency(dates: pd.DatetimeIndex) -> tuple[str | None, str | None]:
    """Return the pandas alias and weekmask of ascending local `dates`, each None if absent."""
    if np.any(_subtract_times(dates, dates[0]) % SECONDS_PER_DAY):
        return None, None
    days = dates.to_numpy().astype("M8[D]")
    day_differences = np.diff(days).astype(int)
    median_days = int(np.quantile(day_differences, 0.5, method="lower"))

    counts = np.bincount(dates.day_of_week, minlength=DAYS_PER_WEEK)
    is_working = counts >= MIN_WEEKDAY_FREQUENCY * counts.max()
    weekmask = "".join(str(int(flag)) for flag in is_working)
    min_span_days = DAYS_PER_WEEK if weekmask == WEEKDAYS else MIN_CUSTOM_WEEKMASK_SPAN_DAYS
    if 1 < is_working.sum() < DAYS_PER_WEEK and day_differences.sum() >= min_span_days:
        working_day_count = np.busday_count(days[0], days[-1] + 1, weekmask)
        if len(days) >= MIN_WORKING_DAY_COVERAGE * working_day_count and np.ptp(day_differences):
            return ("B", None) if weekmask == WEEKDAYS else ("C", weekmask)

    if not np.any(day_differences % median_days):
        return f"{median_days}D", None
    for sample in dates, dates[:FREQUENCY_SAMPLE_LENGTH], dates[-FREQUENCY_SAMPLE_LENGTH:]:
        frequency = pd.DatetimeIndex(sample, freq="infer").freqstr
        if frequency:
            return frequency, None
    if median_days <= LAST_DAY:
        for offset in pd.offsets.BMonthBegin(), pd.offsets.BMonthEnd():
            if all(map(offset.is_on_offset, dates)):
                return offset.freqstr, None
    return None, None


def _get_month_ordinals(dates: pd.Index) -> np.ndarray:
    return np.asarray(dates.year, np.int64) * 12 + np.asarray(dates.month) - 1


def _compute_anchor_days(month_lengths: np.ndarray, anchor: MonthAnchor) -> np.ndarray:
    """Return the days from the start of each month to `anchor`."""
    if isinstance(anchor, str):
        return MID_MONTH_ANCHORS[anchor](month_lengths)
    return np.minimum(anchor, month_lengths) - 1


def _compute_residual_days(dates: pd.Index, anchor: MonthAnchor) -> np.ndarray:
    """Return the days from `anchor` in each date's month to that date, to the second."""
    hour, minute, second = (np.asarray(part) for part in (dates.hour, dates.minute, dates.second))
    anchor_days = _compute_anchor_days(np.asarray(dates.days_in_month), anchor)
    seconds = (np.asarray(dates.day) - 1 - anchor_days) * float(SECONDS_PER_DAY)
    return (seconds + 3600 * hour + 60 * minute + second) / SECONDS_PER_DAY


def _fit_month_anchor(dates: pd.Index, preferred: MonthAnchor | None) -> tuple[MonthAnchor, float]:
    """Return the anchor that fits `dates` best, and its error in days. `preferred` wins ties."""
    days = np.asarray(dates.day)
    candidates: list[MonthAnchor] = [LAST_DAY, int(days.max())]
    if np.isin(days, MID_MONTH_DAYS).all():
        candidates += MID_MONTH_ANCHORS
    if preferred is not None:
        candidates.insert(0, preferred)
    errors = {}
    for anchor in candidates:
        residuals = _compute_residual_days(dates, anchor)
        # A constant residual is a time of day, unless it moves the date off the anchor.
        day_shifts = np.trunc(residuals) if isinstance(anchor, str) else np.floor(residuals)
        errors[anchor] = float(max(np.ptp(residuals), np.abs(day_shifts).min()))
    best = min(errors, key=errors.__getitem__)
    return best, errors[best]


def _add_months(
    dates: pd.Index, month_leads: np.ndarray, preferred: MonthAnchor | None
) -> pd.Index:
    """Return the stamps `month_leads` months after `dates[-1]`, at the anchor of `dates`."""
    anchor, _ = _fit_month_anchor(dates, preferred)
    last = dates[-1]
    month_count = int(month_leads.max(initial=0)) + 1
    if isinstance(dates, xr.CFTimeIndex):
        first = last.replace(day=1)
        starts = xr.date_range(
            first, periods=month_count, freq="MS", calendar=last.calendar, use_cftime=True
        )
    else:
        starts = pd.date_range(last.replace(day=1), periods=month_count, freq="MS")
    anchor_days = _compute_anchor_days(np.asarray(starts.days_in_month), anchor)
    days = last.day - 1 + anchor_days - anchor_days[0]
    shifts = np.round(days * float(SECONDS_PER_DAY)).astype("m8[s]")
    if isinstance(dates, xr.CFTimeIndex):
        return xr.CFTimeIndex((starts.to_numpy() + shifts.astype(object))[month_leads])
    return (starts + shifts)[month_leads]
