"""Installs, a cluster and very large files: `make test-slow`. Memory is read from Linux's /proc."""

import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import suppress

import h5py
import numpy as np
import pandas as pd
import psutil
import pyarrow.csv
import pytest
import torch
import xarray as xr

import uqdyn
from tests.factories import make_valve_table, make_wave_run
from uqdyn.core.paths import ROOT
from uqdyn.experiments.environment import SCHEDULER_VARIABLE
from uqdyn.experiments.job import define_job
from uqdyn.experiments.store import Store

pytestmark = pytest.mark.slow
CONSTRAINTS = "--constraint", ROOT / "constraints.txt"
UQDYN_COMMAND = sys.executable, "-m", "uqdyn"


def run_checked(*command, **options):
    process = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert process.returncode == 0, process.stdout[-2000:] + process.stderr[-2000:]
    return process.stdout


@pytest.fixture(scope="module")
def virtual_environment(tmp_path_factory):
    directory = tmp_path_factory.mktemp("environment")
    run_checked(sys.executable, "-m", "venv", directory)
    index = ["--index-url", os.environ["TORCH_INDEX"]] if os.environ.get("TORCH_INDEX") else []
    run_checked(directory / "bin/pip", "install", *CONSTRAINTS, *index, "torch")
    return directory


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installation_runs_commands_without_being_modified(virtual_environment, source, tmp_path):
    pip = virtual_environment / "bin/pip"
    command = virtual_environment / "bin/uqdyn"
    target = f"git+{ROOT.as_uri()}"
    if source == "wheel":
        run_checked(pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT)
        (target,) = tmp_path.glob("*.whl")
    run_checked(pip, "uninstall", "--yes", "uqdyn")
    run_checked(pip, "install", *CONSTRAINTS, target)

    def read_modification_times():
        return {
            path: path.stat().st_mtime for path in virtual_environment.rglob("*") if path.is_file()
        }

    modification_times = read_modification_times()
    make_valve_table().to_csv(tmp_path / "log.csv")
    make_wave_run(1.0, 250).to_netcdf(tmp_path / "run.nc", engine="h5netcdf")
    assert "U1" in run_checked(command, "figures", "02", "30", "--out", "figures", cwd=tmp_path)
    run_checked(command, "forecast", "log.csv", "--out", "table", cwd=tmp_path)
    run_checked(command, "rom", "run.nc", "--out", "field", cwd=tmp_path)
    assert (tmp_path / "table/report.html").exists()
    assert (tmp_path / "field/forecast.nc").exists()
    assert read_modification_times() == modification_times


@pytest.mark.skipif(not shutil.which("micromamba"), reason="needs micromamba")
def test_conda_environment_runs_notebook(tmp_path):
    clone = tmp_path / "clone"
    run_checked("git", "clone", ROOT, clone)
    prefix = "--prefix", tmp_path / "environment"
    run_checked("micromamba", "create", "--yes", "--file", "environment.yml", *prefix, cwd=clone)
    assert "U1" in run_checked("micromamba", "run", *prefix, "uqdyn", "figures", "02", cwd=clone)


@define_job("square_after_delay", revision=1, minutes=0)
def square_after_delay(*, value):
    time.sleep(1.5)
    return {"square": value**2, "process": os.getpid()}


def test_cluster_finishes_jobs_after_worker_is_killed(tmp_path, monkeypatch):
    from distributed import LocalCluster

    with LocalCluster(
        host="127.0.0.1", n_workers=2, threads_per_worker=1, dashboard_address=None
    ) as cluster:
        monkeypatch.setenv(SCHEDULER_VARIABLE, cluster.scheduler_address)
        killed_process_id = cluster.workers[0].pid

        def kill_worker_after_first_result():
            while not list(tmp_path.rglob("*.json")):
                time.sleep(0.05)
            os.kill(killed_process_id, signal.SIGKILL)

        threading.Thread(target=kill_worker_after_first_result, daemon=True).start()
        store = Store(None, tmp_path / "results", tmp_path / "cache", allow_training=True)
        results = store.load_results([square_after_delay(value=value) for value in range(10)])
        assert [result["square"] for result in results] == [value**2 for value in range(10)]
        assert os.getpid() not in {result["process"] for result in results}
        assert killed_process_id not in {worker.pid for worker in cluster.workers.values()}

        options = "--profile", "smoke", "--scheduler", cluster.scheduler_address, "--out", tmp_path
        initial_task_count = cluster.scheduler.n_tasks
        assert "U1" in run_checked(*UQDYN_COMMAND, "figures", "02", *options)
        assert cluster.scheduler.n_tasks > initial_task_count


