"""The jobs that score the default, hybrid, ridge and optimal forecasts of the DSMTS stand-in."""

import time
from functools import lru_cache

import numpy as np
import torch

from uqdyn.api import fit_forecaster
from uqdyn.core import scoring
from uqdyn.experiments.hybrid import baselines, hybrid_jobs
from uqdyn.experiments.hybrid import series_scores as scores
from uqdyn.experiments.hybrid.series import HISTORY_LENGTH, HORIZON, SeriesSource
from uqdyn.experiments.job import Result, define_job
from uqdyn.forecast.forecaster import Forecaster
from uqdyn.io.dsmts import COMMANDS
from uqdyn.papers.hybrid import perturbations
from uqdyn.papers.hybrid.windows import DataSplits, Windows
from uqdyn.systems import dsmts

DEFAULT_SERIES_SCORES_REVISION = 2  # of `score_default_forecaster` only
SAMPLES_PER_BATCH = 1000
PERTURBATIONS = ("noise 0.1", "noise 0.5", "missing 30%", "drift", "scaling")
HIGH_VARIANCE_SHIFT = "high variance"


@define_job("limit_scores", revision=1, minutes=4)
def score_optimal_forecast(*, series: SeriesSource, members: int) -> Result:
    """Score `members` Monte Carlo samples from the simulator's true state at each test origin."""
    splits = series.load_splits()
    state = dsmts.simulate_full_state(series.row_count, 0)
    rng = np.random.default_rng(0)
    truth = (series.load_table().to_numpy() - splits.mean) / splits.std

    def score_origin(origin: int) -> scoring.Scores:
        history = state.iloc[origin - HISTORY_LENGTH : origin]
        samples = dsmts.sample_continuations(history, HORIZON, members, rng)
        samples = np.ascontiguousarray(_standardize_samples(samples, splits), np.float32)
        return scoring.score_samples(samples[None], truth[None, origin : origin + HORIZON])

    origins = _find_start_rows(series, splits.test) + HISTORY_LENGTH
    return scoring.average_over_windows(map(score_origin, origins))


def fit_default_forecaster(
    series: SeriesSource, *, exclude_high_variance: bool = False, inputs: list[str] | None = None
) -> Forecaster:
    """Fit the default forecaster to the same training and validation rows as the paper's models.

    Args:
        series: The data.
        exclude_high_variance: Whether to drop the high-variance training rows.
        inputs: The channels whose future is known.
    """
    table = series.load_table()
    splits = series.load_splits()
    training_end = len(splits.training.series)
    training = table.iloc[:training_end]
    validation = table.iloc[training_end : training_end + len(splits.validation.series)]
    if exclude_high_variance:
        is_excluded = perturbations.find_high_variance_rows(splits, splits.training.series)
        training = training[~is_excluded.numpy()]
    return fit_forecaster(
        training, window=HISTORY_LENGTH, horizon=HORIZON, validation=validation, inputs=inputs or []
    )


