"""The same four scores for a forecast given as samples, as a Gaussian or as quantiles.

`truth` and each score have shape (window, lead, channel). The scores are "mse", the squared error
of the mean; "crps"; and the "coverage" (0 or 100) and "width" of the central prediction interval.
"""

from collections.abc import Iterable

import numpy as np

from uqdyn.core.calibration import NOMINAL_LEVEL, compute_central_interval
from uqdyn.core.gaussian import compute_gaussian_crps, compute_gaussian_half_width
from uqdyn.core.metrics import compute_fair_crps, compute_quantile_crps

Scores = dict[str, np.ndarray]


def score_samples(samples: np.ndarray, truth: np.ndarray) -> Scores:
    """Score `samples` of shape (window, lead, channel, member), with the fair CRPS."""
    sorted_samples = np.sort(samples, axis=-1)
    crps = compute_fair_crps(sorted_samples, truth)
    lower, upper = compute_central_interval(sorted_samples, NOMINAL_LEVEL)
    return _assemble_scores(samples.mean(axis=-1), crps, lower, upper, truth)


def score_gaussian(mean: np.ndarray, std: np.ndarray, truth: np.ndarray) -> Scores:
    """Score the forecast N(`mean`, `std`²)."""
    crps = compute_gaussian_crps(mean, std, truth)
    half_width = compute_gaussian_half_width(std)
    return _assemble_scores(mean, crps, mean - half_width, mean + half_width, truth)


def score_quantiles(quantiles: np.ndarray, levels: np.ndarray, truth: np.ndarray) -> Scores:
    """Score `quantiles` of shape (window, lead, channel, level). Crossed quantiles are sorted.

    `levels` are the midpoints of equal bins of [0, 1]. The first and the last bound the interval.
    """
    quantiles = np.sort(quantiles, axis=-1)
    crps = compute_quantile_crps(quantiles, levels, truth)
    lower, upper = quantiles[..., 0], quantiles[..., -1]
    return _assemble_scores(quantiles.mean(axis=-1), crps, lower, upper, truth)


def average_over_windows(batches: Iterable[Scores]) -> Scores:
    """Return each score's mean over all windows of all `batches`, as float32 (lead, channel)."""
    window_count = 0
    totals: Scores = {}
    for batch in batches:
        window_count += len(batch["mse"])
        for name, values in batch.items():
            totals[name] = totals.get(name, 0) + values.sum(axis=0, dtype=float)
    return {name: (total / window_count).astype(np.float32) for name, total in totals.items()}


def _assemble_scores(
    mean: np.ndarray, crps: np.ndarray, lower: np.ndarray, upper: np.ndarray, truth: np.ndarray
) -> Scores:
    is_covered = (lower <= truth) & (truth <= upper)
    return {
        "mse": (mean - truth) ** 2,
        "crps": crps,
        "coverage": 100.0 * is_covered,
        "width": upper - lower,
    }