@define_job("draw_slowly", revision=1, minutes=0)
def draw_slowly(*, seed):
    """Draw from torch's process-wide generator, and yield to other threads between draws."""
    torch.manual_seed(seed)
    draws = []
    for _ in range(5):
        time.sleep(0.05)
        draws.append(torch.rand(()).item())
    return {"draws": draws, "thread": threading.get_ident()}


def test_two_thread_worker_results_equal_serial_results(tmp_path, monkeypatch):
    from distributed import LocalCluster

    jobs = [draw_slowly(seed=seed) for seed in range(6)]
    expected = [job.compute(**job.arguments)["draws"] for job in jobs]
    with LocalCluster(
        host="127.0.0.1", n_workers=1, threads_per_worker=2, dashboard_address=None
    ) as cluster:
        monkeypatch.setenv(SCHEDULER_VARIABLE, cluster.scheduler_address)
        results = Store(None, tmp_path, tmp_path, allow_training=True).load_results(jobs)
    assert len({result["thread"] for result in results}) == 2
    assert [result["draws"] for result in results] == expected


def test_killed_run_resumes_in_two_concurrent_commands(tmp_path):
    command = [*UQDYN_COMMAND, "figures", "02", "--profile", "smoke", "--out", tmp_path]
    killed = subprocess.Popen(command, start_new_session=True)
    while not (finished := list(tmp_path.glob("data/cache/*/*.json"))):
        time.sleep(0.05)
    descendants = psutil.Process(killed.pid).children(recursive=True)
    killed.kill()
    killed.wait()
    assert not psutil.wait_procs(descendants, timeout=60)[1], "kernels or workers outlived the run"
    modification_time = finished[0].stat().st_mtime_ns
    concurrent_processes = [subprocess.Popen(command) for _ in range(2)]
    assert [process.wait() for process in concurrent_processes] == [0, 0]
    assert finished[0].stat().st_mtime_ns == modification_time
    assert list(pd.read_csv(tmp_path / "figures/claims.csv").id) == ["U1"]


def measure_peak_gigabytes(*arguments):
    """Return the peak resident memory of the command and its kernel, excluding mapped files."""
    process = psutil.Popen([*UQDYN_COMMAND, *map(str, arguments)])
    peak = 0
    while process.poll() is None:
        with suppress(psutil.NoSuchProcess):
            memory_usage = [
                member.memory_info() for member in (process, *process.children(recursive=True))
            ]
            peak = max(peak, sum(memory.rss - memory.shared for memory in memory_usage) / 1e9)
        time.sleep(0.02)
    assert process.returncode == 0
    print(f"{arguments[0]}: {peak:.2f} GB")
    return peak


def test_10_gb_snapshot_file_peak_memory_is_below_3_gb(tmp_path):
    x = np.linspace(0, 20, 1000, dtype="f")[:, None] + np.linspace(0, 3, 1000, dtype="f")
    sine, cosine = np.sin(x), np.cos(x)
    path = tmp_path / "large.h5"
    try:
        with h5py.File(path, "w") as file:
            file["t"] = np.arange(2500.0)
            field = file.create_dataset("u", (2500, *x.shape), "f")
            for step in range(2500):
                field[step] = sine * float(np.cos(0.2 * step)) - cosine * float(np.sin(0.2 * step))
        assert path.stat().st_size >= 1e10
        assert measure_peak_gigabytes("rom", path, "--out", tmp_path) < 3
    finally:
        path.unlink()
    np.testing.assert_allclose(
        xr.load_dataset(tmp_path / "forecast.nc").u[9], np.sin(x - 0.2 * 2509), atol=5e-3
    )


def test_5_million_row_table_peak_memory_is_below_3_gb(tmp_path):
    table = pyarrow.Table.from_pandas(uqdyn.simulate_dsmts(5_000_000).reset_index())
    pyarrow.csv.write_csv(table, tmp_path / "data.csv")
    del table
    try:
        assert measure_peak_gigabytes("forecast", tmp_path / "data.csv", "--out", tmp_path) < 3
    finally:
        (tmp_path / "data.csv").unlink()
    assert uqdyn.load(tmp_path / "model").equations["bed1"] == "Δbed1 = 1 aimp − 0.01 bed1₋₁"
