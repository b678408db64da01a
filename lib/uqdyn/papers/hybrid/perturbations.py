"""The five perturbations of the robustness protocol (section 3.10).

Four return a perturbed copy of z-scored `histories`, with shape (window, time, channel), and leave
the targets unchanged. The fifth, distribution shift, withholds high-variance rows from training.
"""

import torch
from torch import Tensor

from uqdyn.papers.hybrid.windows import DataSplits

HIGH_VARIANCE_FRACTION = 0.2  # of the training segments; the paper gives no value
PERTURBATION_SEED = 0


def add_noise(histories: Tensor, std: float) -> Tensor:
    """Add independent Gaussian noise with standard deviation `std` (equation 21)."""
    return histories + std * torch.randn(histories.shape, generator=_create_generator())


def mask_values(histories: Tensor, probability: float) -> Tensor:
    """Replace each value, with `probability`, by 0: the training mean of its channel."""
    return histories * (torch.rand(histories.shape, generator=_create_generator()) >= probability)


def add_drift(histories: Tensor, final_offset: float) -> Tensor:
    """Add an offset that grows linearly from 0 at the first row to `final_offset` at the last."""
    return histories + torch.linspace(0, final_offset, histories.shape[1])[:, None]


def scale_channels(histories: Tensor, gain: float, splits: DataSplits) -> Tensor:
    """Multiply the channels of odd index by `gain`, in the physical units given by `splits`."""
    gains = torch.where(torch.arange(len(splits.mean)) % 2 == 1, gain, 1.0)
    return gains * histories + (gains - 1) * torch.tensor(splits.mean / splits.std).float()


def find_high_variance_rows(splits: DataSplits, series: Tensor) -> Tensor:
    """Return a boolean mask, with shape (time,), of the rows in high-variance segments.

    A segment has the length of a history plus its horizon. Its variance, averaged over channels, is
    high above the value that `HIGH_VARIANCE_FRACTION` of the training segments exceed.

    Args:
        splits: The splits whose training series sets the threshold.
        series: The z-scored series to classify, with shape (time, channel).
    """
    segment_length = splits.training.history_length + splits.training.horizon
    training_variances = _compute_segment_variances(splits.training.series, segment_length)
    threshold = training_variances.quantile(1 - HIGH_VARIANCE_FRACTION)
    is_high_variance = _compute_segment_variances(series, segment_length) > threshold
    return is_high_variance.repeat_interleave(segment_length)[: len(series)]


def _compute_segment_variances(series: Tensor, segment_length: int) -> Tensor:
    segments = series.split(segment_length)
    return torch.stack([segment.var(dim=0, correction=0).mean() for segment in segments])


def _create_generator() -> torch.Generator:
    """Return a newly seeded generator, so that all models get identical perturbations."""
    return torch.Generator().manual_seed(PERTURBATION_SEED)
