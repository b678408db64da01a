"""The windows of the staged recipes, which are drawn more often from the start of a run."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True, eq=False)
class TrainingRuns:
    """The runs that a network is trained on.

    Attributes:
        states: Each run's states, (time, state).
        parameters: ξ of each run, (run, parameter).
        sampling_weights: (run,). Windows are drawn from each run in proportion to these.
    """

    states: Sequence[Tensor]
    parameters: Tensor
    sampling_weights: Tensor


class WindowSampler:
    """Draws windows of consecutive states, each within one of the `runs`.

    Args:
        runs: The data.
        length: The number of states in a window. It is reduced to the shortest run's length.
        start_exponent: A window starts at the fraction u ** this of its run, for uniform u.
    """

    def __init__(self, runs: TrainingRuns, length: int, start_exponent: float) -> None:
        self.runs = runs
        self.length = min(length, *map(len, runs.states))
        self.start_exponent = start_exponent
        run_lengths = torch.tensor([len(states) for states in runs.states])
        self._states = torch.cat(list(runs.states))
        self._run_offsets = run_lengths.cumsum(0) - run_lengths
        self._window_counts = run_lengths - self.length + 1

    def sample_batch(self, batch_size: int) -> tuple[Tensor, Tensor]:
        """Return windows (`batch_size`, length, state) and their ξ (`batch_size`, parameter)."""
        run_indices = torch.multinomial(self.runs.sampling_weights, batch_size, replacement=True)
        fractions = torch.rand(batch_size).double() ** self.start_exponent
        starts = (fractions * self._window_counts[run_indices]).long()
        rows = (self._run_offsets[run_indices] + starts)[:, None] + torch.arange(self.length)
        return self._states[rows], self.runs.parameters[run_indices]
