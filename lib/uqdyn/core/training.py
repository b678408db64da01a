"""The training loop, and a network's device, seed and weights."""

import math
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import torch
from torch import Tensor, nn

from uqdyn.core.checkpoint import load_checkpoint, save_checkpoint
from uqdyn.core.progress import track_progress
from uqdyn.core.serialization import Arrays

MAX_GRADIENT_NORM = 1.0
WARM_UP_FRACTION = 0.05  # of the steps
STEPS_PER_LOSS_RECORD = 100
STEPS_PER_CHECKPOINT = 5000  # a multiple of STEPS_PER_LOSS_RECORD

# torch's default generators are shared by all threads of a process.
_GENERATOR_LOCK = threading.RLock()


def select_device(name: str | None) -> torch.device:
    """Return the device `name`, or for None a CUDA GPU if available and otherwise the CPU.

    Raises:
        ValueError: `name` is a CUDA device, and CUDA is not available.
    """
    device = torch.device(name or ("cuda" if torch.cuda.is_available() else "cpu"))
    if device.type == "cuda" and not torch.cuda.is_available():
        raise ValueError(f"device={name!r}, but torch finds no CUDA GPU. Use device='cpu'.")
    return device


@contextmanager
def seed_torch(seed: int) -> Iterator[None]:
    """Seed torch's default generators with `seed`, and restore their state on exit.

    Only one thread at a time is inside such a block, so concurrent fits draw the same random
    numbers as serial ones. Blocks may be nested within a thread.
    """
    with _GENERATOR_LOCK, torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(seed)
        yield


def get_weights(network: nn.Module) -> Arrays:
    """Return the state dict of `network` as NumPy arrays."""
    return {name: weight.cpu().numpy() for name, weight in network.state_dict().items()}


def load_weights(network: nn.Module, arrays: Arrays) -> None:
    """Load the state dict of `network` from `arrays`, ignoring any other keys."""
    network.load_state_dict({name: torch.tensor(arrays[name]) for name in network.state_dict()})


def compute_cosine_rate(learning_rate: float, step: int, steps: int) -> float:
    """Return the rate at `step` of `steps`: a linear warm-up, and a cosine decay to zero."""
    warm_up = min(1, (step + 1) / (WARM_UP_FRACTION * steps))
    decay = (1 + math.cos(math.pi * step / steps)) / 2
    return learning_rate * warm_up * decay


class UpdateRule(NamedTuple):
    """How gradients update the weights.

    Attributes:
        optimiser_type: AdamW (Loshchilov and Hutter, 2019), or Adam for an L2 weight decay.
        schedule: The learning rate, from its nominal value, the step and the number of steps.
        max_gradient_norm: The norm that gradients are clipped to.
    """

    optimiser_type: type[torch.optim.Adam] = torch.optim.AdamW
    schedule: Callable[[float, int, int], float] = compute_cosine_rate
    max_gradient_norm: float = MAX_GRADIENT_NORM


DEFAULT_UPDATE_RULE = UpdateRule()


def train_weights(
    weights: Iterable[Tensor],
    compute_batch_loss: Callable[..., Tensor],
    *,
    steps: int,
    learning_rate: float,
    label: str,
    weight_decay: float = 0.0,
    update_rule: UpdateRule = DEFAULT_UPDATE_RULE,
    sample_batch: Callable[[int], tuple[Tensor, ...]] | None = None,
    checkpoint_path: Path | None = None,
) -> list[float]:
    """Minimise a loss, updating `weights` in place.

    Args:
        weights: The tensors to optimise.
        compute_batch_loss: Returns the scalar loss of one step's batch, which it either samples
            itself or receives from `sample_batch`.
        steps: The number of optimiser steps.
        learning_rate: The nominal learning rate.
        label: The name of this fit in the progress bar and in errors.
        weight_decay: The optimiser's weight decay.
        update_rule: The optimiser, the schedule and the clipping.
        sample_batch: Returns the arguments of `compute_batch_loss` as a function of the step alone.
        checkpoint_path: The file that training resumes from, if it exists, and saves to. With
            `sample_batch`, a resumed fit on a CPU equals an uninterrupted one exactly.

    Returns:
        The mean loss over each `STEPS_PER_LOSS_RECORD` steps.

    Raises:
        FloatingPointError: The gradient is not finite.
    """
    weights = list(weights)
    optimiser = update_rule.optimiser_type(weights, weight_decay=weight_decay, fused=True)
    first_step, losses = 0, list[float]()
    if checkpoint_path and checkpoint_path.exists():
        first_step, losses = load_checkpoint(checkpoint_path, optimiser)
    recent_losses = []
    for step in track_progress(range(first_step, steps), label):
        optimiser.param_groups[0]["lr"] = update_rule.schedule(learning_rate, step, steps)
        optimiser.zero_grad()
        loss = compute_batch_loss(*sample_batch(step)) if sample_batch else compute_batch_loss()
        loss.backward()
        gradient_norm = torch.nn.utils.clip_grad_norm_(weights, update_rule.max_gradient_norm)
        if not gradient_norm.isfinite():
            raise FloatingPointError(
                f"Training diverged at step {step} of {label}. "
                f"The gradient norm is {gradient_norm:g}."
            )
        optimiser.step()

        recent_losses.append(loss.item())
        step_count = step + 1
        if step_count % STEPS_PER_LOSS_RECORD == 0 or step_count == steps:
            losses.append(fmean(recent_losses))
            recent_losses.clear()
        if checkpoint_path and (step_count % STEPS_PER_CHECKPOINT == 0 or step_count == steps):
            save_checkpoint(checkpoint_path, optimiser, step_count, losses)
    return losses
