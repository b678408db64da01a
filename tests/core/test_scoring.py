"""The scores agree with scoringrules, and with one another for the same distribution."""

import numpy as np
import pytest
import scoringrules
from scipy.stats import norm

from uqdyn.core import scoring

LEVELS = (np.arange(20) + 0.5) / 20


@pytest.fixture(scope="module")
def forecast():
    """The mean, std and truth of a calibrated forecast, each (window, lead, channel)."""
    rng = np.random.default_rng(0)
    mean = rng.normal(size=(500, 4, 2))
    std = rng.uniform(0.5, 2, mean.shape)
    return mean, std, rng.normal(mean, std)


def test_gaussian_crps_matches_scoringrules(forecast):
    mean, std, truth = forecast
    expected = scoringrules.crps_normal(truth, mean, std, backend="numpy")
    np.testing.assert_allclose(scoring.score_gaussian(*forecast)["crps"], expected, rtol=1e-12)


def test_quantile_crps_matches_scoringrules_despite_crossing(forecast):
    mean, std, truth = forecast
    quantiles = norm.ppf(LEVELS, mean[..., None], std[..., None])
    expected = scoringrules.crps_quantile(truth, quantiles, LEVELS, backend="numpy")
    actual = scoring.score_quantiles(quantiles[..., ::-1], LEVELS, truth)["crps"]
    np.testing.assert_allclose(actual, expected, rtol=1e-12)


def test_sample_crps_matches_scoringrules(forecast):
    truth = forecast[2]
    samples = np.random.default_rng(1).normal(size=(*truth.shape, 7))
    expected = scoringrules.crps_ensemble(truth, samples, estimator="fair", backend="numpy")
    np.testing.assert_allclose(scoring.score_samples(samples, truth)["crps"], expected, atol=1e-12)


def test_representations_of_same_distribution_have_equal_scores(forecast):
    mean, std, truth = forecast
    expected = scoring.score_gaussian(mean, std, truth)
    assert expected["coverage"].mean() == pytest.approx(95, abs=1)
    np.testing.assert_allclose(expected["width"], 2 * norm.ppf(0.975) * std)
    samples = np.random.default_rng(1).normal(mean[..., None], std[..., None], (*mean.shape, 400))
    quantiles = norm.ppf(LEVELS, mean[..., None], std[..., None])
    for actual in (
        scoring.score_samples(samples, truth),
        scoring.score_quantiles(quantiles, LEVELS, truth),
    ):
        for name, values in expected.items():
            assert actual[name].mean() == pytest.approx(values.mean(), rel=0.015), name


def test_average_weights_batches_by_window_count():
    batches = [{"mse": np.full((1, 2, 3), 8.0)}, {"mse": np.zeros((3, 2, 3))}]
    np.testing.assert_equal(scoring.average_over_windows(batches), {"mse": np.full((2, 3), 2)})
