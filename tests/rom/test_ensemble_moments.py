import numpy as np

from uqdyn.rom.ensemble_moments import EnsembleMoments


def test_moments_are_exact_for_low_rank_and_preserve_total_variance():
    rng = np.random.default_rng(0)
    full_rank = rng.normal(size=(5, 64, 40)).astype(np.float32)
    moments = EnsembleMoments.from_deviations(full_rank)
    variances = moments.compute_std(moments.axes, np.zeros(40)) ** 2
    expected = np.square(full_rank).mean(axis=1)
    np.testing.assert_allclose(variances.sum(axis=1), expected.sum(axis=1), rtol=1e-4)

    low_rank = full_rank[..., :6] @ rng.normal(size=(6, 40)).astype(np.float32)
    moments = EnsembleMoments.from_deviations(low_rank)
    variances = moments.compute_std(moments.axes, np.full(40, 0.5)) ** 2
    np.testing.assert_allclose(variances, np.square(low_rank).mean(axis=1) + 0.5, rtol=1e-3)
