"""A small run of each kind of job must match its recorded fingerprint.

A fingerprint has two parts for each number or array in a result: its mean absolute value, in
fingerprints.json, and random projections, which depend on sign and order, in projections.json.

To change a result on purpose, raise its job's `revision`. That changes the keys of the job and of
the jobs that depend on it, and so orphans their stored results. Name each key to confirm it:

    python -m tests.experiments.test_fingerprints --remove OLD_KEY ... --add NEW_KEY ...

A recorded fingerprint is never overwritten.
"""

import argparse
import json
import os
import re
import tempfile
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch

import uqdyn
from uqdyn.evaluation import (
    field_baselines,
    field_jobs,
    real_system_jobs,
    series_baselines,
    series_jobs,
)
from uqdyn.evaluation.wake_cases import ObservationConfig
from uqdyn.experiments.hybrid import hybrid_jobs
from uqdyn.experiments.hybrid.series import SeriesSource
from uqdyn.experiments.store import Store
from uqdyn.experiments.updrom import ks_jobs, phase_jobs, rom_jobs, wake_jobs
from uqdyn.io.downloads import get_data_path
from uqdyn.papers.extensions.staged_recipes import STAGED_KS_RECIPE, STAGED_RECIPE
from uqdyn.papers.hybrid.config import AdaptiveWeightConfig, HybridConfig, NetworkConfig
from uqdyn.papers.updrom.config import PUBLISHED_RECIPE

MAGNITUDES_PATH = Path(__file__).with_name("fingerprints.json")
PROJECTIONS_PATH = Path(__file__).with_name("projections.json")
PROJECTION_COUNT = 3
RELATIVE_TOLERANCE, SENSITIVE_RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 5e-3, 0.05, 1e-6
# Settings, costs, and values that consist of rounding error.
IGNORED_SUFFIXES = (
    "record",
    "model",
    "variant",
    "seconds",
    "bytes",
    "plateau_drift",
    "key_value.bias",
    "setting",
)
# Another processor's rounding changes the results of these kinds by up to 2.3 %.
SENSITIVE_KINDS = ("sampling_errors", "default_ks_scores", "von_karman_scores")

