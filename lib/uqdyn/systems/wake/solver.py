"""Time integration of the incompressible Navier–Stokes equations around immersed markers."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from uqdyn.systems.wake import kernels
from uqdyn.systems.wake.grid import Grid
from uqdyn.systems.wake.immersed_boundary import build_no_slip_constraints
from uqdyn.systems.wake.operators import build_stencil, factorize_poisson

# RK4 is stable for |λ Δt| up to 2.83 on the imaginary axis and 2.78 on the negative real axis.
RK4_STABILITY_LIMIT = 2.75
# Empirical upper bound on the flow speed over the supported Reynolds numbers and aspect ratios.
MAX_SPEED = 1.7
# The spectral radius of the five-point Laplacian on cells of size 1.
LAPLACIAN_SPECTRAL_RADIUS = 8

# Constructing a controller inspects every loaded library, so it is done once.
_get_threadpool_controller = cache(ThreadpoolController)


class WakeSolver:
    """Solves ∂ω/∂t + u·∇ω = ∇²ω / Re with no slip at markers, starting from the free stream.

    Args:
        grid: The grid.
        markers: (x, y) on the upper half of a body that is symmetric in y, shape (marker, 2).
        reynolds: Reynolds number Re.
        dtype: Precision of the time stepping, `np.float32` or `np.float64`.

    Attributes:
        state: The vorticity ω, shape (x node, y node). The last column (the outlet) holds the
            streamfunction instead.
        streamfunction: ψ of the velocity relative to the free stream, same shape. Only `advance`
            updates it.
    """

    def __init__(
        self, grid: Grid, markers: np.ndarray, *, reynolds: float, dtype: type = np.float32
    ) -> None:
        self.grid, self.reynolds, self.dtype = grid, reynolds, dtype
        poisson = factorize_poisson(grid)
        self._stencil = _cast_arrays(build_stencil(grid), dtype)
        self._poisson = _cast_arrays(poisson, dtype)
        self._body = _cast_arrays(build_no_slip_constraints(grid, poisson, markers), dtype)
        self.state: np.ndarray = np.zeros(grid.node_area.shape, dtype)
        self.streamfunction = np.zeros_like(self.state)

    @property
    def max_time_step(self) -> float:
        """The largest stable step, limited by advection or by diffusion on the smallest cells."""
        spacing = self.grid.spacing
        advection_rate = MAX_SPEED / spacing
        diffusion_rate = LAPLACIAN_SPECTRAL_RADIUS / (self.reynolds * spacing**2)
        return RK4_STABILITY_LIMIT / max(advection_rate, diffusion_rate)

    def add_vorticity(self, field: Callable[[np.ndarray, np.ndarray], np.ndarray]) -> None:
        """Add `field(x, y)` to ω at the interior nodes, for x of shape (n, 1) and y of (m,)."""
        self.state[1:-1, 1:-1] += field(self.grid.x[1:-1, None], self.grid.y[1:-1])

    def compute_face_velocity(self) -> tuple[np.ndarray, np.ndarray]:
        """Return u = 1 + ∂ψ/∂y, shape (x node, y cell), and v = −∂ψ/∂x, shape (x cell, y node)."""
        dx: np.ndarray = np.diff(self.grid.x).astype(self.dtype)
        dy: np.ndarray = np.diff(self.grid.y).astype(self.dtype)
        u = 1 + np.diff(self.streamfunction, axis=1) / dy
        v = -np.diff(self.streamfunction, axis=0) / dx[:, None]
        return u, v

    def advance(
        self,
        snapshot_count: int,
        interval: float,
        velocity_out: tuple[np.ndarray, np.ndarray] | None = None,
        *,
        safety_factor: float = 1,
    ) -> np.ndarray:
        """Record a snapshot and advance the flow by `interval`, `snapshot_count` times.

        Args:
            snapshot_count: Number of snapshots. The first is the current flow.
            interval: Time between snapshots.
            velocity_out: Arrays that receive u and v, each of shape (time, x cell, y cell).
            safety_factor: The step is the largest divisor of `interval` that is at most
                `max_time_step / safety_factor`.

        Returns:
            The drag and lift coefficients, shape (time, 2).

        Raises:
            FloatingPointError: The vorticity became non-finite.
        """
        substep_count = math.ceil(safety_factor * interval / self.max_time_step)
        time_step = interval / substep_count
        forces = np.empty((snapshot_count, 2))
        empty: np.ndarray = np.empty((0, 0, 0), self.dtype)
        u, v = velocity_out or (empty, empty)
        # The matrix products are too small to gain from BLAS threads.
        with _get_threadpool_controller().limit(limits=1):
            kernels.integrate_rk4(
                self.state,
                self.streamfunction,
                self._stencil,
                self._poisson,
                self._body,
                self.dtype(1 / self.reynolds),
                time_step,
                substep_count,
                forces,
                u,
                v,
            )
        if not np.isfinite(self.state).all():
            raise FloatingPointError(
                f"The vorticity diverged at reynolds={self.reynolds}, with a time step of "
                f"{time_step:g} and a grid spacing of {self.grid.spacing:g}."
            )
        return forces


def _cast_arrays(operator: tuple, dtype: type) -> Any:
    """Return the named tuple `operator` with its arrays C-contiguous and of `dtype`."""
    fields: list[Any] = [
        np.ascontiguousarray(field, dtype) if np.ndim(field) else field for field in operator
    ]
    return type(operator)(*fields)
