import numpy as np
import pytest

from uqdyn.core import calibration


@pytest.mark.parametrize("level", [0.5, 0.8])
def test_small_ensemble_interval_has_nominal_coverage(level):
    draws = np.random.default_rng(0).random((20_000, 13))
    lower, upper = calibration.compute_central_interval(np.sort(draws[:, 1:]), level)
    is_covered = (lower <= draws[:, 0]) & (draws[:, 0] <= upper)
    assert is_covered.mean() == pytest.approx(level, abs=0.01)


@pytest.mark.parametrize("level", [0, 1, 95, np.nan])
def test_level_outside_unit_interval_raises(level):
    with pytest.raises(ValueError, match=f"`level`.*{level}"):
        calibration.compute_normal_quantile(level)


@pytest.mark.parametrize("elasticity", [1, 0.6])
@pytest.mark.parametrize("expected", [0.3, 20])
def test_inflation_factor_is_recovered(expected, elasticity):
    ratios = np.linspace(0, 1, 101) / 0.95
    factor = calibration.fit_inflation_factor(
        lambda factor: ratios * (expected / factor) ** elasticity
    )
    assert factor == pytest.approx(expected, rel=0.01)


def test_zero_errors_give_minimum_inflation_factor():
    factor = calibration.fit_inflation_factor(lambda factor: np.zeros(9))
    assert factor == calibration.INFLATION_FACTOR_RANGE[0]
