"""The weights of the inner product in which the POD modes are orthonormal."""

from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from uqdyn.rom.layout import Layout
from uqdyn.rom.run import Dimensions, Run, get_spatial_coordinates

MIN_RELATIVE_WEIGHT = 1e-6  # keeps the inner product positive definite


def convert_user_weights(weights: Any, run: Run, layout: Layout) -> np.ndarray:
    """Return a weight per column of `layout`, with a mean of 1 over each variable.

    Args:
        weights: None, the name of a variable of the aligned `run`, a DataArray or Series, which is
            aligned by label, or an array, which is broadcast to each variable's shape.

    Raises:
        ValueError: `weights` doesn't match the grid, or is negative, infinite or all zero.
    """
    if weights is None:
        return np.ones(layout.column_count)
    blocks = []
    for name, dims in layout.variables.items():
        try:
            values = _broadcast_weights(weights, run, layout, dims)
        except (KeyError, ValueError) as error:
            raise ValueError(
                f"`weights` must be, or name, an array over {dims}: {error}"
            ) from error
        if (values < 0).any() or np.isinf(values).any() or not (values > 0).any():
            raise ValueError("`weights` must be finite, and none may be negative.")
        values = np.fmax(values / np.nanmean(values), MIN_RELATIVE_WEIGHT)
        blocks.append(np.repeat(values, layout.count_parts(name)))
    return np.concatenate(blocks)


def compute_column_weights(
    user_weights: np.ndarray, variance: np.ndarray, layout: Layout, round_off_names: Collection[str]
) -> np.ndarray | None:
    """Return `user_weights` over each variable's squared scale, or None if all are equal.

    A scale is the root of the mean of a variable's (column,) `variance`, relative to the largest
    and rounded to a power of ten, so that variables of one kind, such as u and v, weigh the same.
    Constant variables and those in `round_off_names` are weighted like the largest.
    """
    slices = layout.column_slices
    scales = np.array(
        [
            0.0 if name in round_off_names else np.nan_to_num(variance[columns]).mean() ** 0.5
            for name, columns in slices.items()
        ]
    )
    ratios = np.divide(scales, scales.max(), out=np.ones(len(scales)), where=scales > 0)
    column_counts = [columns.stop - columns.start for columns in slices.values()]
    weights = np.repeat(100.0 ** -np.round(np.log10(ratios)), column_counts) * user_weights
    return None if np.ptp(weights) == 0 else (weights / weights.min()).astype(np.float32)


def _broadcast_weights(weights: Any, run: Run, layout: Layout, dims: Dimensions) -> np.ndarray:
    if isinstance(weights, str):
        weights = run.dataset[weights]
    elif isinstance(weights, pd.Series) and not isinstance(weights.index, pd.RangeIndex):
        dim = weights.index.name if weights.index.name in dims else next(reversed(dims), None)
        weights = xr.DataArray(weights.to_numpy(), {dim: weights.index.to_numpy()}, [dim])
    if isinstance(weights, xr.DataArray):
        indexers = layout.grid.compute_indexers(get_spatial_coordinates(weights, layout.dims))
        weights = weights.variable.isel(indexers).set_dims(dims).transpose(*dims)
    return np.broadcast_to(np.asarray(weights, float), tuple(dims.values())).ravel()
