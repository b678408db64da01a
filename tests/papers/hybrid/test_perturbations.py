import numpy as np
import pytest
import torch

from uqdyn.papers.hybrid.perturbations import (
    add_drift,
    add_noise,
    find_high_variance_rows,
    mask_values,
    scale_channels,
)
from uqdyn.papers.hybrid.windows import DataSplits


@pytest.fixture(scope="module")
def splits():
    values = np.random.default_rng(0).normal(7, 1.5, size=(60_000, 2))
    return DataSplits.from_values(values, window=20, horizon=5)


@pytest.fixture
def histories(splits):
    return splits.test.gather_pairs()[0]


def test_noise_has_requested_std_and_is_reproducible(histories):
    noisy = add_noise(histories, 0.2)
    assert (noisy - histories).std() == pytest.approx(0.2, rel=0.01)
    assert torch.equal(noisy, add_noise(histories, 0.2))


def test_masking_zeroes_requested_fraction(histories):
    assert (mask_values(histories, 0.3) == 0).float().mean() == pytest.approx(0.3, rel=0.01)


def test_drift_grows_from_zero_to_final_offset(histories):
    drift = add_drift(histories, 0.5) - histories
    assert drift[0, [0, -1], 0].tolist() == pytest.approx([0, 0.5])


def test_scaling_multiplies_odd_channels_in_physical_units(histories, splits):
    original = histories[0].numpy() * splits.std + splits.mean
    scaled = scale_channels(histories, 1.2, splits)[0].numpy() * splits.std + splits.mean
    assert scaled == pytest.approx(original * [1, 1.2], rel=1e-5)


def test_perturbations_do_not_modify_input(histories, splits):
    expected = histories.clone()
    add_noise(histories, 0.2)
    mask_values(histories, 0.3)
    add_drift(histories, 0.5)
    scale_channels(histories, 1.2, splits)
    assert torch.equal(histories, expected)


def test_high_variance_threshold_is_training_quantile():
    values = np.random.default_rng(0).normal(size=(10_000, 2))
    is_high_variance = np.arange(10_000) // 100 % 5 == 2
    values[is_high_variance] *= 10
    splits = DataSplits.from_values(values, window=60, horizon=40)
    row_mask = find_high_variance_rows(splits, splits.test.series)
    assert row_mask.tolist() == is_high_variance[8000:].tolist()
