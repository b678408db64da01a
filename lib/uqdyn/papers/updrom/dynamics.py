"""A network with its training runs, as a map from a history of states to a forecast."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from uqdyn.papers.updrom.network import UPdROMNetwork
from uqdyn.rom.propagator import EnsemblePropagator


@dataclass(frozen=True, eq=False, kw_only=True)
class DeterministicRollout(EnsemblePropagator):
    """The paper's forecast: one trajectory `states` (lead, mode), from lead 0, with no ensemble."""

    states: np.ndarray


@dataclass(eq=False)
class LatentDynamicsModel:
    """UP-dROM on POD states, with numpy arrays as inputs and outputs.

    Attributes:
        network: The VAE and the Transformer.
        runs: The states (time, mode) of each training run.
        points: The scaled parameters of the runs, (run, parameter).
    """

    network: UPdROMNetwork
    runs: Sequence[np.ndarray]
    points: np.ndarray

    @property
    def lookback(self) -> int:
        return self.network.lookback

    @property
    def device(self) -> torch.device:
        return next(self.network.parameters()).device

    def predict_states(self, histories: np.ndarray, points: np.ndarray, steps: int) -> np.ndarray:
        """Return the forecast states (case, `steps`, mode).

        Args:
            histories: States (case, time, mode), of which the last `lookback` are read.
            points: The scaled parameters of each case, (case, parameter).
            steps: The number of steps.
        """
        windows = self.to_tensor(histories[:, -self.lookback :])
        parameters = self.to_tensor(points)
        with torch.inference_mode():
            latents = self.network.predict_latents(windows, parameters, steps)
            return self.network.vae.decode(latents, parameters).cpu().numpy()

    def create_propagator(
        self, history: np.ndarray, point: np.ndarray, steps: int
    ) -> DeterministicRollout:
        """Forecast `steps` after `history` (time, mode), at the scaled parameters `point`.

        Raises:
            FloatingPointError: If the forecast isn't finite.
        """
        states = self.predict_states(history[None], point[None], steps)[0]
        if not np.isfinite(states).all():
            raise FloatingPointError(f"The forecast diverged within {steps} steps.")
        return DeterministicRollout(
            states=np.r_[history[-1:], states], white_noise_std=np.zeros(states.shape[1])
        )

    def to_tensor(self, values: np.ndarray) -> Tensor:
        """Return a float32 copy of `values` on the network's device."""
        return torch.tensor(values, dtype=torch.float32, device=self.device)
