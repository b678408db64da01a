"""UP-dROM through the public interface, on travelling waves."""

import copy
import tracemalloc
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import torch
import xarray as xr

import uqdyn
from tests.factories import SMALL_RECIPE, make_wave_run
from uqdyn.papers.updrom.second_pass import SECOND_PASS_MEMBER_COUNT, sample_moment_matched_normal
from uqdyn.rom.basis import PODBasis
from uqdyn.rom.layout import Layout

HISTORY = make_wave_run(1.0, 4)


@pytest.fixture(scope="module")
def model():
    """A small UP-dROM, fitted to travelling waves of speeds 1 and 1.5."""
    runs = [make_wave_run(1.0), make_wave_run(1.5)]
    return uqdyn.fit_rom(runs, model="updrom", recipe=SMALL_RECIPE)


def fit_briefly(runs, **arguments):
    return uqdyn.fit_rom(runs, recipe=SMALL_RECIPE, budget=0.01, **{"model": "updrom"} | arguments)


def compute_rmse(model, run, steps=30):
    forecast = model.predict(run.isel(time=slice(4)), steps=steps).mean
    return float(np.sqrt(((forecast.u - run.u) ** 2).mean()))


@pytest.mark.parametrize("speed", [1.0, 1.5])
def test_learns_travelling_wave(model, speed):
    assert compute_rmse(model, make_wave_run(speed)) < 0.1


def test_forecast_continues_history_labels(model):
    forecast = model.predict(
        make_wave_run(1.0, 9).transpose("x", "time"), steps=3, parameters=1.2
    ).mean
    assert forecast.u.dims == ("x", "time")
    assert forecast.u.units == "m/s"
    assert forecast.time.values.tolist() == [2.25, 2.5, 2.75]
    assert forecast.speed == 1.2
    assert forecast.x.equals(HISTORY.x.assign_coords(speed=1.2))


@pytest.mark.parametrize("step", ["6h", "250ns"])
def test_dates_continue(step):
    dates = pd.date_range("2020-01-01", periods=33, freq=step)
    run = make_wave_run(1.0, 30).u.assign_coords(time=dates[:30])
    forecast = fit_briefly(run).predict(run, steps=3).mean
    assert forecast.name == "u"
    assert (forecast.time.values == dates[30:]).all()


@pytest.mark.parametrize("parameters", [None, [0.7, 0.9], [[1, -2], [3, 4]]])
def test_array_input_returns_arrays(parameters):
    runs = [
        make_wave_run(1.0).u.values.reshape(-1, 4, 6),
        make_wave_run(1.5, 50).u.values.reshape(-1, 4, 6),
    ]
    fitted = fit_briefly(runs, parameters=parameters)
    prediction = fitted.predict(runs[0], steps=7, parameters=parameters and parameters[0])
    assert isinstance(prediction.mean, np.ndarray)
    assert prediction.mean.shape == prediction.spread.shape == (7, 4, 6)


def test_seed_determines_result():
    state = torch.get_rng_state()
    first, repeated, other = (
        fit_briefly(make_wave_run(1.0), seed=s).predict(HISTORY, steps=5) for s in (1, 1, 2)
    )
    assert first.mean.equals(repeated.mean)
    assert first.spread.equals(repeated.spread)
    assert not first.mean.equals(other.mean)
    assert torch.equal(state, torch.get_rng_state())


def test_spread_matches_fully_decoded_ensemble(model):
    prediction, vae = model.predict(HISTORY, steps=20), model.network.vae
    states = model.dynamics.to_tensor(model.basis.project(model.layout.flatten(prediction.mean)))
    with torch.no_grad():
        mu, log_variance = vae.encode(states[None], prediction.parameters)
        latents = (
            mu
            + log_variance.exp().sqrt()
            * sample_moment_matched_normal(SECOND_PASS_MEMBER_COUNT, 3).to(mu)[:, None]
        )
        decoded = vae.decode(latents[None], prediction.parameters)[0].cpu().numpy()
    exact = model.basis.expand(decoded).std(axis=0, dtype=float)
    np.testing.assert_allclose(
        model.layout.flatten(prediction.spread), exact, atol=0.01 * exact.mean()
    )
    np.testing.assert_allclose(prediction.spread_in_time, exact.mean(axis=1), rtol=0.01)
    assert prediction.mean_spread == pytest.approx(exact.mean(), rel=0.01)


