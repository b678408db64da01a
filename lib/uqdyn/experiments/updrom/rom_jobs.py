"""The jobs that train UP-dROM on wakes and score it."""

import time
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np
import xarray as xr

from uqdyn.core.metrics import compute_mean_square, compute_time_mean
from uqdyn.core.serialization import deserialize_config
from uqdyn.experiments.job import Result, define_job
from uqdyn.experiments.updrom import rom_scores as scores
from uqdyn.experiments.updrom.fitting import (
    TRAINING_REVISION,
    fit_updrom,
    restore_layout,
    restore_updrom,
)
from uqdyn.experiments.updrom.wake_jobs import Wake, compute_kinetic_energy
from uqdyn.papers.extensions.staged_recipes import StagedTrainingConfig
from uqdyn.papers.updrom.config import TrainingConfig
from uqdyn.papers.updrom.rom import SecondPassROM
from uqdyn.rom import basis
from uqdyn.rom.adaptive_sampling import sample_adaptively

# A full-length test run takes about 150 MB, so `score_sweep` retains only a few for later use.
MAX_RETAINED_RUN_COUNT = 2
ENERGY_STRIDE = 3  # of the stored kinetic energies


@define_job("wake_rom", revision=TRAINING_REVISION, minutes=4)
def train_wake_rom(
    *, wakes: Sequence[Wake], recipe: TrainingConfig | StagedTrainingConfig, seed: int
) -> Result:
    """Train UP-dROM on the even snapshots of `wakes`.

    Returns:
        The result of `fit_updrom`, and "anchors": the POD coefficients of the snapshots that define
        the basis. `restore_wake_rom` reconstructs the 13 MB basis from them.
    """
    model, result = fit_updrom([wake.simulate_training_run() for wake in wakes], recipe, seed)
    return result | {"anchors": basis.select_anchor_snapshots(model.states)}


def restore_wake_rom(
    trained: Result, simulate: Callable[[Wake], xr.Dataset] = Wake.simulate_training_run
) -> SecondPassROM:
    """Return the model of a `train_wake_rom` result, with its basis reconstructed.

    Args:
        trained: The result.
        simulate: Returns the training run of each wake that the model was trained on.
    """
    layout = restore_layout(trained)
    wakes = [deserialize_config(Wake, wake) for wake in trained["record"]["configuration"]["wakes"]]
    runs = [layout.flatten(simulate(wake)) for wake in wakes]
    pod_basis = basis.reconstruct_aligned_basis(
        basis.select_anchor_snapshots(runs), trained["anchors"], trained["model"]["scale"]
    )
    return restore_updrom(trained, pod_basis, [pod_basis.project(run) for run in runs])


def restore_with_test_run(
    trained: Result, wake: Wake, test_duration: float
) -> tuple[SecondPassROM, xr.Dataset]:
    """Return `restore_wake_rom(trained)` and a test run of `wake`, simulating `wake` only once."""
    training_run, test_run = wake.simulate_training_and_test_runs(test_duration)

    def get_training_run(training_wake: Wake) -> xr.Dataset:
        return training_run if training_wake == wake else training_wake.simulate_training_run()

    return restore_wake_rom(trained, get_training_run), test_run


@define_job("single_flow_scores", revision=1, minutes=0.3)
def score_single_flow(*, trained: Result, wake: Wake) -> Result:
    """Score one rollout of twice `wake.duration`, inside the training window and beyond it."""
    model, run = restore_with_test_run(trained, wake, 2 * wake.duration)
    forecast, truth = scores.run_free_rollout(model, run)
    split_index = int((truth.time <= wake.duration).sum())
    window_forecast = forecast[:split_index]
    window_truth = truth.isel(time=slice(split_index))
    later_mean = forecast[split_index:].mean
    later_truth = truth.isel(time=slice(split_index, None))
    return (
        scores.compute_errors(window_forecast.mean, window_truth)
        | scores.score_spread_intervals(window_forecast, window_truth)
        | scores.measure_spread_patterns(window_forecast, window_truth)
        | scores.compute_cycle_errors(later_mean, later_truth)
        | {"later_relative_mse": scores.compute_errors(later_mean, later_truth)["relative_mse"]}
        | {"training_seconds": trained["record"]["seconds"]}
    )


