"""The variational autoencoder (§2.1), whose encoder and decoder are conditioned on ξ (§3).

Reference: Kingma and Welling, "Auto-Encoding Variational Bayes", ICLR 2014.
"""

from collections.abc import Sequence
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.functional import pad


class VAE(nn.Module):
    """Two multilayer perceptrons with ReLU activations, and ξ prepended to each one's input.

    `states` have shape (run, ..., state), `latents` (run, ..., latent) and `parameters`
    (run, parameter).

    Args:
        state_size: The dimension of a state.
        hidden_sizes: The encoder's hidden widths. The decoder's are the reverse.
        latent_size: The dimension of z.
        parameter_count: The dimension of ξ.
    """

    def __init__(
        self,
        *,
        state_size: int,
        hidden_sizes: Sequence[int],
        latent_size: int,
        parameter_count: int,
    ) -> None:
        super().__init__()
        self.encoder = _build_mlp([state_size + parameter_count, *hidden_sizes, 2 * latent_size])
        self.decoder = _build_mlp([latent_size + parameter_count, *hidden_sizes[::-1], state_size])

    def encode(self, states: Tensor, parameters: Tensor) -> tuple[Tensor, Tensor]:
        """Return μ and log σ² of the posterior q(z | φ, ξ) of `states`."""
        mean, log_variance = self.encoder(_concatenate_parameters(states, parameters)).chunk(2, -1)
        return mean, log_variance

    def decode(self, latents: Tensor, parameters: Tensor) -> Tensor:
        """Return the states 𝒟(z, ξ) of `latents`."""
        return self.decoder(_concatenate_parameters(latents, parameters))

    def extend_state_size(self, added_count: int) -> None:
        """Append `added_count` state entries, with zero weights so that no output changes."""
        input_layer, output_layer = self.encoder[0], self.decoder[-1]
        assert isinstance(input_layer, nn.Linear)
        assert isinstance(output_layer, nn.Linear)
        input_layer.weight = nn.Parameter(pad(input_layer.weight.detach(), (0, added_count)))
        output_layer.weight = nn.Parameter(
            pad(output_layer.weight.detach(), (0, 0, 0, added_count))
        )
        output_layer.bias = nn.Parameter(pad(output_layer.bias.detach(), (0, added_count)))


def compute_kl_divergence(mean: Tensor, log_variance: Tensor) -> Tensor:
    """Return KL(N(μ, σ²) ‖ N(0, I)) = ½ Σ (σ² + μ² − 1 − log σ²), summed over the last axis.

    This is equation 8, which the paper prints with the opposite sign.
    """
    return (log_variance.exp() + mean.square() - 1 - log_variance).sum(dim=-1) / 2


def sample_latents(mean: Tensor, log_variance: Tensor, noise: Tensor) -> Tensor:
    """Return z = μ + σ ε for the standard normal `noise` ε: the reparametrisation trick."""
    return mean + (log_variance / 2).exp() * noise.to(mean)


def _build_mlp(layer_sizes: list[int]) -> nn.Sequential:
    """Return linear layers of `layer_sizes`, with a ReLU after all but the last."""
    layers: list[nn.Module] = []
    for input_size, output_size in pairwise(layer_sizes):
        layers += [nn.Linear(input_size, output_size), nn.ReLU(inplace=True)]
    return nn.Sequential(*layers[:-1])


def _concatenate_parameters(values: Tensor, parameters: Tensor) -> Tensor:
    """Prepend `parameters` (run, parameter) to the last axis of `values` (run, ..., feature)."""
    for _ in range(values.ndim - 2):
        parameters = parameters[:, None]
    return torch.cat([parameters.expand(*values.shape[:-1], -1), values], dim=-1)
