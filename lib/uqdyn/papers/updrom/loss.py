"""The training loss: equation 3, in the units of the authors' code."""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from uqdyn.papers.updrom.batches import Batch, TrainingSet
from uqdyn.papers.updrom.config import TrainingConfig
from uqdyn.papers.updrom.fast.rollout import compute_rollout
from uqdyn.papers.updrom.fast.sparse_mlp import apply_sparse_mlp
from uqdyn.papers.updrom.network import UPdROMNetwork
from uqdyn.papers.updrom.vae import compute_kl_divergence, sample_latents


def compute_joint_loss(
    network: UPdROMNetwork, data: TrainingSet, batch: Batch, recipe: TrainingConfig
) -> Tensor:
    """Return λ (‖φ − 𝒟ℰφ‖² + β KL) + ‖z − ẑ‖² + ‖φ − 𝒟ẑ‖² for the windows of `batch` in `data`.

    The first term is over a window's first q snapshots, and the others over the h after them. Each
    norm is a mean square, of the standardised field or over the latents, and KL is a mean over the
    latents. Every z is sampled from its posterior: the Transformer's inputs and its targets too.
    """
    lookback = network.lookback
    states, parameters, error_weights = (values.index_select(0, batch.rows) for values in data)
    posterior = apply_sparse_mlp(network.vae.encoder, torch.cat([parameters, states], dim=1))
    window_posterior = posterior.index_select(0, batch.windows.flatten())
    mean, log_variance = window_posterior.unflatten(0, batch.windows.shape).chunk(2, dim=2)
    latents = sample_latents(mean, log_variance, batch.noise)
    history, target = latents[:, :lookback], latents[:, lookback:]
    window_parameters = parameters[batch.windows[:, 0]]
    predicted = compute_rollout(network.dynamics, history, window_parameters, recipe.horizon)

    # One pass decodes both field terms: 𝒟ℰφ in the lookback, and 𝒟ẑ in the horizon.
    decoded_latents = torch.cat([history, predicted], dim=1).flatten(0, 1)
    decoded = torch.cat([batch.reconstructed, batch.forecast])
    snapshots = batch.windows.flatten()[decoded]
    inputs = torch.cat([parameters[snapshots], decoded_latents.index_select(0, decoded)], dim=1)
    errors = apply_sparse_mlp(network.vae.decoder, inputs) - states.index_select(0, snapshots)
    field_errors = error_weights[snapshots] * (errors * errors).sum(dim=1)
    reconstruction_error = field_errors[: len(batch.reconstructed)].mean()
    forecast_error = field_errors[len(batch.reconstructed) :].mean()

    divergence = compute_kl_divergence(mean, log_variance)[:, :lookback].mean() / mean.shape[-1]
    vae_loss = recipe.vae_weight * (reconstruction_error + recipe.kl_weight * divergence)
    return vae_loss + mse_loss(predicted, target) + forecast_error
