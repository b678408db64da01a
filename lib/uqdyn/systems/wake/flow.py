"""Unsteady flow past an ellipse: runs from the perturbed steady solution, and its stability."""

from dataclasses import dataclass

import numpy as np
import xarray as xr

from uqdyn.core.progress import track_progress
from uqdyn.systems.snapshots import count_snapshots
from uqdyn.systems.wake.grid import compute_midpoints
from uqdyn.systems.wake.solver import WakeSolver
from uqdyn.systems.wake.steady import check_range, solve_steady_wake

MAX_SNAPSHOT_COUNT = 40_000  # 4.2 GB
MAX_DURATION = 100_000
MIN_SNAPSHOT_INTERVAL = 1e-3
SNAPSHOT_INTERVAL = 0.1
SNAPSHOTS_PER_BATCH = 256  # between updates of the progress bar

PERTURBATION = 0.05
MAX_PERTURBATION = 0.5
PERTURBATION_X = 2

# Heuristics of the eigenvalue estimate: a perturbation that stays in the linear regime, and the
# lift samples, one per time unit, to take and to discard while the other modes decay.
LINEAR_PERTURBATION = 1e-9
LIFT_SAMPLE_COUNT, TRANSIENT_SAMPLE_COUNT = 90, 50


def simulate_wake(
    *,
    reynolds: float,
    aspect_ratio: float = 1.35,
    duration: float = 303.2,
    snapshot_interval: float = SNAPSHOT_INTERVAL,
    perturbation: float = PERTURBATION,
) -> xr.Dataset:
    """Solve ∂u/∂t + u·∇u = −∇p + ∇²u / Re, ∇·u = 0 past an ellipse, from the perturbed steady flow.

    Lengths are in body heights and speeds in units of the free stream.

    Args:
        reynolds: Reynolds number Re, from 20 to 180.
        aspect_ratio: The ellipse's streamwise length over its height, from 0.75 to 1.5.
        duration: Upper limit on the time of the last snapshot. The first is at time 0.
        snapshot_interval: Time between snapshots, at least 0.001.
        perturbation: Peak of the initial disturbance in v, from −0.5 to 0.5.

    Returns:
        `u` and `v` on (time, x, y), at the centres of 131 × 100 cells, and the coefficients `drag`
        and `lift` on time, with `reynolds` and `aspect_ratio` as scalar coordinates.

    Raises:
        ValueError: An argument is out of range, or there would be more than 40,000 snapshots.
    """
    config = RunConfig(duration, snapshot_interval, perturbation)
    solver = solve_steady_wake(reynolds=reynolds, aspect_ratio=aspect_ratio)
    return record_run(solver, aspect_ratio, config)


@dataclass(frozen=True)
class RunConfig:
    """The arguments of `simulate_wake` that do not affect the steady solution, validated."""

    duration: float
    snapshot_interval: float = SNAPSHOT_INTERVAL
    perturbation: float = PERTURBATION

    def __post_init__(self) -> None:
        check_range("duration", self.duration, (0, MAX_DURATION))
        check_range(
            "snapshot_interval", self.snapshot_interval, (MIN_SNAPSHOT_INTERVAL, MAX_DURATION)
        )
        check_range("perturbation", self.perturbation, (-MAX_PERTURBATION, MAX_PERTURBATION))
        if self.snapshot_count > MAX_SNAPSHOT_COUNT:
            raise ValueError(
                f"duration={self.duration} and snapshot_interval={self.snapshot_interval} give "
                f"{self.snapshot_count:,} snapshots; the limit is {MAX_SNAPSHOT_COUNT:,}. "
                "Decrease `duration` or increase `snapshot_interval`."
            )

    @property
    def snapshot_count(self) -> int:
        return count_snapshots(self.duration, self.snapshot_interval)


def record_run(solver: WakeSolver, aspect_ratio: float, config: RunConfig) -> xr.Dataset:
    """Perturb and advance `solver` in place, and return the Dataset described in `simulate_wake`.

    Args:
        solver: A single-precision solver at the steady solution.
        aspect_ratio: That of the solver's body, for the Dataset's coordinate.
        config: The perturbation and the output times.
    """
    add_perturbation(solver, config.perturbation)
    x, y = compute_midpoints(solver.grid.x), compute_midpoints(solver.grid.y)
    u, v = np.empty((2, config.snapshot_count, len(x), len(y)), np.float32)
    forces = np.empty((config.snapshot_count, 2))
    batch_starts = range(0, config.snapshot_count, SNAPSHOTS_PER_BATCH)
    for start in track_progress(batch_starts, f"wake at Re {solver.reynolds:g}"):
        batch = slice(start, start + SNAPSHOTS_PER_BATCH)
        forces[batch] = solver.advance(
            len(u[batch]), config.snapshot_interval, (u[batch], v[batch])
        )
    return xr.Dataset(
        {
            "u": (("time", "x", "y"), u),
            "v": (("time", "x", "y"), v),
            "drag": ("time", forces[:, 0]),
            "lift": ("time", forces[:, 1]),
        },
        coords={
            "time": np.arange(config.snapshot_count) * float(config.snapshot_interval),
            "x": x,
            "y": y,
            "reynolds": float(solver.reynolds),
            "aspect_ratio": float(aspect_ratio),
        },
    )


def add_perturbation(solver: WakeSolver, amplitude: float) -> None:
    """Add to `solver` a divergence-free disturbance whose v peaks at `amplitude`.

    Its streamfunction is ψ = −amplitude · (x − x₀) exp(−r²), with r measured from (x₀, 0) and
    x₀ = PERTURBATION_X.
    """

    def compute_vorticity(x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return ω = −∇²ψ."""
        offset_x = x - PERTURBATION_X
        squared_radius = offset_x**2 + y**2
        return amplitude * offset_x * (4 * squared_radius - 8) * np.exp(-squared_radius)

    solver.add_vorticity(compute_vorticity)


def estimate_leading_eigenvalue(*, reynolds: float, aspect_ratio: float) -> complex:
    """Estimate the eigenvalue λ = σ + iω of the shedding mode by Prony's method.

    After an infinitesimal perturbation, the lift at unit intervals is c exp(λn) + c.c. It therefore
    obeys L[n] = a L[n − 1] + b L[n − 2], and z² − az − b has the roots exp(λ) and its conjugate.
    `reynolds` and `aspect_ratio`, and the errors raised, are those of `solve_steady_wake`.
    """
    solver = solve_steady_wake(reynolds=reynolds, aspect_ratio=aspect_ratio, dtype=np.float64)
    add_perturbation(solver, LINEAR_PERTURBATION)
    lift = solver.advance(LIFT_SAMPLE_COUNT, 1.0)[TRANSIENT_SAMPLE_COUNT:, 1]
    coefficients = np.linalg.lstsq(np.c_[lift[1:-1], lift[:-2]], lift[2:])[0]
    roots = np.roots([1, *-coefficients]).astype(complex)
    return complex(np.log(max(roots, key=np.imag)))
