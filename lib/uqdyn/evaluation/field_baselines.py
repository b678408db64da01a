"""The jobs that compare the default ROM with PyDMD and opinf. They need the `peers` extra.

Each baseline's hyperparameters are selected on validation data. Its warnings are suppressed, since
many settings in a grid are ill-conditioned or overflow.
"""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np

from uqdyn.api import fit_rom
from uqdyn.core import metrics
from uqdyn.evaluation.field_baseline_models import (
    PARAMETRIC_BASELINES,
    SINGLE_RUN_BASELINES,
    Predictor,
)
from uqdyn.evaluation.field_jobs import DEFAULT_ROM_REVISION
from uqdyn.evaluation.wake_cases import HISTORY_LENGTH
from uqdyn.experiments.job import Result, define_job
from uqdyn.experiments.updrom.wake_jobs import Wake
from uqdyn.io.downloads import get_data_path
from uqdyn.rom import basis
from uqdyn.rom.layout import Layout

MODE_COUNT = 128
VON_KARMAN_FILE = "von_karman/vonKarman_a.dat"
VON_KARMAN_TRAINING_PERCENT = 70
FITTED_FRACTIONS = (1, 0.5, 0.25, 0.1)  # of the training rows, counted from their end
DIVERGENCE_FACTOR = 2  # heuristic: the bound on a forecast, over the largest training magnitude


@define_job("peer_scores", revision=1, minutes=6)
def score_field_baseline(
    *, name: str, training: Sequence[Wake], validation: Sequence[int], wakes: Sequence[Wake]
) -> Result:
    """Tune a parametric baseline, refit it to all of `training`, and score it on `wakes`.

    ParametricDMD predicts only its training times, so baselines are scored on the even snapshots.

    Args:
        name: A key of PARAMETRIC_BASELINES.
        training: The training wakes.
        validation: The indices in `training` that are held out to select the hyperparameters.
        wakes: The test wakes.

    Returns:
        "rows" with each wake's relative MSE, the selected "setting", and "settings_tried".
    """
    fields = [_simulate_flat_run(wake) for wake in training]
    modes = basis.compute_pod(basis.select_anchor_snapshots(fields), MODE_COUNT)
    runs = np.array([modes.project(field) for field in fields], float)
    del fields
    points, test_points = _scale_parameters(training, wakes)
    fitters = PARAMETRIC_BASELINES[name]
    fit_indices = np.delete(np.arange(len(runs)), validation)

    def compute_validation_mse(setting: str) -> float:
        predict = fitters[setting](runs[fit_indices], points[fit_indices])
        errors = [
            _predict_or_return_mean(predict, runs[index], points[index]) - runs[index]
            for index in validation
        ]
        return float(np.mean(np.square(errors)))

    rows = []
    with warnings.catch_warnings(action="ignore"):
        best_setting = min(fitters, key=compute_validation_mse)
        predict = fitters[best_setting](runs, points)
        for wake, point in zip(wakes, test_points, strict=True):
            truth = _simulate_flat_run(wake)
            states = _predict_or_return_mean(predict, modes.project(truth).astype(float), point)
            forecast = modes.expand(states[HISTORY_LENGTH:].astype(np.float32))
            error = metrics.compute_relative_mse(forecast, truth[HISTORY_LENGTH:])
            rows.append(
                {
                    "reynolds": wake.reynolds,
                    "aspect_ratio": wake.aspect_ratio,
                    "relative_mse": error,
                }
            )
    return {"rows": rows, "setting": best_setting, "settings_tried": len(fitters)}


def _simulate_flat_run(wake: Wake) -> np.ndarray:
    run = wake.simulate_training_run()
    return Layout.from_run(run).flatten(run)


