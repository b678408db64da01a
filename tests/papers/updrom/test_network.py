"""UP-dROM's network, against its equations and torch's layers."""

from dataclasses import replace
from operator import attrgetter

import pytest
import torch
from torch import nn
from torch.distributions import Normal

from uqdyn.core.training import seed_torch
from uqdyn.papers.extensions.staged_recipes import STAGED_KS_RECIPE, STAGED_RECIPE
from uqdyn.papers.updrom.config import PUBLISHED_RECIPE
from uqdyn.papers.updrom.network import UPdROMNetwork
from uqdyn.papers.updrom.transformer import DecoderBlock
from uqdyn.papers.updrom.vae import compute_kl_divergence


@pytest.fixture(autouse=True)
def seed_generator():
    with seed_torch(0):
        yield


def test_kl_divergence_matches_torch():
    mean, log_variance = torch.randn(2, 5, 4)
    exact = torch.distributions.kl_divergence(Normal(mean, (log_variance / 2).exp()), Normal(0, 1))
    torch.testing.assert_close(compute_kl_divergence(mean, log_variance), exact.sum(-1))


@pytest.mark.parametrize("token_count", [1, 4])
def test_block_matches_torch_decoder_layer(token_count):
    block = DecoderBlock(16, 4)
    reference = nn.TransformerDecoderLayer(
        16, 4, 32, 0.0, "gelu", batch_first=True, norm_first=True
    )
    pairs = (
        (block.self_attention, reference.self_attn),
        (block.cross_attention, reference.multihead_attn),
    )
    for attention, reference_attention in pairs:
        reference_attention.in_proj_weight.data = torch.cat(
            [attention.query.weight, attention.key_value.weight]
        )
        reference_attention.in_proj_bias.data = torch.cat(
            [attention.query.bias, attention.key_value.bias]
        )
        reference_attention.out_proj = attention.out
    reference.linear1, reference.linear2 = block.feed_forward[1], block.feed_forward[3]
    tokens, parameters = torch.randn(3, 10, 16), torch.randn(3, token_count, 16)
    expected = reference(tokens, parameters)
    torch.testing.assert_close(block.bind(parameters, last_token_only=False)(tokens), expected)
    torch.testing.assert_close(
        block.bind(parameters, last_token_only=True)(tokens), expected[:, -1:]
    )


@pytest.mark.parametrize(("tokens_per_parameter", "token_count"), [(None, 1), (4, 8)])
def test_parameter_token_count(tokens_per_parameter, token_count):
    recipe = replace(PUBLISHED_RECIPE, tokens_per_parameter=tokens_per_parameter)
    dynamics = UPdROMNetwork.from_recipe(recipe, 8, 2).dynamics
    assert dynamics.embed_parameters(torch.randn(3, 2)).shape == (3, token_count, 64)


def test_rollout_is_autoregressive_and_depends_on_each_parameter():
    dynamics = UPdROMNetwork(
        PUBLISHED_RECIPE.architecture, state_size=128, parameter_count=2
    ).dynamics
    window, xi = torch.randn(1, 10, 4), torch.randn(1, 2)
    rollout = dynamics(window, xi, 15)
    torch.testing.assert_close(dynamics(rollout[:, :10], xi, 5), rollout[:, 10:])
    for change in torch.eye(2):
        assert (dynamics(window, xi + change, 15) - rollout).abs().max() > 1e-3


def test_sizes_match_tables_3_to_5():
    get_sizes = attrgetter("lookback", "latent_size", "width", "head_count", "block_count")
    for recipe, sizes in (
        (STAGED_RECIPE, (10, 4, 64, 8, 1)),
        (PUBLISHED_RECIPE, (10, 4, 64, 8, 1)),
        (STAGED_KS_RECIPE, (30, 32, 128, 16, 2)),
    ):
        architecture = recipe.architecture
        assert get_sizes(architecture) == sizes
        assert (recipe.vae_weight, recipe.kl_weight) == (100, 1e-4)
