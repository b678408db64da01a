"""The interface of a model of the dynamics, and the simulation of its ensemble."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Protocol

import numpy as np

STEPS_PER_BLOCK = 128


@dataclass(frozen=True, eq=False, kw_only=True)
class EnsemblePropagator:
    """A stochastic model bound to one history and one point in parameter space.

    Each member of the ensemble is a latent vector, whose layout a subclass defines. A lead is a
    number of steps after the history, starting at 1.

    Attributes:
        white_noise_std: The (mode,) standard deviation of white noise that `decode_latents` omits.
        process_noise_scale: The calibrated factor on the noise that is present at a training run.
        parameter_uncertainty_scale: The calibrated factor on the uncertainty that is due to the
            distance from the training runs.
    """

    white_noise_std: np.ndarray
    process_noise_scale: float = 1.0
    parameter_uncertainty_scale: float = 1.0

    def sample_initial_latents(self, member_count: int, rng: np.random.Generator) -> np.ndarray:
        """Sample the (member, latent) vectors of `member_count` members at lead 0."""
        raise NotImplementedError

    def advance_latents(
        self, latent: np.ndarray, leads: np.ndarray, rng: np.random.Generator
    ) -> np.ndarray:
        """Return the (lead, member, latent) vectors at consecutive `leads`.

        `latent` holds the (member, latent) vectors one step before `leads[0]`.
        """
        raise NotImplementedError

    def decode_latents(self, latents: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """Convert (lead, member, latent) `latents` at `leads` to (lead, member, mode) states."""
        raise NotImplementedError

    def compute_point_forecast(self, members: np.ndarray, leads: np.ndarray) -> np.ndarray:
        """Return the (lead, mode) point forecast, given the decoded `members` at `leads`."""
        return members.mean(axis=1)


class DynamicsModel(Protocol):
    """A fitted model of the states' evolution in time."""

    @property
    def lookback(self) -> int:
        """The minimum number of states in a history."""

    def create_propagator(
        self, history: np.ndarray, point: np.ndarray, steps: int
    ) -> EnsemblePropagator:
        """Return an uncalibrated propagator for the `steps` after the (time, mode) `history`.

        `point` holds the (parameter,) scaled parameters.
        """


def iter_ensemble_blocks(
    propagator: EnsemblePropagator, leads: np.ndarray, member_count: int, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Simulate an ensemble in blocks of STEPS_PER_BLOCK steps, and decode it only at `leads`.

    Yields:
        For each block that contains some of `leads`, their indices in `leads` and the
        (lead, member, mode) states there.
    """
    latent = propagator.sample_initial_latents(member_count, rng)
    end_lead = leads.max(initial=0) + 1
    for first_lead in range(1, end_lead, STEPS_PER_BLOCK):
        block_leads = np.arange(first_lead, min(first_lead + STEPS_PER_BLOCK, end_lead))
        latents = propagator.advance_latents(latent, block_leads, rng)
        latent = latents[-1]
        rows = np.flatnonzero((first_lead <= leads) & (leads <= block_leads[-1]))
        if len(rows):
            yield rows, propagator.decode_latents(latents[leads[rows] - first_lead], leads[rows])
