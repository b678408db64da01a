"""xarray variables whose values are read on demand."""

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import xarray as xr
from xarray.backends import BackendArray
from xarray.core import indexing

# One integer, slice or sorted index array per axis, with at most one array.
BlockKey = tuple[Any, ...]


@dataclass(eq=False)
class _LazyArray(BackendArray):
    shape: tuple[int, ...]
    dtype: np.dtype
    read_block: Callable[[BlockKey], np.ndarray]

    def __getitem__(self, key: indexing.ExplicitIndexer) -> np.ndarray:
        support = indexing.IndexingSupport.OUTER_1VECTOR
        return indexing.explicit_indexing_adapter(key, self.shape, support, self.read_block)

    def __deepcopy__(self, memo: dict[int, Any]) -> Self:
        # The array is read-only, and copying `read_block` could load a memory-mapped file.
        return self


def make_lazy_variable(
    dims: Sequence[Hashable],
    shape: Sequence[int],
    dtype: np.dtype,
    read_block: Callable[[BlockKey], np.ndarray],
    attrs: Mapping[Any, Any],
) -> xr.Variable:
    """Return a variable that calls `read_block(key)` for each indexed block, and caches nothing.

    `read_block` applies `key` as an outer index and returns an array of `dtype`. Assigning to the
    variable loads it into memory first, and never changes the file.
    """
    array: Any = indexing.LazilyIndexedArray(_LazyArray(tuple(shape), np.dtype(dtype), read_block))
    return xr.Variable(dims, indexing.CopyOnWriteArray(array), attrs)
