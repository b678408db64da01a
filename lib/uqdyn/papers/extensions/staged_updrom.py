"""UP-dROM with our further training stages, which train the VAE or the Transformer alone."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import mse_loss

from uqdyn.core.training import seed_torch, select_device, train_weights
from uqdyn.papers.extensions.staged_loss import compute_staged_loss
from uqdyn.papers.extensions.staged_recipes import (
    DYNAMICS_OBJECTIVE,
    JOINT_OBJECTIVE,
    RECOVERY_OBJECTIVE,
    VAE_OBJECTIVE,
    StagedTrainingConfig,
    TrainingStage,
)
from uqdyn.papers.extensions.window_sampler import TrainingRuns, WindowSampler
from uqdyn.papers.updrom.dynamics import LatentDynamicsModel
from uqdyn.papers.updrom.network import UPdROMNetwork
from uqdyn.papers.updrom.rom import SecondPassROM
from uqdyn.rom.preprocessing import Runs, reduce_runs

UPDATE_BUDGET = 0.35  # heuristic: the steps of a retraining, relative to the first fit
# Heuristic: a window's perturbation has the scale MAX_PERTURBATION · u ** PERTURBATION_EXPONENT for
# uniform u, in units of the prior's standard deviation, so that most are small.
MAX_PERTURBATION = 0.5
PERTURBATION_EXPONENT = 4
JITTER_TO_OFFSET_RATIO = 0.3


class StagedDynamicsModel(LatentDynamicsModel):
    """A network that is trained through the stages of a `StagedTrainingConfig`."""

    @classmethod
    def fit(
        cls,
        runs: Sequence[np.ndarray],
        points: np.ndarray,
        recipe: StagedTrainingConfig,
        seed: int,
        device: torch.device,
    ) -> Self:
        """Initialise a network from `seed`, and train it by `recipe` on `device`."""
        with seed_torch(seed):
            network = UPdROMNetwork.from_recipe(recipe, runs[0].shape[1], points.shape[1])
            model = cls(network.to(device), runs, points)
            train_stages(model, recipe, sampling_weights=[1.0] * len(runs))
        return model


@dataclass(eq=False, repr=False, kw_only=True)
class StagedUPdROM(SecondPassROM):
    """UP-dROM's network, trained by a staged `recipe`."""

    recipe: StagedTrainingConfig

    name = "updrom"
    dynamics_type: ClassVar[type[StagedDynamicsModel]] = StagedDynamicsModel

    @classmethod
    def fit(
        cls,
        runs: Runs,
        parameters: Any = None,
        *,
        recipe: StagedTrainingConfig,
        seed: int,
        device: str | None = None,
        weights: Any = None,
    ) -> Self:
        """Reduce `runs` to POD states, and train a network on them by `recipe`.

        `uqdyn.fit_rom` documents the other parameters.

        Raises:
            ValueError: If a run is invalid or no longer than the lookback, or `device` is absent.
            FloatingPointError: If training diverges.
        """
        torch_device = select_device(device)
        data = reduce_runs(
            runs,
            parameters,
            mode_count=recipe.architecture.mode_count,
            weights=weights,
            min_length=cls.get_min_run_length(recipe),
        )
        dynamics = cls.dynamics_type.fit(
            data.states, data.scaled_points, recipe, seed, torch_device
        )
        return cls(data=data, dynamics=dynamics, recipe=recipe)

    @staticmethod
    def get_min_run_length(recipe: StagedTrainingConfig) -> int:
        """Return the number of snapshots that `fit` needs in each run."""
        return recipe.architecture.lookback + 1

    def update(
        self, runs: Runs, parameters: Any = None, *, seed: int = 0, budget: float = UPDATE_BUDGET
    ) -> Self:
        """Retrain on further `runs`, in place. After an error the model is unchanged.

        The basis gains modes for the new runs. Half of each batch replays the earlier runs, so that
        they aren't forgotten.

        Args:
            runs: One run or a list of runs, on the grid of the training runs.
            parameters: Their parameters, where they aren't scalar coordinates.
            seed: The seed of the retraining.
            budget: The number of steps, relative to the first fit.
        """
        data, dynamics = self._append_runs(runs, parameters, self.dynamics.lookback + 1)
        old_count = len(self.points)
        new_count = len(data.points) - old_count
        sampling_weights = [1 / old_count] * old_count + [1 / new_count] * new_count
        with seed_torch(seed):
            train_stages(dynamics, self.recipe.scale_steps(budget), sampling_weights)
        self.data, self.dynamics = data, dynamics
        return self


