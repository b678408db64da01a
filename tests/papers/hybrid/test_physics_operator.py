import numpy as np
import torch

from uqdyn.papers.hybrid.physics_operator import PhysicsOperator


def build_operator():
    """Return dx/dτ = 5 − 2 u x, for the channels u and x."""
    return PhysicsOperator(
        terms=np.array([[2, 2, 2], [0, 1, 2]]),
        channels=np.array([1]),
        coefficients=np.array([[5.0], [-2.0]]),
        mean=np.array([1.0, 2.0]),
        scale=np.array([2.0, 3.0]),
        rate_scale=np.array([4.0]),
        explained=np.array([0.0, 1.0]),
    )


def test_residual_uses_physical_units():
    # In physical units u = 3, x = 5 and dx/dτ = 6.
    residual = build_operator().compute_residual(torch.ones(1, 2), torch.tensor([[7.0, 2.0]]))
    assert residual.tolist() == [[(6 - (5 - 2 * 3 * 5)) / 4]]


def test_equations_are_formatted_with_channel_names():
    assert build_operator().format_equations(["u", "x"]) == {"x": "+5 -2 u x"}
