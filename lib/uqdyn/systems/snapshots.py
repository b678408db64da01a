"""The output times that the PDE solvers have in common."""

import math

COUNT_TOLERANCE = 1e-6  # keeps round-off in the quotient from dropping the last snapshot


def count_snapshots(duration: float, snapshot_interval: float) -> int:
    """Return the number of multiples of `snapshot_interval` in [0, `duration`]."""
    return math.floor(duration / snapshot_interval + COUNT_TOLERANCE) + 1
