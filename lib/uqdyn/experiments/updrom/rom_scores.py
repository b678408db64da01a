"""Scores of a wake forecast, measured on the full field in free rollout."""

import numpy as np
import xarray as xr
from scipy.ndimage import uniform_filter1d

from uqdyn.core import metrics
from uqdyn.core.subsample import generate_low_discrepancy_sequence
from uqdyn.experiments.updrom.wake_jobs import compute_kinetic_energy
from uqdyn.papers.updrom.rom import SecondPassROM
from uqdyn.papers.updrom.second_pass import SECOND_PASS_MEMBER_COUNT, SecondPassPrediction

PROBE = {"x": 4.0, "y": 0.5}
SPREAD_STRIDE = 7  # intervals are scored at every seventh step
INTERVAL_Z_SCORE = 1.96
MAX_CRPS_TIME_COUNT = 24
STEPS_PER_CRPS_TIME = 40
# In cells where the flow is constant, Fig. 7's scaling would divide by zero.
MIN_LOCAL_RANGE = 0.01

# Heuristic definitions for claims U9 and U10, which the paper states only in words.
TRANSIENT_ENERGY_FRACTIONS = (0.05, 0.95)
UPSTREAM_MAX_X = -1
UPSTREAM_HALF_WIDTH = 2
STEPS_PER_CYCLE = 33  # about one shedding period at Re 90
MIN_EXTREME_Z_SCORE = 1.2
MAX_CROSSING_Z_SCORE = 0.5


def run_free_rollout(
    model: SecondPassROM, run: xr.Dataset
) -> tuple[SecondPassPrediction, xr.Dataset]:
    """Return the forecast from the first look-back window of `run` to its end, and its truth."""
    lookback = model.network.lookback
    truth = run.isel(time=slice(lookback, None))
    return model.predict(run.isel(time=slice(lookback)), steps=truth.sizes["time"]), truth


def stack_components(fields: xr.Dataset) -> np.ndarray:
    """Return u and v as one array of shape (time, component, x, y)."""
    return np.stack([fields.u, fields.v], axis=1)


def compute_errors(forecast: xr.Dataset, truth: xr.Dataset) -> dict[str, float]:
    """Return the errors of `forecast`, averaged over time, cells and the components u and v.

    Returns:
        "mse": mean (φ̂ − φ)².
        "signal": mean φ².
        "relative_mse": the paper's error, 100 mse / signal.
        "time_mean_mse": the relative MSE of the time mean of `truth`.
        "fluctuation_error": mse in % of the temporal variance of `truth`.
        "locally_scaled_mse": the MSE after dividing each cell by its true range in time (Fig. 7).
    """
    mean_squares = []
    for name in "uv":
        actual = truth[name].values
        time_mean = metrics.compute_time_mean(actual)
        local_range = np.ptp(actual, axis=0).clip(MIN_LOCAL_RANGE)
        # One snapshot at a time fits in the CPU cache.
        for predicted, snapshot in zip(forecast[name].values, actual, strict=True):
            error = predicted - snapshot
            terms = error, snapshot, snapshot - time_mean, error / local_range
            mean_squares.append([np.vdot(term, term) / term.size for term in terms])
    mse, signal, variance, scaled_mse = np.mean(mean_squares, axis=0, dtype=float).tolist()
    return {
        "mse": mse,
        "signal": signal,
        "relative_mse": 100 * mse / signal,
        "time_mean_mse": 100 * variance / signal,
        "fluctuation_error": 100 * mse / variance,
        "locally_scaled_mse": scaled_mse,
    }


def score_spread_intervals(forecast: SecondPassPrediction, truth: xr.Dataset) -> dict[str, float]:
    """Return the mean ν as "spread", and the "coverage" of ±1.96ν in % of the fluctuating cells."""
    strided = forecast[::SPREAD_STRIDE]
    actual = stack_components(truth.isel(time=slice(0, None, SPREAD_STRIDE)))
    spread = stack_components(strided.spread)
    in_wake = metrics.find_fluctuating_cells(actual)
    coverage = metrics.compute_coverage(
        stack_components(strided.mean)[:, in_wake],
        INTERVAL_Z_SCORE * spread[:, in_wake],
        actual[:, in_wake],
    )
    return {"spread": float(spread.mean(dtype=float)), "coverage": coverage}


