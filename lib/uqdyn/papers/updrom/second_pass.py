"""The uncertainty ν, from a second pass of the forecast through the VAE (§4, Figure 8).

Each forecast snapshot is encoded again. Latent vectors drawn from its posterior are decoded to an
ensemble of fields, and ν is that ensemble's standard deviation.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor

from uqdyn.core.progress import track_progress
from uqdyn.core.subsample import split_into_blocks
from uqdyn.papers.updrom.dynamics import DeterministicRollout
from uqdyn.papers.updrom.vae import VAE, sample_latents
from uqdyn.rom.prediction import Prediction

SECOND_PASS_MEMBER_COUNT = 100
# Principal axes that together hold less than this fraction of the variance aren't expanded.
NEGLECTED_VARIANCE_FRACTION = 2e-3
# The sizes of the blocks that bound memory. A member counts as at least MIN_MEMBER_SIZE values.
BLOCK_VALUE_COUNT = 2**22
BLOCK_CELL_COUNT = 1024
MIN_MEMBER_SIZE = 1024
TINY_VARIANCE = 1e-37  # near the smallest normal float32; prevents a division by zero


@dataclass(frozen=True, eq=False)
class SecondPassPrediction(Prediction):
    """A prediction whose `mean` is the paper's rollout, and whose `spread` is the paper's ν.

    Attributes:
        propagator: Holds the forecast states.
        parameters: ξ, scaled, with shape (1, parameter).
        vae: The autoencoder of the second pass.
    """

    propagator: DeterministicRollout
    parameters: Tensor
    vae: VAE

    @cached_property
    def spread(self) -> Any:
        """ν at each cell and time (equation 12). It is not a calibrated error."""
        return self._label_matrix(
            self._assemble_blocks(self._iter_spread_blocks()), is_deviation=True
        )

    @cached_property
    def spread_in_time(self) -> np.ndarray:
        """ν averaged over cells and variables (equation 11), computed in bounded memory."""
        return self._spread_in_time.copy()

    @property
    def mean_spread(self) -> float:
        """ν averaged over cells, variables and time (equation 13)."""
        return float(self._spread_in_time.mean())

    def spread_sample(self, count: int, *, seed: int = 0) -> Iterator[Any]:
        """Yield `count` members of the second pass's ensemble. Each has one ε for all times."""
        mean, log_variance = self._posterior
        for noise in _sample_normal(count, mean.shape[1], seed):
            states = self._decode_latents(sample_latents(mean, log_variance, noise))
            yield self._label_matrix(self.basis.expand(states.cpu().numpy()))

    def _decode_mean(self) -> np.ndarray:
        self.check_size()
        return self.basis.expand(self._states.cpu().numpy())

    @cached_property
    def _states(self) -> Tensor:
        """The forecast, (lead, mode)."""
        return torch.tensor(self.propagator.states[self.leads]).to(self.parameters)

    @cached_property
    def _posterior(self) -> tuple[Tensor, Tensor]:
        """μ and log σ² of the forecast's second encoding, each (lead, latent)."""
        with torch.no_grad():
            mean, log_variance = self.vae.encode(self._states[None], self.parameters)
        return mean[0], log_variance[0]

    @cached_property
    def _spread_in_time(self) -> np.ndarray:
        total = np.zeros(len(self.leads))
        for rows, _, spread in self._iter_spread_blocks():
            total[rows] += spread.sum(axis=1)
        return total / len(self.basis.mean)

    def _iter_spread_blocks(self) -> Iterator[tuple[slice, slice, np.ndarray]]:
        """Yield the rows, the cells and the values of each block of the (lead, cell) matrix of ν.

        An ensemble has few principal axes, so those are expanded to fields in place of its members.
        """
        mean, log_variance = self._posterior
        noise = sample_moment_matched_normal(SECOND_PASS_MEMBER_COUNT, mean.shape[1])
        values_per_lead = SECOND_PASS_MEMBER_COUNT * max(self.basis.size, MIN_MEMBER_SIZE)
        row_blocks = split_into_blocks(len(mean), max(1, BLOCK_VALUE_COUNT // values_per_lead))
        for rows in track_progress(row_blocks, "second pass"):
            latents = sample_latents(mean[rows, None], log_variance[rows, None], noise)
            axes = _compute_ensemble_axes(self._decode_latents(latents))
            lead_count, axis_count, mode_count = axes.shape
            for cells in split_into_blocks(len(self.basis.mean), BLOCK_CELL_COUNT):
                fields = self.basis.decode_fluctuations(axes.reshape(-1, mode_count), cells)
                fields = fields.reshape(lead_count, axis_count, -1)
                yield rows, cells, np.sqrt(np.einsum("lac,lac->lc", fields, fields))

    def _decode_latents(self, latents: Tensor) -> Tensor:
        with torch.no_grad():
            return self.vae.decode(latents[None], self.parameters)[0]


def sample_moment_matched_normal(count: int, size: int) -> Tensor:
    """Return normal draws (`count`, `size`), whitened to exactly zero mean and unit covariance.

    Moment matching reduces the Monte Carlo error of ν. The draws are the same at every call.
    """
    noise = _sample_normal(count, size, seed=0)
    left, _, right = torch.linalg.svd(noise - noise.mean(dim=0), full_matrices=False)
    return left @ right * count**0.5


def _sample_normal(count: int, size: int, seed: int) -> Tensor:
    """Return standard normal draws (`count`, `size`) that are the same on every device."""
    return torch.from_numpy(np.random.default_rng(seed).standard_normal((count, size)))


def _compute_ensemble_axes(ensembles: Tensor) -> np.ndarray:
    """Return A (lead, axis, mode) with AᵀA near the covariance of `ensembles` (lead, member, mode).

    The rows are the leading principal axes, by the method of snapshots. They are rescaled to hold
    the variance of the neglected ones too, so that ν is unbiased in the mean square over cells.
    """
    deviations = (ensembles - ensembles.mean(dim=1, keepdim=True)) / ensembles.shape[1] ** 0.5
    variances, eigenvectors = torch.linalg.eigh(deviations @ deviations.mT)  # in ascending order
    cumulative_fractions = variances.cumsum(dim=1) / (
        variances.sum(dim=1, keepdim=True) + TINY_VARIANCE
    )
    is_negligible = cumulative_fractions[:, :-1] <= NEGLECTED_VARIANCE_FRACTION
    neglected_count = max(1, int(is_negligible.sum(dim=1).min()))
    axes = eigenvectors[..., neglected_count:].mT @ deviations
    retained_fraction = 1 - cumulative_fractions[:, neglected_count - 1, None, None]
    return (axes / retained_fraction.sqrt()).cpu().numpy()
