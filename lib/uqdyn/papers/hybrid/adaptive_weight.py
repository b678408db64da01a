"""The adaptive weight λ of the physics loss (section 3.6, equations 13-17)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

EPSILON = 1e-12  # ε in equation 17


class AdaptivePhysicsWeight:
    """λ = clip(EMA‖∇L_data‖ / (EMA‖∇L_physics‖ + ε), λ_min, λ_max).

    EMA is the exponential moving average over calls of `update`.

    Args:
        shared_parameters: The parameters with respect to which both gradients are taken.
        ema_decay: The weight of the previous average in each update, in [0, 1).
        bounds: (λ_min, λ_max).
    """

    def __init__(
        self, shared_parameters: Sequence[Tensor], ema_decay: float, bounds: tuple[float, float]
    ) -> None:
        self.shared_parameters = shared_parameters
        self.ema_decay = ema_decay
        self.bounds = bounds
        # Both averages start at zero, so their initialization bias cancels in the ratio.
        self.average_norms = np.zeros(2)

    def update(self, data_loss: Tensor, physics_loss: Tensor) -> float:
        """Update the averages from two scalar losses, whose graphs are retained, and return λ."""
        norms = np.array([self._compute_gradient_norm(loss) for loss in (data_loss, physics_loss)])
        self.average_norms = self.ema_decay * self.average_norms + (1 - self.ema_decay) * norms
        data_norm, physics_norm = self.average_norms
        return float(np.clip(data_norm / (physics_norm + EPSILON), *self.bounds))

    def _compute_gradient_norm(self, loss: Tensor) -> float:
        gradients = torch.autograd.grad(loss, self.shared_parameters, retain_graph=True)
        return nn.utils.get_total_norm(gradients).item()
