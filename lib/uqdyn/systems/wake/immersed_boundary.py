"""The immersed boundary: markers on the ellipse, and no slip there as linear constraints on ψ.

A, ψ and the `parity` axis are defined in `operators`.
"""

from typing import NamedTuple

import numpy as np

from uqdyn.systems.wake.grid import Grid
from uqdyn.systems.wake.kernels import EVEN, ODD
from uqdyn.systems.wake.operators import (
    PoissonFactorization,
    compute_green_function,
    get_upper_half,
)

# The delta function enlarges the effective body, so the markers are retracted (Breugem, 2012).
MARKER_RETRACTION_CELLS = 0.3
OUTLINE_POINT_COUNT = 2001  # vertices of the polyline that approximates the arc length
STENCIL_RADIUS_CELLS = 2  # the delta function's 1.5 cells, and 0.5 from a face to its nodes
# Heuristic: constraints with a smaller relative eigenvalue are dropped as redundant.
MIN_RELATIVE_EIGENVALUE = 1e-5


class NoSlipConstraints(NamedTuple):
    """No slip at the markers, as constraints C ψ = target on a box of nodes around the body.

    The constraints are whitened so that C A⁻¹ Cᵀ = I. The circulation that enforces them is then
    Cᵀ (target − C ψ).
    """

    first_column: int  # x node index at which the box starts
    to_modes: np.ndarray  # (parity, box y, mode)
    from_modes: np.ndarray  # (parity, mode, box y)
    matrix: np.ndarray  # (parity, constraint, box node): C
    target: np.ndarray  # (parity, constraint)
    force_weights: np.ndarray  # (parity, constraint): the even part gives lift, the odd part drag
    inverse_area: float  # of one cell in the box


def build_ellipse_markers(aspect_ratio: float, spacing: float) -> np.ndarray:
    """Return the (x, y) of markers on the upper half of an ellipse of height 1, shape (marker, 2).

    Args:
        aspect_ratio: The ellipse's streamwise length over its height.
        spacing: Cell size. Markers are at least this far apart in arc length, and lie
            MARKER_RETRACTION_CELLS cells inside the surface.
    """
    angle = np.linspace(0, np.pi, OUTLINE_POINT_COUNT)
    normal = np.c_[np.cos(angle), aspect_ratio * np.sin(angle)]
    normal /= np.linalg.norm(normal, axis=1, keepdims=True)
    outline = np.c_[aspect_ratio * np.cos(angle), np.sin(angle)] / 2
    outline -= MARKER_RETRACTION_CELLS * spacing * normal

    segment_lengths = np.linalg.norm(np.diff(outline, axis=0), axis=1)
    arc_length = np.r_[0, segment_lengths.cumsum()]
    marker_count = int(arc_length[-1] / spacing)
    marker_arc_length = (np.arange(marker_count) + 0.5) * arc_length[-1] / marker_count
    return np.column_stack(
        [np.interp(marker_arc_length, arc_length, coordinate) for coordinate in outline.T]
    )


def evaluate_roma_kernel(offsets: np.ndarray) -> np.ndarray:
    """Evaluate the three-point discrete delta function of Roma, Peskin and Berger (1999).

    `offsets` is in cells and has any shape. With r = |offset|, δ = (1 + √(1 − 3r²)) / 3 for
    r ≤ 0.5, δ = (5 − 3r − √(1 − 3(1 − r)²)) / 6 for 0.5 < r ≤ 1.5, and δ = 0 otherwise.
    """
    r = np.abs(offsets)
    inner = (1 + np.sqrt(np.maximum(1 - 3 * r**2, 0))) / 3
    outer = (5 - 3 * r - np.sqrt(np.maximum(1 - 3 * (1 - r) ** 2, 0))) / 6
    return np.select([r <= 0.5, r <= 1.5], [inner, outer])


