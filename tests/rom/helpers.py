"""Runs with known dynamics, and the fits and metrics that the tests of `uqdyn.rom` use."""

import numpy as np
import xarray as xr

import uqdyn
from tests.factories import SMALL_RECIPE
from uqdyn.rom.preprocessing import reduce_runs

X = np.linspace(0, 2 * np.pi, 12, endpoint=False)
FINE_X = np.linspace(0, 2 * np.pi, 32, endpoint=False)
TRAINING_LENGTH = 100
STEP_COUNT = 12
HISTORY = {"time": slice(TRAINING_LENGTH)}
FUTURE = {"time": slice(TRAINING_LENGTH, None)}
BACKGROUND = xr.DataArray(1e5 - 2000 * X, {"x": X})
COMPONENTS = ["u", "v", "w"]


def make_hopf_run(rate, time=None, phase=0.0):
    """Return a closed-form Stuart–Landau transient, with a second harmonic and a mean flow."""
    time = np.arange(700) * 0.25 if time is None else time
    t = time[:, None]
    saturation = 1 + 0.01 * np.expm1(0.2 * rate * t)
    r = 0.1 * np.exp(0.1 * rate * t) / np.sqrt(saturation)
    angle = phase + rate**0.3 * t + 0.5 * np.log(saturation) - (1 + 0.1 * rate) * FINE_X
    u = 2 + r * np.cos(angle) + r**2 * (0.3 * np.sin(2 * angle) + 0.5 * np.cos(FINE_X))
    fields = {"u": (("time", "x"), u), "v": (("time", "x"), r * np.sin(angle))}
    return xr.Dataset(fields, {"time": time, "x": FINE_X, "rate": rate})


def make_heat_run(diffusivity):
    """Return three decaying Fourier modes of the heat equation."""
    t = np.arange(200)[:, None] * 0.05
    return sum(np.exp(-diffusivity * n**2 * t) * np.sin(n * FINE_X) / n for n in (1, 2, 3))


def make_phase(speed=1.0):
    time = np.arange(TRAINING_LENGTH + STEP_COUNT) * 0.7
    return xr.DataArray(X - speed * time[:, None], {"time": time, "x": X}, ("time", "x"))


def make_vector_run():
    phases = xr.DataArray([0.0, 1.0, 2.5], {"component": COMPONENTS})
    return np.sin(make_phase() + phases) + 3 * phases


def fit_small_rom(runs, model="oscillator", **options):
    return uqdyn.fit_rom(runs, model=model, recipe=SMALL_RECIPE, budget=0.01, **options)


def reduce_data(runs, parameters=None, weights=None, mode_count=16):
    return reduce_runs(runs, parameters, mode_count=mode_count, weights=weights, min_length=16)


def reload_model(model, directory):
    model.save(directory / "model")
    return uqdyn.load(directory / "model")


def forecast_run(model, run, start=0, length=10):
    """Return the forecast from `length` snapshots at `start` of `run`, and the truth."""
    truth = run.isel(time=slice(start + length, None))
    history = run.isel(time=slice(start, start + length))
    return model.predict(history, steps=truth.sizes["time"]), truth


def compute_relative_error(forecast, truth):
    return float(((forecast.mean.u - truth.u) ** 2).mean() / truth.u.var("time").mean())


def compute_coverage(forecast, truth):
    lower, upper = forecast.interval(0.95)
    return float(((lower.u <= truth.u) & (truth.u <= upper.u)).mean())


def compute_spread_error_ratio(forecast, truth):
    """Return the RMS predicted std over the RMS error, which is 1 for a calibrated forecast."""
    return float(np.sqrt((forecast.std.u**2).mean() / ((forecast.mean.u - truth.u) ** 2).mean()))
