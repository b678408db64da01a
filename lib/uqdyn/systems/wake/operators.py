"""The precomputed finite-difference and Poisson operators of a time step.

The unknown is the vorticity ω at the grid nodes. The streamfunction ψ of the velocity relative to
the free stream solves A ψ = area · ω, where A is the negated finite-volume Laplacian. The grid is
symmetric in y, so A splits into an even and an odd problem of half the size. These form the leading
`parity` axis below, and their `half y` axis runs from the centreline outwards.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh_tridiagonal

from uqdyn.systems.wake.grid import Grid, compute_node_widths
from uqdyn.systems.wake.kernels import EVEN, ODD, solve_tridiagonal

# Imposes the outlet's Dirichlet condition to round-off while A stays symmetric.
OUTLET_PENALTY = 1e12
# The fifth-order upwind first difference minus the second-order central one, on nodes i−3 … i+2.
UPWIND_CORRECTION = np.array([-2, 15, -30, 20, 0, -3]) / 60
# Heuristic: the correction's weight rises linearly from 0 to 1 over this range of x.
UPWIND_BLEND_RANGE = (1, 3)


class Stencil(NamedTuple):
    """Finite-difference coefficients of a grid."""

    y: np.ndarray  # (y node,)
    inverse_dx: np.ndarray  # (x cell,)
    inverse_dy: np.ndarray  # (y cell,)
    inverse_width_x: np.ndarray  # (x node,): reciprocal control-volume widths
    inverse_width_y: np.ndarray  # (y node,)
    upwind: np.ndarray  # (x node, 6): UPWIND_CORRECTION, blended and divided by the width


class PoissonFactorization(NamedTuple):
    """A⁻¹ by fast diagonalisation: eigenmodes in y, then one tridiagonal system in x per mode."""

    to_modes: np.ndarray  # (parity, half y, mode)
    from_modes: np.ndarray  # (parity, mode, half y)
    width_x: np.ndarray  # (x node,): control-volume widths, and OUTLET_PENALTY at the outlet
    inverse_dx: np.ndarray  # (x cell,): the negated off-diagonal of every tridiagonal system
    inverse_pivots: np.ndarray  # (parity, x node, mode)


def build_stencil(grid: Grid) -> Stencil:
    """Return the finite-difference coefficients of `grid`, in double precision."""
    width_x, width_y = compute_node_widths(grid.x), compute_node_widths(grid.y)
    upwind_weight = np.interp(grid.x, UPWIND_BLEND_RANGE, [0, 1])
    return Stencil(
        y=grid.y,
        inverse_dx=1 / np.diff(grid.x),
        inverse_dy=1 / np.diff(grid.y),
        inverse_width_x=1 / width_x,
        inverse_width_y=1 / width_y,
        upwind=np.outer(upwind_weight / width_x, UPWIND_CORRECTION),
    )


def factorize_poisson(grid: Grid) -> PoissonFactorization:
    """Factorize A on `grid`, in double precision.

    The boundary conditions are ψ = 0 on the slip walls, a prescribed ψ at the outlet, and
    ∂ψ/∂x = √λ ψ at the inlet for the mode of eigenvalue λ, which is exact for potential flow that
    decays upstream.
    """
    width_x, inverse_dx = compute_node_widths(grid.x), 1 / np.diff(grid.x)
    width_y = get_upper_half(compute_node_widths(grid.y))
    width_y[0] /= 2  # the centreline's control volume is shared with the lower half
    inverse_dy = 1 / np.diff(grid.y)[len(grid.y) // 2 :]
    diagonal = (inverse_dy + np.r_[0, inverse_dy[:-1]]) / width_y
    off_diagonal = -inverse_dy[:-1] / np.sqrt(width_y[1:] * width_y[:-1])

    eigenvalues = np.ones((2, len(width_y)))
    modes = np.zeros((2, len(width_y), len(width_y)))
    eigenvalues[EVEN], modes[EVEN] = eigh_tridiagonal(diagonal, off_diagonal)
    # Odd modes vanish on the centreline, so there is one fewer and index 0 is zero padding.
    eigenvalues[ODD, 1:], modes[ODD, 1:, 1:] = eigh_tridiagonal(diagonal[1:], off_diagonal[1:])
    modes /= np.sqrt(width_y)[:, None]

    pivots = eigenvalues[:, None] * width_x[:, None]
    pivots += (np.r_[0, inverse_dx] + np.r_[inverse_dx, 0])[:, None]
    pivots[:, 0] += np.sqrt(eigenvalues)
    pivots[:, -1] = width_x[-1] = OUTLET_PENALTY
    for i, coupling in enumerate(inverse_dx):
        pivots[:, i + 1] -= coupling**2 / pivots[:, i]
    return PoissonFactorization(
        to_modes=modes * width_y[:, None],
        from_modes=modes.mT,
        width_x=width_x,
        inverse_dx=inverse_dx,
        inverse_pivots=1 / pivots,
    )


def compute_green_function(
    poisson: PoissonFactorization, columns: np.ndarray, modes: np.ndarray
) -> np.ndarray:
    """Return A⁻¹ between the nodes of a box, shape (parity, box node, box node).

    Args:
        poisson: The factorization of A, in double precision.
        columns: The box's x node indices, shape (box x,).
        modes: `poisson.from_modes` restricted to the box's rows, shape (parity, mode, box y).
    """
    _, mode_count, row_count = modes.shape
    responses = np.empty((len(columns), len(columns), 2, mode_count))
    solution = np.empty((len(poisson.width_x), mode_count))
    for source_index, column in enumerate(columns):
        source = np.zeros_like(solution)
        source[column] = 1
        for parity in EVEN, ODD:
            solve_tridiagonal(poisson.inverse_pivots[parity], poisson.inverse_dx, source, solution)
            responses[:, source_index, parity] = solution[columns]
    green = np.einsum("abpm,pmj,pmk->pajbk", responses, modes, modes, optimize=True)
    return green.reshape(2, len(columns) * row_count, -1)


def get_upper_half(values: np.ndarray) -> np.ndarray:
    """Copy `values`, shape (y node,), from the centreline up to but excluding the wall."""
    return values[len(values) // 2 : -1].copy()
