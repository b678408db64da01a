"""Fitting UP-dROM in a job, and restoring it from the result, by the paper's recipe or by ours."""

import os
from pathlib import Path

import numpy as np
import xarray as xr

from uqdyn.core.migration import migrate_stored_description
from uqdyn.core.serialization import deserialize_config
from uqdyn.experiments.environment import CACHE_DIRECTORY_VARIABLE
from uqdyn.experiments.job import Result
from uqdyn.papers.extensions.staged_recipes import StagedTrainingConfig
from uqdyn.papers.extensions.staged_updrom import StagedUPdROM
from uqdyn.papers.updrom.config import TrainingConfig
from uqdyn.papers.updrom.model import UPdROM
from uqdyn.papers.updrom.rom import SecondPassROM
from uqdyn.rom.basis import PODBasis
from uqdyn.rom.layout import Layout
from uqdyn.rom.parameters import ParameterScaling
from uqdyn.rom.reduced_data import ReducedData

# Of the jobs that train UP-dROM. A checkpoint is identified by its inputs, and not by the code.
TRAINING_REVISION = 1


def fit_updrom(
    runs: list[xr.Dataset], recipe: TrainingConfig | StagedTrainingConfig, seed: int
) -> tuple[SecondPassROM, Result]:
    """Return the model that `recipe` trains on `runs`, and the result that stores it.

    The result has the weights and the "model" description. The paper's recipe adds its "losses",
    and resumes from a checkpoint in the run's cache.
    """
    model: SecondPassROM
    if isinstance(recipe, StagedTrainingConfig):
        model, history = StagedUPdROM.fit(runs, recipe=recipe, seed=seed), {}
    else:
        directory = get_checkpoint_directory()
        model = UPdROM.fit(runs, recipe=recipe, seed=seed, checkpoint_directory=directory)
        history = {"losses": np.array(model.losses, np.float32)}
    return model, model.serialize_weights() | history | {"model": model.serialize_description()}


def restore_layout(trained: Result) -> Layout:
    """Return the layout of the model in the result `trained`."""
    return Layout.deserialize(migrate_stored_description(trained["model"])["layout"], {})


def restore_updrom(
    trained: Result, basis: PODBasis, states: list[np.ndarray], device: str | None = None
) -> SecondPassROM:
    """Return the model in the result `trained`, given its `basis` and its training `states`."""
    description = trained["model"]
    data = ReducedData(
        layout=restore_layout(trained),
        basis=basis,
        scaling=ParameterScaling(description["ranges"]),
        points=description["points"],
        states=states,
        residual_variance=np.zeros(1),
    )
    if description["model"] == StagedUPdROM.name:
        staged_recipe = deserialize_config(StagedTrainingConfig, description["recipe"])
        return StagedUPdROM.from_weights(data, staged_recipe, trained, device)
    recipe = deserialize_config(TrainingConfig, description["recipe"])
    model = UPdROM.from_weights(data, recipe, trained, device)
    model.checkpoint_directory = get_checkpoint_directory()
    return model


def get_checkpoint_directory() -> Path | None:
    """Return the directory of checkpoints in the run's cache, or None if there is no cache."""
    cache_directory = os.environ.get(CACHE_DIRECTORY_VARIABLE)
    if not cache_directory:
        return None
    return Path(cache_directory) / f"checkpoints/revision{TRAINING_REVISION}"
