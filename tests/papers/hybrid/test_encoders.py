import numpy as np
import pytest
import torch

from uqdyn.core.training import seed_torch
from uqdyn.papers.hybrid.encoders import Dropout, EncoderLayer


def test_encoder_layer_matches_torch_layer():
    layer = EncoderLayer(width=16, head_count=2, feed_forward_width=32, dropout=0.1).eval()
    reference = torch.nn.TransformerEncoderLayer(16, 2, 32, batch_first=True, norm_first=True)
    query, key_value = layer.attention.query, layer.attention.key_value
    reference.self_attn.in_proj_weight.data = torch.cat([query.weight, key_value.weight])
    reference.self_attn.in_proj_bias.data = torch.cat([query.bias, key_value.bias])
    reference.self_attn.out_proj = layer.attention.out
    reference.linear1 = layer.feed_forward[1]
    reference.linear2 = layer.feed_forward[3]
    tokens = torch.randn(3, 5, 16)
    expected = reference.eval()(tokens)
    torch.testing.assert_close(layer(tokens, slice(None)), expected)
    torch.testing.assert_close(layer(tokens, slice(-1, None)), expected[:, -1:])


def test_dropout_zeroes_values_independently_and_preserves_mean():
    with seed_torch(0):
        values = Dropout(0.1)(torch.ones(400_001))
    assert (values == 0).float().mean() == pytest.approx(0.1, abs=0.002)
    assert values.mean() == pytest.approx(1, abs=0.002)
    # Four consecutive values are masked with bits of one random integer.
    correlations = np.corrcoef(values[:-1].reshape(-1, 4).T)
    assert np.abs(correlations - np.eye(4)).max() < 0.01
