"""The Transformer's rollout on `FoldedWeights`, with its gradient by backpropagation through time.

A rollout is hundreds of small operations, whose overhead in autograd is ten times their arithmetic.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from uqdyn.papers.updrom.fast import kernels
from uqdyn.papers.updrom.fast.folding import FoldedWeights, fold_weights, is_foldable
from uqdyn.papers.updrom.transformer import LatentTransformer


def compute_rollout(
    transformer: LatentTransformer, window: Tensor, parameters: Tensor, steps: int
) -> Tensor:
    """Return `transformer(window, parameters, steps)`, by the folded weights where they apply."""
    if not (window.is_cpu and is_foldable(transformer)):
        return transformer(window, parameters, steps)
    return _FoldedRollout.apply(window, steps, *fold_weights(transformer, parameters))


class _FoldedRollout(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, window: Tensor, steps: int, *folded: Tensor) -> Tensor:
        weights = FoldedWeights(*(tensor.detach().contiguous().numpy() for tensor in folded))
        run_count, lookback, latent_size = window.shape
        latents = np.empty((lookback + steps, latent_size, run_count), np.float32)
        latents[:lookback] = window.detach().numpy().transpose(1, 2, 0)
        context.weights, context.shape, context.saved = weights, latents.shape, []
        for step in range(steps):
            token, attention_arrays = kernels.apply_attention(
                latents[step : step + lookback], weights
            )
            latents[step + lookback], head_arrays = kernels.predict_latent(token, weights)
            context.saved.append((attention_arrays, head_arrays))
        return torch.tensor(latents[lookback:].transpose(2, 0, 1))

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        gradients = FoldedWeights(*map(np.zeros_like, context.weights))
        lookback = context.shape[0] - len(context.saved)
        d_latents = np.zeros(context.shape, np.float32)
        d_latents[lookback:] = output_gradients[0].numpy().transpose(1, 2, 0)
        for step, (attention_arrays, head_arrays) in reversed(list(enumerate(context.saved))):
            d_token = kernels.backpropagate_prediction(
                d_latents[step + lookback], head_arrays, context.weights, gradients
            )
            d_latents[step : step + lookback] += kernels.backpropagate_attention(
                d_token, attention_arrays, context.weights, gradients
            )
        d_window = torch.tensor(d_latents[:lookback].transpose(2, 0, 1))
        return d_window, None, *map(torch.from_numpy, gradients)
