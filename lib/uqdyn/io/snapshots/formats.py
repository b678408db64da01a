"""Opening a NetCDF, HDF5, NumPy or MATLAB file as `FileContents`."""

import zlib
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import h5py
import numpy as np
import xarray as xr
from scipy.io import loadmat, matlab
from scipy.sparse import issparse

from uqdyn.io.snapshots.cf import decode_variable
from uqdyn.io.snapshots.contents import FileContents, make_unnamed_dims
from uqdyn.io.snapshots.hdf5 import open_hdf5
from uqdyn.io.snapshots.lazy import BlockKey, make_lazy_variable

SNAPSHOT_SUFFIXES = (".nc", ".nc4", ".cdf", ".h5", ".hdf5", ".he5", ".npy", ".npz", ".mat")
# The nc-complex convention: a last dimension of length 2 holds the real and imaginary parts.
COMPLEX_DIMENSION = "complex"
# What the format libraries raise for a damaged file.
PARSER_ERRORS = (
    OSError,
    EOFError,
    ValueError,
    TypeError,
    LookupError,
    RuntimeError,
    BadZipFile,
    zlib.error,
    matlab.MatReadError,
)


def open_file(path: Path, field_names: Sequence[str] = ()) -> FileContents:
    """Return the decoded variables of `path`, lazily unless it is .npz or MATLAB before v7.3.

    Each of `field_names` may be a variable's full name or its last component, and becomes its key
    in the result. Raises ValueError if the file is damaged, or lacks one of `field_names`.
    """
    with path.open("rb") as file:
        signature = file.read(4)
    suffix = path.suffix.lower()
    if signature == b"CDF\x05":
        raise ValueError("the CDF-5 format isn't supported. Convert it with `nccopy -k nc4`.")
    is_hdf5 = h5py.is_hdf5(path)
    if not (is_hdf5 or signature.startswith(b"CDF") or suffix in (".npy", ".npz", ".mat", ".gz")):
        raise ValueError("it isn't NetCDF, HDF5, .npy, .npz or .mat.")
    try:
        if suffix == ".npy":
            contents = _wrap_arrays({"field": np.load(path, mmap_mode="r")})
        elif suffix == ".npz":
            contents = _open_npz(path)
        elif is_hdf5:
            contents = open_hdf5(path)
        elif suffix == ".mat":
            contents = _open_matlab(path, field_names)
        else:
            contents = _open_netcdf3(path)
    except PARSER_ERRORS as error:
        raise ValueError(f"the file is truncated, corrupt or unsupported: {error}") from error

    for name, variable in contents.variables.items():
        decoded = decode_variable(name, variable, is_netcdf=contents.is_netcdf)
        contents.variables[name] = _combine_complex_parts(decoded)
    for field_name in field_names:
        stored_name = contents.find_name(field_name)
        if stored_name is None:
            raise ValueError(
                f"it has no {field_name!r}; `variables` can name {list(contents.variables)}."
                + contents.describe_unsupported()
            )
        contents.variables[field_name] = contents.variables[stored_name]
        if stored_name != field_name:
            del contents.variables[stored_name]
    return contents


def _wrap_arrays(arrays: Mapping[str, Any]) -> FileContents:
    contents = FileContents()
    for name, array in arrays.items():
        if issparse(array):
            contents.unsupported[name] = "a sparse matrix"
        elif array.dtype.names and array.size == 1:
            members = [f"{name}.{member}" for member in array.dtype.names]
            contents.unsupported[name] = f"a struct, of which `variables` can name {members}"
        elif array.dtype.kind in "US":
            contents.unsupported[name] = "text"
        elif array.dtype.kind not in "fiucMm":
            contents.unsupported[name] = f"a cell, struct or other array of type {array.dtype}"
        else:
            contents.variables[name] = xr.Variable(make_unnamed_dims(name, array.ndim), array)
    return contents


def _open_npz(path: Path) -> FileContents:
    arrays, pickled_names = {}, []
    with path.open("rb") as file, np.lib.npyio.NpzFile(file) as archive:
        for name in archive.files:
            try:
                arrays[name] = archive[name]
            except ValueError as error:
                if "allow_pickle" not in str(error):
                    raise
                pickled_names.append(name)
    contents = _wrap_arrays(arrays)
    contents.unsupported |= dict.fromkeys(pickled_names, "a pickled object")
    return contents


def _open_matlab(path: Path, field_names: Sequence[str]) -> FileContents:
    """Read a file before v7.3. Structs are expanded unless the fields are at the top level."""
    arrays = {name: array for name, array in loadmat(path).items() if not name.startswith("__")}
    contents = _wrap_arrays(arrays)
    if field_names:
        has_fields = all(name in contents.variables for name in field_names)
    else:
        has_fields = any(array.squeeze().ndim > 1 for array in contents.variables.values())
    return contents if has_fields else _wrap_arrays(_expand_structs(arrays))


def _expand_structs(arrays: Mapping[str, Any]) -> dict[str, Any]:
    expanded: dict[str, Any] = {}
    for name, array in arrays.items():
        if array.dtype.names and array.size == 1:
            members = {f"{name}.{member}": array[member].item() for member in array.dtype.names}
            expanded |= _expand_structs(members)
        else:
            expanded[name] = array
    return expanded


def _open_netcdf3(path: Path) -> FileContents:
    dataset = xr.open_dataset(
        path,
        engine="scipy",
        cache=False,
        mask_and_scale=False,
        decode_times=False,
        decode_timedelta=False,
        decode_coords=False,
    )
    variables = {str(name): value.to_base_variable() for name, value in dataset.variables.items()}
    return FileContents(variables, dataset.attrs, is_netcdf=True, has_dimension_names=True)


def _combine_complex_parts(variable: xr.Variable) -> xr.Variable:
    """Return `variable` as complex numbers if its last dimension is `COMPLEX_DIMENSION`."""
    has_parts = variable.dims[-1:] == (COMPLEX_DIMENSION,) and variable.shape[-1] == 2
    if not has_parts or variable.ndim == 1 or variable.dtype.kind != "f":
        return variable
    dtype = np.result_type(variable.dtype, np.complex64)
    read_block = partial(_read_complex_block, variable)
    return make_lazy_variable(
        variable.dims[:-1], variable.shape[:-1], dtype, read_block, variable.attrs
    )


def _read_complex_block(variable: xr.Variable, key: BlockKey) -> np.ndarray:
    parts = variable[key].values
    return np.asarray(parts[..., 0] + 1j * parts[..., 1])
