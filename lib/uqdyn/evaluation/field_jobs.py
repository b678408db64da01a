"""The jobs that fit and score the default ROM."""

import time
from collections.abc import Sequence

import numpy as np
from scipy.spatial.distance import cdist

from uqdyn.api import fit_rom
from uqdyn.core import metrics
from uqdyn.core.calibration import compute_normal_quantile
from uqdyn.evaluation.field_scores import score_intervals, score_samples
from uqdyn.evaluation.probes import randomize_probes, simulate_probe_readings
from uqdyn.evaluation.sampling_designs import CandidatePool
from uqdyn.evaluation.wake_cases import HISTORY_LENGTH, ObservationConfig, sample_initial_design
from uqdyn.experiments.job import Result, define_job
from uqdyn.experiments.updrom import ks_jobs
from uqdyn.experiments.updrom.rom_scores import compute_errors, stack_components
from uqdyn.experiments.updrom.wake_jobs import Wake
from uqdyn.rom.assimilation import assimilate
from uqdyn.rom.probe_placement import place_probes

DEFAULT_ROM_REVISION = 2
CURVE_STRIDE = 3  # of the stored error curves

_HISTORY = {"time": slice(HISTORY_LENGTH)}
_FUTURE = {"time": slice(HISTORY_LENGTH, None)}


@define_job(
    "default_scores",
    revision=DEFAULT_ROM_REVISION,
    minutes=1.5,
    argument_keys={"observation": "recording"},
)
def score_default_rom(
    *, training: Sequence[Wake], wakes: Sequence[Wake], observation: ObservationConfig
) -> Result:
    """Fit the default ROM to `training`, and score a free rollout of each of `wakes`.

    Errors are measured against the clean flow, and coverage and CRPS against the noisy one.

    Returns:
        "rows", one per wake; the "training_seconds"; and the "model" summary.
    """
    runs = [observation.simulate_training_run(wake) for wake in training]
    start_time = time.process_time()
    model = fit_rom(runs)
    training_seconds = time.process_time() - start_time
    del runs
    rows = []
    for wake in wakes:
        clean = observation.simulate_test_run(wake)
        observed = observation.add_noise(clean, wake)
        forecast = model.predict(
            observed.isel(_HISTORY), steps=clean.sizes["time"] - HISTORY_LENGTH
        )
        point = {"reynolds": wake.reynolds, "aspect_ratio": wake.aspect_ratio}
        distances = cdist([model.scaling(point)], model.data.scaled_points)
        rows.append(
            point
            | {"distance": float(distances.min())}
            | compute_errors(forecast.mean, clean.isel(_FUTURE))
            | score_intervals(forecast, observed.isel(_FUTURE), clean.isel(_FUTURE))
            | score_samples(forecast, observed.isel(_FUTURE))
        )
    return {"rows": rows, "training_seconds": training_seconds, "model": model.format_summary()}


@define_job("sensor_scores", revision=DEFAULT_ROM_REVISION, minutes=1)
def score_assimilation(*, training: Sequence[Wake], wakes: Sequence[Wake], probes: int) -> Result:
    """Score a free forecast, and forecasts that assimilate `probes` placed or random probes.

    Each step is scored before its readings are assimilated.

    Returns:
        "rows", one per wake and forecast; the relative MSE in % as "curves", of shape
        (wake, [free, placed, random], time); and their "time".
    """
    model = fit_rom([wake.simulate_training_run() for wake in training])
    rows, curves = [], []
    for wake in wakes:
        run = wake.simulate_test_run()
        truth = run.isel(_FUTURE)
        free_forecast = model.predict(run.isel(_HISTORY), steps=truth.sizes["time"])
        rng = np.random.default_rng(0)
        placed_probes = place_probes(free_forecast, probes)
        random_probes = randomize_probes(placed_probes, free_forecast, rng)
        forecasts = {"free": free_forecast}
        for name, locations in {"placed": placed_probes, "random": random_probes}.items():
            readings, noise_std = simulate_probe_readings(truth, locations, rng)
            forecasts[name] = assimilate(free_forecast, locations, readings, noise=noise_std)

        actual = stack_components(truth)
        wake_curves = []
        for name, forecast in forecasts.items():
            mse = np.square(stack_components(forecast.mean) - actual).mean(axis=(1, 2, 3))
            relative_mse = 100 * mse / metrics.compute_mean_square(actual)
            wake_curves.append(relative_mse)
            rows.append(
                {
                    "reynolds": wake.reynolds,
                    "forecast": name,
                    "relative_mse": float(relative_mse.mean(dtype=float)),
                    "coverage": score_intervals(forecast, truth, truth)["coverage_95"],
                }
            )
        curves.append(wake_curves)
    return {
        "rows": rows,
        "curves": np.array(curves, np.float32)[..., ::CURVE_STRIDE],
        "time": truth.time.values[::CURVE_STRIDE],
    }


