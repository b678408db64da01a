"""Kalman smoothing of one channel's history, which may have noise, gaps or sensor bias."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

MAD_TO_STD = 1.4826  # of a normal distribution; MAD is the median absolute deviation
PROCESS_VARIANCE_GRID_SIZE = 7
MIN_READING_COUNT = 3  # fewer readings cannot identify the process variance; its maximum is used
MIN_EXCESS_VARIANCE_RATIO = 1.5  # residual variance over training's that indicates sensor noise
# Lower bounds that keep the normal equations positive definite.
MIN_SENSOR_VARIANCE, MIN_PROCESS_VARIANCE, MIN_PROCESS_TO_SENSOR_RATIO = 1e-12, 1e-15, 1e-10
MIN_INITIAL_STEP_STD = 1e-9
# The prior of the first value, standardized, and of the first step, in units of `step_size`.
INITIAL_VALUE_STD, INITIAL_STEP_STD = 4.0, 3


class SmoothingResult(NamedTuple):
    """The posterior of a channel's true values."""

    path: np.ndarray  # (row,) mean
    covariance: np.ndarray  # (2, 2), of two consecutive values
    cost: float  # −2 log marginal likelihood, up to a constant


class ARXModel(NamedTuple):
    """The ARX(2) model x(t) = a₁ x(t − 1) + a₂ x(t − 2) + forcing(t) + noise, standardized."""

    recurrence: tuple[float, float]  # a₁ and a₂
    forcing: np.ndarray  # (row − 2,), from the third row on
    process_variance: float  # of the noise in training
    step_size: float  # root mean square of x(t) − x(t − 1) in training

    def compute_residuals(self, path: np.ndarray) -> np.ndarray:
        """Return the (row − 2,) process noise that the (row,) `path` implies."""
        first, second = self.recurrence
        return path[2:] - first * path[1:-1] - second * path[:-2] - self.forcing


def smooth_channel(
    observed: np.ndarray, model: ARXModel, bias_std: float, noise_row_count: int, gap_length: int
) -> SmoothingResult:
    """Estimate the noise variances and call `compute_posterior`, whose arguments this shares.

    Heuristic: the sensor variance explains the excess of the residuals' robust variance, over the
    first `noise_row_count` rows, above training's. The process variance maximizes the marginal
    likelihood on a logarithmic grid.
    """
    residuals = model.compute_residuals(observed)
    noise_residuals = _select_finite(residuals[: max(0, noise_row_count - 2)])
    deviations = np.abs(noise_residuals - np.median(noise_residuals))
    robust_variance = (MAD_TO_STD * np.median(deviations)) ** 2
    is_noisy = robust_variance > MIN_EXCESS_VARIANCE_RATIO * model.process_variance
    excess_variance = robust_variance - model.process_variance if is_noisy else 0
    noise_gain = 1 + np.square(model.recurrence).sum()
    sensor_variance = max(excess_variance / noise_gain, MIN_SENSOR_VARIANCE)

    min_variance = max(
        model.process_variance,
        MIN_PROCESS_TO_SENSOR_RATIO * sensor_variance,
        MIN_PROCESS_VARIANCE,
    )
    max_variance = max(min_variance, np.mean(_select_finite(residuals) ** 2), model.step_size**2)
    if np.isfinite(observed).sum() < MIN_READING_COUNT:
        min_variance = max_variance
    grid = np.unique(np.geomspace(min_variance, max_variance, PROCESS_VARIANCE_GRID_SIZE))
    results = (
        compute_posterior(observed, model, process_variance, sensor_variance, bias_std, gap_length)
        for process_variance in grid
    )
    return min(results, key=lambda result: result.cost)