ARCHITECTURE = replace(
    STAGED_RECIPE.architecture, mode_count=8, hidden_sizes=(16,), lookback=4, width=8, head_count=2
)
WAKE_RECIPE = replace(STAGED_RECIPE.scale_steps(0.004), architecture=ARCHITECTURE)
SHORT_WAKES = [wake_jobs.Wake(reynolds, duration=30) for reynolds in (90, 120, 140)]
WAKE_ROM = rom_jobs.train_wake_rom(wakes=SHORT_WAKES[:2], recipe=WAKE_RECIPE, seed=0)
PUBLISHED_ROM = rom_jobs.train_wake_rom(
    wakes=SHORT_WAKES[:2],
    recipe=replace(
        PUBLISHED_RECIPE, architecture=replace(ARCHITECTURE, increments=False), step_count=20
    ),
    seed=0,
)
KS_DATA = ks_jobs.KSData(1, 40, 2, (0.8, 1.0), (0.9,), lookback=4, steps=8)
KS_ROM = ks_jobs.train_ks_rom(
    data=KS_DATA,
    recipe=replace(
        STAGED_KS_RECIPE.scale_steps(0.002),
        architecture=replace(ARCHITECTURE, mode_count=None),
    ),
    seed=0,
)
SERIES = SeriesSource(20_000, 10)
HYBRID_CONFIG = HybridConfig(
    "transformer",
    AdaptiveWeightConfig(),
    0.1,
    NetworkConfig(width=8, layer_count=2, lstm_width=8),
    30,
    4,
)
HYBRID_MODEL = hybrid_jobs.train_forecaster(series=SERIES, config=HYBRID_CONFIG, seed=0)
LSTM_MODEL = hybrid_jobs.train_forecaster(
    series=SERIES, config=replace(HYBRID_CONFIG, encoder="lstm"), seed=0, withhold=True
)
# With only two members, the ensemble's std is near 0 somewhere, and rounding dominates its NLL.
ENSEMBLE_MEMBERS = {
    f"run_{seed}": hybrid_jobs.train_forecaster(series=SERIES, config=HYBRID_CONFIG, seed=seed)
    for seed in range(5)
}
LONG_WAKES = [wake_jobs.Wake(*point, 64) for point in [(90, 1.2), (120, 1.35), (100, 1.3)]]
JOBS = [
    wake_jobs.measure_circle_forces(reynolds=100, duration=60),
    wake_jobs.measure_stability(reynolds=65, aspect_ratio=1.35),
    wake_jobs.record_wake_signals(wake=SHORT_WAKES[0]),
    WAKE_ROM,
    rom_jobs.score_single_flow(trained=WAKE_ROM, wake=SHORT_WAKES[0]),
    rom_jobs.measure_second_pass_cost(trained=WAKE_ROM, wake=SHORT_WAKES[0]),
    rom_jobs.score_sweep(trained=WAKE_ROM, wakes=SHORT_WAKES[:1]),
    rom_jobs.run_adaptive_sampling(trained=WAKE_ROM, wakes=SHORT_WAKES[1:], rounds=1, seed=0),
    PUBLISHED_ROM,
    phase_jobs.score_phase_errors(trained=WAKE_ROM, wakes=SHORT_WAKES[:1]),
    rom_jobs.run_adaptive_sampling(trained=PUBLISHED_ROM, wakes=SHORT_WAKES[1:], rounds=1, seed=0),
    KS_ROM,
    ks_jobs.score_ks_rom(trained=KS_ROM, data=KS_DATA),
    ks_jobs.score_ks_baselines(data=KS_DATA),
    HYBRID_MODEL,
    LSTM_MODEL,
    hybrid_jobs.score_on_validation(trained=HYBRID_MODEL, series=SERIES),
    hybrid_jobs.score_forecaster(series=SERIES, run=HYBRID_MODEL),
    hybrid_jobs.score_forecaster(series=SERIES, **ENSEMBLE_MEMBERS),
    hybrid_jobs.score_distribution_shift(series=SERIES, run=LSTM_MODEL),
    hybrid_jobs.score_reference_model(series=SERIES, name="ridge"),
    hybrid_jobs.measure_footprint(series=SERIES, config=HYBRID_CONFIG),
    field_jobs.score_default_rom(
        training=LONG_WAKES[:2], wakes=LONG_WAKES[2:], observation=ObservationConfig(stride=4)
    ),
    field_jobs.score_assimilation(training=LONG_WAKES[:2], wakes=LONG_WAKES[2:], probes=2),
    field_jobs.score_sampling_designs(wakes=LONG_WAKES, seeds=[0], max_simulation_count=2),
    field_jobs.score_default_rom_on_ks(data=replace(KS_DATA, lookback=12)),
    series_jobs.score_optimal_forecast(series=SERIES, members=20),
    series_jobs.score_default_forecaster(series=SERIES, scenario="noise 0.1", members=20),
    series_jobs.score_gaussian_forecaster(series=SERIES, scenario="drift", run=HYBRID_MODEL),
]
NHITS_SETTINGS = series_baselines.BASELINE_SETTINGS["NHITS"]["default pooling"] | {
    "windows_batch_size": 8
}
# (job, required external file, required package)
OPTIONAL_JOBS = [
    (field_baselines.score_default_rom_on_von_karman(), field_baselines.VON_KARMAN_FILE, ""),
    (
        real_system_jobs.score_on_ett(model="grey box", horizon=24, seed=0, stride=200),
        real_system_jobs.ETT_FILE,
        "",
    ),
    (
        real_system_jobs.score_on_tanks(model="state space", seed=0, budget=0.01),
        real_system_jobs.TANKS_FILE,
        "",
    ),
    (
        field_baselines.score_baseline_on_von_karman(name="PyDMD"),
        field_baselines.VON_KARMAN_FILE,
        "pydmd",
    ),
    (
        field_baselines.score_field_baseline(
            name="ParametricDMD",
            training=[wake_jobs.Wake(reynolds, duration=20) for reynolds in (80, 90, 100, 110)],
            validation=[1],
            wakes=[wake_jobs.Wake(95, duration=20)],
        ),
        "",
        "ezyrb",
    ),
    (
        series_baselines.score_neural_baseline(
            series=SERIES, name="NHITS", settings=NHITS_SETTINGS, steps=2
        ),
        "",
        "neuralforecast",
    ),
]
ALL_JOBS = JOBS + [job for job, *_ in OPTIONAL_JOBS]
JOBS += [
    job
    for job, file_name, package in OPTIONAL_JOBS
    if (not file_name or get_data_path(file_name).exists()) and (not package or find_spec(package))
]


