"""Statistics over seeds. The arguments are numbers, arrays or pandas objects."""

from typing import Any

import numpy as np
from scipy.special import stdtrit

CONFIDENCE_LEVEL = 0.95


def compute_t_half_width(std: Any, count: Any) -> Any:
    """Return the half-width t · `std` / √`count` of a mean's Student t confidence interval.

    `std` is the sample standard deviation of the `count` values. The level is `CONFIDENCE_LEVEL`.
    """
    t_quantile = stdtrit(np.asarray(count) - 1, (1 + CONFIDENCE_LEVEL) / 2)
    return t_quantile * std / count**0.5


def compute_cohens_d(mean_difference: Any, first_std: Any, second_std: Any) -> Any:
    """Return `mean_difference` over the pooled standard deviation of two groups of equal size."""
    return mean_difference / ((first_std**2 + second_std**2) / 2) ** 0.5