def compute_posterior(
    observed: np.ndarray,
    model: ARXModel,
    process_variance: float,
    sensor_variance: float,
    bias_std: float,
    gap_length: int = 0,
) -> SmoothingResult:
    """Solve the fixed-interval Kalman smoother as a banded least-squares problem.

    The sensor reads x(t) + b₀ + b₁ t / T + noise. The offset b₀ and the drift b₁ are eliminated
    with a Schur complement, so that the remaining system is pentadiagonal.

    Args:
        observed: (row,) standardized readings, with NaN where missing.
        model: The dynamics of x.
        process_variance: Variance of the noise in the equation of `model`.
        sensor_variance: Variance of the noise in a reading.
        bias_std: Prior standard deviation of b₀ and of b₁.
        gap_length: The covariance is that of the two rows before the last `gap_length` rows.
    """
    row_count = len(observed)
    weights = np.isfinite(observed) / sensor_variance
    observed_rows = np.flatnonzero(weights)
    # Solving for the correction to an estimate limits round-off where `sensor_variance` is tiny.
    estimate = np.zeros(row_count)
    if len(observed_rows):
        estimate = np.interp(range(row_count), observed_rows, observed[observed_rows])
    step_std = np.array(INITIAL_STEP_STD * model.step_size + MIN_INITIAL_STEP_STD)
    prior_root = np.array([[1 / INITIAL_VALUE_STD, 0], [-1, 1] / step_std])
    bands, right_side = _build_normal_equations(
        estimate, weights, model, process_variance, prior_root
    )

    factor = cholesky_banded(bands, lower=True, check_finite=False)
    bias_basis = bias_std * np.c_[np.ones(row_count), np.linspace(0, 1, row_count)]
    coupling = weights[:, None] * bias_basis
    end = row_count - gap_length
    unit_vectors = np.eye(row_count, 2, 2 - end)
    solution = cho_solve_banded(
        (factor, True), np.c_[right_side, coupling, unit_vectors], check_finite=False
    )
    correction, bias_response, inverse_columns = solution[:, 0], solution[:, 1:3], solution[:, 3:]

    unforced = model._replace(forcing=np.zeros(1))
    sensor_misfit = bias_basis - bias_response
    process_misfit = np.array([unforced.compute_residuals(column) for column in bias_response.T])
    prior_misfit = prior_root @ bias_response[:2]
    schur_complement = (
        np.eye(2)
        + sensor_misfit.T @ (weights[:, None] * sensor_misfit)
        + process_misfit @ process_misfit.T / process_variance
        + prior_misfit.T @ prior_misfit
    )
    bias = np.linalg.solve(schur_complement, -coupling.T @ correction)
    path = estimate + correction - bias_response @ bias
    cost = (
        np.square(model.compute_residuals(path)).sum() / process_variance
        + weights @ np.square(estimate - path - bias_basis @ bias)
        + np.square(prior_root @ path[:2]).sum()
        + bias @ bias
        + 2 * np.log(factor[0]).sum()
        + np.linalg.slogdet(schur_complement)[1]
        + (row_count - 2) * np.log(process_variance)
    )
    final_response = bias_response[end - 2 : end]
    bias_covariance = final_response @ np.linalg.solve(schur_complement, final_response.T)
    return SmoothingResult(path, inverse_columns[end - 2 : end] + bias_covariance, float(cost))


def _build_normal_equations(
    estimate: np.ndarray,
    weights: np.ndarray,
    model: ARXModel,
    process_variance: float,
    prior_root: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the (3, row) lower bands and the (row,) right side for the correction to `estimate`.

    `weights` (row,) are the readings' precisions. `prior_root` (2, 2) is a square root of the
    prior precision of the first two values.
    """
    row_count = len(estimate)
    taps = np.array([-model.recurrence[1], -model.recurrence[0], 1])
    right_side = -np.convolve(model.compute_residuals(estimate), taps) / process_variance
    bands = np.zeros((3, row_count))
    for offset in range(3):
        band = np.convolve(np.ones(row_count - 2), taps[offset:] * taps[: 3 - offset])
        bands[offset, : row_count - offset] = band / process_variance
    bands[0] += weights
    prior_precision = prior_root.T @ prior_root
    bands[0, :2] += prior_precision.diagonal()
    bands[1, 0] += prior_precision[0, 1]
    right_side[:2] -= prior_precision @ estimate[:2]
    return bands, right_side


def _select_finite(values: np.ndarray) -> np.ndarray:
    """Return the finite `values`, or one zero if there are none."""
    is_finite = np.isfinite(values)
    return values[is_finite] if is_finite.any() else np.zeros(1)
