"""The training runs, and the random batches of windows that are drawn from them (§2.3)."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from uqdyn.papers.updrom.config import TrainingConfig

STEPS_PER_BLOCK = 100  # batches are drawn in blocks, each from its own generator


class TrainingSet(NamedTuple):
    """The snapshots of all runs, concatenated in time.

    Attributes:
        states: φ, (row, state).
        parameters: ξ, (row, parameter).
        error_weights: (row,). The factor that converts a state's squared error to the mean square
            error of the standardised field.
    """

    states: Tensor
    parameters: Tensor
    error_weights: Tensor


class Batch(NamedTuple):
    """The random draws of one step. A window has q + h snapshots.

    Attributes:
        rows: The rows of the `TrainingSet` that are encoded, (encoded,).
        windows: Each window's snapshots as indices into `rows`, (window, q + h).
        noise: The standard normal ε of each sampled latent vector, (window, q + h, latent).
        reconstructed: The lookback snapshots that are decoded, as flat indices into `windows`.
        forecast: The forecast steps that are decoded, likewise.
    """

    rows: Tensor
    windows: Tensor
    noise: Tensor
    reconstructed: Tensor
    forecast: Tensor


class BatchSampler:
    """Draws the `Batch` of each step as a function of `seed` and the step, on every device.

    Each run's windows are partitioned into groups of `recipe.group_size` consecutive ones, which
    share their encoded snapshots. Every window is still equally likely within its run.

    Args:
        run_lengths: The number of snapshots in each run. Each must hold a window.
        run_weights: The relative probability of a window of each run.
        recipe: The sizes of a batch.
        seed: The seed of all draws.
        device: The device of the batches.
    """

    def __init__(
        self,
        run_lengths: Sequence[int],
        run_weights: Sequence[float],
        recipe: TrainingConfig,
        seed: int,
        device: torch.device,
    ) -> None:
        self.recipe, self.seed, self.device = recipe, seed, device
        self._run_ends = np.cumsum(run_lengths)
        self._run_starts = self._run_ends - run_lengths
        self._window_counts = np.array(run_lengths) - recipe.window_length + 1
        masses = self._window_counts * run_weights
        self._run_probabilities = masses / masses.sum()
        self._block_index = -1
        self._block: list[Batch] = []

    def sample_batch(self, step: int) -> Batch:
        """Return the batch of `step`."""
        block_index, offset = divmod(step, STEPS_PER_BLOCK)
        if block_index != self._block_index:
            arrays = self._sample_block(np.random.default_rng([self.seed, block_index]))
            fields = [torch.from_numpy(array).to(self.device).unbind() for array in arrays]
            self._block_index, self._block = block_index, list(map(Batch, *fields))
        return self._block[offset]

    def _sample_block(self, rng: np.random.Generator) -> list[np.ndarray]:
        """Return the fields of a `Batch`, each with a leading axis of STEPS_PER_BLOCK steps."""
        recipe = self.recipe
        group_size, group_count = recipe.group_size, recipe.batch_size // recipe.group_size
        span = recipe.window_length + group_size - 1  # the snapshots of one group
        shape = STEPS_PER_BLOCK, group_count, 1
        runs = rng.choice(len(self._run_probabilities), shape, p=self._run_probabilities)
        drawn_windows = rng.integers(self._window_counts[runs])
        group_starts = drawn_windows - drawn_windows % group_size
        rows = self._run_starts[runs] + group_starts + np.arange(span)
        # A run's last group may have fewer windows, which are then repeated cyclically.
        member_counts = np.minimum(group_size, self._window_counts[runs] - group_starts)
        offsets = (drawn_windows + np.arange(group_size)) % member_counts
        window_starts = span * np.arange(group_count)[:, None] + offsets
        windows = window_starts.reshape(STEPS_PER_BLOCK, -1, 1) + np.arange(recipe.window_length)
        return [
            np.minimum(rows, self._run_ends[runs] - 1).reshape(STEPS_PER_BLOCK, -1),
            windows,
            rng.standard_normal((*windows.shape, recipe.architecture.latent_size), np.float32),
            self._sample_decoded(rng, 0, recipe.architecture.lookback),
            self._sample_decoded(rng, recipe.architecture.lookback, recipe.horizon),
        ]

    def _sample_decoded(self, rng: np.random.Generator, start: int, length: int) -> np.ndarray:
        """Return up to `decoded_count` flat indices a step, at `length` positions from `start`."""
        recipe = self.recipe
        total_count = recipe.batch_size * length
        if total_count <= recipe.decoded_count:
            indices = np.tile(np.arange(total_count), (STEPS_PER_BLOCK, 1))
        else:
            indices = rng.integers(total_count, size=(STEPS_PER_BLOCK, recipe.decoded_count))
        return indices // length * recipe.window_length + start + indices % length