@define_job(
    "default_series_scores",
    revision=DEFAULT_SERIES_SCORES_REVISION,
    minutes=2,
    argument_keys={"scenario": "stress"},
)
def score_default_forecaster(*, series: SeriesSource, scenario: str, members: int) -> Result:
    """Fit the default forecaster, and score it on the z-scored test windows.

    Missing values are passed to this model as NaN, and to the paper's as the channel's mean.

    Args:
        series: The data.
        scenario: One of PERTURBATIONS, HIGH_VARIANCE_SHIFT, or "what if", in which
            the commands' future is known. Any other name leaves the test windows unchanged.
        members: The number of samples per window.

    Returns:
        The scores by lead and channel, the fit's "seconds", and the "model" summary.
    """
    splits = series.load_splits()
    values = series.load_table().to_numpy()
    model, seconds = _fit_with_timing(
        series, scenario == HIGH_VARIANCE_SHIFT, has_known_commands=scenario == "what if"
    )

    start_rows = _find_start_rows(series, _select_test_windows(splits, scenario))
    windows = (
        values[start_rows[:, None] + np.arange(HISTORY_LENGTH + HORIZON)] - splits.mean
    ) / splits.std
    histories, futures = np.split(windows, [HISTORY_LENGTH], axis=1)
    if scenario in PERTURBATIONS:
        perturbed = scores.build_perturbations(splits)[scenario](torch.tensor(histories)).numpy()
        is_missing = (perturbed != histories) & scenario.startswith("missing")
        histories = np.where(is_missing, np.nan, perturbed)
    is_input = np.isin(model.schema.channels, model.inputs)
    histories = histories * splits.std + splits.mean
    future_inputs = np.where(is_input, futures, np.nan) * splits.std + splits.mean
    rng = np.random.default_rng(0)

    def score_batch(indices: np.ndarray) -> scoring.Scores:
        samples = model.draw_samples(histories[indices], future_inputs[indices], members, rng)
        samples = _standardize_samples(samples, splits)
        # Rounding to float32 makes a switch's level identical in a sample and in the truth.
        return scoring.score_samples(
            samples.astype(np.float32), futures[indices].astype(np.float32)
        )

    window_count = len(start_rows)
    batch_count = min(window_count, 1 + window_count * members // SAMPLES_PER_BATCH)
    batches = np.array_split(np.arange(window_count), batch_count)
    return scoring.average_over_windows(map(score_batch, batches)) | {
        "seconds": seconds,
        "model": repr(model),
    }


@define_job("gaussian_series_scores", revision=1, minutes=0.2, argument_keys={"scenario": "stress"})
def score_gaussian_forecaster(*, series: SeriesSource, scenario: str, **trained: Result) -> Result:
    """Score a Gaussian forecast on the windows of `score_default_forecaster`, by lead and channel.

    The model is the ensemble of the `trained` networks. If there are none, it is ridge regression
    with the standard deviation of its training errors.
    """
    splits = series.load_splits()
    if trained:
        forecast = hybrid_jobs.restore_forecaster(series, list(trained.values()))
    else:
        forecast = scores.wrap_point_forecast(baselines.fit_ridge(splits))
    windows = series.select_scored_windows(_select_test_windows(splits, scenario))
    histories, futures = windows.gather_pairs()
    if scenario in PERTURBATIONS:
        histories = scores.build_perturbations(splits)[scenario](histories)
    mean, std = torch.broadcast_tensors(*scores.predict_with_std(forecast, series, histories))
    return scoring.average_over_windows(
        [scoring.score_gaussian(mean.numpy(), std.numpy(), futures.numpy())]
    )


def _standardize_samples(samples: np.ndarray, splits: DataSplits) -> np.ndarray:
    """Z-score `samples`, of shape (..., channel, member), with the training statistics."""
    return (samples - splits.mean[:, None]) / splits.std[:, None]


def _find_start_rows(series: SeriesSource, test_windows: Windows) -> np.ndarray:
    """Return the row, in the whole table, at which each scored one of `test_windows` starts."""
    test_offset = series.row_count - len(test_windows.series)
    return series.select_scored_windows(test_windows).start_indices.numpy() + test_offset


def _select_test_windows(splits: DataSplits, scenario: str) -> Windows:
    if scenario == HIGH_VARIANCE_SHIFT:
        return scores.split_windows_by_variance(splits)["lively"]
    return splits.test


@lru_cache(maxsize=3)
def _fit_with_timing(
    series: SeriesSource, exclude_high_variance: bool, *, has_known_commands: bool
) -> tuple[Forecaster, float]:
    """Return the default forecaster and its fit's CPU seconds. Most scenarios share one fit."""
    start_time = time.process_time()
    model = fit_default_forecaster(
        series,
        exclude_high_variance=exclude_high_variance,
        inputs=COMMANDS if has_known_commands else None,
    )
    return model, time.process_time() - start_time
