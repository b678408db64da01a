import numpy as np
import pytest
from scipy.stats import norm

from uqdyn.core import metrics


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def test_relative_mse_is_percentage_of_mean_square():
    assert metrics.compute_relative_mse(
        np.array([[3.0, 5.0]]), np.array([[3.0, 4.0]])
    ) == pytest.approx(4)


def test_single_precision_sums_stay_accurate():
    values = np.full((2000, 10_000), 1.1, np.float32)
    assert metrics.compute_mean_square(values) == pytest.approx(1.21, rel=1e-5)
    np.testing.assert_allclose(metrics.compute_time_mean(values), 1.1, rtol=1e-7)


def test_coverage_of_calibrated_normal_is_nominal(rng):
    truth = rng.standard_normal(100_000)
    assert metrics.compute_coverage(0 * truth, 1.96, truth) == pytest.approx(95, abs=0.3)


def test_crps_is_unbiased_for_small_normal_ensemble(rng):
    y = 0.7
    expected = y * (2 * norm.cdf(y) - 1) + 2 * norm.pdf(y) - np.pi**-0.5
    ensemble = rng.standard_normal((5, 100_000))
    assert metrics.compute_crps(ensemble, np.full(100_000, y)) == pytest.approx(expected, rel=0.01)


def test_squared_crps_equals_published_double_sum(rng):
    ensemble, truth = rng.standard_normal((7, 5, 3)), rng.standard_normal((5, 3))
    pairs = np.mean((ensemble[:, None] - ensemble) ** 2) / 2
    assert metrics.compute_squared_crps(ensemble, truth) == pytest.approx(
        np.mean((ensemble - truth) ** 2) - pairs
    )


@pytest.mark.parametrize("seed", range(5))
def test_oscillation_of_truncated_sine_is_recovered(seed):
    amplitude, frequency, phase = np.random.default_rng(seed).uniform([0.1, 0.1, 0], [3, 0.2, 6])
    signal = 5 + amplitude * np.sin(2 * np.pi * frequency * np.arange(700) * 0.1 + phase)
    assert metrics.measure_oscillation(signal, 0.1) == pytest.approx(
        (amplitude, frequency), rel=1e-3
    )


def test_fluctuating_cells_exceed_five_percent_of_peak_std():
    truth = np.outer([1, -1], [1, 0.06, 0.04, 0]) + 9
    assert metrics.find_fluctuating_cells(truth).tolist() == [True, True, False, False]
