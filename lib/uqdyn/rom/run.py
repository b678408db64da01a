"""A validated run: the one representation of a user's snapshots inside the library."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd
import xarray as xr

from uqdyn.core.time_axis import to_time_index
from uqdyn.rom.grid import Indexers

Snapshots = xr.Dataset | xr.DataArray | np.ndarray
Container = Literal["dataset", "data_array", "array", "masked_array"]
Dimensions = dict[str, int]

ARRAY_VARIABLE = "field"  # the variable name of an array or a DataArray


@dataclass(frozen=True, eq=False)
class Run:
    """Snapshots with validated times. Values that are backed by a file stay on disk until read.

    Attributes:
        dataset: The snapshots, with a `time` dimension. NaN marks a masked cell.
        container: The type of the user's object, which forecasts are converted to.
        name: The name of the user's DataArray, if any.
        times: The time coordinate, or None if there is none.
        indexers: For each dimension in another order than the model's, the indices that align it.
    """

    dataset: xr.Dataset
    container: Container
    name: Hashable
    times: pd.Index | None
    indexers: Indexers = field(default_factory=dict)

    @classmethod
    def from_snapshots(cls, snapshots: Snapshots, max_length: int | None = None) -> "Run":
        """Convert an xarray object with a `time` dimension, or an array with time first.

        Only the last `max_length` snapshots are retained, if it is given.

        Raises:
            ValueError: No variable depends on time, or the times aren't strictly increasing.
        """
        container: Container
        if isinstance(snapshots, xr.Dataset):
            dataset, container, name = snapshots, "dataset", None
        elif isinstance(snapshots, xr.DataArray):
            dataset = snapshots.to_dataset(name=ARRAY_VARIABLE)
            container, name = "data_array", snapshots.name
        else:
            dataset, name = _convert_array(snapshots), None
            container = "masked_array" if np.ma.isMaskedArray(snapshots) else "array"
        if "time" not in dataset.dims:
            raise ValueError(
                f"Snapshots need a dimension named 'time'; these have {list(dataset.dims)}."
            )
        if not any("time" in values.dims for values in dataset.data_vars.values()):
            raise ValueError(f"None of the variables {list(dataset.data_vars)} depends on time.")
        if max_length is not None:
            dataset = dataset.isel(time=slice(-max_length, None))
        times = _convert_times(dataset["time"]) if "time" in dataset.coords else None
        return cls(dataset, container, name, times)

    @property
    def length(self) -> int:
        """The number of snapshots."""
        return self.dataset.sizes["time"]

    @property
    def variables(self) -> dict[str, Dimensions]:
        """The spatial dimensions and sizes of each time-dependent variable."""
        return {
            str(name): {str(dim): size for dim, size in values.sizes.items() if dim != "time"}
            for name, values in self.dataset.data_vars.items()
            if "time" in values.dims
        }

    @property
    def scalar_coordinates(self) -> dict[str, float]:
        """The numeric scalar coordinates, except NaN placeholders such as a CF grid mapping."""
        return {
            str(name): float(values)
            for name, values in self.dataset.coords.items()
            if values.ndim == 0 and values.dtype.kind in "fiu" and not np.isnan(values)
        }

    def get_dtype(self, name: str) -> np.dtype:
        """Return the dtype of the variable `name`, or raise ValueError if it isn't numeric."""
        dtype = self.dataset.variables[name].dtype
        if dtype.kind not in "fiubc":
            raise ValueError(f"{name!r} must hold real or complex numbers, but holds {dtype}.")
        return dtype

    def read_variable(
        self, name: str, dims: Sequence[str], time_indices: slice | np.ndarray
    ) -> np.ndarray:
        """Return the variable `name` at `time_indices`, aligned, with the shape (time, *`dims`).

        Raises:
            ValueError: The values include an infinity.
        """
        values = self.dataset.variables[name].isel(time=time_indices).load()
        array = values.isel(self.indexers, missing_dims="ignore").transpose("time", *dims).values
        if np.isinf(array).any():
            raise ValueError(f"{name!r} holds an infinity. Mask such cells with NaN.")
        return array


def get_spatial_coordinates(
    labelled: xr.Dataset | xr.DataArray, dims: set[str]
) -> dict[str, xr.Variable]:
    """Return the coordinates of `labelled` that vary only over `dims`.

    A MultiIndex is represented by its levels.
    """
    return {
        str(name): values.variable
        for name, values in labelled.coords.items()
        if values.dims
        and set(values.dims) <= dims
        and not (name in labelled.dims and isinstance(labelled.get_index(name), pd.MultiIndex))
    }


def _convert_times(coordinate: xr.DataArray) -> pd.Index:
    times = to_time_index(coordinate.to_index())
    is_increasing = np.asarray(times[1:] > times[:-1])
    if not is_increasing.all():
        index = is_increasing.argmin()
        raise ValueError(
            f"Times must rise, but {times[index + 1]} follows {times[index]}. Sort or drop them."
        )
    return times


def _convert_array(snapshots: np.ndarray | pd.DataFrame) -> xr.Dataset:
    """xarray replaces masked values with NaN. A DataFrame's columns become a coordinate."""
    array = np.asanyarray(snapshots)
    if not array.ndim:
        raise ValueError(f"Snapshots must be an array with time first; got {snapshots!r}.")
    dataset = xr.DataArray(array).rename(dim_0="time").to_dataset(name=ARRAY_VARIABLE)
    if isinstance(snapshots, pd.DataFrame):
        return dataset.assign_coords(dim_1=snapshots.columns.to_numpy())
    return dataset
