"""The weights of a one-block Transformer with one parameter token, multiplied together.

A token is linear in u = (z, one-hot position), which has 14 entries for the wake where a token has
64. Its layer norm is affine in the features f = u / σ, where the variance σ² is a quadratic form in
u. The query, keys and values are then affine in f too, so only the last token is ever formed.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import linear, pad

from uqdyn.papers.updrom.transformer import LatentTransformer


class FoldedWeights(NamedTuple):
    """Tensors or arrays. A weight has the shape (output, input), and a bias (output, 1 or run)."""

    variance_form: Any  # σ² = uᵀ (this) u
    query_weight: Any  # the last token's f → each head's query, as a linear form in f
    query_bias: Any
    attended_weight: Any  # each head's weighted mean of f → the last token
    latent_weight: Any  # the last z → the last token
    token_bias: Any  # includes the cross-attention, which is constant for a single token
    expand_weight: Any  # the standardised last token → the feed-forward layer's hidden units
    expand_bias: Any
    contract_weight: Any  # those units → ẑ
    head_weight: Any  # the last token → ẑ
    head_bias: Any


def is_foldable(transformer: LatentTransformer) -> bool:
    """Return whether `fold_weights` can represent `transformer`."""
    is_single_block = len(transformer.blocks) == 1
    return transformer.has_single_token and is_single_block and not transformer.increments


def fold_weights(transformer: LatentTransformer, parameters: Tensor) -> FoldedWeights:
    """Return the differentiable products for the runs with `parameters` (run, parameter)."""
    block: Any = transformer.blocks[0]
    embed, head = transformer.embed, transformer.head
    norm, attention = block.self_norm, block.self_attention
    lookback, width = transformer.positions.shape
    offsets = transformer.positions + embed.bias
    embedding = torch.cat([embed.weight.T, offsets])  # a token is u @ embedding
    centred = embedding - embedding.mean(dim=1, keepdim=True)
    # Exactly one position entry of u is 1, so their diagonal adds the norm's epsilon once.
    epsilon = pad(norm.eps * torch.eye(lookback, dtype=offsets.dtype), (embed.in_features, 0) * 2)
    scaled = centred * norm.weight  # a normalised token is f @ scaled + norm.bias

    # Each projection has a row per feature, and a last row for its constant part.
    affine = torch.cat([scaled, norm.bias[None]])
    queries = linear(affine, attention.query.weight)
    keys, values = linear(affine, attention.key_value.weight).chunk(2, dim=1)
    queries = torch.cat([queries[:-1], queries[-1:] + attention.query.bias])

    def split_heads(rows: Tensor) -> Tensor:
        return rows.unflatten(1, (attention.head_count, -1)).transpose(0, 1)

    # The keys' constant part adds one number to all scores, so it cancels in the softmax.
    scores = split_heads(keys[:-1]) @ split_heads(queries).mT
    scores = scores.flatten(0, 1) / (width / attention.head_count) ** 0.5
    attended_weight = (split_heads(values[:-1]) @ split_heads(attention.out.weight).mT).flatten(
        0, 1
    )
    attended_bias = attention.out(values[-1] + attention.key_value.bias[width:])
    token = transformer.embed_parameters(parameters)[:, 0]
    cross_attended = block.cross_attention.out(block.cross_attention.key_value(token)[:, width:])
    feed_forward_norm, expand, _, contract = block.feed_forward
    return FoldedWeights(
        variance_form=centred @ centred.T / width + epsilon,
        query_weight=scores[:, :-1],
        query_bias=scores[:, -1:],
        attended_weight=attended_weight.T,
        latent_weight=embed.weight,
        token_bias=(offsets[-1] + attended_bias + cross_attended).T,
        expand_weight=expand.weight * feed_forward_norm.weight,
        expand_bias=expand(feed_forward_norm.bias)[:, None],
        contract_weight=head.weight @ contract.weight,
        head_weight=head.weight,
        head_bias=head(contract.bias)[:, None],
    )
