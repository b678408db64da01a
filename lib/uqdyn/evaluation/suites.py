"""The sets of jobs behind notebooks 20–23, loaded as tables. The smoke profile takes subsets."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from uqdyn.evaluation import (
    field_baselines,
    field_jobs,
    real_system_jobs,
    series_baselines,
    series_jobs,
    wake_cases,
)
from uqdyn.evaluation.wake_cases import ObservationConfig, Points
from uqdyn.experiments.hybrid.comparison import HYBRID, ModelComparison
from uqdyn.experiments.hybrid.series import SeriesSource
from uqdyn.experiments.job import Job, Result
from uqdyn.experiments.profiles import PROFILES
from uqdyn.experiments.study import Study
from uqdyn.experiments.updrom.models import make_staged_jobs
from uqdyn.experiments.updrom.rom_jobs import run_adaptive_sampling, score_sweep
from uqdyn.experiments.updrom.wake_jobs import Wake

FIELD_BASELINE_PACKAGES = "pydmd ezyrb opinf"
BASELINE_VALIDATION_INDICES = {"eight runs": [3, 6], "two parameters": [2]}
VARIATION_TRAINING_POINTS = ((70, 1.35), (88, 1.35), (110, 1.35), (135, 1.35))
VARIATION_TEST_POINTS = ((79, 1.35), (99, 1.35), (122, 1.35))
VARIATIONS = {
    "as above": ObservationConfig(),
    "aspect ratio 0.85": ObservationConfig(),
    "snapshots 0.1 apart": ObservationConfig(stride=1),
    "snapshots 0.7 apart": ObservationConfig(stride=7),
    "history at t = 15": ObservationConfig(test_start=15),
    "history at t = 180": ObservationConfig(test_start=180),
    "all from t = 90": ObservationConfig(training_start=90, test_start=90),
    "noise 2 %": ObservationConfig(noise_fraction=0.02),
    "noise 25 %": ObservationConfig(noise_fraction=0.25),
    "noise 25 %, history at t = 70": ObservationConfig(test_start=70, noise_fraction=0.25),
}
ETT_HORIZONS = (96, 192, 336, 720)
TANKS_SEED_COUNT = 3
NEURAL_BASELINE_STEPS = 1000
SCENARIO_MEMBER_DIVISOR = 10  # scenarios other than "clean" use a tenth of the samples


def select_wakes(study: Study, points: Points) -> list[Wake]:
    """Return the wakes at `points`, or at the central `max_wake_count` of them if that is set."""
    max_count = study.profile.max_wake_count or len(points)
    start_index = max(0, len(points) - max_count) // 2
    selected_points = points[start_index : start_index + max_count]
    return [Wake(*point, study.profile.benchmark_wake_duration) for point in selected_points]


def load_default_rom_scores(study: Study, tests: dict[str, Points]) -> pd.DataFrame:
    """Return scores by training set and Re. `tests` maps keys of TRAINING_POINTS to test points."""
    jobs = {
        name: field_jobs.score_default_rom(
            training=select_wakes(study, wake_cases.TRAINING_POINTS[name]),
            wakes=select_wakes(study, points),
            observation=ObservationConfig(),
        )
        for name, points in tests.items()
    }
    return _load_row_table(study, jobs, "training")


def load_variation_scores(study: Study) -> pd.DataFrame:
    """Return the default ROM's scores at VARIATION_TEST_POINTS, indexed by variation and Re."""
    jobs = {}
    for name, observation in list(VARIATIONS.items())[: study.profile.max_wake_count]:
        training = select_wakes(study, VARIATION_TRAINING_POINTS)
        tests = select_wakes(study, VARIATION_TEST_POINTS)
        if name == "aspect ratio 0.85":
            training = [replace(wake, aspect_ratio=0.85) for wake in training]
            tests = [replace(wake, aspect_ratio=0.85) for wake in tests]
        jobs[name] = field_jobs.score_default_rom(
            training=training, wakes=tests, observation=observation
        )
    return _load_row_table(study, jobs, "variation")


