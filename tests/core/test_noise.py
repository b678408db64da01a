import numpy as np
import pytest
from scipy.special import ndtr

from uqdyn.core.noise import generate_ar1_noise, sample_antithetic_normal, sample_stratified_normal


@pytest.mark.parametrize("member_count", [5, 6])
def test_second_half_of_members_negates_first(member_count):
    draws = sample_antithetic_normal(4, member_count, 2, np.random.default_rng(0))
    expected = np.random.default_rng(0).standard_normal((4, 3, 2))
    np.testing.assert_array_equal(draws[:, :3], expected)
    np.testing.assert_array_equal(draws[:, 3:], -expected[:, : member_count - 3])


def test_stratified_draws_occupy_each_stratum_once():
    draws = sample_stratified_normal(10, 3, np.random.default_rng(0))
    strata = np.sort(np.floor(10 * ndtr(draws)), axis=0)
    assert strata.T.tolist() == [list(range(10))] * 3
    np.testing.assert_array_equal(draws[5:], -draws[:5])


def test_ar1_noise_follows_recurrence_from_initial_value():
    noise = generate_ar1_noise(np.array([0.0, 1.0, 0.0]), 0.6, np.array([2.0]))
    assert noise == pytest.approx([1.2, 0.6 * 1.2 + 0.8, 0.6 * 1.52])
