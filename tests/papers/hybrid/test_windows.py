import numpy as np
import pytest
import torch

from uqdyn.papers.hybrid.windows import DataSplits, Windows


def make_ramp(row_count):
    return torch.arange(float(row_count))[:, None]


def test_window_counts_match_paper():
    splits = DataSplits.from_values(make_ramp(500_000).numpy(), window=600, horizon=300)
    counts = (len(splits.training), len(splits.validation), len(splits.test))
    assert counts == (349_101, 49_101, 99_101)


def test_futures_follow_histories_up_to_last_row():
    windows = Windows.from_series(make_ramp(20), 3, 2).select_evenly_spaced(4)
    histories, futures = windows.gather_pairs()
    assert histories[..., 0].tolist() == [[0, 1, 2], [5, 6, 7], [10, 11, 12], [15, 16, 17]]
    assert futures[..., 0].tolist() == [[3, 4], [8, 9], [13, 14], [18, 19]]


def test_scaling_depends_only_on_training_rows():
    values = np.random.default_rng(0).normal(5, 3, (1000, 2))
    altered_values = np.r_[values[:700], 100 * values[700:]]
    splits = DataSplits.from_values(values, window=10, horizon=5)
    altered_splits = DataSplits.from_values(altered_values, window=10, horizon=5)
    assert torch.equal(splits.training.series, altered_splits.training.series)
    assert np.array_equal(splits.value_range, altered_splits.value_range)
    assert splits.training.series.std(dim=0, correction=0).numpy() == pytest.approx(1, rel=1e-5)
    restored_test_values = splits.test.series.numpy() * splits.std + splits.mean
    assert restored_test_values == pytest.approx(values[800:], abs=1e-5)


def test_constant_channel_is_scaled_to_zero():
    splits = DataSplits.from_values(np.full((200, 1), 0.1), window=4, horizon=2)
    assert splits.test.series.abs().max() < 1e-9


def test_short_series_raises():
    with pytest.raises(ValueError, match="needs 900 rows, but one has 500"):
        DataSplits.from_values(np.ones((5000, 1)), window=600, horizon=300)


@pytest.mark.parametrize("seed", range(5))
def test_exclude_rows_keeps_exactly_windows_without_masked_rows(seed):
    row_mask = torch.tensor(np.random.default_rng(seed).random(100) < 0.05)
    windows = Windows.from_series(make_ramp(100), 4, 3).exclude_rows(row_mask)
    expected = [start for start in range(94) if not row_mask[start : start + 7].any()]
    assert windows.start_indices.tolist() == expected
