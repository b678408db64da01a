"""The amplitude-and-phase model, for runs with one dominant oscillation.

    state = Σₖ Re(Φₖ(age; ξ) exp(ikθ)),    dθ/dt = ω(age; ξ),    d age/dt = 1

The age is the time since the transient began. It determines the shapes Φₖ, which include the
amplitude, and the frequency ω. Both are splines in the age, fitted run by run, and their
coefficients are Gaussian processes in the parameters ξ.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from uqdyn.core.pca import compute_principal_axes
from uqdyn.core.serialization import declare_stored_keys
from uqdyn.rom.demodulation import (
    Envelope,
    align_phases,
    demodulate_states,
    estimate_dominant_frequency,
)
from uqdyn.rom.harmonic_regression import fit_run
from uqdyn.rom.harmonics import HARMONIC_ORDERS
from uqdyn.rom.initial_condition import estimate_initial_condition
from uqdyn.rom.kriging import Kriging, compute_inverse_distance_weights
from uqdyn.rom.oscillator_propagator import OscillatorPropagator
from uqdyn.rom.time_splines import TimeSplineBasis, estimate_start_ages

RESIDUAL_AXIS_COUNT = 16
CONTRAST_COUNT = 3
MAX_AUTOCORRELATION = 0.999

# Heuristics. A spline is unobserved in a run if over BEFORE_START_FRACTION of its integral precedes
# the run, or under AFTER_END_FRACTION precedes the run's end. Its coefficient then has an
# observation variance: a large one before the start, and a small one after the end, where the
# run's last value is a good estimate.
BEFORE_START_FRACTION, BEFORE_START_VARIANCE = 0.9, 1e4
AFTER_END_FRACTION, AFTER_END_VARIANCE = 0.1, 1e-4
MAX_AMPLITUDE_RATIO = 300
SHAPE_SAMPLE_COUNT = 3  # the shapes' effective number of independent draws of the Gaussian process
MIN_RELATIVE_PEAK_FRACTION = 0.3  # of the largest variance fraction of any run's spectral peak


@declare_stored_keys(
    splines="clock",
    frequencies="frequencies",
    shapes="shapes",
    phase_diffusions="diffusions",
    residual_scales="residual_sizes",
    residual_axes="residual_axes",
    white_noise_std="scatter",
    residual_autocorrelation="memory",
    frequency_process="frequency_process",
    shape_process="shape_process",
)
@dataclass(frozen=True, eq=False)
class OscillatorModel:
    """The spline coefficients of each training run, and the processes that interpolate them.

    The residual is an AR(1) process along `residual_axes` plus white noise.
    """

    splines: TimeSplineBasis
    frequencies: np.ndarray  # (run, spline), in radians per step
    shapes: np.ndarray  # (run, spline, harmonic, mode)
    phase_diffusions: np.ndarray  # (run,): the phase variance per step
    residual_scales: np.ndarray  # (run, spline): factors on `residual_axes` and `white_noise_std`
    residual_axes: np.ndarray  # (axis, mode), scaled by their standard deviations
    white_noise_std: np.ndarray  # (mode,): the residual outside `residual_axes`
    residual_autocorrelation: np.ndarray  # scalar, at a lag of one step
    frequency_process: Kriging  # with one group per spline
    shape_process: Kriging  # with one group per spline

    lookback = 3

    @classmethod
    def fit(cls, runs: Sequence[np.ndarray], points: np.ndarray) -> "OscillatorModel":
        """Fit the (time, mode) states in `runs`, at the scaled (run, parameter) `points`."""
        envelopes = _compute_envelopes(runs, points)
        start_ages = estimate_start_ages(envelopes, points)
        end_ages = start_ages + [len(run) for run in runs]
        splines = TimeSplineBasis.from_envelopes(envelopes, start_ages, end_ages.max())
        fits = [
            fit_run(run, envelope, start_age, splines)
            for run, envelope, start_age in zip(runs, envelopes, start_ages, strict=True)
        ]
        frequencies = np.array([fit.frequencies for fit in fits])
        shapes = np.array([fit.shapes for fit in fits])

        stride = 1 + len(runs) // 2
        residuals = np.concatenate([fit.residuals[::stride] for fit in fits])
        residual_axes, white_noise_std = compute_principal_axes(residuals, RESIDUAL_AXIS_COUNT)
        pooled_variance = np.square(residuals, dtype=float).sum(axis=1).mean() + 1e-30
        residual_variances = np.array([fit.residual_variances for fit in fits])

        noise_variance, spline_weights = _compute_spline_coverage(splines, start_ages, end_ages)
        weighted_shapes = (shapes * np.sqrt(spline_weights)[:, None, None]).reshape(len(runs), -1)
        return cls(
            splines=splines,
            frequencies=frequencies,
            shapes=shapes.astype(np.float32),
            phase_diffusions=np.array([fit.phase_diffusion for fit in fits]),
            residual_scales=np.sqrt(residual_variances / pooled_variance),
            residual_axes=residual_axes,
            white_noise_std=white_noise_std,
            residual_autocorrelation=_estimate_autocorrelation(fits[-1].residuals, residual_axes),
            frequency_process=Kriging.fit(
                points,
                frequencies @ spline_weights[:, None],
                _compute_frequency_roughness(shapes),
                noise_variance,
            ),
            shape_process=Kriging.fit(
                points,
                weighted_shapes,
                np.ones(noise_variance.shape),
                noise_variance,
                sample_count=SHAPE_SAMPLE_COUNT,
            ),
        )

    def select_runs(self, run_indices: np.ndarray) -> "OscillatorModel":
        """Return the model of the runs at `run_indices`, without refitting any hyperparameter."""
        return replace(
            self,
            frequencies=self.frequencies[run_indices],
            shapes=self.shapes[run_indices],
            phase_diffusions=self.phase_diffusions[run_indices],
            residual_scales=self.residual_scales[run_indices],
            frequency_process=self.frequency_process.select_runs(run_indices),
            shape_process=self.shape_process.select_runs(run_indices),
        )

    def create_propagator(
        self, history: np.ndarray, point: np.ndarray, steps: int
    ) -> OscillatorPropagator:
        """Interpolate the runs to `point`, and estimate the age and phase from `history`."""
        frequencies, frequency_std = self._interpolate_frequencies(point)
        shapes, contrasts = self._interpolate_shapes(point)
        run_weights = compute_inverse_distance_weights(point, self.shape_process.points)
        residual_scales = np.exp(run_weights @ np.log(self.residual_scales + 1e-30))
        return OscillatorPropagator(
            splines=self.splines,
            frequencies=frequencies,
            frequency_std=frequency_std,
            frequency_discrepancy=self.frequency_process.estimate_model_discrepancy(
                point, self.frequencies
            ),
            shapes=shapes,
            contrasts=contrasts,
            phase_diffusion=float(np.exp(run_weights @ np.log(self.phase_diffusions + 1e-30))),
            residual_scales=residual_scales,
            residual_axes=self.residual_axes,
            residual_autocorrelation=float(self.residual_autocorrelation),
            white_noise_std=self.white_noise_std * residual_scales[-1],
            initial_condition=estimate_initial_condition(
                history, self.splines, frequencies, shapes
            ),
        )

    def _interpolate_frequencies(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the (spline,) posterior mean and standard deviation of ω at `point`."""
        weights, factors = self.frequency_process.compute_posterior(point, estimate_mean=True)
        mean = np.einsum("sr,rs->s", weights, self.frequencies)
        std = np.linalg.norm(np.einsum("sir,rs->si", factors, self.frequencies), axis=1)
        return mean, std

    def _interpolate_shapes(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean of the shapes at `point`, and the contrasts of its error."""
        weights, factors = self.shape_process.compute_posterior(point)
        shapes_by_spline = self.shapes.swapaxes(0, 1).reshape(*weights.shape, -1)
        mean = (weights[:, None] @ shapes_by_spline).reshape(self.shapes.shape[1:])
        contrasts = _compute_contrasts(factors @ shapes_by_spline)
        return mean, contrasts.reshape(len(mean), -1, *mean.shape[1:])


def compute_oscillation_fraction(runs: Sequence[np.ndarray]) -> float:
    """Return the fraction of the temporal variance of `runs` in each one's dominant peak."""
    variances = [run.var(axis=0).sum() for run in runs]
    if not sum(variances):
        return 0.0
    peak_fractions = [fraction for _, fraction in map(estimate_dominant_frequency, runs)]
    return float(np.average(peak_fractions, weights=variances))


def _compute_envelopes(runs: Sequence[np.ndarray], points: np.ndarray) -> list[Envelope]:
    """Demodulate each run. One with a weak peak uses the nearest strong peak's frequency."""
    frequencies, peak_fractions = np.array([estimate_dominant_frequency(run) for run in runs]).T
    references = np.flatnonzero(peak_fractions >= MIN_RELATIVE_PEAK_FRACTION * peak_fractions.max())
    distances = np.linalg.norm(points[:, None] - points[references], axis=2)
    nearest = references[distances.argmin(axis=1)]
    nearest[references] = references
    envelopes = [
        demodulate_states(run, frequency)
        for run, frequency in zip(runs, frequencies[nearest], strict=True)
    ]
    return align_phases(envelopes)


def _estimate_autocorrelation(residuals: np.ndarray, axes: np.ndarray) -> np.ndarray:
    """Return the least-squares AR(1) coefficient of (time, mode) `residuals` along `axes`."""
    previous, current = residuals[:-1] @ axes.T, residuals[1:] @ axes.T
    coefficient = np.sum(previous * current) / (np.sum(previous**2) + 1e-30)
    return np.array(np.clip(coefficient, 0, MAX_AUTOCORRELATION))


def _compute_spline_coverage(
    splines: TimeSplineBasis, start_ages: np.ndarray, end_ages: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Determine which splines are observed in runs with these (run,) ranges of ages.

    Returns:
        The (spline, run) observation variance of each coefficient, and each spline's weight in the
        fit of the length scales. The weight is the spline's integral, or 0 if it precedes a run's
        start; the spline with the largest integral is always retained.
    """
    integrals = splines.compute_integrals(np.array(end_ages.max()))
    is_before_start = splines.compute_integrals(start_ages) / integrals > BEFORE_START_FRACTION
    is_after_end = splines.compute_integrals(end_ages) / integrals < AFTER_END_FRACTION
    noise_variance = BEFORE_START_VARIANCE * is_before_start + AFTER_END_VARIANCE * is_after_end
    is_retained = ~is_before_start.any(axis=0) | (integrals == integrals.max())
    return noise_variance.T, integrals * is_retained


def _compute_frequency_roughness(shapes: np.ndarray) -> np.ndarray:
    """Return the (spline, run) roughness of ω, which grows as the fundamental's amplitude⁻⁴.

    Heuristic: the frequency of a weak or decaying oscillation predicts other runs' poorly.
    """
    amplitudes = np.linalg.norm(shapes[:, :, HARMONIC_ORDERS == 1], axis=(2, 3)) + 1e-30
    return np.minimum(amplitudes.max(axis=0) / amplitudes, MAX_AMPLITUDE_RATIO).T ** 4


def _compute_contrasts(deviations: np.ndarray) -> np.ndarray:
    """Reduce (spline, run, value) `deviations` to their leading (spline, contrast, value) axes.

    All splines use the same combinations of runs, rescaled to preserve each spline's variance.
    """
    gram = deviations @ deviations.mT
    combinations = np.linalg.eigh(gram.sum(axis=0)).eigenvectors[:, ::-1][:, :CONTRAST_COUNT]
    contrasts = combinations.T @ deviations
    retained_variance = np.square(contrasts).sum(axis=(1, 2)) + 1e-300
    total_variance = np.trace(gram, axis1=1, axis2=2)
    return contrasts * np.sqrt(total_variance / retained_variance)[:, None, None]
