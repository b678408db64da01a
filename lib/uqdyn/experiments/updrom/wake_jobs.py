"""Wake simulations, and the jobs that measure their forces, stability and time signals."""

import os
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy
import xarray as xr

from uqdyn.core.metrics import measure_oscillation
from uqdyn.core.serialization import declare_stored_keys, write_arrays
from uqdyn.experiments.environment import CACHE_DIRECTORY_VARIABLE
from uqdyn.experiments.job import Result, define_job
from uqdyn.systems.wake import flow, steady
from uqdyn.systems.wake.flow import SNAPSHOT_INTERVAL
from uqdyn.systems.wake.grid import HALF_WIDTH
from uqdyn.systems.wake.solver import WakeSolver

SOLVER_REVISION = 1
CIRCLE_PERTURBATION_AMPLITUDE = 0.2


@declare_stored_keys(
    reynolds="reynolds", aspect_ratio="aspect_ratio", duration="duration", revision="revision"
)
@dataclass(frozen=True)
class Wake:
    """The parameters that identify a simulation in a job's key.

    Snapshots aren't cached on disk, because compressing them costs as much as simulating them.
    """

    reynolds: float
    aspect_ratio: float = 1.35
    duration: float = 303.2
    revision: int = SOLVER_REVISION

    @property
    def training_snapshot_count(self) -> int:
        """The length of `simulate_training_run`: the even snapshots in [0, `duration`]."""
        return (flow.RunConfig(self.duration).snapshot_count + 1) // 2

    def simulate(self) -> xr.Dataset:
        """Return the Dataset of `simulate_wake`, starting from a cached steady state if any."""
        config = flow.RunConfig(self.duration)
        solver = _load_or_solve_steady_wake(self.reynolds, self.aspect_ratio)
        return flow.record_run(solver, self.aspect_ratio, config)

    def simulate_training_run(self) -> xr.Dataset:
        """Return u and v at the even snapshots, which the paper trains on."""
        return self.simulate_snapshots(0, 2)

    def simulate_test_run(self) -> xr.Dataset:
        """Return u and v at the odd snapshots, which the paper tests on."""
        return self.simulate_snapshots(1, 2)

    def simulate_training_and_test_runs(
        self, test_duration: float
    ) -> tuple[xr.Dataset, xr.Dataset]:
        """Return the training run and a test run of `test_duration`, from one simulation."""
        if test_duration < self.duration:
            raise ValueError(
                f"`test_duration` must be at least the duration {self.duration}; "
                f"got {test_duration}."
            )
        run = replace(self, duration=test_duration).simulate()
        return (
            _copy_velocity(run, slice(0, 2 * self.training_snapshot_count, 2)),
            _copy_velocity(run, slice(1, None, 2)),
        )

    def simulate_snapshots(self, start_index: int, stride: int) -> xr.Dataset:
        """Return u and v at every `stride`-th snapshot from `start_index`."""
        return _copy_velocity(self.simulate(), slice(start_index, None, stride))


def _copy_velocity(run: xr.Dataset, snapshots: slice) -> xr.Dataset:
    """Copy u and v at `snapshots`, so that the memory of the full run can be released."""
    return run[["u", "v"]].isel(time=snapshots).copy(deep=True)


def _load_or_solve_steady_wake(reynolds: float, aspect_ratio: float) -> WakeSolver:
    """Return `solve_steady_wake` at these parameters, cached on disk if UQDYN_CACHE_DIR is set.

    Concurrent processes may solve the same state twice, but each replaces the file atomically.
    """
    cache_directory = os.environ.get(CACHE_DIRECTORY_VARIABLE)
    if not cache_directory:
        return steady.solve_steady_wake(reynolds=reynolds, aspect_ratio=aspect_ratio)
    key = f"revision{SOLVER_REVISION}-reynolds{float(reynolds)}-aspect{float(aspect_ratio)}"
    path = Path(cache_directory) / "steady_wakes" / f"{key}.safetensors"
    if path.exists():
        arrays = safetensors.numpy.load_file(path)
        solver = steady.build_wake_solver(reynolds=reynolds, aspect_ratio=aspect_ratio)
        solver.state[:], solver.streamfunction[:] = arrays["state"], arrays["streamfunction"]
    else:
        solver = steady.solve_steady_wake(reynolds=reynolds, aspect_ratio=aspect_ratio)
        write_arrays(path, {"state": solver.state, "streamfunction": solver.streamfunction})
    return solver


def compute_kinetic_energy(fields: xr.Dataset) -> xr.DataArray:
    """Return k = ½ mean(u² + v²) over the cells, without area weights, as in the paper."""
    return (fields.u**2 + fields.v**2).mean(["x", "y"], skipna=False) / 2


@define_job("circle_forces", revision=SOLVER_REVISION, minutes=0.5, uses_torch=False)
def measure_circle_forces(
    *, reynolds: float, duration: float, refinement: float = 1, half_width: float = HALF_WIDTH
) -> Result:
    """Measure the circular cylinder's benchmark quantities, to validate the solver.

    Returns:
        "wake_length" and "steady_drag" of the steady solution. Over the last third of a perturbed
        run: the Hann-weighted mean "drag", the "lift" amplitude and the "strouhal" number.
    """
    solver = steady.solve_steady_wake(
        reynolds=reynolds, aspect_ratio=1, refinement=refinement, half_width=half_width
    )
    steady_result = {
        "wake_length": steady.compute_recirculation_length(solver, 1),
        "steady_drag": solver.advance(1, SNAPSHOT_INTERVAL)[0, 0],
    }
    flow.add_perturbation(solver, CIRCLE_PERTURBATION_AMPLITUDE)
    sample_count = duration / SNAPSHOT_INTERVAL
    forces = solver.advance(round(sample_count), SNAPSHOT_INTERVAL)
    drag, lift = forces[-round(sample_count / 3) :].T
    amplitude, strouhal = measure_oscillation(lift, SNAPSHOT_INTERVAL)
    mean_drag = np.average(drag, weights=np.hanning(len(drag)))
    return steady_result | {"drag": mean_drag, "lift": amplitude, "strouhal": strouhal}


@define_job("stability", revision=SOLVER_REVISION, minutes=0.03, uses_torch=False)
def measure_stability(*, reynolds: float, aspect_ratio: float) -> Result:
    """Return the "growth_rate" and "strouhal" number of the steady wake's leading eigenmode."""
    eigenvalue = flow.estimate_leading_eigenvalue(reynolds=reynolds, aspect_ratio=aspect_ratio)
    return {"growth_rate": eigenvalue.real, "strouhal": eigenvalue.imag / (2 * np.pi)}


@define_job("signals", revision=SOLVER_REVISION, minutes=0.05, uses_torch=False)
def record_wake_signals(*, wake: Wake) -> Result:
    """Return the "time", kinetic "energy" and "lift" at every snapshot of `wake`."""
    run = wake.simulate()
    return {
        "time": run.time.values,
        "energy": compute_kinetic_energy(run).values,
        "lift": run.lift.values,
    }


def estimate_critical_reynolds(reynolds: Any, growth_rates: Any) -> float:
    """Return the Re of zero growth, from a quadratic fit of `reynolds` against `growth_rates`.

    Raises:
        ValueError: If `growth_rates` don't change sign.
    """
    if not min(growth_rates) < 0 < max(growth_rates):
        raise ValueError(
            f"`growth_rates` don't change sign: they range from {min(growth_rates):g} "
            f"to {max(growth_rates):g}."
        )
    return float(np.polynomial.Polynomial.fit(growth_rates, reynolds, 2)(0))
