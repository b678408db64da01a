"""The attention layer and positional encoding that both papers' Transformers use.

Reference: Vaswani et al., "Attention Is All You Need", NeurIPS 2017.
"""

from collections.abc import Callable

import torch
from torch import Tensor, nn
from torch.nn.functional import linear, scaled_dot_product_attention

KeysValues = tuple[Tensor, Tensor]  # each (batch, head, token, head width)
Layer = Callable[[Tensor], Tensor]

POSITION_WAVELENGTH_BASE = 1e4


def bind_layer(layer: nn.Module) -> Layer:
    """Return a linear or layer-norm `layer` as a plain function of its input.

    In an autoregressive rollout, the overhead of `nn.Module.__call__` exceeds the layer's own cost.
    """
    assert isinstance(layer, nn.Linear | nn.LayerNorm)
    weight, bias = layer.weight, layer.bias
    if isinstance(layer, nn.Linear):
        return lambda values: linear(values, weight, bias)
    normalized_shape = tuple(weight.shape)
    return lambda values: torch.layer_norm(values, normalized_shape, weight, bias)


class Attention(nn.Module):
    """Multi-head scaled dot-product attention over tokens of shape (batch, token, `width`)."""

    def __init__(self, width: int, head_count: int) -> None:
        super().__init__()
        self.head_count = head_count
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)

    def bind(self) -> tuple[Callable[[Tensor], KeysValues], Callable[[Tensor, KeysValues], Tensor]]:
        """Return the layer as two functions, so that keys and values can be reused.

        Returns:
            `project_keys_values(tokens)`, and `apply_attention(tokens, keys_values)`, whose result
            has the shape of its `tokens`.
        """
        query, key_value, out = map(bind_layer, (self.query, self.key_value, self.out))
        head_count = self.head_count
        head_width = self.out.in_features // head_count

        def project_keys_values(tokens: Tensor) -> KeysValues:
            projected = key_value(tokens).view(tokens.size(0), -1, 2, head_count, head_width)
            keys, values = projected.permute(2, 0, 3, 1, 4).unbind()
            return keys, values

        def apply_attention(tokens: Tensor, keys_values: KeysValues) -> Tensor:
            batch_size, token_count, _ = tokens.shape
            if token_count == 1:  # the token and head axes need no transposition
                queries = query(tokens).view(batch_size, head_count, 1, head_width)
                attended = scaled_dot_product_attention(queries, *keys_values)
            else:
                queries = query(tokens).view(batch_size, token_count, head_count, head_width)
                attended = scaled_dot_product_attention(queries.transpose(1, 2), *keys_values)
                attended = attended.transpose(1, 2)
            return out(attended.reshape(batch_size, token_count, -1))

        return project_keys_values, apply_attention


def build_sinusoidal_positions(length: int, width: int) -> Tensor:
    """Return the encoding (`length`, `width`): sin and cos of position / 10000^(2i / `width`)."""
    frequencies = POSITION_WAVELENGTH_BASE ** -(torch.arange(0, width, 2) / width)
    angles = torch.outer(torch.arange(length), frequencies)
    return torch.stack([angles.sin(), angles.cos()], dim=-1).flatten(1)
