"""The joint training of the VAE and the Transformer (§2.3)."""

import hashlib
import json
import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor

from uqdyn.core.serialization import serialize_config
from uqdyn.core.training import UpdateRule, train_weights
from uqdyn.papers.updrom.batches import Batch, BatchSampler, TrainingSet
from uqdyn.papers.updrom.config import TrainingConfig
from uqdyn.papers.updrom.dynamics import LatentDynamicsModel
from uqdyn.papers.updrom.loss import compute_joint_loss
from uqdyn.rom.basis import PODBasis

# The authors' factor on the learning rate, from each fraction of their 3000 epochs onwards.
PIECEWISE_FACTORS = {0: 1, 500 / 3000: 0.5, 1000 / 3000: 0.1, 2000 / 3000: 0.05}
STANDARDIZATION_SNAPSHOT_COUNT = 64  # per run


def compute_piecewise_rate(learning_rate: float, step: int, steps: int) -> float:
    """Return the rate at `step` of `steps` under the authors' schedule."""
    start = max(fraction for fraction in PIECEWISE_FACTORS if fraction <= step / steps)
    return learning_rate * PIECEWISE_FACTORS[start]


UPDATE_RULES = {
    "cosine": UpdateRule(torch.optim.Adam),
    "piecewise": UpdateRule(torch.optim.Adam, compute_piecewise_rate, max_gradient_norm=math.inf),
}


def train_network(
    model: LatentDynamicsModel,
    basis: PODBasis,
    recipe: TrainingConfig,
    *,
    run_weights: Sequence[float],
    seed: int,
    checkpoint_directory: Path | None,
) -> list[float]:
    """Minimise equation 3 over all weights of `model`, and return the losses of `train_weights`.

    Args:
        model: The network and its training runs.
        basis: The basis of the runs' states.
        recipe: The loss, the batches and the optimiser.
        run_weights: The relative probability of a window of each run.
        seed: The seed of the batches.
        checkpoint_directory: Where to save checkpoints and resume from them, or None.

    Raises:
        FloatingPointError: If training diverges.
    """
    run_lengths = [len(states) for states in model.runs]
    error_weights = [compute_error_weight(states, basis) for states in model.runs]
    data = TrainingSet(
        states=model.to_tensor(np.concatenate(model.runs)),
        parameters=model.to_tensor(np.repeat(model.points, run_lengths, axis=0)),
        error_weights=model.to_tensor(np.repeat(error_weights, run_lengths)),
    )
    checkpoint_path = None
    if checkpoint_directory:
        settings = [serialize_config(recipe), run_lengths, list(run_weights), seed]
        digest = _compute_digest(settings, [*data, *model.network.state_dict().values()])
        checkpoint_path = checkpoint_directory / f"{digest}.safetensors"

    return train_weights(
        model.network.parameters(),
        lambda *batch: compute_joint_loss(model.network, data, Batch(*batch), recipe),
        steps=recipe.step_count,
        learning_rate=recipe.learning_rate,
        label="UP-dROM",
        weight_decay=recipe.weight_decay,
        update_rule=UPDATE_RULES[recipe.schedule],
        sample_batch=BatchSampler(
            run_lengths, run_weights, recipe, seed, model.device
        ).sample_batch,
        checkpoint_path=checkpoint_path,
    )


def compute_error_weight(states: np.ndarray, basis: PODBasis) -> float:
    """Return w such that w ‖state error‖² is the mean square error of a run's standardised field.

    The authors standardise a run by one mean and one standard deviation over all its values, which
    a subsample of its `states` (time, mode) estimates. The modes of `basis` are orthonormal.
    """
    fields = basis.expand(states[:: 1 + len(states) // STANDARDIZATION_SNAPSHOT_COUNT])
    value_count = np.isfinite(basis.mean).sum()
    return float(basis.scale**2 / (value_count * np.nanvar(fields, dtype=float)))


def _compute_digest(settings: list, tensors: Sequence[Tensor]) -> str:
    """Return a SHA-256 that identifies a fit by its JSON `settings`, its data and its weights."""
    digest = hashlib.sha256(json.dumps(settings).encode())
    for tensor in tensors:
        digest.update(tensor.cpu().numpy().tobytes())
    return digest.hexdigest()
