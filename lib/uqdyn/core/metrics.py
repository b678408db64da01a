"""Error metrics of a forecast. Arrays have time first, and ensembles members first."""

from typing import NamedTuple

import numpy as np
from scipy.signal import hilbert

MIN_FLUCTUATION_FRACTION = 0.05  # of the largest standard deviation in time; a heuristic


class Oscillation(NamedTuple):
    """The amplitude of a periodic signal, and its frequency in cycles per unit time."""

    amplitude: float
    frequency: float


def compute_mean_square(values: np.ndarray) -> float:
    """Return the mean of `values`². Summing by row keeps float32 input accurate without a copy."""
    rows = values.reshape(len(values), -1)
    return float(np.vecdot(rows, rows).sum(dtype=np.float64) / rows.size)


def compute_relative_mse(forecast: np.ndarray, truth: np.ndarray) -> float:
    """Return Σ (forecast − truth)² / Σ truth², in percent."""
    return 100 * compute_mean_square(forecast - truth) / compute_mean_square(truth)


def compute_time_mean(values: np.ndarray) -> np.ndarray:
    """Return the mean over axis 0, accumulated in float64, in the dtype of `values`."""
    return values.mean(axis=0, dtype=np.float64).astype(values.dtype)


def find_fluctuating_cells(truth: np.ndarray) -> np.ndarray:
    """Return the mask of cells whose std in time is over `MIN_FLUCTUATION_FRACTION` of the peak."""
    std = truth.std(axis=0)
    return std > MIN_FLUCTUATION_FRACTION * std.max()


def compute_coverage(forecast: np.ndarray, half_width: np.ndarray, truth: np.ndarray) -> float:
    """Return the percentage of `truth` within `forecast` ± `half_width`."""
    return 100 * float(np.mean(np.abs(forecast - truth) <= half_width))


def compute_fair_crps(sorted_samples: np.ndarray, truth: np.ndarray | float) -> np.ndarray:
    """Estimate the continuous ranked probability score, E|X − y| − ½ E|X − X′|, without bias.

    This is the fair CRPS (Ferro, 2014). With the m samples in ascending order, its second term is
    Σᵢ (2i + 1 − m) xᵢ / (m (m − 1)) for i = 0 … m − 1, which needs no pairwise differences.

    Args:
        sorted_samples: (..., member), ascending along the last axis, with at least 2 members.
        truth: y, of shape (...).

    Returns:
        The scores, of shape (...).
    """
    member_count, dtype = sorted_samples.shape[-1], sorted_samples.dtype
    pair_count = member_count * (member_count - 1)
    rank_weights = (2 * np.arange(member_count) + 1 - member_count) / pair_count
    absolute_errors = np.abs(sorted_samples - np.asarray(truth, dtype)[..., None])
    return absolute_errors.mean(axis=-1) - sorted_samples @ rank_weights.astype(dtype)


def compute_quantile_crps(
    quantiles: np.ndarray, levels: np.ndarray, truth: np.ndarray
) -> np.ndarray:
    """Approximate the CRPS as twice the mean pinball loss, max(α (y − q), (α − 1) (y − q)).

    Args:
        quantiles: q, of shape (..., level).
        levels: α, of shape (level,): the midpoints of equal bins of [0, 1].
        truth: y, of shape (...), which is the shape of the result.
    """
    errors = truth[..., None] - quantiles
    return 2 * np.maximum(levels * errors, (levels - 1) * errors).mean(axis=-1)


def compute_crps(ensemble: np.ndarray, truth: np.ndarray) -> float:
    """Return the mean fair CRPS of `ensemble`, (member, ...), against `truth`, (...)."""
    sorted_samples = np.sort(np.ascontiguousarray(np.moveaxis(ensemble, 0, -1)), axis=-1)
    return float(compute_fair_crps(sorted_samples, truth).mean(dtype=np.float64))


def compute_squared_crps(ensemble: np.ndarray, truth: np.ndarray) -> float:
    """Return the "CRPS" of the UP-dROM paper, E(X − y)² − ½ E(X − X′)², averaged over `truth`.

    With squares in place of absolute values, it equals the ensemble mean's squared error.
    """
    return compute_mean_square(ensemble.mean(axis=0) - truth)


def measure_oscillation(signal: np.ndarray, time_step: float) -> Oscillation:
    """Measure a nearly periodic `signal`, sampled every `time_step`, from its analytic signal.

    The amplitude is √2 times the standard deviation, and the frequency is the mean phase increment
    over 2π `time_step`. A Hann window removes the bias of a partial cycle at either end.
    """
    window = np.hanning(len(signal))
    analytic = hilbert((signal - np.average(signal, weights=window)) * window)
    amplitude = np.sqrt(np.sum(np.abs(analytic) ** 2) / np.sum(window**2))
    phase_increments = np.angle(analytic[1:] * analytic[:-1].conj())
    frequency = np.average(phase_increments, weights=window[1:] ** 2) / (2 * np.pi * time_step)
    return Oscillation(float(amplitude), float(frequency))