def load_updrom_scores(study: Study) -> pd.DataFrame:
    """Return UP-dROM's median scores over seeds at HELD_OUT_POINTS, by training set and Re."""
    jobs = {}
    for name, points in wake_cases.HELD_OUT_POINTS.items():
        training = [
            Wake(*point, study.profile.wake_duration) for point in wake_cases.TRAINING_POINTS[name]
        ]
        for seed, model in enumerate(make_staged_jobs(study, training)):
            jobs[name, seed] = score_sweep(trained=model, wakes=select_wakes(study, points))
    return (
        _load_row_table(study, jobs, "training", "seed").groupby(["training", "reynolds"]).median()
    )


def load_field_baseline_scores(study: Study, name: str) -> pd.DataFrame:
    """Return the scores of the baseline `name` at HELD_OUT_POINTS, by training set and Re."""
    jobs = [
        field_baselines.score_field_baseline(
            name=name,
            training=[Wake(*point) for point in wake_cases.TRAINING_POINTS[training]],
            validation=BASELINE_VALIDATION_INDICES[training],
            wakes=[Wake(*point) for point in points],
        )
        for training, points in wake_cases.HELD_OUT_POINTS.items()
    ]
    tables = [
        pd.DataFrame(result["rows"])
        .set_index("reynolds")
        .assign(setting=result["setting"], settings_tried=result["settings_tried"])
        for result in study.load_optional_results(jobs, packages=FIELD_BASELINE_PACKAGES)
    ]
    return pd.concat(tables, keys=list(wake_cases.HELD_OUT_POINTS), names=["training"])


def load_von_karman_scores(study: Study) -> dict[str, Result]:
    """Return the results of the default ROM ("ours") and of each baseline, by name."""
    baseline_names = ("PyDMD", "opinf")
    file = field_baselines.VON_KARMAN_FILE
    results = study.load_optional_results(
        [field_baselines.score_default_rom_on_von_karman()], file=file
    )
    results += study.load_optional_results(
        [field_baselines.score_baseline_on_von_karman(name=name) for name in baseline_names],
        packages=FIELD_BASELINE_PACKAGES,
        file=file,
    )
    return dict(zip(("ours", *baseline_names), results, strict=True))


def load_sampling_scores(study: Study) -> list[Result]:
    """Return the `score_sampling_designs` result, and UP-dROM's loop from the first start."""
    profile = study.profile
    first_seed = study.seeds[0]
    points = wake_cases.GRID_POINTS[:: profile.grid_stride]
    grid = [Wake(*point, profile.benchmark_wake_duration) for point in points]
    initial_wakes = [grid[index] for index in wake_cases.sample_initial_design(first_seed, points)]
    log = run_adaptive_sampling(
        trained=make_staged_jobs(study, initial_wakes)[0],
        wakes=grid,
        rounds=profile.max_simulation_count - len(initial_wakes),
        seed=first_seed,
    )
    seeds = list(range(first_seed, first_seed + profile.sampling_start_count))
    designs = field_jobs.score_sampling_designs(
        wakes=grid, seeds=seeds, max_simulation_count=profile.max_simulation_count, log=log
    )
    return study.load_results([designs, log])


def load_stand_in_scores(comparison: ModelComparison, scenarios: Sequence[str]) -> pd.DataFrame:
    """Return the score arrays on the DSMTS stand-in, indexed by scenario, model and seed."""
    jobs = {
        (scenario, *key): job
        for scenario in scenarios
        for key, job in _make_scenario_jobs(comparison, scenario).items()
    }
    index = pd.MultiIndex.from_tuples(list(jobs), names=["stress", "model", "seed"])
    return pd.DataFrame(comparison.study.load_results(list(jobs.values())), index)


