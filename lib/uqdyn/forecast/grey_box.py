"""The grey box: semi-Markov level channels that drive sparse stochastic difference equations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from uqdyn.core.serialization import declare_stored_keys
from uqdyn.core.terms import AllowedTerms
from uqdyn.forecast.channel_statistics import ChannelStatistics
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.forecast.difference_equations import (
    DETERMINISTIC_FRACTION,
    MAX_ROW_COUNT,
    NEAR_EXACT_FRACTION,
    DifferenceEquation,
    build_factors,
    identify_equations,
)
from uqdyn.forecast.missing_rows import compute_kalman_increment, count_missing_rows
from uqdyn.forecast.schema import interpolate_gaps
from uqdyn.forecast.semi_markov import SemiMarkovProcess, is_piecewise_constant
from uqdyn.forecast.smoothing import ARXModel, smooth_channel

MAX_RESIDUAL_RATIO = 2.0  # a history is not smoothed if its RMS residual over training's is lower
RESOLUTION = 1e-6  # of a forecast, standardized
MIN_COMPLETE_ROW_DIVISOR = 4  # gaps are interpolated if under 1/4 of the rows start a triple
BOUND_MARGIN = 3  # in observed ranges; one more is added per history length of lead time


class _StateEstimate(NamedTuple):
    """The true values behind a batch of histories, in the table's units."""

    paths: np.ndarray  # (case, row, channel) posterior means
    errors: np.ndarray  # (2, channel, case, member) draws for the last two rows before the gap
    gap_lengths: np.ndarray  # (case, channel) trailing missing rows

    def sample_row(self, row: int) -> np.ndarray:
        """Return (channel, case, member) values at index `row`, valid before a channel's gap."""
        rows_to_gap = (self.paths.shape[1] - self.gap_lengths - row).T[..., None]
        errors = np.select([rows_to_gap == 2, rows_to_gap == 1], list(self.errors))
        return self.paths[:, row].T[..., None] + errors


class _Ensemble:
    """The members' last rows, each (channel, case, member), as the equations' factors."""

    def __init__(self, earlier: np.ndarray, previous: np.ndarray, bounds: np.ndarray) -> None:
        """Start after the rows `earlier` and `previous`. `bounds` is (2, channel, case, 1)."""
        self.bounds = bounds
        earlier_rows, rows = (row.reshape(len(row), -1).T for row in (earlier, previous))
        self.factors = build_factors(rows, rows, earlier_rows)
        self.state = self.factors[:-1].reshape(3, *previous.shape)
        self.current, self.previous, self.change = self.state

    def predict_channel(self, equation: DifferenceEquation, noise: np.ndarray) -> np.ndarray:
        """Return the (case, member) current values that `equation` gives with this `noise`."""
        channel = int(equation.channel)
        increments = equation.compute_increments(self.factors).reshape(self.current.shape[1:])
        values = self.previous[channel] + increments + noise
        lower, upper = self.bounds[:, channel]
        return np.minimum(np.maximum(values, lower), upper)

    def advance_row(self) -> None:
        """Make the current row the previous one."""
        np.subtract(self.current, self.previous, out=self.change)
        self.previous[:] = self.current


