"""Synthetic data with known dynamics, and small UP-dROM recipes."""

from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr
from scipy.signal import lfilter

from uqdyn.papers.extensions.staged_recipes import StagedTrainingConfig, TrainingStage
from uqdyn.papers.updrom.config import Architecture, TrainingConfig

SMALL_RECIPE = StagedTrainingConfig(
    Architecture(
        mode_count=8,
        hidden_sizes=(32, 32),
        latent_size=3,
        lookback=4,
        width=16,
        head_count=2,
        increments=True,
    ),
    (
        TrainingStage("vae", 500, 0, 64, 1e-2),
        TrainingStage("both", 100, 2, 16, 2e-3),
        TrainingStage("dynamics", 300, 8, 16, 1e-2),
    ),
)
SMALL_PUBLISHED_RECIPE = TrainingConfig(
    replace(SMALL_RECIPE.architecture, increments=False),
    step_count=600,
    horizon=3,
    batch_size=16,
    parameter_references={"speed": 2},
    learning_rate=1e-2,
    decoded_count=32,
)


def make_wave_run(speed, length=120, shape=0.0):
    """Return a travelling wave on 24 points, with `length` snapshots 0.25 apart.

    u = 2 + sin θ + `shape` · sin 2θ and v = cos θ, with θ = x − `speed` · t.
    """
    time = np.arange(length) * 0.25
    x = np.linspace(0, 2 * np.pi, 24, endpoint=False)
    phase = x - speed * time[:, None]
    u = 2 + np.sin(phase) + shape * np.sin(2 * phase)
    fields = {"u": (("time", "x"), u, {"units": "m/s"}), "v": (("time", "x"), np.cos(phase))}
    return xr.Dataset(fields, {"time": time, "x": x, "speed": speed})


def make_valve_table(rows=1500, seed=0):
    """Return `rows` minutes of a randomly switched binary valve and its first-order response.

    level[t] = 0.9 · level[t − 1] + 0.3 · valve[t], without noise.
    """
    rng = np.random.default_rng(seed)
    valve = (np.cumsum(rng.random(rows) < 0.05) % 2).astype(float)
    times = pd.date_range("2024-03-01", periods=rows, freq="min", name="time")
    return pd.DataFrame({"valve": valve, "level": lfilter([0.3], [1, -0.9], valve)}, times)
