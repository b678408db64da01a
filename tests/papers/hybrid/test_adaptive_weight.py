import pytest
import torch

from uqdyn.papers.hybrid.adaptive_weight import AdaptivePhysicsWeight


def test_weight_is_clipped_ratio_of_averaged_gradient_norms():
    parameter = torch.ones(1, requires_grad=True)
    weight = AdaptivePhysicsWeight([parameter], ema_decay=0.75, bounds=(0.1, 5))
    assert weight.update(6 * parameter, -2 * parameter) == pytest.approx(3)
    expected = (0.75 * 6 + 1) / (0.75 * 2 + 4)
    assert weight.update(parameter, 4 * parameter) == pytest.approx(expected)
    assert weight.update(1000 * parameter, parameter) == 5
    assert weight.update(parameter, 1e6 * parameter) == 0.1
