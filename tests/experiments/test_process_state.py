"""Fits and jobs are reproducible in threads, and leave the process's global state unchanged."""

import logging
import os
import time
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import uqdyn
from tests.factories import SMALL_RECIPE, make_valve_table, make_wave_run
from uqdyn.core.training import seed_torch, train_weights
from uqdyn.evaluation.series_baselines import BASELINE_SETTINGS, score_neural_baseline
from uqdyn.experiments.environment import isolate_environment
from uqdyn.experiments.hybrid.hybrid_jobs import measure_footprint
from uqdyn.experiments.hybrid.series import SeriesSource
from uqdyn.experiments.job import define_job, run_job
from uqdyn.experiments.store import Store
from uqdyn.papers.hybrid.config import HybridConfig, NetworkConfig
from uqdyn.papers.updrom.network import UPdROMNetwork


@define_job("draw_with_global_seed", revision=1, minutes=0)
def draw_with_global_seed(*, seed):
    """Seed torch globally, as third-party packages do, and yield to other threads between draws."""
    torch.manual_seed(seed)
    draws = []
    for _ in range(5):
        time.sleep(0.002)
        draws.append(torch.rand(()).item())
    return {"draws": draws}


def run_seeded_job(seed):
    return run_job(draw_with_global_seed(seed=seed), {})[1]["draws"]


def forecast_with_updrom(seed):
    run = make_wave_run(1.0, 60)
    model = uqdyn.fit_rom(
        run, model="updrom", recipe=SMALL_RECIPE, budget=0.02, seed=seed, device="cpu"
    )
    return model.predict(run, steps=5).mean.u.values


def forecast_with_table_model(seed):
    table = make_valve_table(200)
    options = {"model": "state space", "inputs": ["valve"]} if seed % 2 else {"model": "hybrid"}
    model = uqdyn.fit_forecaster(table, horizon=4, budget=0.01, seed=seed, device="cpu", **options)
    return model.predict(table).mean.to_numpy()


@pytest.mark.parametrize(
    "compute", [run_seeded_job, forecast_with_updrom, forecast_with_table_model]
)
def test_threaded_results_equal_serial_results(compute):
    seeds = range(3)
    expected = [compute(seed) for seed in seeds]
    with ThreadPoolExecutor(len(seeds)) as executor:
        actual = list(executor.map(compute, seeds))
    np.testing.assert_array_equal(actual, expected)
    assert not np.array_equal(expected[0], expected[2])


def test_nested_seeding_restores_outer_stream():
    with seed_torch(1):
        with seed_torch(2):
            torch.rand(3)
        actual = torch.rand(3)
    assert torch.equal(actual, torch.rand(3, generator=torch.Generator().manual_seed(1)))


def test_training_supports_devices_without_foreach_kernels(monkeypatch):
    """On such a device, for example Apple's MPS, `foreach=True` raises RuntimeError."""
    for name in ("_has_foreach_support", "_device_has_foreach_support"):
        monkeypatch.setattr(torch.nn.utils.clip_grad, name, lambda *_: False)
    weight = torch.zeros(2, requires_grad=True)
    train_weights(
        [weight], lambda: (weight - 1).square().sum(), steps=60, learning_rate=0.1, label="test"
    )
    np.testing.assert_allclose(weight.detach(), 1, atol=0.1)


def test_rollout_uses_native_gelu_without_changing_onednn_flag(monkeypatch):
    state_size, parameter_count = 8, 1
    network = UPdROMNetwork(
        SMALL_RECIPE.architecture, state_size=state_size, parameter_count=parameter_count
    )
    flags = []
    torch.nn.init.normal_(network.dynamics.head.weight)
    network.dynamics.register_forward_hook(lambda *_: flags.append(torch.backends.mkldnn.enabled))
    history = torch.randn(2, network.lookback, state_size)
    parameters = torch.ones(2, parameter_count)
    with torch.inference_mode():
        actual = network.predict_latents(history, parameters, 20)
        assert flags == [True]
        monkeypatch.setattr(torch.backends.mkldnn, "enabled", False)
        expected = network.dynamics(network.vae.encode(history, parameters)[0], parameters, 20)
    assert torch.equal(actual, expected)


def test_isolated_environment_keeps_user_values_and_reverts_changes(monkeypatch):
    monkeypatch.setenv("UQDYN_TEST_SET", "user")
    expected = dict(os.environ)
    with isolate_environment(UQDYN_TEST_SET="default", UQDYN_TEST_UNSET="default"):
        assert (os.environ["UQDYN_TEST_SET"], os.environ["UQDYN_TEST_UNSET"]) == ("user", "default")
        os.environ["UQDYN_TEST_SET"] = "changed"
    assert dict(os.environ) == expected


def get_process_state():
    return dict(os.environ), list(warnings.filters), logging.root.manager.disable


def test_store_and_footprint_preserve_process_state(tmp_path, capfd):
    config = HybridConfig(network=NetworkConfig(width=8, layer_count=1), batch_size=2)
    torch.optim.AdamW([torch.zeros(1)])  # torch's lazy imports add their own warning filters
    expected = get_process_state()
    store = Store(None, tmp_path, tmp_path, allow_training=True)
    (result,) = store.load_results(
        [measure_footprint(series=SeriesSource(20_000, 10), config=config)]
    )
    assert result["peak_bytes"] > 4 * result["weights"]
    assert get_process_state() == expected
    assert "profiler" not in capfd.readouterr().err


def test_neural_baseline_preserves_process_state():
    pytest.importorskip("neuralforecast")
    settings = BASELINE_SETTINGS["NHITS"]["default pooling"] | {"windows_batch_size": 8}
    expected = get_process_state()
    run_job(
        score_neural_baseline(
            series=SeriesSource(20_000, 10), name="NHITS", settings=settings, steps=1
        ),
        {},
    )
    assert get_process_state() == expected
