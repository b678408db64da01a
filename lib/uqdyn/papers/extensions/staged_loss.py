"""Our form of UP-dROM's equation 3, for the staged recipes.

Unlike the authors' loss, it gives the Transformer posterior means, measures field errors relative
to the fluctuations, and sums the KL divergence over the latents.
"""

import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from uqdyn.papers.extensions.staged_recipes import StagedTrainingConfig
from uqdyn.papers.updrom.network import UPdROMNetwork
from uqdyn.papers.updrom.vae import compute_kl_divergence, sample_latents


def compute_staged_loss(
    network: UPdROMNetwork, windows: Tensor, parameters: Tensor, recipe: StagedTrainingConfig
) -> Tensor:
    """Return λ (‖φ − 𝒟ℰφ‖² + β KL) + ‖z − ẑ‖² + ‖φ − 𝒟ẑ‖², where each norm is a mean square.

    The first term is over a window's first q states, and the others over the h states after them.

    Args:
        network: The VAE and the Transformer.
        windows: Consecutive states, (batch, q + h, state). With q or fewer, the loss is the
            first term alone.
        parameters: ξ of each window, (batch, parameter).
        recipe: Holds λ and β.
    """
    lookback = network.lookback
    horizon = windows.shape[1] - lookback
    mean, log_variance = network.vae.encode(windows, parameters)

    noise = torch.randn(mean[:, :lookback].shape)
    latents = sample_latents(mean[:, :lookback], log_variance[:, :lookback], noise)
    reconstruction_error = compute_field_error(network, latents, parameters, windows[:, :lookback])
    divergence = compute_kl_divergence(mean[:, :lookback], log_variance[:, :lookback]).mean()
    vae_loss = recipe.vae_weight * (reconstruction_error + recipe.kl_weight * divergence)
    if horizon <= 0:
        return vae_loss

    predicted = network.dynamics(mean[:, :lookback], parameters, horizon)
    latent_error = mse_loss(predicted, mean[:, lookback:])
    forecast_error = compute_field_error(network, predicted, parameters, windows[:, lookback:])
    return vae_loss + latent_error + forecast_error


def compute_field_error(
    network: UPdROMNetwork, latents: Tensor, parameters: Tensor, states: Tensor
) -> Tensor:
    """Return the mean of ‖𝒟(`latents`) − `states`‖², relative to the training mean of ‖state‖².

    The POD modes are orthonormal, so this is the field's squared error over its variance, up to the
    constant part that the modes omit.
    """
    decoded = network.vae.decode(latents, parameters)
    return mse_loss(decoded, states) * (states.shape[-1] / network.state_energy)
