"""The interface that every model of a table implements."""

from typing import Protocol

import numpy as np

from uqdyn.forecast.channel_statistics import ChannelStatistics


class Sampler(Protocol):
    """A fitted model that draws future trajectories of a multivariate series."""

    @property
    def statistics(self) -> ChannelStatistics:
        """The channels' training statistics."""

    def sample(
        self,
        histories: np.ndarray,
        future_inputs: np.ndarray,
        member_count: int,
        rng: np.random.Generator,
    ) -> np.ndarray:
        """Return (case, step, channel, member) trajectories, in the table's units.

        Args:
            histories: (case, row, channel), with NaN where a value is missing.
            future_inputs: (case, step, channel), NaN except for the inputs' known future values.
            member_count: The number of trajectories per case.
            rng: The source of all random draws.
        """
