"""Greedy A-optimal placement of probes."""

import numpy as np
import pandas as pd

from uqdyn.rom.prediction import Prediction
from uqdyn.rom.probes import MAX_PROBE_COUNT, Probe

# Heuristic: a probe's assumed error, relative to the largest standard deviation of any cell.
RELATIVE_NOISE_STD = 0.1


def place_probes(forecast: Prediction, count: int) -> pd.DataFrame:
    """Select, one at a time, the `count` cells whose readings most reduce the forecast's variance.

    The forecast's error is modelled as Gaussian, with the ensemble's time-averaged covariance. A
    probe of a complex variable reads both of its parts.

    Returns:
        One row per probe, with its `variable` and its coordinates, or its indices along dimensions
        that have no coordinate.

    Raises:
        ValueError: `count` is below 1, or above MAX_PROBE_COUNT or the number of unmasked cells.
    """
    layout = forecast.layout
    is_available = np.isfinite(forecast.basis.mean)
    cell_count = sum(
        is_available[columns].sum() // layout.count_parts(name)
        for name, columns in layout.column_slices.items()
    )
    max_count = min(MAX_PROBE_COUNT, cell_count)
    if not 1 <= count <= max_count:
        raise ValueError(f"`count` must be from 1 to {max_count}; got {count}.")

    axes = forecast.compute_error_axes()
    fields = forecast.basis.decode_fluctuations(axes.astype(np.float32))
    gram = axes @ axes.T
    noise_variance = RELATIVE_NOISE_STD**2 * np.square(fields).sum(axis=0).max()
    covariance = np.eye(len(axes))  # of the error's coordinates along `axes`
    probes = []
    for _ in range(count):
        cross_covariances = covariance @ fields
        variances = np.sum(cross_covariances * fields, axis=0) + noise_variance
        reductions = np.sum(cross_covariances * (gram @ cross_covariances), axis=0) / variances
        probe = Probe.from_column(layout, int(np.where(is_available, reductions, -1).argmax()))
        probes.append(probe)
        is_available[probe.columns] = False
        for column in probe.columns:
            cross_covariance = covariance @ fields[:, column]
            variance = cross_covariance @ fields[:, column] + noise_variance
            covariance -= np.outer(cross_covariance, cross_covariance) / variance
    return pd.DataFrame([probe.to_record(forecast.template) for probe in probes])
