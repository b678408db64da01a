"""The fast training pass has the values and gradients of autograd on the plain modules."""

import numpy as np
import pytest
import torch
from torch import nn

from uqdyn.core.training import seed_torch
from uqdyn.papers.updrom.config import PUBLISHED_RECIPE
from uqdyn.papers.updrom.fast.folding import is_foldable
from uqdyn.papers.updrom.fast.kernels import apply_gelu
from uqdyn.papers.updrom.fast.rollout import compute_rollout
from uqdyn.papers.updrom.fast.sparse_mlp import apply_sparse_mlp
from uqdyn.papers.updrom.network import UPdROMNetwork


@pytest.fixture(params=[0, 1])
def network(request):
    with seed_torch(request.param):
        network = UPdROMNetwork.from_recipe(PUBLISHED_RECIPE, 8, 2)
        for weight in network.parameters():
            nn.init.normal_(weight, std=0.15)
        yield network


def assert_same_values_and_gradients(actual, expected, inputs):
    torch.testing.assert_close(actual, expected, rtol=1e-4, atol=1e-5)
    actual_gradients, expected_gradients = (
        torch.autograd.grad(output.sin().sum(), inputs, materialize_grads=True)
        for output in (actual, expected)
    )
    for gradient, reference in zip(actual_gradients, expected_gradients, strict=True):
        tolerance = 1e-4 * reference.abs().max().item() + 1e-6
        torch.testing.assert_close(gradient, reference, rtol=0, atol=tolerance)


def test_gelu_and_its_slope_match_torch():
    x = torch.linspace(-12, 12, 4001, dtype=torch.double, requires_grad=True)
    expected = nn.functional.gelu(x)
    values, slopes = apply_gelu(x.detach().float().numpy()[None], np.zeros((1, 1), np.float32))
    np.testing.assert_allclose(values[0], expected.detach(), atol=2e-6)
    np.testing.assert_allclose(slopes[0], torch.autograd.grad(expected.sum(), x)[0], atol=2e-6)


def test_folded_rollout_matches_transformer(network):
    transformer = network.dynamics
    assert is_foldable(transformer)
    window = torch.randn(5, 10, 4, requires_grad=True)
    xi = torch.randn(5, 2)
    assert_same_values_and_gradients(
        compute_rollout(transformer, window, xi, 13),
        transformer(window, xi, 13),
        [window, *transformer.parameters()],
    )


@pytest.mark.parametrize("bias_shift", [0, -0.5, -100], ids=["few", "most", "all inactive"])
def test_sparse_mlp_matches_dense_mlp(network, bias_shift):
    mlp = network.vae.decoder
    mlp[2].bias.data += bias_shift
    inputs = torch.randn(7, 6, requires_grad=True)
    assert_same_values_and_gradients(
        apply_sparse_mlp(mlp, inputs), mlp(inputs), [inputs, *mlp.parameters()]
    )


def test_sparse_mlp_propagates_nan(network):
    assert apply_sparse_mlp(network.vae.decoder, torch.full((1, 6), torch.nan)).isnan().all()
