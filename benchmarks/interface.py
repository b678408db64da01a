"""Time and memory of each public function and command, on synthetic data."""

import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import h5py
import numpy as np
import pandas as pd
import scipy.io
import xarray as xr

import uqdyn
from benchmarks.timing import measure_min_seconds, measure_time_and_memory
from uqdyn.experiments import runner
from uqdyn.experiments.execution import execute_notebook

SNAPSHOT_COUNT = 400
ROW_COUNT = 6000
ROWS_PER_DAY = 96


def make_wave_run(snapshot_count=SNAPSHOT_COUNT, x_count=200):
    """Return a growing, steepening wave, with noise that keeps the POD basis large."""
    coordinates = {
        "time": np.arange(snapshot_count) / 4,
        "x": np.linspace(0, 9, x_count),
        "y": np.arange(100),
    }
    grid = xr.Dataset(coords=coordinates).astype("f")
    amplitude = np.exp(-((grid.y / 25 - 2) ** 2)) / np.sqrt(1 + 50 * np.exp(-0.3 * grid.time))
    height = np.exp(amplitude.astype("f") * np.sin(grid.x - 1.3 * grid.time).astype("f"))
    height = height.transpose("time", "x", "y")
    noise = np.random.default_rng(0).standard_normal(height.shape, np.float32)
    return xr.Dataset({"height": height + np.float32(1e-3) * noise})


def make_tank_table(row_count=ROW_COUNT, channel_count=6):
    """Return the noisy levels of a ring of tanks under a daily load.

    No polynomial equation fits them exactly, so `fit_forecaster` tries every candidate model.
    """
    rng = np.random.default_rng(0)
    levels = np.zeros((row_count, channel_count))
    for row in range(1, row_count):
        inflow = np.tanh(np.roll(levels[row - 1], 1)) + np.sin(row * 2 * np.pi / ROWS_PER_DAY)
        levels[row] = 0.9 * levels[row - 1] + 0.08 * inflow + rng.normal(0, 0.05, channel_count)
    times = pd.date_range("2024-01-13", periods=row_count, freq="15min", name="time")
    return pd.DataFrame(levels + rng.normal(0, 0.03, levels.shape), times).add_prefix("level ")


class Recorder:
    """Collects the formatted processor time and memory of calls in `measurements`, by label."""

    def __init__(self):
        self.measurements = {}

    def record_call(self, label, function):
        """Measure `function`, and return its result."""
        result, seconds, megabytes = measure_time_and_memory(function)
        self.measurements[label] = f"{seconds:.2f} s, {megabytes:.0f} MB"
        return result


def measure_fields():
    sizes = {
        "400 snapshots of 20,000 values": {},
        "10 × snapshots": {"snapshot_count": 4000},
        "10 × values": {"x_count": 2000},
    }
    return _measure_sizes(_record_field_calls, make_wave_run, sizes)


def measure_tables():
    sizes = {
        "6,000 rows of 6 channels": {},
        "10 × rows": {"row_count": 60_000},
        "10 × channels": {"channel_count": 60},
    }
    return _measure_sizes(_record_table_calls, make_tank_table, sizes)


def measure_commands():
    """Return wall-clock seconds, because commands and notebooks run in other processes."""
    small, large = (
        _measure_report_commands(length_factor=1),
        _measure_report_commands(length_factor=10),
    )
    small["`uqdyn --help`"] = _format_wall_seconds(partial(_run_python, "-m", "uqdyn", "--help"), 5)
    small["`import uqdyn`"] = _format_wall_seconds(partial(_run_python, "-c", "import uqdyn"), 5)
    return pd.DataFrame({"small, s": small, "10 × as long, s": large}).reset_index(names="run")


