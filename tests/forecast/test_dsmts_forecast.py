"""The default forecaster on the simulated DSMTS, whose equations are known."""

import numpy as np
import pytest

import uqdyn
from uqdyn.io.dsmts import COMMANDS, TELEMETRY
from uqdyn.systems import dsmts


@pytest.fixture(scope="module")
def dsmts_table():
    return uqdyn.simulate_dsmts(60_000, seed=3)


@pytest.fixture(scope="module")
def dsmts_model(dsmts_table):
    return uqdyn.fit_forecaster(dsmts_table[:50_000], window=600, horizon=300, inputs=COMMANDS)


def test_grey_box_identifies_dsmts_equations(dsmts_model):
    assert dsmts_model.kind == "grey box"
    assert dsmts_model.equations["bed1"] == "Δbed1 = 1 aimp − 0.01 bed1₋₁"
    assert dsmts_model.equations["ced1"] == "Δced1 = 1 bed1 − 0.003 ced1₋₁ + 1 bed2^3"
    assert dsmts_model.equations["bfo1"] == "Δbfo1 = − 0.0198 bfo1₋₁ + 0.0198 arnd adbr"


def test_row_subsampling_does_not_alias_periodic_term(dsmts_model):
    """This input switches only on even rows, and the term search uses half of 40,000 rows."""
    assert "adfl₋₁" in dsmts_model.equations["bso2"]


def test_known_inputs_give_exact_forecast_beyond_horizon(dsmts_model, dsmts_table):
    future = dsmts_table[55_000:56_000]
    forecast = dsmts_model.predict(dsmts_table[:55_000], future=future[COMMANDS])
    assert forecast.mean.index.equals(future.index)
    assert ((forecast.mean - future) / dsmts_table.std()).abs().max(axis=None) < 1e-5


def test_forecast_distribution_matches_simulator(dsmts_model, dsmts_table):
    state = dsmts.simulate_full_state(len(dsmts_table), 3)[:55_000]
    reference = dsmts.sample_continuations(state, 300, 4000, np.random.default_rng(0))[-1]
    forecast, scale = dsmts_model.predict(dsmts_table[:55_000]), dsmts_table.std()
    assert ((forecast.mean.iloc[-1] - reference.mean(axis=1)) / scale).abs().max() < 0.2
    assert ((forecast.std.iloc[-1] - reference.std(axis=1)) / scale).abs().max() < 0.2


def test_reference_continuations_are_calibrated():
    state = dsmts.simulate_full_state(9000, 5)
    ranks = []
    for end in range(200, 8900, 100):
        samples = dsmts.sample_continuations(state[:end], 100, 100, np.random.default_rng(end))[-1]
        ranks.append(
            (samples[7:] < state[TELEMETRY].to_numpy()[end + 99, :, None] - 1e-9).mean(axis=1)
        )
    assert np.mean(ranks) == pytest.approx(0.45, abs=0.07)
    first_step = dsmts.sample_continuations(state[:500], 1, 50, np.random.default_rng(0))[0]
    assert np.median(first_step, axis=1)[7:] == pytest.approx(state[TELEMETRY].iloc[500], abs=5e-3)


@pytest.mark.parametrize("defect", ["noise", "gaps"])
def test_degraded_history_widens_intervals(dsmts_model, dsmts_table, defect):
    rng, history = np.random.default_rng(0), dsmts_table[54_400:55_000]
    if defect == "noise":
        degraded_history = history + 0.1 * dsmts_table.std().to_numpy() * rng.normal(
            size=history.shape
        )
    else:
        degraded_history = history.mask(rng.random(history.shape) < 0.3)
        degraded_history.iloc[-6] = history.iloc[-6]
        degraded_history.iloc[-5:] = np.nan  # all channels, since others would reveal `arnd`
    clean, degraded = (
        dsmts_model.predict(variant, steps=5) for variant in (history, degraded_history)
    )
    std_ratio = degraded.std.arnd.iloc[0] / clean.std.arnd.iloc[0]
    if defect == "noise":
        expected_mean = clean.mean
        assert 1.5 < std_ratio < 0.1 * dsmts_table.arnd.std() / clean.std.arnd.iloc[0]
    else:  # a random walk, 6 steps after its last observation
        expected_mean = dsmts_model.predict(dsmts_table[:54_995], steps=10).mean[5:]
        assert std_ratio == pytest.approx(np.sqrt(6), rel=0.15)
    errors = (degraded.mean - expected_mean) / dsmts_table.std()
    assert errors[TELEMETRY].abs().max(axis=None, skipna=False) < 0.1


def test_loaded_model_forecasts_identically(dsmts_model, dsmts_table, tmp_path):
    dsmts_model.save(tmp_path / "model")
    loaded = uqdyn.load(tmp_path / "model")
    assert (
        loaded.predict(dsmts_table)
        .interval()[0]
        .equals(dsmts_model.predict(dsmts_table).interval()[0])
    )
    assert loaded.equations == dsmts_model.equations
