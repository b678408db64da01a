import numpy as np
import pytest
import torch
from scipy.interpolate import BSpline

from uqdyn.papers.hybrid.spline_head import SplineHead, evaluate_spline_basis


def build_head():
    return SplineHead(feature_count=4, spline_count=8, channel_count=2, horizon=10, variance=True)


def test_basis_and_derivative_match_scipy():
    head = build_head()
    leads = np.arange(1.0, 11)
    splines = BSpline(np.arange(-2, 10), np.eye(8), 3)
    knot_density = 5 / (10**0.5 - 1)
    positions = 1 + knot_density * (leads**0.5 - 1)
    expected_slopes = splines(positions, nu=1) * (knot_density / 2 / leads**0.5)[:, None]
    assert head.values.numpy() == pytest.approx(splines(positions), abs=1e-5)
    assert head.slopes.numpy() == pytest.approx(expected_slopes, abs=1e-5)


def test_basis_is_partition_of_unity():
    basis = evaluate_spline_basis(torch.arange(1.0, 301), horizon=300, spline_count=24)
    assert basis.sum(dim=1).numpy() == pytest.approx(1, abs=1e-5)


def test_initialization_is_zero_and_preserves_generator_state():
    generator_state = torch.get_rng_state()
    head = build_head()
    assert torch.equal(torch.get_rng_state(), generator_state)
    assert torch.equal(head(torch.ones(3, 4)), torch.zeros(2, 3, 8, 2))
    assert list(head.state_dict()) == ["weight", "bias"]