def select_crps_indices(truth: xr.Dataset) -> list[int]:
    """Return sorted time indices from a low-discrepancy sequence, which avoids aliasing."""
    step_count = truth.sizes["time"]
    index_count = min(MAX_CRPS_TIME_COUNT, 1 + step_count // STEPS_PER_CRPS_TIME)
    fractions = generate_low_discrepancy_sequence(index_count, first=1)
    return sorted((fractions * step_count).astype(int).tolist())


def compute_mean_crps(ensemble: np.ndarray, actual: np.ndarray) -> float:
    """Return the mean CRPS of `ensemble`, (member, time, ...), against `actual`, (time, ...)."""
    by_step = [metrics.compute_crps(ensemble[:, step], actual[step]) for step in range(len(actual))]
    return float(np.mean(by_step))


def score_ensemble(forecast: SecondPassPrediction, truth: xr.Dataset) -> dict[str, float]:
    """Return the second-pass ensemble's "crps", and the paper's squared form, "printed_crps"."""
    indices = select_crps_indices(truth)
    ensemble = np.array(
        [
            stack_components(member)
            for member in forecast[indices].spread_sample(SECOND_PASS_MEMBER_COUNT)
        ]
    )
    actual = stack_components(truth.isel(time=indices))
    return {
        "crps": compute_mean_crps(ensemble, actual),
        "printed_crps": metrics.compute_squared_crps(ensemble, actual),
    }


def measure_probe_oscillation(run: xr.Dataset) -> metrics.Oscillation:
    """Return the amplitude and the frequency of v at PROBE."""
    time_step = float(run.time[1] - run.time[0])
    return metrics.measure_oscillation(run.v.sel(PROBE, method="nearest").values, time_step)


def compute_cycle_errors(forecast: xr.Dataset, truth: xr.Dataset) -> dict[str, float]:
    """Return the relative errors, in %, of the amplitude and the frequency of v at PROBE."""
    predicted, actual = measure_probe_oscillation(forecast), measure_probe_oscillation(truth)
    return {
        "amplitude_error": 100 * abs(predicted.amplitude / actual.amplitude - 1),
        "frequency_error": 100 * abs(predicted.frequency / actual.frequency - 1),
    }


def find_flow_regimes(truth: xr.Dataset) -> tuple[np.ndarray, np.ndarray]:
    """Return masks of the transient (5–95 % of the energy rise) and the plateau (last half)."""
    energy = compute_kinetic_energy(truth).values
    rise_fraction = (energy - energy.min()) / np.ptp(energy)
    lower, upper = TRANSIENT_ENERGY_FRACTIONS
    transient = (rise_fraction > lower) & (rise_fraction < upper)
    plateau = np.arange(len(energy)) >= len(energy) / 2
    return transient, plateau


def compute_extreme_ratio(signal: np.ndarray, spread: np.ndarray) -> float:
    """Return the mean ν at the extremes of `signal` over the mean ν at its mean crossings.

    Both arguments have shape (time, cell), and each cell's ν is divided by its time mean. Constant
    cells are ignored. If `signal` has no extremes or no crossings, the ratio is the neutral 1.
    """
    std = signal.std(axis=0)
    varies = std > 0
    z_scores = np.abs(signal - metrics.compute_time_mean(signal)) / np.where(varies, std, 1)
    at_extreme = varies & (z_scores > MIN_EXTREME_Z_SCORE)
    at_crossing = varies & (z_scores < MAX_CROSSING_Z_SCORE)
    if not (at_extreme.any() and at_crossing.any()):
        return 1.0
    relative_spread = spread / metrics.compute_time_mean(spread)
    return float(relative_spread[at_extreme].mean() / relative_spread[at_crossing].mean())


def measure_spread_patterns(forecast: SecondPassPrediction, truth: xr.Dataset) -> dict[str, float]:
    """Measure the distribution of ν in space and time, for claims U9 and U10.

    Returns:
        "peak_ratio": the maximum cycle-averaged ν in the transient over the plateau's mean ν.
        "peak_time": the time of the maximum cycle-averaged ν.
        "upstream_ratio": the mean ν upstream over the mean ν in the wake.
        "extreme_ratio": `compute_extreme_ratio` in the wake, on the plateau.
        "plateau_drift": the change in ν, in %, from the plateau's first third to its last.
    """
    transient, plateau = find_flow_regimes(truth)
    spread = stack_components(forecast.spread)
    in_wake = metrics.find_fluctuating_cells(stack_components(truth))
    upstream = ((truth.x < UPSTREAM_MAX_X) & (abs(truth.y) < UPSTREAM_HALF_WIDTH)).values
    by_cell = metrics.compute_time_mean(spread)
    by_step = spread.mean(axis=(1, 2, 3))
    cycle_mean = uniform_filter1d(by_step, STEPS_PER_CYCLE)
    first_third, _, last_third = (part.mean() for part in np.array_split(by_step[plateau], 3))
    return {
        "peak_ratio": float(cycle_mean[transient].max() / by_step[plateau].mean()),
        "peak_time": float(truth.time[cycle_mean.argmax()]),
        "upstream_ratio": float(by_cell[:, upstream].mean() / by_cell[in_wake].mean()),
        "extreme_ratio": compute_extreme_ratio(
            stack_components(forecast.mean)[plateau][:, in_wake], spread[plateau][:, in_wake]
        ),
        "plateau_drift": float(100 * abs(last_third / first_third - 1)),
    }