def test_linear_decoder_spread_and_samples_match_exact_std():
    recipe = replace(SMALL_RECIPE, architecture=replace(SMALL_RECIPE.architecture, hidden_sizes=()))
    linear = uqdyn.fit_rom(make_wave_run(1.0).u.values, model="updrom", recipe=recipe, budget=0.01)
    prediction, vae = linear.predict(HISTORY.u.values, steps=6), linear.network.vae
    with torch.no_grad():
        states = linear.dynamics.to_tensor(linear.basis.project(prediction.mean))
        variance = vae.encode(states[None], prediction.parameters)[1][0].exp().cpu().numpy()
        directions = linear.basis.decode_fluctuations(vae.decoder[0].weight.T.cpu().numpy())
    exact = np.sqrt(variance @ directions**2)
    np.testing.assert_allclose(prediction.spread, exact, rtol=1e-3)
    np.testing.assert_allclose(
        np.std(list(prediction.spread_sample(800, seed=1)), axis=0), exact, rtol=0.1
    )


def test_slice_preserves_values(model):
    prediction = model.predict(HISTORY, steps=90)
    xr.testing.assert_allclose(
        prediction[5::7].spread, prediction.spread.isel(time=slice(5, None, 7)), rtol=0.01
    )


def test_mean_spread_uses_bounded_memory(model):
    cells = 50_000
    wide = PODBasis(np.zeros(cells, "f"), np.ones((model.basis.size, cells), "f"), 1.0)
    prediction = replace(model.predict(HISTORY, steps=400), basis=wide, layout=Layout({}))
    tracemalloc.start()
    assert prediction.mean_spread > 0
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 400 * cells * 4 / 10


@pytest.mark.parametrize(
    ("history", "arguments", "message"),
    [
        (make_wave_run(1.0, 3), {}, "at least 4 snapshots"),
        (make_wave_run(1.0).isel(time=slice(0, None, 2)), {}, "0.25 apart, but got 0.5"),
        (make_wave_run(1.0).isel(time=[0, 1, 2, 14]), {}, "a gap of 3"),
        (make_wave_run(1.0).isel(time=[0, 1, 3, 2]), {}, "Times must rise"),
        (HISTORY.assign_coords(x=HISTORY.x * 2), {}, "grids differ along 'x'"),
        (HISTORY / 0, {}, "infinity"),
        (HISTORY[["u"]], {}, "Expected the variables"),
        (HISTORY.isel(x=slice(5)), {}, "Expected the variables"),
        (HISTORY.rename(time="t"), {}, "named 'time'"),
        (HISTORY.where(HISTORY.x > 0), {}, "NaN"),
        (HISTORY.drop_vars("speed"), {}, "No value for"),
        (HISTORY, {"parameters": {"sped": 1}}, "Unknown parameters"),
        (HISTORY, {"parameters": [1, 2]}, "Expected values"),
        (HISTORY, {"parameters": -1}, "logarithm"),
        (HISTORY, {"parameters": np.nan}, "finite"),
        (HISTORY, {"steps": 0}, "steps"),
    ],
)
def test_invalid_history_raises(model, history, arguments, message):
    with pytest.raises(ValueError, match=message):
        model.predict(history, **{"steps": 2} | arguments)


@pytest.mark.parametrize(
    ("runs", "arguments", "message"),
    [
        ([], {}, "at least one run"),
        ([make_wave_run(1.0)], {"parameters": [1, 2]}, "1 runs and 2 sets"),
        ([make_wave_run(1.0), make_wave_run(2.0).drop_vars("speed")], {}, "same parameters"),
        (make_wave_run(1.0, 4), {}, "more than 10 snapshots"),
        (np.ones((30, 5)), {}, "no dynamics"),
        (make_wave_run(1.0), {"model": "dmd"}, "Unknown model"),
    ],
)
def test_invalid_training_data_raises(runs, arguments, message):
    with pytest.raises(ValueError, match=message):
        fit_briefly(runs, **arguments)


def test_constant_parameter_rejects_new_value_until_update():
    fitted = fit_briefly(make_wave_run(1.0))
    with pytest.raises(ValueError, match="speed is constant at 1"):
        fitted.predict(make_wave_run(2.0), steps=1)
    fitted.update(make_wave_run(2.0))
    assert [fitted.scaling(point) for point in fitted.points] == [[0], [0.5]]


def test_update_learns_new_shape_without_forgetting(model):
    new = make_wave_run(2.0, shape=0.5)
    updated = copy.deepcopy(model).update([new], budget=1.5)
    assert updated.basis.size == model.basis.size + 2
    assert compute_rmse(updated, new) < 0.15 < compute_rmse(model, new)
    assert compute_rmse(updated, make_wave_run(1.0)) < 0.15


