"""The ensemble of one forecast of the amplitude-and-phase model."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from uqdyn.core.noise import generate_ar1_noise, sample_antithetic_normal, sample_stratified_normal
from uqdyn.rom.harmonics import HARMONIC_COUNT, compute_harmonics, multiply_harmonics
from uqdyn.rom.initial_condition import InitialCondition
from uqdyn.rom.propagator import EnsemblePropagator
from uqdyn.rom.time_splines import TimeSplineBasis

# The scalar entries of a member's latent vector.
PHASE_INDEX, FREQUENCY_ERROR_INDEX, DRIFT_ERROR_INDEX = range(3)

# Heuristics for ages after the stationary age, in units of the last difference between spline
# coefficients: the frequency's standard deviation, and the shapes' growth rate and its limit.
FREQUENCY_TREND_FRACTION = 0.25
SHAPE_TREND_RATE = 2  # per stationary age
MAX_SHAPE_TREND = 2


@dataclass(frozen=True, eq=False, kw_only=True)
class OscillatorPropagator(EnsemblePropagator):
    """An `OscillatorModel` interpolated to one point, from an `initial_condition`.

    A member's latent vector holds, in this order:

    - the phase θ, a random walk with the drift ω(age);
    - two constant standard normal errors of ω, from interpolation between runs and from
      extrapolation in the age;
    - constant standard normal errors of the shapes, one per harmonic for each contrast and for the
      extrapolation in the age;
    - the residual's coordinates along `residual_axes`, an AR(1) process of unit variance.
    """

    splines: TimeSplineBasis
    frequencies: np.ndarray  # (spline,)
    frequency_std: np.ndarray  # (spline,): the Gaussian process's posterior standard deviation
    frequency_discrepancy: np.ndarray  # (spline,): a further one, which calibration doesn't scale
    shapes: np.ndarray  # (spline, harmonic, mode)
    contrasts: np.ndarray  # (spline, contrast, harmonic, mode): principal axes of the shapes' error
    phase_diffusion: float  # the phase variance per step
    residual_scales: np.ndarray  # (spline,)
    residual_axes: np.ndarray  # (axis, mode)
    residual_autocorrelation: float
    initial_condition: InitialCondition

    def sample_initial_latents(self, member_count: int, rng: np.random.Generator) -> np.ndarray:
        latent = sample_stratified_normal(member_count, self._residual_slice.stop, rng)
        initial = self.initial_condition
        latent[:, PHASE_INDEX] = initial.phase + initial.phase_std * latent[:, PHASE_INDEX]
        return latent

    def advance_latents(
        self, latent: np.ndarray, leads: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        age = self.initial_condition.age
        integrals = self.splines.compute_integrals(age + leads)
        integrals = integrals - self.splines.compute_integrals(age + (leads[0] - 1))
        noise = sample_antithetic_normal(len(leads), len(latent), 1 + len(self.residual_axes), rng)
        phase_noise, residual_noise = noise[..., 0], noise[..., 1:]
        frequency_std = np.hypot(
            self.parameter_uncertainty_scale * self.frequency_std, self.frequency_discrepancy
        )
        drift_std = self._stationary_frequency_std * integrals[:, -1]

        latents = np.repeat(latent[None], len(leads), axis=0)
        latents[..., PHASE_INDEX] += (
            (integrals @ self.frequencies)[:, None]
            + np.outer(integrals @ frequency_std, latent[:, FREQUENCY_ERROR_INDEX])
            + self.process_noise_scale * np.outer(drift_std, latent[:, DRIFT_ERROR_INDEX])
            + self.process_noise_scale * self.phase_diffusion**0.5 * phase_noise.cumsum(axis=0)
        )
        latents[..., self._residual_slice] = generate_ar1_noise(
            residual_noise, self.residual_autocorrelation, latent[None, :, self._residual_slice]
        )
        return latents

    def decode_latents(self, latents: np.ndarray, leads: np.ndarray) -> np.ndarray:
        coefficients = self._compute_term_coefficients(self.initial_condition.age + leads)
        active_terms = np.flatnonzero(coefficients.any(axis=0))
        decoders = np.tensordot(coefficients[:, active_terms], self._term_decoders[active_terms], 1)
        return self._compute_features(latents) @ decoders

    @property
    def _shape_error_slice(self) -> slice:
        start = DRIFT_ERROR_INDEX + 1
        return slice(start, start + (self.contrasts.shape[1] + 1) * HARMONIC_COUNT)

    @property
    def _residual_slice(self) -> slice:
        start = self._shape_error_slice.stop
        return slice(start, start + len(self.residual_axes))

    @property
    def _stationary_frequency_std(self) -> float:
        """The error of ω after the stationary age: its sampling error, and a remaining trend."""
        duration = self.splines.stationary_age - self.splines.distinct_knots[-3]
        trend = FREQUENCY_TREND_FRACTION * np.diff(self.frequencies)[-1]
        return np.sqrt(self.phase_diffusion / duration + trend**2)

    def _compute_features(self, latents: np.ndarray) -> np.ndarray:
        """Return (lead, member, feature): harmonics, their products with errors, the residual."""
        batch_shape = latents.shape[:2]
        phases = (latents[..., PHASE_INDEX] % (2 * np.pi)).astype(np.float32)
        harmonics = compute_harmonics(phases)
        errors = latents[..., self._shape_error_slice].reshape(*batch_shape, -1, HARMONIC_COUNT)
        products = multiply_harmonics(harmonics[:, :, None], errors.astype(np.float32))
        blocks = [harmonics, products.reshape(*batch_shape, -1), latents[..., self._residual_slice]]
        return np.concatenate(blocks, axis=2, dtype=np.float32)

    def _compute_term_coefficients(self, ages: np.ndarray) -> np.ndarray:
        """Return the (age, term) coefficients of each spline, the shape trend and the residual."""
        spline_values = self.splines.compute_values(ages)
        excess_age = ages / self.splines.stationary_age - 1
        trend = self.process_noise_scale * np.clip(
            excess_age * SHAPE_TREND_RATE, 0, MAX_SHAPE_TREND
        )
        residual_scale = max(self.process_noise_scale, 1) * spline_values @ self.residual_scales
        return np.c_[spline_values, trend, residual_scale].astype(np.float32)

    @cached_property
    def _term_decoders(self) -> np.ndarray:
        """The (term, feature, mode) linear map from features to states, for each term."""
        contrasts = self.parameter_uncertainty_scale * self.contrasts
        shapes = np.concatenate([self.shapes[:, None], contrasts], axis=1)
        spline_count = len(shapes)
        axis_count, mode_count = self.residual_axes.shape
        trend_term, residual_term = spline_count, spline_count + 1
        shape_features = slice(0, shapes.shape[1] * HARMONIC_COUNT)
        trend_features = slice(shape_features.stop, shape_features.stop + HARMONIC_COUNT)
        residual_features = slice(trend_features.stop, trend_features.stop + axis_count)

        decoders = np.zeros((residual_term + 1, residual_features.stop, mode_count), np.float32)
        decoders[:spline_count, shape_features] = shapes.reshape(spline_count, -1, mode_count)
        decoders[trend_term, trend_features] = self.shapes[-1] - self.shapes[-2]
        decoders[residual_term, residual_features] = self.residual_axes
        return decoders
