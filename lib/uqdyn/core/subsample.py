"""Deterministic subsampling and partitioning of row indices."""

import numpy as np


def sample_stratified_indices(row_count: int, max_count: int) -> np.ndarray:
    """Return at most `max_count` sorted indices in [0, `row_count`), one per equal-width stratum.

    Unlike a fixed stride, this avoids aliasing with periodic signals. The seed is fixed.
    """
    if row_count <= max_count:
        return np.arange(row_count)
    edges = np.arange(max_count + 1) * row_count // max_count
    return np.random.default_rng(0).integers(edges[:-1], edges[1:])


def split_into_blocks(row_count: int, block_size: int) -> list[slice]:
    """Return consecutive slices of length `block_size`. The last may extend past `row_count`."""
    return [slice(start, start + block_size) for start in range(0, row_count, block_size)]


def compute_geometric_block_edges(row_count: int, max_block_count: int) -> np.ndarray:
    """Return descending edges from `row_count` to 0, at geometrically growing distances.

    They delimit at most `max_block_count` blocks of a history, with the finest at its end.
    """
    distances = np.geomspace(1, row_count, max_block_count).round()
    return row_count - np.unique(np.r_[0, distances]).astype(int)


def generate_low_discrepancy_sequence(count: int, first: int = 0) -> np.ndarray:
    """Return `count` terms, from index `first`, of the golden-ratio sequence n (√5 − 1) / 2 mod 1.

    Any run of consecutive terms covers [0, 1) almost uniformly, and the sequence has no period.
    """
    return np.arange(first, first + count) * (5**0.5 - 1) / 2 % 1
