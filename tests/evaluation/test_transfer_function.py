"""The linear baseline, against a known second-order system."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from uqdyn.evaluation.transfer_function import simulate_linear_model


def simulate_record(seed):
    """Return 300 rows of a system with poles 0.9 and 0.7, from a nonzero initial state."""
    inputs = np.random.default_rng(seed).normal(2, 1, 400)
    outputs = 3 + lfilter([0, 0.2, 0.1], np.poly([0.9, 0.7]), inputs)
    return pd.DataFrame({"pump": inputs, "level": outputs}).iloc[100:]


def test_linear_model_recovers_second_order_system_from_history_only():
    test = simulate_record(seed=1)
    expected = test.level.to_numpy()[20:]
    masked = test.assign(level=np.r_[test.level.to_numpy()[:20], np.zeros(280)])
    simulated = simulate_linear_model(simulate_record(seed=0), masked, history_length=20)
    np.testing.assert_allclose(simulated, expected, atol=1e-4 * expected.std())
