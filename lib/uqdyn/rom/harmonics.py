"""The truncated Fourier basis in an oscillation's phase θ."""

import numpy as np

MAX_HARMONIC_ORDER = 6
# The order k of each basis function: the constant, then cos kθ, then sin kθ.
HARMONIC_ORDERS = np.r_[0, 1 : MAX_HARMONIC_ORDER + 1, 1 : MAX_HARMONIC_ORDER + 1]
HARMONIC_COUNT = len(HARMONIC_ORDERS)


def compute_harmonics(phases: np.ndarray) -> np.ndarray:
    """Return the (..., harmonic) values of 1, cos kθ and sin kθ, in the dtype of `phases`."""
    angles = phases[..., None] * np.arange(1, MAX_HARMONIC_ORDER + 1, dtype=phases.dtype)
    return np.concatenate([np.ones_like(angles[..., :1]), np.cos(angles), np.sin(angles)], axis=-1)


def multiply_harmonics(harmonics: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Multiply each exp(ikθ) in `harmonics` by a complex factor (a + ib) / √2.

    Both arguments broadcast to (..., harmonic). `factors` holds a real factor for the constant,
    then each a, then each b, so standard normal `factors` give complex ones of unit variance.
    """
    boundaries = [1, 1 + MAX_HARMONIC_ORDER]
    constant, cosines, sines = np.split(harmonics, boundaries, axis=-1)
    constant_factor, real, imaginary = np.split(factors, boundaries, axis=-1)
    real_parts = (real * cosines - imaginary * sines) * 0.5**0.5
    imaginary_parts = (real * sines + imaginary * cosines) * 0.5**0.5
    return np.concatenate([constant_factor * constant, real_parts, imaginary_parts], axis=-1)
