import numpy as np
import pytest
from scipy.signal import lfilter

from uqdyn.experiments.hybrid.baselines import fit_persistence, fit_ridge
from uqdyn.papers.hybrid.windows import DataSplits

AUTOCORRELATION = 0.8 ** np.arange(1, 6)


@pytest.mark.parametrize(
    ("fit_baseline", "expected_mse"),
    [(fit_ridge, 1 - AUTOCORRELATION**2), (fit_persistence, 2 - 2 * AUTOCORRELATION)],
)
def test_baseline_has_theoretical_ar1_error(fit_baseline, expected_mse):
    noise = np.random.default_rng(0).normal(size=(60_000, 2))
    values = 7 + lfilter([1], [1, -0.8], noise, axis=0)
    splits = DataSplits.from_values(values, window=20, horizon=5)
    histories, futures = splits.test.gather_pairs()
    mse_by_lead = (fit_baseline(splits)(histories) - futures).square().mean(dim=(0, 2))
    assert mse_by_lead.numpy() == pytest.approx(expected_mse, rel=0.05)
