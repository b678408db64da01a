"""The latent dynamics: self-attention over the lookback (§2.2), and cross-attention on ξ (§3)."""

import torch
from torch import Tensor, nn
from torch.nn.functional import gelu

from uqdyn.core.attention import Attention, Layer, bind_layer, build_sinusoidal_positions
from uqdyn.papers.updrom.config import Architecture

FEED_FORWARD_EXPANSION = 2
# Heuristic: an increment of z is about a tenth of z, so the head's output stays of order 1.
INCREMENT_DIVISOR = 10


class DecoderBlock(nn.Module):
    """A pre-norm Transformer decoder block: self-attention, cross-attention and feed-forward."""

    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.self_norm = nn.LayerNorm(width)
        self.self_attention = Attention(width, head_count)
        self.cross_norm = nn.LayerNorm(width)
        self.cross_attention = Attention(width, head_count)
        # `bind` applies these one by one. Their indices are part of the saved weights' keys.
        self.feed_forward = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, FEED_FORWARD_EXPANSION * width),
            nn.GELU(),
            nn.Linear(FEED_FORWARD_EXPANSION * width, width),
        )

    def bind(
        self, parameter_tokens: Tensor, *, last_token_only: bool, activation: Layer = gelu
    ) -> Layer:
        """Return the block as a function of the window's tokens (run, lookback, width).

        Args:
            parameter_tokens: Shape (run, token, width). Their keys and values are computed once,
                for all steps of a rollout. Without tokens there is no cross-attention.
            last_token_only: Whether to compute only the last token's output, (run, 1, width).
            activation: The implementation of GELU.
        """
        project_window, attend_to_window = self.self_attention.bind()
        project_parameters, attend_to_parameters = self.cross_attention.bind()
        self_norm = bind_layer(self.self_norm)
        cross_norm = bind_layer(self.cross_norm)
        feed_forward_norm, expand, contract = (bind_layer(self.feed_forward[i]) for i in (0, 1, 3))
        parameter_keys_values = (
            project_parameters(parameter_tokens) if parameter_tokens.numel() else None
        )

        def apply_block(tokens: Tensor) -> Tensor:
            queries = self_norm(tokens)
            window_keys_values = project_window(queries)
            if last_token_only:
                tokens, queries = tokens.narrow(1, -1, 1), queries.narrow(1, -1, 1)
            tokens = tokens + attend_to_window(queries, window_keys_values)
            if parameter_keys_values:
                tokens = tokens + attend_to_parameters(cross_norm(tokens), parameter_keys_values)
            return tokens + contract(activation(expand(feed_forward_norm(tokens))))

        return apply_block


class LatentTransformer(nn.Module):
    """ẑ(n+1) = T(z(n−q+1), …, z(n); ξ), or z(n) + T / 10 if `architecture.increments`.

    The `parameter_count` parameters are embedded as tokens that are affine in their values:
    `tokens_per_parameter` for each, or for None a single one for all, as in the authors' code.
    """

    positions: Tensor

    def __init__(
        self, architecture: Architecture, parameter_count: int, tokens_per_parameter: int | None
    ) -> None:
        super().__init__()
        width = architecture.width
        self.increments = architecture.increments
        self.embed = nn.Linear(architecture.latent_size, width)
        positions = build_sinusoidal_positions(architecture.lookback, width)
        self.register_buffer("positions", positions, persistent=False)
        self.has_single_token = tokens_per_parameter is None and parameter_count > 0
        token_shape = parameter_count, tokens_per_parameter or 1, width
        self.token_slope = nn.Parameter(torch.randn(token_shape))
        self.token_offset = nn.Parameter(torch.randn(token_shape))
        self.blocks = nn.ModuleList(
            DecoderBlock(width, architecture.head_count) for _ in range(architecture.block_count)
        )
        self.head = nn.Linear(width, architecture.latent_size)
        if self.increments:  # the untrained model is then persistence
            nn.init.zeros_(self.head.weight)
            nn.init.zeros_(self.head.bias)

    def forward(
        self, window: Tensor, parameters: Tensor, steps: int, activation: Layer = gelu
    ) -> Tensor:
        """Return the autoregressive rollout (run, `steps`, latent) that follows `window`.

        Args:
            window: The latent vectors, (run, lookback, latent).
            parameters: ξ, (run, parameter).
            steps: The number of steps. Each reads the predictions before it.
            activation: The implementation of GELU.
        """
        parameter_tokens = self.embed_parameters(parameters)
        blocks: list[DecoderBlock] = list(self.blocks)  # type: ignore[arg-type]
        # The head reads only the last token, so the last block skips the others.
        layers = [
            block.bind(parameter_tokens, last_token_only=block is blocks[-1], activation=activation)
            for block in blocks
        ]
        embed, head, positions = bind_layer(self.embed), bind_layer(self.head), self.positions

        predictions = []
        for _ in range(steps):
            tokens = embed(window) + positions
            for layer in layers:
                tokens = layer(tokens)
            if self.increments:
                latent = window[:, -1:] + head(tokens) / INCREMENT_DIVISOR
            else:
                latent = head(tokens)
            window = torch.cat([window[:, 1:], latent], dim=1)
            predictions.append(latent)
        return torch.cat(predictions, dim=1)

    def embed_parameters(self, parameters: Tensor) -> Tensor:
        """Return the tokens (run, token, width) of `parameters` (run, parameter)."""
        tokens = parameters[:, :, None, None] * self.token_slope + self.token_offset
        return tokens.sum(dim=1) if self.has_single_token else tokens.flatten(1, 2)
