"""A trained network as a reduced-order model of fields, however it was trained."""

import copy
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from uqdyn.core.serialization import Arrays, serialize_config
from uqdyn.core.training import get_weights, load_weights, seed_torch, select_device
from uqdyn.papers.updrom.config import Recipe
from uqdyn.papers.updrom.dynamics import DeterministicRollout, LatentDynamicsModel
from uqdyn.papers.updrom.network import UPdROMNetwork
from uqdyn.papers.updrom.second_pass import SecondPassPrediction
from uqdyn.rom.model import ReducedOrderModel
from uqdyn.rom.parameters import ParameterValues, Point
from uqdyn.rom.prediction import Prediction
from uqdyn.rom.preprocessing import Runs, append_runs
from uqdyn.rom.reduced_data import ReducedData
from uqdyn.rom.run import Snapshots

MODES_PER_UPDATE = 32  # a heuristic


@dataclass(eq=False, repr=False, kw_only=True)
class SecondPassROM(ReducedOrderModel):
    """UP-dROM's network behind a POD basis. Its uncertainty is a prediction's `spread`, ν.

    One round of the paper's adaptive sampling is `suggest`, which ranks candidate parameters by
    their mean ν, followed by a subclass's `update` with the first candidate's run.

    Attributes:
        recipe: The architecture and the training of the first fit.
        dynamics: The trained network.
    """

    recipe: Recipe
    dynamics: LatentDynamicsModel

    dynamics_type: ClassVar[type[LatentDynamicsModel]] = LatentDynamicsModel

    @classmethod
    def from_weights(
        cls, data: ReducedData, recipe: Recipe, weights: Arrays, device: str | None = None
    ) -> Self:
        """Return the model whose network has the `weights` that `recipe` trained on `data`."""
        model = cls.create_untrained(data, recipe, seed=0, device=device)
        load_weights(model.network, weights)
        return model

    @classmethod
    def create_untrained(
        cls, data: ReducedData, recipe: Recipe, seed: int, device: str | None
    ) -> Self:
        """Return a model of `data` whose network is initialised from `seed`, and untrained."""
        points = cls.scale_network_inputs(data, recipe, data.points)
        with seed_torch(seed):
            network = UPdROMNetwork.from_recipe(recipe, data.basis.size, points.shape[1])
        dynamics = cls.dynamics_type(network.to(select_device(device)), data.states, points)
        return cls(data=data, dynamics=dynamics, recipe=recipe)

    @staticmethod
    def scale_network_inputs(data: ReducedData, recipe: Any, points: Sequence[Point]) -> np.ndarray:
        """Return ξ (point, parameter) of `points`, for a network trained on `data` by `recipe`."""
        return np.array([data.scaling(point) for point in points])

    @property
    def network(self) -> UPdROMNetwork:
        return self.dynamics.network

    if TYPE_CHECKING:

        def predict(
            self, history: Snapshots, *, steps: int, parameters: ParameterValues = None
        ) -> SecondPassPrediction: ...

    def scale_points(self, points: Sequence[Point]) -> np.ndarray:
        return self.scale_network_inputs(self.data, self.recipe, points)

    def _append_runs(
        self, runs: Runs, parameters: Any, min_length: int
    ) -> tuple[ReducedData, LatentDynamicsModel]:
        """Return copies of the data and the dynamics that hold `runs` too, and modes for them."""
        data = append_runs(
            self.data, runs, parameters, modes_per_run=MODES_PER_UPDATE, min_length=min_length
        )
        network = copy.deepcopy(self.network)
        network.vae.extend_state_size(data.basis.size - self.basis.size)
        points = self.scale_network_inputs(data, self.recipe, data.points)
        return data, replace(self.dynamics, network=network, runs=data.states, points=points)

    def format_summary(self) -> str:
        return "UP-dROM"

    def serialize_description(self) -> dict[str, Any]:
        return super().serialize_description() | {"recipe": serialize_config(self.recipe)}

    def serialize_weights(self) -> Arrays:
        return get_weights(self.network)

    def _finalize_prediction(
        self, prediction: Prediction, scaled_point: np.ndarray
    ) -> SecondPassPrediction:
        assert isinstance(prediction.propagator, DeterministicRollout)
        return SecondPassPrediction(
            propagator=prediction.propagator,
            leads=prediction.leads,
            basis=prediction.basis,
            residual_variance=prediction.residual_variance,
            layout=prediction.layout,
            template=prediction.template,
            parameters=self.dynamics.to_tensor(scaled_point[None]),
            vae=self.network.vae,
        )

    def _compute_spread(self, forecast: SecondPassPrediction) -> float:
        return forecast.mean_spread