def flatten_result(value, path=""):
    """Return every number or array in a result as a float array, by its path."""
    if isinstance(value, list) and value and isinstance(value[0], dict):
        value = dict(enumerate(value))
    if isinstance(value, str):
        return {}
    if not isinstance(value, dict):
        return {path: np.asarray(value, float)}
    arrays = {}
    for name, item in value.items():
        if not str(name).endswith(IGNORED_SUFFIXES):
            arrays |= flatten_result(item, f"{path}/{name}")
    return arrays


def round_significant(value):
    return float(f"{value:.6g}")


def compute_magnitudes(result):
    arrays = flatten_result(result)
    return {path: round_significant(np.abs(array).mean()) for path, array in arrays.items()}


def project_array(array):
    """Return [‖x‖, w₁·x, w₂·x, ...] for the flattened `array` x, or [|x|, x] for a scalar.

    The weights are fixed and uniform in [-1, 1], so an error δ changes a projection by about
    0.6 ‖δ‖, and a change of sign or order changes it by the order of ‖x‖.
    """
    values = array.ravel()
    # Unlike those of `Generator`, the streams of `RandomState` are frozen across NumPy versions.
    weights = np.random.RandomState(0).uniform(-1, 1, (PROJECTION_COUNT, values.size))
    projections = values if values.size == 1 else weights @ values
    return [round_significant(value) for value in (np.linalg.norm(values), *projections)]


def compute_projections(result):
    return {path: project_array(array) for path, array in flatten_result(result).items()}


def assert_projections_match(result, expected, relative_tolerance):
    actual = compute_projections(result)
    assert actual.keys() == expected.keys()
    for path, values in expected.items():
        tolerance = ABSOLUTE_TOLERANCE + relative_tolerance * np.nan_to_num(values[0])
        np.testing.assert_allclose(actual[path], values, rtol=0, atol=tolerance, err_msg=path)


def compute_results(jobs, directory):
    results = Store(None, directory, directory, allow_training=True).compute_results(jobs)
    return {job.key: result for job, result in zip(jobs, results, strict=True)}


def read_fingerprints(path):
    return json.loads(path.read_bytes())


@pytest.fixture(scope="module")
def results_by_key(tmp_path_factory):
    if torch.cuda.is_available():
        pytest.skip("a GPU draws other random numbers; `make test` hides it")
    return compute_results(JOBS, tmp_path_factory.mktemp("store"))


@pytest.mark.parametrize("path", [MAGNITUDES_PATH, PROJECTIONS_PATH], ids=lambda path: path.name)
def test_job_keys_equal_recorded_keys(path):
    assert {job.key for job in ALL_JOBS} == read_fingerprints(path).keys()


@pytest.mark.parametrize("job", JOBS, ids=lambda job: job.kind)
def test_job_result_matches_fingerprint(results_by_key, job):
    result = results_by_key[job.key]
    tolerance = SENSITIVE_RELATIVE_TOLERANCE if job.kind in SENSITIVE_KINDS else RELATIVE_TOLERANCE
    magnitudes = read_fingerprints(MAGNITUDES_PATH)[job.key]
    assert compute_magnitudes(result) == pytest.approx(
        magnitudes, rel=tolerance, abs=ABSOLUTE_TOLERANCE, nan_ok=True
    )
    assert_projections_match(result, read_fingerprints(PROJECTIONS_PATH)[job.key], tolerance)


