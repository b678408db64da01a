"""Forecasting from a history whose last rows are missing in some or all channels.

Every model uses multiple imputation. It restarts at the last row that precedes all trailing gaps,
simulates each ensemble member through the gap, keeps the values observed there, and forecasts from
that member's completed history. A channel with a trailing gap is called stale.
"""

from collections.abc import Callable

import numpy as np

MIN_RESTART_ROW_COUNT = 2  # a second-order difference equation needs two initial rows
RIDGE_PENALTIES = 10.0 ** np.arange(-3, 4)  # relative to the mean diagonal of the Gram matrix
MIN_CORRELATION_Z_SCORE = 3.0  # weaker ensemble correlations are treated as sampling error
MAX_INNOVATION_Z_SCORE = 4.0  # larger innovations are treated as model error

SampleFunction = Callable[[np.ndarray, np.ndarray, int, np.random.Generator], np.ndarray]


def count_missing_rows(histories: np.ndarray) -> np.ndarray:
    """Return each channel's trailing gap length, (..., channel), from (..., row, channel).

    The length is capped so that `MIN_RESTART_ROW_COUNT` rows precede the gap.
    """
    is_trailing = np.logical_and.accumulate(np.isnan(histories[..., ::-1, :]), axis=-2)
    return np.minimum(is_trailing.sum(axis=-2), histories.shape[-2] - MIN_RESTART_ROW_COUNT)


def sample_by_staleness(
    sample_current: SampleFunction,
    sample_stale: SampleFunction,
    histories: np.ndarray,
    future_inputs: np.ndarray,
    member_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Dispatch the cases of `Sampler.sample`, whose other arguments and result this shares.

    `sample_current` receives all cases without a stale channel as one batch. `sample_stale`
    receives each other case alone, and neither its arguments nor its result have a case axis.
    """
    is_stale = np.asarray(count_missing_rows(histories).any(axis=1))
    if not is_stale.any():
        return sample_current(histories, future_inputs, member_count, rng)
    samples = np.empty((*future_inputs.shape, member_count))
    if not is_stale.all():
        samples[~is_stale] = sample_current(
            histories[~is_stale], future_inputs[~is_stale], member_count, rng
        )
    for case in np.flatnonzero(is_stale):
        samples[case] = sample_stale(histories[case], future_inputs[case], member_count, rng)
    return samples


def sample_restart_window(
    prefix: np.ndarray,
    is_unobserved: np.ndarray,
    row_count: int,
    member_count: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Return (member, `row_count`, channel) windows that end with `prefix`.

    Heuristic: rows earlier than `prefix` are unknown, so each member takes a randomly shifted
    periodic extension of it, which has about the right spectrum.

    Args:
        prefix: (row, channel) standardized rows before the gap, without NaN.
        is_unobserved: (channel,) mask of the channels that have no value in the whole history.
            Each member holds those at a standard normal level.
        row_count: The length of a window.
        member_count: The number of windows.
        rng: The source of the shifts and levels.
    """
    shifts = rng.integers(len(prefix), size=(member_count, 1))
    rows = np.arange(len(prefix) - row_count, len(prefix))
    windows = prefix[np.where(rows < 0, (rows + shifts) % len(prefix), rows)]
    windows[..., is_unobserved] = rng.standard_normal((member_count, 1, is_unobserved.sum()))
    return windows


def regress_missing_errors(
    regressors: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Fit a ridge regression of the missing values' forecast errors on the observed values'.

    With y a column of `targets` and A = (X Xᵀ + λ I)⁻¹, the weights are Xᵀ A y
    and the leave-one-out residuals are A y / diag(A). Each column takes the λ that minimizes
    those, so that uninformative observations do not narrow its distribution.

    Args:
        regressors: (example, observed value) zero-mean training errors, X.
        targets: (example, missing value) zero-mean training errors.

    Returns:
        Weights (observed value, missing value) and residuals (example, missing value).
    """
    regressors = regressors.astype(float)
    dual_weights = np.zeros(targets.shape)
    residuals = targets.astype(float)
    if not regressors.any():
        return regressors.T @ dual_weights, residuals
    eigenvalues, eigenvectors = np.linalg.eigh(regressors @ regressors.T)
    projected_targets = eigenvectors.T @ targets
    for penalty in RIDGE_PENALTIES * eigenvalues.mean():
        inverse_eigenvalues = 1 / (eigenvalues[:, None] + penalty)
        candidate_weights = eigenvectors @ (inverse_eigenvalues * projected_targets)
        candidate_residuals = candidate_weights / (eigenvectors**2 @ inverse_eigenvalues)
        is_better = np.square(candidate_residuals).sum(axis=0) < np.square(residuals).sum(axis=0)
        dual_weights[:, is_better] = candidate_weights[:, is_better]
        residuals[:, is_better] = candidate_residuals[:, is_better]
    return regressors.T @ dual_weights, residuals


def compute_kalman_increment(
    states: np.ndarray, predicted: np.ndarray, observed: np.ndarray
) -> np.ndarray:
    """Return the stochastic ensemble Kalman filter's increment for one scalar observation.

    increment = cov(state, predicted) / var(predicted) · (observed − predicted). Heuristic: it is
    zero where the correlation is insignificant or the observation is far outside the ensemble.

    Args:
        states: (..., case, member), which is also the shape of the result.
        predicted: (case, member) simulated observations, including their noise.
        observed: (case, 1), with NaN where there is no observation.
    """
    member_count = predicted.shape[-1]
    predicted_mean = predicted.mean(axis=-1, keepdims=True)
    variance = predicted.var(axis=-1, keepdims=True)
    anomalies = states - states.mean(axis=-1, keepdims=True)
    covariance = np.mean(anomalies * (predicted - predicted_mean), axis=-1, keepdims=True)
    state_variance = np.mean(anomalies**2, axis=-1, keepdims=True)
    is_correlated = (
        member_count * covariance**2 > MIN_CORRELATION_Z_SCORE**2 * variance * state_variance
    )
    is_plausible = (observed - predicted_mean) ** 2 < MAX_INNOVATION_Z_SCORE**2 * variance
    gain = np.divide(
        covariance, variance, out=np.zeros_like(covariance), where=is_correlated & is_plausible
    )
    return gain * np.nan_to_num(observed - predicted)
