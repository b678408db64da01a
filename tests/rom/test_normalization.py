import numpy as np
import pytest
import xarray as xr

import uqdyn
from tests.factories import SMALL_RECIPE
from tests.rom.helpers import (
    BACKGROUND,
    FUTURE,
    HISTORY,
    STEP_COUNT,
    X,
    fit_small_rom,
    forecast_run,
    make_hopf_run,
    make_phase,
    reduce_data,
    reload_model,
)
from uqdyn.core.migration import migrate_model
from uqdyn.rom.layout import Layout


@pytest.mark.parametrize(("offset", "unit"), [(0, 1e-25), (0, 1e25), (101_325, 1e-3)])
def test_forecast_is_invariant_to_extreme_units(two_run_rom, offset, unit):
    def convert_units(run):
        return run * unit + offset

    model = uqdyn.fit_rom([convert_units(make_hopf_run(1.0)), convert_units(make_hopf_run(1.6))])
    expected, _ = forecast_run(two_run_rom, make_hopf_run(1.0))
    actual, _ = forecast_run(model, convert_units(make_hopf_run(1.0)))
    np.testing.assert_allclose((actual.mean.u - offset) / unit, expected.mean.u, atol=1e-3)
    assert 0.5 < actual.std.u.mean() / unit / expected.std.u.mean() < 2


@pytest.mark.parametrize("kind", ["oscillator", "regression"])
def test_background_does_not_limit_precision(kind, tmp_path):
    run = BACKGROUND + 0.01 * np.sin(make_phase())
    model = reload_model(fit_small_rom(run.isel(HISTORY), kind), tmp_path)
    forecast = model.predict(run.isel(HISTORY), steps=STEP_COUNT)
    for result in forecast.mean, *forecast.interval(), next(forecast.sample(1)):
        assert (result.dtype, result.dims) == (np.float64, ("x", "time"))
        np.testing.assert_allclose(result, run.isel(FUTURE), rtol=0, atol=1e-4)
    assert 0 < forecast.std.max() < 1e-4


def test_updrom_states_are_independent_of_background():
    wave = np.sin(make_phase())
    states = fit_small_rom(0.01 * wave + BACKGROUND, "updrom").states[0]
    expected = reduce_data(wave, mode_count=SMALL_RECIPE.architecture.mode_count).states[0]
    np.testing.assert_allclose(states @ states.T, expected @ expected.T, atol=1e-3)


def test_large_integers_are_centred_across_runs_and_updates():
    def make_run(speed):
        counts = (1000 * np.sin(make_phase(speed))).round().astype(np.int64)
        return (counts + 10**12 * xr.DataArray(np.arange(12), dims="x")).assign_coords(speed=speed)

    model = fit_small_rom([make_run(1.0), make_run(1.2)]).update(make_run(1.1))
    forecast = model.predict(make_run(1.1).isel(HISTORY), steps=STEP_COUNT)
    np.testing.assert_allclose(forecast.mean, make_run(1.1).isel(FUTURE), rtol=0, atol=10)
    assert 0 < model.suggest([1.05], steps=5).spread[0] < 1


@pytest.mark.parametrize("location", ["imaginary part", "variable", "constant variable"])
def test_round_off_adds_no_modes(location):
    wave = np.sin(make_phase())
    round_off = wave.copy(data=1e-15 * np.random.default_rng(0).normal(size=wave.shape))
    runs = {
        "imaginary part": wave + 1e6j * round_off,
        "variable": xr.Dataset({"u": wave, "w": round_off}),
        "constant variable": xr.Dataset({"u": wave, "density": 1.2 + round_off}),
    }
    assert reduce_data(runs[location]).basis.size == 2


def test_tiny_coherent_variable_is_retained():
    run = xr.Dataset({"u": np.sin(make_phase()), "trace": 1e-15 * np.sin(2.2 * make_phase())})
    assert reduce_data(run).basis.size == 4


def test_format_2_units_migrate_to_normalization():
    old_layout = {
        "variables": {"field": {"x": len(X)}},
        "time_step": 0.7,
        "uneven": False,
        "units": {"field": [300.0, 0.1]},
    }
    description, arrays = migrate_model({"model": "chosen", "layout": old_layout}, {}, 2)
    layout, wave = Layout.deserialize(description["layout"], arrays), np.sin(make_phase())
    assert layout.time_step == 0.7
    np.testing.assert_allclose(layout.flatten(300 + 0.1 * wave), wave, atol=1e-6)
