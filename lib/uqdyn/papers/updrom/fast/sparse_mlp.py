"""A ReLU perceptron that skips the hidden units which are zero for every sample of a batch.

Such a unit contributes nothing to the next layer, and its weights have no gradient. After a few
thousand steps, that is most of the VAE's units. Arrays have the shape (unit, sample).
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn


def apply_sparse_mlp(mlp: nn.Sequential, inputs: Tensor) -> Tensor:
    """Return `mlp(inputs)` for `inputs` (sample, feature). `mlp` has a ReLU between layers."""
    return _SparseMLP.apply(inputs, *mlp.parameters()) if inputs.is_cpu else mlp(inputs)


class _SparseMLP(torch.autograd.Function):
    @staticmethod
    def forward(context: Any, inputs: Tensor, *parameters: Tensor) -> Tensor:
        arrays = [parameter.detach().numpy() for parameter in parameters]
        layers = list(zip(arrays[::2], arrays[1::2], strict=True))
        values, active = inputs.detach().numpy().T, np.arange(inputs.shape[1])
        context.layers = []
        for index, (weight, bias) in enumerate(layers):
            active_weight = weight.take(active, axis=1) if index else weight
            outputs = active_weight @ values
            if index == len(layers) - 1:
                active_outputs = np.arange(len(bias))
                outputs += bias[:, None]
            else:  # NaN counts as active, so that a divergence is detected
                active_outputs = np.flatnonzero(~(outputs.max(axis=1) + bias <= 0))
                outputs = outputs[active_outputs]
                outputs += bias[active_outputs, None]
                torch.from_numpy(outputs).relu_()
            context.layers.append((weight.shape, active_weight, values, active, active_outputs))
            values, active = outputs, active_outputs
        return torch.from_numpy(values.T.copy())

    @staticmethod
    def backward(context: Any, *output_gradients: Tensor) -> tuple[Tensor | None, ...]:
        d_values = output_gradients[0].numpy().T
        gradients: list[np.ndarray] = []
        for index, layer in reversed(list(enumerate(context.layers))):
            shape, active_weight, values, active, active_outputs = layer
            d_weight, d_bias = np.zeros(shape, values.dtype), np.zeros(shape[0], values.dtype)
            d_active_rows = d_values @ values.T
            if index:  # a zero column stands for all the inactive inputs
                columns = np.full(shape[1], len(active))
                columns[active] = np.arange(len(active))
                zero_column = np.zeros((len(active_outputs), 1), values.dtype)
                d_active_rows = np.hstack([d_active_rows, zero_column]).take(columns, axis=1)
            d_weight[active_outputs] = d_active_rows
            d_bias[active_outputs] = d_values @ np.ones(values.shape[1], values.dtype)
            gradients = [d_weight, d_bias, *gradients]
            if index or context.needs_input_grad[0]:
                d_values = active_weight[active_outputs].T @ d_values
            if index:
                d_values *= values > 0
        d_inputs = torch.from_numpy(d_values.T) if context.needs_input_grad[0] else None
        return d_inputs, *map(torch.from_numpy, gradients)
