"""Scores of a Gaussian forecast N(mean, std²), in closed form."""

from typing import Any

import numpy as np
from scipy.special import erf

from uqdyn.core.calibration import NOMINAL_LEVEL, compute_normal_quantile

RELIABILITY_LEVELS = np.arange(1, 20) / 20


def compute_gaussian_crps(mean: np.ndarray, std: np.ndarray, truth: np.ndarray) -> np.ndarray:
    """Return the CRPS of each value (Gneiting and Raftery, 2007). The arguments broadcast.

    CRPS = std · (z (2 Φ(z) − 1) + 2 φ(z) − 1 / √π), with z = (truth − mean) / std.
    """
    z = (truth - mean) / std
    density = np.exp(-(z**2) / 2) / np.sqrt(2 * np.pi)
    return std * (z * erf(z / np.sqrt(2)) + 2 * density - 1 / np.sqrt(np.pi))


def compute_gaussian_half_width(std: np.ndarray) -> np.ndarray:
    """Return the half-width of the central `NOMINAL_LEVEL` interval, in float64."""
    return compute_normal_quantile(NOMINAL_LEVEL) * np.asarray(std, float)


def compute_gaussian_scores(mean: np.ndarray, std: np.ndarray, truth: np.ndarray) -> dict[str, Any]:
    """Score a forecast over all the values of `truth`, to whose shape `mean` and `std` broadcast.

    Returns:
        "nll": The mean negative log-likelihood.
        "crps": The mean continuous ranked probability score.
        "coverage": The percentage of `truth` in the central `NOMINAL_LEVEL` interval.
        "sharpness": The mean width of that interval.
        "ece": The expected calibration error, the mean of |reliability − `RELIABILITY_LEVELS`|.
        "reliability": The fraction of `truth` in the central interval of each of those levels.
    """
    std = np.broadcast_to(std, truth.shape)
    absolute_z = np.abs(truth - mean) / std

    def compute_covered_fraction(level: float) -> float:
        return float(np.count_nonzero(absolute_z <= compute_normal_quantile(level)) / truth.size)

    reliability = [compute_covered_fraction(level) for level in RELIABILITY_LEVELS]
    return {
        "nll": float(np.mean(np.log(std) + absolute_z**2 / 2, dtype=float) + np.log(2 * np.pi) / 2),
        "crps": float(np.mean(compute_gaussian_crps(mean, std, truth), dtype=float)),
        "coverage": 100 * compute_covered_fraction(NOMINAL_LEVEL),
        "sharpness": float(2 * compute_gaussian_half_width(np.mean(std, dtype=float))),
        "ece": float(np.abs(reliability - RELIABILITY_LEVELS).mean()),
        "reliability": reliability,
    }
