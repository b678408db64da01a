import numpy as np
import pytest

from uqdyn.rom.demodulation import demodulate_states, estimate_dominant_frequency


def test_demodulation_recovers_frequency_amplitude_and_phase():
    times = np.arange(400)
    amplitude = 1 + times / 400
    states = 5 + amplitude[:, None] * np.c_[np.cos(0.4 * times), np.sin(0.4 * times)]
    frequency, variance_fraction = estimate_dominant_frequency(states)
    assert frequency == pytest.approx(0.4, rel=0.01)
    assert 0.98 < variance_fraction <= 1
    envelope = demodulate_states(states, frequency)
    np.testing.assert_allclose(envelope.amplitude, 2**0.5 * amplitude[envelope.times], rtol=0.01)
    assert np.ptp(envelope.phase - 0.4 * envelope.times) < 0.01