@declare_stored_keys(
    statistics="scales", level_channels="jumping", level_processes="jumps", equations="laws"
)
@dataclass(frozen=True, eq=False)
class GreyBoxModel:
    """A `Sampler` that simulates an identified model of each channel, row by row.

    Attributes:
        statistics: The channels' training statistics.
        level_channels: The indices of the piecewise-constant channels.
        level_processes: The semi-Markov process of each of those.
        equations: The difference equations of the other channels, in evaluation order.
    """

    statistics: ChannelStatistics
    level_channels: np.ndarray
    level_processes: list[SemiMarkovProcess]
    equations: list[DifferenceEquation]

    @classmethod
    def fit(
        cls,
        dataset: TimeSeriesDataset,
        *,
        nonlinear: bool = True,
        physics: AllowedTerms | None = None,
    ) -> "GreyBoxModel":
        """Identify every channel of `dataset`.

        Args:
            dataset: The training rows.
            nonlinear: Whether quadratic and cubic terms are candidates.
            physics: The only terms allowed for some channels.

        Raises:
            ValueError: If a term of `physics` is not finite on `dataset`.
        """
        values = dataset.values
        physics = physics or {}
        level_channels = [
            channel
            for channel, column in enumerate(values.T)
            if channel not in physics and is_piecewise_constant(column)
        ]
        # Interpolated values satisfy no equation, so they are used only if complete rows are few.
        starts = dataset.sample_window_starts(3, MAX_ROW_COUNT, values)
        if len(starts) < min(MAX_ROW_COUNT, len(values) // MIN_COMPLETE_ROW_DIVISOR):
            values = dataset.interpolated_values
            starts = dataset.sample_window_starts(3, MAX_ROW_COUNT)
        triples = values[starts[:, None] + np.arange(3)]
        equations = identify_equations(
            triples, level_channels, dataset.inputs, nonlinear=nonlinear, physics=physics
        )
        processes = [
            SemiMarkovProcess.fit(dataset.values[:, channel]) for channel in level_channels
        ]
        return cls(dataset.statistics, np.array(level_channels, int), processes, equations)

    @property
    def exact_fraction(self) -> float:
        """The fraction of `equations` whose unexplained variance is below `NEAR_EXACT_FRACTION`."""
        exact_count = sum(
            float(equation.unexplained_fraction) < NEAR_EXACT_FRACTION
            for equation in self.equations
        )
        return exact_count / max(1, len(self.equations))

    @property
    def deterministic_channels(self) -> list[int]:
        """Indices of the channels that are piecewise constant or have a deterministic equation."""
        deterministic = (
            equation
            for equation in self.equations
            if equation.unexplained_fraction < DETERMINISTIC_FRACTION
        )
        return [*self.level_channels, *(int(equation.channel) for equation in deterministic)]

    def format_equations(self, names: Sequence[str]) -> dict[str, str]:
        """Return a description of each channel's model, keyed by its entry in `names`."""
        descriptions = {}
        for channel, process in zip(self.level_channels, self.level_processes, strict=True):
            name = names[channel]
            duration = process.durations.mean()
            descriptions[name] = f"{name} holds a level for {duration:.3g} steps on average"
        for equation in self.equations:
            descriptions[names[int(equation.channel)]] = equation.format_equation(names)
        return descriptions

    def sample(
        self,
        histories: np.ndarray,
        future_inputs: np.ndarray,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """See `Sampler.sample`."""
        return self.sample_with_gap(histories, future_inputs, member_count, rng, keep_gap=False)

    def sample_with_gap(
        self,
        histories: np.ndarray,
        future_inputs: np.ndarray,
        member_count: int,
        rng: np.random.Generator,
        *,
        keep_gap: bool,
    ) -> np.ndarray:
        """Like `sample`. With `keep_gap`, the longest trailing gap's rows precede the steps."""
        case_count, step_count, channel_count = future_inputs.shape
        estimate = self._estimate_states(histories, member_count, rng)
        gap_length = int(estimate.gap_lengths.max())
        levels = self._sample_levels(histories, estimate, step_count, member_count, rng)
        # `samples` holds levels and process noise until `_simulate_steps` overwrites each row.
        samples = np.empty((step_count, channel_count, case_count, member_count))
        samples[:, self.level_channels] = levels[gap_length:]
        for equation in self.equations:
            samples[:, int(equation.channel)] = equation.sample_noise(
                (step_count, case_count, member_count), rng
            )
        inputs_by_step = future_inputs.transpose(1, 2, 0)[..., None]
        for channel in self.level_channels:
            inputs = inputs_by_step[:, channel]
            np.copyto(samples[:, channel], inputs, where=np.isfinite(inputs))

        restart_row = histories.shape[1] - gap_length
        ensemble = _Ensemble(
            estimate.sample_row(restart_row - 2),
            estimate.sample_row(restart_row - 1),
            self._compute_bounds(estimate.paths, future_inputs),
        )
        gap_rows = self._simulate_gap(ensemble, histories, estimate, levels[:gap_length], rng)
        kept_rows = [row.copy() for row in gap_rows if keep_gap]

        has_inputs = np.isfinite(future_inputs).any(axis=(0, 1))
        self._simulate_steps(ensemble, samples, inputs_by_step, has_inputs)

        # Jitter keeps round-off from deciding whether an exact value is inside its interval.
        signs = np.resize([1, -1], member_count)
        jitter = RESOLUTION * np.outer(self.statistics.std, signs)[:, None] * (member_count > 1)
        jitter[self.level_channels] = jitter[has_inputs] = 0
        samples += jitter
        if kept_rows:
            samples = np.concatenate([kept_rows, samples])
        return samples.transpose(2, 0, 1, 3)

    def _simulate_steps(
        self,
        ensemble: _Ensemble,
        samples: np.ndarray,
        inputs_by_step: np.ndarray,
        has_inputs: np.ndarray,
    ) -> None:
        """Advance `ensemble` through the forecast steps, and write each to `samples`.

        Args:
            ensemble: The members at the end of the history.
            samples: (step, channel, case, member). On entry it holds the level channels' values
                and the other channels' process noise.
            inputs_by_step: (step, channel, case, 1) known future values, with NaN elsewhere.
            has_inputs: (channel,) mask of the channels with any known future value.
        """
        for row, inputs in zip(samples, inputs_by_step, strict=True):
            ensemble.current[self.level_channels] = row[self.level_channels]
            for equation in self.equations:
                channel = int(equation.channel)
                values = ensemble.predict_channel(equation, row[channel])
                if has_inputs[channel]:
                    values = np.where(np.isfinite(inputs[channel]), inputs[channel], values)
                ensemble.current[channel] = values
            row[:] = ensemble.current
            ensemble.advance_row()

    def _sample_levels(
        self,
        histories: np.ndarray,
        estimate: _StateEstimate,
        step_count: int,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return (row, level channel, case, member) for the longest gap and then the steps."""
        row_count = int(estimate.gap_lengths.max()) + step_count
        levels = np.empty((row_count, len(self.level_processes), len(histories), member_count))
        for index, (channel, process) in enumerate(
            zip(self.level_channels, self.level_processes, strict=True)
        ):
            for case, path in enumerate(estimate.paths[:, :, channel]):
                if np.isnan(histories[case, :, channel]).all():
                    levels[:, index, case] = process.sample_stationary(row_count, member_count, rng)
                    continue
                gap_length = estimate.gap_lengths[case, channel]
                prefix = path[: len(path) - gap_length]
                known_count = row_count - step_count - gap_length
                levels[:known_count, index, case] = prefix[len(prefix) - known_count :, None]
                levels[known_count:, index, case] = process.sample(
                    prefix, gap_length + step_count, member_count, rng
                )
        return levels

    def _simulate_gap(
        self,
        ensemble: _Ensemble,
        histories: np.ndarray,
        estimate: _StateEstimate,
        levels: np.ndarray,
        rng: np.random.Generator,
    ) -> Iterator[np.ndarray]:
        """Advance `ensemble` through the histories' last `len(levels)` rows, and yield each.

        A channel follows `estimate` until its own gap begins, and its equation from then on. Each
        reading also updates the stale channels, by an ensemble Kalman filter.
        """
        row_count = histories.shape[1]
        for row, row_levels in enumerate(levels, row_count - len(levels)):
            is_stale = (row >= row_count - estimate.gap_lengths).T[..., None]
            is_stale[self.level_channels] = False
            stale_channels = np.flatnonzero(is_stale.any(axis=(1, 2)))
            known = estimate.sample_row(row)
            ensemble.current[self.level_channels] = row_levels
            for equation in self.equations:
                channel = int(equation.channel)
                values = ensemble.predict_channel(
                    equation, equation.sample_noise(known.shape[1:], rng)
                )
                has_reading = np.isfinite(histories[:, row, channel, None])
                drivers = np.intersect1d(stale_channels, equation.find_channels(len(known)))
                if len(drivers) and has_reading.any():
                    observed = np.where(has_reading, estimate.paths[:, row, channel, None], np.nan)
                    states = ensemble.state[:, drivers]
                    increment = compute_kalman_increment(states, values, observed)
                    ensemble.state[:, drivers] = states + is_stale[drivers] * increment
                ensemble.current[channel] = np.where(is_stale[channel], values, known[channel])
            yield ensemble.current
            ensemble.advance_row()

    def _compute_bounds(self, paths: np.ndarray, future_inputs: np.ndarray) -> np.ndarray:
        """Return (2, channel, case, 1) lower and upper bounds that stop a polynomial diverging.

        Heuristic: the range of training, `paths` and `future_inputs`, plus a margin on each side
        that had no saturation limit in training.
        """
        statistics = self.statistics
        known = np.concatenate([paths, future_inputs], axis=1)
        lower = np.fmin(np.nanmin(known, axis=1), statistics.minimum)
        upper = np.fmax(np.nanmax(known, axis=1), statistics.maximum)
        margin = (upper - lower) * (BOUND_MARGIN + future_inputs.shape[1] / paths.shape[1])
        lower = np.where(np.isfinite(statistics.lower_limit), lower, lower - margin)
        upper = np.where(np.isfinite(statistics.upper_limit), upper, upper + margin)
        return np.array([lower.T, upper.T])[..., None]

    def _estimate_states(
        self, histories: np.ndarray, member_count: int, rng: np.random.Generator
    ) -> _StateEstimate:
        """Smooth each of the (case, row, channel) `histories`, and draw its errors."""
        gap_lengths = count_missing_rows(histories)
        paths = np.empty(histories.shape)
        errors = np.zeros((2, histories.shape[2], len(histories), member_count))
        for case, history in enumerate(histories):
            paths[case], covariances = self._smooth_history(history, gap_lengths[case])
            for channel, covariance in covariances.items():
                draws = rng.multivariate_normal([0, 0], covariance, member_count, "ignore")
                errors[:, channel, case] = draws.T
        return _StateEstimate(paths, errors, gap_lengths)

    def _smooth_history(
        self, history: np.ndarray, gap_lengths: np.ndarray
    ) -> tuple[np.ndarray, dict[int, np.ndarray]]:
        """Return the estimated true values of the (row, channel) `history`, and covariances.

        Each smoothed channel has the (2, 2) covariance of its last two values before its gap.
        """
        statistics = self.statistics
        # A history that satisfies the equations is used unchanged, even at new levels.
        if np.isfinite(history).all() and all(
            self._satisfies_equation(history, equation, history) for equation in self.equations
        ):
            return history, {}
        path = interpolate_gaps(history)
        path = np.where(np.isnan(path), statistics.mean, path)
        biases = [0.0]
        for channel, process in zip(self.level_channels, self.level_processes, strict=True):
            path[:, channel], bias = process.estimate_levels(history[:, channel])
            biases.append(bias / statistics.std[channel])
        # Heuristic: the other sensors' bias has the RMS of that found in the level channels.
        bias_std = float(np.linalg.norm(biases) / max(1, len(self.level_processes)) ** 0.5)

        covariances = {}
        for equation in self.equations:
            if not bias_std and self._satisfies_equation(history, equation, path):
                continue
            channel = int(equation.channel)
            mean, std = statistics.mean[channel], statistics.std[channel]
            # Residuals during a driving channel's gap are no evidence of sensor noise.
            longest_gap = gap_lengths[[channel, *equation.find_channels(len(gap_lengths))]].max()
            end = len(history) - longest_gap
            is_clean = longest_gap and self._satisfies_equation(history[:end], equation, path[:end])
            result = smooth_channel(
                (history[:, channel] - mean) / std,
                self._linearize_equation(equation, path),
                bias_std,
                noise_row_count=0 if is_clean else end,
                gap_length=gap_lengths[channel],
            )
            path[:, channel] = mean + std * result.path
            covariances[channel] = result.covariance * std**2
        return path, covariances

    def _satisfies_equation(
        self, history: np.ndarray, equation: DifferenceEquation, path: np.ndarray
    ) -> bool:
        """Test `equation` on its channel of `history`, reading the other channels from `path`."""
        model = self._linearize_equation(equation, path)
        channel = int(equation.channel)
        mean, std = self.statistics.mean[channel], self.statistics.std[channel]
        observed = (history[:, channel] - mean) / std
        residuals = model.compute_residuals(observed)
        tolerance = MAX_RESIDUAL_RATIO**2 * model.process_variance + RESOLUTION**2
        return bool(len(residuals) and np.mean(residuals**2) <= tolerance)

    def _linearize_equation(self, equation: DifferenceEquation, path: np.ndarray) -> ARXModel:
        """Return `equation` as ARX(2) in its channel, with the other terms evaluated on `path`."""
        channel = int(equation.channel)
        channel_count = path.shape[1]
        is_linear = (equation.factors[:, 1] == 3 * channel_count) & (equation.powers[:, 0] == 1)
        is_level = is_linear & (equation.factors[:, 0] == channel_count + channel)
        is_change = is_linear & (equation.factors[:, 0] == 2 * channel_count + channel)
        level_gain = equation.coefficients[is_level].sum()
        change_gain = equation.coefficients[is_change].sum()
        remainder = replace(equation, coefficients=equation.coefficients * ~(is_level | is_change))
        forcing = remainder.compute_increments(build_factors(path[2:], path[1:-1], path[:-2]))
        mean, std = self.statistics.mean[channel], self.statistics.std[channel]
        return ARXModel(
            recurrence=(1 + level_gain + change_gain, -change_gain),
            forcing=(forcing + level_gain * mean) / std,
            process_variance=equation.residual_quantiles.var() / std**2,
            step_size=self.statistics.step_rms[channel] / std,
        )
