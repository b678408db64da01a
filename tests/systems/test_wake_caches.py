import importlib.util
import os
import tempfile
from unittest.mock import Mock

import numpy as np
import pytest

import uqdyn
from uqdyn.experiments.environment import CACHE_DIRECTORY_VARIABLE
from uqdyn.experiments.updrom import wake_jobs
from uqdyn.systems.wake import kernels, steady


@pytest.fixture
def cache_directory(tmp_path, monkeypatch):
    monkeypatch.setenv(CACHE_DIRECTORY_VARIABLE, str(tmp_path))
    return tmp_path


def test_kernels_run_without_writable_cache_directory(monkeypatch):
    # numba tests each candidate directory by creating a temporary file in it.
    create_file = Mock(side_effect=PermissionError)
    monkeypatch.setattr(tempfile, "TemporaryFile", create_file)
    monkeypatch.setattr(os, "makedirs", Mock())
    environment = dict(os.environ)
    module = importlib.util.module_from_spec(kernels.__spec__)
    kernels.__spec__.loader.exec_module(module)

    # [[2, −1], [−1, 2]] has the pivots 2 and 3/2, and maps (1, 2) to (0, 3).
    inverse_pivots, source = np.array([[1 / 2], [2 / 3]]), np.array([[0.0], [3.0]])
    solution = np.empty((2, 1))
    module.solve_tridiagonal(inverse_pivots, np.ones(1), source, solution)
    assert solution.ravel() == pytest.approx([1, 2])
    assert create_file.called
    assert module.integrate_rk4.stats.cache_path is None
    assert os.environ == environment


def test_repeated_run_reuses_unmodified_steady_state():
    first = uqdyn.simulate_wake(reynolds=90, duration=1)
    miss_count = steady.compute_steady_state.cache_info().misses
    second = uqdyn.simulate_wake(reynolds=first.reynolds, duration=1)
    assert steady.compute_steady_state.cache_info().misses == miss_count
    assert second.identical(first)


def test_simulate_wake_writes_no_steady_state_file(cache_directory):
    uqdyn.simulate_wake(reynolds=90, duration=0)
    assert not list(cache_directory.iterdir())


def test_steady_state_file_reproduces_run_without_solving(cache_directory, monkeypatch):
    expected = uqdyn.simulate_wake(reynolds=90, duration=1)
    assert wake_jobs.Wake(90, duration=1).simulate().identical(expected)
    monkeypatch.setattr(steady, "compute_steady_state", Mock(side_effect=AssertionError))
    assert wake_jobs.Wake(90.0, duration=1).simulate().identical(expected)


def test_steady_state_file_is_keyed_by_parameters_and_revision(cache_directory, monkeypatch):
    monkeypatch.setattr(steady, "compute_steady_state", Mock(return_value=(0, 0)))
    for reynolds, aspect_ratio in (90, 1.35), (90.0000001, 1.35), (90, 1.3):
        wake_jobs.Wake(reynolds, aspect_ratio, duration=0).simulate()
    monkeypatch.setattr(wake_jobs, "SOLVER_REVISION", wake_jobs.SOLVER_REVISION + 1)
    wake_jobs.Wake(90, duration=0).simulate()
    assert len(list(cache_directory.rglob("*.safetensors"))) == 4
