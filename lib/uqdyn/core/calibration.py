"""Prediction intervals, and the inflation factor that calibrates them on held-out data."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

NOMINAL_LEVEL = 0.95  # of the intervals that are calibrated and scored

# Heuristic settings of `fit_inflation_factor`.
INFLATION_FACTOR_RANGE = (0.1, 1e4)
ELASTICITY_RANGE = (0.5, 1)  # of d log(interval width) / d log(factor)
LOG_RATIO_TOLERANCE = 0.05
_LOG_OFFSET = 1e-30  # keeps the logarithm finite if the errors are zero


def validate_level(level: float) -> float:
    """Return the coverage probability `level`. Raise ValueError unless it lies in (0, 1)."""
    if not 0 < level < 1:
        raise ValueError(f"`level` must lie between 0 and 1, such as 0.95, but is {level}.")
    return level


def compute_normal_quantile(level: float) -> float:
    """Return the half-width of the standard normal's central `level` interval: 1.96 for 0.95."""
    return float(ndtri((1 + validate_level(level)) / 2))


def compute_central_interval(
    sorted_samples: np.ndarray, level: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the central interval that contains one more sample with probability `level`.

    The i-th of m samples is the quantile i / (m + 1), the Weibull plotting position, with linear
    interpolation between samples. The interval never extends beyond the samples' range.

    Args:
        sorted_samples: (..., member), ascending along the last axis, with at least 2 members.
        level: The coverage probability, in (0, 1).

    Returns:
        The lower and the upper bound, each of shape (...).
    """
    member_count = sorted_samples.shape[-1]
    position = (member_count + 1) * (1 - validate_level(level)) / 2 - 1
    position = np.clip(position, 0, (member_count - 1) / 2)
    rank, fraction = int(position), float(position % 1)

    def interpolate_bound(samples: np.ndarray) -> np.ndarray:
        return samples[..., rank] + fraction * (samples[..., rank + 1] - samples[..., rank])

    return interpolate_bound(sorted_samples), interpolate_bound(sorted_samples[..., ::-1])


def fit_inflation_factor(
    compute_error_ratios: Callable[[float], np.ndarray], max_iteration_count: int = 4
) -> float:
    """Find the factor on a model's noise at which its `NOMINAL_LEVEL` intervals are calibrated.

    The secant method solves log Q(factor) = 0 in log(factor), where Q is the `NOMINAL_LEVEL`
    quantile of the error ratios. The slope is clipped to `ELASTICITY_RANGE`: a width grows at most
    in proportion to the factor, and more slowly as it approaches the range of the data.

    Args:
        compute_error_ratios: Maps a factor to each |error| divided by its interval's half-width.
        max_iteration_count: The maximum number of calls to `compute_error_ratios`.

    Returns:
        The factor, within `INFLATION_FACTOR_RANGE`.
    """
    factor = previous_factor = 1.0
    elasticity = 1.0
    previous_log_ratio = 0.0
    for _ in range(max_iteration_count):
        ratio = np.quantile(compute_error_ratios(factor), NOMINAL_LEVEL)
        log_ratio = float(np.log(ratio + _LOG_OFFSET))
        if abs(log_ratio) < LOG_RATIO_TOLERANCE:
            break
        if factor != previous_factor:
            slope = (previous_log_ratio - log_ratio) / np.log(factor / previous_factor)
            elasticity = np.clip(slope, *ELASTICITY_RANGE)
        previous_factor, previous_log_ratio = factor, log_ratio
        factor = float(np.clip(factor * np.exp(log_ratio / elasticity), *INFLATION_FACTOR_RANGE))
    return factor
