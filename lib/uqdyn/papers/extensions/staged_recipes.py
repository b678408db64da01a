"""Our staged training recipes for UP-dROM. `staged_updrom` implements their objectives."""

from dataclasses import dataclass, replace
from typing import ClassVar

from uqdyn.core.serialization import declare_stored_keys
from uqdyn.papers.updrom.config import KS_ARCHITECTURE, Architecture, scale_step_count

JOINT_OBJECTIVE = "both"  # our form of equation 3, `staged_loss.compute_staged_loss`
VAE_OBJECTIVE = "vae"  # its first term, on single states
DYNAMICS_OBJECTIVE = "dynamics"  # its second term, with the VAE frozen
RECOVERY_OBJECTIVE = "recovery"  # the same, from perturbed windows


@declare_stored_keys(
    objective="trains",
    step_count="steps",
    horizon="horizon",
    batch_size="batch",
    learning_rate="learning_rate",
)
@dataclass(frozen=True)
class TrainingStage:
    """One optimisation, with its own learning-rate schedule.

    Attributes:
        objective: The loss that is minimised: one of this module's objectives.
        step_count: The number of gradient steps.
        horizon: h, the number of forecast steps in the loss.
        batch_size: The number of windows in a batch.
        learning_rate: The peak learning rate.
    """

    objective: str
    step_count: int
    horizon: int
    batch_size: int
    learning_rate: float


@declare_stored_keys(
    architecture="architecture",
    stages="stages",
    start_exponent="early_bias",
    vae_weight="vae_weight",
    kl_weight="kl_weight",
)
@dataclass(frozen=True)
class StagedTrainingConfig:
    """A staged recipe: everything that determines a fit, apart from the data and the seed.

    Attributes:
        architecture: The network's sizes.
        stages: The optimisations, in order.
        start_exponent: A window starts at the fraction u ** this of its run, for u uniform in
            [0, 1). 1 samples windows uniformly, and larger values favour the transient.
        vae_weight: λ in equation 3.
        kl_weight: β in equation 3.
    """

    architecture: Architecture
    stages: tuple[TrainingStage, ...]
    start_exponent: float = 1
    vae_weight: float = 100
    kl_weight: float = 1e-4

    # With a single token, the softmax of the cross-attention would be constant.
    tokens_per_parameter: ClassVar[int] = 4

    @property
    def step_count(self) -> int:
        return sum(stage.step_count for stage in self.stages)

    def scale_steps(self, budget: float) -> "StagedTrainingConfig":
        """Return this recipe with `scale_step_count` applied to each stage."""
        stages = tuple(
            replace(stage, step_count=scale_step_count(stage.step_count, budget))
            for stage in self.stages
        )
        return replace(self, stages=stages)


# A rollout's error is mostly phase drift, which only long horizons penalise. Those are affordable
# only with a frozen VAE.
STAGED_RECIPE = StagedTrainingConfig(
    Architecture(increments=True),
    (
        TrainingStage(VAE_OBJECTIVE, 3000, horizon=0, batch_size=128, learning_rate=2e-3),
        TrainingStage(JOINT_OBJECTIVE, 3000, horizon=2, batch_size=16, learning_rate=1e-3),
        TrainingStage(DYNAMICS_OBJECTIVE, 5000, horizon=10, batch_size=32, learning_rate=3e-3),
        TrainingStage(DYNAMICS_OBJECTIVE, 700, horizon=80, batch_size=16, learning_rate=3e-4),
    ),
    start_exponent=2,
)

# Without the recovery stages, some long rollouts leave the attractor and diverge.
STAGED_KS_RECIPE = StagedTrainingConfig(
    replace(KS_ARCHITECTURE, increments=True),
    (
        TrainingStage(VAE_OBJECTIVE, 10000, horizon=0, batch_size=128, learning_rate=2e-3),
        TrainingStage(JOINT_OBJECTIVE, 2000, horizon=1, batch_size=16, learning_rate=1e-3),
        TrainingStage(DYNAMICS_OBJECTIVE, 6000, horizon=1, batch_size=32, learning_rate=2e-3),
        TrainingStage(RECOVERY_OBJECTIVE, 2000, horizon=6, batch_size=8, learning_rate=5e-4),
        TrainingStage(RECOVERY_OBJECTIVE, 200, horizon=30, batch_size=8, learning_rate=5e-5),
    ),
    start_exponent=2,
)
