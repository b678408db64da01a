"""The output head: the mean and the log variance as splines in the lead τ (equation 18).

The physics residual needs dx̂/dτ by automatic differentiation (section 3.5), so the output must be
a smooth function of τ. The paper doesn't specify that function; this implementation uses B-splines.
"""

import torch
from torch import Tensor, nn

SPLINE_DEGREE = 3


def evaluate_spline_basis(leads: Tensor, horizon: int, spline_count: int) -> Tensor:
    """Return the cubic B-splines Bₖ(τ), with shape (lead, spline).

    The knots are uniform in √τ, a heuristic that gives short leads a higher resolution.

    Args:
        leads: The values of τ, in [1, `horizon`], with shape (lead,).
        horizon: The largest lead.
        spline_count: The number of basis functions, at least 4.
    """
    interval_count = spline_count - SPLINE_DEGREE
    position = 1 + interval_count * (leads.sqrt() - 1) / (max(horizon, 2) ** 0.5 - 1)
    distance = (position[:, None] - torch.arange(spline_count)).abs()
    # The cardinal cubic B-spline, in truncated-power form.
    return ((2 - distance).relu() ** 3 - 4 * (1 - distance).relu() ** 3) / 6


class SplineHead(nn.Linear):
    """A linear map from features to the coefficients cₖ of x̂(τ) = Σₖ Bₖ(τ) cₖ, for each channel.

    With `variance`, a second set of coefficients gives log σ²(τ) in the same basis.

    Attributes:
        values: Bₖ(τ) at τ = 1 … `horizon`, with shape (lead, spline). `values @ c` is x̂.
        slopes: dBₖ/dτ by automatic differentiation, with the same shape. `slopes @ c` is dx̂/dτ.
    """

    values: Tensor
    slopes: Tensor

    def __init__(
        self,
        *,
        feature_count: int,
        spline_count: int,
        channel_count: int,
        horizon: int,
        variance: bool,
    ) -> None:
        moment_count = 2 if variance else 1
        super().__init__(feature_count, moment_count * spline_count * channel_count)
        self.coefficient_shape = (moment_count, spline_count, channel_count)
        values, slopes = torch.autograd.functional.jvp(
            lambda leads: evaluate_spline_basis(leads, horizon, spline_count),
            torch.arange(1.0, horizon + 1),
            torch.ones(horizon),
        )
        self.register_buffer("values", values, persistent=False)
        self.register_buffer("slopes", slopes, persistent=False)

    def reset_parameters(self) -> None:
        """Initialize to zero, without random draws.

        A seed therefore gives the same encoder and batches with and without `variance`.
        """
        nn.init.zeros_(self.weight)
        nn.init.zeros_(self.bias)

    def forward(self, features: Tensor) -> Tensor:
        """Map (window, feature) to coefficients of shape (moment, window, spline, channel).

        Moment 0 is the mean, and moment 1, if present, is the log variance.
        """
        return super().forward(features).unflatten(1, self.coefficient_shape).transpose(0, 1)

    def evaluate_moments(
        self, coefficients: Tensor, lead_indices: Tensor | slice = slice(None)
    ) -> tuple[Tensor, Tensor | None]:
        """Return x̂, and log σ² or None, each with shape (window, lead, channel).

        Args:
            coefficients: The output of `forward`.
            lead_indices: τ − 1 for each lead to evaluate.
        """
        moments = (self.values[lead_indices] @ coefficients).unbind()
        return moments[0], moments[1] if len(moments) > 1 else None

    def evaluate_derivative(self, coefficients: Tensor, lead_indices: Tensor) -> Tensor:
        """Return dx̂/dτ, with the arguments and the shape of `evaluate_moments`."""
        return self.slopes[lead_indices] @ coefficients[0]