def _make_scenario_jobs(comparison: ModelComparison, scenario: str) -> dict[tuple[str, int], Job]:
    """Return the jobs of one scenario of `score_default_forecaster`, by model and seed."""
    series = comparison.series
    members = comparison.study.profile.member_count
    if scenario != "clean":
        members //= SCENARIO_MEMBER_DIVISOR
    jobs = {
        ("ours", 0): series_jobs.score_default_forecaster(
            series=series, scenario=scenario, members=members
        )
    }
    if scenario == "what if":  # the other models accept no future inputs
        return jobs
    is_shifted = scenario == series_jobs.HIGH_VARIANCE_SHIFT
    for seed in range(1 if is_shifted else len(comparison.seeds)):
        trained = comparison.make_training_jobs(HYBRID, seed, withhold=is_shifted)
        jobs[HYBRID, seed] = series_jobs.score_gaussian_forecaster(
            series=series, scenario=scenario, **trained
        )
    if scenario == "clean":
        jobs["ridge", 0] = series_jobs.score_gaussian_forecaster(series=series, scenario=scenario)
        jobs["the limit", 0] = series_jobs.score_optimal_forecast(series=series, members=members)
    return jobs


def load_neural_baseline_scores(study: Study) -> pd.DataFrame:
    """Return neuralforecast's scores at the standard profile, indexed by model and settings."""
    standard = PROFILES["standard"]
    series = SeriesSource(standard.series_row_count, standard.scored_window_count)
    jobs = {
        (name, label): series_baselines.score_neural_baseline(
            series=series, name=name, settings=settings, steps=NEURAL_BASELINE_STEPS
        )
        for name, settings_by_label in series_baselines.BASELINE_SETTINGS.items()
        for label, settings in settings_by_label.items()
    }
    return _load_optional_table(study, jobs, ["model", "settings"], packages="neuralforecast")


def load_ett_scores(study: Study) -> pd.DataFrame:
    """Return the scores on ETTh1, indexed by model and horizon."""
    jobs = {
        (model, horizon): real_system_jobs.score_on_ett(model=model, horizon=horizon, seed=0)
        for model in ("auto", "hybrid", "transformer")
        for horizon in ETT_HORIZONS
    }
    return _load_optional_table(study, jobs, ["model", "horizon"], file=real_system_jobs.ETT_FILE)


def load_tank_scores(study: Study) -> pd.DataFrame:
    """Return the scores on the cascaded tanks, indexed by model and seed."""
    jobs = {
        (model, seed): real_system_jobs.score_on_tanks(model=model, seed=seed)
        for model in ("auto", "linear", "hybrid", "transformer")
        for seed in range(1 if model == "linear" else TANKS_SEED_COUNT)
    } | {
        ("hybrid, given terms", seed): real_system_jobs.score_on_tanks(
            model="hybrid", seed=seed, physics={"level": "1 + pump + level + level**2"}
        )
        for seed in range(TANKS_SEED_COUNT)
    }
    return _load_optional_table(study, jobs, ["model", "seed"], file=real_system_jobs.TANKS_FILE)


def _load_optional_table(
    study: Study, jobs: dict, names: list[str], **requirements: str
) -> pd.DataFrame:
    """Return one row per job, indexed by the keys of `jobs`, whose levels are `names`."""
    index = pd.MultiIndex.from_tuples(list(jobs), names=names)
    return pd.DataFrame(study.load_optional_results(list(jobs.values()), **requirements), index)


def _load_row_table(study: Study, jobs: dict, *names: str) -> pd.DataFrame:
    """Concatenate the results' "rows", indexed by the keys of `jobs` (levels `names`) and Re."""
    tables = [
        pd.DataFrame(result["rows"])
        .set_index("reynolds")
        .assign(seconds=result["training_seconds"])
        for result in study.load_results(list(jobs.values()))
    ]
    return pd.concat(tables, keys=list(jobs), names=list(names))
