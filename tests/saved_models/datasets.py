"""The data that the committed models were fitted to, and the forecast that is recorded for each.

The recorded forecasts depend on these values, so a dataset must never change. Add a new one.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

import uqdyn
from tests.factories import SMALL_RECIPE, make_valve_table, make_wave_run
from uqdyn.papers.hybrid.config import NetworkConfig

FIELD_KINDS = ("oscillator", "regression", "updrom")
INPUT_KINDS = ("grey box", "state space")
DIRECT_KINDS = ("linear", "hybrid", "transformer")
MODEL_KINDS = FIELD_KINDS + INPUT_KINDS + DIRECT_KINDS
# The default network takes 860 kB a file.
SMALL_NETWORK_CONFIG = partial(NetworkConfig, width=16, layers=2, heads=2)


@dataclass(frozen=True)
class Dataset:
    """`fit(kind)` returns a model for each of `kinds`, and `predict(model)` its forecast.

    `make_update_run()` returns a run that a field model was not fitted to.
    """

    predict: Callable
    kinds: tuple[str, ...] = ()
    fit: Callable | None = None
    make_update_run: Callable | None = None


def make_pressure_run(speed, *, dated):
    """Return a masked, weighted run whose variables differ in offset and in order of magnitude.

    The times are hourly dates if `dated`, and otherwise unevenly spaced numbers.
    """
    rng = np.random.default_rng(round(100 * speed))
    step_count, cell_count = 160, 7
    time = 0.4 * (np.arange(step_count) + (0 if dated else rng.uniform(-0.2, 0.2, step_count)))
    x = np.linspace(0, 2, cell_count) ** 2
    phase = x - speed * time[:, None]
    pressure = 101_325 + 400 * (np.sin(phase) + 0.2 * speed * np.sin(2 * phase))
    pressure += rng.normal(0, 4, phase.shape)
    velocity = 1e-3 * (np.cos(phase) + rng.normal(0, 0.01, phase.shape))
    pressure[:, 2] = np.nan
    variables = {
        "pressure": (("time", "x"), pressure, {"units": "Pa"}),
        "velocity": (("time", "x"), velocity, {"units": "m/s"}),
    }
    coordinates = {
        "time": pd.date_range("2024-03-01", periods=step_count, freq="h") if dated else time,
        "x": x,
        "area": ("x", 1 + x),
        "speed": speed,
    }
    return xr.Dataset(variables, coordinates)


def fit_pressure_rom(kind, *, dated):
    runs = [make_pressure_run(speed, dated=dated) for speed in (1.0, 1.2, 1.3, 1.5)]
    return uqdyn.fit_rom(runs, model=kind, weights="area", recipe=SMALL_RECIPE, budget=0.3)


def predict_pressure(model, *, dated):
    return model.predict(make_pressure_run(1.1, dated=dated).isel(time=slice(40)), steps=12)


def make_complex_run():
    """Return a complex wave in months of a 360-day calendar, with a large offset in each cell."""
    rng = np.random.default_rng(0)
    step_count, cell_count = 120, 6
    x = np.linspace(0, 2, cell_count)
    wave = np.exp(1j * (x - 0.5 * np.arange(step_count)[:, None]))
    noise = rng.normal(0, 0.05, wave.shape) + 1j * rng.normal(0, 0.05, wave.shape)
    offsets = (1 + 2j) * 1000 * x
    months = xr.date_range("2001-01-01", periods=step_count, freq="MS", calendar="360_day")
    return xr.DataArray(offsets + wave + noise, {"time": months, "x": x}, name="amplitude")


def make_monthly_table(row_count, seed):
    """Return a monthly table with a switched input, a constant, a text column and a gap."""
    rng = np.random.default_rng(seed)
    pump = (np.cumsum(rng.random(row_count) < 0.15) % 2).astype(float)
    season = np.sin(2 * np.pi * np.arange(row_count) / 12)
    columns = {
        "pump": pump,
        "capacity": 7.5,
        "level": 500 + lfilter([3], [1, -0.8], pump + 0.05 * rng.normal(size=row_count)),
        "site": "north",
        "rainfall": 0.02 * (2 + season + 0.1 * rng.normal(size=row_count)),
    }
    months = pd.date_range("1970-01-01", periods=row_count, freq="MS", name="month")
    return pd.DataFrame(columns, months).drop(months[30])


@patch("uqdyn.papers.extensions.hybrid_sampler.NetworkConfig", SMALL_NETWORK_CONFIG)
def fit_monthly_forecaster(kind):
    return uqdyn.fit_forecaster(
        make_monthly_table(480, seed=0),
        window=24,
        horizon=6,
        inputs=["pump"] if kind in INPUT_KINDS else [],
        model=kind,
        budget=0.2,
    )


def predict_table(model, table, step_count):
    """Forecast the last `step_count` rows of `table`, given the future of the model's inputs."""
    future = table[-step_count:][model.inputs] if model.inputs else None
    return model.predict(table[:-step_count], steps=step_count, future=future)


def make_coarse_wave_run(speed):
    return make_wave_run(speed).u.isel(x=slice(0, None, 6))


def make_pressure_dataset(kinds, *, dated):
    return Dataset(
        predict=partial(predict_pressure, dated=dated),
        kinds=kinds,
        fit=partial(fit_pressure_rom, dated=dated),
        make_update_run=partial(make_pressure_run, 1.8, dated=dated),
    )


DATASETS = {
    "uneven_pressure": make_pressure_dataset(("regression", "updrom"), dated=False),
    "dated_pressure": make_pressure_dataset(("oscillator",), dated=True),
    "complex_calendar": Dataset(
        predict=lambda model: model.predict(make_complex_run()[:40], steps=12),
        kinds=("regression",),
        fit=lambda kind: uqdyn.fit_rom(make_complex_run(), model=kind),
    ),
    # 9 steps exceed the horizon of 6, so the direct models also read their own forecasts.
    "monthly": Dataset(
        predict=lambda model: predict_table(model, make_monthly_table(100, seed=1), 9),
        kinds=INPUT_KINDS + DIRECT_KINDS,
        fit=fit_monthly_forecaster,
    ),
    # The models of these three datasets are committed in formats 1 and 2 only.
    "wave": Dataset(
        predict=lambda model: model.predict(make_wave_run(1.5).isel(time=slice(40)), steps=12),
        make_update_run=partial(make_wave_run, 1.8),
    ),
    "coarse_wave": Dataset(
        predict=lambda model: model.predict(make_coarse_wave_run(1.5)[:40], steps=12),
        make_update_run=partial(make_coarse_wave_run, 1.8),
    ),
    "valve": Dataset(
        predict=lambda model: predict_table(model, make_valve_table(200, seed=1), 10),
    ),
}
