"""Decoding by the CF conventions (sections 2.5, 4.4 and 8.1) and the NetCDF User Guide."""

import re
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from typing import Any

import cftime
import numpy as np
import pandas as pd
import xarray as xr

from uqdyn.io.snapshots.lazy import BlockKey, make_lazy_variable

# From netcdf.h. The User Guide tells readers to assume no default for one-byte types.
DEFAULT_FILL_VALUES = {
    "i2": -32767,
    "u2": 65535,
    "i4": -2147483647,
    "u4": 4294967295,
    "i8": -9223372036854775806,
    "u8": 18446744073709551614,
    "f4": 9.969209968386869e36,
    "f8": 9.969209968386869e36,
}
# Attributes that describe the stored numbers, and don't apply to decoded ones.
STORAGE_ATTRIBUTES = (
    "_FillValue",
    "missing_value",
    "valid_range",
    "valid_min",
    "valid_max",
    "scale_factor",
    "add_offset",
    "_Unsigned",
)
# Attributes whose values list the names of other variables.
REFERENCE_ATTRIBUTES = (
    "bounds",
    "climatology",
    "grid_mapping",
    "cell_measures",
    "ancillary_variables",
    "formula_terms",
)
DATE_UNITS = re.compile(r"\s*(\w+)\s+since\s+([-+]?\d.*)", re.IGNORECASE)
MONTHS_PER_UNIT = {"month": 1, "year": 12, "common_year": 12}
CALENDAR_YEAR_DAYS = {
    "360_day": 360,
    "noleap": 365,
    "365_day": 365,
    "all_leap": 366,
    "366_day": 366,
}
UDUNITS_YEAR_DAYS = 365.242198781
NOMINAL_MONTH_DAYS = 30
MONTH_DECIMALS = 2  # absorbs the rounding of twelfths of a year in single precision


def decode_variable(name: str, variable: xr.Variable, *, is_netcdf: bool) -> xr.Variable:
    """Return `variable` unpacked, as stored * scale_factor + add_offset, with NaN where missing.

    A stored value is missing if it equals `_FillValue` or `missing_value`, or lies outside
    `valid_range`, `valid_min` or `valid_max`. If `is_netcdf`, `_FillValue` defaults to that of the
    type. Arrays of two or more dimensions stay lazy. Scalars and vectors of integers keep their
    type if they are neither packed nor masked. xarray decodes character arrays and Booleans.
    """
    attrs = dict(variable.attrs)
    if attrs.get("dtype") == "bool" or (is_netcdf and variable.dtype == "S1"):
        dataset = xr.decode_cf(xr.Dataset({name: variable}), decode_coords=False)
        return dataset.variables[name].to_base_variable()
    if variable.dtype.kind not in "fiuc":
        return variable
    storage = {key: attrs.pop(key) for key in STORAGE_ATTRIBUTES if key in attrs}
    if is_netcdf and variable.dtype.str[1:] in DEFAULT_FILL_VALUES:
        storage.setdefault("_FillValue", DEFAULT_FILL_VALUES[variable.dtype.str[1:]])
    if not storage:
        return variable
    packing = [storage[key] for key in ("scale_factor", "add_offset") if key in storage]
    dtype = np.result_type(variable.dtype, np.float32, *map(np.asarray, packing))
    read_block = partial(_decode_block, variable.copy(deep=False), storage, dtype)
    decoded = make_lazy_variable(variable.dims, variable.shape, dtype, read_block, attrs)
    if variable.dtype.kind not in "iu" or packing:
        return decoded
    if variable.ndim > 1:
        decoded.encoding["dtype"] = _apply_signedness(np.empty(0, variable.dtype), storage).dtype
        return decoded
    integers = _apply_signedness(variable.values, storage)
    if decoded.isnull().any():
        return decoded
    return xr.Variable(variable.dims, integers, attrs)


def restore_integers(variable: xr.Variable) -> xr.Variable:
    """Return `variable` as integers if `decode_variable` made it float, but nothing is masked."""
    dtype = np.dtype(variable.encoding.get("dtype", float))
    if dtype.kind not in "iu" or variable.dtype.kind != "f" or variable.isnull().any():
        return variable
    return variable.astype(dtype)


def _apply_signedness(stored: np.ndarray, storage: Mapping[str, Any]) -> np.ndarray:
    """Reinterpret the integers `stored` as the attribute `_Unsigned` says."""
    kind = {"true": "u", "false": "i"}.get(str(storage.get("_Unsigned")).lower())
    if kind and stored.dtype.kind in "iu":
        return stored.astype(f"{kind}{stored.dtype.itemsize}")
    return stored


