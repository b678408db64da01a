"""The alignment in time, against a travelling wave whose shift is known."""

import numpy as np
import pytest

from uqdyn.experiments.updrom.phase_jobs import find_aligned_snapshot

X = np.linspace(0, 2 * np.pi, 64, endpoint=False)
PERIOD = 31.3  # in steps


def make_wave(time):
    phase = X - 2 * np.pi * np.asarray(time)[..., None] / PERIOD
    return (np.sin(phase) + 0.3 * np.sin(2 * phase)).astype(np.float32)


@pytest.mark.parametrize("index", [0, 50, 99])
@pytest.mark.parametrize("shift", [0, 0.37, -6.5, 15.2])
def test_alignment_removes_shift_and_leaves_amplitude_error(index, shift):
    expected = make_wave(index + shift)
    aligned = find_aligned_snapshot(1.2 * expected, make_wave(np.arange(100)), index, 20)
    np.testing.assert_allclose(aligned, expected, atol=2e-3)


def test_alignment_is_limited_to_max_shift():
    truth = np.arange(100.0)[:, None] * np.ones(3)
    assert find_aligned_snapshot(truth[90], truth, 50, 20) == pytest.approx(truth[70])
