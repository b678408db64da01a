"""Accuracy, calibration and robustness scores of a forecast of the DSMTS series.

All scores are in z-scored units. The keys of the returned dicts are stored with the results.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

from uqdyn.core.gaussian import compute_gaussian_scores
from uqdyn.experiments.hybrid.baselines import PointForecast
from uqdyn.experiments.hybrid.series import SeriesSource
from uqdyn.papers.hybrid import perturbations
from uqdyn.papers.hybrid.windows import DataSplits, Windows

# Maps histories (window, time, channel) to the mean and the standard deviation, each with shape
# (window, lead, channel). A deterministic model returns None for the standard deviation.
ForecastFunction = Callable[[Tensor], tuple[Tensor, Tensor | None]]
Perturbation = Callable[[Tensor], Tensor]

# The paper gives the missing fractions (section 3.10), but no other magnitude.
MISSING_FRACTIONS = (0.1, 0.2, 0.3)
NOISE_LEVELS = (0.05, 0.1, 0.2, 0.5)
DRIFT_OFFSET = 0.5
SCALING_GAIN = 1.2
MIN_STD = 1e-6  # keeps the likelihood of a constant channel finite


def wrap_point_forecast(forecast: PointForecast) -> ForecastFunction:
    """Return `forecast` as a `ForecastFunction` without a standard deviation."""
    return lambda histories: (forecast(histories), None)


def build_perturbations(splits: DataSplits) -> dict[str, Perturbation]:
    """Return the perturbations of histories by name, such as "noise 0.2" and "missing 20%"."""
    functions: dict[str, Perturbation] = {}
    for std in NOISE_LEVELS:
        functions[f"noise {std}"] = partial(perturbations.add_noise, std=std)
    for fraction in MISSING_FRACTIONS:
        name = f"missing {fraction:.0%}"
        functions[name] = partial(perturbations.mask_values, probability=fraction)
    functions["drift"] = partial(perturbations.add_drift, final_offset=DRIFT_OFFSET)
    functions["scaling"] = partial(perturbations.scale_channels, gain=SCALING_GAIN, splits=splits)
    return functions


def split_windows_by_variance(splits: DataSplits) -> dict[str, Windows]:
    """Return two subsets of the test windows, under the prefixes of their stored scores.

    "calm" has the windows without high-variance rows, and "lively" has those whose history ends in
    a high-variance row.
    """
    high_variance_rows = perturbations.find_high_variance_rows(splits, splits.test.series)
    last_history_indices = splits.test.start_indices + splits.test.history_length - 1
    return {
        "calm": splits.test.exclude_rows(high_variance_rows),
        "lively": splits.test.select_windows(high_variance_rows[last_history_indices]),
    }


def predict_with_std(
    forecast: ForecastFunction, series: SeriesSource, histories: Tensor
) -> tuple[Tensor, Tensor]:
    """Return the mean and the standard deviation of `forecast` for `histories`.

    For a deterministic model, the standard deviation is the root mean square of its residuals on
    the training windows of `series`, with shape (lead, channel).
    """
    mean, std = forecast(histories)
    if std is None:
        training_windows = series.select_scored_windows(series.load_splits().training)
        training_histories, training_futures = training_windows.gather_pairs()
        training_mean, _ = forecast(training_histories)
        std = (training_mean - training_futures).square().mean(dim=0).sqrt()
    return mean, std.clamp(MIN_STD)


def compute_clean_scores(
    forecast: ForecastFunction, series: SeriesSource, windows: Windows
) -> dict[str, Any]:
    """Score `forecast` on the scored subset of `windows`, without perturbation.

    Returns:
        The scores of `compute_gaussian_scores`, "rmse", "mae", "mse_by_lead" with shape (lead,),
        and "mse_by_channel" and "mae_by_channel" with shape (2, channel). Their row 0 is the mean
        over all leads, and row 1 is the last lead.
    """
    histories, futures = series.select_scored_windows(windows).gather_pairs()
    mean, std = predict_with_std(forecast, series, histories)
    error = mean - futures
    mse = error.square().mean(dim=0).double()  # (lead, channel)
    mae = error.abs().mean(dim=0).double()
    return compute_gaussian_scores(mean.numpy(), std.numpy(), futures.numpy()) | {
        "rmse": mse.mean().sqrt().item(),
        "mae": mae.mean().item(),
        "mse_by_lead": mse.mean(dim=1).float().numpy(),
        "mse_by_channel": torch.stack([mse.mean(dim=0), mse[-1]]).numpy(),
        "mae_by_channel": torch.stack([mae.mean(dim=0), mae[-1]]).numpy(),
    }


def compute_perturbed_scores(forecast: ForecastFunction, series: SeriesSource) -> dict[str, Any]:
    """Score `forecast` on the test windows with each perturbation, and with none ("clean").

    Returns:
        "stressed_rmse", the RMSE by perturbation name, and "variance", the mean predicted variance
        by perturbation name, which is empty for a deterministic model.
    """
    splits = series.load_splits()
    histories, futures = series.select_scored_windows(splits.test).gather_pairs()
    rmse = {}
    variance = {}
    for name, perturb_histories in ({"clean": torch.clone} | build_perturbations(splits)).items():
        mean, std = forecast(perturb_histories(histories))
        rmse[name] = compute_rmse(mean, futures)
        if std is not None:
            variance[name] = std.square().mean().item()
    return {"stressed_rmse": rmse, "variance": variance}


def compute_shift_scores(forecast: ForecastFunction, series: SeriesSource) -> dict[str, float]:
    """Return the RMSE on each subset of `split_windows_by_variance`, or NaN for an empty one."""
    scores = {}
    for prefix, windows in split_windows_by_variance(series.load_splits()).items():
        rmse = compute_window_rmse(forecast, series, windows) if len(windows) else torch.nan
        scores[f"{prefix}_rmse"] = rmse
    return scores


def compute_all_scores(forecast: ForecastFunction, series: SeriesSource) -> dict[str, Any]:
    """Return the clean, perturbed and shift scores on the test split, and "validation_rmse"."""
    splits = series.load_splits()
    return (
        compute_clean_scores(forecast, series, splits.test)
        | compute_perturbed_scores(forecast, series)
        | compute_shift_scores(forecast, series)
        | {"validation_rmse": compute_window_rmse(forecast, series, splits.validation)}
    )


def compute_window_rmse(
    forecast: ForecastFunction, series: SeriesSource, windows: Windows
) -> float:
    """Return the RMSE of the mean of `forecast` on the scored subset of `windows`."""
    histories, futures = series.select_scored_windows(windows).gather_pairs()
    mean, _ = forecast(histories)
    return compute_rmse(mean, futures)


def compute_rmse(mean: Tensor, futures: Tensor) -> float:
    return torch.nn.functional.mse_loss(mean, futures).sqrt().item()
