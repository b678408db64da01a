"""The spatial coordinates of a model, and the alignment of other coordinates with them."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import xarray as xr

# Floating-point coordinates are equal within this fraction of their largest magnitude.
RELATIVE_TOLERANCE = 1e-5
# Along an axis, the tolerance is at most this fraction of the smallest spacing.
MAX_SPACING_FRACTION = 0.25

Indexers = dict[str, np.ndarray]


@dataclass(frozen=True, eq=False)
class Grid:
    """Flattened coordinates by name: numeric `positions` (axes, mesh points) and text `labels`."""

    positions: dict[str, np.ndarray] = field(default_factory=dict)
    labels: dict[str, list[str]] = field(default_factory=dict)

    def merge_coordinates(self, coordinates: dict[str, xr.Variable]) -> "Grid":
        """Return a grid that also holds those `coordinates` whose names are new."""
        positions, labels = dict(self.positions), dict(self.labels)
        for name, coordinate in coordinates.items():
            values = _flatten_coordinate(coordinate)
            if values.dtype.kind == "U":
                labels.setdefault(name, values.tolist())
            else:
                positions.setdefault(name, values.astype(float))
        return Grid(positions, labels)

    def compute_indexers(self, coordinates: dict[str, xr.Variable]) -> Indexers:
        """Return, for each dimension in another order, the indices that restore the grid's order.

        A dimension is aligned by its index coordinate or by a text coordinate, if the values are
        unique. Coordinates that the grid doesn't hold are ignored.

        Raises:
            ValueError: A coordinate differs from the grid's after alignment.
        """
        stored = self.positions | {name: np.array(text) for name, text in self.labels.items()}
        common = {name: values for name, values in coordinates.items() if name in stored}
        indexers: Indexers = {}
        for name, coordinate in common.items():
            values = _flatten_coordinate(coordinate)
            is_key = coordinate.dims == (name,) or (coordinate.ndim == 1 and name in self.labels)
            if not is_key or np.array_equal(values, stored[name]):
                continue
            if len(np.unique(values)) == len(values) == len(stored[name]):
                indexer = np.argsort(values)[np.argsort(np.argsort(stored[name]))]
                if (indexer != np.arange(len(indexer))).any():
                    indexers.setdefault(str(coordinate.dims[0]), indexer)
        for name, coordinate in common.items():
            values = _flatten_coordinate(coordinate.isel(indexers, missing_dims="ignore"))
            _check_coordinate(name, values, stored[name], is_axis=coordinate.dims == (name,))
        return indexers


def _flatten_coordinate(coordinate: xr.Variable) -> np.ndarray:
    """Return numbers or text in one dimension, whatever the order of the coordinate's `dims`."""
    values = coordinate.transpose(*sorted(coordinate.dims, key=str)).values.ravel()
    if values.dtype.kind in "fiu":
        return values
    if values.dtype.kind in "Mm":
        return pd.Index(values).astype(str).to_numpy(str)
    return np.array([item.decode() if isinstance(item, bytes) else str(item) for item in values])


def _check_coordinate(name: str, actual: np.ndarray, expected: np.ndarray, is_axis: bool) -> None:
    if np.array_equal(actual, expected):
        return
    prefix = f"The grids differ along {name!r}"
    if actual.shape != expected.shape:
        raise ValueError(f"{prefix}: expected {expected.size} values, got {actual.size}.")
    if "U" in (actual.dtype.kind, expected.dtype.kind):
        matches = actual.astype(str) == expected.astype(str)
    else:
        tolerance = RELATIVE_TOLERANCE * np.abs(np.nan_to_num(expected)).max()
        if actual.dtype.kind != "f":
            tolerance = min(tolerance, MAX_SPACING_FRACTION)
        if is_axis:
            spacing = np.nanmin(np.diff(np.unique(expected)), initial=np.inf)
            tolerance = min(tolerance, MAX_SPACING_FRACTION * spacing)
        matches = np.isclose(actual, expected, rtol=0, atol=tolerance, equal_nan=True)
    if not matches.all():
        index = matches.argmin()
        raise ValueError(
            f"{prefix}: expected {expected[index].item()!r} at index {index}, got "
            f"{actual[index].item()!r}. Use the same labels, or interpolate to one grid."
        )