@define_job("second_pass_cost", revision=1, minutes=0.2)
def measure_second_pass_cost(*, trained: Result, wake: Wake) -> Result:
    """Measure the CPU seconds of a full-field forecast of `wake`, and then those of its ν."""
    model, run = restore_with_test_run(trained, wake, wake.duration)
    start_time = time.process_time()
    forecast, _ = scores.run_free_rollout(model, run)
    step_count = forecast.mean.sizes["time"]  # `mean` and `spread` are computed on first access
    forecast_end_time = time.process_time()
    value_count = forecast.spread.u.size + forecast.spread.v.size
    return {
        "forecast_seconds": forecast_end_time - start_time,
        "spread_seconds": time.process_time() - forecast_end_time,
        "steps": step_count,
        "values": value_count,
    }


@define_job("sweep_scores", revision=1, minutes=1.5)
def score_sweep(*, trained: Result, wakes: Sequence[Wake]) -> Result:
    """Score a free rollout of each of `wakes`.

    Returns:
        "rows", one per wake; the kinetic "energies", of shape (wake, [forecast, truth], time);
        their "time"; and the model's "training_seconds".
    """
    retained_runs: dict[Wake, xr.Dataset] = {}

    def simulate_and_retain(wake: Wake) -> xr.Dataset:
        if wake not in wakes or len(retained_runs) == MAX_RETAINED_RUN_COUNT:
            return wake.simulate_training_run()
        training_run, retained_runs[wake] = wake.simulate_training_and_test_runs(wake.duration)
        return training_run

    model = restore_wake_rom(trained, simulate_and_retain)
    rows, energies = [], []
    for wake in wakes:
        run = retained_runs.pop(wake) if wake in retained_runs else wake.simulate_test_run()
        forecast, truth = scores.run_free_rollout(model, run)
        rows.append(
            {
                "reynolds": wake.reynolds,
                "aspect_ratio": wake.aspect_ratio,
                "late_fluctuation": _compute_late_fluctuation(forecast.mean),
                "true_late_fluctuation": _compute_late_fluctuation(truth),
            }
            | scores.compute_errors(forecast.mean, truth)
            | scores.score_spread_intervals(forecast, truth)
            | scores.score_ensemble(forecast, truth)
        )
        energies.append(
            [
                compute_kinetic_energy(fields).values[::ENERGY_STRIDE]
                for fields in (forecast.mean, truth)
            ]
        )
    return {
        "rows": rows,
        "energies": np.array(energies),
        "time": truth.time.values[::ENERGY_STRIDE],
        "training_seconds": trained["record"]["seconds"],
    }


@define_job("adaptive_sampling", revision=1, minutes=10)
def run_adaptive_sampling(
    *, trained: Result, wakes: Sequence[Wake], rounds: int, seed: int
) -> Result:
    """Run `rounds` rounds of the paper's adaptive sampling, with `wakes` as the candidates.

    The model receives only each candidate's first look-back window. The rest is used for scoring.

    Returns:
        "rows", one per round and candidate, with its ν, its errors and whether it was "picked".
    """
    model = restore_wake_rom(trained)
    test_runs = [wake.simulate_test_run() for wake in wakes]
    sampling_rounds = sample_adaptively(
        model,
        [{"reynolds": wake.reynolds, "aspect_ratio": wake.aspect_ratio} for wake in wakes],
        lambda **point: replace(wakes[0], **point).simulate_training_run(),
        simulations=rounds,
        histories=[run.isel(time=slice(model.network.lookback)) for run in test_runs],
        seed=seed,
    )
    rows = []
    for round_index, (ranking, selected_point) in enumerate(sampling_rounds):
        for row, run in zip(ranking.sort_index().to_dict("records"), test_runs, strict=True):
            forecast, truth = scores.run_free_rollout(model, run)
            is_selected = selected_point is not None and selected_point.items() <= row.items()
            metadata = {"round": round_index, "picked": is_selected, "modes": model.basis.size}
            rows.append(row | metadata | scores.compute_errors(forecast.mean, truth))
    return {"rows": rows}


def _compute_late_fluctuation(run: xr.Dataset) -> float:
    """Return the RMS deviation from the time mean over the last third of `run`."""
    fields = scores.stack_components(run.isel(time=slice(-run.sizes["time"] // 3, None)))
    return compute_mean_square(fields - compute_time_mean(fields)) ** 0.5
