"""Writing a dataset as a NetCDF-4 file that the NetCDF library and CF tools read correctly."""

import re
import unicodedata
from collections.abc import Container, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from uqdyn.io.snapshots.cf import REFERENCE_ATTRIBUTES, STORAGE_ATTRIBUTES, get_references
from uqdyn.io.snapshots.formats import COMPLEX_DIMENSION

# Attributes that describe the values, extent or identity of the file that was read.
SOURCE_ATTRIBUTES = (
    *STORAGE_ATTRIBUTES,
    "actual_range",
    "actual_min",
    "actual_max",
    "unpacked_valid_range",
    "data_min",
    "data_max",
    "least_significant_digit",
    "coordinates",
    "time_coverage_start",
    "time_coverage_end",
    "time_coverage_duration",
    "date_created",
    "tracking_id",
)
MAX_NAME_BYTES = 240  # NC_MAX_NAME is 256; the rest is for a prefix and a suffix


def make_unique_name(name: str, used_names: Container[Any]) -> str:
    """Return `name`, or the first of `name_2`, `name_3`, ... that isn't in `used_names`."""
    candidate, number = name, 1
    while candidate in used_names:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def write_netcdf(dataset: xr.Dataset, path: Path) -> None:
    """Write `dataset` to `path`, unpacked and with NaN as the fill value.

    Attributes that describe the source file, or refer to absent variables, are omitted. A name
    that NetCDF forbids is replaced, and kept in the attribute `original_name`. A complex variable
    gets a last dimension "complex" for its real and imaginary parts (the nc-complex convention).
    Dates keep the calendar of their type or of their `encoding`.
    """
    names = _map_to_legal_names([*dataset.variables, *dataset.dims])
    complex_dim = make_unique_name(COMPLEX_DIMENSION, names.values())
    data_variables: dict[str, xr.Variable] = {}
    coordinates: dict[str, xr.Variable] = {}
    for name, variable in dataset.variables.items():
        attrs = _filter_attributes(variable.attrs)
        for attribute in REFERENCE_ATTRIBUTES:
            references = get_references(variable, attribute)
            if not all(reference in dataset.variables for reference in references):
                del attrs[attribute]
            elif references:
                words = attrs[attribute].split()
                attrs[attribute] = " ".join(names.get(word, word) for word in words)
        if names[name] != name:
            attrs["original_name"] = str(name)
        dims, values = [names[dim] for dim in variable.dims], variable.values
        if values.dtype.kind == "c":
            dims, values = [*dims, complex_dim], np.stack([values.real, values.imag], axis=-1)
        elif values.dtype == np.float16:
            values = values.astype(np.float32)
        encoding = {key: value for key, value in variable.encoding.items() if key == "calendar"}
        if name in dataset.dims:
            encoding["_FillValue"] = None  # CF forbids missing values in coordinate variables
        target = coordinates if name in dataset.coords else data_variables
        target[names[name]] = xr.Variable(dims, values, attrs, encoding)
    output = xr.Dataset(data_variables, coordinates, _filter_attributes(dataset.attrs))
    output.to_netcdf(path, engine="h5netcdf")


def _make_legal_name(name: Any) -> str:
    """Return `name` adapted to the NetCDF User Guide's rules for object names."""
    legal = re.sub(r"[/\x00-\x1f\x7f]", "_", unicodedata.normalize("NFC", str(name)))
    legal = legal.encode()[:MAX_NAME_BYTES].decode(errors="ignore").rstrip()
    return legal if re.match(r"\w|[^\x00-\x7f]", legal) else f"var_{legal}"


def _map_to_legal_names(names: list[Any]) -> dict[Any, str]:
    """Return a distinct legal name for each of `names`. Those that are legal don't change."""
    mapping = {name: name for name in names if _make_legal_name(name) == name}
    for name in names:
        if name not in mapping:
            mapping[name] = make_unique_name(_make_legal_name(name), mapping.values())
    return mapping


def _filter_attributes(attrs: Mapping[Any, Any]) -> dict[str, Any]:
    """Return the attributes that still apply and that NetCDF can store, with legal names."""
    filtered = {}
    for name, value in attrs.items():
        if name in SOURCE_ATTRIBUTES or str(name).startswith("_"):
            continue
        kind = np.asarray(value).dtype.kind
        if kind == "b":
            filtered[_make_legal_name(name)] = np.asarray(value, np.int8).ravel()
        elif kind in "fiuU":
            filtered[_make_legal_name(name)] = value
    return filtered