def train_stages(
    model: LatentDynamicsModel, recipe: StagedTrainingConfig, sampling_weights: Sequence[float]
) -> None:
    """Train `model` through the stages of `recipe`, drawing from its runs by `sampling_weights`.

    Raises:
        ValueError: If a stage has an unknown objective.
    """
    runs = TrainingRuns(
        states=[model.to_tensor(states) for states in model.runs],
        parameters=model.to_tensor(model.points),
        sampling_weights=torch.tensor(sampling_weights),
    )
    trainers = {
        JOINT_OBJECTIVE: train_jointly,
        VAE_OBJECTIVE: train_vae,
        DYNAMICS_OBJECTIVE: train_transformer,
        RECOVERY_OBJECTIVE: train_transformer,
    }
    for stage in recipe.stages:
        if stage.objective not in trainers:
            raise ValueError(f"Unknown training objective {stage.objective!r}.")
        trainers[stage.objective](model.network, runs, recipe, stage)


def train_jointly(
    network: UPdROMNetwork, runs: TrainingRuns, recipe: StagedTrainingConfig, stage: TrainingStage
) -> None:
    """Minimise our form of equation 3 over all weights of `network`, for the steps of `stage`.

    Raises:
        FloatingPointError: If training diverges.
    """
    sampler = WindowSampler(runs, network.lookback + stage.horizon, recipe.start_exponent)

    def compute_batch_loss() -> Tensor:
        windows, parameters = sampler.sample_batch(stage.batch_size)
        return compute_staged_loss(network, windows, parameters, recipe)

    train_weights(
        network.parameters(),
        compute_batch_loss,
        steps=stage.step_count,
        learning_rate=stage.learning_rate,
        label=f"joint loss, horizon {stage.horizon}",
    )


def train_vae(
    network: UPdROMNetwork, runs: TrainingRuns, recipe: StagedTrainingConfig, stage: TrainingStage
) -> None:
    """Minimise λ (‖φ − 𝒟ℰφ‖² + β KL) over the VAE's weights, on single states of `runs`."""
    sampler = WindowSampler(runs, 1, recipe.start_exponent)

    def compute_batch_loss() -> Tensor:
        states, parameters = sampler.sample_batch(stage.batch_size)
        return compute_staged_loss(network, states, parameters, recipe)

    train_weights(
        network.vae.parameters(),
        compute_batch_loss,
        steps=stage.step_count,
        learning_rate=stage.learning_rate,
        label="VAE",
    )


def train_transformer(
    network: UPdROMNetwork, runs: TrainingRuns, recipe: StagedTrainingConfig, stage: TrainingStage
) -> None:
    """Minimise ‖z − ẑ‖² over the Transformer's weights, on the posterior means of `runs`.

    With `RECOVERY_OBJECTIVE` the lookback window is perturbed and the target is not, so that a
    rollout learns to return to the attractor.
    """
    with torch.no_grad():
        latent_runs = [
            network.vae.encode(states[None], parameters[None])[0][0]
            for states, parameters in zip(runs.states, runs.parameters, strict=True)
        ]
    lookback = network.lookback
    sampler = WindowSampler(
        replace(runs, states=latent_runs), lookback + stage.horizon, recipe.start_exponent
    )

    def compute_batch_loss() -> Tensor:
        windows, parameters = sampler.sample_batch(stage.batch_size)
        history, target = windows[:, :lookback], windows[:, lookback:]
        if stage.objective == RECOVERY_OBJECTIVE:
            history = perturb_windows(history)
        return mse_loss(network.dynamics(history, parameters, target.shape[1]), target)

    train_weights(
        network.dynamics.parameters(),
        compute_batch_loss,
        steps=stage.step_count,
        learning_rate=stage.learning_rate,
        label=f"Transformer, horizon {stage.horizon}",
    )


def perturb_windows(windows: Tensor) -> Tensor:
    """Add a constant offset and white jitter to each of `windows` (batch, time, latent)."""
    batch_size, _, latent_size = windows.shape
    scale = MAX_PERTURBATION * torch.rand(batch_size, 1, 1) ** PERTURBATION_EXPONENT
    offset = torch.randn(batch_size, 1, latent_size)
    jitter = JITTER_TO_OFFSET_RATIO * torch.randn(windows.shape)
    return windows + (scale * (offset + jitter)).to(windows)
