"""The checkpoint of an optimisation: its weights, its optimiser's state and its progress."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch

from uqdyn.core.serialization import write_arrays


def save_checkpoint(
    path: Path, optimiser: torch.optim.Optimizer, step_count: int, losses: list[float]
) -> None:
    """Write the state of `optimiser` after `step_count` steps, and the `losses` so far."""
    arrays = {"step_count": np.array(step_count), "losses": np.array(losses)}
    for index, weight in enumerate(optimiser.param_groups[0]["params"]):
        arrays[f"weight.{index}"] = weight.detach().cpu().numpy()
        for name, value in optimiser.state.get(weight, {}).items():
            arrays[f"state.{index}.{name}"] = value.cpu().numpy()
    write_arrays(path, arrays)


def load_checkpoint(path: Path, optimiser: torch.optim.Optimizer) -> tuple[int, list[float]]:
    """Restore `optimiser` and its weights from `path`, and return the step count and the losses."""
    tensors = safetensors.torch.load(path.read_bytes())
    for index, weight in enumerate(optimiser.param_groups[0]["params"]):
        weight.detach().copy_(tensors[f"weight.{index}"])
        prefix = f"state.{index}."
        optimiser.state[weight] = {
            key.removeprefix(prefix): value.to(weight.device, copy=True)
            for key, value in tensors.items()
            if key.startswith(prefix)
        }
    return int(tensors["step_count"]), tensors["losses"].tolist()
