"""UP-dROM with calibrated intervals, since the paper's ν doesn't measure phase drift."""

import math
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from uqdyn.core.pca import compute_principal_axes
from uqdyn.core.serialization import Arrays, deserialize_config, unflatten_dataclass
from uqdyn.papers.extensions.staged_recipes import StagedTrainingConfig
from uqdyn.papers.extensions.staged_updrom import StagedDynamicsModel, StagedUPdROM
from uqdyn.papers.extensions.time_warp import MAX_TIME_WARP, TimeWarpPropagator
from uqdyn.papers.updrom.dynamics import LatentDynamicsModel
from uqdyn.rom.calibration import Calibration
from uqdyn.rom.preprocessing import Runs
from uqdyn.rom.reduced_data import ReducedData
from uqdyn.rom.validation import TRAINING_FRACTION, Fold

CALIBRATION_BUDGET = 0.5  # the steps of each calibration fit, relative to the main fit
RUN_FOLD_COUNT = 1  # each fold costs a fit
# The error model's axes are the leading ones of a subsample of the training states.
AXIS_COUNT = 32
MAX_AXIS_SAMPLE_COUNT = 300
TINY_NORM = 1e-30


class TimeWarpDynamicsModel(StagedDynamicsModel):
    """Surrounds the deterministic rollout with the ensemble of `time_warp`."""

    def create_propagator(
        self, history: np.ndarray, point: np.ndarray, steps: int
    ) -> TimeWarpPropagator:
        # The fastest member interpolates between two states past the last lead.
        rollout = super().create_propagator(history, point, int(steps * (1 + MAX_TIME_WARP)) + 2)
        return TimeWarpPropagator(
            states=rollout.states,
            white_noise_std=rollout.white_noise_std,
            axes=self._principal_axes,
            distance=float(np.linalg.norm(self.points - point, axis=1).min()),
        )

    @cached_property
    def _principal_axes(self) -> np.ndarray:
        """(axis, mode), each as long as its root mean square, by the method of snapshots."""
        states = np.concatenate(self.runs)
        states = states[:: 1 + len(states) // MAX_AXIS_SAMPLE_COUNT]
        coefficients, _ = compute_principal_axes(states.T, AXIS_COUNT)
        coefficients /= np.linalg.norm(coefficients, axis=1, keepdims=True) + TINY_NORM
        return coefficients @ states / len(states) ** 0.5


class CalibratedUPdROM(StagedUPdROM):
    """UP-dROM whose predictions have a calibrated `std`, `interval` and `sample` beside ν."""

    dynamics_type = TimeWarpDynamicsModel

    @staticmethod
    def get_min_run_length(recipe: StagedTrainingConfig) -> int:
        """Return the length whose training part, in calibration, holds two lookback windows."""
        return math.ceil(2 * recipe.architecture.lookback / TRAINING_FRACTION)

    @classmethod
    def deserialize(
        cls, description: dict[str, Any], arrays: Arrays, device: str | None = None
    ) -> Self:
        """Return the model that `save` wrote as `description` and `arrays`, on `device`."""
        data = ReducedData.deserialize(description, arrays)
        recipe = deserialize_config(StagedTrainingConfig, description["recipe"])
        model = cls.from_weights(data, recipe, arrays, device)
        return replace(model, calibration=unflatten_dataclass(Calibration, arrays, "calibration"))


def fit_calibrated_updrom(
    runs: Runs,
    parameters: Any,
    *,
    recipe: StagedTrainingConfig,
    seed: int,
    device: str | None,
    weights: Any,
) -> CalibratedUPdROM:
    """Fit UP-dROM by `recipe`, and calibrate it. `uqdyn.fit_rom` documents the other parameters.

    The main fit holds nothing out, so calibration trains up to two shorter copies: one without the
    end of each run, and one without a central run.
    """
    model = CalibratedUPdROM.fit(
        runs, parameters, recipe=recipe, seed=seed, device=device, weights=weights
    )
    fold_recipe = recipe.scale_steps(CALIBRATION_BUDGET)

    def fit_fold(fold: Fold) -> LatentDynamicsModel:
        return TimeWarpDynamicsModel.fit(
            fold.runs, fold.points, fold_recipe, seed, model.dynamics.device
        )

    calibration = Calibration.fit(
        fit_fold, model.states, model.dynamics.points, model.basis, RUN_FOLD_COUNT
    )
    return replace(model, calibration=calibration)
