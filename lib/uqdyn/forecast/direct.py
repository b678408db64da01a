"""Direct multi-step models, which map a history to the whole horizon in one evaluation."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from uqdyn.core.noise import sample_antithetic_normal
from uqdyn.core.subsample import sample_stratified_indices
from uqdyn.forecast.channel_statistics import ChannelStatistics
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.forecast.missing_rows import (
    count_missing_rows,
    regress_missing_errors,
    sample_by_staleness,
    sample_restart_window,
)

STORED_ERROR_COUNT = 128
ERROR_SCALE_WINDOW_COUNT = 4 * STORED_ERROR_COUNT  # windows that set the stored errors' RMS
MIN_ERROR_RMS = 1e-12
MAX_BATCH_VALUE_COUNT = 2**23


@dataclass(frozen=True, eq=False)
class DirectMultiStepModel:
    """A `Sampler` whose errors are Gaussian, with training's covariance over leads and channels.

    sample = mean + std · Σₖ zₖ eₖ / √K, with zₖ standard normal and eₖ the K `training_errors`.
    A subclass supplies the mean and std by `predict_moments`.

    Attributes:
        statistics: The channels' training statistics.
        training_errors: (example, lead, channel) errors on training windows, in units of std.
    """

    statistics: ChannelStatistics
    training_errors: np.ndarray

    def predict_moments(self, histories: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean and std, broadcastable to (case, lead, channel).

        `histories` is (case, row, channel), standardized and free of NaN.
        """
        raise NotImplementedError

    def fit_error_distribution(self, dataset: TimeSeriesDataset) -> Self:
        """Return a copy whose `training_errors` are this model's errors on `dataset`.

        The stored errors are rescaled to the RMS, by lead and channel, of a larger sample.
        """
        windows = dataset.sample_windows(ERROR_SCALE_WINDOW_COUNT)
        histories, futures = map(self.statistics.standardize, windows)
        mean, std = self.predict_moments(histories)
        errors = (futures - mean) / std
        stored_errors = errors[sample_stratified_indices(len(errors), STORED_ERROR_COUNT)]
        error_rms, stored_rms = (
            np.sqrt(np.mean(values**2, axis=0)) + MIN_ERROR_RMS
            for values in (errors, stored_errors)
        )
        rescaled = stored_errors * error_rms / stored_rms
        return replace(self, training_errors=rescaled.astype(np.float32))

    def sample(
        self,
        histories: np.ndarray,
        future_inputs: np.ndarray,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """See `Sampler.sample`. Only the shape of `future_inputs` is used."""
        samples = sample_by_staleness(
            self._sample_current, self._sample_stale, histories, future_inputs, member_count, rng
        )
        return samples * self.statistics.std[:, None] + self.statistics.mean[:, None]

    def _sample_current(
        self,
        histories: np.ndarray,
        future_inputs: np.ndarray,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return standardized (case, step, channel, member) for histories with no trailing gap."""
        # This draw is unused. It fixes the position in the random stream of seeded forecasts.
        _sample_coefficients(future_inputs.shape[2], member_count, rng)
        windows = self.statistics.standardize_histories(histories)
        return self._forecast_windows(
            windows, len(histories), future_inputs.shape[1], member_count, rng
        )

    def _sample_stale(
        self,
        history: np.ndarray,
        future_inputs: np.ndarray,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return standardized (step, channel, member) for one history with a trailing gap."""
        batch_count = min(member_count, 1 + member_count * history.size // MAX_BATCH_VALUE_COUNT)
        batches = []
        for batch in np.array_split(range(member_count), batch_count):
            windows = self._impute_gap(history, len(batch), rng)
            batches.append(
                self._forecast_windows(windows, 1, len(future_inputs), len(batch), rng)[0]
            )
        return np.concatenate(batches, axis=-1)

    def _impute_gap(
        self, history: np.ndarray, member_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return (member, row, channel) standardized completions of the (row, channel) `history`.

        The gap is forecast one horizon at a time, conditional on the values observed in it.
        """
        row_count = len(history)
        horizon = self.training_errors.shape[1]
        gap_starts = row_count - count_missing_rows(history)
        known = self.statistics.standardize_histories(history[None])[0]
        is_known = np.arange(row_count)[:, None] < gap_starts
        is_unobserved = np.isnan(history).all(axis=0)
        restart_row = gap_starts.min()
        windows = sample_restart_window(
            known[:restart_row], is_unobserved, row_count, member_count, rng
        )
        for start in range(restart_row, row_count, horizon):
            rows = slice(start, start + horizon)
            is_missing = ~is_known[rows]
            is_observed = np.isfinite(history[rows])
            lead_count = len(is_missing)
            mean, std = (
                moment[:, :lead_count]
                for moment in np.broadcast_arrays(*self.predict_moments(windows))
            )
            stored_errors = self.training_errors[:, :lead_count]
            weights, residuals = regress_missing_errors(
                stored_errors[:, is_observed], stored_errors[:, is_missing]
            )
            observed_errors = ((known[rows] - mean) / std)[:, is_observed]
            coefficients = _sample_coefficients(len(stored_errors), member_count, rng)
            noise = coefficients.T @ residuals / len(stored_errors) ** 0.5
            block = np.repeat(known[None, rows], member_count, axis=0)
            errors = observed_errors @ weights + noise
            block[:, is_missing] = mean[:, is_missing] + std[:, is_missing] * errors
            windows = np.concatenate([windows, block], axis=1)[:, -row_count:]
        return windows

    def _forecast_windows(
        self,
        windows: np.ndarray,
        case_count: int,
        step_count: int,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return standardized (case, step, channel, member).

        `windows` is (window, row, channel), with one window per case or per case and member.
        Beyond the horizon, each member's forecast is appended to its window.
        """
        error_count, horizon, channel_count = self.training_errors.shape
        row_count = windows.shape[1]
        blocks = []
        for start in range(0, step_count, horizon):
            mean, std = (
                np.moveaxis(moment.reshape(case_count, -1, *moment.shape[1:]), 1, -1)
                for moment in self.predict_moments(windows)
            )
            coefficients = _sample_coefficients(error_count, member_count, rng)
            errors = np.tensordot(self.training_errors, coefficients, (0, 0))
            blocks.append(mean + std * errors / error_count**0.5)
            if start + horizon < step_count:
                latest = np.moveaxis(blocks[-1], -1, 1).reshape(-1, horizon, channel_count)
                windows = np.repeat(windows, len(latest) // len(windows), axis=0)
                windows = np.concatenate([windows, latest], axis=1)[:, -row_count:]
        return np.concatenate(blocks, axis=1)[:, :step_count]


def _sample_coefficients(count: int, member_count: int, rng: np.random.Generator) -> np.ndarray:
    """Return (`count`, `member_count`) standard normal draws, antithetic across the members."""
    return sample_antithetic_normal(count, member_count, 1, rng)[..., 0]
