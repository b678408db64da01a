"""The Taylor vortex, an exact solution that measures the solver's order of convergence."""

import numpy as np

from uqdyn.systems.wake.grid import build_wake_grid
from uqdyn.systems.wake.solver import WakeSolver

INITIAL_SQUARED_RADIUS = 1 / 4
CENTRE_Y = 0.3  # off the centreline, so that both the even and the odd operators are exercised


def compute_taylor_vortex_error(
    refinement: float, *, reynolds: float = 100, duration: float = 4
) -> float:
    """Return the relative L2 error in vorticity of a vortex advected through the empty grid.

    The streamfunction ψ = exp(−r²/s) / (20 s), with s = ¼ + 4t/Re and r measured from
    (t, CENTRE_Y), solves the Navier–Stokes equations and is negligible at the boundaries.

    Args:
        refinement: Factor on the cell count of each axis; see `build_wake_grid`.
        reynolds: Reynolds number Re.
        duration: Time t at which the error is measured.
    """

    def compute_vorticity(x: np.ndarray, y: np.ndarray, time: float = 0) -> np.ndarray:
        """Return ω = −∇²ψ = (1 − r²/s) exp(−r²/s) / (5 s²)."""
        squared_radius = INITIAL_SQUARED_RADIUS + 4 * time / reynolds
        exponent = ((x - time) ** 2 + (y - CENTRE_Y) ** 2) / squared_radius
        return (1 - exponent) * np.exp(-exponent) / (5 * squared_radius**2)

    grid = build_wake_grid(refinement=refinement)
    solver = WakeSolver(grid, markers=np.empty((0, 2)), reynolds=reynolds, dtype=np.float64)
    solver.add_vorticity(compute_vorticity)
    solver.advance(1, duration)

    # The outlet column of `state` holds the streamfunction, so it is excluded.
    expected = compute_vorticity(grid.x[:-1, None], grid.y, duration)
    error = solver.state[:-1] - expected
    area = grid.node_area[:-1]
    return float(np.sqrt(np.sum(area * error**2) / np.sum(area * expected**2)))
