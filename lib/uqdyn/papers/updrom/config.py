"""UP-dROM's sizes and training schedule."""

import math
from dataclasses import dataclass, field, replace
from typing import Protocol, Self

from uqdyn.core.serialization import declare_stored_keys


@declare_stored_keys(
    mode_count="modes",
    hidden_sizes="hidden",
    latent_size="latent",
    lookback="lookback",
    width="width",
    head_count="heads",
    block_count="blocks",
    increments="increments",
)
@dataclass(frozen=True)
class Architecture:
    """The network's sizes. The defaults are the paper's for the wake (Tables 3 and 4).

    Attributes:
        mode_count: The number of POD modes that the VAE reads. None gives it the full field, as in
            the paper.
        hidden_sizes: The widths of the encoder's hidden layers. The decoder's are the reverse.
        latent_size: The dimension of z.
        lookback: q, the number of latent vectors that the Transformer reads.
        width: The dimension of a token.
        head_count: The number of attention heads.
        block_count: The number of Transformer blocks.
        increments: Whether the Transformer predicts the change of z. In the paper it predicts z.
    """

    mode_count: int | None = 128
    hidden_sizes: tuple[int, ...] = (512, 256, 128, 64)
    latent_size: int = 4
    lookback: int = 10
    width: int = 64
    head_count: int = 8
    block_count: int = 1
    increments: bool = False


class Recipe(Protocol):
    """What the paper's `TrainingConfig` has in common with any other way to train its network."""

    @property
    def architecture(self) -> Architecture: ...

    @property
    def tokens_per_parameter(self) -> int | None: ...

    @property
    def step_count(self) -> int: ...

    def scale_steps(self, budget: float) -> Self: ...


@declare_stored_keys(
    architecture="architecture",
    step_count="steps",
    horizon="horizon",
    batch_size="batch",
    vae_weight="vae_weight",
    kl_weight="kl_weight",
    parameter_references="parameter_references",
    tokens_per_parameter="tokens_per_parameter",
    weight_decay="weight_decay",
    learning_rate="learning_rate",
    schedule="schedule",
    group_size="group_size",
    decoded_count="decoded",
)
@dataclass(frozen=True)
class TrainingConfig:
    """A training recipe: everything that determines a fit, apart from the data and the seed.

    The defaults are the authors' for the wake, apart from the last four attributes.

    Attributes:
        architecture: The network's sizes.
        step_count: The number of gradient steps. The default is 3000 epochs of two runs.
        horizon: h, the number of forecast steps in the loss.
        batch_size: The number of windows in a batch, a multiple of `group_size`.
        vae_weight: λ in equation 3.
        kl_weight: β in equation 3.
        parameter_references: The value that each named parameter is divided by. Any other has its
            training range mapped to ±½, logarithmically if it is positive.
        tokens_per_parameter: The tokens of cross-attention. None is one for all parameters.
        weight_decay: Adam's L2 penalty.
        learning_rate: The largest learning rate. The authors' 1e-4 is for a VAE on the grid.
        schedule: A key of `training.UPDATE_RULES`. The authors' is "piecewise".
        group_size: The number of consecutive windows that are drawn together. The authors' is 1.
        decoded_count: The number of random snapshots on which each field term is evaluated. The
            authors use all. Neither this nor `group_size` changes the expected loss.
    """

    architecture: Architecture = Architecture()
    step_count: int = 141_000
    horizon: int = 10
    batch_size: int = 64
    vae_weight: float = 100
    kl_weight: float = 1e-4
    parameter_references: dict[str, float] = field(
        default_factory=lambda: {"reynolds": 140, "aspect_ratio": 1.5}
    )
    tokens_per_parameter: int | None = None
    weight_decay: float = 1e-5
    learning_rate: float = 1.5e-3
    schedule: str = "cosine"
    group_size: int = 4
    decoded_count: int = 128

    @property
    def window_length(self) -> int:
        """q + h, the number of snapshots in a training window."""
        return self.architecture.lookback + self.horizon

    def remove_basis(self) -> "TrainingConfig":
        """Return this recipe with the VAE on the grid's values, and the authors' optimiser."""
        architecture = replace(self.architecture, mode_count=None)
        return replace(self, architecture=architecture, learning_rate=1e-4, schedule="piecewise")

    def remove_economies(self) -> "TrainingConfig":
        """Return this recipe with independent windows, of which every snapshot is decoded."""
        snapshot_count = self.batch_size * max(self.architecture.lookback, self.horizon)
        return replace(self, group_size=1, decoded_count=snapshot_count)

    def scale_steps(self, budget: float) -> "TrainingConfig":
        """Return this recipe with `scale_step_count` applied."""
        return replace(self, step_count=scale_step_count(self.step_count, budget))


def scale_step_count(step_count: int, budget: float) -> int:
    """Return `budget` times `step_count`, and at least 1.

    Raises:
        ValueError: If `budget` isn't positive and finite.
    """
    if not 0 < budget < math.inf:
        raise ValueError(f"`budget` must be a positive number; got {budget}.")
    return max(1, round(step_count * budget))


PUBLISHED_RECIPE = TrainingConfig()

# Tables 3 and 4 for Kuramoto–Sivashinsky, whose 255 points need no POD basis.
KS_ARCHITECTURE = Architecture(
    None, latent_size=32, lookback=30, width=128, head_count=16, block_count=2
)
