import numpy as np
import pytest

import uqdyn
from tests.rom.helpers import (
    FINE_X,
    compute_relative_error,
    forecast_run,
    make_heat_run,
    make_hopf_run,
)


def test_decay_selects_regression():
    model = uqdyn.fit_rom(
        [make_heat_run(k) for k in (0.05, 0.08, 0.12, 0.2)], [0.05, 0.08, 0.12, 0.2]
    )
    forecast = model.predict(make_heat_run(0.1)[:12], steps=188, parameters=0.1)
    assert "regression" in repr(model)
    np.testing.assert_allclose(forecast.mean, make_heat_run(0.1)[12:], atol=2e-3)
    assert (abs(forecast.mean - make_heat_run(0.1)[12:]) <= 2 * forecast.std + 1e-6).mean() > 0.9
    assert forecast.std.max() < 0.01


def test_quasiperiodic_run_selects_regression():
    t = np.arange(300)[:, None] * 0.05
    run = np.sin(FINE_X - 5 * t) + 0.7 * np.sin(2 * FINE_X - 7.3 * t)
    model = uqdyn.fit_rom(run[:220])
    assert model.held_out_errors["regression"] < model.held_out_errors["oscillator"]
    np.testing.assert_allclose(model.predict(run[:220], steps=80).mean, run[220:], atol=1e-4)


def test_oscillator_requires_dominant_oscillation():
    with pytest.raises(ValueError, match="no dominant oscillation"):
        uqdyn.fit_rom(make_heat_run(0.1), model="oscillator")


def test_update_learns_suggested_run():
    model = uqdyn.fit_rom([make_hopf_run(1.0), make_hopf_run(1.1)])
    ranking = model.suggest([1.0, 1.05, 1.6, 1.7, 1.8])
    assert ranking.rate.iloc[0] >= 1.6
    assert ranking.index[-1] == 0
    assert compute_relative_error(*forecast_run(model, make_hopf_run(1.7))) > 0.1
    assert (
        compute_relative_error(*forecast_run(model.update(make_hopf_run(1.7)), make_hopf_run(1.7)))
        < 1e-3
    )
