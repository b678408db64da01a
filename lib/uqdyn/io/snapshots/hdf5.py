"""Lazy access to HDF5 files, which include NetCDF-4 and MATLAB v7.3.

h5py is used directly because h5netcdf refuses dimension scales that are partial or in a sibling
group. No file stays open between reads, so a run may consist of any number of files.
"""

from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import h5py
import numpy as np

from uqdyn.io.snapshots.contents import FileContents, is_unnamed, make_unnamed_dims
from uqdyn.io.snapshots.lazy import BlockKey, make_lazy_variable

INTERNAL_ATTRIBUTE_PREFIXES = ("DIMENSION_", "REFERENCE_LIST", "MATLAB_", "_Netcdf4", "_NC", "_nc3")
SCALE_ATTRIBUTES = ("CLASS", "NAME")
NETCDF_DIMENSION_ONLY = b"This is a netCDF dimension but not a netCDF variable"
NETCDF_NON_COORDINATE_PREFIX = "_nc4_non_coord_"
COMPLEX_MEMBER_NAMES = (("real", "imag"), ("re", "im"), ("r", "i"))
MATLAB_NUMERIC_CLASSES = ("double", "single", "logical", "int", "uint")


def open_hdf5(path: Path) -> FileContents:
    """Return the undecoded, lazy datasets of `path`, with dimensions named after their scales."""
    contents = FileContents(has_reversed_axes=path.suffix.lower() == ".mat")
    with h5py.File(path, "r") as file:
        datasets = _collect_datasets(file, contents.unsupported)
        scales = {location: item for location, item in datasets.items() if item.is_scale}
        contents.is_netcdf = "_NCProperties" in file.attrs or any(
            "_Netcdf4Dimid" in scale.attrs for scale in scales.values()
        )
        scale_names = _name_scales(scales)
        scale_dims = _name_scale_dimensions(datasets, scale_names)
        dims = {
            location: _get_dims(item, scales, scale_dims) for location, item in datasets.items()
        }
        array_dims = [dim for names in dims.values() if len(names) > 1 for dim in names]
        contents.has_dimension_names = contents.is_netcdf or (
            bool(array_dims) and not any(map(is_unnamed, array_dims))
        )
        groups = {PurePosixPath(location).parent for location in datasets.keys() - scales.keys()}
        omit_group = contents.has_dimension_names and len(groups) == 1
        contents.attrs = _read_attributes(file)
        if omit_group:
            contents.attrs |= _read_attributes(file[str(groups.pop())])

        for location, dataset in datasets.items():
            if location in scales and NETCDF_DIMENSION_ONLY in _get_scale_name(dataset):
                continue
            name = full_name = _convert_to_dotted_name(location)
            if location in scales:
                name = scale_names[location]
                contents.scale_names.add(name)
            elif omit_group:
                name = _convert_to_dotted_name(PurePosixPath(location).name)
            contents.aliases[full_name] = name
            dtype = _get_decoded_dtype(dataset.dtype)
            contents.variables[name] = make_lazy_variable(
                dims[location],
                dataset.shape,
                dtype,
                partial(_read_block, path, location, dtype),
                _read_attributes(dataset),
            )
    return contents


def _convert_to_dotted_name(location: str) -> str:
    return location.replace(NETCDF_NON_COORDINATE_PREFIX, "").strip("/").replace("/", ".")


def _get_scale_name(scale: h5py.Dataset) -> bytes:
    name = scale.attrs.get("NAME", b"")
    return name if isinstance(name, bytes) else str(name).encode()


def _collect_datasets(file: h5py.File, unsupported: dict[str, str]) -> dict[str, h5py.Dataset]:
    """Return the readable datasets by location, and describe the others in `unsupported`."""
    datasets = {}
    visited = {file.id}
    groups = [file]
    for group in groups:
        for key, item in group.items():
            # MATLAB keeps its internals in "#refs#". A dangling link has no item.
            if key.startswith("#") or not isinstance(item, h5py.Group | h5py.Dataset):
                continue
            location = str(PurePosixPath(group.name, key))
            description = _describe_if_unsupported(item)
            if description:
                unsupported[_convert_to_dotted_name(location)] = description
            elif isinstance(item, h5py.Dataset):
                datasets[location] = item
            elif item.id not in visited:
                visited.add(item.id)
                groups.append(item)
    return datasets