def _measure_report_commands(length_factor):
    """Return the times of both report commands and their notebooks, by label."""
    seconds = {}
    with tempfile.TemporaryDirectory() as directory_name:
        directory = Path(directory_name)
        run_path, table_path = directory / "run.nc", directory / "log.csv"
        make_wave_run(SNAPSHOT_COUNT * length_factor).to_netcdf(run_path, engine="h5netcdf")
        make_tank_table(ROW_COUNT * length_factor).to_csv(table_path)
        for command, prefix, path in ("rom", "30", run_path), ("forecast", "31", table_path):
            output_directory = directory / command
            run_command = partial(
                _run_python, "-m", "uqdyn", command, path, "--out", output_directory
            )
            seconds[f"`uqdyn {command}`"] = _format_wall_seconds(run_command)
            seconds[f"`uqdyn {command} --model`"] = _format_wall_seconds(
                partial(run_command, "--model", output_directory / "model")
            )
            (source,) = runner.select_notebooks([prefix])
            parameters = {"files": [str(path)], "out": directory_name}
            seconds[f"notebook {prefix}"] = _format_wall_seconds(
                partial(execute_notebook, source, parameters)
            )
    return seconds


def _run_python(*arguments):
    subprocess.run([sys.executable, *arguments], check=True, stdout=subprocess.DEVNULL)


def _format_wall_seconds(function, repeat_count=1):
    return f"{measure_min_seconds(function, repeat_count, time.perf_counter):.3g}"


def _measure_sizes(record_calls, make_data, sizes):
    """Return a table with one row per call and one column per entry of `sizes`.

    Args:
        record_calls: Function of the data, a temporary directory and a `Recorder`.
        make_data: Function that returns the data.
        sizes: The keyword arguments of `make_data`, by column label.
    """
    for name in uqdyn.__all__:
        getattr(uqdyn, name)  # excludes the lazy imports from the times
    columns = {}
    for label, size in sizes.items():
        recorder = Recorder()
        with tempfile.TemporaryDirectory() as directory:
            record_calls(make_data(**size), Path(directory), recorder)
        columns[label] = recorder.measurements
    return pd.DataFrame(columns).reset_index(names="call")


def _read_and_average(path):
    options = {} if path.suffix == ".nc" else {"time_axis": 0}
    return uqdyn.read_snapshots(path, **options).mean(skipna=False)


def _record_field_calls(run, directory, recorder):
    values = run.height.values
    run.to_netcdf(directory / "run.nc", engine="h5netcdf")
    with h5py.File(directory / "run.h5", "w") as file:
        file["height"] = values
    np.save(directory / "run.npy", values)
    np.savez(directory / "run.npz", height=values)
    scipy.io.savemat(directory / "run.mat", {"height": values})
    for path in sorted(directory.iterdir()):
        recorder.record_call(f"read and average `{path.suffix}`", partial(_read_and_average, path))
    rom = recorder.record_call("`fit_rom`", partial(uqdyn.fit_rom, run))
    prediction = _record_prediction_calls(rom, run, directory, recorder)
    probes = recorder.record_call("`place_probes`", partial(uqdyn.place_probes, prediction, 16))
    readings = np.array(
        [prediction.mean.height.sel(x=probe.x, y=probe.y) for probe in probes.itertuples()]
    ).T
    recorder.record_call(
        "`assimilate`", partial(uqdyn.assimilate, prediction, probes, readings, noise=0.01)
    )


def _record_table_calls(table, directory, recorder):
    table.to_csv(directory / "log.csv")
    table.to_csv(directory / "log.txt", sep="\t")
    table.to_excel(directory / "log.xlsx")
    table.to_parquet(directory / "log.parquet")
    for path in sorted(directory.iterdir()):
        recorder.record_call(f"read `{path.suffix}`", partial(uqdyn.read_table, path))
    model = recorder.record_call("`fit_forecaster`", partial(uqdyn.fit_forecaster, table))
    _record_prediction_calls(model, table, directory, recorder)


def _record_prediction_calls(model, history, directory, recorder):
    """Record the calls that both kinds of model support, and return a 100-step prediction."""

    def predict_mean(steps):
        prediction = model.predict(history, steps=steps)
        return prediction, prediction.mean

    def count_samples(prediction):
        return sum(1 for _ in prediction.sample(3))

    for steps in 1000, 100:
        prediction, _ = recorder.record_call(
            f"`predict` and `mean`, {steps} steps", partial(predict_mean, steps)
        )
        recorder.record_call(f"`interval`, {steps} steps", prediction.interval)
        recorder.record_call(f"3 samples, {steps} steps", partial(count_samples, prediction))
    recorder.record_call("`save`", partial(model.save, directory / "model"))
    recorder.record_call("`load`", partial(uqdyn.load, directory / "model"))
    return prediction
