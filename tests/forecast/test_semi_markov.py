"""The semi-Markov model of a piecewise-constant channel."""

import numpy as np

from uqdyn.forecast.semi_markov import SemiMarkovProcess


def test_periodic_switch_is_continued_exactly():
    column = np.tile(np.repeat([0.0, 1.0], [7, 3]), 50)
    samples = SemiMarkovProcess.fit(column).sample(column[:44], 30, 5, np.random.default_rng(0))
    assert (samples == column[44:74, None]).all()
