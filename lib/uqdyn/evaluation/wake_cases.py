"""The flows on which the default ROM is evaluated. No held-out flow was used to design it."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from uqdyn.core import metrics
from uqdyn.core.serialization import declare_stored_keys
from uqdyn.experiments.updrom import sweeps
from uqdyn.experiments.updrom.wake_jobs import Wake
from uqdyn.systems.wake.flow import SNAPSHOT_INTERVAL

HISTORY_LENGTH = 10
FLUCTUATION_STRIDE = 7  # fluctuations are estimated from every seventh snapshot
Points = tuple[tuple[float, float], ...]  # (Re, aspect ratio) pairs


def _make_points(reynolds: tuple[float, ...], aspect_ratio: float = 1.35) -> Points:
    return tuple((value, aspect_ratio) for value in reynolds)


TEN_REYNOLDS_POINTS = _make_points(sweeps.TEN_REYNOLDS)
TRAINING_POINTS = {
    "two runs": _make_points(sweeps.TWO_RUN_REYNOLDS),
    "eight runs": _make_points(sweeps.EIGHT_RUN_REYNOLDS),
    "two parameters": sweeps.GRID_TRAINING,
}
# The pairs are a Latin hypercube in the box of the shedding training runs.
HELD_OUT_POINTS: dict[str, Points] = {
    "eight runs": _make_points((64, 68, 75, 85, 96, 103, 114, 126, 137)),
    "two parameters": tuple(
        (round(65 + 30 * (n + 0.5) / 9, 1), round(0.9375 + 0.375 * ((4 * n + 2) % 9 + 0.5) / 9, 3))
        for n in range(9)
    ),
}
OUT_OF_RANGE_POINTS: dict[str, Points] = {
    "two runs": _make_points((64, 75, 85, 126, 137, 155)),
    "eight runs": _make_points((147, 162, 178)),
    "two parameters": ((60, 0.88), (78, 0.82), (100, 1.4), (115, 1.15)),
}
GRID_POINTS = tuple(
    (re, ratio) for ratio in sweeps.GRID_ASPECT_RATIOS for re in sweeps.GRID_REYNOLDS
)


@declare_stored_keys(
    stride="every", training_start="training_start", test_start="test_start", noise_fraction="noise"
)
@dataclass(frozen=True)
class ObservationConfig:
    """The sampling and noise of a run. By default even snapshots train and odd ones test."""

    stride: int = 2  # the stride, in snapshots
    training_start: float = 0  # time
    test_start: float = 0  # time
    noise_fraction: float = 0  # the noise's std over `compute_fluctuation_rms`

    def simulate_training_run(self, wake: Wake) -> xr.Dataset:
        """Return the training snapshots of `wake`, with noise."""
        start_index = round(self.training_start / SNAPSHOT_INTERVAL)
        return self.add_noise(wake.simulate_snapshots(start_index, self.stride), wake)

    def simulate_test_run(self, wake: Wake) -> xr.Dataset:
        """Return the test snapshots of `wake`, without noise."""
        return wake.simulate_snapshots(round(self.test_start / SNAPSHOT_INTERVAL) + 1, self.stride)

    def add_noise(self, run: xr.Dataset, wake: Wake) -> xr.Dataset:
        """Return `run` plus white Gaussian noise, seeded by the Reynolds number of `wake`."""
        if not self.noise_fraction:
            return run
        rng = np.random.default_rng(round(100 * wake.reynolds))
        std = np.float32(self.noise_fraction * compute_fluctuation_rms(run))
        return run.map(lambda field: field + std * rng.standard_normal(field.shape, np.float32))


def compute_fluctuation_rms(run: xr.Dataset) -> float:
    """Return the RMS, over the fluctuating cells of `run`, of their standard deviation in time."""
    strided = run.isel(time=slice(None, None, FLUCTUATION_STRIDE))
    fields = strided.to_dataarray().transpose("time", ...).values
    return float(np.sqrt(fields.var(axis=0)[metrics.find_fluctuating_cells(fields)].mean()))


def sample_initial_design(seed: int, points: Points) -> list[int]:
    """Return the indices of two random `points` that differ in both parameters."""
    order = np.random.default_rng(seed).permutation(len(points)).tolist()
    first = order[0]
    second = next(index for index in order if np.not_equal(points[index], points[first]).all())
    return [first, second]
