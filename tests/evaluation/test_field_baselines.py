"""Hyperparameter selection for the baselines, with a stub model."""

import warnings

import numpy as np

from uqdyn.evaluation import field_baselines


def test_baseline_selects_exact_setting_and_restores_warning_filters(monkeypatch, tmp_path):
    times = np.arange(200)
    path = tmp_path / "coefficients.dat"
    np.savetxt(path, np.column_stack([times, times % 4]))

    def repeat_period(values, steps, period):
        warnings.warn("ill-conditioned", stacklevel=1)
        return np.resize(values[-period:], (steps, 1))

    monkeypatch.setattr(field_baselines, "get_data_path", lambda name: path)
    monkeypatch.setitem(
        field_baselines.SINGLE_RUN_BASELINES, "stub", (repeat_period, [(3,), (4,), (5,)])
    )
    filters = list(warnings.filters)
    job = field_baselines.score_baseline_on_von_karman(name="stub")
    result = job.compute(**job.arguments)
    assert result["setting"] == ["1", "4"]
    assert result["error"] == 0
    assert warnings.filters == filters
