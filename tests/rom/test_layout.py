import numpy as np
import pytest

import uqdyn
from tests.rom.helpers import (
    BACKGROUND,
    FUTURE,
    HISTORY,
    STEP_COUNT,
    X,
    fit_small_rom,
    make_phase,
    make_vector_run,
    reload_model,
)


@pytest.mark.parametrize("background", [0, (1 + 2j) * BACKGROUND], ids=["plain", "background"])
def test_complex_field_is_forecast_part_by_part(background, tmp_path):
    noise = np.random.default_rng(0).normal(size=(2, *make_phase().shape))
    exact = np.exp(1j * make_phase()).where(make_phase().x > 0) + background
    run = exact + 0.1 * noise[0] + 0.01j * noise[1]
    model = reload_model(fit_small_rom(run.isel(HISTORY)), tmp_path)
    forecast = model.predict(run.isel(HISTORY), steps=STEP_COUNT)
    np.testing.assert_allclose(forecast.mean, exact.isel(FUTURE), rtol=0, atol=0.15)
    assert forecast.std.real.mean() == pytest.approx(0.1, rel=0.3)
    assert 0.008 < forecast.std.imag.mean() < 0.04
    lower, upper = forecast.interval()
    np.testing.assert_allclose(upper - lower, 2 * 1.96 * forecast.std, rtol=1e-3)
    assert (next(forecast.sample(1)) - forecast.mean).real.std() == pytest.approx(0.1, rel=0.4)


def test_updrom_returns_complex_results(tmp_path):
    run = np.exp(1j * make_phase())
    forecast = reload_model(fit_small_rom(run, "updrom"), tmp_path).predict(run, steps=3)
    for result in forecast.mean, forecast.std, forecast.spread, next(forecast.spread_sample(1)):
        assert result.shape == (3, len(X))
        assert result.imag.any()


def test_complex_input_to_real_model_raises(vector_rom):
    with pytest.raises(ValueError, match="is complex, but the model was fitted to real"):
        vector_rom.predict(make_vector_run() * 1j, steps=1)
    forecast = vector_rom.predict(make_vector_run(), steps=1)
    with pytest.raises(ValueError, match="`readings` of the real variable 'field' are complex"):
        uqdyn.assimilate(forecast, uqdyn.place_probes(forecast, 1), [[1j]], noise=1)
