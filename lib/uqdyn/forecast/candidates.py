"""The kinds of model that a forecaster can hold, and the interface for adding one."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from uqdyn.core.terms import AllowedTerms
from uqdyn.forecast.dataset import TimeSeriesDataset
from uqdyn.forecast.grey_box import GreyBoxModel
from uqdyn.forecast.ridge import RidgeModel
from uqdyn.forecast.sampler import Sampler
from uqdyn.forecast.state_space import StateSpaceModel

GREY_BOX, LINEAR, STATE_SPACE = "grey box", "linear", "state space"
MODEL_TYPES: dict[str, type[Sampler]] = {
    GREY_BOX: GreyBoxModel,
    LINEAR: RidgeModel,
    STATE_SPACE: StateSpaceModel,
}
KINDS_WITH_INPUTS = (GREY_BOX, STATE_SPACE)


@dataclass(frozen=True)
class FitConfig:
    """The options of `uqdyn.fit_forecaster` that candidates use, with `physics` parsed."""

    model: str
    seed: int
    device: str | None
    budget: float
    physics: AllowedTerms

    def requests_kind(self, kind: str, *, is_applicable: bool) -> bool:
        """Whether `model` names `kind`, or is "auto" and `kind` applies to the data."""
        return self.model == kind or (self.model == "auto" and is_applicable)


class Candidate(Protocol):
    """A kind of model that is defined outside this package. It can't use `inputs`."""

    @property
    def kind(self) -> str:
        """Its name in the `model` option and in saved files."""

    @property
    def uses_physics(self) -> bool:
        """Whether `fit` reads `config.physics`."""

    def is_applicable(self, dataset: TimeSeriesDataset, config: FitConfig) -> bool:
        """Whether `model="auto"` tries it on `dataset`."""

    def fit(self, dataset: TimeSeriesDataset, config: FitConfig) -> Sampler:
        """Return a model fitted to `dataset`."""

    def import_model_type(self) -> type[Sampler]:
        """Return the dataclass that `fit` returns, so that a saved model can be rebuilt."""


def list_kinds(extra_candidates: Sequence[Candidate]) -> list[str]:
    """Return the kinds of this package, followed by those of `extra_candidates`."""
    return [*MODEL_TYPES, *(candidate.kind for candidate in extra_candidates)]


def list_kinds_with_physics(extra_candidates: Sequence[Candidate]) -> list[str]:
    """Return those of `list_kinds` that use the `physics` option."""
    return [GREY_BOX, *(candidate.kind for candidate in extra_candidates if candidate.uses_physics)]


def get_model_type(kind: str, extra_candidates: Sequence[Candidate]) -> type[Sampler]:
    """Return the dataclass of the models of `kind`. Raise ValueError if `kind` is unknown."""
    if kind in MODEL_TYPES:
        return MODEL_TYPES[kind]
    for candidate in extra_candidates:
        if candidate.kind == kind:
            return candidate.import_model_type()
    raise ValueError(f"Unknown model kind {kind!r}; expected {list_kinds(extra_candidates)}.")
