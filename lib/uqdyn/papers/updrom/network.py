"""The VAE and the latent Transformer as one network (Figures 1 and 4)."""

from typing import Self

from torch import Tensor, nn
from torch.nn.functional import gelu

from uqdyn.papers.updrom.config import Architecture, Recipe
from uqdyn.papers.updrom.transformer import LatentTransformer
from uqdyn.papers.updrom.vae import VAE


class UPdROMNetwork(nn.Module):
    """UP-dROM's weights, for states of `state_size` entries and `parameter_count` parameters.

    `LatentTransformer` describes `tokens_per_parameter`.

    Attributes:
        lookback: q, the number of states that a forecast reads.
        state_energy: The mean of ‖state‖² in training, by the scaling of the POD basis. It stays
            fixed when retraining appends modes.
        vae: The encoder and decoder.
        dynamics: The Transformer.
    """

    def __init__(
        self,
        architecture: Architecture,
        *,
        state_size: int,
        parameter_count: int,
        tokens_per_parameter: int | None = None,
    ) -> None:
        super().__init__()
        self.lookback = architecture.lookback
        self.state_energy = architecture.mode_count or state_size
        self.vae = VAE(
            state_size=state_size,
            hidden_sizes=architecture.hidden_sizes,
            latent_size=architecture.latent_size,
            parameter_count=parameter_count,
        )
        self.dynamics = LatentTransformer(architecture, parameter_count, tokens_per_parameter)

    @classmethod
    def from_recipe(cls, recipe: Recipe, state_size: int, parameter_count: int) -> Self:
        """Return the untrained network of `recipe`, initialised from torch's default generator."""
        return cls(
            recipe.architecture,
            state_size=state_size,
            parameter_count=parameter_count,
            tokens_per_parameter=recipe.tokens_per_parameter,
        )

    def predict_latents(self, history: Tensor, parameters: Tensor, steps: int) -> Tensor:
        """Encode `history` once, and advance the posterior mean μ autoregressively.

        Args:
            history: The last states, (run, lookback, state).
            parameters: ξ, (run, parameter).
            steps: The number of steps.

        Returns:
            The latent vectors, (run, steps, latent).
        """
        window, _ = self.vae.encode(history, parameters)
        return self.dynamics(window, parameters, steps, _apply_native_gelu)


def _apply_native_gelu(values: Tensor) -> Tensor:
    """Return GELU(`values`), computed by torch's own CPU kernel rather than oneDNN's.

    oneDNN's setup takes a fifth of a rollout step. torch selects it only for contiguous tensors,
    which a broadcast view is not.
    """
    return gelu(values.expand(2, *values.shape))[0]