def build_no_slip_constraints(
    grid: Grid, poisson: PoissonFactorization, markers: np.ndarray
) -> NoSlipConstraints:
    """Build the constraints 1 + ∂ψ/∂y = 0 and −∂ψ/∂x = 0 at `markers` and their mirror images.

    Args:
        grid: The grid, which must be uniform within STENCIL_RADIUS_CELLS of every marker.
        poisson: The factorization of A on `grid`, in double precision.
        markers: (x, y) with y > 0, shape (marker, 2). Zero markers give a flow without a body.
    """
    spacing = grid.spacing
    marker_x, marker_y = markers.T
    extent_x, extent_y = np.abs(markers).max(axis=0, initial=0) + STENCIL_RADIUS_CELLS * spacing
    box_columns = np.flatnonzero(np.abs(grid.x) < extent_x)
    upper_y = get_upper_half(grid.y)
    box_y = upper_y[upper_y < extent_y]
    box_modes = poisson.from_modes[:, :, : len(box_y)]
    green = compute_green_function(poisson, box_columns, box_modes)

    value_x, slope_x = _compute_interpolation_weights(grid.x[box_columns], marker_x, spacing)
    value_upper, slope_upper = _compute_interpolation_weights(box_y, marker_y, spacing)
    value_lower, slope_lower = _compute_interpolation_weights(-box_y, marker_y, spacing)
    is_off_centreline = box_y > 0
    # The constraints on u come first, then those on v.
    u_indicator = np.repeat([1.0, 0.0], len(markers))

    matrices, targets, force_weights = [], [], []
    for parity, mirror_sign in (EVEN, 1), (ODD, -1):
        value_y = value_upper + mirror_sign * value_lower * is_off_centreline
        slope_y = slope_upper + mirror_sign * slope_lower * is_off_centreline
        u_weights = value_x[:, :, None] * slope_y[:, None]
        v_weights = -slope_x[:, :, None] * value_y[:, None]
        interpolation = np.r_[u_weights, v_weights].reshape(len(u_indicator), green.shape[-1])
        whitening = _compute_whitening_matrix(interpolation @ green[parity] @ interpolation.T)
        matrices.append(whitening @ interpolation)
        # The free stream's ψ = y is odd, so only the odd part has to cancel it.
        targets.append(whitening @ (-parity * u_indicator))
        force_indicator = u_indicator if parity == ODD else 1 - u_indicator
        # The reaction on the body has the opposite sign, and both halves contribute.
        force_weights.append(-2 * whitening @ force_indicator)
    return NoSlipConstraints(
        first_column=int(box_columns[0]),
        to_modes=box_modes.mT,
        from_modes=box_modes,
        matrix=np.array(matrices),
        target=np.array(targets),
        force_weights=np.array(force_weights),
        inverse_area=spacing**-2,
    )


def _compute_interpolation_weights(
    nodes: np.ndarray, points: np.ndarray, spacing: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights that interpolate a nodal field, and its derivative, to `points`.

    `nodes`, shape (node,), are `spacing` apart, and `points` has shape (point,). The derivative is
    interpolated from differences on the faces. Both results have shape (point, node).
    """
    offsets = (nodes - points[:, None]) / spacing
    slopes = (evaluate_roma_kernel(offsets - 0.5) - evaluate_roma_kernel(offsets + 0.5)) / spacing
    return evaluate_roma_kernel(offsets), slopes


def _compute_whitening_matrix(matrix: np.ndarray) -> np.ndarray:
    """Return W with W M Wᵀ = I for the positive semidefinite `matrix` M, both of shape (n, n).

    Rows of W are zero for eigenvalues below MIN_RELATIVE_EIGENVALUE of the largest. Their
    eigenvectors are marker forces that change only the pressure inside the body.
    """
    eigenvalues, eigenvectors = np.linalg.eigh(matrix)
    is_retained = eigenvalues > MIN_RELATIVE_EIGENVALUE * eigenvalues.max(initial=0)
    return (eigenvectors * is_retained / np.sqrt(np.where(is_retained, eigenvalues, 1))).T
