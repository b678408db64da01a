"""The compiled time step: classical Runge–Kutta 4 with a no-slip projection at every stage.

Nodal arrays have shape (x node, y node). `state` is the vorticity ω, except in its last column (the
outlet), which holds the streamfunction. `psi` is the streamfunction ψ of the velocity relative to
the free stream. The kernels check no shapes or bounds; `WakeSolver` supplies consistent arrays.

numba invalidates its cache only when a function's own file changes, so every compiled function is
in this file.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from uqdyn.core.compilation import compile_fastmath, compile_inline

if TYPE_CHECKING:
    from uqdyn.systems.wake.immersed_boundary import NoSlipConstraints
    from uqdyn.systems.wake.operators import PoissonFactorization, Stencil

# Vorticity decays exponentially away from the wake, and arithmetic on subnormal numbers is slow.
FLUSH_TO_ZERO_THRESHOLD = np.float32(1e-20)
# Single-precision constants prevent the promotion of float32 expressions to float64.
ZERO, HALF, ONE, TWO = np.array([0, 0.5, 1, 2], np.float32)
TWELFTH = np.float32(1 / 12)
# Indices on the `parity` axis: the symmetric and antisymmetric parts in y.
EVEN, ODD = 0, 1


@compile_fastmath
def compute_tendency(
    state: np.ndarray, psi: np.ndarray, stencil: Stencil, viscosity: float, out: np.ndarray
) -> None:
    """Evaluate ∂ω/∂t = J(y + ψ, ω) + ν ∇²ω at interior nodes, and ∂ψ/∂t = −∂ψ/∂x at the outlet.

    J is the Jacobian of Arakawa (1966), which conserves energy and enstrophy. It is dispersive on
    the long downstream cells, so there u ∂ω/∂x is corrected to a fifth-order upwind difference.

    Args:
        state: ω, shape (x node, y node).
        psi: ψ, same shape.
        stencil: Finite-difference coefficients.
        viscosity: ν = 1 / Re.
        out: Receives the time derivative of `state`. Its inlet and wall nodes are not written.
    """
    y, inverse_dx, inverse_dy, inverse_width_x, inverse_width_y, upwind = stencil
    last_interior, row_count = len(state) - 2, len(y)
    for i in range(1, last_interior + 1):
        west, centre, east = state[i - 1], state[i], state[min(i + 1, last_interior)]
        psi_west, psi_centre, psi_east = psi[i - 1], psi[i], psi[i + 1]
        inverse_dx_west, inverse_dx_east = inverse_dx[i - 1], inverse_dx[i]
        inverse_width, tendency = inverse_width_x[i], out[i]
        for s in range(row_count - 2):
            j, n = s + 1, s + 2  # s and n are the south and north neighbours of row j
            dy_north, dy_south = y[n] - y[j], y[j] - y[s]
            jacobian = (
                (west[j] - east[j]) * (dy_north + dy_south) * TWO
                + west[j] * (psi_west[n] + psi_centre[n] - psi_west[s] - psi_centre[s])
                - east[j] * (psi_east[n] + psi_centre[n] - psi_east[s] - psi_centre[s])
                + centre[n] * (psi_east[n] + psi_east[j] - psi_west[n] - psi_west[j])
                - centre[s] * (psi_east[s] + psi_east[j] - psi_west[s] - psi_west[j])
                + east[n] * (psi_east[j] - psi_centre[n] - dy_north)
                + west[n] * (psi_centre[n] - psi_west[j] + dy_north)
                + east[s] * (psi_centre[s] - psi_east[j] - dy_south)
                + west[s] * (psi_west[j] - psi_centre[s] + dy_south)
            )
            flux_east = (east[j] - centre[j]) * inverse_dx_east
            flux_x = flux_east + (west[j] - centre[j]) * inverse_dx_west
            flux_north = (centre[n] - centre[j]) * inverse_dy[j]
            flux_y = flux_north + (centre[s] - centre[j]) * inverse_dy[s]
            advection = jacobian * TWELFTH * inverse_width * inverse_width_y[j]
            laplacian = flux_x * inverse_width + flux_y * inverse_width_y[j]
            tendency[j] = advection + viscosity * laplacian
        if upwind[i, 0] != 0:
            west_3, west_2, east_2 = state[i - 3], state[i - 2], state[min(i + 2, last_interior)]
            k0, k1, k2, k3, k4, k5 = upwind[i]
            for s in range(row_count - 2):
                j, n = s + 1, s + 2
                u = ONE + HALF * (psi_centre[n] - psi_centre[s]) * inverse_width_y[j]
                upwind_correction = (
                    k0 * west_3[j]
                    + k1 * west_2[j]
                    + k2 * west[j]
                    + k3 * centre[j]
                    + k4 * east[j]
                    + k5 * east_2[j]
                )
                tendency[j] -= max(u, ZERO) * upwind_correction
    outlet = last_interior + 1
    for j in range(row_count):
        out[outlet, j] = (psi[last_interior, j] - psi[outlet, j]) * inverse_dx[last_interior]


@compile_inline
def solve_tridiagonal(
    inverse_pivots: np.ndarray, couplings: np.ndarray, source: np.ndarray, out: np.ndarray
) -> None:
    """Solve one symmetric tridiagonal system per mode by the Thomas algorithm.

    Args:
        inverse_pivots: Reciprocal pivots of each system's LDLᵀ factorization, shape (x node, mode).
        couplings: The negated off-diagonal, common to all modes, shape (x node − 1,).
        source: Right-hand sides, shape (x node, mode).
        out: Receives the solutions, shape (x node, mode).
    """
    column_count, mode_count = source.shape
    for m in range(mode_count):
        out[0, m] = source[0, m] * inverse_pivots[0, m]
    for i in range(column_count - 1):
        coupling, previous, current = couplings[i], out[i], out[i + 1]
        for m in range(mode_count):
            current[m] = (source[i + 1, m] + coupling * previous[m]) * inverse_pivots[i + 1, m]
    for i in range(column_count - 2, -1, -1):
        coupling, previous, current = couplings[i], out[i + 1], out[i]
        inverse_pivot = inverse_pivots[i]
        for m in range(mode_count):
            current[m] += coupling * inverse_pivot[m] * previous[m]


@compile_fastmath
def _solve_along_x(
    poisson: PoissonFactorization, parity: int, source: np.ndarray, out: np.ndarray
) -> None:
    """Solve the systems of `poisson` with this `parity`. `source` and `out` are (x node, mode)."""
    solve_tridiagonal(poisson.inverse_pivots[parity], poisson.inverse_dx, source, out)


@compile_fastmath
def project_no_slip(
    state: np.ndarray,
    psi: np.ndarray,
    poisson: PoissonFactorization,
    body: NoSlipConstraints,
    workspace: np.ndarray,
) -> tuple[float, float]:
    """Impose no slip at the markers and solve for ψ, by immersed-boundary projection.

    With ψ* = A⁻¹ (area · ω), the circulation Γ = Cᵀ (target − C ψ*) is added to the flow, so that
    ψ = ψ* + A⁻¹ Γ satisfies C ψ = target (Colonius and Taira, 2008).

    Args:
        state: ω, shape (x node, y node), corrected in place.
        psi: Receives ψ, same shape.
        poisson: The factorization of A.
        body: The constraints C and their targets.
        workspace: Scratch array, shape (4, x node, mode).

    Returns:
        The x and y components of the impulse on the body.
    """
    column_count, centre_row = workspace.shape[1:]
    mode_count = centre_row
    even, odd, source, solution = workspace[EVEN], workspace[ODD], workspace[2], workspace[3]
    for i in range(column_count):
        scale = HALF * poisson.width_x[i]
        upper, lower = state[i, centre_row:], state[i, : centre_row + 1]
        for j in range(centre_row):
            mirrored = lower[np.uint64(centre_row - j)]  # unsigned, to omit the wraparound check
            even[i, j] = scale * (upper[j] + mirrored)
            odd[i, j] = scale * (upper[j] - mirrored)

    box_row_count = body.to_modes.shape[1]
    box_start = body.first_column
    box_stop = box_start + body.matrix.shape[2] // box_row_count
    impulse = np.zeros(2)
    for parity in range(2):
        np.dot(workspace[parity], poisson.to_modes[parity], source)
        _solve_along_x(poisson, parity, source, solution)
        box_psi = solution[box_start:box_stop] @ body.from_modes[parity]
        slip = body.target[parity] - body.matrix[parity] @ box_psi.ravel()
        impulse[parity] = (body.force_weights[parity] * slip).sum()
        circulation = (slip @ body.matrix[parity]).reshape(box_psi.shape)
        modal_circulation = circulation @ body.to_modes[parity]
        for i in range(box_stop - box_start):
            for m in range(mode_count):
                source[box_start + i, m] += modal_circulation[i, m]
            for j in range(box_row_count):
                vorticity = circulation[i, j] * body.inverse_area
                state[box_start + i, centre_row + j] += vorticity
                state[box_start + i, centre_row - j] += -vorticity if parity else vorticity
        _solve_along_x(poisson, parity, source, solution)
        np.dot(solution, poisson.from_modes[parity], workspace[parity])

    for i in range(column_count):
        upper, lower = psi[i, centre_row:], psi[i, : centre_row + 1]
        for j in range(centre_row):
            upper[j] = even[i, j] + odd[i, j]
        for j in range(centre_row):
            lower[np.uint64(centre_row - j)] = even[i, j] - odd[i, j]
    return impulse[ODD], impulse[EVEN]


@compile_fastmath
def _add_scaled(base: np.ndarray, factor: float, rate: np.ndarray, out: np.ndarray) -> None:
    """Set `out` = `base` + `factor` · `rate`, each of shape (n,), flushing tiny values to zero."""
    for k in range(len(out)):
        value = base[k] + factor * rate[k]
        # The comparison is false for NaN, which therefore propagates.
        out[k] = ZERO if abs(value) < FLUSH_TO_ZERO_THRESHOLD else value


@compile_fastmath
def compute_cell_velocity(psi: np.ndarray, stencil: Stencil, u: np.ndarray, v: np.ndarray) -> None:
    """Evaluate u = 1 + ∂ψ/∂y and v = −∂ψ/∂x at the cell centres, as means of opposite faces.

    `psi` has shape (x node, y node). The outputs `u` and `v` have shape (x cell, y cell).
    """
    for i in range(u.shape[0]):
        west, east, scale = psi[i], psi[i + 1], HALF * stencil.inverse_dx[i]
        for j in range(u.shape[1]):
            slope_y = HALF * stencil.inverse_dy[j] * (west[j + 1] - west[j] + east[j + 1] - east[j])
            u[i, j] = ONE + slope_y
            v[i, j] = scale * (west[j] - east[j] + west[j + 1] - east[j + 1])


@compile_fastmath
def integrate_rk4(
    state: np.ndarray,
    psi: np.ndarray,
    stencil: Stencil,
    poisson: PoissonFactorization,
    body: NoSlipConstraints,
    viscosity: float,
    time_step: float,
    substep_count: int,
    forces: np.ndarray,
    u: np.ndarray,
    v: np.ndarray,
) -> None:
    """For each row of `forces`, record a snapshot and then take `substep_count` RK4 steps.

    Args:
        state: ω, shape (x node, y node), advanced in place.
        psi: Receives the final ψ, same shape.
        stencil: Finite-difference coefficients.
        poisson: The factorized Laplacian.
        body: The no-slip constraints.
        viscosity: 1 / Re, in the dtype of `state`.
        time_step: Length of one RK4 step.
        substep_count: Steps between snapshots.
        forces: Receives the drag and lift coefficients, shape (time, 2).
        u: Receives the streamwise velocity, shape (time, x cell, y cell); empty to record none.
        v: Receives the cross-stream velocity, same shape as `u`.
    """
    workspace = np.empty((4, state.shape[0], state.shape[1] // 2), state.dtype)
    stage, rate, total = np.zeros_like(state), np.zeros_like(state), np.zeros_like(state)
    stage_steps = (time_step * np.array([1 / 2, 1 / 2, 1])).astype(state.dtype)
    weights = (time_step * np.array([1 / 6, 1 / 3, 1 / 3, 1 / 6])).astype(state.dtype)
    flat_state, flat_rate = state.ravel(), rate.ravel()
    project_no_slip(state, psi, poisson, body, workspace)
    for snapshot in range(len(forces)):
        if snapshot < len(u):
            compute_cell_velocity(psi, stencil, u[snapshot], v[snapshot])
        for substep in range(substep_count):
            for k in range(3):
                compute_tendency(stage if k else state, psi, stencil, viscosity, rate)
                _add_scaled(
                    total.ravel() if k else flat_state, weights[k], flat_rate, total.ravel()
                )
                _add_scaled(flat_state, stage_steps[k], flat_rate, stage.ravel())
                impulse = project_no_slip(stage, psi, poisson, body, workspace)
                if substep == 0 and k == 0:
                    # The first stage is an Euler step, so impulse / step is the force at the
                    # snapshot's time. The coefficient is the force over ½ρU²D = ½.
                    forces[snapshot, 0] = 2 * impulse[0] / stage_steps[0]
                    forces[snapshot, 1] = 2 * impulse[1] / stage_steps[0]
            compute_tendency(stage, psi, stencil, viscosity, rate)
            _add_scaled(total.ravel(), weights[3], flat_rate, flat_state)
            project_no_slip(state, psi, poisson, body, workspace)
