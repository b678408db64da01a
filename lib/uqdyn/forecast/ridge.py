"""The linear model: ridge regression from a history to every lead of the horizon."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import pairwise

import numpy as np

from uqdyn.core.ridge import solve_ridge_path
from uqdyn.core.serialization import declare_stored_keys
from uqdyn.core.subsample import compute_geometric_block_edges
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.forecast.direct import MAX_BATCH_VALUE_COUNT, DirectMultiStepModel

MAX_SHARED_EXAMPLE_COUNT, MAX_COUPLED_EXAMPLE_COUNT = 60_000, 10_000  # rows of the regression
MAX_BLOCK_COUNT, MAX_FEATURE_COUNT = 24, 1500  # of the coupled form
RIDGE_PENALTIES = 10.0 ** np.arange(-6, 1.1, 0.5)


@declare_stored_keys(
    statistics="scales", training_errors="bank", weights="weights", block_edges="edges"
)
@dataclass(frozen=True, eq=False)
class RidgeModel(DirectMultiStepModel):
    """Ridge regression from the history to every lead, in one of two forms.

    Shared form (`block_edges` is empty): one map for all channels, from a channel's last rows
    minus their mean. Coupled form: each channel is regressed on every channel's means over blocks
    of rows, whose lengths grow geometrically with their age.
    """

    weights: np.ndarray  # (feature, output)
    block_edges: np.ndarray  # decreasing row indices that delimit the blocks

    @classmethod
    def fit(
        cls, dataset: TimeSeriesDataset, *, lag_count: int | None, penalty: float
    ) -> "RidgeModel":
        """Fit the weights, and then the error distribution, to `dataset`.

        Args:
            dataset: The training rows.
            lag_count: The number of history rows that the shared form reads, or None for the
                coupled form.
            penalty: The ridge penalty, as `solve_ridge_path` defines it.
        """
        model, gram, cross_moments = cls._build_normal_equations(dataset, lag_count)
        (weights,) = solve_ridge_path(gram, cross_moments, [penalty])
        return replace(model, weights=weights).fit_error_distribution(dataset)

    @classmethod
    def predict_ridge_path(
        cls, dataset: TimeSeriesDataset, lag_count: int | None, histories: np.ndarray
    ) -> Iterator[np.ndarray]:
        """Yield the (case, lead, channel) mean forecast of a `fit` at each of `RIDGE_PENALTIES`.

        `histories` is (case, row, channel) and standardized, as are the forecasts.
        """
        model, gram, cross_moments = cls._build_normal_equations(dataset, lag_count)
        features, levels = model._compute_features(histories)
        for outputs in solve_ridge_path(gram, cross_moments, RIDGE_PENALTIES, features):
            yield levels + _reshape_outputs(outputs, histories)

    @classmethod
    def _build_normal_equations(
        cls, dataset: TimeSeriesDataset, lag_count: int | None
    ) -> tuple["RidgeModel", np.ndarray, np.ndarray]:
        """Return a model without weights, XᵀX / n and XᵀY / n, for n examples from `dataset`."""
        channel_count = dataset.channel_count
        length = dataset.window + dataset.horizon
        if lag_count:
            edges = np.empty(0, int)
            feature_count = lag_count
            output_count = dataset.horizon
            starts = dataset.sample_window_starts(length, MAX_SHARED_EXAMPLE_COUNT // channel_count)
        else:
            block_count = min(MAX_BLOCK_COUNT, MAX_FEATURE_COUNT // channel_count)
            edges = compute_geometric_block_edges(dataset.window, block_count)
            feature_count = (len(edges) - 1) * channel_count + 1
            output_count = channel_count * dataset.horizon
            starts = dataset.sample_window_starts(length, MAX_COUPLED_EXAMPLE_COUNT)
        # The shared form reads its lag count from the shape of `weights`.
        model = cls(dataset.statistics, np.empty(0), np.empty((lag_count or 0, 0)), edges)

        gram = np.zeros((feature_count, feature_count))
        cross_moments = np.zeros((feature_count, output_count))
        example_count = 0
        batch_count = 1 + len(starts) * length * channel_count // MAX_BATCH_VALUE_COUNT
        for batch in np.array_split(starts, batch_count):
            spans = dataset.statistics.standardize(
                dataset.interpolated_values[batch[:, None] + np.arange(length)]
            )
            features, levels = model._compute_features(spans[:, : dataset.window])
            targets = (spans[:, dataset.window :] - levels).mT.reshape(len(features), -1)
            features = features.astype(np.float32) if lag_count else features
            gram += features.T @ features
            cross_moments += features.T @ targets.astype(features.dtype, copy=False)
            example_count += len(features)
        cross_moments /= example_count
        return model, gram / example_count, cross_moments

    def predict_moments(self, histories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """See `DirectMultiStepModel.predict_moments`.

        Heuristic: the variance is (1 + r) / 2, where r is the history's RMS increment relative to
        that of training.
        """
        features, levels = self._compute_features(histories)
        mean = levels + _reshape_outputs(features @ self.weights, histories)
        step_rms = np.mean(np.diff(histories, axis=1) ** 2, axis=1, keepdims=True) ** 0.5
        relative_volatility = step_rms * self.statistics.std / self.statistics.step_rms
        return mean, np.sqrt((1 + relative_volatility) / 2)

    def _compute_features(self, histories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return (example, feature) regressors, and the levels to add to the forecast.

        An example is a case in the coupled form, and a case's channel in the shared form.
        """
        if len(self.block_edges):
            means = [
                histories[:, first:end].mean(axis=1) for end, first in pairwise(self.block_edges)
            ]
            return np.hstack([*means, np.ones((len(histories), 1))]), np.zeros(1)
        recent = histories[:, -len(self.weights) :]
        levels = recent.mean(axis=1, keepdims=True)
        return (recent - levels).mT.reshape(-1, len(self.weights)), levels


def _reshape_outputs(outputs: np.ndarray, histories: np.ndarray) -> np.ndarray:
    """Return (case, lead, channel) from the (example, output) `outputs` of either linear form."""
    return outputs.reshape(len(histories), histories.shape[2], -1).mT
