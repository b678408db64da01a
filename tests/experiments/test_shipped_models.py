"""Each shipped model, evaluated from its weights, gives the score in the committed tables."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from uqdyn.core.paths import ROOT
from uqdyn.experiments.hybrid.comparison import ModelComparison
from uqdyn.experiments.hybrid.hybrid_jobs import restore_forecaster
from uqdyn.experiments.hybrid.series_scores import compute_rmse
from uqdyn.experiments.study import SHIPPED_RESULTS_DIRECTORY, Study
from uqdyn.experiments.updrom.ks_jobs import KSData, score_ks_rom
from uqdyn.experiments.updrom.models import PUBLISHED, STAGED, make_staged_ks_jobs, make_wake_jobs
from uqdyn.experiments.updrom.rom_jobs import restore_wake_rom
from uqdyn.experiments.updrom.rom_scores import compute_errors, run_free_rollout
from uqdyn.experiments.updrom.sweeps import EIGHT_RUN_REYNOLDS, TWO_RUN_REYNOLDS

MODEL_KINDS = ("wake_rom", "ks_rom", "forecaster")
FORECASTER_NAMES = ("LSTM", "Transformer", "PINN", "hybrid")
SINGLE_RUN = (90,)
TEST_REYNOLDS = 90
TEST_VISCOSITY = 0.9
# Rounding on another processor shifts the phase of a 1500-step rollout. The absolute tolerance is
# in percentage points of relative MSE, where the time-mean flow scores 1.8.
WAKE_TOLERANCES = {"rel": 0.25, "abs": 5e-4}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    return Study(profile="standard", seed=0, retrain=False, out=str(tmp_path_factory.mktemp("out")))


@pytest.fixture(scope="module")
def comparison(study):
    return ModelComparison(study)


@pytest.fixture(scope="module")
def wake_test_run(study):
    return study.make_wakes([TEST_REYNOLDS])[0].simulate_test_run()


def read_committed_table(name):
    return pd.read_csv(ROOT / "figures" / f"{name}.csv", index_col=0)


def make_wake_job(study, training_reynolds, recipe=PUBLISHED):
    return make_wake_jobs(study, study.make_wakes(training_reynolds))[recipe][0]


def make_ks_job(study):
    return make_staged_ks_jobs(study)[0]


def make_forecaster_job(comparison, name):
    (job,) = comparison.make_training_jobs(name).values()
    return job


def compute_wake_error(study, training_reynolds, test_run, recipe=PUBLISHED):
    """Return the relative MSE, in %, of a free rollout over the whole of `test_run`."""
    (trained,) = study.load_results([make_wake_job(study, training_reynolds, recipe)])
    prediction, truth = run_free_rollout(restore_wake_rom(trained), test_run)
    return compute_errors(prediction.mean, truth)["relative_mse"]


def test_all_shipped_weights_are_evaluated(study, comparison):
    jobs = [
        make_wake_job(study, reynolds)
        for reynolds in (SINGLE_RUN, TWO_RUN_REYNOLDS, EIGHT_RUN_REYNOLDS)
    ]
    jobs += [make_wake_job(study, SINGLE_RUN, STAGED), make_ks_job(study)]
    jobs += [make_forecaster_job(comparison, name) for name in FORECASTER_NAMES]
    shipped_keys = {
        f"{kind}/{path.stem}"
        for kind in MODEL_KINDS
        for path in (SHIPPED_RESULTS_DIRECTORY / kind).glob("*.safetensors")
    }
    assert {job.key for job in jobs} == shipped_keys


@pytest.mark.parametrize("recipe", [PUBLISHED, STAGED])
def test_single_run_wake_rom_error_matches_table(study, wake_test_run, recipe):
    scores = read_committed_table("updrom/single_flow_scores").loc[[recipe]].set_index("seed")
    expected = pytest.approx(scores.loc[0, "relative MSE, %"], **WAKE_TOLERANCES)
    assert compute_wake_error(study, SINGLE_RUN, wake_test_run, recipe) == expected


@pytest.mark.parametrize(
    ("training_reynolds", "table_name"),
    [(TWO_RUN_REYNOLDS, "table01_two_runs"), (EIGHT_RUN_REYNOLDS, "table02_eight_runs")],
    ids=["two_runs", "eight_runs"],
)
def test_parametric_wake_rom_error_matches_table(
    study, wake_test_run, training_reynolds, table_name
):
    # The table lists the three seeds by rank, so the shipped seed can be any of these rows.
    rows = ["best seed", "relative MSE %, ours (median)", "worst seed"]
    seed_errors = read_committed_table(f"updrom/{table_name}").loc[rows, f"{TEST_REYNOLDS}*"]
    expected = [pytest.approx(error, **WAKE_TOLERANCES) for error in seed_errors]
    assert compute_wake_error(study, training_reynolds, wake_test_run) in expected


def test_ks_rom_valid_time_matches_table(study):
    # `run_length` sets only the long rollouts, which don't affect the valid times.
    data = replace(KSData.from_profile(study.profile), viscosities=(TEST_VISCOSITY,), run_length=10)
    (scores,) = study.compute_results([score_ks_rom(trained=make_ks_job(study), data=data)])
    expected = read_committed_table("beyond/rom_chaos").loc[TEST_VISCOSITY, "UP-dROM's"]
    assert np.median(scores["valid_times"]) == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("name", FORECASTER_NAMES)
def test_forecaster_rmse_matches_table(study, comparison, name):
    series = comparison.series
    trained = study.load_results([make_forecaster_job(comparison, name)])
    histories, futures = series.select_scored_windows(series.load_splits().test).gather_pairs()
    mean, _ = restore_forecaster(series, trained)(histories)
    row = read_committed_table("hybrid/table03_accuracy").loc[name]
    # The table has the mean of five seeds, and none of five values is over 1.8 std from their mean.
    tolerance = 1.8 * row["sd of RMSE"] + 5e-4
    assert compute_rmse(mean, futures) == pytest.approx(row["RMSE"], abs=tolerance)
