"""The steady flow past an ellipse, which is the base state of every run.

The aspect ratio is the streamwise length over the height. The height and free stream are 1.
"""

from functools import lru_cache

import numpy as np

from uqdyn.systems.wake.grid import HALF_WIDTH, build_wake_grid
from uqdyn.systems.wake.immersed_boundary import build_ellipse_markers
from uqdyn.systems.wake.solver import WakeSolver

# The ranges that the 131 × 100 grid resolves.
REYNOLDS_RANGE = (20, 180)
ASPECT_RATIO_RANGE = (0.75, 1.5)

# Heuristic: the impulsive start exceeds the solver's MAX_SPEED, so it takes shorter steps.
STARTUP_DURATION, STARTUP_SAFETY_FACTOR = 1.0, 3
ITERATION_DURATION = 10.0
MAX_ITERATION_COUNT = 500
VELOCITY_TOLERANCE = 1e-4  # on the largest change of u in one iteration
MAX_CACHED_STATE_COUNT = 128  # 14 MB in single precision on the default grid


def check_range(name: str, value: float, limits: tuple[float, float]) -> None:
    """Raise ValueError, naming the argument `name`, if `value` is NaN or outside `limits`."""
    lower, upper = limits
    if not lower <= value <= upper:
        raise ValueError(
            f"{name}={value} is outside {lower:g} to {upper:g}, the wake solver's range."
        )


def build_wake_solver(
    *,
    reynolds: float,
    aspect_ratio: float,
    refinement: float = 1,
    half_width: float = HALF_WIDTH,
    dtype: type = np.float32,
) -> WakeSolver:
    """Return a solver for the flow past an ellipse, initialized to the free stream.

    Args:
        reynolds: Reynolds number, based on the height.
        aspect_ratio: The ellipse's streamwise length over its height.
        refinement: Factor on the cell count of each axis.
        half_width: Distance from the centreline to each slip wall.
        dtype: Precision of the time stepping, `np.float32` or `np.float64`.

    Raises:
        ValueError: `reynolds` or `aspect_ratio` is outside REYNOLDS_RANGE or ASPECT_RATIO_RANGE.
    """
    check_range("reynolds", reynolds, REYNOLDS_RANGE)
    check_range("aspect_ratio", aspect_ratio, ASPECT_RATIO_RANGE)
    grid = build_wake_grid(refinement=refinement, half_width=half_width)
    markers = build_ellipse_markers(float(aspect_ratio), grid.spacing)
    return WakeSolver(grid, markers, reynolds=float(reynolds), dtype=dtype)


def solve_steady_wake(
    *,
    reynolds: float,
    aspect_ratio: float,
    refinement: float = 1,
    half_width: float = HALF_WIDTH,
    dtype: type = np.float32,
) -> WakeSolver:
    """Return a new solver at the steady solution, whether that is stable or not.

    The arguments are those of `build_wake_solver`. The process keeps the MAX_CACHED_STATE_COUNT
    most recently used solutions, and each solver gets its own copy.

    Raises:
        ValueError: `reynolds` or `aspect_ratio` is out of range.
        RuntimeError: The iteration did not converge.
    """
    solver = build_wake_solver(
        reynolds=reynolds,
        aspect_ratio=aspect_ratio,
        refinement=refinement,
        half_width=half_width,
        dtype=dtype,
    )
    solver.state[:], solver.streamfunction[:] = compute_steady_state(
        float(reynolds), float(aspect_ratio), refinement, half_width, dtype
    )
    return solver


@lru_cache(MAX_CACHED_STATE_COUNT)
def compute_steady_state(
    reynolds: float, aspect_ratio: float, refinement: float, half_width: float, dtype: type
) -> tuple[np.ndarray, np.ndarray]:
    """Return the read-only `state` and `streamfunction` of `solve_steady_wake`.

    Each has shape (x node, y node).

    The method is time marching restricted to symmetric flows. After each ITERATION_DURATION, ω is
    replaced by its odd part in y, which removes the shedding mode.
    """
    solver = build_wake_solver(
        reynolds=reynolds,
        aspect_ratio=aspect_ratio,
        refinement=refinement,
        half_width=half_width,
        dtype=dtype,
    )
    solver.advance(1, STARTUP_DURATION, safety_factor=STARTUP_SAFETY_FACTOR)
    u = solver.compute_face_velocity()[0]
    for _ in range(MAX_ITERATION_COUNT):
        previous_u = u
        solver.advance(1, ITERATION_DURATION)
        solver.state[:] = (solver.state - solver.state[:, ::-1]) / 2
        u = solver.compute_face_velocity()[0]
        residual = np.abs(u - previous_u).max()
        if residual < VELOCITY_TOLERANCE:
            solver.state.flags.writeable = solver.streamfunction.flags.writeable = False
            return solver.state, solver.streamfunction
    raise RuntimeError(
        f"The steady solution at reynolds={reynolds} and aspect_ratio={aspect_ratio} did not "
        f"converge in {MAX_ITERATION_COUNT} iterations: the residual is {residual:.1e} and the "
        f"tolerance {VELOCITY_TOLERANCE:.0e}."
    )


def compute_recirculation_length(solver: WakeSolver, aspect_ratio: float) -> float:
    """Return the distance from the rear of the body to the last zero of u on the centreline.

    `solver` holds a steady flow, with a recirculation bubble, past an ellipse of `aspect_ratio`.
    """
    u = solver.compute_face_velocity()[0]
    centre_row = u.shape[1] // 2
    centreline_u = u[:, centre_row - 1 : centre_row + 1].mean(axis=1)
    last_reversed = np.flatnonzero(centreline_u < 0)[-1]
    bracket = slice(last_reversed, last_reversed + 2)
    stagnation_x = np.interp(0, centreline_u[bracket], solver.grid.x[bracket])
    return float(stagnation_x - aspect_ratio / 2)
