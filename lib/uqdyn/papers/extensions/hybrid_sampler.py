"""The paper's hybrid Transformer as a `Sampler` of a user's table."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from uqdyn.core.serialization import Arrays, declare_stored_keys
from uqdyn.core.terms import AllowedTerms
from uqdyn.core.training import get_weights, load_weights, seed_torch, select_device
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.forecast.direct import DirectMultiStepModel
from uqdyn.papers.hybrid.config import AdaptiveWeightConfig, HybridConfig, NetworkConfig
from uqdyn.papers.hybrid.identification import fit_physics_operator
from uqdyn.papers.hybrid.network import SplineForecastNetwork
from uqdyn.papers.hybrid.training import predict_moments, train_network
from uqdyn.papers.hybrid.windows import DataSplits, Windows

MIN_TOKEN_COUNT = 10  # a shorter window has one token per row
# These were selected by validation on the DSMTS stand-in.
LIKELIHOOD_WEIGHT = 1.0
PHYSICS_WEIGHT_AVERAGING = 0.99
# Heuristic: the number of optimizer steps is proportional to the row count, within limits.
ROWS_PER_STEP, MIN_STEP_COUNT, MAX_STEP_COUNT = 20, 200, 1500


@declare_stored_keys(
    statistics="scales",
    training_errors="bank",
    shape="shape",
    weights="weights",
    architecture="sizes",
)
@dataclass(frozen=True, eq=False)
class HybridSampler(DirectMultiStepModel):
    """A direct model whose mean and standard deviation come from a `SplineForecastNetwork`.

    Attributes:
        shape: The number of history rows that the network reads, its horizon and its channel count.
        weights: The network's parameters, by name.
        architecture: The network's sizes.
    """

    shape: np.ndarray
    weights: Arrays
    architecture: NetworkConfig

    @classmethod
    def fit(
        cls,
        dataset: TimeSeriesDataset,
        *,
        seed: int,
        device: str | None,
        budget: float,
        physics: AllowedTerms | None,
    ) -> "HybridSampler":
        """Train the network on every complete window of `dataset`.

        Args:
            dataset: The training rows. Its window is shortened to a whole number of patches.
            seed: Determines the initial weights, the batches and the dropout masks.
            device: A torch device name, or None for the default.
            budget: A factor on the number of optimizer steps.
            physics: The terms allowed in some channels' equations; the other equations are
                identified from the data. None omits the physics loss.
        """
        row_count = dataset.window - dataset.window % max(1, dataset.window // MIN_TOKEN_COUNT)
        architecture = NetworkConfig(patch_length=_choose_patch_length(row_count))
        step_count = np.clip(len(dataset.values) / ROWS_PER_STEP, MIN_STEP_COUNT, MAX_STEP_COUNT)
        adaptive_weight = AdaptiveWeightConfig(PHYSICS_WEIGHT_AVERAGING)
        config = HybridConfig(
            network=architecture,
            likelihood_weight=LIKELIHOOD_WEIGHT,
            physics_weight=0.0 if physics is None else adaptive_weight,
            step_count=max(1, round(budget * step_count)),
        )
        splits = _build_splits(dataset, row_count)
        operator = None if physics is None else fit_physics_operator(splits, physics)
        with seed_torch(seed):
            network, _ = train_network(config, splits, select_device(device), operator)
        model = cls(
            statistics=dataset.statistics,
            training_errors=np.empty(0),
            shape=np.array([row_count, dataset.horizon, dataset.channel_count]),
            weights=get_weights(network),
            architecture=architecture,
        )
        return model.fit_error_distribution(dataset)

    def predict_moments(self, histories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """See `DirectMultiStepModel.predict_moments`."""
        row_count = self.shape[0]
        mean, std = predict_moments(self._network, torch.tensor(histories[:, -row_count:]))
        assert std is not None
        return mean.numpy(), std.numpy()

    @cached_property
    def _network(self) -> SplineForecastNetwork:
        """The trained network, on the CPU."""
        with seed_torch(0):  # initialization must not advance the caller's generator
            network = SplineForecastNetwork(
                "transformer", self.architecture, variance=True, shape=tuple(self.shape.tolist())
            )
        load_weights(network, self.weights)
        return network.eval()


def _build_splits(dataset: TimeSeriesDataset, row_count: int) -> DataSplits:
    """Return the standardized windows of `row_count` history rows, as all three splits."""
    statistics = dataset.statistics
    series = torch.tensor(statistics.standardize(dataset.interpolated_values), dtype=torch.float32)
    starts = torch.tensor(dataset.sample_window_starts(row_count + dataset.horizon, len(series)))
    windows = Windows(series, row_count, dataset.horizon, starts)
    value_range = statistics.maximum - statistics.minimum
    return DataSplits(windows, windows, windows, statistics.mean, statistics.std, value_range)


def _choose_patch_length(row_count: int) -> int:
    """Return the largest divisor of `row_count` that gives `MIN_TOKEN_COUNT` patches, or else 1."""
    max_length = max(1, row_count // MIN_TOKEN_COUNT)
    return max(length for length in range(1, max_length + 1) if row_count % length == 0)
