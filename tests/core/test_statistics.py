import pytest

from uqdyn.core.statistics import compute_cohens_d, compute_t_half_width
from uqdyn.experiments.published import HYBRID_RESULTS


def test_confidence_intervals_match_published_values():
    upper_bounds = HYBRID_RESULTS.rmse + compute_t_half_width(HYBRID_RESULTS.sd, 5)
    assert list(upper_bounds) == pytest.approx(list(HYBRID_RESULTS.high), abs=5e-4)


def test_effect_sizes_match_published_values():
    hybrid, baselines = HYBRID_RESULTS.loc["hybrid"], HYBRID_RESULTS.drop("hybrid")
    effect_sizes = compute_cohens_d(baselines.rmse - hybrid.rmse, baselines.sd, hybrid.sd)
    assert list(effect_sizes) == pytest.approx(list(baselines.d), abs=5e-3)
