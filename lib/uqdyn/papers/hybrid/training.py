"""Training (section 3.11) and prediction, for the hybrid model, its baselines and its ablations."""

from dataclasses import replace

import numpy as np
import torch
from torch import Tensor

from uqdyn.core.training import train_weights
from uqdyn.papers.hybrid.adaptive_weight import AdaptivePhysicsWeight
from uqdyn.papers.hybrid.config import AdaptiveWeightConfig, HybridConfig
from uqdyn.papers.hybrid.loss import (
    compute_data_loss,
    compute_likelihood_loss,
    compute_physics_loss,
    compute_total_loss,
)
from uqdyn.papers.hybrid.network import SplineForecastNetwork, build_network
from uqdyn.papers.hybrid.physics_operator import PhysicsOperator
from uqdyn.papers.hybrid.windows import DataSplits

# Each step samples new leads, so its loss is an unbiased estimate of the loss over all leads.
LEADS_PER_STEP = 48
STEPS_PER_WEIGHT_UPDATE = 25  # the paper updates λ once per epoch
PREDICTION_BATCH_SIZE = 100


def train_network(
    config: HybridConfig,
    splits: DataSplits,
    device: torch.device,
    operator: PhysicsOperator | None,
) -> tuple[SplineForecastNetwork, np.ndarray]:
    """Train a new network on random batches of `splits.training`, with torch's default generator.

    Args:
        config: The model and its hyperparameters.
        splits: The z-scored series. Only the training windows and their statistics are used.
        device: The device to train on.
        operator: f, from `fit_physics_operator`. It may be None if `config.physics_weight` is 0.

    Returns:
        The network after the last step, in evaluation mode, and the training curves, with shape
        (step, 3) and the columns L_data, L_physics and λ.
    """
    network = build_network(config, splits.training).to(device)
    windows = replace(splits.training, series=splits.training.series.to(device))
    if not config.physics_weight:
        operator = None
    elif operator is None:
        raise ValueError(f"`operator` is required for `physics_weight` {config.physics_weight}.")
    else:
        operator = operator.to(device)

    if isinstance(config.physics_weight, AdaptiveWeightConfig):
        adaptive_weight = AdaptivePhysicsWeight(
            list(network.encoder.parameters()),
            config.physics_weight.ema_decay,
            config.physics_weight.bounds,
        )
        physics_weight = 0.0  # until the first update
    else:
        adaptive_weight = None
        physics_weight = config.physics_weight
    curves: list[tuple[float, float, float]] = []

    def compute_batch_loss() -> Tensor:
        nonlocal physics_weight
        histories, futures = windows.sample_random(config.batch_size).gather_pairs()
        lead_indices = torch.randperm(windows.horizon)[:LEADS_PER_STEP]
        coefficients = network(histories)
        targets = futures[:, lead_indices]
        mean, log_variance = network.head.evaluate_moments(coefficients, lead_indices)
        data_loss = compute_data_loss(mean, targets)

        physics_loss = torch.zeros((), device=device)
        if operator is not None and operator.equation_count:
            rates = network.head.evaluate_derivative(coefficients, lead_indices)
            physics_loss = compute_physics_loss(operator, mean, rates)
            if adaptive_weight is not None and len(curves) % STEPS_PER_WEIGHT_UPDATE == 0:
                physics_weight = adaptive_weight.update(data_loss, physics_loss)

        likelihood_loss = None
        if log_variance is not None:
            likelihood_loss = compute_likelihood_loss(mean, log_variance, targets)

        curves.append((data_loss.item(), physics_loss.item(), physics_weight))
        return compute_total_loss(
            data_loss,
            physics_loss,
            likelihood_loss,
            physics_weight=physics_weight,
            likelihood_weight=config.likelihood_weight,
        )

    train_weights(
        network.parameters(),
        compute_batch_loss,
        steps=config.step_count,
        learning_rate=config.learning_rate,
        weight_decay=config.weight_decay,
        label=config.encoder,
    )
    return network.eval(), np.array(curves, np.float32)


def predict_moments(
    network: SplineForecastNetwork, histories: Tensor
) -> tuple[Tensor, Tensor | None]:
    """Forecast every lead from z-scored `histories` of shape (window, time, channel).

    Returns:
        The mean and the standard deviation, on the CPU, each with shape (window, lead, channel).
        The standard deviation is None if `network` predicts no variance.
    """
    with torch.inference_mode():
        batches = histories.split(PREDICTION_BATCH_SIZE)
        coefficients = torch.cat([network(batch.to(network.head.weight)) for batch in batches], 1)
        mean, log_variance = network.head.evaluate_moments(coefficients)
    if log_variance is None:
        return mean.cpu(), None
    return mean.cpu(), (log_variance.cpu() / 2).exp()
