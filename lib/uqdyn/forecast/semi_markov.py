"""A semi-Markov model of a piecewise-constant channel, such as a switch or a set point."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from uqdyn.core.serialization import declare_stored_keys
from uqdyn.forecast.smoothing import MAD_TO_STD

MAX_SOJOURN_COUNT, MAX_LEVEL_COUNT, MAX_BURN_IN_STEP_COUNT = 20_000, 128, 2000
# The remaining constants are heuristics.
MAX_JUMP_FRACTION = 0.5  # of the steps of a piecewise-constant channel
MIN_JUMP_SIZE = 0.15  # its mean absolute jump, in standard deviations
SUFFICIENT_SOJOURN_COUNT = 20  # with more, the training data is taken as representative
MAX_NEIGHBOUR_COUNT, NEIGHBOUR_DIVISOR = 60, 6  # on each side; at most 1/6 of the sojourns
MIN_SURVIVOR_COUNT = 5  # with fewer sojourns as long as the current one, it is memoryless
BURN_IN_SOJOURN_COUNT = 5
MIN_DRIFT_Z_SCORE = 8
LEVEL_TOLERANCE = 1e-6  # relative to the range of the levels
MIN_BIAS_READING_COUNT = 30  # a level needs more readings than this to show a bias


def is_piecewise_constant(column: np.ndarray) -> bool:
    """Test whether the (row,) `column`, which may have NaN, changes by infrequent large jumps.

    A coarsely quantized slow signal fails, since its jumps are small relative to its range.
    """
    increments = np.diff(column)
    increments = increments[np.isfinite(increments)]
    is_jump = increments != 0
    if not is_jump.any():
        return True
    is_large = np.abs(increments[is_jump]).mean() > MIN_JUMP_SIZE * np.nanstd(column)
    return bool(is_jump.mean() < MAX_JUMP_FRACTION and is_large)


@declare_stored_keys(levels="levels", durations="durations", next_levels="successors")
@dataclass(frozen=True, eq=False)
class SemiMarkovProcess:
    """The training sojourns, sorted by level. A sojourn is a run of rows at one level.

    Forecasts are a nearest-neighbour bootstrap of the sojourns at about the current level.
    """

    levels: np.ndarray  # (sojourn,)
    durations: np.ndarray  # (sojourn,) in rows
    next_levels: np.ndarray  # (sojourn,) the next sojourn's level

    @classmethod
    def fit(cls, column: np.ndarray) -> "SemiMarkovProcess":
        """Collect the sojourns of the (row,) `column`, which may have NaN."""
        rows = np.flatnonzero(np.isfinite(column))
        starts = rows[np.r_[True, np.diff(column[rows]) != 0]]
        levels = column[starts]
        durations = np.diff(np.r_[starts, rows[-1] + 1])
        sojourns = np.array([levels, durations, np.r_[levels[1:], levels[-1]]])
        if len(starts) > SUFFICIENT_SOJOURN_COUNT:  # drop the two censored sojourns
            sojourns = sojourns[:, 1:-1][:, -MAX_SOJOURN_COUNT:]
        levels, durations, next_levels = sojourns[:, np.argsort(sojourns[0], kind="stable")]
        return cls(levels, durations.astype(int), next_levels)

    def sample(
        self, history: np.ndarray, step_count: int, member_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return (`step_count`, `member_count`) levels after the NaN-free (row,) `history`."""
        sojourns, jump_steps = self._sample_current_sojourn(history, member_count, rng)
        bounds = self._compute_bounds(history[-1])
        level = np.full(member_count, history[-1])
        levels_by_jump = [level.copy()]
        jump_counts = np.zeros((step_count, member_count), int)
        active = np.flatnonzero(jump_steps < step_count)
        while len(active):
            level[active] += self.next_levels[sojourns[active]] - self.levels[sojourns[active]]
            level[active] = np.clip(level[active], *bounds)
            levels_by_jump.append(level.copy())
            jump_counts[jump_steps[active], active] = len(levels_by_jump) - 1
            sojourns[active] = rng.integers(*self._find_neighbours(level[active]))
            jump_steps[active] += self.durations[sojourns[active]]
            active = active[jump_steps[active] < step_count]
        jump_counts = np.maximum.accumulate(jump_counts)
        return np.take_along_axis(np.array(levels_by_jump), jump_counts, axis=0)

    def sample_stationary(
        self, step_count: int, member_count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Return (`step_count`, `member_count`) levels given no history, after a burn-in."""
        burn_in = min(int(BURN_IN_SOJOURN_COUNT * self.durations.mean()), MAX_BURN_IN_STEP_COUNT)
        median_level = self.levels[[len(self.levels) // 2]]
        return self.sample(median_level, burn_in + step_count, member_count, rng)[burn_in:]

    def estimate_levels(self, observed: np.ndarray) -> tuple[np.ndarray, float]:
        """Return the (row,) true levels behind `observed`, and the size of its final sensor bias.

        `observed` is (row,), and may have noise, NaN, an offset and a linear drift.
        """
        rows = np.flatnonzero(np.isfinite(observed))
        if len(rows) < 2:
            level = observed[rows[0]] if len(rows) else np.median(self.levels)
            return np.full(len(observed), level), 0.0
        levels = np.unique(np.r_[self.levels, self.next_levels])
        tolerance = LEVEL_TOLERANCE * (np.ptp(levels) or 1)
        slopes = np.diff(observed[rows]) / np.diff(rows)
        drift = float(np.median(slopes))
        noise_std = MAD_TO_STD * np.median(np.abs(slopes - drift) * np.diff(rows)) / 2**0.5
        is_insignificant = abs(drift) < MIN_DRIFT_Z_SCORE * noise_std / len(rows) ** 0.5
        if is_insignificant or abs(drift) * len(observed) < tolerance:
            drift = 0.0
        values = observed - drift * np.arange(len(observed))

        if noise_std < tolerance:
            latest = np.maximum(np.searchsorted(rows, range(len(observed)), "right") - 1, 0)
            path = self._round_to_levels(values[rows[latest]], levels, tolerance)
        else:
            levels_recur = 2 * len(levels) < len(self.levels)
            if len(levels) > MAX_LEVEL_COUNT or not levels_recur:
                levels = np.linspace(np.nanmin(values), np.nanmax(values), MAX_LEVEL_COUNT)
            jump_cost = np.log(self.durations.mean() * len(levels))
            path = _decode_levels(values, levels, noise_std, jump_cost)
        offset = _estimate_offset(values - path, path)
        if offset <= max(noise_std, tolerance):
            offset = 0.0
        return path, abs(drift) * len(observed) + offset

    def _sample_current_sojourn(
        self, history: np.ndarray, member_count: int, rng: np.random.Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return each member's sojourn index and remaining steps, given the current one's age."""
        other_rows = np.flatnonzero(history != history[-1])
        has_start = len(other_rows) > 0
        age = len(history) - 1 - other_rows[-1] if has_start else len(history)
        first, end = self._find_neighbours(history[-1:])
        candidates = np.arange(first[0], end[0])
        remaining = self.durations[candidates] - age
        survives = remaining >= 0
        if survives.sum() < min(MIN_SURVIVOR_COUNT, len(candidates)):
            sojourns = rng.choice(candidates, member_count)
            mean_remaining = max(age, self.durations[candidates].mean())
            return sojourns, rng.geometric(1 / (1 + mean_remaining), member_count) - 1
        # A sojourn that began before the history is length-biased (the inspection paradox).
        weights = survives * (1 if has_start else remaining + 1)
        stratified_uniform = (
            rng.permutation(member_count) + rng.random(member_count)
        ) / member_count
        indices = np.searchsorted(weights.cumsum() / weights.sum(), stratified_uniform)
        jump_steps = remaining[indices] if has_start else rng.integers(remaining[indices] + 1)
        return candidates[indices], jump_steps

    def _round_to_levels(
        self, values: np.ndarray, levels: np.ndarray, tolerance: float
    ) -> np.ndarray:
        """Round noise-free `values` to the nearest of the training `levels`.

        A value farther than `tolerance` is a new set point and is kept, unless this is a switch.
        """
        if len(levels) > MAX_LEVEL_COUNT:
            return values
        nearest = levels[np.abs(values[:, None] - levels).argmin(axis=1)]
        is_switch = len(levels) == 2 and len(self.levels) > SUFFICIENT_SOJOURN_COUNT
        return np.where(is_switch | (abs(values - nearest) < tolerance), nearest, values)

    def _compute_bounds(self, level: float) -> tuple[float, float]:
        """Return the range of the training levels and the current `level`."""
        lower = min(self.levels[0], self.next_levels.min(), level)
        upper = max(self.levels[-1], self.next_levels.max(), level)
        return lower, upper

    def _find_neighbours(self, levels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return index ranges [first, end) of the sojourns at `levels`, widened where too few."""
        first = np.searchsorted(self.levels, levels, "left")
        end = np.searchsorted(self.levels, levels, "right")
        radius = min(MAX_NEIGHBOUR_COUNT, len(self.levels) // NEIGHBOUR_DIVISOR + 1)
        is_sparse = end - first < radius
        middle = np.clip((first + end) // 2, 0, len(self.levels) - 1)
        return (
            np.where(is_sparse, np.maximum(middle - radius, 0), first),
            np.where(is_sparse, np.minimum(middle + radius, len(self.levels)), end),
        )


def _estimate_offset(errors: np.ndarray, path: np.ndarray) -> float:
    """Return the largest absolute median of `errors` at any well-sampled level of `path`."""
    groups = (errors[path == level] for level in np.unique(path))
    medians = [
        np.nanmedian(group) for group in groups if np.isfinite(group).sum() > MIN_BIAS_READING_COUNT
    ]
    return np.abs(medians).max(initial=0)


def _decode_levels(
    values: np.ndarray, levels: np.ndarray, noise_std: float, jump_cost: float
) -> np.ndarray:
    """Return the most probable (row,) sequence of `levels`, by the Viterbi algorithm.

    `values` have Gaussian noise of `noise_std`, and a jump has log probability −`jump_cost`.
    """
    costs = np.nan_to_num(((values[:, None] - levels) / noise_std) ** 2 / 2)
    for previous, current in pairwise(costs):
        current += np.minimum(previous, previous.min() + jump_cost)
    path = costs.argmin(axis=1)
    min_costs = costs.min(axis=1)
    for row in range(len(values) - 2, -1, -1):
        if costs[row, path[row + 1]] <= min_costs[row] + jump_cost:
            path[row] = path[row + 1]
    return levels[path]