def _describe_if_unsupported(item: h5py.Group | h5py.Dataset) -> str | None:
    if "MATLAB_sparse" in item.attrs:
        return "a sparse matrix"
    if isinstance(item, h5py.Group):
        return None
    if item.shape is None or "MATLAB_empty" in item.attrs:
        return "empty"
    matlab_class = np.asarray(item.attrs.get("MATLAB_class", "double")).astype(str).item()
    if not matlab_class.startswith(MATLAB_NUMERIC_CLASSES):
        return f"a MATLAB {matlab_class}"
    is_text = h5py.check_string_dtype(item.dtype) is not None
    if _get_decoded_dtype(item.dtype).kind not in "fiucb" and not is_text:
        return f"of type {item.dtype}"
    return None


def _name_scales(scales: dict[str, h5py.Dataset]) -> dict[str, str]:
    """Return each scale's name by location, with its group only if a namesake has other values."""
    namesakes: dict[str, list[str]] = {}
    for location in scales:
        namesakes.setdefault(PurePosixPath(location).name, []).append(location)
    names = {}
    for name, locations in namesakes.items():
        first, *others = (scales[location] for location in locations)
        are_equal = all(np.array_equal(first[()], other[()]) for other in others)
        for location in locations:
            names[location] = name if are_equal else _convert_to_dotted_name(location)
    return names


def _name_scale_dimensions(
    datasets: dict[str, h5py.Dataset], scale_names: dict[str, str]
) -> dict[str, str]:
    """Return each scale's dimension by location. Scales attached to one axis share a dimension."""
    scale_dims = dict(scale_names)
    for dataset in datasets.values():
        for axis in dataset.dims if "DIMENSION_LIST" in dataset.attrs else []:
            if len(axis) > 1:
                locations = [scale.name for scale in axis.values()]
                scale_dims |= dict.fromkeys(locations, axis.label or scale_dims[locations[0]])
    return scale_dims


def _get_dims(
    dataset: h5py.Dataset, scales: dict[str, h5py.Dataset], scale_dims: dict[str, str]
) -> list[str]:
    if dataset.name in scales and dataset.ndim == 1:
        return [scale_dims[dataset.name]]
    if dataset.name in scales and "_Netcdf4Coordinates" in dataset.attrs:
        # A scale can't have scales, so NetCDF lists a multidimensional one's dimensions by ID.
        dims_by_id = {
            int(scale.attrs.get("_Netcdf4Dimid", -1)): scale_dims[location]
            for location, scale in scales.items()
        }
        return [dims_by_id[dim_id] for dim_id in dataset.attrs["_Netcdf4Coordinates"]]
    dims = make_unnamed_dims(dataset.name, dataset.ndim)
    for index, axis in enumerate(dataset.dims):
        if len(axis):
            dims[index] = scale_dims[axis[0].name]
    return dims


def _read_attributes(item: h5py.Group | h5py.Dataset) -> dict[str, Any]:
    """Return the text and numeric attributes of `item`, with one-element arrays as scalars."""
    attrs: dict[str, Any] = {}
    for name in item.attrs:
        if name.startswith(INTERNAL_ATTRIBUTE_PREFIXES) or name in SCALE_ATTRIBUTES:
            continue
        values = np.ravel(item.attrs[name])
        if values.size and isinstance(values[0], bytes | str):
            texts = [
                text.decode(errors="replace") if isinstance(text, bytes) else str(text)
                for text in values
            ]
            attrs[name] = texts[0] if len(texts) == 1 else texts
        elif values.dtype.kind in "fiub":
            attrs[name] = values[0] if values.size == 1 else values
    return attrs


def _get_decoded_dtype(stored: np.dtype) -> np.dtype:
    """Return the type in memory: native byte order, and complex for (real, imaginary) pairs."""
    if stored.names in COMPLEX_MEMBER_NAMES:
        return np.result_type(stored[0], np.complex64)
    return np.dtype(object) if stored.kind == "O" else np.dtype(stored.str).newbyteorder("=")


def _read_block(path: Path, location: str, dtype: np.dtype, key: BlockKey) -> np.ndarray:
    try:
        with h5py.File(path, "r") as file:
            dataset = file[location]
            block = np.asarray((dataset.asstr() if dtype.kind == "O" else dataset)[key])
    except FileNotFoundError:
        raise
    except OSError as error:
        raise ValueError(f"{path}: the values of {location!r} can't be read: {error}") from error
    if block.dtype.names:
        real, imaginary = (block[member] for member in block.dtype.names)
        block = np.asarray(real + 1j * imaginary)
    return block.astype(dtype, copy=False)