def _scale_parameters(training: Sequence[Wake], wakes: Sequence[Wake]) -> list[np.ndarray]:
    """Return the (1/Re, aspect ratio) of `training` and `wakes`, in centred training ranges.

    A parameter that is constant over `training` is dropped.
    """
    values = np.array([[1 / wake.reynolds, wake.aspect_ratio] for wake in [*training, *wakes]])
    values = values[:, np.ptp(values[: len(training)], axis=0) > 0]
    training_values = values[: len(training)]
    scaled = (values - training_values.mean(axis=0)) / np.ptp(training_values, axis=0)
    return np.split(scaled, [len(training)])


def _predict_or_return_mean(predict: Predictor, run: np.ndarray, point: np.ndarray) -> np.ndarray:
    """Return the forecast of `run`, or the training mean (zero) if that has the smaller MSE."""
    states = predict(run[:HISTORY_LENGTH], point)
    return states if np.mean((states - run) ** 2) < np.mean(run**2) else np.zeros_like(run)


@define_job("von_karman_scores", revision=DEFAULT_ROM_REVISION, minutes=0.1)
def score_default_rom_on_von_karman() -> Result:
    """Return the default ROM's errors, the 95 % interval's "coverage" and the "model" summary."""
    training, truth = _load_von_karman()
    model = fit_rom(training)
    forecast = model.predict(training, steps=len(truth))
    lower, upper = forecast.interval(0.95)
    is_covered = ((lower <= truth) & (truth <= upper))[:, metrics.find_fluctuating_cells(truth)]
    return _compute_von_karman_errors(forecast.mean, truth) | {
        "coverage": 100 * float(is_covered.mean()),
        "model": model.format_summary(),
    }


@define_job("von_karman_peer", revision=1, minutes=1)
def score_baseline_on_von_karman(*, name: str) -> Result:
    """Return the errors and the selected "setting" of `name`, a key of SINGLE_RUN_BASELINES.

    A setting is one of FITTED_FRACTIONS and the baseline's hyperparameters. Settings are ranked on
    the last quarter of the training rows, and the best whose test forecast is bounded is scored.
    """
    training, truth = _load_von_karman()
    fit_rows, validation = np.split(training, [len(training) * 3 // 4])
    predict, grid = SINGLE_RUN_BASELINES[name]
    settings = [(fraction, *values) for fraction in FITTED_FRACTIONS for values in grid]

    def predict_with_setting(rows: np.ndarray, steps: int, setting: tuple[Any, ...]) -> np.ndarray:
        fraction, *hyperparameters = setting
        return predict(rows[-int(fraction * len(rows)) :], steps, *hyperparameters)

    def compute_validation_mse(setting: tuple[Any, ...]) -> float:
        forecast = predict_with_setting(fit_rows, len(validation), setting)
        return np.nan_to_num(np.mean((forecast - validation) ** 2), nan=np.inf)

    bound = DIVERGENCE_FACTOR * np.abs(training).max()
    with warnings.catch_warnings(action="ignore"):
        for setting in sorted(settings, key=compute_validation_mse):
            forecast = predict_with_setting(training, len(truth), setting)
            if np.abs(forecast).max() < bound:
                return _compute_von_karman_errors(forecast, truth) | {
                    "setting": [*map(str, setting)]
                }
    raise RuntimeError(f"All {len(settings)} settings of {name} exceed the bound {bound:g}.")


def _load_von_karman() -> list[np.ndarray]:
    """Return the training and test rows of the modal coefficients, without the time column."""
    values = np.loadtxt(get_data_path(VON_KARMAN_FILE))[:, 1:]
    return np.split(values, [len(values) * VON_KARMAN_TRAINING_PERCENT // 100])


def _compute_von_karman_errors(forecast: np.ndarray, truth: np.ndarray) -> Result:
    """Return the squared error in % of the variance of `truth`: its mean, and by lead."""
    errors = 100 * np.square(forecast - truth).sum(axis=1) / truth.var(axis=0).sum()
    return {"error": float(errors.mean()), "error_by_lead": errors.astype(np.float32)}