@define_job(
    "sampling_errors",
    revision=DEFAULT_ROM_REVISION,
    minutes=14,
    argument_keys={"max_simulation_count": "most"},
)
def score_sampling_designs(
    *, wakes: Sequence[Wake], seeds: Sequence[int], max_simulation_count: int, **logs: Result
) -> Result:
    """Compare sampling designs by the default ROM's mean relative MSE over `wakes`.

    Args:
        wakes: The candidates.
        seeds: One per random initial design.
        max_simulation_count: The largest number of simulations.
        **logs: `run_adaptive_sampling` results for the first `seeds`. Their selections form one
            more design.

    Returns:
        "rows", one per design, seed and even number of simulations, and the "compression_error".
    """
    pool = CandidatePool(wakes)
    designs = {
        (name, seed): design
        for seed in seeds
        for name, design in pool.build_designs(seed, max_simulation_count).items()
    }
    for seed, log in zip(seeds, logs.values(), strict=False):
        selected = [
            pool.points.index((row["reynolds"], row["aspect_ratio"]))
            for row in log["rows"]
            if row["picked"]
        ]
        designs["the paper's ν", seed] = sample_initial_design(seed, tuple(pool.points)) + selected
    rows = [
        {
            "design": name,
            "start": seed,
            "simulations": size,
            "error": pool.compute_error(design[:size]),
            "picks": [pool.points[index] for index in design[:size]],
        }
        for (name, seed), design in designs.items()
        for size in range(2, max_simulation_count + 1, 2)
    ]
    return {"rows": rows, "compression_error": pool.compression_error}


@define_job("default_ks_scores", revision=DEFAULT_ROM_REVISION, minutes=2)
def score_default_rom_on_ks(*, data: ks_jobs.KSData) -> Result:
    """Fit and score the default ROM on Kuramoto–Sivashinsky.

    Returns:
        "valid_times" and the 95 % interval's "coverage" in %, both of shape (viscosity, start),
        and the "model" summary.
    """
    runs, viscosities = [], []
    for viscosity in data.training_viscosities:
        runs += list(data.simulate_training_runs(viscosity))
        viscosities += [viscosity] * data.run_count
    model = fit_rom(runs, viscosities)
    valid_times, coverages = [], []
    for viscosity in data.viscosities:
        histories, futures = data.simulate_test_runs(viscosity, data.start_count, data.steps)
        forecasts = [
            model.predict(history, steps=data.steps, parameters=viscosity) for history in histories
        ]
        mean = np.array([forecast.mean for forecast in forecasts])
        std = np.array([forecast.std for forecast in forecasts])
        is_covered = np.abs(mean - futures) <= compute_normal_quantile(0.95) * std
        valid_times.append(ks_jobs.compute_valid_times(mean, futures))
        coverages.append(100 * is_covered.mean(axis=(1, 2)))
    return {
        "valid_times": np.array(valid_times),
        "coverage": np.array(coverages),
        "model": model.format_summary(),
    }
