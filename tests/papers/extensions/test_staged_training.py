"""The loss and the windows of our staged recipes."""

from dataclasses import replace

import pytest
import torch
from torch import nn

from tests.factories import SMALL_RECIPE
from uqdyn.core.training import seed_torch
from uqdyn.papers.extensions.staged_loss import compute_field_error, compute_staged_loss
from uqdyn.papers.extensions.staged_recipes import STAGED_RECIPE
from uqdyn.papers.extensions.window_sampler import TrainingRuns, WindowSampler
from uqdyn.papers.updrom.network import UPdROMNetwork


@pytest.fixture(autouse=True)
def seed_generator():
    with seed_torch(0):
        yield


def test_staged_loss_is_equation_3_on_posterior_means():
    network = UPdROMNetwork(STAGED_RECIPE.architecture, state_size=128, parameter_count=1)
    phi, xi = torch.randn(2, 13, 128), torch.randn(2, 1)
    with seed_torch(1):
        loss = compute_staged_loss(network, phi, xi, replace(STAGED_RECIPE, kl_weight=0.3))
    with seed_torch(1):
        noise = torch.randn(2, 10, 4)
    mu, log_variance = network.vae.encode(phi[:, :10], xi)
    sigma = log_variance.exp().sqrt()
    kld = (sigma**2 + mu**2 - 1 - (sigma**2).log()).sum(-1).mean() / 2
    predicted = network.dynamics(mu, xi, 3)
    expected = (
        100
        * ((phi[:, :10] - network.vae.decode(mu + sigma * noise, xi)).square().mean() + 0.3 * kld)
        + (network.vae.encode(phi[:, 10:], xi)[0] - predicted).square().mean()
        + (phi[:, 10:] - network.vae.decode(predicted, xi)).square().mean()
    )
    torch.testing.assert_close(loss, expected)


def test_extending_state_size_preserves_outputs():
    network = UPdROMNetwork(SMALL_RECIPE.architecture, state_size=8, parameter_count=1)
    vae, states, latents, xi = network.vae, torch.randn(3, 8), torch.randn(3, 3), torch.randn(3, 1)
    before = (
        vae.encode(states, xi),
        vae.decode(latents, xi),
        compute_field_error(network, latents, xi, states),
    )
    vae.extend_state_size(5)
    extended_states = nn.functional.pad(states, (0, 5))
    after = (
        vae.encode(extended_states, xi),
        vae.decode(latents, xi)[:, :8],
        compute_field_error(network, latents, xi, extended_states),
    )
    torch.testing.assert_close(after, before)


def test_windows_never_span_two_runs_and_reach_both_ends():
    runs = [torch.arange(7.0), 100 + torch.arange(5.0)]
    training_runs = TrainingRuns(runs, torch.tensor([0, 1]), torch.tensor([3.0, 1.0]))
    windows, run_indices = WindowSampler(training_runs, 4, start_exponent=2).sample_batch(2000)
    assert (windows.diff() == 1).all()
    assert windows[:, 0].unique().tolist() == [0, 1, 2, 3, 100, 101]
    assert (run_indices == (windows[:, 0] >= 100)).all()
    assert run_indices.float().mean() == pytest.approx(0.25, abs=0.03)
