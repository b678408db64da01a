"""POD of more snapshots than fit in memory, by sketching.

A CountSketch (Clarkson and Woodruff, 2013) of each snapshot preserves the Gram matrix closely
enough to select the leading combinations of snapshots. A second pass forms those combinations, and
they are orthonormalised. If the rank is at most the number of modes, the subspace is exact.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from uqdyn.core.subsample import split_into_blocks
from uqdyn.rom.basis import (
    CONSTANT_SNAPSHOTS_MESSAGE,
    NOISE_FLOOR,
    PODBasis,
    compute_mode_coefficients,
    compute_sqrt_weights,
)

# Each call starts a new pass over the same (snapshot, cell) blocks.
BlockReader = Callable[[], Iterable[np.ndarray]]

SKETCH_SIZE = 2**14
CELLS_PER_BLOCK = 2**16


@dataclass(frozen=True, eq=False)
class CellMoments:
    """The `mean` and `variance` of each cell over `count` snapshots. NaN marks a masked cell."""

    mean: np.ndarray
    variance: np.ndarray
    count: int

    @classmethod
    def from_blocks(cls, blocks: Iterable[np.ndarray]) -> "CellMoments":
        """Accumulate (snapshot, cell) `blocks` by Welford's algorithm."""
        mean, squares, count = np.zeros(1), np.zeros(1), 0
        for block in blocks:
            for snapshot in block:
                count += 1
                difference = snapshot - mean
                mean = mean + difference / count
                squares = squares + np.square(difference) * ((count - 1) / count)
        return cls(mean, squares / count, count)


def compute_streaming_pod(
    read_blocks: BlockReader,
    moments: CellMoments,
    mode_count: int | None,
    weights: np.ndarray | None,
) -> PODBasis:
    """Return the equivalent of `compute_pod` for the snapshots that `read_blocks` yields.

    Raises:
        ValueError: All snapshots are equal.
    """
    identity = PODBasis(moments.mean.astype(np.float32), None, 1.0)
    if not np.nansum(moments.variance):
        raise ValueError(CONSTANT_SNAPSHOTS_MESSAGE)
    if mode_count is None:
        return replace(identity, scale=float(np.sqrt(np.nansum(moments.variance) / identity.size)))
    sqrt_weights = compute_sqrt_weights(weights)

    def read_deviations() -> Iterator[np.ndarray]:
        return (identity.project(block) * sqrt_weights for block in read_blocks())

    modes, singular_values = _compute_modes(read_deviations, identity.size, mode_count)
    scale = float(np.sqrt(np.sum(singular_values**2) / moments.count / mode_count))
    return PODBasis(identity.mean, np.divide(modes, sqrt_weights, out=modes), scale, weights)


def append_streaming_modes(basis: PODBasis, read_blocks: BlockReader, mode_count: int) -> PODBasis:
    """Return the equivalent of `basis.append_modes` for the snapshots from `read_blocks`."""
    if basis.modes is None:
        return basis
    sqrt_weights = compute_sqrt_weights(basis.weights)
    norms = [np.linalg.norm(np.nan_to_num(block) * sqrt_weights) for block in read_blocks()]

    def read_residuals() -> Iterator[np.ndarray]:
        return (basis.compute_residuals(block) * sqrt_weights for block in read_blocks())

    min_singular_value = NOISE_FLOOR * float(np.linalg.norm(norms))
    modes, _ = _compute_modes(read_residuals, len(basis.mean), mode_count, min_singular_value)
    for mode in modes:
        mode -= (basis.modes @ (mode * sqrt_weights)) @ basis.modes * sqrt_weights
    _orthonormalize_in_place(modes)
    return replace(basis, modes=np.r_[basis.modes, np.divide(modes, sqrt_weights, out=modes)])


def _compute_modes(
    read_blocks: BlockReader, cell_count: int, mode_count: int, min_singular_value: float = 0
) -> tuple[np.ndarray, np.ndarray]:
    """Return up to `mode_count` orthonormal (mode, cell) rows, and their singular values."""
    rng = np.random.default_rng(0)
    buckets = rng.permutation(cell_count) % SKETCH_SIZE
    signs = rng.choice(np.array([-1, 1], np.float32), cell_count)
    sketches = np.array(
        [np.bincount(buckets, signs * snapshot) for block in read_blocks() for snapshot in block]
    )
    coefficients, singular_values = compute_mode_coefficients(
        sketches @ sketches.T, mode_count, min_singular_value
    )
    modes = np.zeros((len(coefficients), cell_count), np.float32)
    start = 0
    for block in read_blocks():
        block_coefficients = coefficients[:, start : start + len(block)]
        for cells in split_into_blocks(cell_count, CELLS_PER_BLOCK):
            modes[:, cells] += block_coefficients @ block[:, cells]
        start += len(block)
    _orthonormalize_in_place(modes)
    return modes, singular_values


def _orthonormalize_in_place(rows: np.ndarray) -> None:
    """Cholesky QR in double precision, which preserves the span of each leading set of `rows`."""
    blocks = [rows[:, cells] for cells in split_into_blocks(rows.shape[1], CELLS_PER_BLOCK)]
    gram = np.zeros((len(rows), len(rows)))
    for block in blocks:
        values = block.astype(float)
        gram += values @ values.T
    transform = np.linalg.inv(np.linalg.cholesky(gram))
    for block in blocks:
        block[:] = transform @ block
