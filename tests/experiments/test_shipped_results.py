"""The jobs that the notebooks request at the standard profile are exactly those in data/results.

A job's key hashes its name, its arguments and the keys of its input jobs. Any change to those would
orphan the shipped results, and fails here. Nothing is simulated or trained.
"""

from dataclasses import replace

import pytest

from uqdyn.evaluation import suites, wake_cases
from uqdyn.evaluation.field_jobs import score_assimilation, score_default_rom_on_ks
from uqdyn.evaluation.series_jobs import HIGH_VARIANCE_SHIFT, PERTURBATIONS
from uqdyn.experiments.hybrid.comparison import ABLATIONS, MODELS, REFERENCES, ModelComparison
from uqdyn.experiments.store import Store
from uqdyn.experiments.study import SHIPPED_RESULTS_DIRECTORY, Study
from uqdyn.experiments.updrom import sweeps
from uqdyn.experiments.updrom.ks_jobs import KSData, score_ks_baselines, score_ks_rom
from uqdyn.experiments.updrom.models import PUBLISHED, STAGED, make_staged_ks_jobs, make_wake_jobs
from uqdyn.experiments.updrom.phase_jobs import score_phase_errors
from uqdyn.experiments.updrom.rom_jobs import (
    measure_second_pass_cost,
    run_adaptive_sampling,
    score_single_flow,
)
from uqdyn.experiments.updrom.wake_jobs import measure_circle_forces


def request_updrom_results(study):
    """Request the stored results of notebooks 01 to 08."""
    profile = study.profile
    force_settings = {"reynolds": 100, "duration": profile.wake_duration / 2}
    study.load_results(
        [measure_circle_forces(**force_settings, refinement=value) for value in profile.refinements]
    )
    study.load_results(
        [measure_circle_forces(**force_settings, half_width=value) for value in profile.half_widths]
    )

    (wake,) = study.make_wakes([90])
    models = make_wake_jobs(study, [wake])
    for seed_jobs in models.values():
        study.evaluate_seeds([score_single_flow(trained=model, wake=wake) for model in seed_jobs])
    longer_wakes = [replace(wake, duration=2 * wake.duration)]
    for model in *models[PUBLISHED], models[STAGED][0]:
        study.load_results([score_phase_errors(trained=model, wakes=longer_wakes)])
    study.load_results([measure_second_pass_cost(trained=models[PUBLISHED][0], wake=wake)])

    wakes = study.make_wakes(sweeps.TEN_REYNOLDS)
    for training_reynolds in (sweeps.TWO_RUN_REYNOLDS, sweeps.EIGHT_RUN_REYNOLDS):
        sweeps.evaluate_recipes(study, sweeps.make_reynolds_jobs(study, training_reynolds))
        for seed_jobs in make_wake_jobs(study, study.make_wakes(training_reynolds)).values():
            study.load_results([score_phase_errors(trained=seed_jobs[0], wakes=wakes)])
    sweeps.load_recipes(study, sweeps.make_grid_jobs(study))
    models = make_wake_jobs(study, study.make_wakes(sweeps.TWO_RUN_REYNOLDS))
    for model in models[PUBLISHED][0], *models[STAGED]:
        settings = {"rounds": profile.sampling_round_count, "seed": model.arguments["seed"]}
        study.load_results([run_adaptive_sampling(trained=model, wakes=wakes, **settings)])

    data = KSData.from_profile(profile)
    models = make_staged_ks_jobs(study)
    study.evaluate_seeds([score_ks_rom(trained=model, data=data) for model in models])
    study.load_results([score_ks_baselines(data=data)])


def request_hybrid_results(study):
    """Request the stored results of notebooks 11 to 15."""
    comparison = ModelComparison(study)
    comparison.load_scores(MODELS + ABLATIONS + REFERENCES)
    comparison.load_early_stopping_scores("Transformer")
    comparison.load_shift_scores()
    comparison.load_footprints(MODELS)


def request_benchmark_results(study):
    """Request the stored results of notebooks 20 to 23."""
    suites.load_default_rom_scores(
        study,
        {"two runs": wake_cases.TEN_REYNOLDS_POINTS, "eight runs": wake_cases.TEN_REYNOLDS_POINTS},
    )
    suites.load_default_rom_scores(study, wake_cases.HELD_OUT_POINTS)
    suites.load_default_rom_scores(study, wake_cases.OUT_OF_RANGE_POINTS)
    suites.load_variation_scores(study)
    suites.load_updrom_scores(study)
    suites.load_field_baseline_scores(study, "ParametricDMD")
    suites.load_field_baseline_scores(study, "opinf")
    suites.load_von_karman_scores(study)
    study.load_results([score_default_rom_on_ks(data=KSData.from_profile(study.profile))])

    suites.load_sampling_scores(study)
    training = suites.select_wakes(study, wake_cases.TRAINING_POINTS["two runs"])
    test_wakes = suites.select_wakes(study, ((80, 1.35), (105, 1.35), (140, 1.35)))
    study.load_results([score_assimilation(training=training, wakes=test_wakes, probes=16)])

    suites.load_stand_in_scores(
        ModelComparison(study), ["clean", "what if", "none", *PERTURBATIONS, HIGH_VARIANCE_SHIFT]
    )
    suites.load_neural_baseline_scores(study)
    suites.load_ett_scores(study)
    suites.load_tank_scores(study)


@pytest.fixture
def requested_keys(monkeypatch):
    """The set of keys that any store is asked to load. Jobs that run live return no values."""
    keys = set()
    load_results = Store.load_results

    def record_and_load(store, jobs):
        keys.update(job.key for job in jobs)
        return load_results(store, jobs)

    def load_inputs_only(store, jobs):
        record_and_load(store, [source for job in jobs for source in job.inputs.values()])
        return [{} for _ in jobs]

    monkeypatch.setattr(Store, "load_results", record_and_load)
    monkeypatch.setattr(Store, "compute_results", load_inputs_only)
    return keys


def test_requested_keys_equal_shipped_keys(requested_keys, tmp_path):
    study = Study(profile="standard", seed=0, retrain=False, out=str(tmp_path))
    request_updrom_results(study)
    request_hybrid_results(study)
    request_benchmark_results(study)
    shipped_keys = {
        f"{path.parent.name}/{path.stem}" for path in SHIPPED_RESULTS_DIRECTORY.glob("*/*")
    }
    assert requested_keys == shipped_keys
