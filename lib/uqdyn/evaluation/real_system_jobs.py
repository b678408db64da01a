"""The jobs that score forecasters on a power transformer (ETTh1) and on cascaded water tanks."""

import time
from functools import partial

import numpy as np
import pandas as pd

from uqdyn.api import fit_forecaster
from uqdyn.core import scoring
from uqdyn.evaluation.transfer_function import simulate_linear_model
from uqdyn.experiments.job import Result, define_job
from uqdyn.forecast.forecaster import Forecaster
from uqdyn.io.downloads import get_data_path

REAL_SYSTEM_REVISION = 1

ETT_FILE = "ett/ETTh1.csv"
ETT_MONTH_ROWS = 24 * 30
ETT_TRAINING_END = 12 * ETT_MONTH_ROWS
ETT_VALIDATION_END = 16 * ETT_MONTH_ROWS
ETT_TEST_END = 20 * ETT_MONTH_ROWS
ETT_MEMBER_COUNT = 40
ETT_BATCH_SIZE = 16

TANKS_FILE = "tanks/dataBenchmark.csv"
TANKS_HISTORY_LENGTH = 50
TANKS_BLOCK_LENGTHS = (1, 3, 10, 25)
TANKS_MEMBER_COUNT = 2
_LEVEL_COLUMN = 1


@define_job("ett_scores", revision=REAL_SYSTEM_REVISION, minutes=1.5)
def score_on_ett(*, model: str, horizon: int, seed: int, stride: int = 1) -> Result:
    """Score `model` on every `stride`-th test window of ETTh1 (Zhou et al., AAAI 2021).

    Returns:
        The mean scores, z-scored on the training months; the number of "windows"; the fit's
        "seconds"; and the fitted model's "kind" and "held_out_crps".
    """
    table = pd.read_csv(get_data_path(ETT_FILE), index_col="date", parse_dates=True)
    training = table.iloc[:ETT_TRAINING_END]
    # The last training month is the history of the first validation row.
    validation = table.iloc[ETT_TRAINING_END - ETT_MONTH_ROWS : ETT_VALIDATION_END]
    start_time = time.process_time()
    forecaster = fit_forecaster(
        training, horizon=horizon, validation=validation, model=model, seed=seed
    )
    seconds = time.process_time() - start_time
    rng = np.random.default_rng(0)
    mean = training.mean().to_numpy()
    std = training.std(ddof=0).to_numpy()

    def score_batch(origins: np.ndarray) -> scoring.Scores:
        windows = table.to_numpy()[origins[:, None] + np.arange(-forecaster.window, horizon)]
        histories, futures = np.split(windows, [forecaster.window], axis=1)
        samples = forecaster.draw_samples(histories, futures * np.nan, ETT_MEMBER_COUNT, rng)
        samples = ((samples - mean[:, None]) / std[:, None]).astype(np.float32)
        return scoring.score_samples(samples, (futures - mean) / std)

    origins = np.arange(ETT_VALIDATION_END, ETT_TEST_END - horizon + 1, stride)
    batches = np.array_split(origins, 1 + len(origins) // ETT_BATCH_SIZE)
    scores = scoring.average_over_windows(map(score_batch, batches))
    return {name: float(values.mean(dtype=float)) for name, values in scores.items()} | {
        "windows": len(origins),
        "seconds": seconds,
        "kind": forecaster.kind,
        "held_out_crps": forecaster.held_out_crps,
    }


def read_tank_records() -> list[pd.DataFrame]:
    """Return the estimation record and the test record, with columns "pump" and "level"."""
    table = pd.read_csv(get_data_path(TANKS_FILE))
    return [
        table[[f"u{suffix}", f"y{suffix}"]].set_axis(["pump", "level"], axis=1)
        for suffix in ("Est", "Val")
    ]


@define_job("tank_scores", revision=REAL_SYSTEM_REVISION, minutes=1)
def score_on_tanks(
    *, model: str, seed: int, budget: float = 1.0, physics: dict[str, str] | None = None
) -> Result:
    """Simulate the test record's level from its first 50 samples and the pump's voltage.

    Args:
        model: "linear" for the transfer function, or another `model` of `fit_forecaster`.
        seed: Passed to `fit_forecaster`.
        budget: Passed to `fit_forecaster`.
        physics: Passed to `fit_forecaster`, for "hybrid" and "transformer".

    Returns:
        The "rmse" and the "errors". For models that accept future inputs, also the 95 % interval's
        "bounds" minus the truth, its "coverage" in %, and the "model" summary.
    """
    estimation, test = read_tank_records()
    history, future = test.iloc[:TANKS_HISTORY_LENGTH], test.iloc[TANKS_HISTORY_LENGTH:]
    truth = future.level.to_numpy()
    if model == "linear":
        return _compute_errors(simulate_linear_model(estimation, test, TANKS_HISTORY_LENGTH), truth)

    fit = partial(
        fit_forecaster,
        estimation,
        window=TANKS_HISTORY_LENGTH,
        model=model,
        seed=seed,
        budget=budget,
    )
    if model in ("hybrid", "transformer"):
        forecaster = fit(physics=physics)
        level = estimation.level.to_numpy()[TANKS_HISTORY_LENGTH:]
        block_length = min(
            TANKS_BLOCK_LENGTHS,
            key=lambda length: np.std(_simulate_in_blocks(forecaster, estimation, length) - level),
        )
        return _compute_errors(_simulate_in_blocks(forecaster, test, block_length), truth)

    forecaster = fit(inputs=["pump"])
    forecast = forecaster.predict(history, future=future[["pump"]])
    lower, upper = (bound.level.to_numpy() for bound in forecast.interval(0.95))
    return _compute_errors(forecast.mean.level.to_numpy(), truth) | {
        "bounds": np.array([lower, upper], np.float32) - truth.astype(np.float32),
        "coverage": 100 * float(np.mean((lower <= truth) & (truth <= upper))),
        "model": repr(forecaster),
    }


def _compute_errors(forecast: np.ndarray, truth: np.ndarray) -> Result:
    """Return the "rmse" and the "errors", so that a stored result doesn't contain the record."""
    errors = forecast - truth
    return {"rmse": float(np.sqrt(np.mean(errors**2))), "errors": errors.astype(np.float32)}


def _simulate_in_blocks(model: Forecaster, record: pd.DataFrame, block_length: int) -> np.ndarray:
    """Simulate the level of `record` with a model that accepts no future inputs.

    After each `block_length` steps, the history is extended by the predicted level and the
    measured voltage.
    """
    values = record.to_numpy().copy()
    rng = np.random.default_rng(0)
    for origin in range(TANKS_HISTORY_LENGTH, len(values), block_length):
        history = values[None, origin - model.window : origin]
        block = values[origin : origin + block_length]
        samples = model.draw_samples(history, block[None] * np.nan, TANKS_MEMBER_COUNT, rng)
        block[:, _LEVEL_COLUMN] = samples[0, :, _LEVEL_COLUMN].mean(axis=-1)
    return values[TANKS_HISTORY_LENGTH:, _LEVEL_COLUMN]
