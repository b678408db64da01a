"""The stretched tensor-product grid of the wake solver.

Lengths are in body heights, with the body's centre at the origin.
"""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import brentq

SPACING = 1 / 16  # cell size in the uniform region around the body
INLET, OUTLET = -10.0, 22.0  # x of the upstream and downstream boundaries
HALF_WIDTH = 16.0  # |y| of the slip walls
STRETCH_RATE_BRACKET = (1e-6, 10)


@dataclass(frozen=True)
class Grid:
    """A tensor-product grid that is symmetric in y and uniform around the body.

    Attributes:
        x: Increasing streamwise node coordinates, shape (x node,).
        y: Increasing cross-stream node coordinates, shape (y node,), with a node at 0.
        spacing: Cell size in the uniform region.
    """

    x: np.ndarray
    y: np.ndarray
    spacing: float

    @property
    def node_area(self) -> np.ndarray:
        """Areas of the control volumes around the nodes, shape (x node, y node)."""
        return np.outer(compute_node_widths(self.x), compute_node_widths(self.y))


def compute_midpoints(nodes: np.ndarray) -> np.ndarray:
    """Return the cell centres, shape (n − 1,), between `nodes`, shape (n,)."""
    return (nodes[1:] + nodes[:-1]) / 2


def compute_node_widths(nodes: np.ndarray) -> np.ndarray:
    """Return the control-volume widths around `nodes`, shape (n,). Both ends are half cells."""
    return np.diff(np.r_[nodes[0], compute_midpoints(nodes), nodes[-1]])


def build_wake_grid(*, refinement: float = 1, half_width: float = HALF_WIDTH) -> Grid:
    """Build the grid, by default with the 131 × 100 cells of the UP-dROM paper.

    The paper gives only the cell counts; the stretching parameters are a heuristic choice.

    Args:
        refinement: Factor on the cell count of each axis. The coordinate mapping is unchanged.
        half_width: Distance from the centreline to each slip wall.
    """
    upstream = _build_half_axis(-INLET, refinement, cell_count=33, uniform_count=15, degree=3)
    downstream = _build_half_axis(OUTLET, refinement, cell_count=98, uniform_count=15, degree=2)
    lateral = _build_half_axis(half_width, refinement, cell_count=50, uniform_count=11, degree=4)
    return Grid(
        x=np.r_[-upstream[:0:-1], downstream],
        y=np.r_[-lateral[:0:-1], lateral],
        spacing=SPACING / refinement,
    )


def _build_half_axis(
    length: float, refinement: float, *, cell_count: int, uniform_count: int, degree: int
) -> np.ndarray:
    """Return nodes from 0 to `length`, shape (round(cell_count · refinement) + 1,).

    The first `uniform_count` cells have size SPACING. At n cells beyond them the size is
    SPACING · (1 + rate · n)^(degree − 1), where Brent's method solves for the rate that puts the
    last node at `length`. `refinement` is the number of nodes per unit of cell index.
    """

    def compute_position(index: np.ndarray, rate: float) -> np.ndarray:
        stretched_count = np.maximum(index - uniform_count, 0)
        stretched_length = ((1 + rate * stretched_count) ** degree - 1) / (degree * rate)
        return SPACING * (index - stretched_count + stretched_length)

    indices = np.arange(round(cell_count * refinement) + 1) / refinement
    stretch_rate = brentq(
        lambda rate: compute_position(indices[-1], rate) - length, *STRETCH_RATE_BRACKET
    )
    return compute_position(indices, stretch_rate)
