"""Complex demodulation: the amplitude and phase of a run's dominant oscillation.

Time is measured in steps, and angular frequency in radians per step.
"""

from typing import NamedTuple

import numpy as np
from scipy.signal import fftconvolve

MIN_CYCLE_COUNT = 5
# The half-width of a spectral peak: a fraction of its frequency, but at least this many bins.
PEAK_WIDTH_FRACTION = 0.15
MIN_PEAK_WIDTH = 2
WINDOW_STD_PERIODS = 0.45  # the standard deviation of the Gaussian window
WINDOW_TRUNCATION = 3  # in standard deviations
PRINCIPAL_AXIS_COUNT = 24  # of the states, to which the filter is applied


class Envelope(NamedTuple):
    """state ≈ Re(amplitude · exp(i · phase) · mode), apart from the mean and the harmonics."""

    times: np.ndarray  # (sample,): indices into the run
    amplitude: np.ndarray  # (sample,)
    phase: np.ndarray  # (sample,), unwrapped
    mode: np.ndarray  # (mode,), complex with unit norm
    frequency: float


def estimate_dominant_frequency(states: np.ndarray) -> tuple[float, float]:
    """Find the highest peak of the frequency-weighted periodogram of (time, mode) `states`.

    Only peaks of at least MIN_CYCLE_COUNT cycles per run are considered.

    Returns:
        The peak's angular frequency and its fraction of the variance. Both are 0 if the run is
        constant or too short.
    """
    window = np.sin(np.pi * (np.arange(len(states)) + 0.5) / len(states)) ** 0.5
    spectra = np.fft.rfft((states - states.mean(axis=0)).T * window)
    power = np.square(np.abs(spectra)).sum(axis=0)
    if len(power) <= MIN_CYCLE_COUNT + 1 or not power.any():
        return 0.0, 0.0
    cycle_counts = np.arange(len(power))
    # Weighting by frequency suppresses the spectral leakage of a slow drift.
    peak = MIN_CYCLE_COUNT + np.argmax((power * cycle_counts)[MIN_CYCLE_COUNT:])
    in_peak = np.abs(cycle_counts - peak) <= max(MIN_PEAK_WIDTH, PEAK_WIDTH_FRACTION * peak)
    mean_cycle_count = float(np.average(cycle_counts[in_peak], weights=power[in_peak]))
    return 2 * np.pi * mean_cycle_count / len(states), float(power[in_peak].sum() / power.sum())


def demodulate_states(states: np.ndarray, frequency: float) -> Envelope:
    """Return the envelope of (time, mode) `states` at the angular `frequency`.

    The states are band-passed by a Gabor filter and projected onto their leading complex principal
    component. The envelope omits the filter's half-length, about 1.4 periods, at each end.
    """
    kernel = _create_gabor_kernel(frequency, max_half_length=len(states) // 3)
    covariance = np.cov(states.T).reshape(states.shape[1], -1)
    axes = np.linalg.eigh(covariance).eigenvectors[:, -PRINCIPAL_AXIS_COUNT:]
    filtered = fftconvolve(states @ axes, kernel[:, None], "valid", axes=0)
    mode = np.linalg.eigh(filtered.T @ filtered.conj()).eigenvectors[:, -1]
    signal = filtered @ mode.conj()
    times = len(kernel) // 2 + np.arange(len(signal))
    baseband = signal * np.exp(-1j * frequency * times)
    phase = frequency * times + np.unwrap(np.angle(baseband))
    return Envelope(times, np.abs(signal), phase, axes @ mode, frequency)


def align_phases(envelopes: list[Envelope]) -> list[Envelope]:
    """Rotate the complex modes into agreement, so that all `envelopes` have one phase origin.

    This is angular synchronisation by the leading eigenvector (Singer, 2011), with each pair of
    modes weighted by its squared overlap. The first envelope is unchanged.
    """
    modes = np.array([envelope.mode for envelope in envelopes])
    overlaps = modes @ modes.conj().T
    angles = np.angle(np.linalg.eigh(overlaps * np.abs(overlaps) ** 2).eigenvectors[:, -1])
    return [
        envelope._replace(phase=envelope.phase + angle, mode=envelope.mode * np.exp(-1j * angle))
        for envelope, angle in zip(envelopes, angles - angles[0], strict=True)
    ]


def _create_gabor_kernel(frequency: float, max_half_length: int) -> np.ndarray:
    """Return a zero-mean complex kernel that maps cos(`frequency` · t) to a unit amplitude."""
    # Heuristic: near the Nyquist frequency, a wider window rejects the alias of −`frequency`.
    min_std = 1.5 / (np.pi - frequency + 0.1)
    std = max(WINDOW_STD_PERIODS * 2 * np.pi / frequency, min_std)
    half_length = min(int(WINDOW_TRUNCATION * std), max_half_length)
    lags = np.arange(-half_length, half_length + 1)
    window = np.exp(-0.5 * (lags / std) ** 2) - np.exp(-0.5 * ((half_length + 1) / std) ** 2)
    carrier = np.exp(1j * frequency * lags)
    return window * (carrier - np.average(carrier, weights=window)) * 2 / window.sum()
