"""The split of a wake forecast's error into a shift in time, its phase error, and the rest."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from scipy.interpolate import BarycentricInterpolator

from uqdyn.core import metrics
from uqdyn.experiments.job import Result, define_job
from uqdyn.experiments.updrom import rom_scores as scores
from uqdyn.experiments.updrom.rom_jobs import restore_wake_rom
from uqdyn.experiments.updrom.wake_jobs import Wake
from uqdyn.papers.updrom.second_pass import SecondPassPrediction

MAX_TIME_SHIFT = 4.0  # in D / U: half of the longest shedding period
STENCIL_SIZE = 5  # the truth is interpolated in time by a polynomial through this many snapshots
SHIFTS_PER_STEP = 200


def find_aligned_snapshot(
    snapshot: np.ndarray, truth: np.ndarray, index: int, max_shift: int
) -> np.ndarray:
    """Return truth(`index` + τ) for the real shift τ that brings it nearest to `snapshot`.

    Args:
        snapshot: A forecast of `truth[index]`, (value,).
        truth: The true run, (time, value), of at least STENCIL_SIZE snapshots.
        index: The time index of `snapshot`.
        max_shift: The limit on |τ|, in steps, at least 2. At either end of `truth`, the interval of
            τ keeps its width and is moved inwards.
    """
    start = max(0, min(index - max_shift, len(truth) - 2 * max_shift - 1))
    differences = truth[start : start + 2 * max_shift + 1] - snapshot
    nearest = int(np.vecdot(differences, differences).argmin())
    first = max(0, min(nearest - STENCIL_SIZE // 2, len(differences) - STENCIL_SIZE))
    stencil = differences[first : first + STENCIL_SIZE].astype(float)
    times = np.linspace(0, STENCIL_SIZE - 1, (STENCIL_SIZE - 1) * SHIFTS_PER_STEP + 1)
    weights = BarycentricInterpolator(np.arange(STENCIL_SIZE), np.eye(STENCIL_SIZE))(times)
    squared_distances = np.vecdot(weights @ (stencil @ stencil.T), weights)
    return snapshot + (weights[squared_distances.argmin()] @ stencil).astype(snapshot.dtype)


def split_errors(forecast: SecondPassPrediction, truth: xr.Dataset) -> dict[str, np.ndarray]:
    """Return these series, at every SPREAD_STRIDE-th time. The first three are in % of mean φ².

    Returns:
        "total_mse": the squared error.
        "aligned_mse": the squared error against `find_aligned_snapshot`. The phase error is the
            difference between the two.
        "spread_variance": ν².
        "coverage", "aligned_coverage": the % of the wake's cells within ±1.96ν of either truth.
    """
    actual = scores.stack_components(truth).reshape(truth.sizes["time"], -1)
    indices = range(0, len(actual), scores.SPREAD_STRIDE)
    strided = forecast[:: scores.SPREAD_STRIDE]
    predicted, spread = (
        scores.stack_components(fields).reshape(len(indices), -1)
        for fields in (strided.mean, strided.spread)
    )
    max_shift = round(MAX_TIME_SHIFT / float(truth.time[1] - truth.time[0]))
    aligned = [
        find_aligned_snapshot(snapshot, actual, index, max_shift)
        for snapshot, index in zip(predicted, indices, strict=True)
    ]
    errors, aligned_errors = predicted - actual[indices], predicted - np.array(aligned)
    in_wake = metrics.find_fluctuating_cells(actual[indices])
    half_width = scores.INTERVAL_Z_SCORE * spread[:, in_wake]
    unit = metrics.compute_mean_square(actual) / 100
    return {
        "total_mse": np.square(errors).mean(axis=1) / unit,
        "aligned_mse": np.square(aligned_errors).mean(axis=1) / unit,
        "spread_variance": np.square(spread).mean(axis=1) / unit,
        "coverage": 100 * (np.abs(errors[:, in_wake]) <= half_width).mean(axis=1),
        "aligned_coverage": 100 * (np.abs(aligned_errors[:, in_wake]) <= half_width).mean(axis=1),
    }


@define_job("phase_scores", revision=1, minutes=1.5)
def score_phase_errors(*, trained: Result, wakes: Sequence[Wake]) -> Result:
    """Split the error of a free rollout of each of `wakes`, which have one duration.

    Returns:
        The series of `split_errors`, each (wake, time), and their "time". "rows" has each wake's
        forecast and true oscillation at the probe, over the last third of the run.
    """
    model = restore_wake_rom(trained)
    rows, series = [], []
    for wake in wakes:
        forecast, truth = scores.run_free_rollout(model, wake.simulate_test_run())
        series.append(split_errors(forecast, truth))
        late_steps = slice(-truth.sizes["time"] // 3, None)
        predicted = scores.measure_probe_oscillation(forecast[late_steps].mean)
        actual = scores.measure_probe_oscillation(truth.isel(time=late_steps))
        rows.append(
            {"reynolds": wake.reynolds}
            | predicted._asdict()
            | {f"true_{name}": value for name, value in actual._asdict().items()}
        )
    arrays = {name: np.array([entry[name] for entry in series], np.float32) for name in series[0]}
    return arrays | {"rows": rows, "time": truth.time.values[:: scores.SPREAD_STRIDE]}
