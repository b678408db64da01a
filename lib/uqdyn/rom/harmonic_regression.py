"""The fit of the amplitude-and-phase model to a single run, by penalised least squares."""

from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh

from uqdyn.rom.demodulation import Envelope
from uqdyn.rom.harmonics import HARMONIC_COUNT, HARMONIC_ORDERS, compute_harmonics
from uqdyn.rom.time_splines import TimeSplineBasis

SMOOTHING_PARAMETERS = 10.0 ** np.arange(-4, 5)
MIN_RESIDUAL_DOF_FRACTION = 1e-3  # residual degrees of freedom per sample
# Heuristics.
HARMONIC_RIDGE_PENALTY = 0.1  # times k³ for the harmonic of order k
FREQUENCY_PENALTY_DIVISOR = 20  # frequency differences are penalised over period / this many steps
DIFFUSION_LAG_DIVISOR = 10  # phase increments are measured over the envelope's length / this
MIN_WEIGHT = 1e-6


class RunFit(NamedTuple):
    """The spline coefficients of one run, and its residuals."""

    frequencies: np.ndarray  # (spline,), in radians per step
    shapes: np.ndarray  # (spline, harmonic, mode)
    phase_diffusion: float  # the phase variance per step
    residual_variances: np.ndarray  # (spline,), summed over the modes
    residuals: np.ndarray  # (time, mode), corrected for the fit's degrees of freedom


def fit_run(
    states: np.ndarray, envelope: Envelope, start_age: float, splines: TimeSplineBasis
) -> RunFit:
    """Fit ω(age) to the phase of `envelope`, and then the shapes Φₖ(age) to (time, mode) `states`.

    Both are P-splines (Eilers and Marx, 1996) in the basis `splines`, with a penalty on first
    differences. `start_age` is the age of the first state.
    """
    ages = start_age + np.arange(len(states))
    differences = np.diff(np.eye(splines.size), axis=0)
    frequencies, phases, phase_diffusion = _fit_phase(envelope, ages, splines, differences)

    spline_values = splines.compute_values(ages)
    features = spline_values[:, :, None] * compute_harmonics(phases)[:, None]
    features = features.reshape(len(states), -1)
    penalty = np.kron(differences.T @ differences, np.diag(1.0 + HARMONIC_ORDERS**2))
    penalty += np.kron(np.eye(splines.size), np.diag(HARMONIC_RIDGE_PENALTY * HARMONIC_ORDERS**3))
    coefficients, residual_inflation = _solve_penalized_regression(features, states, penalty)

    residuals = (states - features @ coefficients) * residual_inflation
    squared_norms = np.square(residuals).sum(axis=1)
    # A spline outside the run's ages gets the run's mean variance.
    weighted_sums = squared_norms @ spline_values + MIN_WEIGHT * squared_norms.mean()
    return RunFit(
        frequencies=frequencies,
        shapes=coefficients.reshape(splines.size, HARMONIC_COUNT, -1),
        phase_diffusion=phase_diffusion,
        residual_variances=weighted_sums / (spline_values.sum(axis=0) + MIN_WEIGHT),
        residuals=residuals,
    )


def _fit_phase(
    envelope: Envelope, ages: np.ndarray, splines: TimeSplineBasis, differences: np.ndarray
) -> tuple[np.ndarray, np.ndarray, float]:
    """Fit θ = θ₀ + ∫ ω d(age) to the phase of `envelope`, weighted by its amplitude.

    Returns:
        The (spline,) coefficients of ω, θ at `ages`, and the variance per step of the phase
        residual's increments in the second half of the run.
    """
    period = 2 * np.pi / envelope.frequency
    weights = envelope.amplitude / (envelope.amplitude.max() + 1e-30) + MIN_WEIGHT
    integrals = splines.compute_integrals(ages) - splines.compute_integrals(ages[0])
    design = np.c_[np.ones(len(ages)), integrals]
    penalty_rows = np.pad(differences, [(0, 0), (1, 0)]) * period / FREQUENCY_PENALTY_DIVISOR
    solution, *_ = np.linalg.lstsq(
        np.r_[design[envelope.times] * weights[:, None], penalty_rows],
        np.r_[envelope.phase * weights, np.zeros(len(differences))],
    )
    phases = design @ solution

    residuals = (envelope.phase - phases[envelope.times]) * weights
    lag = max(1, len(residuals) // DIFFUSION_LAG_DIVISOR)
    increments = (residuals[lag:] - residuals[:-lag])[len(residuals) // 2 - lag :]
    return solution[1:], phases, float(np.mean(increments**2)) / lag


def _solve_penalized_regression(
    features: np.ndarray, targets: np.ndarray, penalty: np.ndarray
) -> tuple[np.ndarray, float]:
    """Minimise ‖`targets` − `features` B‖² + λ tr(Bᵀ `penalty` B).

    λ is selected from SMOOTHING_PARAMETERS by generalised cross-validation (Craven and Wahba,
    1979). One generalised eigendecomposition diagonalises the problem for every λ.

    Returns:
        The (feature, target) coefficients B, and the factor that corrects the residuals for the
        fit's effective degrees of freedom.
    """
    gram = features.T @ features
    eigenvalues, eigenvectors = eigh(gram, gram + penalty)
    projections = eigenvectors.T @ (features.T @ targets)
    gains = 1 / (eigenvalues + SMOOTHING_PARAMETERS[:, None] * np.maximum(1 - eigenvalues, 0))
    explained = (2 * gains - eigenvalues * gains**2) @ np.square(projections).sum(axis=1)
    squared_errors = np.maximum(np.square(targets, dtype=float).sum() - explained, 0)
    dof_fractions = np.maximum(1 - gains @ eigenvalues / len(features), MIN_RESIDUAL_DOF_FRACTION)
    best_index = np.argmin(squared_errors / dof_fractions**2)
    coefficients = eigenvectors @ (gains[best_index][:, None] * projections)
    return coefficients, float(dof_fractions[best_index] ** -0.5)
