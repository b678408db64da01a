"""The physics operator f of dx/dτ ≈ f(x) (equation 4) and its residual (equations 5 and 11)."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn


class PhysicsOperator(nn.Module):
    """Polynomial differential equations for a subset of the channels, in physical units.

    Each argument becomes a buffer of the same name.

    Args:
        terms: The three factors of each monomial, as channel indices, with shape (term, 3). The
            index equal to the channel count denotes the constant 1.
        channels: The channel whose rate each equation gives, with shape (equation,).
        coefficients: Shape (term, equation).
        mean: The mean used for z-scoring, with shape (channel,).
        scale: The standard deviation used for z-scoring, with shape (channel,).
        rate_scale: The root mean square of each equation's rate, with shape (equation,).
        explained: The fraction of each channel's mean squared rate that its regression explains,
            with shape (channel,). It includes the channels without an equation.
    """

    terms: Tensor
    channels: Tensor
    coefficients: Tensor
    mean: Tensor
    scale: Tensor
    rate_scale: Tensor
    explained: Tensor

    def __init__(
        self,
        *,
        terms: np.ndarray,
        channels: np.ndarray,
        coefficients: np.ndarray,
        mean: np.ndarray,
        scale: np.ndarray,
        rate_scale: np.ndarray,
        explained: np.ndarray,
    ) -> None:
        super().__init__()
        self.register_buffer("terms", torch.tensor(terms, dtype=torch.long))
        self.register_buffer("channels", torch.tensor(channels, dtype=torch.long))
        self.register_buffer("coefficients", torch.tensor(coefficients, dtype=torch.float32))
        self.register_buffer("mean", torch.tensor(mean, dtype=torch.float32))
        self.register_buffer("scale", torch.tensor(scale, dtype=torch.float32))
        self.register_buffer("rate_scale", torch.tensor(rate_scale, dtype=torch.float32))
        self.register_buffer("explained", torch.tensor(explained, dtype=torch.float32))

    @property
    def equation_count(self) -> int:
        return len(self.channels)

    def compute_residual(self, states: Tensor, rates: Tensor) -> Tensor:
        """Return (dx/dτ − f(x)) / `rate_scale`, with shape (..., equation).

        Args:
            states: The z-scored x, with shape (..., channel).
            rates: The derivative of `states` per time step, with the same shape.
        """
        factors = nn.functional.pad(states * self.scale + self.mean, (0, 1), value=1.0)
        factors = factors.movedim(-1, 0).contiguous()
        first, second, third = (factors.index_select(0, column) for column in self.terms.T)
        operator_rates = (first * second * third).movedim(0, -1) @ self.coefficients
        residual = (rates * self.scale).index_select(-1, self.channels) - operator_rates
        return residual / self.rate_scale

    def format_equations(self, channel_names: Sequence[str]) -> dict[str, str]:
        """Return each equation's right-hand side by channel name, such as {"x": "-0.1 x +1 u"}."""
        factor_names = [*channel_names, ""]
        monomials = [
            " ".join(factor_names[index] for index in term).strip() for term in self.terms.tolist()
        ]
        equations = {}
        for equation, channel in enumerate(self.channels.tolist()):
            coefficients = self.coefficients[:, equation].tolist()
            equations[channel_names[channel]] = " ".join(
                f"{coefficient:+.3g} {monomial}".strip()
                for coefficient, monomial in zip(coefficients, monomials, strict=True)
                if coefficient
            )
        return equations
