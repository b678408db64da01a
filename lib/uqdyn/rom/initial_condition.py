"""Estimation of the oscillator's age and phase at the end of a history."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy.optimize import least_squares
from scipy.special import softmax

from uqdyn.rom.harmonics import compute_harmonics
from uqdyn.rom.time_splines import TimeSplineBasis

MAX_SNAPSHOT_COUNT = 16  # of the history
GRID_PHASE_COUNT = 8
GRID_AGES_PER_KNOT = 3
COST_TOLERANCE = 1e-4  # relative
MAX_NOISE_TO_SIGNAL_RATIO = 100  # in energy


class InitialCondition(NamedTuple):
    """The `age` in steps, and the `phase` and its standard deviation in radians."""

    age: float
    phase: float
    phase_std: float


@dataclass(frozen=True, eq=False)
class _Objective:
    """The misfit between the oscillator and the end of a history, both centred in time."""

    splines: TimeSplineBasis
    frequencies: np.ndarray  # (spline,)
    shapes: np.ndarray  # (spline, harmonic, mode); its dtype sets the precision
    lags: np.ndarray  # (lag,): steps relative to the last state, ending at 0
    observed: np.ndarray  # (lag, mode), centred

    def compute_residuals(self, ages: np.ndarray, phases: np.ndarray) -> np.ndarray:
        """Return (age, lag, phase, mode) residuals for (age,) `ages` and (age, phase) `phases`."""
        dtype = self.shapes.dtype
        lagged_ages = ages[:, None] + self.lags
        angles = self.splines.compute_integrals(lagged_ages) @ self.frequencies
        harmonics = compute_harmonics(phases[:, None] + (angles - angles[:, -1:])[..., None])
        spline_values = self.splines.compute_values(lagged_ages).astype(dtype)
        states = harmonics.astype(dtype) @ np.tensordot(spline_values, self.shapes, 1)
        states -= states.mean(axis=1, keepdims=True) + self.observed[:, None].astype(dtype)
        return states

    def compute_costs(self, ages: np.ndarray, phases: np.ndarray) -> np.ndarray:
        """Return the (age, phase) sums of squared residuals."""
        residuals = self.compute_residuals(ages, phases)
        return np.vecdot(residuals, residuals).sum(axis=1, dtype=float)


def estimate_initial_condition(
    history: np.ndarray, splines: TimeSplineBasis, frequencies: np.ndarray, shapes: np.ndarray
) -> InitialCondition:
    """Fit the age and phase of the last state to the last cycle of `history`.

    A grid search gives the starting point of a nonlinear least-squares fit. The states are centred
    in time, so an error in the model's mean flow doesn't bias the estimate.

    Args:
        history: The (time, mode) states.
        splines: The basis in the age.
        frequencies: The (spline,) coefficients of the angular frequency.
        shapes: The (spline, harmonic, mode) coefficients of the state.
    """
    period = 2 * np.pi / abs(frequencies[-1])
    max_lag = int(min(len(history) - 1, max(MAX_SNAPSHOT_COUNT - 1, period)))
    lags = np.unique(np.linspace(-max_lag, 0, MAX_SNAPSHOT_COUNT).round())
    observed = history[lags.astype(int) - 1].astype(float)
    observed -= observed.mean(axis=0)
    objective = _Objective(splines, frequencies, shapes, lags, observed)

    grid_ages = max_lag + _create_age_grid(splines)
    grid_phases, grid_costs = _minimize_over_phase(objective, grid_ages)
    best_index = grid_costs.argmin()
    observed_norm = np.linalg.norm(observed) + 1e-30

    def compute_relative_residuals(age_and_phase: np.ndarray) -> np.ndarray:
        residuals = objective.compute_residuals(age_and_phase[:1], age_and_phase[None, 1:])
        return residuals.ravel() / observed_norm

    age, phase = least_squares(
        compute_relative_residuals,
        [grid_ages[best_index], grid_phases[best_index]],
        bounds=([max_lag + splines.knots[0], -np.inf], np.inf),
        x_scale=[1 + grid_ages[best_index] / 10, 1],
        ftol=COST_TOLERANCE,
    ).x
    phase_std = _estimate_phase_std(objective, age, phase, grid_ages, grid_costs)
    return InitialCondition(age, phase, phase_std)


def _create_age_grid(splines: TimeSplineBasis) -> np.ndarray:
    """Return GRID_AGES_PER_KNOT evenly spaced, non-negative ages in each interval between knots."""
    knots = splines.distinct_knots
    knot_indices = np.arange(GRID_AGES_PER_KNOT * (len(knots) - 1) + 1) / GRID_AGES_PER_KNOT
    return np.interp(knot_indices, range(len(knots)), np.maximum(knots, 0))


def _minimize_over_phase(objective: _Objective, ages: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the best phase and its cost at each of `ages`, computed in single precision.

    The cost is nearly sinusoidal in the phase, so its first harmonic locates the minimum.
    """
    objective = replace(objective, shapes=objective.shapes.astype(np.float32))
    phases = np.arange(GRID_PHASE_COUNT) * 2 * np.pi / GRID_PHASE_COUNT
    best_phases = np.angle(-objective.compute_costs(ages, phases[None]) @ np.exp(1j * phases))
    return best_phases, objective.compute_costs(ages, best_phases[:, None])[:, 0]


def _estimate_phase_std(
    objective: _Objective, age: float, phase: float, grid_ages: np.ndarray, grid_costs: np.ndarray
) -> float:
    """Return a heuristic standard deviation of the fitted `phase`.

    Its variance has two terms: the noise-to-signal ratio of the fit, and the variance over the
    posterior of `grid_ages` of the phase that the remaining transient adds.
    """
    residuals = objective.compute_residuals(np.array([age]), np.array([[phase]]))[0, :, 0]
    cost = np.square(residuals).sum() + 1e-300
    # The participation ratio is large for noise, which averages out, and small for model error.
    effective_rank = cost**2 / (np.square(residuals @ residuals.T).sum() + 1e-300) + 1e-9
    signal = max(np.square(objective.observed).sum() - cost, cost / MAX_NOISE_TO_SIGNAL_RATIO)
    fit_variance = cost / effective_rank**2 / signal

    posterior = softmax(-effective_rank * (grid_costs / cost - 1) / 2)
    excess_frequencies = objective.frequencies - objective.frequencies[-1]
    integrals = objective.splines.compute_integrals(np.r_[grid_ages, age])
    offsets = (integrals @ excess_frequencies)[:-1]
    transient_variance = posterior @ (offsets - posterior @ offsets) ** 2
    return float(np.sqrt(fit_variance + transient_variance))