def test_worker_processes_give_same_results(results_by_key, monkeypatch, tmp_path):
    """`make test` otherwise computes all jobs in-process."""
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "2")
    jobs = [
        ks_jobs.score_ks_baselines(data=KS_DATA),
        hybrid_jobs.score_reference_model(series=SERIES, name="ridge"),
    ]
    for key, result in compute_results(jobs, tmp_path).items():
        np.testing.assert_equal(flatten_result(result), flatten_result(results_by_key[key]))


@pytest.mark.parametrize(
    ("name", "corrupt"),
    [
        ("scalar", np.negative),
        ("matrix", np.negative),
        ("matrix", np.flipud),
        ("matrix", np.transpose),
        ("matrix", lambda matrix: np.roll(matrix, 1)),
    ],
)
def test_projections_detect_sign_and_order(name, corrupt):
    result = {"scalar": 0.3, "matrix": np.random.default_rng(1).random((20, 20))}
    corrupted = result | {name: corrupt(result[name])}
    assert compute_magnitudes(corrupted) == compute_magnitudes(result)
    with pytest.raises(AssertionError, match=name):
        assert_projections_match(corrupted, compute_projections(result), RELATIVE_TOLERANCE)


def test_every_job_kind_has_fingerprint():
    sources = "".join(path.read_text("utf-8") for path in Path(uqdyn.__file__).parent.rglob("*.py"))
    assert len({job.kind for job in ALL_JOBS}) == sources.count("\n@define_job(")


@pytest.mark.parametrize(
    ("added_keys", "removed_keys"), [([JOBS[0].key], []), (["signals/0"], []), ([], [JOBS[0].key])]
)
def test_update_rejects_recorded_unknown_and_current_keys(added_keys, removed_keys):
    with pytest.raises(ValueError, match="accepts only"):
        update_fingerprints(added_keys, removed_keys)


def write_projections(projections):
    """Write projections.json with one line per array."""
    text = json.dumps(projections, indent=1)
    text = re.sub(r"\[\n[^\]]*\]", lambda match: json.dumps(json.loads(match[0])), text)
    PROJECTIONS_PATH.write_text(f"{text}\n")


def update_fingerprints(added_keys, removed_keys):
    """Compute and record the jobs of `added_keys`, and delete the entries of `removed_keys`."""
    magnitudes, projections = map(read_fingerprints, (MAGNITUDES_PATH, PROJECTIONS_PATH))
    new_keys = {job.key for job in JOBS} - magnitudes.keys()
    obsolete_keys = magnitudes.keys() - {job.key for job in ALL_JOBS}
    if not set(added_keys) <= new_keys or not set(removed_keys) <= obsolete_keys:
        raise ValueError(
            f"--add accepts only the unrecorded keys {sorted(new_keys)}, and --remove accepts only "
            f"the obsolete keys {sorted(obsolete_keys)}; got {added_keys} and {removed_keys}."
        )
    with tempfile.TemporaryDirectory() as directory:
        results = compute_results([job for job in JOBS if job.key in added_keys], Path(directory))
    for key in removed_keys:
        del magnitudes[key], projections[key]
    for key, result in results.items():
        magnitudes[key], projections[key] = compute_magnitudes(result), compute_projections(result)
    MAGNITUDES_PATH.write_text(json.dumps(magnitudes, indent=1) + "\n")
    write_projections(projections)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Record or delete the named fingerprints.")
    parser.add_argument("--add", nargs="+", default=[], metavar="NEW_KEY")
    parser.add_argument("--remove", nargs="+", default=[], metavar="OLD_KEY")
    arguments = parser.parse_args()
    os.environ["CUDA_VISIBLE_DEVICES"] = ""
    update_fingerprints(arguments.add, arguments.remove)
