"""Calibration of an ensemble's spread on held-out data."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from uqdyn.core.calibration import compute_normal_quantile, fit_inflation_factor
from uqdyn.core.serialization import declare_stored_keys
from uqdyn.rom.basis import PODBasis
from uqdyn.rom.kriging import compute_inverse_distance_weights
from uqdyn.rom.propagator import EnsemblePropagator
from uqdyn.rom.validation import (
    FitFunction,
    create_case_propagator,
    simulate_case,
    split_by_run,
    split_by_time,
)

COVERAGE_LEVEL = 0.95
CALIBRATION_MEMBER_COUNT = 32
MAX_SCORED_CELL_COUNT = 400
MIN_RELATIVE_CELL_STD = 0.05  # of a scored cell, relative to the largest

# Heuristic distances in scaled parameters, in which a training range has the length 1.
PROCESS_NOISE_SMOOTHING_DISTANCE = 1e-3
PARAMETER_UNCERTAINTY_SMOOTHING_DISTANCE = 0.1
EXTRAPOLATION_DISTANCE = 0.15  # outside the training ranges, over which a scale below 1 rises to 1


@declare_stored_keys(
    points="points", process_noise_scale="within", parameter_uncertainty_scale="across"
)
@dataclass(frozen=True, eq=False)
class Calibration:
    """The scales of an `EnsemblePropagator` that give 95 % coverage on each held-out run.

    A scale is NaN for a run that wasn't tested.
    """

    points: np.ndarray  # (run, parameter), scaled
    process_noise_scale: np.ndarray  # (run,), from held-out times
    parameter_uncertainty_scale: np.ndarray  # (run,), from held-out runs

    @classmethod
    def create_identity(cls) -> "Calibration":
        """Return the calibration whose scales are 1 everywhere."""
        return cls(np.empty((0, 0)), np.empty(0), np.empty(0))

    @classmethod
    def fit(
        cls,
        fit_dynamics: FitFunction,
        runs: Sequence[np.ndarray],
        points: np.ndarray,
        basis: PODBasis,
        fold_count: int = 8,
    ) -> "Calibration":
        """Fit `process_noise_scale` on held-out times, and then the other scale on held-out runs.

        Args:
            fit_dynamics: Fits the model to the training data of a fold.
            runs: The (time, mode) states of each run.
            points: Their scaled (run, parameter) parameters.
            basis: Decodes the states, because coverage is measured cell by cell.
            fold_count: The maximum number of folds that hold out runs.
        """
        operator = basis.compute_observation_operator(_sample_fluctuating_cells(runs, basis))
        noise_scales = np.full(len(runs), np.nan)
        fold = split_by_time(runs, points)
        dynamics = fit_dynamics(fold)
        for run_index in {case.run_index for case in fold.cases}:
            cases = [case for case in fold.cases if case.run_index == run_index]
            forecasts = [create_case_propagator(dynamics, case) for case in cases]
            noise_scales[run_index] = _fit_scale("process_noise_scale", forecasts, operator)
        noise_calibration = cls(points, noise_scales, np.full(len(runs), np.nan))

        parameter_scales = np.full(len(runs), np.nan)
        for fold in split_by_run(runs, points, fold_count):
            dynamics = fit_dynamics(fold)
            for case in fold.cases:
                propagator, future = create_case_propagator(dynamics, case)
                propagator = noise_calibration.calibrate_propagator(propagator, case.point)
                parameter_scales[case.run_index] = _fit_scale(
                    "parameter_uncertainty_scale", [(propagator, future)], operator
                )
        return cls(points, noise_scales, parameter_scales)

    def calibrate_propagator(
        self, propagator: EnsemblePropagator, point: np.ndarray
    ) -> EnsemblePropagator:
        """Return `propagator` with the scales interpolated to the scaled `point`."""
        noise_scale = self._interpolate_scale(
            self.process_noise_scale, point, PROCESS_NOISE_SMOOTHING_DISTANCE
        )
        parameter_scale = self._interpolate_scale(
            self.parameter_uncertainty_scale, point, PARAMETER_UNCERTAINTY_SMOOTHING_DISTANCE
        )
        if parameter_scale < 1:
            # Held-out runs justify narrower intervals only inside the training ranges.
            clipped = np.clip(point, self.points.min(axis=0), self.points.max(axis=0))
            distance = float(np.linalg.norm(point - clipped))
            parameter_scale += (1 - parameter_scale) * min(1, distance / EXTRAPOLATION_DISTANCE)
        return replace(
            propagator, process_noise_scale=noise_scale, parameter_uncertainty_scale=parameter_scale
        )

    @property
    def evidence(self) -> str:
        """A description of the data that the scales were fitted on."""
        if np.isfinite(self.parameter_uncertainty_scale).any():
            return "held-out runs and held-out times"
        return "held-out times only" if len(self.process_noise_scale) else "nothing"

    def _interpolate_scale(
        self, scales: np.ndarray, point: np.ndarray, smoothing_distance: float
    ) -> float:
        """Return the inverse-distance geometric mean of the finite `scales`, or 1 if none is."""
        is_tested = np.isfinite(scales)
        if not is_tested.any():
            return 1.0
        weights = compute_inverse_distance_weights(
            point, self.points[is_tested], smoothing_distance
        )
        return float(np.exp(weights @ np.log(scales[is_tested])))


def _sample_fluctuating_cells(runs: Sequence[np.ndarray], basis: PODBasis) -> np.ndarray:
    """Return the sorted indices of a random sample of the cells that vary in time."""
    mode_std = np.concatenate([run - run.mean(axis=0) for run in runs]).std(axis=0)
    variances = basis.compute_cell_variance(mode_std)
    if basis.weights is not None:
        variances = variances * basis.weights
    cells = np.flatnonzero(variances >= MIN_RELATIVE_CELL_STD**2 * variances.max())
    return np.sort(np.random.default_rng(0).permutation(cells)[:MAX_SCORED_CELL_COUNT])


def _fit_scale(
    scale_name: Literal["process_noise_scale", "parameter_uncertainty_scale"],
    forecasts: Sequence[tuple[EnsemblePropagator, np.ndarray]],
    operator: np.ndarray,
) -> float:
    """Return the value of the attribute `scale_name` that gives 95 % coverage.

    Args:
        forecasts: Each case's propagator and true (time, mode) states.
        operator: The (mode, cell) map from states to the scored cells.
    """

    def compute_error_ratios(scale: float) -> np.ndarray:
        z_scores = []
        for propagator, future in forecasts:
            propagator = replace(propagator, **{scale_name: scale})  # type: ignore[arg-type]
            members, mean, truth = simulate_case(propagator, future, CALIBRATION_MEMBER_COUNT)
            variance = np.square((members - mean[:, None]) @ operator, dtype=float).mean(axis=1)
            variance += np.square(propagator.white_noise_std) @ np.square(operator)
            z_scores.append(np.abs((mean - truth) @ operator) / np.sqrt(variance + 1e-60))
        return np.concatenate(z_scores) / compute_normal_quantile(COVERAGE_LEVEL)

    return fit_inflation_factor(compute_error_ratios)
