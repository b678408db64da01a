"""The training loop: convergence, divergence, its record of losses, and resumption."""

import numpy as np
import pytest
import torch

from uqdyn.core import training
from uqdyn.core.training import train_weights

SETTINGS = {"learning_rate": 0.1, "label": "a test"}


def fit_noisy_mean(checkpoint_path=None, interrupted_step=None):
    """Fit two weights to noisy targets. Return the weights, the losses and the steps sampled."""
    weights = [torch.zeros(size, requires_grad=True) for size in (3, 2)]
    sampled_steps = []

    def sample_batch(step):
        if step == interrupted_step:
            raise KeyboardInterrupt
        sampled_steps.append(step)
        return (torch.tensor(np.random.default_rng(step).normal(3, 1, 3)).float(),)

    losses = train_weights(
        weights,
        lambda target: (weights[0] - target).square().sum(),  # the second has no gradient
        steps=450,
        sample_batch=sample_batch,
        checkpoint_path=checkpoint_path,
        **SETTINGS,
    )
    return weights[0].tolist(), losses, sampled_steps


def test_training_converges_and_raises_on_divergence():
    weight = torch.zeros(1, requires_grad=True)
    train_weights([weight], lambda: (weight - 3).square().sum(), steps=300, **SETTINGS)
    assert weight.item() == pytest.approx(3, abs=1e-3)
    with pytest.raises(FloatingPointError, match="diverged"):
        train_weights([weight], lambda: (-weight).sqrt().sum(), steps=3, **SETTINGS)


def test_losses_are_means_over_blocks_of_steps():
    weight = torch.zeros(1, requires_grad=True)
    losses = train_weights(
        [weight],
        lambda step: 0 * weight.sum() + step,
        steps=250,
        sample_batch=lambda step: (torch.tensor(float(step)),),
        **SETTINGS,
    )
    assert losses == [49.5, 149.5, 224.5]


def test_resumed_training_equals_uninterrupted_training(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "STEPS_PER_CHECKPOINT", 200)
    path = tmp_path / "checkpoint"
    weights, losses, _ = fit_noisy_mean()
    with pytest.raises(KeyboardInterrupt):
        fit_noisy_mean(path, interrupted_step=333)
    assert fit_noisy_mean(path) == (weights, losses, list(range(200, 450)))
    assert fit_noisy_mean(path) == (weights, losses, [])
