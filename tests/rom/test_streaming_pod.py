import tracemalloc

import numpy as np
import pytest

from tests.rom.helpers import (
    reduce_data,
)
from uqdyn.rom import preprocessing, streaming_pod
from uqdyn.rom.preprocessing import append_runs


def compute_projection_error(data, run):
    """Return the largest error of the projection of `run`, in normalised units."""
    fields = data.layout.flatten(run)
    return np.nanmax(np.abs(data.basis.expand(data.basis.project(fields)) - fields))


def make_pulse_run(index, cell_count):
    """A run whose pulse, in its own cells, is absent from its first and last snapshots."""
    time, x = np.linspace(0, 1, 40)[:, None], np.linspace(0, 1, cell_count)
    pulse = np.exp(-(((time - 0.5) / 0.1) ** 2) - ((x - 0.2 * index) / 0.05) ** 2)
    return np.where(x > 0, 3 + time * x + pulse, np.nan).astype(np.float32)


@pytest.fixture
def small_memory_limits(monkeypatch):
    """Limits of 8 anchors and 8 modes for runs of `cell_count` cells, which is returned."""
    cell_count = 20_000
    monkeypatch.setattr(preprocessing, "MAX_ANCHOR_VALUE_COUNT", 8 * cell_count)
    monkeypatch.setattr(preprocessing, "MAX_MODE_VALUE_COUNT", 8 * cell_count)
    monkeypatch.setattr(preprocessing, "MAX_BLOCK_VALUE_COUNT", 3 * cell_count)
    monkeypatch.setattr(preprocessing, "MAX_RESIDUAL_VALUE_COUNT", cell_count)
    monkeypatch.setattr(streaming_pod, "SKETCH_SIZE", 512)
    return cell_count


def test_streamed_basis_spans_whole_runs_in_bounded_memory(small_memory_limits):
    *runs, further_run = (make_pulse_run(index, small_memory_limits) for index in range(1, 6))
    weights = np.linspace(1, 3, small_memory_limits)
    tracemalloc.start()
    data = reduce_data(runs, weights=weights)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak_bytes < sum(run.nbytes for run in runs) / 2
    assert data.basis.size == 5
    assert max(compute_projection_error(data, run) for run in runs) < 1e-4
    assert np.mean(np.sum(np.square(data.states), axis=2)) == pytest.approx(8, rel=0.2)
    assert compute_projection_error(data, further_run) > 0.5

    data = append_runs(data, further_run, None, modes_per_run=4, min_length=16)
    assert compute_projection_error(data, further_run) < 1e-4
    gram = data.basis.modes * data.basis.weights @ data.basis.modes.T
    np.testing.assert_allclose(gram, np.eye(6), atol=1e-4)


def test_streamed_basis_is_bounded_and_near_optimal(small_memory_limits):
    time, x = np.linspace(0, 1, 60)[:, None], np.linspace(0, 1, small_memory_limits)
    run = np.exp(-(((x - time) / 0.1) ** 2)).astype(np.float32)
    basis = reduce_data(run).basis
    deviations = (run - run.mean(axis=0)).astype(float)
    optimal_error = np.linalg.eigvalsh(deviations @ deviations.T)[:-8].sum()
    assert basis.size == 8
    assert 0.99 < np.square(basis.compute_residuals(run)).sum() / optimal_error < 1.1
