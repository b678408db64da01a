import numpy as np
import pytest

from uqdyn.rom.kriging import NUGGET_RANGE, Kriging, compute_variance_reduction


@pytest.mark.parametrize("value", np.random.default_rng(0).uniform(0.1, 10, 5))
def test_single_run_preserves_kriging_prior(value):
    process = Kriging.fit(np.zeros((1, 1)), np.array([[value]]), np.ones((1, 1)), np.zeros((1, 1)))
    low, high = np.log10(NUGGET_RANGE)
    quantiles = low + (high - low) * (np.arange(12) + 0.5) / 12
    assert np.sort(np.log10(process.nuggets)) == pytest.approx(quantiles, abs=0.03)


def test_kriging_interpolates_and_bounds_error():
    points = np.linspace(-0.5, 0.5, 6)[:, None]
    values = np.exp(points)
    process = Kriging.fit(points, values, np.ones((1, 6)), np.zeros((1, 6)))
    for x, tolerance in (0.1, 1e-5), (0.2, 1e-3), (0.8, 0.05):
        (weights,), (factor,) = process.compute_posterior(np.array([x]))
        absolute_error = abs(weights @ values - np.exp(x))
        std = np.linalg.norm(factor @ values)
        assert absolute_error < 3 * std < 10 * tolerance


def test_variance_reduction_decreases_with_distance():
    reductions = compute_variance_reduction(np.array([[1.0], [1.1], [-1.0]]), np.zeros((1, 1)))
    assert reductions[0, 0] == pytest.approx(1)
    assert 1 > reductions[0, 1] > reductions[0, 2]
