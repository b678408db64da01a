from dataclasses import replace

import numpy as np
import pytest
import torch

from uqdyn.core.training import seed_torch
from uqdyn.experiments.profiles import PROFILES
from uqdyn.experiments.published import HYBRID_RESULTS
from uqdyn.papers.hybrid import identification
from uqdyn.papers.hybrid.config import AdaptiveWeightConfig, HybridConfig, NetworkConfig
from uqdyn.papers.hybrid.identification import fit_physics_operator
from uqdyn.papers.hybrid.training import predict_moments, train_network
from uqdyn.papers.hybrid.windows import DataSplits

CPU = torch.device("cpu")
SMALL_CONFIG = HybridConfig(
    network=NetworkConfig(
        patch_length=4,
        width=16,
        feed_forward_width=32,
        layer_count=1,
        head_count=2,
        lstm_width=16,
        spline_count=8,
    ),
    step_count=400,
    learning_rate=1e-2,
)
PHYSICS_LOSS_COLUMN = 1
PHYSICS_WEIGHT_COLUMN = 2


def train_small_network(splits, **overrides):
    with seed_torch(0):
        return train_network(
            replace(SMALL_CONFIG, **overrides), splits, CPU, fit_physics_operator(splits)
        )


@pytest.mark.parametrize("encoder", ["transformer", "lstm"])
def test_training_recovers_ar1_mean_and_variance(ar1_splits, encoder):
    network, _ = train_small_network(ar1_splits, encoder=encoder, likelihood_weight=1)
    histories, _ = ar1_splits.test.gather_pairs()
    mean, std = predict_moments(network, histories)
    autocorrelation = 0.9 ** torch.arange(1, 11)
    expected_mean = histories[:, -1:, 0] * autocorrelation
    expected_std = (1 - autocorrelation**2).sqrt()
    assert (mean[..., 0] - expected_mean).square().mean() < 0.02
    assert std[..., 0].mean(dim=0).numpy() == pytest.approx(expected_std.numpy(), rel=0.15)

    for batch_size in (1, 7):
        batch_mean, _ = predict_moments(network, histories[:batch_size])
        torch.testing.assert_close(batch_mean, mean[:batch_size])


def test_adaptive_physics_weight_reduces_residual(ar1_splits):
    _, adaptive = train_small_network(
        ar1_splits, step_count=150, physics_weight=AdaptiveWeightConfig()
    )
    _, baseline = train_small_network(ar1_splits, step_count=150, physics_weight=1e-9)
    final_losses = np.s_[-30:, PHYSICS_LOSS_COLUMN]
    assert adaptive[final_losses].mean() < baseline[final_losses].mean() / 2
    assert len(set(adaptive[:, PHYSICS_WEIGHT_COLUMN])) > 1


def test_same_seed_gives_identical_curves(ar1_splits):
    _, first = train_small_network(ar1_splits, step_count=30, physics_weight=AdaptiveWeightConfig())
    _, second = train_small_network(
        ar1_splits, step_count=30, physics_weight=AdaptiveWeightConfig()
    )
    assert np.array_equal(first, second)


def test_adaptive_weight_with_equal_bounds_equals_fixed_weight(ar1_splits):
    constant_weight = AdaptiveWeightConfig(bounds=(0.3, 0.3))
    _, adaptive = train_small_network(ar1_splits, step_count=30, physics_weight=constant_weight)
    _, fixed = train_small_network(ar1_splits, step_count=30, physics_weight=0.3)
    assert np.array_equal(adaptive, fixed)


def test_physics_loss_is_zero_without_equations():
    values = np.c_[np.random.default_rng(0).normal(size=3000), np.ones(3000)]
    splits = DataSplits.from_values(values, window=12, horizon=10)
    _, curves = train_small_network(splits, step_count=2, physics_weight=AdaptiveWeightConfig())
    assert curves[:, PHYSICS_LOSS_COLUMN].tolist() == [0, 0]


@pytest.mark.parametrize(
    ("name", "overrides"),
    [
        ("LSTM", {"encoder": "lstm"}),
        ("Transformer", {}),
        ("hybrid", {"physics_weight": AdaptiveWeightConfig(), "likelihood_weight": 0.1}),
    ],
)
def test_paper_profile_has_published_size_and_trains(dsmts_splits, monkeypatch, name, overrides):
    monkeypatch.setattr(identification, "MAX_ROW_COUNT", 4000)
    config = replace(PROFILES["paper"].hybrid_config, step_count=1, batch_size=2, **overrides)
    operator = fit_physics_operator(dsmts_splits) if config.physics_weight else None
    network, curves = train_network(config, dsmts_splits, CPU, operator)
    assert (network.token_count, network.input_size) == (600, 17)
    parameter_count = sum(parameter.numel() for parameter in network.parameters())
    assert round(parameter_count / 1e6, 1) == HYBRID_RESULTS.million_weights[name]
    assert np.isfinite(curves).all()
    assert (curves[0, PHYSICS_LOSS_COLUMN] > 0) == (name == "hybrid")
    assert network.head.weight.any()
