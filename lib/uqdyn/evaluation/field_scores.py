"""Probabilistic scores of the default ROM's forecast of a wake."""

from typing import Any

import numpy as np
import xarray as xr

from uqdyn.core import metrics
from uqdyn.core.calibration import compute_normal_quantile
from uqdyn.experiments.updrom.rom_scores import (
    SPREAD_STRIDE,
    compute_mean_crps,
    select_crps_indices,
    stack_components,
)
from uqdyn.papers.updrom.second_pass import SECOND_PASS_MEMBER_COUNT
from uqdyn.rom.prediction import Prediction

INTERVAL_LEVELS = (0.5, 0.8, 0.95)
LEAD_BIN_COUNT = 6
SAMPLE_MSE_COUNT = 20


def score_intervals(
    forecast: Prediction, observed: xr.Dataset, clean: xr.Dataset
) -> dict[str, Any]:
    """Score the Gaussian intervals of `forecast` on the fluctuating cells.

    Args:
        forecast: The forecast.
        observed: The values that the intervals should cover, possibly noisy.
        clean: The noise-free flow, which defines the fluctuating cells.

    Returns:
        "coverage_50", "coverage_80" and "coverage_95" in %; the number of "cells"; the whole
        field's "predicted_mse"; and the RMS "std_by_lead" and "error_by_lead", per bin of leads.
    """
    steps = slice(None, None, SPREAD_STRIDE)
    strided = forecast[steps]
    in_wake = metrics.find_fluctuating_cells(stack_components(clean.isel(time=steps)))
    mean = stack_components(strided.mean)[:, in_wake]
    std = stack_components(strided.std)[:, in_wake]
    actual = stack_components(observed.isel(time=steps))[:, in_wake]
    coverages = {
        f"coverage_{round(100 * level)}": metrics.compute_coverage(
            mean, compute_normal_quantile(level) * std, actual
        )
        for level in INTERVAL_LEVELS
    }
    return coverages | {
        "cells": int(in_wake.sum()),
        "predicted_mse": float(np.mean(strided.std_in_time**2)),
        "std_by_lead": _compute_rms_by_lead(std),
        "error_by_lead": _compute_rms_by_lead(mean - actual),
    }


def score_samples(forecast: Prediction, truth: xr.Dataset) -> dict[str, Any]:
    """Return the "crps", and "sample_mse": the MSE between the mean and each of 20 samples."""
    indices = select_crps_indices(truth)
    selected = forecast[indices]
    ensemble = np.array(
        [stack_components(member) for member in selected.sample(SECOND_PASS_MEMBER_COUNT)]
    )
    mean = stack_components(selected.mean)
    return {
        "crps": compute_mean_crps(ensemble, stack_components(truth.isel(time=indices))),
        "sample_mse": [
            metrics.compute_mean_square(member - mean) for member in ensemble[:SAMPLE_MSE_COUNT]
        ],
    }


def _compute_rms_by_lead(values: np.ndarray) -> list[float]:
    lead_bins = np.array_split(values, LEAD_BIN_COUNT)
    return [metrics.compute_mean_square(lead_bin) ** 0.5 for lead_bin in lead_bins]
