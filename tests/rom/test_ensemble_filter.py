import numpy as np
import pytest

from uqdyn.rom.ensemble_filter import apply_kalman_update


@pytest.mark.parametrize("seed", range(3))
def test_ensemble_update_matches_kalman_filter(seed):
    rng = np.random.default_rng(seed)
    members = rng.normal(size=(20, 5))
    operator = rng.normal(size=(3, 5))
    reading = rng.normal(size=3)
    prior = np.cov(members.T)
    noise = rng.uniform(0.1, 1, 3)
    gain = prior @ operator.T @ np.linalg.inv(operator @ prior @ operator.T + np.diag(noise))
    updated = apply_kalman_update(members, members @ operator.T, reading, noise)
    mean = members.mean(axis=0)
    np.testing.assert_allclose(updated.mean(axis=0), mean + gain @ (reading - operator @ mean))
    np.testing.assert_allclose(np.cov(updated.T), prior - gain @ operator @ prior, atol=1e-12)
