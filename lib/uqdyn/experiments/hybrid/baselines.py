"""Two reference models that the paper omits: persistence and ridge regression."""

from collections.abc import Callable
from itertools import pairwise

import torch
from torch import Tensor

from uqdyn.core.subsample import compute_geometric_block_edges, split_into_blocks
from uqdyn.papers.hybrid.windows import DataSplits

MAX_TRAINING_WINDOW_COUNT = 30_000
MAX_VALIDATION_WINDOW_COUNT = 1000
BATCH_SIZE = 500  # windows in memory at once
MAX_FEATURE_BLOCK_COUNT = 24
RIDGE_PENALTIES = (1e-5, 1e-4, 1e-3, 1e-2, 1e-1)

# Maps histories (window, time, channel) to means (window, lead, channel), both z-scored.
PointForecast = Callable[[Tensor], Tensor]


def fit_persistence(splits: DataSplits) -> PointForecast:
    """Return the forecast that repeats the last row of the history at every lead."""
    return lambda histories: histories[:, -1:].expand(-1, splits.training.horizon, -1)


def fit_ridge(splits: DataSplits) -> PointForecast:
    """Fit a direct multi-step ridge regression on block means of the history.

    The penalty is the one of `RIDGE_PENALTIES` with the lowest error on `splits.validation`.
    """
    windows = splits.training.select_evenly_spaced(MAX_TRAINING_WINDOW_COUNT)
    gram = torch.zeros(())
    cross_moments = torch.zeros(())
    for batch in split_into_blocks(len(windows), BATCH_SIZE):
        histories, futures = windows.select_windows(batch).gather_pairs()
        features = _compute_features(histories)
        gram = gram + features.double().T @ features.double() / len(windows)
        cross_moments = cross_moments + (features.T @ futures.flatten(1)).double() / len(windows)

    validation = splits.validation.select_evenly_spaced(MAX_VALIDATION_WINDOW_COUNT)
    validation_histories, validation_futures = validation.gather_pairs()
    output_shape = validation_futures.shape[1:]

    def solve_ridge(penalty: float) -> PointForecast:
        weights = torch.linalg.solve(gram + penalty * torch.eye(len(gram)), cross_moments).float()
        return lambda histories: (_compute_features(histories) @ weights).unflatten(1, output_shape)

    def compute_validation_error(forecast: PointForecast) -> float:
        return float((forecast(validation_histories) - validation_futures).norm())

    return min(map(solve_ridge, RIDGE_PENALTIES), key=compute_validation_error)


def _compute_features(histories: Tensor) -> Tensor:
    """Return (window, feature): channel means over blocks that grow with lag, and a constant."""
    edges = compute_geometric_block_edges(histories.shape[1], MAX_FEATURE_BLOCK_COUNT)
    block_means = [histories[:, start:end].mean(dim=1) for end, start in pairwise(edges)]
    return torch.cat([*block_means, torch.ones(len(histories), 1)], dim=1)
