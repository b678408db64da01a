"""A nonlinear autoregressive model: ridge regression of the next increment on past states and ξ."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from uqdyn.core.noise import sample_antithetic_normal, sample_stratified_normal
from uqdyn.core.pca import compute_principal_axes
from uqdyn.core.ridge import solve_ridge_path
from uqdyn.core.serialization import declare_stored_keys
from uqdyn.core.subsample import sample_stratified_indices
from uqdyn.rom.basis import NEGLIGIBLE_VARIANCE_FRACTION
from uqdyn.rom.propagator import EnsemblePropagator

MAX_ROW_COUNT = 20_000
ROWS_PER_BLOCK = 2000
RIDGE_PENALTIES = 10.0 ** np.arange(-11, 0, 2)
MIN_RELATIVE_NOISE_VARIANCE = 1e-14

# Heuristics. The first two are multiples of the largest deviation in training.
FEATURE_CLIP_FACTOR = 1.5
STATE_CLIP_FACTOR = 3
RELATIVE_ERROR_PER_RANGE = 0.1  # of an increment, per training range of distance from the runs
BIAS_FRACTION = 0.3  # a member's constant bias, relative to the corresponding standard deviation


class FeatureConfig(NamedTuple):
    """The regressors: `lag_count` states of up to `rank` modes, and optional nonlinear terms."""

    rank: int
    lag_count: int
    has_quadratic_terms: bool = False
    fourier_feature_count: int = 0


FEATURE_CONFIGS = (
    FeatureConfig(rank=48, lag_count=1),
    FeatureConfig(rank=32, lag_count=4),
    FeatureConfig(rank=8, lag_count=12),
    FeatureConfig(rank=12, lag_count=2, has_quadratic_terms=True, fourier_feature_count=256),
    FeatureConfig(rank=16, lag_count=1, fourier_feature_count=1500),
)


@declare_stored_keys(
    points="points",
    mean="centre",
    max_deviations="limits",
    rms_norm="size",
    quadratic_indices="pairs",
    fourier_projection="directions",
    lag_count="lags",
    weights="weights",
    error_axes="noise",
    increment_axes="steps",
    white_noise_std="scatter",
)
@dataclass(frozen=True, eq=False)
class RegressionModel:
    """x[t + 1] − x[t] = features(x[t], x[t − 1], …; ξ) @ weights + noise.

    x holds the deviations of the leading `rank` modes from `mean`. The other modes are white noise.
    """

    points: np.ndarray  # (run, parameter)
    mean: np.ndarray  # (mode,)
    max_deviations: np.ndarray  # (rank,): the largest |x| in training
    rms_norm: np.ndarray  # scalar: the root mean square of ‖x‖
    quadratic_indices: np.ndarray  # (2, term): the two modes of each quadratic term
    fourier_projection: np.ndarray  # (rank + parameter + 1, feature); the last row holds phases
    lag_count: np.ndarray  # scalar
    weights: np.ndarray  # (feature, rank)
    error_axes: np.ndarray  # (rank, rank): the scaled principal axes of the one-step error
    increment_axes: np.ndarray  # (rank, rank): the scaled principal axes of the increments
    white_noise_std: np.ndarray  # (mode,), 0 for the leading modes

    @property
    def lookback(self) -> int:
        return int(self.lag_count)

    @property
    def rank(self) -> int:
        """The number of modes in x."""
        return len(self.max_deviations)

    @classmethod
    def fit_ridge_path(
        cls, runs: Sequence[np.ndarray], points: np.ndarray, config: FeatureConfig, seed: int
    ) -> Iterator["RegressionModel"]:
        """Yield a model for each of RIDGE_PENALTIES.

        Args:
            runs: The (time, mode) states of each run, with the modes in decreasing variance.
            points: The scaled (run, parameter) parameters.
            config: The features.
            seed: The seed of the random Fourier features.
        """
        states = np.concatenate(runs).astype(float)
        model = cls._create_unfitted(states, points, config, seed)
        deviations = states[:, : model.rank] - model.mean[: model.rank]
        run_indices = np.repeat(np.arange(len(runs)), [len(run) for run in runs])
        rows = _sample_window_ends(run_indices, config.lag_count)
        increments = deviations[rows + 1] - deviations[rows]

        gram, moments = 0.0, 0.0
        for block in np.array_split(np.arange(len(rows)), 1 + len(rows) // ROWS_PER_BLOCK):
            windows = deviations[rows[block, None] + np.arange(1 - config.lag_count, 1)]
            features = model.compute_features(windows, points[run_indices[rows[block]]])
            gram += features.T @ features / len(rows)
            moments += features.T @ increments[block] / len(rows)

        increment_moments = increments.T @ increments / len(rows)
        increment_axes, _ = compute_principal_axes(increments, model.rank)
        min_variance = MIN_RELATIVE_NOISE_VARIANCE * model.rms_norm**2
        for weights in solve_ridge_path(gram, moments, RIDGE_PENALTIES):
            cross = weights.T @ moments
            error_covariance = increment_moments - cross - cross.T + weights.T @ gram @ weights
            variances, axes = np.linalg.eigh(error_covariance)
            error_axes = (axes * np.sqrt(np.maximum(variances, 0) + min_variance)).T
            yield replace(
                model, weights=weights, error_axes=error_axes, increment_axes=increment_axes
            )

    def compute_features(self, windows: np.ndarray, points: np.ndarray) -> np.ndarray:
        """Return the (row, feature) regressors for (row, lag, rank) `windows` of x at `points`.

        They are the lagged states times powers of ξ, the quadratic terms of the last state, and its
        random Fourier features (Rahimi and Recht, 2007). In the last two kinds the state is
        clipped, so they are bounded outside the training range.
        """
        row_count = len(windows)
        ones = np.ones((row_count, 1))
        linear = np.c_[ones, windows.reshape(row_count, -1) / self.rms_norm]
        powers = np.c_[ones, points]
        if self._has_squared_parameters:
            powers = np.c_[powers, points**2]
        parametric = (powers[:, :, None] * linear[:, None]).reshape(row_count, -1)

        limits = FEATURE_CLIP_FACTOR * self.max_deviations
        current = np.clip(windows[:, -1], -limits, limits) / self.rms_norm
        quadratic = current[:, self.quadratic_indices[0]] * current[:, self.quadratic_indices[1]]
        angles = np.c_[current, points, ones] @ self.fourier_projection
        fourier = np.cos(angles.astype(np.float32)) / (1 + angles.shape[1]) ** 0.5
        return np.c_[parametric, quadratic, fourier]

    def create_propagator(
        self, history: np.ndarray, point: np.ndarray, steps: int
    ) -> "RegressionPropagator":
        window = (history[-self.lookback :] - self.mean)[:, : self.rank]
        return RegressionPropagator(
            model=self, window=window, point=point, white_noise_std=self.white_noise_std
        )

    @cached_property
    def _has_squared_parameters(self) -> bool:
        """Whether there are enough distinct `points` to fit terms in ξ²."""
        return len(np.unique(self.points, axis=0)) > 2 * self.points.shape[1]

    @classmethod
    def _create_unfitted(
        cls, states: np.ndarray, points: np.ndarray, config: FeatureConfig, seed: int
    ) -> "RegressionModel":
        """Return a model that can compute features, with the statistics of all runs' `states`."""
        mean = states.mean(axis=0)
        variances = states.var(axis=0) + 1e-300
        tail_variances = variances[::-1].cumsum()
        numerical_rank = np.sum(tail_variances > NEGLIGIBLE_VARIANCE_FRACTION * variances.sum())
        rank = max(1, min(config.rank, numerical_rank))
        projection_shape = (rank + points.shape[1] + 1, config.fourier_feature_count)
        fourier_projection = np.random.default_rng(seed).normal(size=projection_shape)
        fourier_projection[-1] *= np.pi
        return cls(
            points=points,
            mean=mean,
            max_deviations=np.abs(states[:, :rank] - mean[:rank]).max(axis=0),
            rms_norm=np.array(variances[:rank].sum() ** 0.5),
            quadratic_indices=np.array(np.triu_indices(rank if config.has_quadratic_terms else 0)),
            fourier_projection=fourier_projection,
            lag_count=np.array(config.lag_count),
            weights=np.empty(0),
            error_axes=np.empty(0),
            increment_axes=np.empty(0),
            white_noise_std=np.sqrt(variances) * (np.arange(len(mean)) >= rank),
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class RegressionPropagator(EnsemblePropagator):
    """A `RegressionModel` iterated from `window`, the last (lag, rank) values of x, at `point`.

    A member's latent vector holds its flattened window, followed by constant standard normal
    errors: one of the rate of change, `rank` along the model's `error_axes`, and `rank` along its
    `increment_axes`. The first and the last kind grow with the distance from the training runs.
    """

    model: RegressionModel
    window: np.ndarray
    point: np.ndarray

    def sample_initial_latents(self, member_count: int, rng: np.random.Generator) -> np.ndarray:
        errors = sample_stratified_normal(member_count, 1 + 2 * self.model.rank, rng)
        return np.c_[np.tile(self.window.ravel(), (member_count, 1)), errors]

    def advance_latents(
        self, latent: np.ndarray, leads: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        model = self.model
        member_count = len(latent)
        section_ends = np.cumsum([self.window.size, 1, model.rank])
        windows, rate_errors, noise_biases, drift_errors = np.split(latent, section_ends, axis=1)
        windows = windows.reshape(member_count, -1, model.rank)

        distance = np.linalg.norm(model.points - self.point, axis=1).min()
        relative_error = (
            self.parameter_uncertainty_scale * RELATIVE_ERROR_PER_RANGE * distance * (1 + distance)
        )
        rate_factors = 1 + np.tanh(relative_error * rate_errors)
        drifts = BIAS_FRACTION * relative_error * drift_errors @ model.increment_axes
        noise = sample_antithetic_normal(len(leads), member_count, model.rank, rng)
        noise = noise + BIAS_FRACTION * noise_biases
        forcings = self.process_noise_scale * noise @ model.error_axes + drifts

        # Each member has a different bound, so an ensemble that diverges retains a large spread.
        max_deviations = np.maximum(model.max_deviations, np.abs(self.window).max(axis=0))
        bounds = STATE_CLIP_FACTOR * np.exp(np.abs(rate_errors)) * max_deviations
        points = np.tile(self.point, (member_count, 1))
        latents = np.repeat(latent[None], len(leads), axis=0)
        for index, forcing in enumerate(forcings):
            increments = model.compute_features(windows, points) @ model.weights * rate_factors
            states = np.clip(windows[:, -1] + increments + forcing, -bounds, bounds)
            windows = np.concatenate([windows[:, 1:], states[:, None]], axis=1)
            latents[index, :, self._window_slice] = windows.reshape(member_count, -1)
        return latents

    def decode_latents(self, latents: np.ndarray, leads: np.ndarray) -> np.ndarray:
        batch_shape = latents.shape[:2]
        windows = latents[..., self._window_slice].reshape(*batch_shape, *self.window.shape)
        states = np.tile(self.model.mean.astype(np.float32), (*batch_shape, 1))
        states[..., : self.model.rank] += windows[:, :, -1]
        return states

    @property
    def _window_slice(self) -> slice:
        return slice(self.window.size)


def _sample_window_ends(run_indices: np.ndarray, lag_count: int) -> np.ndarray:
    """Return up to MAX_ROW_COUNT rows that end a window of `lag_count` states and have a successor.

    `run_indices` holds the run of each row of the concatenated states. No window spans two runs.
    """
    window_starts = np.flatnonzero(run_indices[:-lag_count] == run_indices[lag_count:])
    window_ends = window_starts + lag_count - 1
    return window_ends[sample_stratified_indices(len(window_ends), MAX_ROW_COUNT)]
