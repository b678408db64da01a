"""Simulated velocity probes in the wake, for evaluating data assimilation."""

import numpy as np
import pandas as pd
import xarray as xr

from uqdyn.core.metrics import find_fluctuating_cells
from uqdyn.evaluation.wake_cases import FLUCTUATION_STRIDE, compute_fluctuation_rms
from uqdyn.experiments.updrom.rom_scores import stack_components
from uqdyn.rom.prediction import Prediction

PROBE_NOISE_FRACTION = 0.05


def randomize_probes(
    probes: pd.DataFrame, forecast: Prediction, rng: np.random.Generator
) -> pd.DataFrame:
    """Return `probes` moved to random cells in which `forecast`'s mean + std fluctuates."""
    strided = forecast[::FLUCTUATION_STRIDE]
    envelope = strided.std + strided.mean
    cells = np.argwhere(find_fluctuating_cells(stack_components(envelope)))
    components, x_indices, y_indices = rng.permutation(cells)[: len(probes)].T
    return probes.assign(
        variable=np.array(["u", "v"])[components], x=envelope.x[x_indices], y=envelope.y[y_indices]
    )


def simulate_probe_readings(
    truth: xr.Dataset, probes: pd.DataFrame, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return noisy readings of `truth`, (time, probe), and the std of their noise, (probe,).

    The std is 5 % of the larger of the probe's fluctuation and the wake's RMS fluctuation.
    """
    exact = np.array(
        [truth[probe.variable].sel(x=probe.x, y=probe.y) for probe in probes.itertuples()]
    ).T
    noise_std = PROBE_NOISE_FRACTION * np.maximum(exact.std(axis=0), compute_fluctuation_rms(truth))
    return exact + noise_std * rng.standard_normal(exact.shape), noise_std
