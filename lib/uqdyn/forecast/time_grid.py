"""Assignment of a table's rows to the slots of an evenly spaced time grid."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from uqdyn.core.time_axis import TimeStep

# Heuristic, in steps: a difference this close to a whole number of steps is jitter or clock drift.
SNAP_TOLERANCE = 0.15
# A later row would be nearer to a slot if the last row precedes it by over half their spacing.
HALF_SPACING = 0.501  # the excess keeps round-off from deciding a tie


@dataclass(frozen=True, eq=False)
class GridAssignment:
    """The rows that are kept, each in its own slot. All arrays have shape (kept row,).

    Attributes:
        rows: Ascending indices into the positions that were assigned.
        slots: Each row's slot, ascending from 0.
        offsets: Each row's distance from its slot, in steps.
    """

    rows: np.ndarray
    slots: np.ndarray
    offsets: np.ndarray


def assign_rows_to_grid(positions: np.ndarray) -> GridAssignment:
    """Assign ascending `positions`, in steps, to slots, keeping the nearest row of each slot.

    A difference within `SNAP_TOLERANCE` of one or more whole steps is rounded, so that clock drift
    doesn't accumulate. Other consecutive differences are summed before rounding, so that a segment
    at another sampling rate keeps its duration.
    """
    differences = np.diff(positions)
    rounded = np.round(differences)
    is_regular = (rounded >= 1) & (np.abs(differences - rounded) <= SNAP_TOLERANCE)
    rows = np.arange(len(positions))
    if is_regular.all():
        slots = np.r_[0, rounded.cumsum()].astype(np.int64)
        return GridAssignment(rows, slots, np.r_[0, differences - rounded])

    # Each row is measured from its anchor: the latest row that follows a regular difference.
    anchors = np.maximum.accumulate(np.where(np.r_[True, is_regular], rows, 0))
    distances = positions - positions[anchors]
    local_slots = np.round(distances)
    slots = np.r_[0, np.where(is_regular, rounded, np.diff(local_slots)).cumsum()].astype(np.int64)
    offsets = distances - local_slots

    by_slot_and_offset = np.lexsort((np.abs(offsets), slots))
    rows = by_slot_and_offset[np.unique(slots[by_slot_and_offset], return_index=True)[1]]
    # At a finer sampling rate, the row nearest to the last slot may not be recorded yet.
    last_difference = differences[-1]
    if last_difference < 0.5 and offsets[rows[-1]] < -HALF_SPACING * last_difference:
        rows = rows[:-1]
    return GridAssignment(rows, slots[rows], offsets[rows])


def sort_and_merge_rows(frame: pd.DataFrame, notes: list[str]) -> pd.DataFrame:
    """Return `frame` with ascending unique times, and append what was done to `notes`.

    Raises:
        ValueError: If no row has a time, or rows with the same time hold different values.
    """
    if frame.index.hasnans:
        notes.append(f"Left out {frame.index.isna().sum():,} rows with no time.")
        frame = frame[frame.index.notna()]
    if len(frame) == 0:
        raise ValueError("The table has no rows.")
    if not frame.index.is_monotonic_increasing:
        notes.append("Sorted the rows by time.")
        frame = frame.sort_index(kind="stable")
    if not frame.index.has_duplicates:
        return frame

    is_repeated = frame.index.duplicated(keep=False)
    groups = frame[is_repeated].groupby(level=0)
    value_counts = groups.nunique()
    conflicts = np.argwhere(value_counts.to_numpy() > 1)
    if len(conflicts):
        row, column = conflicts[0]
        raise ValueError(
            f"Rows at {value_counts.index[row]} disagree on {value_counts.columns[column]!r}. Drop "
            "one, pivot a table in long format or, if the clocks went back, pass `timezone` to "
            "`read_table`."
        )
    notes.append(f"Merged {frame.index.duplicated().sum():,} repeated rows.")
    return pd.concat([frame[~is_repeated], groups.first()]).sort_index()


def format_step_mismatch(step: TimeStep, actual_steps: float) -> str:
    """Describe rows that lie `actual_steps` steps apart instead of one."""
    return (
        f"Expected rows {step.size:g} apart (in seconds, if dated); "
        f"got rows {actual_steps * step.size:g} apart."
    )
