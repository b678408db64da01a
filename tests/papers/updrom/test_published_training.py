"""The paper's own training: its loss, batches, schedule, parameter scaling and retraining."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.distributions import Normal, kl_divergence

import uqdyn
from tests.factories import SMALL_PUBLISHED_RECIPE, make_wave_run
from uqdyn.core import training
from uqdyn.core.training import get_weights, seed_torch
from uqdyn.experiments.profiles import PROFILES
from uqdyn.papers.updrom.batches import BatchSampler, TrainingSet
from uqdyn.papers.updrom.config import PUBLISHED_RECIPE
from uqdyn.papers.updrom.loss import compute_joint_loss
from uqdyn.papers.updrom.model import UPdROM
from uqdyn.papers.updrom.network import UPdROMNetwork
from uqdyn.papers.updrom.training import compute_error_weight, compute_piecewise_rate

CPU = torch.device("cpu")
RECIPE = replace(SMALL_PUBLISHED_RECIPE, kl_weight=0.3)
RUN_LENGTHS = [12, 17]  # 6 and 11 windows, so that each run's last group is incomplete


@pytest.fixture(scope="module")
def model():
    runs = [make_wave_run(1.0), make_wave_run(1.5)]
    return UPdROM.fit(runs, recipe=SMALL_PUBLISHED_RECIPE, seed=0)


@pytest.fixture
def network_and_data():
    with seed_torch(0):
        network = UPdROMNetwork.from_recipe(RECIPE, 8, 1)
        states = torch.randn(sum(RUN_LENGTHS), 8) * torch.rand(sum(RUN_LENGTHS), 1) * 3
    by_row = torch.tensor([[0.5, 0.2], [0.9, 0.1]]).repeat_interleave(torch.tensor(RUN_LENGTHS), 0)
    return network, TrainingSet(states, by_row[:, :1], by_row[:, 1])


def compute_reference_loss(network, data, rows, noise):
    """Return equation 3 for the windows `rows` (window, q + h), with no economy."""
    phi, xi, weights = data.states[rows], data.parameters[rows[:, 0]], data.error_weights[rows]
    mu, log_variance = network.vae.encode(phi, xi)
    sigma = log_variance.exp().sqrt()
    z = mu + sigma * noise
    predicted = network.dynamics(z[:, :4], xi, 3)
    decoded = network.vae.decode(torch.cat([z[:, :4], predicted], dim=1), xi)
    field_errors = weights * (phi - decoded).square().sum(-1)
    kld = kl_divergence(Normal(mu, sigma), Normal(0, 1))[:, :4].mean()
    return (
        100 * (field_errors[:, :4].mean() + 0.3 * kld)
        + (z[:, 4:] - predicted).square().mean()
        + field_errors[:, 4:].mean()
    )


def compute_rmse(model, run, steps=10):
    forecast = model.predict(run.isel(time=slice(4)), steps=steps).mean
    return float(np.sqrt(((forecast.u - run.u) ** 2).mean()))


def test_loss_is_equation_3_on_sampled_latents(network_and_data):
    network, data = network_and_data
    recipe = replace(RECIPE, decoded_count=1000)
    batch = BatchSampler(RUN_LENGTHS, [1, 1], recipe, 0, CPU).sample_batch(0)
    torch.testing.assert_close(
        compute_joint_loss(network, data, batch, recipe),
        compute_reference_loss(network, data, batch.rows[batch.windows], batch.noise),
    )


@torch.no_grad()
def test_economies_leave_expected_loss_unchanged(network_and_data):
    network, data = network_and_data
    recipe = replace(RECIPE, batch_size=256)
    sampler = BatchSampler(RUN_LENGTHS, [1, 1], recipe, 0, CPU)
    losses = np.array(
        [compute_joint_loss(network, data, sampler.sample_batch(i), recipe) for i in range(400)]
    )
    rows = torch.tensor([*range(6), *range(12, 23)]).repeat(200)[:, None] + torch.arange(7)
    with seed_torch(0):
        expected = compute_reference_loss(network, data, rows, torch.randn(*rows.shape, 3))
    standard_error = float(losses.std()) / len(losses) ** 0.5
    assert standard_error < 0.015 * expected
    assert losses.mean() == pytest.approx(expected.item(), abs=3 * standard_error)


@pytest.mark.parametrize("run_weights", [[1, 1], [0.1, 1]])
def test_windows_are_consecutive_and_uniform_within_each_run(run_weights):
    sampler = BatchSampler(RUN_LENGTHS, run_weights, replace(RECIPE, batch_size=1024), 0, CPU)
    batches = map(sampler.sample_batch, range(300))
    windows = torch.cat([batch.rows[batch.windows] for batch in batches])
    assert (windows.diff() == 1).all()
    expected = np.repeat([run_weights[0], 0, run_weights[1]], [6, 6, 11])
    frequencies = np.bincount(windows[:, 0]) / len(windows)
    np.testing.assert_allclose(frequencies, expected / expected.sum(), rtol=0.06)


def test_error_weight_gives_mean_square_error_of_standardised_field(model):
    fields = model.layout.flatten(make_wave_run(1.0))
    standardised = (fields - fields.mean()) / fields.std()
    states = model.basis.project(fields)
    squared_errors = np.square(states[5:] - states[:-5]).sum(axis=1)
    np.testing.assert_allclose(
        compute_error_weight(states, model.basis) * squared_errors,
        np.square(standardised[5:] - standardised[:-5]).mean(axis=1),
        rtol=1e-3,
    )


def test_piecewise_rate_is_the_authors():
    rates = [compute_piecewise_rate(1e-4, epoch, 3000) for epoch in (0, 499, 500, 1000, 2000, 2999)]
    assert rates == pytest.approx([1e-4, 1e-4, 5e-5, 1e-5, 5e-6, 5e-6])


def test_parameters_are_divided_by_their_reference(model):
    assert model.dynamics.points.tolist() == [[0.5], [0.75]]
    assert model.predict(make_wave_run(3.0, 4), steps=1).parameters.item() == 1.5


@pytest.mark.parametrize("speed", [1.0, 1.5])
def test_learns_travelling_wave(model, speed):
    assert compute_rmse(model, make_wave_run(speed)) < 0.25  # the time mean's is 0.71


def test_update_learns_new_run_and_replays_old_ones(model):
    new = make_wave_run(2.0, shape=0.5)
    updated = copy.deepcopy(model).update([new], budget=1)
    assert compute_rmse(updated, new) < 0.25 < compute_rmse(model, new)
    assert compute_rmse(updated, make_wave_run(1.0)) < 0.35


def test_interrupted_fit_resumes_exactly(tmp_path, monkeypatch):
    def fit_weights(seed=0, **settings):
        recipe = replace(SMALL_PUBLISHED_RECIPE, step_count=130)
        fitted = UPdROM.fit(make_wave_run(1.0), recipe=recipe, seed=seed, device="cpu", **settings)
        return get_weights(fitted.network)

    def interrupt_steps(steps, label):
        yield from steps[:110]
        raise KeyboardInterrupt

    monkeypatch.setattr(training, "STEPS_PER_CHECKPOINT", 100)
    expected = fit_weights()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
        patch.setattr(training, "track_progress", interrupt_steps)
        fit_weights(checkpoint_directory=tmp_path)
    assert len(list(tmp_path.iterdir())) == 1
    np.testing.assert_equal(fit_weights(checkpoint_directory=tmp_path), expected)
    fit_weights(seed=1, checkpoint_directory=tmp_path)
    assert len(list(tmp_path.iterdir())) == 2


def test_saved_model_forecasts_identically(model, tmp_path):
    model.save(tmp_path / "model")
    loaded = uqdyn.load(tmp_path / "model")
    before, after = (m.predict(make_wave_run(1.2, 4), steps=9) for m in (model, loaded))
    assert loaded.recipe == model.recipe
    assert before.mean.identical(after.mean)
    assert before.spread.identical(after.spread)


def test_run_shorter_than_window_raises():
    with pytest.raises(ValueError, match="more than 6 snapshots"):
        UPdROM.fit(make_wave_run(1.0, 6), recipe=SMALL_PUBLISHED_RECIPE, seed=0)


def test_paper_profile_keeps_tensors_on_model_device():
    recipe, meta = PROFILES["paper"].adapt_published_recipe(PUBLISHED_RECIPE), torch.device("meta")
    network = UPdROMNetwork.from_recipe(recipe, 26_200, 2).to(meta)
    data = TrainingSet(*(torch.empty(99, *shape, device=meta) for shape in ([26_200], [2], [])))
    batch = BatchSampler([99], [1], recipe, 0, meta).sample_batch(0)
    assert (len(batch.rows), len(batch.reconstructed)) == (64 * 20, 64 * 10)
    compute_joint_loss(network, data, batch, recipe).backward()
    assert all(weight.grad.device == meta for weight in network.vae.parameters())
