from dataclasses import replace

import numpy as np
import pytest

from uqdyn.experiments.job import define_job
from uqdyn.experiments.store import MissingResultError, Store


@define_job("noise", revision=1, minutes=7, uses_torch=False)
def sample_noise(*, size):
    """Unseeded, so that a recomputation gives different values."""
    if size < 0:
        raise ValueError("interrupted")
    return {"values": np.random.default_rng().random((size, 2)).T}


@define_job("total", revision=1, minutes=2, uses_torch=False)
def compute_total(*, source, power=1):
    return {"total": float(source["values"][0].sum() ** power)}


@pytest.fixture
def store(tmp_path):
    return Store(None, tmp_path / "results", tmp_path / "cache", allow_training=True)


def test_shared_input_is_computed_once_and_only_cached(store):
    jobs = [compute_total(source=sample_noise(size=3), power=power) for power in (1, 2)]
    linear, squared = store.load_results(jobs)
    assert squared["total"] == pytest.approx(linear["total"] ** 2)
    assert [directory.name for directory in store.results_directory.iterdir()] == ["total"]
    assert store.load_results([sample_noise(size=3)])[0]["values"][0].sum() == linear["total"]
    assert {"seconds", "hardware", "versions", "configuration"} < linear["record"].keys()


def test_missing_result_error_names_retrain_option_and_cost(store):
    with pytest.raises(MissingResultError, match=r"--retrain.*about 9 minutes"):
        replace(store, allow_training=False).load_results(
            [compute_total(source=sample_noise(size=3))]
        )
    with pytest.raises(MissingResultError):
        replace(store, allow_training=False).compute_results(
            [compute_total(source=sample_noise(size=3))]
        )


def test_shipped_results_are_used_and_never_written(store, tmp_path):
    (shipped,) = store.load_results([sample_noise(size=3)])
    reader = Store(store.results_directory, tmp_path / "a", tmp_path / "b", allow_training=False)
    assert (
        reader.compute_results([compute_total(source=sample_noise(size=3))])[0]["total"]
        == shipped["values"][0].sum()
    )
    assert [directory.name for directory in store.results_directory.iterdir()] == ["noise"]


def test_failed_job_writes_no_files(store, tmp_path):
    with pytest.raises(ValueError, match="interrupted"):
        store.load_results([sample_noise(size=-1)])
    assert not list(tmp_path.iterdir())