def test_short_runs_raise_before_training(monkeypatch):
    monkeypatch.delattr("uqdyn.papers.extensions.staged_updrom.StagedDynamicsModel.fit")
    with pytest.raises(ValueError, match="more than 10 snapshots"):
        uqdyn.fit_rom(make_wave_run(1.0, 8), model="updrom", recipe=SMALL_RECIPE)


def test_permuted_mesh_without_labels_raises():
    run = make_wave_run(1.0).swap_dims(x="point")
    run = run.assign_coords(x=run.x.where(run.x > 0))
    rom = uqdyn.fit_rom(run)
    np.testing.assert_array_equal(rom.predict(run, steps=1).mean.x, run.x)
    with pytest.raises(ValueError, match="grids differ along 'x'"):
        rom.predict(run.isel(point=slice(None, None, -1)), steps=1)


def test_suggest_ranks_by_mean_spread(model):
    speeds = [1.0, 0.5, 3.0]
    ranking = model.suggest(
        speeds, histories=[make_wave_run(speed, 4) for speed in speeds], steps=20
    )
    expected = [model.predict(make_wave_run(speed, 4), steps=20).mean_spread for speed in speeds]
    assert ranking.index.tolist() == np.argsort(expected)[::-1].tolist()
    assert ranking.sort_index().spread.tolist() == expected
    assert ranking.sort_index().trained.tolist() == [True, False, False]
    assert model.suggest([1.0], steps=20).spread[0] == pytest.approx(expected[0], rel=1e-2)


@pytest.mark.parametrize(
    ("limits", "count"),
    [({"simulations": 1}, 1), ({"simulations": 9}, 2), ({"simulations": 9, "threshold": 1e9}, 0)],
)
def test_sampling_simulates_only_new_candidates_until_limit(limits, count):
    simulated_speeds, fitted = [], uqdyn.fit_rom([make_wave_run(1.0, 240), make_wave_run(1.5, 240)])

    def simulate_run(speed):
        simulated_speeds.append(speed)
        return make_wave_run(speed, 240)

    rounds = list(uqdyn.sample_adaptively(fitted, [1.0, 1.2, 2.0], simulate_run, **limits))
    assert len(set(simulated_speeds)) == len(fitted.points) - 2 == len(rounds) - 1 == count
    assert rounds[-1].pick is None
    assert simulated_speeds == [
        ranking[~ranking.trained].speed.iloc[0] for ranking, _ in rounds[:-1]
    ]


def test_saved_model_forecasts_identically(model, tmp_path):
    model.save(tmp_path / "model")
    model.save(tmp_path / "model")
    before, after = (m.predict(HISTORY, steps=9) for m in (model, uqdyn.load(tmp_path / "model")))
    assert before.mean.identical(after.mean)
    assert before.spread.identical(after.spread)


def test_calibrated_std_covers_truth_unlike_spread(model):
    run = make_wave_run(1.2)
    prediction, truth = model.predict(run.isel(time=slice(4)), steps=100), run.u[4:104]
    error = abs(prediction.mean.u - truth)
    assert (error < 1.96 * prediction.std.u).mean() > 0.9
    assert (prediction.std.u**2).mean() < 9 * (error**2).mean()
    assert (error < 1.96 * prediction.spread.u).mean() < 0.5
    assert model.calibration.evidence == "held-out times only"


def test_save_preserves_other_files(model, tmp_path):
    (notes := tmp_path / "notes").write_text("mine")
    for path in notes, tmp_path:
        with pytest.raises(FileExistsError):
            model.save(path)
    assert notes.read_text() == "mine"
    with pytest.raises(ValueError, match="isn't a uqdyn model"):
        uqdyn.load(notes)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")
def test_gpu_fit_is_reproducible_and_loads_on_cpu(tmp_path):
    first, repeated = (fit_briefly(make_wave_run(1.0), device="cuda") for _ in range(2))
    assert first.predict(HISTORY, steps=5).spread.equals(repeated.predict(HISTORY, steps=5).spread)
    first.save(tmp_path / "model")
    on_cpu = uqdyn.load(tmp_path / "model", device="cpu").predict(HISTORY, steps=5)
    xr.testing.assert_allclose(on_cpu.mean, first.predict(HISTORY, steps=5).mean, atol=1e-3)