def _decode_block(
    variable: xr.Variable, storage: Mapping[str, Any], dtype: np.dtype, key: BlockKey
) -> np.ndarray:
    stored = _apply_signedness(variable[key].values, storage)
    values = stored.astype(dtype)
    if "scale_factor" in storage:
        values *= storage["scale_factor"]
    if "add_offset" in storage:
        values += storage["add_offset"]

    def get_stored_numbers(name: str) -> np.ndarray:
        numbers = np.ravel(storage.get(name, []))
        if numbers.dtype.kind in "US":
            numbers = pd.to_numeric(numbers.astype(str), errors="coerce").astype(float)
        is_reinterpreted = numbers.dtype.kind in "iu" and "_Unsigned" in storage
        if is_reinterpreted or stored.dtype.kind in "fc":
            with np.errstate(over="ignore"):
                return numbers.astype(stored.dtype)
        return numbers

    for marker in [*get_stored_numbers("_FillValue"), *get_stored_numbers("missing_value")]:
        values[stored == marker] = np.nan
    valid_range = get_stored_numbers("valid_range")
    if len(valid_range) == 2:
        minima, maxima = valid_range[:1], valid_range[1:]
    else:
        minima, maxima = get_stored_numbers("valid_min"), get_stored_numbers("valid_max")
    compared = values if _is_unpacked_range(valid_range, stored.dtype, storage) else stored
    for minimum in minima:
        values[compared < minimum] = np.nan
    for maximum in maxima:
        values[compared > maximum] = np.nan
    return values


def _is_unpacked_range(limits: np.ndarray, dtype: np.dtype, storage: Mapping[str, Any]) -> bool:
    """Return whether `limits` are in unpacked units, contrary to CF, as in NCEP's reanalyses.

    Heuristic: they are floats on packed integers, and their midpoint and width are within the
    interval that the packing can represent.
    """
    if len(limits) != 2 or limits.dtype.kind != "f" or dtype.kind not in "iu":
        return False
    extremes = np.array([np.iinfo(dtype).min, np.iinfo(dtype).max], float)
    low, high = np.sort(extremes * storage.get("scale_factor", 1) + storage.get("add_offset", 0))
    return bool(low <= limits.mean() <= high and np.ptp(limits) <= high - low)


def get_references(variable: xr.Variable, attribute: str) -> list[str]:
    """Return the variable names that `attribute` lists, without keys such as "area:"."""
    words = str(variable.attrs.get(attribute, "")).split()
    if attribute == "grid_mapping":  # in the form "crs: x y" the key is a variable too
        return [word.rstrip(":") for word in words]
    return [word for word in words if not word.endswith(":")]


def has_date_units(variable: xr.Variable) -> bool:
    """Return whether the units of `variable` have the form "<unit> since <date>"."""
    return DATE_UNITS.match(str(variable.attrs.get("units", ""))) is not None


def is_marked_as_time(variable: xr.Variable) -> bool:
    """Return whether the attribute `axis` or `standard_name` identifies `variable` as time."""
    axis, standard_name = (str(variable.attrs.get(name)) for name in ("axis", "standard_name"))
    return axis.upper() == "T" or standard_name == "time"


def decode_times(times: xr.Variable) -> xr.Variable:
    """Return `times` along "time": datetime64 or cftime dates if its units have a reference date.

    The result's `encoding` holds the calendar. Raises ValueError if the units or calendar are
    invalid.
    """
    attrs = {name: value for name, value in times.attrs.items() if name != "bounds"}
    values = times.values.ravel()
    units = DATE_UNITS.match(str(attrs.get("units", "")))
    if not units and not str(attrs.get("dtype")).startswith("timedelta"):
        return xr.Variable("time", values, attrs)
    try:
        if units:
            calendar = str(attrs.get("calendar", "standard")).lower()
            attrs["calendar"] = f"{calendar}_day" if calendar.isdigit() else calendar
            months_per_unit = MONTHS_PER_UNIT.get(units[1].lower().removesuffix("s"))
            if months_per_unit:
                attrs["units"] = f"days since {units[2]}"
                months = values.astype(float) * months_per_unit
                values = _convert_months_to_days(months, attrs["units"], attrs["calendar"])
        decoded = xr.decode_cf(xr.Dataset({"times": ("time", values, attrs)}))
        return decoded.variables["times"].load()
    except (ValueError, OverflowError) as error:
        raise ValueError(
            f"the times can't be decoded with units={times.attrs.get('units')!r} and "
            f"calendar={times.attrs.get('calendar', 'standard')!r}."
        ) from error


def _convert_months_to_days(months: np.ndarray, day_units: str, calendar: str) -> np.ndarray:
    """Return `months` since the reference date of `day_units` as days since that date.

    Values that are whole months apart count calendar months, as their writers intend. Others use
    CF's definition of a month, a twelfth of a year.
    """
    whole_months, fractions = np.divmod(months.round(MONTH_DECIMALS), 1)
    if np.ptp(fractions.round(MONTH_DECIMALS)) > 0:
        return months * CALENDAR_YEAR_DAYS.get(calendar, UDUNITS_YEAR_DAYS) / 12
    origin = cftime.num2date(0, day_units, calendar)
    offset = timedelta(days=NOMINAL_MONTH_DAYS * fractions[0].round(MONTH_DECIMALS))
    dates = []
    for month_count in whole_months.astype(int).tolist():
        year_count, month_index = divmod(origin.month - 1 + month_count, 12)
        start = origin.replace(year=origin.year + year_count, month=month_index + 1, day=1)
        dates.append(start.replace(day=min(origin.day, start.daysinmonth)) + offset)
    return cftime.date2num(dates, day_units, calendar)
