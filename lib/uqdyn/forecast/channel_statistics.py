"""Each channel's statistics in the training data."""

from dataclasses import dataclass

import numpy as np

from uqdyn.core.serialization import declare_stored_keys
from uqdyn.forecast.schema import interpolate_gaps

# Heuristic: an extreme is a saturation limit if more values than both of these equal it, and the
# channel returns to it repeatedly. A log that only starts at rest therefore shows no limit.
MIN_SATURATED_COUNT, MIN_SATURATED_FRACTION, MIN_SATURATION_ENTRY_COUNT = 10, 1e-3, 2


@declare_stored_keys(
    mean="mean",
    std="std",
    step_rms="step",
    minimum="low",
    maximum="high",
    lower_limit="floor",
    upper_limit="ceiling",
)
@dataclass(frozen=True, eq=False)
class ChannelStatistics:
    """Training statistics, each of shape (channel,)."""

    mean: np.ndarray
    std: np.ndarray  # 1 for a constant channel
    step_rms: np.ndarray  # root mean square of x(t) − x(t − 1)
    minimum: np.ndarray
    maximum: np.ndarray
    lower_limit: np.ndarray  # lower saturation limit, or −inf
    upper_limit: np.ndarray  # upper saturation limit, or +inf

    @classmethod
    def from_values(cls, values: np.ndarray) -> "ChannelStatistics":
        """Compute the statistics of (row, channel) `values`, ignoring NaN."""
        return cls(*np.array([_compute_statistics(column) for column in values.T]).T)

    def standardize(self, values: np.ndarray) -> np.ndarray:
        """Return (`values` − mean) / std, for `values` of shape (..., channel)."""
        return (values - self.mean) / self.std

    def standardize_histories(self, histories: np.ndarray) -> np.ndarray:
        """Standardize (case, row, channel) `histories` and interpolate every gap linearly.

        A gap at either end holds the nearest value, and a channel without values becomes 0.
        """
        interpolated = [interpolate_gaps(history) for history in self.standardize(histories)]
        return np.nan_to_num(np.array(interpolated))


def _compute_statistics(column: np.ndarray) -> list[float]:
    """Return the fields of `ChannelStatistics`, in order, for one (row,) `column`."""
    observed = column[np.isfinite(column)]
    if len(observed) == 0:
        observed = np.zeros(1)
    std = observed.std() or 1.0
    steps = np.diff(column)
    step_rms = np.sqrt(np.nansum(steps**2) / max(1, np.isfinite(steps).sum())) or std
    minimum, maximum = observed.min(), observed.max()
    lower_limit = minimum if _is_saturation_limit(observed, minimum) else -np.inf
    upper_limit = maximum if _is_saturation_limit(observed, maximum) else np.inf
    return [observed.mean(), std, step_rms, minimum, maximum, lower_limit, upper_limit]


def _is_saturation_limit(values: np.ndarray, extreme: float) -> bool:
    """Test whether the (row,) `values` repeatedly saturate at `extreme`."""
    is_extreme = values == extreme
    min_count = max(MIN_SATURATED_COUNT, MIN_SATURATED_FRACTION * len(values))
    entry_count = np.sum(is_extreme[1:] & ~is_extreme[:-1])
    return bool(is_extreme.sum() > min_count and entry_count >= MIN_SATURATION_ENTRY_COUNT)
