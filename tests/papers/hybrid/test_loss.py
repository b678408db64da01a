import pytest
import torch

from uqdyn.papers.hybrid.loss import compute_likelihood_loss, compute_total_loss


def test_likelihood_loss_matches_torch_gaussian_nll():
    generator = torch.Generator().manual_seed(0)
    mean, log_variance, targets = torch.randn(3, 4, 5, 2, generator=generator)
    expected = torch.nn.functional.gaussian_nll_loss(mean, targets, log_variance.exp())
    torch.testing.assert_close(compute_likelihood_loss(mean, log_variance, targets), expected)


@pytest.mark.parametrize(("likelihood_loss", "expected"), [(torch.tensor(3.0), 321), (None, 21)])
def test_total_loss_is_weighted_sum(likelihood_loss, expected):
    data_loss, physics_loss = torch.tensor([1.0, 2.0])
    loss = compute_total_loss(
        data_loss, physics_loss, likelihood_loss, physics_weight=10, likelihood_weight=100
    )
    assert loss == expected
