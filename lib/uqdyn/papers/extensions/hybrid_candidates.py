"""The paper's networks as candidates of `uqdyn.fit_forecaster`. torch loads only if one is used."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from uqdyn.forecast.candidates import Candidate, FitConfig
from uqdyn.forecast.dataset import TimeSeriesDataset

if TYPE_CHECKING:
    from uqdyn.papers.extensions.hybrid_sampler import HybridSampler

# Heuristic limits on the tables for which `model="auto"` trains the hybrid.
MIN_ROW_COUNT, MAX_CHANNEL_COUNT = 5000, 24


@dataclass(frozen=True)
class HybridCandidate:
    """A `Candidate` for the paper's Transformer, with its physics loss if `uses_physics`."""

    kind: str
    uses_physics: bool

    def is_applicable(self, dataset: TimeSeriesDataset, config: FitConfig) -> bool:
        """True for the hybrid on a long table of few channels, without `inputs` or `physics`."""
        if not self.uses_physics or dataset.inputs or config.physics:
            return False
        return len(dataset.values) >= MIN_ROW_COUNT and dataset.channel_count <= MAX_CHANNEL_COUNT

    def fit(self, dataset: TimeSeriesDataset, config: FitConfig) -> "HybridSampler":
        """Train the network on `dataset`."""
        return self.import_model_type().fit(
            dataset,
            seed=config.seed,
            device=config.device,
            budget=config.budget,
            physics=config.physics if self.uses_physics else None,
        )

    def import_model_type(self) -> type["HybridSampler"]:
        """Return `HybridSampler`, whose module imports torch."""
        from uqdyn.papers.extensions.hybrid_sampler import HybridSampler

        return HybridSampler


HYBRID_CANDIDATES: tuple[Candidate, ...] = (
    HybridCandidate("hybrid", uses_physics=True),
    HybridCandidate("transformer", uses_physics=False),
)
