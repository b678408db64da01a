"""UP-dROM as published: its fit (§2.3), and the retraining step of adaptive sampling (§5)."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np

from uqdyn.core.serialization import Arrays, deserialize_config
from uqdyn.papers.updrom.config import TrainingConfig
from uqdyn.papers.updrom.rom import SecondPassROM
from uqdyn.papers.updrom.training import train_network
from uqdyn.rom.parameters import Point
from uqdyn.rom.preprocessing import Runs, reduce_runs
from uqdyn.rom.reduced_data import ReducedData

# The paper says only that retraining is "significantly shorter" than the first fit.
UPDATE_BUDGET = 0.25
REPLAY_FRACTION = 0.1  # of the earlier runs' windows, as in the authors' code


@dataclass(eq=False, repr=False, kw_only=True)
class UPdROM(SecondPassROM):
    """The paper's model, trained by equation 3.

    Attributes:
        recipe: The architecture and the training of the first fit.
        checkpoint_directory: Where `fit` and `update` save checkpoints and resume from, or None.
        losses: The training loss of the latest `fit` or `update`, as `train_weights` returns it.
    """

    recipe: TrainingConfig
    checkpoint_directory: Path | None = None
    losses: list[float] = field(default_factory=list)

    name = "published updrom"

    @classmethod
    def fit(
        cls,
        runs: Runs,
        parameters: Any = None,
        *,
        recipe: TrainingConfig,
        seed: int,
        device: str | None = None,
        checkpoint_directory: Path | None = None,
    ) -> Self:
        """Reduce `runs` to POD states, and train a network on them by `recipe`.

        `uqdyn.fit_rom` documents `parameters`, `seed` and `device`.

        Raises:
            ValueError: If a run is invalid or shorter than a window, or `device` is absent.
            FloatingPointError: If training diverges.
        """
        data = reduce_runs(
            runs,
            parameters,
            mode_count=recipe.architecture.mode_count,
            weights=None,
            min_length=recipe.window_length,
        )
        model = cls.create_untrained(data, recipe, seed, device)
        model.checkpoint_directory = checkpoint_directory
        model.losses = train_network(
            model.dynamics,
            data.basis,
            recipe,
            run_weights=[1.0] * len(data.points),
            seed=seed,
            checkpoint_directory=checkpoint_directory,
        )
        return model

    @classmethod
    def deserialize(
        cls, description: dict[str, Any], arrays: Arrays, device: str | None = None
    ) -> Self:
        """Return the model that `save` wrote as `description` and `arrays`, on `device`."""
        recipe = deserialize_config(TrainingConfig, description["recipe"])
        return cls.from_weights(
            ReducedData.deserialize(description, arrays), recipe, arrays, device
        )

    @staticmethod
    def scale_network_inputs(
        data: ReducedData, recipe: TrainingConfig, points: Sequence[Point]
    ) -> np.ndarray:
        """Return ξ (point, parameter): each parameter over its reference value, if it has one."""
        scaled = SecondPassROM.scale_network_inputs(data, recipe, points)
        for index, name in enumerate(data.scaling.ranges):
            if reference := recipe.parameter_references.get(name):
                scaled[:, index] = [point[name] / reference for point in points]
        return scaled

    def update(
        self, runs: Runs, parameters: Any = None, *, seed: int = 0, budget: float = UPDATE_BUDGET
    ) -> Self:
        """Retrain on further `runs`, in place. After an error the model is unchanged.

        A window of an earlier run is drawn a tenth as often as a new one. The basis gains modes
        for the new runs.

        Args:
            runs: One run or a list of runs, on the grid of the training runs.
            parameters: Their parameters, where they aren't scalar coordinates.
            seed: The seed of the retraining.
            budget: The number of steps, relative to the first fit.
        """
        data, dynamics = self._append_runs(runs, parameters, self.recipe.window_length)
        old_count = len(self.points)
        self.losses = train_network(
            dynamics,
            data.basis,
            self.recipe.scale_steps(budget),
            run_weights=[REPLAY_FRACTION] * old_count + [1.0] * (len(data.points) - old_count),
            seed=seed,
            checkpoint_directory=self.checkpoint_directory,
        )
        self.data, self.dynamics = data, dynamics
        return self
