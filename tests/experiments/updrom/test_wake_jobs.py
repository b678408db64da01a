"""Training and test runs that come from one simulation."""

import pytest

from uqdyn.experiments.environment import CACHE_DIRECTORY_VARIABLE
from uqdyn.experiments.updrom.wake_jobs import Wake


def test_runs_from_one_simulation_equal_separate_simulations(monkeypatch, tmp_path):
    monkeypatch.setenv(CACHE_DIRECTORY_VARIABLE, str(tmp_path))  # solve the steady state once
    wake = Wake(90, duration=1.1)
    training_run, test_run = wake.simulate_training_and_test_runs(test_duration=2.2)
    assert training_run.identical(wake.simulate_training_run())
    assert test_run.identical(Wake(90, duration=2.2).simulate_test_run())


def test_test_duration_below_training_duration_raises():
    with pytest.raises(ValueError, match="test_duration"):
        Wake(90, duration=2).simulate_training_and_test_runs(test_duration=1)
