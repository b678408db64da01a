"""The arrays of one snapshot file, independent of its format."""

from dataclasses import dataclass, field
from typing import Any

import xarray as xr

UNNAMED_PREFIX = "unnamed axis "


@dataclass
class FileContents:
    """A file's variables by name. Members of groups and structs are named `group.member`."""

    variables: dict[str, xr.Variable] = field(default_factory=dict)
    attrs: dict[Any, Any] = field(default_factory=dict)
    # Variables that the file declares to be coordinates: HDF5 dimension scales.
    scale_names: set[str] = field(default_factory=set)
    # The name in `variables` of each HDF5 dataset, which may omit its group, by its full name.
    aliases: dict[str, str] = field(default_factory=dict)
    # A description of each member that isn't a dense numeric array, such as "a sparse matrix".
    unsupported: dict[str, str] = field(default_factory=dict)
    is_netcdf: bool = False
    has_dimension_names: bool = False
    has_reversed_axes: bool = False  # MATLAB v7.3 stores column-major arrays transposed

    def find_name(self, reference: str) -> str | None:
        """Return the variable that a name, a path or a unique last component refers to."""
        dotted = reference.lstrip("./").replace("/", ".")
        for name in (reference, self.aliases.get(dotted, dotted)):
            if name in self.variables:
                return name
        matches = [name for name in self.variables if name.endswith(f".{dotted}")]
        return matches[0] if len(matches) == 1 else None

    def describe_unsupported(self) -> str:
        """Return a sentence on the members that weren't read, or "" if there are none."""
        descriptions = [f"{name!r} is {kind}" for name, kind in self.unsupported.items()]
        return f" Not read: {'; '.join(descriptions)}." if descriptions else ""


def make_unnamed_dims(name: str, axis_count: int) -> list[str]:
    """Return placeholder dimensions for the array `name`, which no other array shares."""
    return [f"{UNNAMED_PREFIX}{axis} of {name}" for axis in range(axis_count)]


def is_unnamed(dim: Any) -> bool:
    """Return whether `dim` is a placeholder from `make_unnamed_dims`."""
    return str(dim).startswith(UNNAMED_PREFIX)


def get_base_name(name: Any) -> str:
    """Return `name` without its group prefix."""
    return str(name).rpartition(".")[2]
