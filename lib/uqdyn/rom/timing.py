"""The interval between a model's snapshots: its validation, and resampling to it."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
from scipy.interpolate import CubicSpline

from uqdyn.core.time_axis import TimeStep, compute_elapsed

MAX_JITTER_FRACTION = 0.01  # intervals whose range is below this fraction of their mean are even
STEP_TOLERANCE = 1e-3  # relative
MAX_GAP_STEPS = 4
MIN_CALENDAR_STEP_FRACTION = 0.5  # of the median interval of a history, for a calendar step
ROUNDING_TOLERANCE = 1e-6  # in steps


@dataclass(frozen=True)
class Timing:
    """A model's time `step`, if known, and whether its first training run was `uneven`.

    Times on a calendar, such as months or business days, are even. Uneven times are interpolated
    to their median interval. In all methods, `times` is None for a run without a time coordinate.
    """

    step: TimeStep | None = None
    uneven: bool = False

    @classmethod
    def from_times(cls, times: pd.Index | None) -> "Timing":
        """Infer the timing of strictly increasing `times`."""
        step = None if times is None else TimeStep.infer(times)
        if times is None or step is None:
            return cls()
        intervals = np.diff(_compute_step_times(times, step))
        uneven = _is_uneven(intervals)
        if uneven and not step.is_calendar:
            step = replace(step, size=float(np.median(intervals)))
        elif times.dtype.kind == "f":
            step = replace(step, size=float(intervals.mean()))
        return cls(step, uneven)

    def check_times(self, times: pd.Index | None) -> None:
        """Raise ValueError if `times` have another step, or a gap too long to interpolate."""
        if self.step is None or times is None or len(times) < 2:
            return
        size, intervals = self.step.size, np.diff(_compute_step_times(times, self.step))
        if self.uneven or _is_uneven(intervals):
            if intervals.max() > MAX_GAP_STEPS * size * (1 + ROUNDING_TOLERANCE):
                raise ValueError(
                    f"After the time {times[intervals.argmax()]} comes a gap of "
                    f"{intervals.max():g}, over {MAX_GAP_STEPS} steps of {size:g}. "
                    "Split the run there."
                )
            has_other_step = self.step.is_calendar and (
                intervals.min() <= 0 or np.median(intervals) < MIN_CALENDAR_STEP_FRACTION * size
            )
        else:
            has_other_step = abs(intervals.mean() / size - 1) > STEP_TOLERANCE
        if has_other_step:
            raise ValueError(
                f"Expected snapshots {size:g} apart, but got {np.median(intervals):g} apart."
            )

    def resample_states(self, states: np.ndarray, times: pd.Index | None) -> np.ndarray:
        """Interpolate (time, mode) `states` at uneven `times` to `step`, ending at `times[-1]`."""
        if self.step is None or times is None or len(times) < 2:
            return states
        step_times = _compute_step_times(times, self.step)
        if not (self.uneven or _is_uneven(np.diff(step_times))):
            return states
        steps_back = np.arange(int(step_times[-1] / self.step.size + ROUNDING_TOLERANCE) + 1)[::-1]
        even_times = step_times[-1] - steps_back * self.step.size
        return CubicSpline(step_times, states)(even_times).astype(np.float32)


def _compute_step_times(times: pd.Index, step: TimeStep) -> np.ndarray:
    """Return the time since `times[0]`, counting each calendar step as `step.size`."""
    return step.compute_positions(times) * step.size if step.is_calendar else compute_elapsed(times)


def _is_uneven(intervals: np.ndarray) -> bool:
    return bool(np.ptp(intervals) > MAX_JITTER_FRACTION * intervals.mean())
