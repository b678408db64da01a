"""neuralforecast's NHITS and PatchTST on the sensor series. They need the `peers` extra."""

import logging
import time
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from uqdyn.core import scoring
from uqdyn.core.subsample import split_into_blocks
from uqdyn.core.training import seed_torch
from uqdyn.experiments.environment import isolate_environment
from uqdyn.experiments.hybrid.series import SeriesSource
from uqdyn.experiments.job import Result, define_job
from uqdyn.papers.hybrid.windows import Windows

QUANTILE_LEVELS = (np.arange(20) + 0.5) / 20
# neuralforecast unfolds a whole series at every step, so it trains much faster on short segments.
SEGMENT_LENGTH = 1500
VALIDATION_WINDOW_COUNT = 200
TEST_BATCH_SIZE = 100

_TRAINING_SETTINGS = {
    "batch_size": 68,
    "windows_batch_size": 256,
    "learning_rate": 1e-3,
    "num_lr_decays": 3,
}
_PATCH_SETTINGS = {"patch_len": 20, "stride": 20, "hidden_size": 32, "n_heads": 4, "dropout": 0.0}
BASELINE_SETTINGS: dict[str, dict[str, dict[str, Any]]] = {
    "NHITS": {
        "default pooling": _TRAINING_SETTINGS,
        "full resolution": _TRAINING_SETTINGS
        | {"n_pool_kernel_size": [8, 2, 1], "n_freq_downsample": [20, 6, 2]},
    },
    "PatchTST": {
        "with RevIN": _TRAINING_SETTINGS
        | _PATCH_SETTINGS
        | {"linear_hidden_size": 128, "revin": True},
        "without RevIN": _TRAINING_SETTINGS
        | _PATCH_SETTINGS
        | {"linear_hidden_size": 128, "revin": False},
    },
}


@contextmanager
def _isolate_neuralforecast() -> Iterator[None]:
    """Suppress neuralforecast's warnings and log, and revert its environment and torch seed."""
    disabled_level = logging.root.manager.disable
    logging.disable(logging.WARNING)
    try:
        with warnings.catch_warnings(action="ignore"), isolate_environment(), seed_torch(0):
            yield
    finally:
        logging.disable(disabled_level)


@define_job("neural_peer", revision=1, minutes=8)
@_isolate_neuralforecast()
def score_neural_baseline(
    *, series: SeriesSource, name: str, settings: dict[str, Any], steps: int
) -> Result:
    """Train a neuralforecast model with the pinball loss at QUANTILE_LEVELS, and score it.

    Args:
        series: The data.
        name: The model's class in `neuralforecast.models`.
        settings: Its keyword arguments.
        steps: The number of training steps.

    Returns:
        The test scores by lead and channel, the "validation_crps", and the fit's "seconds".
    """
    from neuralforecast import NeuralForecast, models
    from neuralforecast.losses.pytorch import MQLoss

    splits = series.load_splits()
    window, horizon = splits.training.history_length, splits.training.horizon
    channel_names = _get_channel_names(splits.training)
    static_features = {"stat_exog_list": channel_names} if name == "NHITS" else {}
    network = getattr(models, name)(
        h=horizon,
        input_size=window,
        loss=MQLoss(quantiles=QUANTILE_LEVELS.tolist()),
        max_steps=steps,
        val_check_steps=steps,
        valid_batch_size=512,
        random_seed=0,
        enable_progress_bar=False,
        enable_model_summary=False,
        logger=False,
        **settings | static_features,
    )
    baseline = NeuralForecast([network], freq=1)
    segments = splits.training.series.unfold(
        0, SEGMENT_LENGTH, SEGMENT_LENGTH - window - horizon
    ).mT
    start_time = time.process_time()
    baseline.fit(*_build_tables(segments.numpy(), channel_names))
    seconds = time.process_time() - start_time

    def score_windows(windows: Windows) -> scoring.Scores:
        histories, futures = (tensor.numpy() for tensor in windows.gather_pairs())
        table = baseline.predict(*_build_tables(histories, channel_names))
        quantiles = table.drop(columns=["unique_id", "ds"]).to_numpy()
        quantiles = quantiles.reshape(len(windows), -1, horizon, len(QUANTILE_LEVELS)).swapaxes(
            1, 2
        )
        return scoring.score_quantiles(quantiles, QUANTILE_LEVELS, futures)

    validation = splits.validation.select_evenly_spaced(VALIDATION_WINDOW_COUNT)
    validation_crps = score_windows(validation)["crps"].mean(dtype=float)
    test = series.select_scored_windows(splits.test)
    batches = map(test.select_windows, split_into_blocks(len(test), TEST_BATCH_SIZE))
    scores = scoring.average_over_windows(map(score_windows, batches))
    return scores | {"validation_crps": validation_crps, "seconds": seconds}


def _get_channel_names(windows: Windows) -> list[str]:
    return [f"channel_{index}" for index in range(windows.series.shape[1])]


def _build_tables(
    segments: np.ndarray, channel_names: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Convert `segments`, (segment, time, channel), to neuralforecast's input.

    Returns:
        A long-format table with one series per segment and channel, and a static table with each
        series' one-hot channel.
    """
    segment_count, length, channel_count = segments.shape
    ids = np.arange(segment_count * channel_count)
    values = pd.DataFrame(
        {
            "unique_id": ids.repeat(length),
            "ds": np.tile(np.arange(length), len(ids)),
            "y": segments.swapaxes(1, 2).ravel(),
        }
    )
    one_hot = np.eye(channel_count)[ids % channel_count]
    return values, pd.DataFrame(one_hot, columns=channel_names).assign(unique_id=ids)
