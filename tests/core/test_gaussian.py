import numpy as np
import pytest
from scipy import stats

from uqdyn.core.gaussian import RELIABILITY_LEVELS, compute_gaussian_scores


@pytest.fixture(scope="module")
def truth():
    return np.random.default_rng(0).normal(3, 2, (200_000, 2))


def test_true_distribution_has_analytic_scores(truth):
    scores = compute_gaussian_scores(np.full_like(truth, 3), np.full(2, 2.0), truth)
    assert scores["nll"] == pytest.approx(stats.norm(3, 2).entropy(), rel=0.003)
    assert scores["crps"] == pytest.approx(2 / np.pi**0.5, rel=0.003)
    assert scores["coverage"] == pytest.approx(95, abs=0.1)
    assert scores["sharpness"] == pytest.approx(2 * 2 * 1.959964)
    assert scores["ece"] < 0.002


def test_halved_std_has_analytic_calibration_error(truth):
    scores = compute_gaussian_scores(np.full_like(truth, 3), np.ones(2), truth)
    expected = 2 * stats.norm.cdf(stats.norm.ppf((1 + RELIABILITY_LEVELS) / 2) / 2) - 1
    assert scores["reliability"] == pytest.approx(expected, abs=0.003)
    assert scores["ece"] == pytest.approx(np.mean(RELIABILITY_LEVELS - expected), abs=0.002)
