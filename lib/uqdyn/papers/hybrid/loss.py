"""The training loss (sections 3.5 to 3.8).

Forecasts and targets are z-scored, with shape (window, lead, channel). Every loss is a scalar.
"""

from torch import Tensor
from torch.nn.functional import mse_loss

from uqdyn.papers.hybrid.physics_operator import PhysicsOperator


def compute_data_loss(mean: Tensor, targets: Tensor) -> Tensor:
    """Return L_data, the mean of (x̂ − x)² (equation 6)."""
    return mse_loss(mean, targets)


def compute_physics_loss(operator: PhysicsOperator, mean: Tensor, rates: Tensor) -> Tensor:
    """Return L_physics, the mean of (dx̂/dτ − f(x̂))² (equations 7 and 12). `rates` is dx̂/dτ."""
    return operator.compute_residual(mean, rates).square().mean()


def compute_likelihood_loss(mean: Tensor, log_variance: Tensor, targets: Tensor) -> Tensor:
    """Return L_NLL, the mean of (log σ² + (x̂ − x)² / σ²) / 2 (equation 19).

    This is the Gaussian negative log-likelihood without its constant log(2π) / 2.
    """
    return (log_variance + (mean - targets).square() * (-log_variance).exp()).mean() / 2


def compute_total_loss(
    data_loss: Tensor,
    physics_loss: Tensor,
    likelihood_loss: Tensor | None,
    *,
    physics_weight: float,
    likelihood_weight: float,
) -> Tensor:
    """Return L_data + λ L_physics + γ L_NLL (equation 20).

    Args:
        data_loss: L_data.
        physics_loss: L_physics.
        likelihood_loss: L_NLL, or None for a network that predicts no variance.
        physics_weight: λ.
        likelihood_weight: γ.
    """
    loss = data_loss + physics_weight * physics_loss
    if likelihood_loss is None:
        return loss
    return loss + likelihood_weight * likelihood_loss
