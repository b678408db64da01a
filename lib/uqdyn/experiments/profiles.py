"""The sizes of the experiments. A profile changes sizes, never the code path."""

from dataclasses import dataclass, field, replace

from uqdyn.papers.extensions.staged_recipes import StagedTrainingConfig
from uqdyn.papers.hybrid.config import PAPER_NETWORK_CONFIG, HybridConfig, NetworkConfig
from uqdyn.papers.updrom.config import TrainingConfig


@dataclass(frozen=True)
class Profile:
    """The sizes of every experiment. The defaults are the standard profile.

    Attributes:
        seed_count: The number of seeds of each UP-dROM model.
        wake_duration: The simulated time of a wake, in units of D / U.
        staged_step_multiplier: The factor on the steps of our staged recipes.
        published_step_multiplier: The factor on the steps of the paper's recipes.
        max_published_steps: The limit on their steps, before that factor, or None.
        full_field: Whether they train on the full field, with none of our economies.
        refinements: The grid refinement factors of the solver's convergence study.
        half_widths: The domain half-widths of its blockage study, in units of D.
        sampling_round_count: The number of rounds of UP-dROM's adaptive sampling.
        ks_run_count: The number of Kuramoto-Sivashinsky runs per training viscosity.
        ks_run_length: The number of snapshots in each.
        ks_start_count: The number of initial conditions per test viscosity.
        ks_step_count: The number of steps forecast from each.
        series_row_count: The row count of the DSMTS stand-in.
        series_seed_count: The number of seeds of each model that is trained on it.
        scored_window_count: The number of its test windows that are scored.
        hybrid_config: The plain Transformer, from which the hybrid paper's models are derived.
        benchmark_wake_duration: The simulated time of a wake in the benchmarks of the default ROM.
        max_wake_count: The maximum number of wakes per benchmark, or None for all.
        grid_stride: The stride through the grid of Re and aspect ratio.
        sampling_start_count: The number of initial designs in that benchmark.
        max_simulation_count: Its number of simulations per design.
        member_count: The ensemble size of the default forecaster in the benchmarks.
    """

    seed_count: int = 3
    wake_duration: float = 303.2
    staged_step_multiplier: float = 1.0
    published_step_multiplier: float = 1.0
    max_published_steps: int | None = 141_000
    full_field: bool = False
    refinements: tuple[float, ...] = (1, 1.5, 2, 3)
    half_widths: tuple[float, ...] = (8, 12, 16, 32)
    sampling_round_count: int = 5
    ks_run_count: int = 12
    ks_run_length: int = 1517  # every second one of 3033 snapshots
    ks_start_count: int = 32
    ks_step_count: int = 300
    series_row_count: int = 500_000
    series_seed_count: int = 5
    scored_window_count: int = 1000
    hybrid_config: HybridConfig = field(default_factory=HybridConfig)
    benchmark_wake_duration: float = 303.2
    max_wake_count: int | None = None
    grid_stride: int = 1
    sampling_start_count: int = 7
    max_simulation_count: int = 12
    member_count: int = 1000

    def adapt_staged_recipe(self, recipe: StagedTrainingConfig) -> StagedTrainingConfig:
        """Return our staged `recipe` at this profile's sizes."""
        return recipe.scale_steps(self.staged_step_multiplier)

    def adapt_published_recipe(self, recipe: TrainingConfig) -> TrainingConfig:
        """Return the paper's `recipe` at this profile's sizes."""
        if self.full_field:
            recipe = recipe.remove_basis().remove_economies()
        step_count = min(recipe.step_count, self.max_published_steps or recipe.step_count)
        return replace(recipe, step_count=step_count).scale_steps(self.published_step_multiplier)


PROFILES = {
    "smoke": Profile(
        seed_count=1,
        wake_duration=9.2,
        staged_step_multiplier=0.005,
        published_step_multiplier=5e-5,
        refinements=(1, 1.2),
        half_widths=(12, 16),
        sampling_round_count=1,
        ks_run_count=1,
        ks_run_length=80,
        ks_start_count=2,
        ks_step_count=20,
        series_row_count=30_000,
        series_seed_count=2,
        scored_window_count=20,
        hybrid_config=HybridConfig(
            network=NetworkConfig(width=16, layer_count=2, lstm_width=16),
            step_count=30,
            batch_size=8,
        ),
        # Too short for the regression with 12 lags, which could not start from 10 snapshots.
        benchmark_wake_duration=9.2,
        max_wake_count=2,
        grid_stride=7,
        sampling_start_count=1,
        max_simulation_count=3,
        member_count=40,
    ),
    "standard": Profile(),
    "paper": Profile(
        max_published_steps=None,
        full_field=True,
        hybrid_config=HybridConfig(network=PAPER_NETWORK_CONFIG, step_count=10_000),
    ),
}
