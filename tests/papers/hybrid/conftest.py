import numpy as np
import pytest
from scipy.signal import lfilter

import uqdyn
from uqdyn.papers.hybrid.windows import DataSplits


@pytest.fixture(scope="session")
def dsmts_splits():
    return DataSplits.from_values(uqdyn.simulate_dsmts().to_numpy(), window=600, horizon=300)


@pytest.fixture(scope="session")
def ar1_splits():
    """Channel 0 is an AR(1) process with coefficient 0.9; channel 1 is its first-order response."""
    command = lfilter([1], [1, -0.9], np.random.default_rng(0).normal(size=30_000))
    response = lfilter([0.1], [1, -0.9], command)
    return DataSplits.from_values(np.c_[command, response], window=12, horizon=10)
