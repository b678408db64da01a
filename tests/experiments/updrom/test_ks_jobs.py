"""The Kuramoto–Sivashinsky scores, against closed-form values."""

import numpy as np

from uqdyn.experiments.updrom.ks_jobs import KS_TIME_STEP, compute_valid_times


def test_valid_time_ends_at_first_error_above_half_rms():
    truth = np.full((3, 6, 4), 2.0)
    errors = np.array([[0.9] * 6, [0, 0.9, 1.1, 0, 0, 0], [np.nan, 0, 0, 0, 0, 0]])
    valid_times = compute_valid_times(truth + errors[..., None], truth)
    assert (valid_times / KS_TIME_STEP).tolist() == [6, 2, 0]
