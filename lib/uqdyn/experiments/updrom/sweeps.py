"""The parameter sweeps that several notebooks use."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from uqdyn.core.metrics import measure_oscillation
from uqdyn.experiments.job import Job, Result
from uqdyn.experiments.plots import LEFT_INSET_POINTS, RIGHT_INSET_POINTS
from uqdyn.experiments.study import Study
from uqdyn.experiments.updrom.models import PUBLISHED, STAGED, make_wake_jobs
from uqdyn.experiments.updrom.rom_jobs import score_sweep
from uqdyn.experiments.updrom.wake_jobs import (
    Wake,
    estimate_critical_reynolds,
    measure_stability,
    record_wake_signals,
)
from uqdyn.systems.wake.flow import SNAPSHOT_INTERVAL

TEN_REYNOLDS = tuple(range(50, 141, 10))
TWO_RUN_REYNOLDS = (90, 120)
EIGHT_RUN_REYNOLDS = (50, 60, 70, 80, 90, 100, 120, 140)

GRID_REYNOLDS = (35, 50, 65, 80, 95, 110)
GRID_ASPECT_RATIOS = (0.75, 0.9375, 1.125, 1.3125, 1.5)
# The paper omits its training points. These are a box of shedding flows, its centre, and a steady
# flow, each as (Re, aspect ratio).
GRID_TRAINING = ((65, 0.9375), (95, 0.9375), (80, 1.125), (65, 1.3125), (95, 1.3125), (35, 1.125))
GRID_INTERPOLATED = ((80, 0.9375), (80, 1.3125), (65, 1.125), (95, 1.125))  # the box's edges


def make_sweep_jobs(
    study: Study, training: Sequence[Wake], wakes: Sequence[Wake]
) -> dict[str, list[Job]]:
    """Return each seed's `score_sweep` of `wakes` after training on `training`, by recipe."""
    return {
        name: [score_sweep(trained=model, wakes=wakes) for model in models]
        for name, models in make_wake_jobs(study, training).items()
    }


def make_reynolds_jobs(study: Study, training: Sequence[float]) -> dict[str, list[Job]]:
    """Return `make_sweep_jobs` at TEN_REYNOLDS, for models trained at the Re in `training`."""
    return make_sweep_jobs(study, study.make_wakes(training), study.make_wakes(TEN_REYNOLDS))


def make_grid_jobs(study: Study) -> dict[str, list[Job]]:
    """Return `make_sweep_jobs` on the grid of Re and aspect ratio."""
    training = [Wake(*point, study.profile.wake_duration) for point in GRID_TRAINING]
    points = [(reynolds, ratio) for ratio in GRID_ASPECT_RATIOS for reynolds in GRID_REYNOLDS]
    plotted_points = {*GRID_TRAINING, *LEFT_INSET_POINTS, *RIGHT_INSET_POINTS}
    selected_points = plotted_points | set(points[:: study.profile.grid_stride])
    grid = [
        Wake(*point, study.profile.wake_duration) for point in points if point in selected_points
    ]
    return make_sweep_jobs(study, training, grid)


def evaluate_recipes(study: Study, jobs: dict[str, list[Job]]) -> dict[str, list[Result]]:
    """Return the results of scoring `jobs`. Only the paper's recipe's first seed is recomputed."""
    return {
        PUBLISHED: study.evaluate_seeds(jobs[PUBLISHED]),
        STAGED: study.load_results(jobs[STAGED]),
    }


def load_recipes(study: Study, jobs: dict[str, list[Job]]) -> dict[str, list[Result]]:
    """Return the stored results of scoring `jobs`, by recipe."""
    return {name: study.load_results(seed_jobs) for name, seed_jobs in jobs.items()}


def compute_lift_amplitudes(study: Study) -> pd.Series:
    """Return the lift amplitude over the last third of the run, indexed by TEN_REYNOLDS."""
    runs = study.compute_results(
        [record_wake_signals(wake=wake) for wake in study.make_wakes(TEN_REYNOLDS)]
    )
    final_lifts = [np.array_split(run["lift"], 3)[-1] for run in runs]
    amplitudes = [measure_oscillation(lift, SNAPSHOT_INTERVAL).amplitude for lift in final_lifts]
    return pd.Series(amplitudes, TEN_REYNOLDS)


def compute_bifurcation_line(
    study: Study, aspect_ratios: Sequence[float] = GRID_ASPECT_RATIOS
) -> pd.Series:
    """Return the critical Re, indexed by `aspect_ratios`, from measured growth rates."""
    reynolds = GRID_REYNOLDS[:3]  # these bracket the onset at every aspect ratio
    critical_reynolds = {}
    for ratio in aspect_ratios[:: study.profile.grid_stride]:
        results = study.compute_results(
            [measure_stability(reynolds=value, aspect_ratio=ratio) for value in reynolds]
        )
        critical_reynolds[ratio] = estimate_critical_reynolds(
            reynolds, [result["growth_rate"] for result in results]
        )
    return pd.Series(critical_reynolds)


def tabulate_recipes(results: dict[str, list[Result]], *index_columns: str) -> pd.DataFrame:
    """Concatenate `tabulate_results` of each recipe's `results`, under the index level "recipe"."""
    tables = {name: tabulate_results(seeds, *index_columns) for name, seeds in results.items()}
    return pd.concat(tables, names=["recipe"])


def tabulate_results(results: Sequence[Result], *index_columns: str) -> pd.DataFrame:
    """Concatenate the "rows" of `results`, indexed by seed index and then by `index_columns`."""
    tables = [
        pd.DataFrame(result["rows"])
        .assign(training_seconds=result.get("training_seconds"))
        .set_index(list(index_columns))
        for result in results
    ]
    return pd.concat(tables, keys=range(len(tables)), names=["seed"])
